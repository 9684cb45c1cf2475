"""Exports say what the reader said, and no more."""

import codecs
import csv
import re
import shutil
from datetime import datetime, timedelta

import edfio
import mne
import pytest

from eegclf import InputError, detect
from eegclf.datasets import load_cohort
from eegclf.datasets._events import read_events
from eegclf.recordings import find_recordings
from eegclf.review import export_review
from eegclf.review._opening import open_review
from tests.datasets.files import entries, write_edf, write_text
from tests.review.verdicts import NIGHT, finish, judge, register


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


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
    store = register(tmp_path, name := "sub-01/night.edf")
    judge(store, 100, 140, "seizure", name)
    finish(store, name=name)
    export_review(store.folder)
    (table,) = store.folder.rglob("*.tsv")
    assert (table.name, read_events(table).seizures) == ("night_events.tsv", ((100, 140),))
    finish(store, False, name)
    export_review(store.folder)
    assert not list(store.folder.rglob("*.tsv"))


def test_time_added_to_a_finished_recording_is_exported_as_unlabelled(tmp_path):
    write_edf(tmp_path / "eeg" / NIGHT, 600, seed=1)
    store = register(tmp_path)
    finish(store)
    write_edf(tmp_path / "eeg" / NIGHT, 700, seed=1)
    assert [(row["duration"], row["label"]) for row in rows(export_review(store.folder)[0])] == [
        ("600", "normal"),
        ("100", "unlabelled"),
    ]
    assert not list(store.folder.rglob("*.tsv"))


def test_a_viewer_gets_alarms_and_seizures_alone(tmp_path):
    store = register(tmp_path)
    assert annotations(export_review(store.folder)[-1]) == []
    register(tmp_path, alarms=[(10, 20), (200, 230), (300, 310)], known=[(500, 520)])
    finish(store)
    judge(store, 100.25, 140, "seizure")
    judge(store, 200, 230, "normal", alarm=(200, 230), note="chewing")
    judge(store, 300, 310, "unsure", alarm=(300, 310))
    labels, events, edf = export_review(store.folder)
    assert annotations(edf) == [
        (10, 10, "unreviewed alarm"),
        (100.25, 39.75, "seizure"),
        (200, 30, "note: chewing"),
        (200, 30, "rejected alarm"),
        (300, 10, "unsure"),
        (500, 20, "seizure (original labels)"),
    ]
    assert [(r["clock"], r["verdict"], r["kind"], r["note"]) for r in rows(events)] == [
        ("2021-03-04 20:00:10", "unreviewed", "alarm", ""),
        ("2021-03-04 20:01:40", "confirmed", "added", ""),
        ("2021-03-04 20:03:20", "rejected", "alarm", "chewing"),
        ("2021-03-04 20:05:00", "unsure", "alarm", ""),
    ]
    assert [(r["onset"], r["duration"]) for r in rows(labels) if r["note"]] == [("200", "30")]
    with pytest.raises(InputError, match="no `onset` column"):
        entries(events)


def first_sample(path):
    """As EDFbrowser takes it: the header's date and time, plus the first record's time stamp."""
    content = path.read_bytes()
    stamp = re.search(rb"\+([\d.]+)\x14\x14", content[int(content[184:192]) :])
    year = re.match(rb"Startdate \d\d-\w{3}-(\d{4})", content[88:168])
    start = datetime.strptime(content[168:184].decode(), "%d.%m.%y%H.%M.%S")
    return start.replace(year=int(year[1]) if year else start.year) + timedelta(0, float(stamp[1]))


@pytest.mark.parametrize(
    ("start", "dates", "clock"),
    [
        (datetime(2021, 3, 4, 23, 59, 0, 750_000), None, "2021-03-05 00:00:41"),
        (datetime(2016, 1, 1, 19, 39, 33), None, "19:41:13"),
        (datetime(1985, 1, 1, 8, 0, 0, 250_000), ("X", "01.01.85"), "08:01:40"),
        (datetime(2000, 1, 1), None, ""),
        (datetime(2021, 3, 4, 7), ("01-JAN-1970", "01.01.70"), "07:01:40"),
        (datetime(2021, 3, 4, 7), ("X", "04.03.21"), "2021-03-04 07:01:40"),
    ],
)
def test_mne_and_edfbrowser_place_a_seizure_on_its_samples(tmp_path, start, dates, clock):
    path = write_edf(tmp_path / "eeg" / NIGHT, 600, start=start, marks=[(100.25, 5, "own")])
    if dates:
        content, fields = path.read_bytes(), f"{f'Startdate {dates[0]} X X X':80}{dates[1]}"
        path.write_bytes(content[:88] + fields.encode() + content[176:])
    judge(store := register(tmp_path), 100.25, 140, "seizure")
    _, events, edf = export_review(store.folder)
    raw = mne.io.read_raw_edf(path, verbose="error")
    own = raw.annotations.onset.tolist()
    assert raw.set_annotations(mne.read_annotations(edf)).annotations.onset.tolist() == own
    assert first_sample(edf) == first_sample(path)
    assert [row["clock"] for row in rows(events)] == [clock]


