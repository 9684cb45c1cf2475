"""BIDS datasets, clause by clause of the specification."""

import json
from datetime import datetime

import pytest

from eegclf.datasets import load_cohort
from eegclf.datasets._unlabelled import open_recordings
from eegclf.recordings import PAIRS, ReadOptions, open_recording
from tests.datasets.files import entries, problem, write_edf, write_text

STEM = "sub-01/ses-a/eeg/sub-01_ses-a_task-ltm_run-1"


def tsv(path, text):
    """A table from rows parted by " | ", with commas for tabs."""
    return write_text(path, text.replace(" | ", "\n").replace(",", "\t") + "\n")


def dataset(root, events=None, stem=STEM, **edf):
    if events is not None:
        tsv(root / f"{stem}_events.tsv", events)
    return write_edf(root / f"{stem}_eeg.edf", 30, **edf)


def only(data, **options):
    (entry,) = entries(data, **options).values()
    return entry


@pytest.mark.parametrize(
    "events",
    [
        "onset,duration,finding | 1,2,blink | 7,15,focal_seizure",
        "onset,duration,trial_type,value | 7,15,clinical,seizure",
        "onset,duration,trial_type,category | 7,15,review,seizure",
        "onset,duration,trial_type,value | 7,0,seizure,onset | 22,0,seizure,offset",
        "onset,duration,annotation | 7,n/a,EEG onset | 22,n/a,offset",
        "onset,duration,trial_type,description | 7,15,annotation,Seizure",
        "onset,duration,eventType | 7,1,sz | 22,1,offset",
        "onset,duration,seizure | 0,7,0 | 7,15,1 | 22,8,0",
        "onset,duration,seizure_type | 1,2,n/a | 7,15,focal",
        "onset,duration,eventType | 7,1,sz | 22,1,sz_end",
        "onset,duration,eventType | 7e0,1.5E1,fnsz",
        "onset,duration,trial_type | -20,5,impedance | 7,15,seizure",
        "onset,duration,trial_type | 7,15,seizure | 27,-19,blink | soon,n/a,nurse | 1,2,a,b,c",
        'onset,duration,trial_type,note | 1,1,blink," | 7,15,seizure," | 25,1,blink,x',
    ],
)
def test_any_column_may_name_the_seizure_and_other_rows_spoil_nothing(tmp_path, events):
    dataset(tmp_path, events)
    entry = only(tmp_path)
    assert (entry.seizures, entry.notes) == (((7, 22),), ())


@pytest.mark.parametrize(
    ("row", "noted"),
    [
        ("25,3,medication,given for seizure", "25 s"),
        ("25,3,possible seizure,n/a", "25 s"),
        ("25,3,nesz,n/a", "nesz"),
        ("25,3,XYZ,n/a", "XYZ"),
    ],
)
def test_a_row_that_might_be_a_seizure_gets_a_note_beside_one_that_is(tmp_path, row, noted):
    dataset(tmp_path, f"onset,duration,eventType,comment | 7,15,sz,n/a | {row}")
    entry = only(tmp_path)
    assert entry.seizures == ((7, 22),)
    assert noted in " ".join(entry.notes)


@pytest.mark.parametrize("sidecar", [f"{STEM}_events.json", "task-ltm_events.json", "events.json"])
@pytest.mark.parametrize("level", ["Epileptic seizure", {"Description": "Focal seizure"}])
def test_levels_in_events_json_spell_out_the_codes(tmp_path, sidecar, level):
    dataset(tmp_path, "onset,duration,code | 0,7,1 | 7,15,2 | 22,8,3")
    levels = {"1": "Background far from seizures", "2": level, "3": "No seizure"}
    write_text(tmp_path / sidecar, json.dumps({"code": {"Levels": levels}}))
    assert only(tmp_path).seizures == ((7, 22),)


def test_a_damaged_events_json_is_refused_by_name(tmp_path):
    dataset(tmp_path, "onset,duration,code | 7,15,2")
    write_text(tmp_path / "task-ltm_events.json", '{"code": ')
    assert "task-ltm_events.json is not valid JSON" in problem(tmp_path)


def test_the_lowest_applicable_table_alone_counts(tmp_path):
    path = dataset(tmp_path)
    tsv(tmp_path / "task-other_events.tsv", "onset,duration,trial_type | 1,2,seizure")
    assert only(tmp_path).seizures is None
    places = ["task-ltm", "sub-01/sub-01_task-ltm", STEM.removesuffix("_run-1"), STEM]
    for onset, place in enumerate(places, start=1):
        tsv(tmp_path / f"{place}_events.tsv", f"onset,duration,trial_type | {onset},9,seizure")
        assert only(path).seizures == ((onset, onset + 9),)


def test_two_tables_that_apply_at_one_level_are_refused(tmp_path):
    dataset(tmp_path)
    for name in ("task-ltm", "run-1"):
        tsv(tmp_path / f"{name}_events.tsv", "onset,duration,trial_type | 1,9,seizure")
    assert "both apply" in problem(tmp_path)


def test_events_without_a_name_are_neither_seizures_nor_proof_of_none(tmp_path):
    dataset(tmp_path, "onset,duration | 7,15")
    entry = only(tmp_path)
    assert entry.seizures is None
    assert "does not say what its events are" in entry.notes[0]
    assert only(tmp_path, seizure_pattern=".").seizures == ((7, 22),)
    write_text(tmp_path / "events.json", '{"onset": {"Description": "Onset of the seizure"}}')
    assert only(tmp_path).seizures == ((7, 22),)


