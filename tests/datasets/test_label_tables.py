"""Label tables as people save them give the clean table's result, or a message with the line."""

import re
import tracemalloc
from datetime import datetime, time, timedelta
from zipfile import ZipFile

import openpyxl
import pytest
from openpyxl.styles import PatternFill
from openpyxl.worksheet.cell_range import CellRange

from eegclf.datasets import load_cohort
from eegclf.errors import InputError
from tests.datasets.files import AS_IS, entries, problem, write_long_edf, write_text

CLEAN = (
    "file,patient,onset,duration\nZoë/a.edf,007,75.5,30\nZoë/a.edf,007,1234,10.25\nb.edf,Müller,,\n"
)
EXPECTED = {"Zoë/a.edf": ("007", ((75.5, 105.5), (1234, 1244.25))), "b.edf": ("Müller", ())}
GERMAN = CLEAN.replace(",", ";").replace("75.5", "75,5").replace("10.25", "10,25")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    write_long_edf(folder / "Zoë" / "a.edf", 0.5)
    write_long_edf(folder / "b.edf", 0.1)
    write_long_edf(folder / "blank.edf", 0.1, start=None)
    write_long_edf(folder / "days.edf", 50)  # From 4 March 2021, 20:00.
    return folder


def read(table):
    return {file: (e.patient, e.seizures) for file, e in entries(table, **AS_IS).items()}


SAVED_AS = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1234", '"1,234"'),
    "thousands spaces": GERMAN.replace("1234", "1\u00a0234"),
    "quoted decimal commas": CLEAN.replace("75.5", '"75,5"').replace("10.25", '"10,25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "other headings": CLEAN.replace(
        "file,patient,onset,duration", "File Name,PATIENT_ID,Onset (s),Duration [sec]"
    ),
    "a title": "Seizures, ward 3; by file\n\n" + CLEAN,
    "a separator line": "sep=;\n" + GERMAN,
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "a comment": CLEAN + "# checked twice\n",
    "a total": CLEAN + "Total,,,40.25\n",
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "a repeated header": CLEAN + CLEAN.partition("\n")[0],
    "padding": CLEAN.replace(",", " , "),
    "backslashes": CLEAN.replace("/", "\\"),
    "elapsed hh:mm:ss": CLEAN.replace("75.5", "00:01:15.5").replace("1234", "0:20:34"),
    "units in cells": CLEAN.replace(",30", ",0.5 min").replace("1234", "1234 s"),
    "n/a": CLEAN.replace(",,", ",n/a,NA"),
    "short rows": CLEAN.replace(",,", ""),
    "ids guarded from a spreadsheet": CLEAN.replace("007", '"=""007"""'),
    "other columns": "".join(f"x,{line},y\n" for line in CLEAN.splitlines()),
    "ends": CLEAN.replace("duration", "end").replace(",30", ",105.5").replace("10.25", "1244.25"),
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_a_table_means_the_same_however_it_is_saved(folder, text):
    assert read(write_text(folder / "t.csv", text)) == EXPECTED


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", "cp1252"]
)
def test_a_table_means_the_same_in_each_encoding(folder, encoding, line_end):
    text = "\ufeff" * (encoding != "cp1252") + GERMAN.replace("\n", line_end)
    assert read(write_text(folder / "t.csv", text, encoding)) == EXPECTED


def test_utf16_without_a_byte_order_mark_is_refused(folder):
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read(write_text(folder / "t.csv", CLEAN, "utf-16-le"))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("name", ["€", "Šárka", "O\u2019Neil", "ÿþ"])
def test_one_rare_character_is_read_as_written(folder, encoding, name):
    table = write_text(folder / "t.csv", f"file,patient,onset\nb.edf,{name},\n", encoding)
    assert read(table) == {"b.edf": (name, ())}


def test_a_path_from_a_case_blind_system_finds_its_file(folder):
    table = write_text(folder / "t.csv", "file,onset,end\nZOE\u0308\\A.EDF,1,2\nb,3,4\n")
    assert {e.recording.path.name for e in entries(table, **AS_IS).values()} == {"a.edf", "b.edf"}


