"""How quickly `eegclf review` opens and pages through a week in 168 files, and in what memory.

    python benchmarks/review.py SCRATCH [--size 1920x1080] [--hours 168]

SCRATCH keeps the files and their detection between calls. They are six simulated hours over and
over, each with its own start, and take 35 MB an hour. It needs Chromium.
"""

import argparse
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import Page, expect, sync_playwright
from scaling import cohort_of

from eegclf.models import detect

TURNS = 40
# From each key or click to the frame after the one in which its page was drawn, in ms.
STOPWATCH = """() => {
  const canvas = document.getElementById("traces");
  let began = 0;
  window.turns = [];
  for (const type of ["keydown", "pointerdown"]) {
    document.addEventListener(type, (event) => { began = event.timeStamp; }, true);
  }
  new MutationObserver(() => {
    if (canvas.ariaBusy === "true" || !began) return;
    const from = began;
    began = 0;
    requestAnimationFrame(() => setTimeout(() => turns.push(performance.now() - from)));
  }).observe(canvas, { attributeFilter: ["aria-busy"] });
}"""


def stay_of(scratch: Path, hours: int) -> Path:
    """A folder with one patient's files of an hour, which follow each other without a gap."""
    sources = sorted(cohort_of(scratch, 1, 6).rglob("*.edf"))
    folder = scratch / f"stay-{hours}h" / "sim01"
    folder.mkdir(parents=True, exist_ok=True)
    for hour in range(hours):
        if not (path := folder / f"{hour:03}.edf").exists():
            start = datetime(2024, 3, 1, 9) + timedelta(hours=hour)
            shutil.copy(sources[hour % len(sources)], path)
            with path.open("r+b") as file:
                file.seek(98)  # Behind "Startdate ".
                file.write(f"{start:%d-%b-%Y}".upper().encode())
                file.seek(168)
                file.write(f"{start:%d.%m.%y%H.%M.%S}".encode())
    return folder.parent


def cpu_seconds() -> float:
    """Of the server, the browser and its driver together. A busy machine adds little to this."""
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))


def time_turns(page: Page, name: str, act: Callable[[int], object]) -> None:
    before = cpu_seconds()
    for turn in range(TURNS):
        act(turn)
        page.wait_for_timeout(250)
    turns = page.evaluate("turns.splice(0)")
    median, slow = np.percentile(turns, [50, 95])
    cpu = 1000 * (cpu_seconds() - before) / TURNS
    print(f"{name}: median {median:.0f} ms, 95% under {slow:.0f} ms ({cpu:.0f} ms of CPU a turn)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--size", default="1920x1080")
    parser.add_argument("--hours", type=int, default=168)
    options = parser.parse_args()
    width, height = map(int, options.size.split("x"))
    found = options.scratch / f"review-{options.hours}h"
    if not (found / "detection.json").exists():
        detect(stay_of(options.scratch, options.hours), out=found)
    (found / "review.json").unlink(missing_ok=True)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": width, "height": height})
        page.wait_for_timeout(3000)  # The browser is still starting.
        began, used = time.perf_counter(), cpu_seconds()
        command = [sys.executable, "-m", "eegclf", "review", found, "--no-browser"]
        server = psutil.Popen(command, stdout=subprocess.PIPE, text=True)
        sizes, stop = [], threading.Event()

        def watch() -> None:
            while not stop.wait(0.05):
                sizes.append(server.memory_info().rss)

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            address = server.stdout.readline()
            listening, cpu = time.perf_counter() - began, sum(server.cpu_times()[:2])
            page.goto(address)
            # This looks at every frame; a locator would look only twice a second.
            page.wait_for_function("() => document.querySelector('#traces[aria-busy=false]')")
            usable = time.perf_counter() - began
            print(f"Address printed after {listening:.1f} s ({cpu:.1f} s of CPU)")
            print(f"EEG on the screen after {usable:.1f} s ({cpu_seconds() - used:.1f} s of CPU)")
            page.evaluate(STOPWATCH)
            turn = "Next page of 15 s"
            time_turns(page, f"{turn}, at once", lambda _: page.keyboard.press("ArrowRight"))
            overview = page.locator("#overview")
            expect(overview).to_have_attribute("aria-busy", "false", timeout=600_000)
            print(f"Spectrogram complete within {time.perf_counter() - began:.0f} s")
            time_turns(page, turn, lambda _: page.keyboard.press("ArrowRight"))
            time_turns(
                page,
                "A click on the overview",
                lambda turn: overview.click(position={"x": 100 + 17 * turn, "y": 120}),
            )
            time_turns(page, "A step in the queue", lambda _: page.keyboard.press("j"))
            page.keyboard.press("Home")
            page.keyboard.press("Shift+J")
            # The same key again, this soon, would be taken for a double press.
            time_turns(
                page,
                "A verdict, until it is saved",
                lambda turn: page.keyboard.press("nu"[turn % 2]),
            )
            page.select_option("#seconds", "60")
            time_turns(page, "Next page of 60 s", lambda _: page.keyboard.press("ArrowRight"))
        finally:
            stop.set()
            watcher.join()
            server.terminate()
    print(f"The server's peak memory: {max(sizes) / 1e6:.0f} MB")
    print(f"Load average: {psutil.getloadavg()[0]:.1f} on {psutil.cpu_count()} cores")


if __name__ == "__main__":
    main()
