"""A reader's seizures outlast their recordings, and files that are gone keep their patient."""

import json
import shutil
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pandas as pd
import pytest

import eegclf
from eegclf.recordings import open_recording
from eegclf.report._stay_page import write_summary
from eegclf.review import export_review
from eegclf.review._editing import Edit
from eegclf.review._opening import open_review
from tests.datasets.files import write_edf
from tests.summary.stays import EVENING, counts, hour, night, sheets, without, words

RELEASES = Path(__file__).parents[1] / "releases"


def record(root, name, after, seed):
    return write_edf(root / "eeg/p" / name, 60, seed=seed, start=EVENING + timedelta(0, after))


def detect(root):
    return eegclf.detect(root / "eeg", out=root / "found", jobs=1, skip_bad=True)


@pytest.mark.parametrize(
    ("change", "name", "dropped"),
    [
        ("replaced", r"earlier-\w+/p/1.edf", 1),
        ("replaced and reviewed", r"earlier-\w+/p/1.edf", 1),
        ("unreadable", "p/1.edf", 1),
        ("renamed and replaced", "p/0.edf", 0),
    ],
)
def test_the_summary_burden_and_export_keep_a_lost_files_seizures(tmp_path, change, name, dropped):
    first, _ = record(tmp_path, "1.edf", 0, 1), record(tmp_path, "2.edf", 300, 2)
    folder, notes = detect(tmp_path).folder, []
    edits = [
        Edit(stretch=(10, 25), id="a", verdict="seizure"),
        Edit(stretch=(40, 50), id="b", verdict="unsure"),
    ]
    open_review(folder).session.store.edit({"p/1.edf": 0, "p/2.edf": 300}, edits)
    if "renamed" in change:
        first.rename(first.with_name("0.edf"))
    if "replaced" in change:
        record(tmp_path, "1.edf", 600, 3)
    else:
        first.write_bytes(b"junk" * 100)
    found = detect(tmp_path)
    if "reviewed" in change:
        open_review(folder)

    [sheet] = sheets(write_summary(found))
    assert counts(sheet)[:2] == [1, 1]
    assert "1 confirmed seizure, the last on Fri 1 Mar 22:30" in words(sheet)
    assert words(sheet).count("No longer in the detection") == 2 * dropped
    [row] = found.burden().itertuples()
    assert (row.patient, row.seizures, row.seizure_s, row.unsure_s) == ("p", 1, 15, 10)
    written = export_review(folder, notify=notes.append)
    events = pd.read_csv(folder / "reviewed/events.csv").query("kind != 'alarm'")
    assert events[["patient", "clock", "verdict", "dropped"]].to_numpy().tolist() == [
        ["p", "2024-03-01 22:30:10", "confirmed", dropped],
        ["p", "2024-03-01 22:30:40", "unsure", dropped],
    ]
    assert events["file"].str.fullmatch(name).all()
    assert "Put it back" not in "".join(notes)
    marks = {f"{Path(file).stem}_annotations.edf" for file in found}
    assert sorted(path.name for path in written) == sorted({"events.csv", "labels.csv", *marks})


@pytest.mark.parametrize(
    ("gone", "expected"),
    [
        (["1.edf"], [3, 1, 1, 0]),
        (["2.edf"], [3, 1, 1, 1]),
        (["1.edf", "2.edf", "3.edf"], [3, 1, 0, 0]),
    ],
)
def test_a_seizure_across_a_join_counts_once_and_other_alarms_go(tmp_path, gone, expected):
    found = without(night(tmp_path), *gone)
    [sheet] = (own for own in sheets(write_summary(found)) if own.h1.text == "p")
    assert counts(sheet) == expected
    own = found.burden().query("patient == 'p'")
    assert own["seizure_s"].tolist() == [10, 210, 0, 0, 45, 0]
    assert own["time"].iloc[0] == pd.Timestamp("2024-03-01 22:00")


def test_a_dropped_recording_never_takes_the_clock_from_one_of_the_same_time(tmp_path):
    new = hour(60, [(0, 10)], stay=5)
    found = replace(night(tmp_path), recordings={"new.edf": new})
    table = found.burden().groupby("file")[["seizures", "unreviewed"]].sum()
    assert (table.loc["", "unreviewed"], table["seizures"].sum() >= 3) == (1, True)


def test_a_review_without_dates_keeps_its_seizures_off_the_clock(tmp_path):
    found, path = without(night(tmp_path), "3.edf"), tmp_path / "review.json"
    review = json.loads(path.read_text())
    del review["recordings"]["3.edf"]["start"]
    path.write_text(json.dumps(review))
    sheet, _ = sheets(write_summary(found))
    assert (counts(sheet)[0], "+0:10:00 in 3.edf" in words(sheet)) == (3, True)


@pytest.mark.parametrize("archived", ["", "1.edf", "2.edf"])
def test_a_patient_of_an_earlier_folder_is_one_also_with_a_file_archived(tmp_path, archived):
    folder = shutil.copytree(RELEASES / "1.1.0/detection", tmp_path / "found")
    (folder / "review.json").unlink()
    manifest = json.loads((folder / "detection.json").read_text())
    [entry], names = manifest["recordings"], ["simulated.edf", "p/1.edf", "p/2.edf", "p/3.edf"]
    for number, name in enumerate(names[1:]):
        own = open_recording(path := record(tmp_path, Path(name).name, 300 * number, number))
        facts = {"file": name, "path": str(path), "start": str(own.start), "duration": 60}
        manifest["recordings"].append(entry | facts)
        if path.name == archived:
            path.unlink()
    (folder / "detection.json").write_text(json.dumps(manifest))
    events = pd.read_csv(export_review(folder)[0]).set_index("file").loc[names[1:]]
    assert events[["patient", "stay"]].to_numpy().tolist() == [["p", "p/1.edf"]] * 3
