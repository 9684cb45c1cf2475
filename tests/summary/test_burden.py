"""`Detections.burden`, against sums made by hand."""

import shutil
from datetime import timedelta
from pathlib import Path

import pandas as pd
import pytest

from eegclf import InputError
from eegclf.models import read_detections
from tests.summary.stays import EVENING, detections, hour, night

RELEASES = Path(__file__).parents[1] / "releases"


def test_each_clock_hour_keeps_verdicts_apart_and_counts_no_rejected_alarm(tmp_path):
    own = night(tmp_path).burden("1h").query("patient == 'p'")
    assert own["time"].tolist() == pd.date_range("2024-03-01 22:00", periods=6, freq="h").tolist()
    assert own.loc[:, "seizures":].to_dict("list") == {
        "seizures": [1, 1, 0, 0, 1, 0],
        "seizure_s": [10, 30 + 180, 0, 0, 45, 0],
        "unsure": [0, 1, 0, 0, 0, 0],
        "unsure_s": [0, 10, 0, 0, 0, 0],
        "unreviewed": [0, 0, 0, 0, 1, 0],
        "unreviewed_s": [0, 0, 0, 0, 20, 0],
        "scored_s": [1500, 3600, 1800, 0, 1800, 1800],
    }


@pytest.mark.parametrize("every", ["7min", "1D", "90 s", timedelta(hours=5)])
def test_the_totals_are_the_same_for_any_span(tmp_path, every):
    totals = night(tmp_path).burden(every).groupby("patient")[["seizures", "seizure_s", "scored_s"]]
    assert totals.sum().to_numpy().tolist() == [[3, 265, 10500], [0, 0, 3600]]


def test_an_alarm_across_a_gap_has_only_its_recorded_seconds(tmp_path):
    recordings = {"a.edf": hour(0, [(3590, 3680)]), "b.edf": hour(3660)}
    table = detections(tmp_path, recordings).burden()
    assert table[["unreviewed", "unreviewed_s"]].sum().tolist() == [1, 10 + 20]


def test_undated_and_overlapping_recordings_have_rows_of_their_own(tmp_path):
    recordings = {
        "a.edf": hour(),
        "b.edf": hour(3600),
        "copy.edf": hour(60, [(0, 10)], stay=1),
        "undated.edf": hour(0, [(1790, 1820)], stay=2, start=None),
    }
    table = detections(tmp_path, recordings).burden("30min").set_index("file")
    assert table.groupby("file")["scored_s"].sum().tolist() == [7200, 3600, 3600]
    assert table.loc["copy.edf", "time"].iloc[0] == EVENING
    assert table.loc["undated.edf", "time"].isna().all()
    assert table.loc["undated.edf", ["start", "unreviewed_s"]].to_numpy().tolist() == [
        [0, 10],
        [1800, 20],
    ]


@pytest.mark.parametrize("every", ["1", "0h", "-1h", "1 month", 3600])
def test_a_span_needs_a_length_and_a_unit(tmp_path, every):
    with pytest.raises(InputError, match='such as "1h"'):
        detections(tmp_path, {"a.edf": hour()}).burden(every)


@pytest.mark.parametrize(("release", "column"), [("1.0.0", "unreviewed"), ("1.1.0", "seizures")])
def test_earlier_folders_are_summed_up_without_their_recordings(release, column, command, tmp_path):
    folder = shutil.copytree(RELEASES / release / "detection", tmp_path / "found")
    found = read_detections(folder)
    assert found.burden()[column].sum() == len(found.alarms) > 0
    assert (
        command("report", folder)[0] == command("export", folder, "--out", tmp_path / "x")[0] == 0
    )
    assert pd.read_csv(tmp_path / "x/events.csv")["clock"].tolist() == ["2021-03-01 00:00:10"]
