"""Labels of recordings that were paused, or cut short."""

import json

import pytest

from tests.datasets.files import entries, problem, write_text
from tests.recordings.files import (
    export,
    make_eeg,
    make_raw,
    write_brainvision,
    write_edf,
    write_nihon_kohden,
    write_persyst,
)

# 15 s from 10:11:12, a pause of 60 s, then 15 s from 10:12:27.
SEGMENTS = [
    "New Segment,,1,1,0,20210314101112000000",
    "New Segment,,1921,1,0,20210314101227000000",
]
PAUSED = {
    "a.vhdr": lambda path: write_brainvision(path, make_eeg(), markers=SEGMENTS),
    "a.lay": lambda path: write_persyst(
        path,
        make_eeg(),
        sections="[Patient]\nTestDate=03/14/2021\nTestTime=10:11:12\n"
        "[SampleTimes]\n0=36672\n1920=36747",
    ),
}


def label(folder, name, columns, cells):
    write_text(folder / "labels.csv", f"file,{columns}\n{name},{cells}\n")


@pytest.mark.parametrize("name", PAUSED)
def test_clock_times_after_a_pause_land_on_their_samples(tmp_path, eegclf, name):
    PAUSED[name](tmp_path / name)
    label(tmp_path, name, "onset_clock,end_clock", "10:12:30,10:12:40")
    (found,) = json.loads(eegclf("inspect", tmp_path, "--json", "--quick").out)["recordings"]
    assert found["seizures"] == [[18, 28]]
    assert found["seizure_clock_times"] == ["2021-03-14 10:12:30"]


@pytest.mark.parametrize("name", PAUSED)
def test_a_clock_time_inside_a_pause_is_refused(tmp_path, name):
    PAUSED[name](tmp_path / name)
    label(tmp_path, name, "onset_clock,duration", "10:11:32,5")
    assert "to 2021-03-14 10:12:42, with pauses" in problem(tmp_path)


def test_clock_times_hold_only_up_to_a_pause_of_unknown_length(tmp_path):
    write_nihon_kohden(tmp_path / "a.EEG", make_eeg(), blocks=(12, 18))
    label(tmp_path, "a.EEG", "start,onset_clock,duration", "2021-03-14 10:00:00,10:00:03,5")
    assert entries(tmp_path)["a.EEG"].seizures == ((3, 8),)
    label(tmp_path, "a.EEG", "start,onset_clock,duration", "2021-03-14 10:00:00,10:00:20,5")
    assert "pause of unknown length at 12 s" in problem(tmp_path)


def cut_in_half(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 7])


@pytest.mark.parametrize("cropped", [0, 2])
def test_a_truncated_fif_keeps_the_seizures_that_it_has_lost(tmp_path, cropped):
    marks = [(cropped + onset, 8, "sz") for onset in (1, 10, 20)]
    raw = make_raw(make_eeg(30 + cropped), marks).crop(cropped)
    cut_in_half(export(tmp_path / "a_raw.fif", raw))
    entry = entries(tmp_path)["a_raw.fif"]
    assert entry.seizures == ((1, 9), (10, 18), (20, 28))
    assert "at 10 s is partly lost" in entry.notes[0]
    assert "at 20 s is lost" in entry.notes[1]
    assert [note.kind for note in entry.recording.notes] == ["truncated"]


@pytest.mark.parametrize("name", ["a_raw.fif", "a.edf"])
def test_a_label_past_a_cut_of_undeclared_length_is_a_note(tmp_path, name):
    path, eeg = tmp_path / name, make_eeg()
    cut_in_half(
        write_edf(path, eeg, declared=-1) if name == "a.edf" else export(path, make_raw(eeg))
    )
    label(tmp_path, name, "onset,duration", "22,5")
    assert "at 22 s is lost" in entries(tmp_path)[name].notes[0]
