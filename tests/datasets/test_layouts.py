"""Each database's folder, as it is distributed, gives the right patients, sessions and seizures."""

import shutil
from datetime import datetime

import pytest

from eegclf.datasets import load_cohort
from tests.datasets.files import entries, problem, write_edf, write_text

SUMMARY = """Data Sampling Rate: 256 Hz
Channel 1: FP1-F7

File Name: {case}_01.edf
File Start Time: 26:59:00
Number of Seizures in File: 2
Seizure 1 Start Time: 5 seconds
Seizure 1 End Time:  15 seconds
Seizure 2 Start Time: 30 seconds
Seizure 1 End Time: 42 seconds

File Name: {case}_16+.edf
Number of Seizures in File: 1
Seizure Start Time: 7 seconds
Seizure End Time: 9 seconds

File Name: {case}_20.edf
Number of Seizures in File: 0
"""


def described(data, **options):
    return {f: (e.patient, e.session, e.seizures) for f, e in entries(data, **options).items()}


def layout(data):
    (name,) = load_cohort(data).layouts.values()
    return name


def chbmit_case(root, case, records):
    write_text(root / case / f"{case}-summary.txt", SUMMARY.format(case=case))
    return [write_edf(root / case / f"{case}_{record}.edf") for record in records]


def test_a_partial_chbmit_download_is_read_and_chb21_is_chb01(tmp_path):
    chbmit_case(tmp_path, "chb01", ["01", "20", "99"])
    chbmit_case(tmp_path, "chb21", ["16+"])
    chbmit_case(tmp_path, "chb24", ["02"])
    assert layout(tmp_path) == "CHB-MIT"
    assert described(tmp_path) == {
        "chb01/chb01_01.edf": ("chb01", "chb01_01", ((5, 15), (30, 42))),
        "chb01/chb01_20.edf": ("chb01", "chb01_20", ()),
        "chb01/chb01_99.edf": ("chb01", "chb01_99", None),
        "chb21/chb21_16+.edf": ("chb01", "chb21_16+", ((7, 9),)),
        "chb24/chb24_02.edf": ("chb24", "chb24_02", ()),
    }


def test_one_chbmit_case_or_record_keeps_its_labels(tmp_path):
    (record,) = chbmit_case(tmp_path, "chb05", ["16+"])
    expected = {"chb05_16+.edf": ("chb05", "chb05_16+", ((7, 9),))}
    assert described(record.parent) == described(record) == expected


def test_a_chbmit_count_that_disagrees_with_the_times_is_refused(tmp_path):
    chbmit_case(tmp_path, "chb05", ["01", "20"])
    summary = SUMMARY.format(case="chb05").replace("File: 2", "File: 3")
    write_text(tmp_path / "chb05" / "chb05-summary.txt", summary)
    assert "line 4: the number of seizures is 3, with 2 start" in problem(tmp_path)


def test_a_chbmit_seizure_record_without_its_summary_is_never_seizure_free(tmp_path):
    write_edf(tmp_path / "chb05_06.edf")
    write_text(tmp_path / "chb05_06.edf.seizures", "")
    assert "chb05-summary.txt" in problem(tmp_path, unlabelled="seizure-free")


def siena(root, name, listed_name, *times, registered="23.59.30"):
    write_edf(root / name[:4] / name, 120, start=datetime(2016, 1, 1, 23, 59, 30))
    text = f"Channel 5: 1\nFile name: {listed_name}\nRegistration start time:{registered}\n"
    text += "Registration end time: 00.01.30\n"
    for start, end in times:
        text += f"\nSeizure n 1 (in sleep):\nSeizure start time: {start}\r\nEnd time:{end} \n"
    write_text(root / name[:4] / f"Seizures-list-{name[:4]}.txt", text)
    return entries(root)[f"{name[:4]}/{name}"]


def test_siena_clock_times_count_from_the_header_across_midnight(tmp_path):
    times = ("23.59.50", "00:00:10"), ("00:00.40", "00.01.00")
    entry = siena(tmp_path, "PN10-4.5.edf", "PN10-4.5.edf", *times)
    assert (entry.patient, entry.session, entry.start) == ("PN10", "PN10-4.5", None)
    assert (entry.seizures, entry.notes) == (((20, 40), (70, 90)), ())
    assert layout(tmp_path) == "Siena"