def test_a_heading_can_give_the_unit(folder):
    table = write_text(folder / "t.csv", "file,onset (mm:ss),duration_min\nb.edf,01:30,2\n")
    assert read(table)["b.edf"][1] == ((90, 210),)


def workbook(path, rows):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Seizures")
    for row in rows:
        sheet.append(row)
    book.save(path)
    return book, sheet


def test_a_workbook_is_read_as_it_is_shown(folder):
    book, sheet = workbook(
        folder / "t.xlsx",
        [
            ["Ward 3"],
            ["File", "Patient", "Onset", "Duration"],
            ["Zoë/a.edf", 7, time(0, 1, 15, 500000), 30],
            [None, None, timedelta(seconds=1234), 10.25],
            ["b.edf", "Müller"],
        ],
    )
    sheet["B3"].number_format = "000"
    sheet.merge_cells("A3:A4")
    book.save(folder / "t.xlsx")
    assert read(folder / "t.xlsx") == EXPECTED


def test_a_workbook_holds_clock_times_as_dates_and_times(folder):
    header = ["file", "date", "onset_clock", "duration"]
    rows = [
        ["days.edf", datetime(2021, 3, 5), time(21, 10), 1.125],
        ["days.edf", None, datetime(2021, 3, 6), 5],
    ]
    workbook(folder / "t.xlsx", [header, *rows])
    assert read(folder / "t.xlsx")["days.edf"][1] == ((90600, 90601.125), (100800, 100805))


def test_an_uncalculated_formula_does_not_declare_a_file_seizure_free(folder):
    workbook(folder / "t.xlsx", [["file", "onset", "duration"], ["b.edf", "=60*2", "=5+5"]])
    assert "line 2: onset '=60*2'" in problem(folder / "t.xlsx", **AS_IS)


@pytest.mark.parametrize(
    ("columns", "cells", "onset"),
    [
        ("onset_clock", "b.edf,20:01:40", 100),
        ("onset_clock", "b.edf,8:01:40 PM", 100),
        ("onset_clock", "b.edf,20.01.40", 100),
        ("onset_clock,day", "days.edf,21:10:00,2", 25 * 3600 + 600),
        ("onset_clock,day", "days.edf,00:30,2", 4.5 * 3600),
        ("onset_clock,date", "days.edf,21:10:00,2021-03-05", 25 * 3600 + 600),
        ("onset_clock,date", "days.edf,21:10:00,05.03.21", 25 * 3600 + 600),
        ("onset_clock,date", "days.edf,21:10:00,05/03/2021", 25 * 3600 + 600),
        ("onset_clock,date", "days.edf,21:10:00,3/5/2021", 25 * 3600 + 600),
        ("onset_clock", "days.edf,5 Mar 2021 21:10:00", 25 * 3600 + 600),
        ("onset_clock", "days.edf,2021-03-05T21:10:00", 25 * 3600 + 600),
        ("onset_clock,start", "blank.edf,00:01:00,2020-05-01 23:59:00", 120),
        ("onset", "days.edf,21:10:00", 21 * 3600 + 600),
    ],
)
def test_a_time_with_one_reading_is_placed(folder, columns, cells, onset):
    table = write_text(folder / "t.csv", f"file,{columns},duration\n{cells},10\n")
    assert [seizures for _, seizures in read(table).values()] == [((onset, onset + 10),)]


def test_a_seizure_in_clock_times_can_cross_midnight(folder):
    text = "file,day,onset_clock,end_clock\ndays.edf,1,23:59:30,00:00:20\n"
    assert read(write_text(folder / "t.csv", text))["days.edf"][1] == ((14370, 14420),)


def test_an_elapsed_time_that_would_fit_as_a_clock_time_gets_a_note(folder):
    table = write_text(folder / "t.csv", "file,onset,duration\ndays.edf,21:10:00,10\n")
    assert "onset_clock" in entries(table, **AS_IS)["days.edf"].notes[0]


