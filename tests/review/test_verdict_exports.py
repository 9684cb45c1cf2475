"""Exports say what the reader said, and no more."""

import csv
import shutil

import mne
import pytest

from eegclf import InputError
from eegclf.datasets import load_cohort
from eegclf.datasets._events import read_events
from eegclf.recordings import find_recordings
from eegclf.review import export_review
from tests.datasets.files import entries
from tests.review.verdicts import NIGHT, finish, judge, register


def annotations(path):
    return sorted((a["onset"], a["duration"], a["description"]) for a in mne.read_annotations(path))


def test_the_label_table_reads_back_with_its_unreviewed_time_unlabelled(tmp_path):
    store = register(tmp_path)
    register(tmp_path, "p02/unseen.edf")
    judge(store, 23.3, 33.3, "normal")
    judge(store, 104.5, 140, "seizure")
    table = export_review(store.folder)[0]
    night, unseen = entries(table, unlabelled="seizure-free").values()
    assert (night.patient, night.seizures) == ("p01", ((104.5, 140),))
    assert night.labelled == ((23.3, 33.3), (104.5, 140))
    assert (unseen.patient, unseen.seizures) == ("p02", None)


def test_only_a_wholly_labelled_recording_has_an_szcore_table(tmp_path):
    store = register(tmp_path)
    judge(store, 100, 140, "seizure")
    for finished, name in [(True, "night_events.tsv"), (False, "night_incomplete.tsv")]:
        finish(store, finished)
        export_review(store.folder)
        (table,) = store.folder.rglob("*.tsv")
        assert (table.name, read_events(table).seizures) == (name, ((100, 140),))
    judge(store, 100, 140, "normal")
    export_review(store.folder)
    assert not list(store.folder.rglob("*.tsv"))


def test_mne_opens_the_annotations_with_or_without_verdicts(tmp_path):
    store = register(tmp_path)
    assert annotations(export_review(store.folder)[-1]) == [(0, 600, "unlabelled")]
    finish(store)
    judge(store, 100.25, 140, "seizure")
    assert annotations(export_review(store.folder)[-1]) == [
        (0, 100.25, "normal"),
        (100.25, 39.75, "seizure"),
        (140, 460, "normal"),
    ]


def test_notes_and_names_stay_text(tmp_path):
    name = "=a\tb,c.edf"
    store = register(tmp_path, name, patient="=1+1")
    note = '=HYPERLINK("x")\r\nb.edf\t\x14\x00+5\x155\x14seizure\x14\x00 é@@Fp1'
    judge(store, 0, 600, "normal", name, note=note)
    table, _, edf = export_review(store.folder)
    text = '=HYPERLINK("x") b.edf +5 5 seizure  é@'
    with table.open(encoding="utf-8", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["patient"], row["note"]) == ("'=1+1", f"'{text}@Fp1")
    assert annotations(edf) == [(0, 600, "normal"), (0, 600, f"note: {text} @Fp1")]
    (entry,) = entries(table).values()
    assert (entry.patient, entry.recording.path.name, entry.seizures) == ("=1+1", name, ())


def test_names_neither_leave_the_exports_nor_collide_and_recordings_stay_untouched(tmp_path):
    for name in ["../a.edf", "a.edf", "a_eeg.edf"]:
        store = register(tmp_path, name, data="eeg/deep")
    before = {path: path.read_bytes() for path in (tmp_path / "eeg").rglob("*.edf")}
    written = export_review(store.folder)
    assert len(set(written)) == 4
    assert {path.parent for path in written} == {store.folder / "reviewed"}
    assert before == {path: path.read_bytes() for path in before}


def test_exported_annotations_are_no_recordings_wherever_they_lie(tmp_path):
    store = register(tmp_path, folder="eeg/found")
    judge(store, 100, 140, "seizure")
    shutil.copy(export_review(store.folder)[-1], tmp_path / "eeg/p01")
    assert find_recordings(tmp_path / "eeg") == [tmp_path / "eeg" / NIGHT]
    cohort = load_cohort(tmp_path / "eeg")
    assert [entry.seizures for entry in cohort.entries] == [None]
    assert f"To use the verdicts in {store.folder}, give it as DATA." in cohort.notes


def test_a_folder_that_was_never_reviewed_has_no_export(tmp_path):
    with pytest.raises(InputError, match="holds no verdicts"):
        export_review(tmp_path)
    assert not list(tmp_path.iterdir())