@pytest.mark.parametrize(
    ("listed_name", "start", "end", "registered", "said"),
    [
        ("PNO6-1.edf", "23.59.50", "00.00.10", "23.59.30", "PNO6-1.edf"),
        ("PN06.edf", "23.59.50", "00.00.10", "23.59.30", "PN06.edf"),
        ("PN06-.edf", "23.59.50", "00.00.10", "23.59.30", "PN06-.edf"),
        ("PN06-1.edf", "23.59.50", "00.00.10", "2 3.59.30", "2 3.59.30"),
        ("PN06-1.edf", "23.59.50", "00.00.10 opure 00.00.05", "23.59.30", "opure"),
        ("PN06-1.edf", "23.59.44 (CLINICAL ONSET); 23.59.50 (ELECTRIC ONSET)", "00.00.10",
         "23.59.30", "electrical"),
        ("PN06-1.edf", "23.59.50", "00.00.10", "20.59.30", "10800 s"),
    ],
)  # fmt: skip
def test_each_siena_slip_is_corrected_aloud(tmp_path, listed_name, start, end, registered, said):
    entry = siena(tmp_path, "PN06-1.edf", listed_name, (start, end), registered=registered)
    assert entry.seizures == ((20, 40),)
    assert said in entry.notes[0]


CSV_BI = """# version = csv_v1.0.0
# duration = 60.00 secs
#
channel,start_time,stop_time,label,confidence
TERM,0.0000,10.5000,bckg,1.0000
TERM,10.5000,30.0000,seiz,1.0000
"""
PER_CHANNEL = """channel,start_time,stop_time,label,confidence
FP1-F7,10.5,20.0,fnsz,1.0
F7-T3,12.0,30.0,gnsz,1.0
T3-T5,0.0,60.0,bckg,1.0
"""
TSE = "version = tse_v1.0.0\n\n0.0000 10.5000 bckg 1.0000\n10.5000 30.0000 {} 1.0000\n"


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        (".csv_bi", CSV_BI),
        (".csv", PER_CHANNEL),
        (".tse_bi", TSE.format("seiz")),
        (".tse", TSE.format("cpsz")),
    ],
)
def test_every_tuh_label_file_gives_the_same_seizure(tmp_path, suffix, text):
    name = "edf/train/aaaaaaac/s001_2002/02_tcp_le/aaaaaaac_s001_t003.edf"
    write_text(write_edf(tmp_path / name).with_suffix(suffix), text)
    assert described(tmp_path) == {name: ("aaaaaaac", "s001", ((10.5, 30),))}
    assert layout(tmp_path) == "TUH"


def test_tuh_background_is_seizure_free_and_a_missing_label_file_is_unlabelled(tmp_path):
    write_text(tmp_path / "abc_s002_t000.csv_bi", CSV_BI.replace("seiz", "bckg"))
    write_edf(tmp_path / "abc_s002_t000.edf")
    write_edf(tmp_path / "abc_s002_t001.edf")
    assert list(described(tmp_path).values()) == [("abc", "s002", ()), ("abc", "s002", None)]


def test_a_tuh_file_that_is_cut_short_is_refused(tmp_path):
    write_text(write_edf(tmp_path / "abc_s002_t000.edf").with_suffix(".csv_bi"), CSV_BI[:-14])
    assert "line 6" in problem(tmp_path)


@pytest.mark.parametrize(
    ("consensus", "seizure"), [("any", (2, 12)), ("majority", (4, 10)), ("all", (6, 8))]
)
def test_helsinki_experts_are_combined_by_the_consensus_rule(tmp_path, consensus, seizure):
    marked = {"A": range(20), "A_fixed": range(2, 8), "B": range(4, 10), "C": range(6, 12)}
    for expert, run in marked.items():
        rows = [f"{'0' if s < 15 else ''},{int(s in run)}\n" for s in range(20)]
        write_text(tmp_path / f"annotations_2017_{expert}.csv", "1,12\n" + "".join(rows))
    write_edf(tmp_path / "eeg1.edf", 15)
    write_edf(tmp_path / "eeg12.edf", 20)
    assert described(tmp_path, consensus=consensus) == {
        "eeg1.edf": ("eeg1", "eeg1", ()),
        "eeg12.edf": ("eeg12", "eeg12", (seizure,)),
    }


