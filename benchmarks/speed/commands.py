"""Whole commands from start-up, and the bundled model on pushed samples, each against its floor."""

import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from subprocess import run
from tempfile import mkdtemp

from ward import HOUR, Source

import eegclf
from eegclf.models import Detection, Detector, read_detections
from eegclf.recordings import find_recordings, open_recording
from speed.inputs import cohort
from speed.timing import Row, race

_OWN_TREE = Path(eegclf.__file__).parents[1]
_FLOOR = "import sys, speed.floor; speed.floor.decode(*sys.argv[1:])"


def _python(tree: Path, scratch: Path, *words: str | Path) -> None:
    path = os.pathsep.join(map(str, [tree, Path(__file__).parents[1]]))
    environment = os.environ | {"PYTHONPATH": path, "EEGCLF_CACHE": mkdtemp(dir=scratch)}
    run([sys.executable, *words], env=environment, cwd=scratch, check=True, capture_output=True)


def _command(name: str, tree: Path, data: Path) -> Path:
    out = Path(mkdtemp(dir=data.parent))
    _python(tree, data.parent, "-m", "eegclf", name, data, "--out", out, "--jobs", "1")
    return out


def _children_time() -> float:
    return sum(os.times()[2:4])


def _rows(command: str, work: str, data: Path, other: Path | None, rounds: int) -> Iterator[Row]:
    """`other` is the source tree of another release, which runs with its own models."""
    floor = partial(_python, _OWN_TREE, data.parent, "-c", _FLOOR, *find_recordings(data))
    rivals = {"The floor, start-up included": floor}
    if other:
        rivals[f"The release in {other}"] = partial(_command, command, other, data)
    ours = partial(_command, command, _OWN_TREE, data)
    (own, *times), (out, *_) = race(ours, *rivals.values(), rounds=rounds, clock=_children_time)
    remark = ""
    if command == "detect":
        alarms = len(read_detections(out).alarms)
        assert alarms, "Each alarm costs time, so the EEG must raise some."
        remark = f"alarms: {alarms}"
    for name, seconds in zip(rivals, times, strict=True):
        yield Row(f"`{command}` on {work}, start-up included", name, seconds, own, remark)


def short_file(scratch: Path, other: Path | None) -> Iterator[Row]:
    Source(scratch).write(scratch / "short/bed", 0, seconds=600)
    return _rows("detect", "10 minutes", scratch / "short", other, rounds=5)


def day(scratch: Path, other: Path | None) -> Iterator[Row]:
    source = Source(scratch)
    for hour in range(24):
        source.write(scratch / "day/bed", hour)
    return _rows("detect", "a day in 24 files", scratch / "day", other, rounds=5)


def cross_validation(scratch: Path, other: Path | None) -> Iterator[Row]:
    return _rows("run", "4 patients x 6 h", cohort(scratch), other, rounds=3)


def streaming(scratch: Path) -> Iterator[Row]:
    Source(scratch).write(scratch / "hour", 0)
    detector, recording = Detector.bundled(), open_recording(scratch / "hour/0000.edf")
    seconds = recording.read(0, HOUR).reshape(len(recording.pairs), HOUR, -1).swapaxes(0, 1).copy()

    def pushed() -> Detection:
        stream = detector.stream(recording.sfreq, recording.pairs)
        for second in seconds:
            stream.push(second)
        return stream.close()

    (own, batch), (live, whole) = race(pushed, partial(detector.detect, recording), rounds=3)
    assert live.events == whole.events
    yield Row(
        "`stream.push` of one second, on average",
        "That second in `Detector.detect`, decoding included",
        batch / HOUR,
        own / HOUR,
        f"{own / batch:.1f} times as long; alarms: {len(live.events)}",
    )
