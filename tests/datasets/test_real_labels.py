"""The databases' own label files give their published counts."""

from pathlib import Path

import pytest

from eegclf.datasets import load_cohort
from eegclf.datasets._download import parse_checksums
from eegclf.datasets._events import read_events
from eegclf.datasets._layouts import _chbmit, _helsinki, _siena
from eegclf.recordings import open_recording


def test_chbmit_has_198_seizures_in_686_records_of_23_patients(real_data):
    index = real_data / "chbmit-index"
    summaries = {p.parent.name: _chbmit.read_summary(p) for p in index.glob("*/*-summary.txt")}
    names = [Path(line).stem for line in (index / "RECORDS").read_text().split()]
    found = {n: _chbmit.record_seizures(summaries[_chbmit.case_of(n)], n) for n in names}
    assert sum(seizures is not None for seizures in found.values()) == 686
    assert sum(map(len, found.values())) == 198
    assert len({_chbmit.person_of_case(_chbmit.case_of(name)) for name in names}) == 23
    assert (len(found["chb07_18"]), len(found["chb07_19"])) == (0, 1)


def test_the_chbmit_checksums_cover_every_record(real_data):
    index = real_data / "chbmit-index"
    listed = parse_checksums((index / "SHA256SUMS.txt").read_bytes(), "SHA256SUMS.txt")
    assert set((index / "RECORDS").read_text().split()) <= set(listed)


@pytest.mark.parametrize(("expert", "events"), [("A_fixed", 402), ("B", 429), ("C", 548)])
def test_each_helsinki_expert_marks_the_published_number_of_events(real_data, expert, events):
    marks = _helsinki.read_expert(real_data / f"label-files/helsinki/annotations_2017_{expert}.csv")
    assert len(marks) == 79
    assert (
        sum(len(_helsinki.consensus_seizures([infant], "all")) for infant in marks.values())
        == events
    )


@pytest.mark.parametrize(
    ("name", "seizure", "notes"),
    [("PN00-1", (1143, 1213), 0), ("PN00-3", (765, 825), 1), ("PN16-1", (7184, 7307), 0)],
)
def test_siena_lists_are_placed_by_the_real_headers(real_data, name, seizure, notes):
    records = _siena.read_list(real_data / f"label-files/siena/Seizures-list-{name[:4]}.txt")
    clock = open_recording(real_data / "real-headers" / f"{name}.edf").clock
    labels = _siena.record_labels(records[f"{name.lower()}.edf"], clock)
    assert [(found.onset, found.end) for found in labels.seizures] == [seizure]
    assert len(labels.notes) == notes


def test_the_szcore_sample_is_read(real_data):
    table = read_events(real_data / "label-files/szcore/sample_events.tsv")
    assert [onset for onset, _ in table.seizures] == [36.89, 304.56, 1023.45]
    assert table.duration == 3600


def test_the_real_cohorts_are_one_cohort_without_repeats(real_data):
    names = ["chbmit-excerpts", "chbmit-background", "siena-excerpts"]
    cohort = load_cohort([real_data / name for name in names]).for_training()
    assert sum(len(entry.seizures) for entry in cohort.entries) == 92 + 22
    assert len({entry.patient for entry in cohort.entries}) == 14 + 8
    assert len(cohort.pairs) == 14
    record = [entry.dataset for entry in cohort.entries if entry.session == "chb01_03"]
    assert record == names[:2]
