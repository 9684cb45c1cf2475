"""The review page in Chromium, with real clicks and keys."""

import re
import shutil

import mne
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import eegclf
from eegclf.datasets import simulate
from eegclf.models import read_detections
from tests.recordings.files import make_eeg, write_edf_with_gap
from tests.review.station import reviewing, saved

MARKUP = "<img src=x onerror=alert(1)>"
NIGHT, ODD = "night.edf", f"{MARKUP} & #1.edf"
# The trace viewer's margins, in CSS pixels.
LEFT, RIGHT = 92, 50


@pytest.fixture
def visit(open_tab):
    """Opens an address in a new tab, and waits for the EEG."""
    return lambda address: settled(open_tab(address))


@pytest.fixture(scope="module")
def model(browser, tmp_path_factory):
    """A model of two simulated patients, so that no alarm here depends on the bundled one."""
    root = tmp_path_factory.mktemp("model")
    simulate(root / "eeg", patients=2, hours=0.25, sfreq=128, seed=1)
    eegclf.train(root / "eeg", jobs=1).save(root / "model.eegclf")
    return root / "model.eegclf"


@pytest.fixture(scope="module")
def night(browser, tmp_path_factory):
    """Half an hour without labels, and its true seizures."""
    root = tmp_path_factory.mktemp("night")
    simulated = simulate(root / "sim", patients=1, hours=0.5, session_hours=0.5, sfreq=128)
    labels = pd.read_csv(simulated / "labels.csv")
    (root / "eeg").mkdir()
    shutil.move(simulated / labels["file"][0], root / "eeg" / NIGHT)
    shutil.rmtree(simulated)
    return root / "eeg" / NIGHT, [
        (row.onset, row.onset + row.duration) for row in labels.itertuples()
    ]


@pytest.fixture(scope="module")
def served(night, model, tmp_path_factory):
    """A server on that night and on a short file with a gap and an awkward name."""
    root = tmp_path_factory.mktemp("served")
    (root / "eeg").mkdir()
    shutil.copy(night[0], root / "eeg")
    write_edf_with_gap(root / "eeg" / ODD, make_eeg())
    eegclf.detect(root / "eeg", model, out=root / "found", jobs=1)
    with reviewing(root / "found") as server:
        yield server, root / "found", (root / "found" / "review.json").read_bytes()


@pytest.fixture
def station(served):
    """That server and its folder, without the verdicts of earlier tests."""
    server, folder, blank = served
    (folder / "review.json").write_bytes(blank)
    return server, folder


def settled(page):
    expect(page.locator("#traces")).to_have_attribute("aria-busy", "false")
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def type_in(page, key, text):
    press(page, key)
    page.keyboard.type(text)
    press(page, "Enter")


def shows(page, start):
    """Waits for the page that starts at this second."""
    hms = f"{start // 3600:.0f}:{start // 60 % 60:02.0f}:{start % 60:02.0f}"
    expect(page.locator("#traces")).to_have_attribute("aria-label", re.compile(f"from {hms},"))
    settled(page)


def page_start(page):
    label = page.locator("#traces").get_attribute("aria-label")
    return int(
        np.dot([*map(int, re.search(r"from (\d+):(\d+):(\d+)", label).groups())], [3600, 60, 1])
    )


def drag(page, first, second):
    """Drags across the EEG, between two times of a page of 15 s."""
    box, start = page.locator("#traces").bounding_box(), page_start(page)
    xs = [
        box["x"] + LEFT + (t - start) / 15 * (box["width"] - LEFT - RIGHT) for t in (first, second)
    ]
    page.mouse.move(xs[0], box["y"] + 200)
    page.mouse.down()
    page.mouse.move(xs[1], box["y"] + 200, steps=4)
    page.mouse.up()


def on_disk(page, folder, holds, name=NIGHT):
    """The verdicts in the file, once they satisfy `holds` and the page calls them saved."""
    for _ in range(300):
        if holds(verdicts := saved(folder, name)["verdicts"]):
            expect(page.locator("#saved")).to_have_text("Saved")
            return verdicts
        page.wait_for_timeout(100)
    raise AssertionError(verdicts)