def test_one_clear_date_settles_the_order_of_the_others(folder):
    text = "file,onset,start\nb.edf,,01/02/2020 10:00\nblank.edf,,25/02/2020 10:00\n"
    found = entries(write_text(folder / "t.csv", text), **AS_IS)
    assert found["b.edf"].start == datetime(2020, 2, 1, 10)


def test_rows_labelled_as_something_else_are_not_seizures(folder):
    text = "file,onset,end,label\nb.edf,0,10,pre-ictal\nb.edf,10,20,Seizure\nb.edf,50,60,focal\n"
    entry = entries(write_text(folder / "t.csv", text), **AS_IS)["b.edf"]
    assert entry.seizures == ((10, 20), (50, 60))
    assert "'pre-ictal' are not" in entry.notes[0]
    assert "'focal' count" in entry.notes[1]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("file,onset_clock,duration\ndays.edf,21:10:00,5", ["4200 s", "90600 s", "177000 s"]),
        ("file,onset_clock,duration\nb.edf,09:00:00,5", ["outside", "20:00:00"]),
        ("file,onset_clock,duration\nblank.edf,00:01:00,5", ["`start`"]),
        ("file,onset_clock,end\nb.edf,20:01:00,20:02:00", ["end_clock"]),
        ("file,onset_clock,end_clock,day\ndays.edf,21:00:00,20:59:00,1", ["end_clock"]),
        ("file,onset_clock,day,duration\ndays.edf,21:00:00,0,5", ["day 1"]),
        ("file,onset,duration\nb.edf,02:30,5", ["150 s", "9000 s"]),
        ("file;onset;duration\ndays.edf;1.234;5", ["1.234", "1234"]),
        ('file,onset,duration\ndays.edf,"1,234",5', ["1.234", "1234"]),
        ("file,onset,duration\nb.edf,soon,5", ["'soon'"]),
        ("file,onset,duration\nb.edf,inf,5", ["'inf'"]),
        ("file,onset,duration\nb.edf,400,5", ["starts after b.edf ends (360 s)"]),
        ("file,onset,duration\nb.edf,350,50", ["after b.edf ends (360 s)"]),
        ("file,onset,duration\nb.edf,-5,50", ["before"]),
        ("file,onset,duration\nb.edf,5,0", ["must end after"]),
        ("file,onset,duration\nb.edf,5,", ["no end"]),
        ("file,onset,duration\nb.edf,,5", ["no onset"]),
        ("file,onset,duration,label\nb.edf,,,seizure", ["onset"]),
        ("file,onset,duration,end\nb.edf,5,10,30", ["15 s", "30 s"]),
        ("file,onset,start\nb.edf,,01/02/2020 10:00", ["2020-01-02", "2020-02-01"]),
        ("file,onset,patient\nb.edf,,\nblank.edf,,p1", ["no patient"]),
        ("file,onset,duration\nb.edf,,\nb.edf,5,5", ["seizure-free"]),
        ("file,onset,duration\nc.edf,5,5", ["does not exist"]),
    ],
)
def test_a_doubtful_row_is_refused_with_its_line_and_the_cause(folder, text, words):
    message = problem(write_text(folder / "t.csv", text), **AS_IS)
    assert [word for word in ["t.csv, line 2", *words] if word not in message] == []