def test_one_second_is_a_seizures_length_only_in_an_szcore_table(tmp_path):
    dataset(tmp_path, "onset,duration,eventType | 7,1,sz")
    assert only(tmp_path).seizures == ((7, 8),)
    dataset(tmp_path, "onset,duration,trial_type | 7,1,sz")
    assert "at 7 s has no end" in problem(tmp_path)


def test_a_table_without_rows_is_seizure_free(tmp_path):
    dataset(tmp_path, "onset,duration")
    assert only(tmp_path).seizures == ()


def test_a_seizure_with_a_negative_onset_counts_from_the_first_sample(tmp_path):
    dataset(tmp_path, "onset,duration,trial_type | -90,20,seizure | -5,12,seizure")
    entry = only(tmp_path)
    assert entry.seizures == ((0, 7),)
    assert "-90 s, -5 s" in entry.notes[0]


@pytest.mark.parametrize("table", ["sub-01/sub-01", "sub-01/ses-a/sub-01_ses-a"])
@pytest.mark.parametrize("year", [1899, 1925, 2019])
def test_scans_tsv_gives_the_start_also_where_its_dates_are_shifted(tmp_path, table, year):
    file = dataset(tmp_path, "onset,duration").relative_to((tmp_path / table).parent).as_posix()
    rows = f"filename,acq_time | anat/x.nii,n/a | {file},{year}-03-04T21:30:00.000000Z"
    tsv(tmp_path / f"{table}_scans.tsv", rows)
    assert only(tmp_path).start == datetime(year, 3, 4, 21, 30)


def test_a_headers_date_is_not_mixed_with_shifted_ones(tmp_path):
    dataset(tmp_path, "onset,duration")
    tsv(tmp_path / "sub-01/sub-01_scans.tsv", "filename,acq_time | x.edf,1920-01-05T10:00:00")
    assert only(tmp_path).start is None


def test_an_acq_time_that_is_no_time_gets_a_note(tmp_path):
    dataset(tmp_path, "onset,duration")
    tsv(tmp_path / "sub-01/sub-01_scans.tsv", "filename,acq_time | x.edf,Tuesday")
    assert "line 2: acq_time is not used" in load_cohort(tmp_path).notes[0]


@pytest.mark.parametrize("table", [f"{STEM}_channels.tsv", "task-ltm_channels.tsv"])
def test_a_bad_electrode_gives_no_pairs(tmp_path, table):
    electrodes = sorted({name for pair in PAIRS for name in pair.split("-")})
    path = dataset(tmp_path, pairs=electrodes)
    tsv(tmp_path / table, "name,type,status | F3,EEG,bad | F4,EEG,good | C4,EEG,n/a")
    recording = open_recording(path)
    assert set(PAIRS) - set(recording.pairs) == {"Fp1-F3", "F3-C3"}
    assert "channels.tsv is bad" in recording.notes[0]
    assert tmp_path / table in recording.files  # So cached features follow its content.
    assert "F3" not in open_recording(path, ReadOptions(channels="as-is")).pairs


def test_other_modalities_are_no_faulty_recordings(tmp_path):
    path = dataset(tmp_path, "onset,duration,trial_type | 7,15,seizure")
    for kind in ("ecg", "mov", "ieeg"):
        write_edf(tmp_path / f"{STEM.replace('eeg', kind)}_{kind}.edf", 2, pairs=["X"])
    assert only(tmp_path).recording.path == path
    assert "(ecg, ieeg, mov): 3 files" in load_cohort(tmp_path).notes[0]
    opened, problems = open_recordings([tmp_path], ReadOptions(), lambda recording: None)
    assert (list(opened), problems) == ([f"{STEM}_eeg.edf"], [])


def test_a_plus_sign_belongs_to_its_label(tmp_path):
    dataset(tmp_path, stem="sub-a+1/ses-x+y/eeg/sub-a+1_ses-x+y_task-rest+hv")
    tsv(tmp_path / "task-rest+hv_events.tsv", "onset,duration,trial_type | 7,15,seizure")
    entry = only(tmp_path)
    assert (entry.patient, entry.session, entry.seizures) == ("sub-a+1", "ses-x+y", ((7, 22),))


def test_chb21_is_chb01_with_sessions_of_its_own(tmp_path):
    for case in ("chb01", "chb21"):
        dataset(tmp_path, "onset,duration", f"sub-{case}/ses-1/eeg/sub-{case}_ses-1_task-rest")
    found = [(entry.patient, entry.session) for entry in entries(tmp_path).values()]
    assert found == [("sub-chb01", "ses-1"), ("sub-chb01", "sub-chb21_ses-1")]


def test_score_reads_a_folder_of_tables_as_a_cohort_does(tmp_path, eegclf):
    header = "onset\tduration\teventType\trecordingDuration\n"
    for name in ("sub-chb01_events.tsv", "sub-chb21_events.tsv"):
        write_text(tmp_path / "truth" / name, header + "100\t20\t发作\t600\n", "gbk")
        write_text(tmp_path / "found" / name, header + "105\t20\tsz\t600\n")
    command = ("score", tmp_path / "truth", tmp_path / "found", "--json", "--encoding", "gbk")
    (patient,) = json.loads(eegclf(*command, "--seizure-pattern", "发作").out)["patients"]
    assert (patient["patient"], patient["events_detected"]) == ("sub-chb01", 2)
    tsv(tmp_path / "truth" / "sub-chb01_events.tsv", "onset,duration | 100,20")
    assert "does not say what its events are" in eegclf(*command).err


def test_free_text_among_szcore_s_types_gets_a_note_that_does_not_quote_it(tmp_path):
    dataset(tmp_path, "onset,duration,eventType | 7,5,sz | 20,5,Mrs Doe fell")
    notes = " ".join(only(tmp_path).notes)
    assert "not counted as seizures: free text." in notes
    assert "Doe" not in notes