def test_time_that_a_helsinki_expert_did_not_mark_is_not_normal(tmp_path):
    for expert, seconds in {"A": 30, "B": 20}.items():
        rows = "".join(f"{int(5 <= second < 9)}\n" for second in range(seconds))
        write_text(tmp_path / f"annotations_2017_{expert}.csv", "1\n" + rows)
    write_edf(tmp_path / "eeg1.edf", 60)
    entry = entries(tmp_path)["eeg1.edf"]
    assert (entry.seizures, entry.unlabelled) == (((5, 9),), ((20, 60),))


def test_a_bids_dataset_is_read_without_its_derivatives(tmp_path):
    szcore = "onset\tduration\teventType\tconfidence\n"
    tables = {
        "sub-01/ses-02/eeg/sub-01_ses-02_run-0": szcore + "5\t10\tsz_foc_ia\tn/a\n",
        "sub-01/ses-02/eeg/sub-01_ses-02_run-1": szcore + "0\t60\tbckg\tn/a\n",
        "sub-02/eeg/sub-02_task-x": "onset\tduration\ttrial_type\n1\tn/a\tblink\n8\t4\tSeizure\n",
    }
    for stem, text in tables.items():
        write_edf(tmp_path / f"{stem}_eeg.edf")
        write_text(tmp_path / f"{stem}_events.tsv", text)
    write_edf(tmp_path / "sub-03/eeg/sub-03_task-x_eeg.edf")
    shutil.copytree(tmp_path / "sub-01", tmp_path / "derivatives" / "clean" / "sub-01")
    assert layout(tmp_path) == "BIDS/SzCORE"
    assert list(described(tmp_path).values()) == [
        ("sub-01", "ses-02", ((5, 15),)),
        ("sub-01", "ses-02", ()),
        ("sub-02", "sub-02/eeg/sub-02_task-x_eeg.edf", ((8, 12),)),
        ("sub-03", "sub-03/eeg/sub-03_task-x_eeg.edf", None),
    ]


@pytest.mark.parametrize(
    ("pattern", "patient"),
    [("p1/{}/a.edf", "p1"), ("{}/p1/a.edf", "p1"), ("{}/a.edf", "ungrouped")],
)
def test_clips_take_their_label_from_their_folder(tmp_path, pattern, patient):
    for kind in ("Seizure", "normal"):
        write_edf(tmp_path / pattern.format(kind), 20)
    found = entries(tmp_path)
    assert found[pattern.format("Seizure")].seizures == ((0, 20),)
    assert found[pattern.format("normal")].seizures == ()
    assert {(entry.patient, entry.clip) for entry in found.values()} == {(patient, True)}


def test_a_seizure_folder_alone_labels_nothing(tmp_path):
    write_edf(tmp_path / "seizures" / "a.edf", 20)
    assert entries(tmp_path)["seizures/a.edf"].seizures is None


def test_one_folder_can_mix_layouts(tmp_path):
    chbmit_case(tmp_path, "chb05", ["01"])
    write_edf(tmp_path / "p1" / "a.edf", marks=[(5, 10, "Seizure")])
    assert layout(tmp_path) == "CHB-MIT + annotations"


def test_a_tuh_row_of_no_length_labels_nothing(tmp_path):
    write_edf(tmp_path / "a_s001_t000.edf")
    rows = "channel,start_time,stop_time,label\nTERM,0.0,0.0,seiz\nTERM,7.5,21.25,seiz\n"
    write_text(tmp_path / "a_s001_t000.csv_bi", rows)
    entry = entries(tmp_path)["a_s001_t000.edf"]
    assert entry.seizures == ((7.5, 21.25),)
    assert "no length" in entry.notes[0]


def test_a_whole_recording_among_the_clips_is_not_seizure_throughout(tmp_path):
    write_edf(tmp_path / "normal/a.edf")
    write_edf(tmp_path / "seizure/night.edf", 601)
    assert "times in a label table" in problem(tmp_path)


def test_time_that_an_events_table_does_not_describe_is_unlabelled(tmp_path):
    write_edf(tmp_path / "sub-1_eeg.edf")
    rows = "onset\tduration\teventType\trecordingDuration\n0\t40\tbckg\t40\n"
    write_text(tmp_path / "sub-1_events.tsv", rows)
    assert entries(tmp_path)["sub-1_eeg.edf"].unlabelled == ((40, 60),)
