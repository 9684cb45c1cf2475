"""The review page in Chromium, with real clicks and keys."""

import re
import shlex
import shutil
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import eegclf
from eegclf.datasets import load_cohort, simulate
from eegclf.models import read_detections
from tests.recordings.files import make_eeg, stamp, write_edf, write_edf_with_gap
from tests.review.page import LEFT, RIGHT, choose, drag, on_disk, press, settled, shows, type_in
from tests.review.station import reviewing, reviewing_in_a_process, saved, theta

RELEASE = Path(__file__).parents[1] / "releases" / "1.0.0"
MARKUP = "<img src=x onerror=alert(1)>"
NIGHT, ODD = "night.edf", f"{MARKUP} & #1.edf"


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


def patient_of(page, file):
    names = page.locator("#patient option").all_text_contents()
    return next(number for number, name in enumerate(names) if file in name)


def strongest(folder):
    return read_detections(folder).alarms.iloc[0]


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

    with reviewing_in_a_process(found) as server:
        page = visit(server.address)
        choose(page, alarms.index(false))
        press(page, "n")
        on_disk(page, found, lambda verdicts: len(verdicts) == 1)
        choose(page, alarms.index(true))
        page.get_by_role("button", name=re.compile("^Seizure")).click()
        on_disk(page, found, lambda verdicts: len(verdicts) == 2)
        drag(page, true[0], true[0] + 2)
        on_disk(page, found, lambda verdicts: true[0] + 2 in [v["onset"] for v in verdicts])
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
        first_round = shlex.split(page.get_by_role("dialog").locator("code").inner_text())
        listed = page.get_by_role("dialog").get_by_role("listitem").all_text_contents()
        assert set(listed) == {path.name for path in (found / "reviewed").glob("[!.]*")}

    marks = mne.read_annotations(found / "reviewed" / "night_annotations.edf")
    marked = {
        (m["onset"], m["onset"] + m["duration"]) for m in marks if m["description"] == "seizure"
    }
    assert marked == {(true[0] + 2, true[1]), (other[0], other[0] + 9)}
    assert command(*first_round[1:], "--jobs", 1)[0] == 0

    arguments = (recording, "--model", tmp_path / "patient.eegclf", "--out", found, "--overwrite")
    with reviewing(*arguments) as server:
        page = visit(server.address)
        expect(page.locator("#queue .normal")).to_contain_text("No longer raised")
        after = read_detections(found)[NIGHT].events
        gone = sum(not overlaps(alarm, after) for alarm in alarms)
        expect(page.locator("#dropped")).to_contain_text(f"No longer raised: {gone} earlier alarm")
        expect(page.locator("#facts")).to_contain_text("model patient.eegclf")
        press(page, "x")
        second_round = shlex.split(page.get_by_role("dialog").locator("code").inner_text())
        assert command(*second_round[1:], "--jobs", 1)[0] == 0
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
    onset = page.input_value("#onset").removesuffix(".0")
    expect(page.locator("#queue .seizure")).to_contain_text(onset)
    press(page, "z", "z", "z")
    on_disk(page, folder, lambda verdicts: summary(verdicts) == {(first, "unsure", "")})
    press(page, "Shift+Z", "Shift+Z", "Shift+Z")
    on_disk(page, folder, lambda verdicts: summary(verdicts) == whole)
    press(page, "k", "Delete")
    on_disk(page, folder, lambda verdicts: summary(verdicts) == {(second + 1, "seizure", "snu")})


def test_a_verdict_is_refused_on_an_alarm_that_is_out_of_sight(station, visit):
    server, folder = station
    page = visit(server.address)
    press(page, "s", *["ArrowLeft"] * 7, "n")
    expect(page.locator("#hint")).to_contain_text("far from this page")
    assert [verdict["verdict"] for verdict in saved(folder, NIGHT)["verdicts"]] == ["seizure"]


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
    page.select_option("#patient", index=patient_of(page, ODD))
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
    expect(again.locator("#facts")).to_contain_text(ODD)
    expect(again.locator("#note")).to_have_value(MARKUP)
    expect(again.locator("#queue")).to_contain_text(MARKUP)
    assert again.locator("img").count() == 0