def test_a_file_cannot_belong_to_two_patients(folder):
    table = write_text(folder / "t.csv", "file,patient,onset,end\nb.edf,p1,1,2\nb.edf,p2,5,6\n")
    assert "line 3: b.edf has patient 'p2'" in problem(table, **AS_IS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("file,onset,duration\n", "no rows"),
        ("file,start,end\nb.edf,1,2", "no `onset` column.*recording's start"),
        ("name,onset,end\nb.edf,1,2", "no `file` column"),
        ("file,onset,Onset,end\nb.edf,1,2,3", "each give `onset`"),
        ("file,onset (samples),end\nb.edf,1,2", "unit of 'onset .samples.'"),
        ("file,onset,duration\nb.edf,1,5,20", "line 2: 4 cells under 3 columns"),
        ("file,onset,duration\nb.edf,1,5\n,20,5", "line 3: the seizure has no file"),
        ('file,onset,duration,note\nb.edf,1,5,"odd\nblank.edf"\n', "quote"),
        ("PK\x03\x04 cut short", "not a readable workbook"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_refused_whole(folder, text, cause):
    with pytest.raises(InputError, match=cause):
        load_cohort(write_text(folder / "t.csv", text))


@pytest.mark.parametrize(
    ("heading", "no", "yes"),
    [
        ("seizure", 0, 1),
        ("is_seizure", False, True),
        ("Type", "artifact", "sz"),
        ("label", "no", "yes"),
    ],
)
def test_rows_marked_as_no_seizure_are_left_out_with_a_note(folder, heading, no, yes):
    text = f"file,{heading},onset,end\nb.edf,{no},0,50\nb.edf,{yes},50,60\n"
    entry = entries(write_text(folder / "kinds.csv", text), **AS_IS)["b.edf"]
    assert entry.seizures == ((50, 60),)
    assert entry.notes == (f"Rows labelled '{no}' are not seizures.",)


@pytest.mark.parametrize("heading", ["event", "Seizure #"])
def test_a_column_that_numbers_the_seizures_from_zero_drops_none(folder, heading):
    text = f"file,{heading},onset,end\nb.edf,0,1,2\nb.edf,1,3,4\nb.edf,2,5,6\n"
    assert read(write_text(folder / "counted.csv", text))["b.edf"][1] == ((1, 2), (3, 4), (5, 6))


@pytest.mark.parametrize(
    "header", ["file,pat,Start (s),End (s)", "file,pid,start_sec,stop_sec", "file,subj,onset,end"]
)
def test_common_headings_and_a_closing_remark_are_understood(folder, header):
    text = f"{header}\nb.edf,X,10,50\n\nNote: times in seconds,,,\n"
    assert read(write_text(folder / "headed.csv", text)) == {"b.edf": ("X", ((10, 50),))}


@pytest.mark.parametrize(("clock", "refused"), [("20:00:10", False), ("20:05:00", True)])
def test_an_onset_that_disagrees_with_its_clock_time_is_refused(folder, clock, refused):
    table = write_text(folder / "both.csv", f"file,onset,onset_clock,end\nb.edf,10,{clock},50\n")
    if refused:
        assert "disagrees with onset 10" in problem(table, **AS_IS)
    else:
        assert entries(table, **AS_IS)["b.edf"].seizures == ((10, 50),)


def test_a_workbook_time_without_seconds_is_as_ambiguous_as_it_looks(folder):
    book = openpyxl.Workbook()
    book.active.append(["file", "onset", "duration"])
    book.active.append(["days.edf", time(2, 30), 10])
    book.active["B2"].number_format = "h:mm"
    book.save(folder / "typed.xlsx")
    assert "150 s (mm:ss) or 9000 s (hh:mm)" in problem(folder / "typed.xlsx", **AS_IS)
    book.active["B1"] = "onset (mm:ss)"
    book.save(folder / "typed.xlsx")
    assert read(folder / "typed.xlsx")["days.edf"][1] == ((150, 160),)


def test_full_width_digits_are_digits(folder):
    table = write_text(folder / "wide.csv", "file,onset,end\nb.edf,\uff11\uff0e\uff15,9\n")
    assert read(table)["b.edf"][1] == ((1.5, 9),)


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize(
    "remarks",
    [
        ["focal", '"', '"', "brief"],
        ['"', '"', '"', '"'],
        ['"odd', "", "", ""],
        ['"odd', "", 'moved 5"', ""],
        ['"odd', '"', '"a, b; c"', '"said ""no"""'],
        ['"two\nlines, at 2,5 mg"', "", '"\nleading break"', '"one" of two'],
    ],
)
def test_no_quotation_mark_swallows_a_row(folder, delimiter, remarks):
    rows = [["b.edf", str(10 * n), "3", remark] for n, remark in enumerate(remarks, start=1)]
    lines = [["file", "onset", "duration", "comment"], *rows]
    table = write_text(folder / "q.csv", "\n".join(map(delimiter.join, lines)))
    assert read(table)["b.edf"][1] == ((10, 13), (20, 23), (30, 33), (40, 43))


def test_a_stray_mark_leaves_the_quoted_cells_of_its_row_whole(folder):
    text = 'file,onset,duration,note,by\nb.edf,"75,5",3,"odd\nb.edf,"90,5",3,,\n'
    assert read(write_text(folder / "q.csv", text))["b.edf"][1] == ((75.5, 78.5), (90.5, 93.5))


@pytest.mark.parametrize("ditto", ['"', '""""', "〃", "”"])
def test_a_ditto_mark_repeats_the_cell_above(folder, ditto):
    text = "file,patient,onset,duration,note\nb.edf,p1,1,3,x\n#,#,8,#,#\n#,p1,15,4,#\n"
    table = write_text(folder / "q.csv", text.replace("#", ditto))
    assert read(table) == {"b.edf": ("p1", ((1, 4), (8, 11), (15, 19)))}


@pytest.mark.parametrize("far", ["styled", "filled", "scattered", "merged"])
def test_a_workbook_costs_what_its_filled_cells_cost(folder, far):
    rows = [["file", "patient", "onset", "duration"], ["b.edf", "p1", 6, 13]]
    book, sheet = workbook(folder / "far.xlsx", rows)
    if far == "styled":
        sheet["XFD1048576"].fill = PatternFill("solid", fgColor="FFFF00")
    elif far == "filled":
        sheet["XFD131072"] = "x"
    elif far == "scattered":
        notes = book.create_sheet("notes")
        for number in range(1, 1001):
            notes.cell(number, number, "x")
    else:
        sheet.merged_cells.ranges.add(CellRange("B2:B1048576"))
    book.save(folder / "far.xlsx")
    tracemalloc.start()
    try:
        assert read(folder / "far.xlsx") == {"b.edf": ("p1", ((6, 19),))}
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


def test_a_formula_that_was_never_calculated_is_no_empty_onset(folder):
    workbook(folder / "sum.xlsx", [["file", "onset", "duration"], ["b.edf", "=2*3", None]])
    assert "=2*3" in problem(folder / "sum.xlsx", **AS_IS)


def test_a_calculated_formula_gives_its_result(folder):
    rows = [["file", "onset", "duration"], ["b.edf", "=2*3", 5], ["blank.edf", "=T(1)"]]
    workbook(folder / "typed.xlsx", rows)
    with ZipFile(folder / "typed.xlsx") as typed, ZipFile(folder / "sum.xlsx", "w") as saved:
        for name in typed.namelist():
            xml = re.sub(rb"2\*3</f><v ?/>", b"2*3</f><v>6</v>", typed.read(name))
            saved.writestr(name, xml.replace(b'r="B3"', b'r="B3" t="str"'))
    assert [seizures for _, seizures in read(folder / "sum.xlsx").values()] == [((6, 11),), ()]


def test_hundreds_of_wrong_file_names_give_a_short_message(tmp_path):
    for n in range(300):
        (tmp_path / f"night_{n:03}.edf").touch()
    rows = "".join(f"nite_{n:03}.edf,1,5\n" for n in range(300))
    cohort = load_cohort(write_text(tmp_path / "t.csv", "file,onset,duration\n" + rows))
    with pytest.raises(InputError, match="300 files cannot be used") as refusal:
        cohort.for_training()
    lines = str(refusal.value).splitlines()
    assert (len(cohort.problems), len(lines), lines[-1]) == (300, 22, "- And 280 more.")
    assert "Did you mean night_000.edf?" in lines[1]


def test_hundreds_of_wrong_rows_of_one_file_give_a_short_message(folder):
    table = write_text(folder / "t.csv", "file,onset,duration\n" + "b.edf,soon,5\n" * 300)
    assert problem(table, **AS_IS).splitlines()[10:] == ["And 290 more."]


def test_stray_marks_in_a_first_column_of_remarks_swallow_no_row(folder):
    text = 'note,file,patient,onset,end\n"odd,b.edf,p1,1,5\nas above",b.edf,p1,10,15\n'
    assert read(write_text(folder / "t.csv", text)) == {"b.edf": ("p1", ((1, 5), (10, 15)))}
