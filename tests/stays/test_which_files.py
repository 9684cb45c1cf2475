"""Which files are one stay, and what `detect` makes of it."""

import json

import numpy as np
import pandas as pd
import pytest

import eegclf
from eegclf.datasets import load_cohort
from eegclf.recordings import PAIRS
from eegclf.recordings._stay import find_stays
from tests.models.synthetic import eeg, trained
from tests.stays.ward import detector, write, write_cut

SIGNAL = eeg(200, [(70, 130)])
FIRST, SECOND = SIGNAL[:, : 103 * 128], SIGNAL[:, 103 * 128 :]


def found_in(folder, **options):
    return eegclf.detect(folder, detector(), jobs=1, **options)


def test_a_seizure_across_a_join_is_one_alarm_in_both_files_tables(tmp_path):
    write(tmp_path / "eeg/bed1/b.edf", FIRST)
    write(tmp_path / "eeg/bed1/a.edf", SECOND, 103)
    found = found_in(tmp_path / "eeg", out=tmp_path / "out")
    [(start, end)] = detector().detect(write(tmp_path / "whole.edf", SIGNAL)).events
    assert list(found) == ["bed1/b.edf", "bed1/a.edf"]
    [alarm] = found.alarms.itertuples()
    assert (alarm.file, alarm.patient, alarm.start, alarm.end) == ("bed1/b.edf", "bed1", start, end)
    assert alarm.clock == f"2024-03-01 23:58:{start - 60:02.0f}"
    rows = [pd.read_csv(tmp_path / f"out/bed1/{n}_events.tsv", sep="\t") for n in "ba"]
    times = [table[["onset", "duration"]].to_numpy().tolist() for table in rows]
    assert times == [[[start, 103 - start]], [[0, end - 103]]]
    assert [own.scored_s for own in found.values()] == [103, 97]
    assert list(found["bed1/a.edf"].to_annotations().duration) == [end - 103]


@pytest.mark.parametrize(
    ("first", "second", "at", "alarms"),
    [
        (("a.edf", "X"), ("b.edf", "X"), 103, 1),
        (("a.edf", "X"), ("b.edf", "X"), 103 + 60, 1),
        (("a.edf", "X"), ("b.edf", "X"), 103 + 61, 2),
        (("a.edf", "p1"), ("b.edf", "p1"), 103 + 61, 1),
        (("bed/a.edf", "X"), ("bed/b.edf", "X"), 103 + 61, 1),
        (("bed/a.edf", "p1"), ("bed/b.edf", "X"), 103, 1),
        (("a.edf", "p1"), ("b.edf", "p2"), 103, 2),
        (("a.edf", "p1"), ("b.edf", "X"), 103, 2),
        (("bed/a.edf", "p1"), ("bed/b.edf", "p2"), 103, 2),
        (("bed1/a.edf", "X"), ("bed2/b.edf", "X"), 103, 2),
        (("bed/a.edf", "p1"), ("bed/b.edf", "p1"), 98, 2),
        (("bed/a.edf", "p1"), ("bed/b.edf", "p1"), None, 2),
    ],
)
def test_only_one_persons_files_that_follow_each_other_are_joined(
    first, second, at, alarms, tmp_path
):
    write(tmp_path / first[0], FIRST, person=first[1])
    write(tmp_path / second[0], SECOND, at, person=second[1])
    assert len(found_in(tmp_path).alarms) == alarms


def test_two_people_in_one_folder_get_names_that_do_not_copy_their_headers(tmp_path):
    write(tmp_path / "eeg/a.edf", FIRST, person="MRN4711")
    write(tmp_path / "eeg/b.edf", SECOND, 103, person="MRN4712")
    found = found_in(tmp_path / "eeg", out=tmp_path / "out")
    assert found.alarms["patient"].nunique() == 2
    assert not [path for path in (tmp_path / "out").iterdir() if b"MRN47" in path.read_bytes()]


@pytest.mark.parametrize(("patients", "alarms"), [("pq", 2), ("pp", 1)])
def test_a_label_table_says_whose_files_they_are_and_when(patients, alarms, tmp_path):
    write(tmp_path / "a.edf", FIRST, None)
    write(tmp_path / "b.edf", SECOND, None)
    (tmp_path / "labels.csv").write_text(
        "file,patient,start,onset,duration\n"
        f"a.edf,{patients[0]},2024-05-20 10:00:00,,\nb.edf,{patients[1]},2024-05-20 10:01:43,,\n"
    )
    found = found_in(tmp_path).alarms.sort_values("clock")
    assert "".join(found["patient"]) == patients[:alarms]
    assert found["clock"].str.startswith("2024-05-20 10:01").all()


