"""`detect` into its own folder scores only what has changed, and equals a fresh detection."""

import json
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import eegclf
from eegclf.datasets import load_cohort
from eegclf.models import read_detections
from tests.models.synthetic import eeg
from tests.stays.test_any_cutting import draw_pieces
from tests.stays.ward import Recorder, assert_equal_folders, detector, settle_files, write

RELEASE = Path(__file__).parents[1] / "releases" / "1.1.0"


def signal(seconds, seizures=(), seed=1):
    return eeg(seconds, seizures, sfreq=128, seed=seed)


@pytest.fixture
def detect(ward_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(out="found", **options):
        return eegclf.detect("eeg", ward_model, out=out, jobs=1, **options)

    return run


def draw_recorders(folder, random, slow):
    recorders = []
    for at, sfreq, own in draw_pieces(random, [128, 128, 250]):
        seconds = own.shape[1] // sfreq
        cuts = sorted({0, seconds, *random.integers(1, seconds, 2).tolist()})
        for first, stop in pairwise(cuts):
            path, part = folder / f"{9999 - at - first}.edf", own[:, first * sfreq : stop * sfreq]
            recorders.append(Recorder(path, part, at + first, sfreq=sfreq, person="p7", slow=slow))
    return recorders


@pytest.mark.parametrize("seed", range(4))
def test_whatever_befalls_the_files_the_result_is_that_of_a_fresh_detection(
    seed, tmp_path, monkeypatch
):
    settle_files(monkeypatch, seed != 3)  # Only a settled file is spared being opened again.
    random, data = np.random.default_rng(seed), tmp_path / "eeg"
    model = detector(step=[5.0, 10.0, 2.5, 13.0][seed % 4])
    recorders = draw_recorders(data, random, ["Fz-Cz"] * (seed % 3 == 0))
    # Most come in order, and some late.
    recorders.sort(key=lambda one: random.normal(-int(one.path.stem), 120 * (seed % 2)))

    def compare():
        shutil.rmtree(tmp_path / "fresh", ignore_errors=True)
        for name in ("found", "fresh"):
            eegclf.detect(data, model, out=tmp_path / name, jobs=1)
        assert_equal_folders(tmp_path / "found", tmp_path / "fresh")

    for recorder in recorders:
        if random.random() < 0.7:
            recorder.write_until(random.uniform(1, recorder.seconds))
            compare()
        recorder.close()
        if random.random() < 0.7:
            compare()
    compare()
    assert len(read_detections(tmp_path / "found").alarms)
    replaced, renamed = random.choice(recorders, 2, replace=False)
    at = 9999 - int(replaced.path.stem)
    write(replaced.path, signal(replaced.seconds, [(0, 20)], seed=5), at, person="p7")
    compare()
    renamed.path.rename(data / "renamed.edf")
    compare()


def test_only_new_windows_are_scored(detect, scored):
    write(Path("eeg/a.edf"), signal(60), person="p")
    growing = Recorder(Path("eeg/b.edf"), signal(60), 60, person="p").write_until(30.5)
    detect()
    assert len(scored) == len(set(scored)) == 17
    scored.clear()
    detect()
    assert scored == []
    growing.close()
    detect()
    assert scored == [("b.edf", start) for start in range(25, 55, 5)]
    scored.clear()
    write(Path("eeg/c.edf"), signal(15), 120, person="p")
    detect()
    assert sorted(scored) == [("b.edf", 55), ("c.edf", 0), ("c.edf", 5)]


def test_a_file_replaced_by_one_of_equal_length_is_scored_again(detect):
    write(Path("eeg/a.edf"), signal(90, [(30, 60)]))
    assert len(detect().alarms) == 1
    write(Path("eeg/a.edf"), signal(90))
    assert len(detect().alarms) == 0
    assert "bckg" in Path("found/a_events.tsv").read_text()


def test_a_file_that_was_moved_to_the_archive_keeps_its_results(detect):
    write(Path("eeg/a.edf"), signal(90, [(30, 60)]), person="p")
    before = detect().alarms
    write(Path("eeg/b.edf"), signal(90), 500, person="p")
    Path("eeg/a.edf").rename("a.edf")
    said = []
    found = detect(notify=said.append)
    assert list(found) == ["a.edf", "b.edf"]
    assert found.alarms[["file", "start", "end"]].equals(before[["file", "start", "end"]])
    assert "no longer there" in said[0]
    assert list(detect(overwrite=True)) == ["b.edf"]
    assert not Path("found/a_events.tsv").exists()


def test_a_file_that_has_only_its_header_yet_stops_nothing(detect, command):
    write(Path("eeg/a.edf"), signal(30), person="p")
    growing = Recorder(Path("eeg/b.edf"), signal(30), 30, person="p").write_until(0.5)
    assert list(detect()) == ["a.edf"]
    growing.write_until(20.5)
    assert detect()["b.edf"].duration == 20
    for seconds in (20.5, 0.5):
        growing.path.unlink()
        growing.write_until(seconds)
        _, printed, errors = command("inspect", "eeg")
        assert "b.edf" in printed + errors
        assert "a.edf" in printed + errors or "2 " in printed


def test_a_table_corrected_by_hand_is_never_replaced(detect):
    growing = Recorder(Path("eeg/a.edf"), signal(90, [(50, 80)])).write_until(40)
    detect()
    table = Path("found/a_events.tsv")
    table.write_text(mine := table.read_text().replace("bckg", "sz"))
    growing.close()
    said = []
    assert len(detect(notify=said.append).alarms) == 1
    assert "a_events.tsv" in said[0]
    with pytest.raises(eegclf.InputError, match=r"a_events\.tsv was changed"):
        detect(overwrite=True)
    assert table.read_text() == mine
    table.unlink()
    detect()
    assert "\tsz\t" in table.read_text()


def test_a_second_command_is_kept_out_of_the_folder(detect):
    write(Path("eeg/a.edf"), signal(30))
    refused = []

    def meanwhile(*_):
        with pytest.raises(eegclf.InputError, match="Another `eegclf detect`") as error:
            detect(threshold=1, overwrite=True)
        refused.append(error)

    detect(progress=meanwhile)
    assert refused
    assert read_detections("found")["a.edf"].rule.threshold == 0


def test_an_interrupted_repeat_leaves_the_finished_detection(detect):
    write(Path("eeg/a.edf"), signal(90, [(30, 60)]))
    before = detect().alarms

    def interrupt(task, *_):
        if task == "Scoring windows":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        detect(threshold=50, overwrite=True, progress=interrupt)
    assert read_detections("found").alarms.equals(before)


def test_a_folder_starts_private(detect):
    write(Path("eeg/a.edf"), signal(30))
    detect()
    assert Path("found").stat().st_mode & 0o077 == 0
    assert Path("found/detection.sqlite").stat().st_mode & 0o077 == 0


def test_no_header_id_is_stored(detect):
    write(Path("eeg/a.edf"), signal(30), person="MRN-4711")
    detect()
    assert not [path for path in Path("found").iterdir() if b"4711" in path.read_bytes()]


def test_a_folder_of_release_1_1_0_goes_on_with_its_verdicts(tmp_path):
    folder = shutil.copytree(RELEASE / "detection", tmp_path / "1.1.0/found")
    data = tmp_path / "1.0.0/models"
    data.mkdir(parents=True)
    shutil.copy(RELEASE.with_name("1.0.0") / "models/simulated.edf", data)
    write(data / "later.edf", signal(30))
    found = eegclf.detect(data, RELEASE / "models/compact.eegclf", out=folder, jobs=1)
    assert set(found) == {"simulated.edf", "later.edf"}
    assert json.loads((folder / "detection.json").read_bytes())["format_version"] == 3
    seizures = {entry.recording.path.name: entry.seizures for entry in load_cohort(folder).entries}
    assert seizures["simulated.edf"] == ((10, 20),)


def test_a_shell_s_pattern_goes_on_after_a_file_is_archived(ward_model, tmp_path):
    files = [write(tmp_path / f"{name}.edf", signal(30)) for name in "ab"]
    eegclf.detect(files, ward_model, out=tmp_path / "found")
    files.pop(0).unlink()
    assert list(eegclf.detect(files, ward_model, out=tmp_path / "found")) == ["a.edf", "b.edf"]


def test_a_name_too_long_for_a_table_is_refused_before_any_work(detect):
    path = write(Path(f"eeg/{'n' * 245}.edf"), signal(30))
    with pytest.raises(eegclf.InputError, match="too long a name"):
        detect()
    path.rename(f"eeg/{'n' * 244}.edf")
    assert len(detect()) == 1