def test_mne_gets_a_file_of_its_own_where_it_closes_gaps(tmp_path):
    path = write_edf(tmp_path / "eeg" / NIGHT, 600, marks=[(0, 1, "own")])
    later = lambda stamp: b"+%d\x14\x14" % (int(stamp[1]) + 50)  # noqa: E731
    content = re.sub(rb"\+([1-5]\d\d)\x14\x14", later, path.read_bytes())
    path.write_bytes(content.replace(b"EDF+C", b"EDF+D"))
    judge(store := register(tmp_path, duration=650), 200, 230, "seizure")
    *_, gapless, true = export_review(store.folder)
    assert annotations(gapless) + annotations(true) == [(150, 30, "seizure"), (200, 30, "seizure")]


def test_notes_and_names_stay_text(tmp_path):
    name = "=a\tb,\nc.edf"
    store = register(tmp_path, name, patient="=1+1")
    write_edf(tmp_path / "eeg/=a b, c.edf")
    note = '=HYPERLINK("x")\r\nb.edf\t\x14\x00+5\x155\x14seizure\x14\x00 é@@Fp1'
    judge(store, 0, 600, "seizure", name, note=note + ";=2" + "ж" * 500)
    labels, events, _, edf = export_review(store.folder)
    text = '=HYPERLINK("x") b.edf +5 5 seizure  é@'
    for table in (labels, events):
        (row,) = rows(table)
        assert (row["patient"], row["note"]) == ("'=1+1", f"'{text}@Fp1; =2" + "ж" * 500)
        assert table.read_bytes().startswith(codecs.BOM_UTF8)
    (*_, noted), seizure = annotations(edf)
    assert noted.startswith(f"note: {text} @Fp1;=2ж")
    assert (len(noted.encode()) in (511, 512), seizure) == (True, (0, 600, "seizure"))
    (entry,) = entries(labels).values()
    assert (entry.patient, entry.recording.path.name, entry.seizures) == ("=1+1", name, ((0, 600),))


def test_names_neither_leave_the_exports_nor_collide_and_recordings_stay_untouched(tmp_path):
    for name in ["../a.edf", "a.edf", "a_eeg.edf", "ж" * 120 + ".edf"]:
        store = register(tmp_path, name, data="eeg/deep")
    before = {path: path.read_bytes() for path in (tmp_path / "eeg").rglob("*.edf")}
    written = export_review(store.folder)
    assert len({path for path in written if path.suffix == ".edf"}) == 4
    assert {path.parent for path in written} == {store.folder / "reviewed"}
    assert before == {path: path.read_bytes() for path in before}
    assert {path.stat().st_mode & 0o077 for path in (*written, written[0].parent)} == {0}


def test_the_users_own_and_edited_files_are_never_lost(tmp_path):
    store = register(tmp_path)
    labels = export_review(store.folder)[0]
    own = [write_text(labels.with_name(n), "mine") for n in ("a_events.tsv", "a_annotations.edf")]
    export_review(store.folder)
    labels.write_text("edited")
    with pytest.raises(InputError, match=r"already has .*labels\.csv"):
        export_review(store.folder)
    assert labels.read_text() == "edited"
    export_review(store.folder, overwrite=True)
    kept = labels.with_name("labels.csv.kept-1")
    assert [path.read_text() for path in (*own, kept)] == ["mine", "mine", "edited"]


def test_an_export_without_a_ledger_is_set_aside_and_leaves_no_reference(tmp_path):
    store, notes = register(tmp_path, "sub-01/night.edf"), []
    old = ["labels.csv", "sub-01/night_incomplete.tsv", "sub-01/night_annotations.edf"]
    for name in old:
        write_text(store.folder / "reviewed" / name, name)
    export_review(store.folder, notify=notes.append)
    assert [(store.folder / f"reviewed/{name}.kept-1").read_text() for name in old] == old
    assert (len(notes), list(store.folder.rglob("*.tsv"))) == (1, [])


def test_verdicts_never_label_a_recording_that_took_their_files_place(tmp_path):
    judge(store := register(tmp_path), 100, 140, "seizure")
    (tmp_path / "eeg" / NIGHT).unlink()
    labels, events, _ = export_review(store.folder)
    assert (len(rows(labels)), len(rows(events))) == (3, 1)
    write_edf(tmp_path / "eeg" / NIGHT, 600, seed=5)
    assert rows(export_review(store.folder)[0]) == []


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


def test_no_mark_is_exported_under_the_name_of_a_replaced_recording(tmp_path):
    store, notes = register(tmp_path), []
    judge(store, 100, 140, "seizure")
    finish(store)
    assert len(export_review(store.folder)) == 4
    write_edf(tmp_path / "eeg" / NIGHT, 600, seed=1)
    labels, events = export_review(store.folder, notify=notes.append)
    assert not list(labels.parent.rglob("night*"))
    assert (rows(labels), [row["verdict"] for row in rows(events)]) == ([], ["confirmed"])
    assert "gets no labels and no annotations" in notes[0]


@pytest.mark.parametrize(("name", "patient"), [("night.edf", "real"), ("p01/night.edf", "p01")])
def test_a_person_whom_a_header_knows_has_the_pages_name_in_the_labels(tmp_path, name, patient):
    path = write_edf(tmp_path / "real" / name)
    edf = edfio.read_edf(path.read_bytes())
    edf.patient = edfio.Patient(code="H4711")
    edf.write(path)
    folder = detect(tmp_path / "real", out=tmp_path / "found", jobs=1).folder
    session = open_review(folder).session
    assert list(session.patients) == [patient]
    session.store.finish(session.patients[patient], (0, 60))
    for table in export_review(folder)[0], folder:
        assert [entry.patient for entry in load_cohort(table).entries] == [patient]