def choose(page, position):
    row = page.locator("#queue [role=option]").nth(position)
    row.click()
    expect(row).to_have_attribute("aria-selected", "true")
    settled(page)


def overlaps(event, stretches):
    return any(event[0] < end and onset < event[1] for onset, end in stretches)


def test_a_review_survives_a_kill_and_teaches_the_detector(night, model, visit, command, tmp_path):
    recording, seizures = night
    found, content = tmp_path / "found", recording.read_bytes()
    # Just under the highest score far from any seizure, the threshold gives a false alarm.
    plain = eegclf.Detector.load(model).detect(recording)
    near = [(onset - 150, end + 150) for onset, end in seizures]
    calm = [not overlaps((start, start + 10), near) for start in plain.windows["start"]]
    threshold = np.nanmax(plain.judged[calm]) - 0.01
    status, printed, _ = command(
        "detect", model, recording, "--out", found, "--threshold", threshold
    )
    assert status == 0
    assert printed.rstrip().endswith(f"eegclf review {found}")
    alarms = read_detections(found).alarms[["start", "end"]].to_numpy().tolist()
    false = next(alarm for alarm in alarms if not overlaps(alarm, near))
    true = next(alarm for alarm in alarms if overlaps(alarm, seizures))
    other = next(seizure for seizure in seizures if not overlaps(seizure, [true]))

    with reviewing(found) as server:
        page = visit(server.address)
        choose(page, alarms.index(false))
        press(page, "n")
        on_disk(page, found, lambda verdicts: len(verdicts) == 1)
        choose(page, alarms.index(true))
        page.get_by_role("button", name=re.compile("^Seizure")).click()
        on_disk(page, found, lambda verdicts: len(verdicts) == 2)
        drag(page, true[0], true[0] + 2)
        on_disk(page, found, lambda verdicts: true[0] + 2 in [v["onset"] for v in verdicts])
        page.select_option("#axis", "elapsed")
        type_in(page, "g", str(other[0]))
        press(page, "a")
        on_disk(page, found, lambda verdicts: len(verdicts) == 3)
        type_in(page, "g", str(other[0] + 9))
        press(page, "e")
        on_disk(page, found, lambda verdicts: other[0] + 9 in [v["end"] for v in verdicts])
        server.kill()
        expect(page.get_by_role("alert")).to_contain_text("does not answer")

    with reviewing(found) as server:
        page = visit(server.address)
        expect(page.locator("#queue [role=option]").nth(alarms.index(false))).to_contain_text(
            "Not seizure"
        )
        expect(page.locator("#queue [role=option]").nth(alarms.index(true))).to_contain_text(
            "Seizure"
        )
        press(page, "f")
        page.get_by_role("dialog").get_by_role("button", name="Finish").click()
        expect(page.locator("#finished")).to_have_attribute("aria-pressed", "true")
        page.get_by_role("button", name="Export").click()
        expect(page.get_by_role("dialog")).to_contain_text(f"eegclf adapt {found}")

    marks = mne.read_annotations(found / "reviewed" / "night_annotations.edf")
    marked = {
        (m["onset"], m["onset"] + m["duration"]) for m in marks if m["description"] == "seizure"
    }
    assert marked == {(true[0] + 2, true[1]), (other[0], other[0] + 9)}
    assert command("adapt", model, found, "--out", tmp_path / "own.eegclf")[0] == 0

    arguments = (recording, "--model", tmp_path / "own.eegclf", "--out", found, "--overwrite")
    with reviewing(*arguments) as server:
        page = visit(server.address)
        expect(page.locator("#queue")).to_contain_text("Not seizure")
    after = read_detections(found)[NIGHT].events
    assert overlaps(true, after)
    assert not overlaps(false, after)
    assert len(saved(found, NIGHT)["verdicts"]) == 3
    assert recording.read_bytes() == content


