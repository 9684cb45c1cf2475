"""Whose a file is, where folders, labels and headers all have a say."""

from datetime import timedelta

import pytest

from eegclf.datasets import CohortOptions, load_cohort
from eegclf.datasets._unlabelled import open_recordings
from eegclf.errors import InputError
from eegclf.recordings import ReadOptions
from tests.datasets.files import EVENING, write_edf, write_text


def write(folder, headers, patients=None):
    """`headers` has words such as "visit1/a=MRN1". `patients` go into a label table."""
    files = []
    for day, word in enumerate(headers.split()):
        name, code = word.split("=")
        files.append(f"{name}.edf")
        path = write_edf(
            folder / files[-1], 20, start=EVENING + timedelta(day), marks=[(2, 9, "seizure")]
        )
        with path.open("r+b") as file:
            file.seek(8)
            file.write(f"{code} X X X".ljust(80).encode())
    if patients:
        rows = map(",".join, zip(files, patients.split(), strict=True))
        write_text(folder / "labels.csv", "\n".join(["file,patient", *rows]))
    return files


def grouping(folder, files, **options):
    """A letter for each file's patient, such as "aab"."""
    cohort = load_cohort(folder, CohortOptions(**options)).for_training()
    assert "MRN" not in repr([(e.patient, e.session, e.notes) for e in cohort.entries])
    patients = [next(e.patient for e in cohort.entries if e.file == file) for file in files]
    return "".join("abcdef"[[*dict.fromkeys(patients)].index(one)] for one in patients)


@pytest.mark.parametrize(
    ("headers", "patients", "expected"),
    [
        ("visit1/a=MRN1 visit1/b=MRN2 visit2/a=MRN2 visit2/b=MRN1", None, "abba"),
        ("a=MRN1 b=MRN2 c=MRN1", None, "aba"),
        ("p/a=MRN1 again/a=MRN1 again/b=X q/a=MRN2", None, "aaab"),
        ("p/a=MRN1 p/b=MRN2 q/a=MRN3 q/b=MRN4", None, "aabb"),
        ("p/a=Surrogate q/a=Surrogate r/a=0 s/a=0", None, "abcd"),
        ("a=MRN0 b=MRN0 c=MRN0", "p q p", "aba"),
        ("a=MRN1 b=MRN2 c=MRN3 d=MRN3", "p p q q", "aabb"),
        ("a=X b=X c=X d=X", "chb14 CHB14 chb01 chb21", "aabb"),
        ("chb01_03=X chb21_19=X chb02_01=X", "1 21 2", "aab"),
        ("a=X b=X", "1-11 11-1", "ab"),
    ],
)
def test_files_are_grouped_by_person(tmp_path, headers, patients, expected):
    assert grouping(tmp_path, write(tmp_path, headers, patients)) == expected


@pytest.mark.parametrize(
    ("headers", "patients", "ways_out"),
    [
        ("a=MRN1 b=MRN1 c=MRN2", "p q r", {"names": "abc"}),
        ("p/a=MRN1 q/a=MRN1", None, {"names": "ab", "headers": "aa"}),
        ("p/a=MRN1 p/b=MRN1 p/c=MRN2 q/a=MRN3", None, {"names": "aaab", "headers": "aabc"}),
        ("a=MRN1 b=MRN2", None, {"headers": "ab"}),
        ("a=X b=X", "p1 P-01", {"names": "ab"}),
    ],
)
def test_a_conflict_is_refused_with_ways_out_that_work(tmp_path, headers, patients, ways_out):
    files = write(tmp_path, headers, patients)
    for way, expected in ways_out.items():
        with pytest.raises(InputError, match=f'patient_by="{way}"'):
            grouping(tmp_path, files)
        assert grouping(tmp_path, files, patient_by=way) == expected


def test_run_refuses_files_of_unknown_patients_until_told_whose_they_are(tmp_path, eegclf):
    files = write(data := tmp_path / "eeg", "a=X b=X")
    outcome = eegclf("run", data, "--out", tmp_path / "out")
    assert (outcome.status, "--patient-by file" in outcome.err) == (2, True)
    assert [grouping(data, files, patient_by=way) for way in ("file", "data")] == ["ab", "aa"]


@pytest.mark.parametrize("data", ["", "bed1"])
def test_detection_names_patients_as_a_cohort_does_and_refuses_none(tmp_path, data):
    write(tmp_path, "bed1/a=MRN1 bed1/b=MRN1 bed1/c=MRN2 bed2/a=MRN3")
    found, problems = open_recordings([tmp_path / data], ReadOptions(), lambda _: None)
    patients = [entry.patient for entry in found.values()]
    assert patients == [entry.patient for entry in load_cohort(tmp_path / data).entries]
    assert (patients[0], len(set(patients[:3])), problems) == (patients[1], 2, [])
    assert patients[0].startswith("bed1")
