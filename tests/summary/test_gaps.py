"""A seizure across a gap lasts as long as its EEG does."""

from datetime import timedelta

import pandas as pd

import eegclf
from eegclf.report._stay_page import write_summary
from eegclf.review import export_review
from eegclf.review._editing import Edit
from eegclf.review._opening import open_review
from tests.datasets.files import write_edf
from tests.summary.stays import EVENING, detections, hour, sheets, words


def test_the_export_tells_recorded_seconds_from_the_span(tmp_path):
    offsets = {"p/1.edf": 0, "p/2.edf": 360}
    for name, at in offsets.items():
        write_edf(tmp_path / "eeg" / name, 60, seed=at, start=EVENING + timedelta(0, at))
    folder = eegclf.detect(tmp_path / "eeg", out=tmp_path / "found", jobs=1).folder
    drawn = Edit(stretch=(50, 365), id="a", verdict="seizure")
    open_review(folder).session.store.edit(offsets, [drawn])
    labels, events = map(pd.read_csv, export_review(folder)[:2])
    assert labels.query("label == 'seizure'")["duration"].sum() == 15
    own = events.query("kind == 'added'")[["seconds", "span", "start", "end"]]
    assert own.to_numpy().tolist() == [[15, 315, 50, 365]]


def test_the_summarys_longest_seizure_is_the_one_with_most_eeg(tmp_path):
    across = {"stretch": (3590, 3905), "id": "across", "verdict": "seizure"}
    plain = {"stretch": (100, 140), "id": "plain", "verdict": "seizure"}
    for name, verdicts, longest in [
        ("one", [across], "Longest 15 s of EEG in 5 min 15 s,"),
        ("two", [across, plain], "Longest 40 s,"),
    ]:
        found = detections(tmp_path / name, {"1.edf": hour(0), "2.edf": hour(3900)}, *verdicts)
        [sheet] = sheets(write_summary(found))
        assert longest in words(sheet)
        assert "Spans 5 min 15 s with gaps." in words(sheet)