def test_the_overview_leads_to_its_times_and_the_queue_below_the_threshold(station, visit):
    server, folder = station
    page = visit(server.address)
    leading = read_detections(folder).alarms["channels"][0][0]
    at_peak = page.locator("#why .shares").last.locator("meter").first
    expect(at_peak).to_have_attribute("aria-label", leading)
    width = page.locator("#overview").bounding_box()["width"] - LEFT - RIGHT
    page.locator("#overview").click(position={"x": LEFT + width / 4, "y": 115})
    expect(page.locator("#traces")).to_have_attribute("aria-label", re.compile("from 0:07:2"))
    press(page, "b")
    expect(page.locator("#stretch-title")).to_have_text("Near miss")
    score = float(page.locator("#stretch-facts").inner_text().rpartition(" ")[2])
    assert score <= read_detections(folder)[NIGHT].rule.threshold + 0.005


def test_an_alarm_that_the_model_cannot_explain_still_names_its_largest_pairs(
    model, visit, tmp_path
):
    eeg = make_eeg(20)
    eeg["T8"] = eeg["T8"] + theta(20)
    path = write_edf(tmp_path / NIGHT, eeg, records=20, date="01.01.85", time="00.00.00")
    gone = shutil.copy(model, tmp_path)
    found = eegclf.detect(path, gone, out=tmp_path / "found", threshold=-99, jobs=1)
    Path(gone).unlink()
    with reviewing(tmp_path / "found") as server:
        page = visit(server.address)
        pairs = re.compile(r"\(P\)(F8-T8, T8-P8|T8-P8, F8-T8)Largest at 4.13 Hz.*not found")
        expect(page.locator("#why")).to_contain_text(pairs)
        # Midnight without a date is an anonymiser's, and no time of day.
        expect(page.locator("#axis option:enabled")).to_have_text(["Elapsed"])
    assert list(found.alarms["clock"]) == [""]


def test_a_note_stays_with_its_alarm_when_a_click_leads_elsewhere(station, visit):
    server, folder = station
    page = visit(server.address)
    press(page, "t")
    page.keyboard.type("chewing")
    page.locator("#overview").click(position={"x": LEFT + 1, "y": 115})
    (verdict,) = on_disk(page, folder, bool)
    assert (verdict["onset"], verdict["note"]) == (strongest(folder)["start"], "chewing")


def test_a_click_beside_an_alarm_in_the_overview_shows_its_onset(station, visit):
    server, folder = station
    page, onset = visit(server.address), strongest(folder)["start"]
    press(page, "Home")
    shows(page, 0)
    width = page.locator("#overview").bounding_box()["width"] - LEFT - RIGHT
    page.locator("#overview").click(position={"x": LEFT + width * onset / 1800 - 2, "y": 8})
    shows(page, onset - 3)
    press(page, "Shift+C")
    shows(page, strongest(folder)["end"] - 7)


def test_paging_selects_the_alarm_that_it_meets(station, visit):
    server, folder = station
    onset = read_detections(folder)[NIGHT].events[0][0]
    page = visit(f"{server.address}#recording={NIGHT}&t={onset - 20}")
    expect(page.locator("#stretch-title")).to_have_text("Nothing selected")
    press(page, "ArrowRight", "n")
    on_disk(page, folder, lambda verdicts: [v["onset"] for v in verdicts] == [onset])


def test_onset_and_end_are_read_and_typed_as_the_time_axis_shows_them(station, visit):
    server, folder = station
    page = visit(server.address)
    page.select_option("#patient", index=patient_of(page, ODD))
    shows(page, 0)
    type_in(page, "g", "10:12:54")  # The file starts at 10:11:12.
    press(page, "a")
    expect(page.locator("#onset")).to_have_value("10:12:54.0")
    for text in ("10:12:50", "10:12:57.5"):
        page.fill("#end", text)
        press(page, "Enter")
    (verdict,) = on_disk(page, folder, lambda verdicts: verdicts[0]["end"] != 112, ODD)
    assert (verdict["onset"], verdict["end"]) == (102, 105.5)
    page.select_option("#axis", "elapsed")
    expect(page.locator("#end")).to_have_value("0:01:45.5")