def test_keys_alone_judge_annotate_undo_and_redo(station, visit):
    server, folder = station
    first, second = read_detections(folder).alarms["start"][:2]
    page = visit(server.address)
    press(page, "u", "s", ".", ".", "o")
    type_in(page, "t", "snu")

    def summary(verdicts):
        return {(v["onset"], v["verdict"], v["note"]) for v in verdicts}

    whole = {(first, "unsure", ""), (second + 1, "seizure", "snu")}
    on_disk(page, folder, lambda verdicts: summary(verdicts) == whole)
    press(page, "z", "z", "z")
    on_disk(page, folder, lambda verdicts: summary(verdicts) == {(first, "unsure", "")})
    press(page, "Shift+Z", "Shift+Z", "Shift+Z")
    on_disk(page, folder, lambda verdicts: summary(verdicts) == whole)
    press(page, "k", "Delete")
    on_disk(page, folder, lambda verdicts: summary(verdicts) == {(second + 1, "seizure", "snu")})


def test_a_verdict_is_refused_on_an_alarm_that_is_out_of_sight(station, visit):
    server, folder = station
    page = visit(server.address)
    press(page, *["ArrowLeft"] * 7, "n")
    expect(page.locator("#hint")).to_contain_text("far from this page")
    assert not saved(folder, NIGHT)["verdicts"]


def test_a_second_tab_sees_the_first_ones_verdicts_and_loses_none(station, visit):
    server, folder = station
    first, second = visit(server.address), visit(server.address)
    press(first, "n")
    press(second, "j", "s")
    verdicts = on_disk(second, folder, lambda verdicts: len(verdicts) == 2)
    assert {verdict["verdict"] for verdict in verdicts} == {"normal", "seizure"}
    first.reload()
    for page in (first, second):
        expect(page.locator("#progress")).to_contain_text("2 of")


def test_a_failed_save_is_shown_and_can_be_tried_again(station, visit):
    server, folder = station
    page = visit(server.address)
    lock = folder / ".review.lock"
    lock.unlink(missing_ok=True)
    lock.mkdir()  # Unlike a permission, this stops the superuser too.
    try:
        press(page, "n")
        expect(page.get_by_role("alert")).to_contain_text("Not saved")
        expect(page.locator("#saved")).to_have_text("Not saved")
        expect(page.locator("#progress")).to_contain_text("0 of")
    finally:
        lock.rmdir()
    page.get_by_role("button", name="Try again").click()
    on_disk(page, folder, lambda verdicts: [v["verdict"] for v in verdicts] == ["normal"])
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_link_restores_the_place_and_names_and_notes_stay_text(station, visit):
    server, folder = station
    page = visit(server.address)
    page.select_option("#recording", label=ODD)
    shows(page, 0)
    page.locator("#traces").focus()
    press(page, "ArrowRight")
    shows(page, 99)  # The gap from 15 to 100 s is skipped.
    expect(page.locator("#time")).to_have_value("10:12:51")
    drag(page, 102, 105)
    press(page, "n")
    type_in(page, "t", MARKUP)
    (verdict,) = on_disk(page, folder, lambda verdicts: any(v["note"] for v in verdicts), ODD)
    assert (verdict["onset"], verdict["end"], verdict["verdict"]) == (102, 105, "normal")
    expect(page).to_have_url(re.compile("t=99"))
    again = visit(page.url)
    shows(again, 99)
    expect(again.locator("#recording option:checked")).to_have_text(ODD)
    expect(again.locator("#note")).to_have_value(MARKUP)
    expect(again.locator("#queue")).to_contain_text(MARKUP)
    assert again.locator("img").count() == 0


def test_the_overview_leads_to_its_times_and_the_queue_below_the_threshold(station, visit):
    server, folder = station
    page = visit(server.address)
    leading = read_detections(folder).alarms["channels"][0][0]
    expect(page.locator("#why meter").first).to_have_attribute("aria-label", leading)
    width = page.locator("#overview").bounding_box()["width"] - LEFT - RIGHT
    page.locator("#overview").click(position={"x": LEFT + width / 4, "y": 60})
    expect(page.locator("#traces")).to_have_attribute("aria-label", re.compile("from 0:07:2"))
    press(page, "b")
    expect(page.locator("#stretch-title")).to_have_text("Near miss")
    score = float(page.locator("#stretch-facts").inner_text().rpartition(" ")[2])
    assert score <= read_detections(folder)[NIGHT].rule.threshold + 0.005
