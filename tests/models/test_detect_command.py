"""`eegclf detect` and the SzCORE entry point."""

import json
import runpy
import shutil
import sqlite3
import sys
from contextlib import closing
from datetime import time
from pathlib import Path

import edfio
import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

import eegclf
from eegclf import Detector
from eegclf._core.messages import Note
from eegclf.datasets._szcore import write_events
from eegclf.detector import BUNDLED_FILE, _batch
from eegclf.detector._bundled import shown_name
from eegclf.models import read_detections
from eegclf.recordings import PAIRS, ReadOptions
from tests.models.synthetic import FOCUS, SFREQ, eeg, trained, write_edf

SZCORE = Path(__file__).parents[2] / "pipelines" / "szcore.py"
HEADER = "onset\tduration\teventType\tconfidence\tchannels\tdateTime\trecordingDuration\n"
SEIZURE = eeg(45, [(10, 30)], seed=1)


@pytest.fixture
def detect(command, model_file, tmp_path, monkeypatch):
    """Runs the command in an empty folder, and gives its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, model=model_file, out="out"):
        return command("detect", model, *arguments, "--out", out)

    return run


def record(*names):
    for name in names:
        write_edf(Path(name), SEIZURE)


def assert_has_the_seizure(path):
    [row] = pd.read_csv(path, sep="\t").to_dict("records")
    assert path.read_text().startswith(HEADER + "10.00\t20.00\tsz\tn/a\t")
    assert (set(row["channels"].split(",")), row["recordingDuration"]) == (set(FOCUS), 45)


def tables(folder="out"):
    return {path.relative_to(folder).as_posix() for path in Path(folder).rglob("*.tsv")}


def test_tables_mirror_the_folders_and_a_two_second_file_gets_one_too(detect):
    record("eeg/sub-01/eeg/sub-01_run-1_eeg.edf")
    write_edf(Path("eeg/short.v2.EDF"), eeg(2))
    status, stdout, stderr = detect("eeg")
    assert status == 0
    assert_has_the_seizure(Path("out/sub-01/eeg/sub-01_run-1_events.tsv"))
    background = HEADER + "0.00\t2.00\tbckg\tn/a\tn/a\tn/a\t2.00\n"
    assert Path("out/short.v2_events.tsv").read_text() == background
    windows = pd.read_csv("out/windows.csv")
    assert list(windows)[:4] == ["file", "start", "score", "predicted"]
    assert set(windows["file"]) == {"sub-01/eeg/sub-01_run-1_eeg.edf"}
    assert windows["predicted"].tolist() == [0, 1, 1, 0]
    assert "short.v2.EDF: It holds no whole window" in stderr
    assert "SIMULATED" not in stdout
    assert "Over a tenth" not in stderr


def test_a_short_file_alone_gives_an_empty_table_of_windows(detect):
    write_edf(Path("short.edf"), eeg(2))
    assert detect("short.edf")[0] == 0
    assert (tables(), len(pd.read_csv("out/windows.csv"))) == ({"short_events.tsv"}, 0)


def test_it_says_how_the_threshold_was_set_and_a_shared_note_once_and_the_hours_scored(detect):
    for name in "abc":
        write_edf(Path(f"eeg/{name}.edf"), np.hstack([eeg(40), np.zeros((18, 40 * SFREQ))]))
    trained("svm-rbf", notes=("Set for 5 a day.",)).save("noted.eegclf")
    _, stdout, stderr = detect("eeg", model="noted.eegclf")
    assert stderr.count("Set for 5 a day.") == stderr.count("4 of 8 windows") == 1
    assert "a.edf, b.edf and 1 more: 4 of 8 windows" in stderr
    assert "and 1 more: Over a tenth of the time is gaps or was not scored" in stderr
    assert "a.edf 0.01 8 4 0" in " ".join(stdout.split())
    assert json.loads(Path("out/detection.json").read_text())["recordings"][0]["scored_s"] == 40


def test_notes_that_differ_only_in_their_figures_are_said_once(detect):
    for name, flat_s in (("a", 20), ("b", 30)):
        write_edf(Path(f"eeg/{name}.edf"), np.hstack([eeg(40), np.zeros((18, flat_s * SFREQ))]))
    [line] = [line for line in detect("eeg")[2].splitlines() if "windows are" in line]
    assert line.startswith("a.edf: 2 of 6 windows")
    assert line.endswith("Likewise b.edf.")


def test_another_threshold_drops_the_note_on_the_models_own(detect):
    record("a.edf")
    trained("svm-rbf", notes=(Note("threshold", "It is set for 5 a day."),)).save("noted.eegclf")
    status, _, stderr = detect("a.edf", "--threshold", 1, model="noted.eegclf")
    assert (status, "5 a day" in stderr) == (0, False)


def test_a_file_without_eeg_is_not_said_to_have_no_alarms(detect):
    write_edf(Path("flat.edf"), np.zeros((18, 30 * SFREQ)))
    assert "\nNothing could be scored.\n" in detect("flat.edf")[1]


def test_pairs_that_are_missing_or_not_asked_for_get_one_true_note(tmp_path):
    path = write_edf(tmp_path / "a.edf", eeg(20), without=["Cz-Pz"])

    def about_pairs(pairs):
        notes = eegclf.detect(path, options=ReadOptions(pairs=pairs))["a.edf"].notes
        return [note for note in notes if not note.startswith("Warning")]

    assert about_pairs(()) == ["Scored without Cz-Pz, which the recording lacks."]
    assert about_pairs("F7-T7,T7-P7") == ["Scored on only F7-T7, T7-P7."]


def test_a_recording_too_slow_for_the_features_is_named(detect):
    rows = zip(SEIZURE[:, :800].astype(float), PAIRS, strict=True)
    signals = [edfio.EdfSignal(row, 40, label=pair, physical_dimension="uV") for row, pair in rows]
    edfio.Edf(signals).write("slow.edf")
    status, _, stderr = detect("slow.edf", model=BUNDLED_FILE)
    assert status == 2
    assert "slow.edf: These features reach" in stderr


def test_equal_names_from_several_arguments_keep_their_folders(detect):
    record("p1/night.edf", "p2/night.edf")
    assert detect("p1", "p2/night.edf", "p1/../p1/night.edf")[0] == 0
    assert tables() == {"p1/night_events.tsv", "p2/night_events.tsv"}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf_8_keeps_its_table_and_is_escaped_in_text(detect):
    record("eeg/caf\udce9.edf")
    assert detect("eeg")[0] == 0
    assert tables() == {"caf\udce9_events.tsv"}
    assert set(pd.read_csv("out/windows.csv")["file"]) == {r"caf\xe9.edf"}


def test_the_files_of_one_brainvision_recording_give_one_table(detect):
    from pybv import write_brainvision

    names = {"fname_base": "night", "folder_out": ".", "ch_names": list(PAIRS)}
    write_brainvision(data=SEIZURE * 1e-6, sfreq=SFREQ, **names)
    assert detect("night.vhdr", "night.eeg")[0] == 0
    assert_has_the_seizure(Path("out/night_events.tsv"))
    assert len(pd.read_csv("out/windows.csv")) == 4


def test_recordings_that_would_share_a_table_are_refused(detect):
    record("eeg/a.edf", "eeg/A_eeg.edf")
    status, _, stderr = detect("eeg", "--skip-bad")
    assert (status, Path("out").exists()) == (2, False)
    assert "would share the table" in stderr


def test_a_label_table_gives_its_files_and_none_lands_outside_the_output(detect):
    record("study/eeg/a.edf", "study/eeg/unlisted.edf", "study/labels/b.edf")
    Path("study/labels/labels.csv").write_text(
        "file,patient,onset,end\n../eeg/a.edf,p,,\nb.edf,p,,\n"
    )
    assert detect("study/labels/labels.csv")[0] == 0
    assert tables(".") == {"out/eeg/a_events.tsv", "out/labels/b_events.tsv"}


@pytest.mark.parametrize("name", ["list.xlsx", "list.xlsm"])
def test_a_spreadsheet_gives_its_files(detect, name):
    record("a.edf", "unlisted.edf")
    book = Workbook()
    book.active.append(["file", "patient", "onset", "end"])
    book.active.append(["a.edf", "p"])
    book.save(name)
    assert detect(name)[0] == 0
    assert tables() == {"a_events.tsv"}


def test_every_problem_is_listed_before_any_work_and_can_be_skipped(detect):
    record("eeg/good.edf")
    write_edf(Path("eeg/few.edf"), SEIZURE, without=["Fz-Cz", "Cz-Pz"])
    Path("eeg/empty.edf").touch()
    Path("nothing").mkdir()
    status, stdout, stderr = detect("eeg", "gone.edf", "nothing")
    assert (status, stdout, Path("out").exists()) == (2, "", False)
    for text in ("4 problems", "lacks Fz-Cz, Cz-Pz", "empty.edf", "gone.edf", "no recording"):
        assert text in stderr
    assert detect("eeg", "--skip-bad")[0] == 0
    assert tables() == {"good_events.tsv"}
    assert len(json.loads(Path("out/detection.json").read_text())["skipped"]) == 2


def test_a_used_folder_takes_only_the_same_detection_again(detect):
    record("a.edf")
    trained("svm-linear").save("other.eegclf")
    assert detect("a.edf")[0] == 0
    Path("out/a_events.tsv").unlink()
    assert detect("a.edf")[0] == 0
    assert detect("a.edf", model="other.eegclf")[0] == 2
    record("b.edf")
    status, _, stderr = detect("b.edf")
    assert status == 2
    assert_has_the_seizure(Path("out/a_events.tsv"))
    assert "another model or data" in stderr
    assert "--overwrite" in stderr


def test_overwrite_replaces_a_detection_and_nothing_else(detect):
    record("a.edf", "b.edf")
    assert detect("a.edf")[0] == 0
    for name in ("review.json", "mine_events.tsv"):
        Path("out", name).write_text("mine")
    assert detect("b.edf", "--overwrite")[0] == 0
    assert tables() == {"b_events.tsv", "mine_events.tsv"}
    assert Path("out/review.json").read_text() == "mine"
    assert detect("b.edf", "--overwrite", out=".")[0] == 2


def test_a_threshold_replaces_the_model_s_and_makes_another_detection(detect):
    record("a.edf")
    assert "No alarms." in detect("a.edf", "--threshold", "50")[1]
    assert pd.read_csv("out/windows.csv")["predicted"].tolist() == [0, 1, 1, 0]
    assert detect("a.edf")[0] == 2
    assert detect("a.edf", "--threshold", "nan", out="new")[0] == 2


def test_alarms_are_printed_strongest_first_with_their_times_and_channels(detect):
    weak, strong = eeg(300, [(20, 40)], seed=1), eeg(300, [(200, 230)], seed=1)
    calm = eeg(300, seed=1)
    path = write_edf(Path("a.edf"), strong + 0.6 * (weak - calm))
    edf = edfio.read_edf(path, lazy_load_data=False)
    edf.starttime = time(23, 58, 0)
    edf.write(path)
    lines = detect("a.edf")[1].partition("2 alarms, strongest first")[2].splitlines()
    assert "0:03:20 00:01:20 30 s" in " ".join(lines[3].split())
    assert "0:00:20 23:58:20 20 s" in " ".join(lines[4].split())
    assert all(pair in lines[3] for pair in FOCUS)


def test_a_model_file_is_told_from_data_by_its_content_and_must_come_first(detect, model_file):
    record("a.edf")
    assert detect("a.edf", model=shutil.copy(model_file, "no-suffix"))[0] == 0
    assert "Give it first" in detect(model_file, model="a.edf")[2]
    assert "Give recordings" in detect()[2]
    assert "missing.eegclf" in detect("a.edf", model="missing.eegclf")[2]


def test_a_folder_reads_back_as_it_was_detected(model_file, tmp_path):
    record(tmp_path / "eeg/007.edf")
    write_edf(tmp_path / "eeg/short.edf", eeg(2))
    found = eegclf.detect(tmp_path / "eeg", model_file, out=tmp_path / "out", threshold=0.1)
    read = read_detections(tmp_path / "out")
    assert list(read) == ["007.edf", "short.edf"]
    pd.testing.assert_frame_equal(read.alarms, found.alarms)
    for name, detection in found.items():
        pd.testing.assert_frame_equal(read[name].windows, detection.windows)
        np.testing.assert_array_equal(read[name].judged, detection.judged)
        for fact in ("events", "notes", "duration", "start", "rule", "path", "window"):
            assert getattr(read[name], fact) == getattr(detection, fact)
    assert Detector.load(read.model_file).model.name == "svm-rbf"


def test_a_folder_that_cannot_be_read_says_why(detect):
    record("a.edf")
    detect("a.edf")
    with closing(sqlite3.connect("out/detection.sqlite")) as db:
        db.execute("PRAGMA user_version = 9")
    with pytest.raises(eegclf.InputError, match="Upgrade"):
        read_detections("out")
    Path("out/detection.sqlite").write_bytes(b"Saved by a text editor." * 100)
    with pytest.raises(eegclf.InputError, match="sqlite is damaged"):
        read_detections("out")
    assert "damaged" in detect("a.edf")[2]


@pytest.mark.parametrize("out", [".", "a.edf", "a.edf/below"])
def test_an_output_that_is_something_else_is_left_alone(detect, out):
    record("a.edf")
    assert detect("a.edf", out=out)[0] == 2
    assert list(Path().iterdir()) == [Path("a.edf")]


def test_output_of_a_simulated_model_says_so(detect):
    record("a.edf")
    trained("svm-rbf", simulated=True).save("simulated.eegclf")
    assert "SIMULATED" in detect("a.edf", model="simulated.eegclf")[1]
    assert pd.read_csv("out/windows.csv")["simulated"].all()
    assert json.loads(Path("out/detection.json").read_text())["simulated"]


def test_score_counts_detects_events_as_timescoring_does(detect, command):
    from timescoring.annotations import Annotation
    from timescoring.scoring import EventScoring, SampleScoring

    found, marked = [(10, 30), (400, 420)], [(15.0, 40.0), (200.0, 220.0)]
    write_edf(Path("eeg/sub-01/a_eeg.edf"), eeg(450, found, seed=1))
    Path("truth/sub-01").mkdir(parents=True)
    write_events("truth/sub-01/a_events.tsv", marked, 450)
    assert detect("eeg")[0] == 0
    status, stdout, _ = command("score", "truth", "out", "--json")
    peer = EventScoring(Annotation(marked, 1, 450), Annotation(found, 1, 450))
    [patient] = json.loads(stdout)["patients"]
    assert (status, peer.tp, peer.fp) == (0, 1, 1)
    assert patient["event_sensitivity"] == pytest.approx(peer.sensitivity)
    assert patient["false_alarms_per_day"] == pytest.approx(peer.fpRate, rel=1e-3)
    assert patient["event_f1"] == pytest.approx(peer.f1)
    samples = SampleScoring(Annotation(marked, 1, 450), Annotation(found, 1, 450))
    assert patient["sample_f1"] == pytest.approx(samples.f1)


def test_two_processes_write_what_one_does(detect, monkeypatch):
    record("eeg/b.edf")
    write_edf(Path("eeg/a.edf"), eeg(30))
    monkeypatch.setattr(_batch, "_SECONDS_WORTH_A_PROCESS", 1)
    for jobs in "12":
        assert detect("eeg", "--jobs", jobs, out=jobs)[0] == 0
    for name in ("windows.csv", "a_events.tsv", "b_events.tsv", "detection.json"):
        assert Path("1", name).read_text() == Path("2", name).read_text()


@pytest.fixture
def szcore(model_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MODEL", str(model_file))
    monkeypatch.setenv("INPUT", "sub-01_eeg.edf")
    monkeypatch.setenv("OUTPUT", "sub-01/events.tsv")
    entry = runpy.run_path(str(SZCORE))["main"]
    monkeypatch.setitem(entry.__globals__, "DATA_MOUNT", tmp_path / "data")
    monkeypatch.setitem(entry.__globals__, "OUTPUT_MOUNT", tmp_path / "output")
    return entry


@pytest.mark.parametrize(("data", "output"), [(".", "."), ("data", "output")])
def test_szcore_turns_input_into_output_with_or_without_the_mounts(szcore, data, output):
    record(f"{data}/sub-01_eeg.edf")
    Path("output").mkdir()
    assert szcore() == 0
    assert_has_the_seizure(Path(output, "sub-01/events.tsv"))


def test_szcore_names_a_missing_variable(szcore, monkeypatch, capsys):
    monkeypatch.delenv("OUTPUT")
    assert szcore() == 2
    assert "Set OUTPUT" in capsys.readouterr().err


def test_a_channel_that_bids_marks_bad_plays_no_part(detect, command):
    noisy = SEIZURE.copy()
    noisy[PAIRS.index("Fz-Cz")] = 2 * SEIZURE[PAIRS.index(FOCUS[0]), ::-1]
    for run, signal in enumerate([SEIZURE, noisy]):
        write_edf(Path(f"eeg/sub-01/eeg/sub-01_task-a_run-{run}_eeg.edf"), signal)
    Path("eeg/task-a_channels.tsv").write_text("name\tstatus\nFz-Cz\tbad\nCz-Pz\tgood\n")
    status, _, stderr = detect("eeg")  # This model needs every pair.
    assert (status, "task-a_channels.tsv is bad" in stderr) == (2, True)
    status, _, stderr = command("detect", "eeg", "--out", "out", "--jobs", 1)
    assert (status, "task-a_channels.tsv is bad" in stderr) == (0, True)
    clean, spoilt = pd.read_csv("out/windows.csv")["score"].to_numpy().reshape(2, -1)
    np.testing.assert_allclose(spoilt, clean, equal_nan=False)


def test_windows_that_a_spreadsheet_has_sorted_keep_their_judged_scores(detect):
    record("a.edf")
    write_edf(Path("b.edf"), eeg(60, [(40, 60)], seed=2))
    detect("a.edf", "b.edf")
    written = read_detections("out")
    pd.read_csv("out/windows.csv").sort_values("score").to_csv("out/windows.csv", index=False)
    for name, found in read_detections("out").items():
        pd.testing.assert_frame_equal(found.windows, written[name].windows)
        np.testing.assert_array_equal(found.judged, written[name].judged)


def test_a_watch_that_is_refused_does_not_say_that_it_watches(detect, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    record("a/one.edf", "b/two.edf")
    assert detect("a")[0] == 0
    for data, cause in (("absent", "does not exist"), ("b", "another model or data")):
        status, _, notes = detect(data, "--watch")
        assert (status, cause in notes, "Watching" in notes) == (2, True, False)


def test_a_note_names_a_setting_as_its_reader_gives_it(detect, model_file):
    record("a.edf")
    Path("a.edf").write_bytes(Path("a.edf").read_bytes().replace(b"uV      ", b"V       "))
    assert "--unit overrides this" in detect("a.edf")[2]
    for own in (read_detections("out")["a.edf"], Detector.load(model_file).detect("a.edf")):
        assert "`options=ReadOptions(unit=...)` overrides this" in own.notes[0]


@pytest.mark.parametrize(
    ("name", "file", "shown"),
    [
        ("bundled", BUNDLED_FILE, "bundled"),
        ("general", "/env/eegclf/models/bundled/general.eegclf", "general"),
        ("default", "/mine/bundled/general.eegclf", "general.eegclf (from default)"),
    ],
)
def test_only_the_model_that_calls_itself_bundled_is_shown_so(name, file, shown):
    assert shown_name(name, Path(file)) == shown
