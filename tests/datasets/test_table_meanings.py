"""What a label table's rows and columns mean, beyond one seizure in each row."""

from datetime import datetime

import pytest

from eegclf.datasets import load_cohort
from eegclf.errors import InputError
from tests.datasets.files import entries, problem, write_edf, write_text


def table(folder, text, **edf):
    write_edf(folder / "a.edf", **edf)
    return write_text(folder / "labels.csv", text)


@pytest.mark.parametrize(
    "header",
    [
        "seizure_start_1,seizure_end_1,seizure_start_2,seizure_end_2",
        "onset,end,onset2,end2",
        "onset,end,onset.1,end.1",
        "onset,end,onset (2),end (2)",
        "Seizure 1 Onset (s),Seizure 1 End (s),Seizure 2 Onset (s),Seizure 2 End (s)",
        "seizure onset,seizure end,second seizure onset,second seizure end",
    ],
)
def test_numbered_columns_give_further_seizures(tmp_path, header):
    write_edf(tmp_path / "b.edf")
    write_edf(tmp_path / "c.edf")
    found = entries(table(tmp_path, f"file,{header}\na.edf,5,9,30,44\nb.edf,1,3,,\nc.edf,,,,\n"))
    assert [e.seizures for e in found.values()] == [((5, 9), (30, 44)), ((1, 3),), ()]


def test_a_second_seizure_never_borrows_the_first_one_s_duration(tmp_path):
    assert "no end" in problem(table(tmp_path, "file,onset,duration,onset_2\na.edf,5,9,30\n"))


@pytest.mark.parametrize("heading", ["description", "Annotation", "label", "Event", "category"])
def test_exported_annotations_give_only_their_seizures(tmp_path, heading):
    rows = ["0,4,eyes closed", "10,9,Seizure", "25,5,muscle artefact", "40,6,sz?", "50,5,GTCS"]
    text = f"file,onset,duration,{heading}\n" + "".join(f"a.edf,{row}\n" for row in rows)
    entry = entries(table(tmp_path, text))["a.edf"]
    assert (entry.seizures, entry.unlabelled) == (((10, 19), (50, 55)), ((40, 46),))


def test_a_row_that_may_be_any_event_is_refused_until_a_pattern_decides(tmp_path):
    text = "file,onset,duration,description\na.edf,5,9,seizure\na.edf,30,4,nurse in room\n"
    assert "line 3: 'nurse in room' does not say" in problem(table(tmp_path, text))
    assert entries(tmp_path, seizure_pattern="seizure")["a.edf"].seizures == ((5, 14),)


def test_descriptions_of_seizures_are_only_remarks(tmp_path):
    text = "file,onset,end,description\na.edf,5,9,woke up\na.edf,30,34,confused after the seizure\n"
    assert entries(table(tmp_path, text))["a.edf"].seizures == ((5, 9), (30, 34))


def test_a_table_without_onsets_names_patients_and_leaves_the_labels_to_the_files(tmp_path):
    write_edf(tmp_path / "b.edf", marks=[(5, 20, "seizure")])
    path = table(tmp_path, "file,patient,start,bed\na.edf,7,2024-05-06 07:00,2\nb.edf,8,,3\n")
    for data in (tmp_path, path):
        a, b = entries(data).values()
        assert (a.patient, a.seizures, a.start) == ("7", None, datetime(2024, 5, 6, 7))
        assert (b.patient, b.seizures) == ("8", ((5, 25),))


@pytest.mark.parametrize("columns", ["start,duration", "sz_time,length"])
def test_seizures_under_unknown_headings_are_not_passed_over(tmp_path, columns):
    with pytest.raises(InputError, match="no `onset` column"):
        load_cohort(table(tmp_path, f"file,patient,{columns}\na.edf,7,5,9\n"))


@pytest.mark.parametrize("onset", ["2024-03-31T03:00:00+02:00", "01:00:00Z", "02:00:00 +0100"])
def test_times_with_offsets_are_that_far_apart(tmp_path, onset):
    text = f"file,start,onset_clock,duration\na.edf,2024-03-31T01:59:58+01:00,{onset},11\n"
    entry = entries(table(tmp_path, text))["a.edf"]
    assert (entry.seizures, entry.start) == (((2, 13),), datetime(2024, 3, 31, 1, 59, 58))


def test_a_time_in_utc_is_not_taken_for_the_recorder_s(tmp_path):
    text = "file,onset_clock,duration\na.edf,20:00:10Z,11\n"
    assert "offset from UTC" in problem(table(tmp_path, text))


def test_bids_files_keep_their_order_when_the_clocks_go_back(tmp_path):
    times = ["2023-10-29T02:40:00+02:00", "2023-10-29T02:10:00+01:00", "2023-12-01T09:00:00+01:00"]
    rows = ["filename\tacq_time"]
    for run, time in enumerate(times):
        write_edf(tmp_path / f"sub-1/eeg/sub-1_run-{run}_eeg.edf")
        rows.append(f"eeg/sub-1_run-{run}_eeg.edf\t{time}")
    write_text(tmp_path / "sub-1/sub-1_scans.tsv", "\n".join(rows))
    assert [(e.file[-9], f"{e.start:%H:%M}") for e in entries(tmp_path).values()] == [
        ("0", "02:40"),
        ("1", "03:10"),
        ("2", "09:00"),
    ]


def test_a_file_name_may_hold_a_newline(tmp_path):
    write_edf(tmp_path / "night\none.edf")
    write_text(tmp_path / "labels.csv", 'file,onset,end\n"night\none.edf",5,9\n')
    assert [e.seizures for e in entries(tmp_path).values()] == [((5, 9),)]


def test_an_onset_column_with_a_letter_is_not_passed_over(tmp_path):
    with pytest.raises(InputError, match="'onset_b' may give another seizure"):
        load_cohort(table(tmp_path, "file,onset,end,onset_b,end_b\na.edf,5,9,30,44\n"))


def test_two_tables_in_a_folder_must_agree(tmp_path):
    table(tmp_path, "file,onset,end\na.edf,5,9\n")
    other = write_text(tmp_path / "labels.tsv", "File\tOnset\tEnd\na.edf\t5\t9\n")
    assert entries(tmp_path)["a.edf"].seizures == ((5, 9),)
    write_text(other, "file\tonset\tend\na.edf\t5\t9\na.edf\t30\t44\n")
    with pytest.raises(InputError, match=r"labels\.csv and labels\.tsv differ"):
        load_cohort(tmp_path)
    assert entries(tmp_path / "a.edf")["a.edf"].seizures is None
    assert entries(other)["a.edf"].seizures == ((5, 9), (30, 44))