def test_unknown_files_with_other_channels_are_not_joined_but_a_patients_are(tmp_path):
    for folder in (tmp_path / "loose", tmp_path / "ward/bed"):
        write(folder / "a.edf", FIRST)
        write(folder / "b.edf", SECOND[:-2], 103, names=PAIRS[:-2])
    found = [eegclf.detect(tmp_path / n, trained("default"), jobs=1) for n in ("loose", "ward")]
    assert [len(one.alarms) for one in found] == [2, 1]
    assert [sum(len(own.windows) for own in one.values()) for one in found] == [19, 20]


def test_undated_files_come_in_natural_order(tmp_path):
    for name in ("night10", "night2", "night1"):
        write(tmp_path / f"{name}.edf", FIRST[:, :1280], None)
    assert list(found_in(tmp_path)) == ["night1.edf", "night2.edf", "night10.edf"]


@pytest.mark.parametrize(("gap", "afresh"), [(10, False), (60, True)])
def test_the_background_goes_on_across_a_gap_that_is_shorter_than_it(gap, afresh, tmp_path):
    write(tmp_path / "bed/a.edf", eeg(100, seed=1))
    second = write(tmp_path / "bed/b.edf", eeg(40, seed=2), 100 + gap)
    alone, in_stay = detector().detect(second), found_in(tmp_path)["bed/b.edf"]
    np.testing.assert_array_equal(in_stay.windows["score"], alone.windows["score"])
    assert np.array_equal(in_stay.judged, alone.judged) == afresh


def test_a_file_that_cannot_be_read_leaves_a_gap_and_spoils_no_other(tmp_path):
    names = list(write_cut(tmp_path / "bed", SIGNAL, [53, 106, 159]))

    def spoil(task, done, total):
        if done == total:
            (tmp_path / "bed" / names[1]).unlink(missing_ok=True)

    found = found_in(tmp_path, skip_bad=True, progress=spoil)
    assert list(found) == [f"bed/{name}" for name in names if name != names[1]]
    assert [names[1] in message for message in found.skipped] == [True]
    assert [own.scored_s for own in found.values()] == [50, 53, 37]


def test_inspect_counts_a_stays_windows_and_its_seizure_once(command, tmp_path):
    marks = [(70, None, "seizure onset"), (130, None, "seizure end")]
    names = list(write_cut(tmp_path / "bed", SIGNAL, [85, 103], marks=marks))
    status, printed, _ = command("inspect", tmp_path, "--json")
    recordings = json.loads(printed)["recordings"]
    assert (status, [one["file"] for one in recordings]) == (0, [f"bed/{n}" for n in names])
    assert [one["seizures"] for one in recordings] == [[[70, 85]], [[0, 18]], [[0, 27]]]
    assert [(one["stay"], one["windows"]) for one in recordings] == [(0, 9), (0, 2), (0, 9)]
    assert "1 seizure, 20 windows (6 seizure)" in command("inspect", tmp_path)[1]


@pytest.mark.parametrize("early", [1, 2, 0.03])
def test_a_clock_that_slips_a_little_does_not_part_the_files(early, tmp_path):
    write(tmp_path / "a.edf", FIRST)
    write(tmp_path / "b.edf", SECOND, 103 - early)
    assert [own.scored_s for own in found_in(tmp_path).values()] == [103, 97]


def test_a_cut_from_a_patients_file_stands_alone_and_says_so(tmp_path):
    write_cut(tmp_path / "bed", SIGNAL, [103])
    write(tmp_path / "bed/clip.edf", SIGNAL[:, 10 * 128 : 40 * 128], 10)
    found = found_in(tmp_path)
    assert len(found.alarms) == 1
    assert [name for name, own in found.items() if "shares time" in str(own.notes)] == [
        "bed/clip.edf"
    ]


def test_folders_of_one_name_in_different_places_are_different_people(tmp_path):
    write(tmp_path / "anna/eeg/a.edf", FIRST)
    write(tmp_path / "bert/eeg/b.edf", SECOND, 103)
    data = [tmp_path / "anna", tmp_path / "bert"]
    assert sorted(found_in(data).alarms["patient"]) == ["anna/eeg", "bert/eeg"]
    assert len(find_stays(load_cohort(data).entries)) == 2


def test_nameless_files_are_not_joined_beside_a_table_that_cannot_be_read(tmp_path):
    write_cut(tmp_path, SIGNAL, [103])
    (tmp_path / "labels.csv").write_text("who is who")
    assert len(found_in(tmp_path).alarms) == 2


@pytest.mark.parametrize(
    ("fields", "people"),
    [
        (["4711 X X X", "4711 F 02-MAY-1951 X", "4711 F X Doe_Jane"], 1),
        (["4711 F X Doe_Jane", "4711 M X Doe_John"], 2),
        (["X F X X", "X M X X"], 2),
    ],
)
def test_headers_part_people_only_where_they_contradict_each_other(fields, people, tmp_path):
    for number, field in enumerate(fields):
        with write(tmp_path / f"{number}.edf", FIRST, 103 * number).open("r+b") as file:
            file.write(f"{0:<8}{field:<80}".encode())
    assert len({own.patient for own in found_in(tmp_path).values()}) == people