def test_a_bare_recording_without_alarms_says_what_to_do_and_leads_to_its_annotations(
    model, visit, tmp_path, capfd
):
    blocks = [stamp(second) for second in range(60)]
    blocks[0] += b"+40\x14Push button\x14\0"
    path = write_edf(tmp_path / NIGHT, make_eeg(60), records=60, annotations=[blocks])
    with reviewing(path, "--model", model, "--out", tmp_path / "found") as server:
        assert "Verdicts: " in capfd.readouterr().err
        page = visit(server.address)
        expect(page.locator("#queue-empty")).to_contain_text("look below the threshold")
        page.wait_for_load_state("networkidle")  # The annotations arrive after the EEG.
        # Noise of 20 µV gives pairs of 28 µV, 96% of which lie in a band of 116 µV.
        press(page, "]", "ArrowUp", "ArrowUp", "0", "q", "m")
        shows(page, 33)
        expect(page.locator("#montage")).to_have_value("transverse")
        expect(page.locator("#gain")).to_have_value("150")
        path.unlink()
        page.reload()
        expect(page.locator("#cover")).to_contain_text(NIGHT)
    with reviewing(RELEASE / "models", "--out", tmp_path / "other") as server:
        expect(visit(server.address).locator("#notch")).to_have_value("50")


def test_verdicts_on_a_folder_of_release_1_0_0_follow_its_recording(visit, tmp_path):
    folder = shutil.copytree(RELEASE / "detection", tmp_path / "found")
    (tmp_path / "eeg").mkdir()
    shutil.copy(RELEASE / "models" / "simulated.edf", tmp_path / "eeg")
    with reviewing(folder, "--data", tmp_path / "eeg") as server:
        page = visit(server.address)
        press(page, "s")
        on_disk(page, folder, bool, "simulated.edf")
    archive = (tmp_path / "eeg").rename(tmp_path / "archive")
    with reviewing(folder, "--data", archive) as server:
        expect(visit(server.address).locator("#progress")).to_have_text("1 of 1 decided")
    (entry,) = load_cohort(folder).entries
    assert (entry.recording.path, entry.seizures) == (archive / "simulated.edf", ((10, 20),))


def test_a_run_on_two_channels_shows_each_models_errors_and_a_link_keeps_the_model(visit, tmp_path):
    for seed, patient in enumerate(("p1", "p2")):
        eeg = {name: make_eeg(300, seed=seed)[name] for name in ("T7", "T8")}
        (tmp_path / "eeg" / patient).mkdir(parents=True)
        write_edf(tmp_path / "eeg" / patient / NIGHT, eeg, records=300)
    # The labels mean nothing, so every model errs.
    rows = [f"{p}/{NIGHT},{p},{onset},30" for p in ("p1", "p2") for onset in (10, 240)]
    (tmp_path / "eeg/labels.csv").write_text("\n".join(["file,patient,onset,duration", *rows]))
    settings = {"models": ["svm-rbf", "knn-euclidean"], "cv": "cross-patient", "channels": "as-is"}
    settings["merge_gap"] = 0
    results = eegclf.run(
        eegclf.Experiment(data=tmp_path / "eeg", out=tmp_path / "results", **settings), jobs=1
    )
    missed = results.seizures.query("model == 'knn-euclidean' and status == 'missed'")
    false = results.alarms.query("model == 'knn-euclidean' and true_alarm == 0")
    assert len(missed) + len(false)
    with reviewing(tmp_path / "results") as server:
        page = visit(server.address)
        page.select_option("#scoring", label="knn-euclidean, cross-patient")
        expect(page).to_have_url(re.compile("model=knn"))
        again = visit(page.url)
        rows = again.locator("#queue [role=option]")
        for patient in ("p1", "p2"):
            again.select_option("#patient", patient)
            expect(again.locator("#facts")).to_contain_text(f"{patient}/")
            for kind, table in (("Missed seizure", missed), ("False alarm", false)):
                expect(rows.filter(has_text=kind)).to_have_count(sum(table["patient"] == patient))
        expect(page.locator("#montage option:enabled")).to_have_text(["As stored"])
        expect(page.locator("#why")).to_contain_text("the peak (P)")
