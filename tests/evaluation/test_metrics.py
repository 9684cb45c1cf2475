import numpy as np
import pandas as pd
import pytest
from scipy import stats

from eegclf.errors import InputError
from eegclf.evaluation._excerpts import is_excerpt
from eegclf.evaluation._metrics import METRICS, Metric
from tests.evaluation.tables import metrics, recording, recordings_table, scored, table

SEIZURE = [(1000, 1060)]


def one_file(peaks, seconds=3600, seizures=SEIZURE, **options):
    return metrics(scored(recording("a", seconds, seizures), peaks), {"a": seizures}, **options)


def test_a_worked_example_gives_every_metric():
    result = one_file({1020: 2, 1030: 3, 2000: 1}, targets={"p": 5})
    expected = {
        "windows": 360,
        "seizure_windows": 6,
        "sensitivity": 2 / 6,
        "specificity": 353 / 354,
        "balanced_accuracy": (2 / 6 + 353 / 354) / 2,
        "auc": (2 * 354 + 4 * 353 / 2) / (6 * 354),
        "average_precision": 2 / 6 + 4 / 6 * 6 / 360,
        "seizures": 1,
        "detected": 1,
        "latency_s": 30,
        "hours": 1,
        "false_alarms": 1,
        "false_alarms_per_day": 24,
        "false_alarms_low": 24 * stats.chi2.ppf(0.025, 2) / 2,
        "false_alarms_high": 24 * stats.chi2.ppf(0.975, 4) / 2,
        "false_alarms_target": 5,
        "event_precision": 1 / 2,
        "event_f1": 2 / 3,
        "time_in_alarm": 30 / 3600,
        "sample_sensitivity": 20 / 60,
        "sample_precision": 20 / 30,
        "chance_at_24": 1 - np.exp(-(30 + 60 + 60 + 10) / 3600),
    }
    assert result.patients.loc[0, list(expected)].to_dict() == pytest.approx(expected)
    alarms = result.alarms[["start", "end", "true_alarm", "peak_score", "peak_start"]]
    assert alarms.to_numpy().tolist() == [[1020, 1040, True, 3, 1030], [2000, 2010, False, 1, 2000]]


@pytest.mark.parametrize(
    ("alarm", "latency"), [(960, None), (970, -20), (1000, 10), (1110, 120), (1120, None)]
)
def test_the_seizure_table_follows_timescorings_tolerances(alarm, latency):
    result = one_file({alarm: 1})
    caught, patient = latency is not None, result.patients.iloc[0]
    assert result.seizures["status"][0] == ("caught" if caught else "missed")
    assert (
        patient["events_detected"] == patient["detected"] == 1 - patient["false_alarms"] == caught
    )
    assert result.alarms["true_alarm"][0] == caught
    np.testing.assert_equal(patient["latency_s"], latency if caught else np.nan)


CLOSE = [(300, 320), (340, 360), (380, 400)]


@pytest.mark.parametrize(
    ("seizures", "alarms", "latencies"),
    [
        (CLOSE, [300, 310, 340, 350, 380, 390], [10, 10, 10]),
        (CLOSE, range(300, 400, 10), [10, 10, 10]),
        (CLOSE, [310, 390], [20, np.nan, 20]),
        (CLOSE, [350], [np.nan, 20, np.nan]),
        ([(300, 320), (600, 640)], range(300, 640, 10), [10, 10]),
        ([(300, 320), (600, 640)], [300, 580, 600], [10, -10]),
    ],
)
def test_latency_comes_from_the_seizures_own_alarm(seizures, alarms, latencies):
    result = one_file(dict.fromkeys(alarms, 1), seizures=seizures)
    assert set(result.seizures["status"]) == {"caught"}
    np.testing.assert_equal(list(result.seizures["latency_s"]), latencies)
    assert result.patients["latency_s"][0] == np.nanmean(latencies)


def test_always_alarming_shows_in_the_time_in_alarm():
    patient = one_file(dict.fromkeys(range(0, 3600, 50), 1) | {3590: 1}).patients.iloc[0]
    assert (patient["false_alarms"], patient["time_in_alarm"]) == (11, 1)


def test_sensitivity_at_a_rate_counts_the_seizures_above_that_many_false_alarms():
    seizures = [(t, t + 60) for t in (1000, 11_000, 21_000, 31_000)]
    false = {40_000 + 1000 * k: 30.0 - k for k in range(26)}
    result = one_file(
        {1000: 29.5, 11_000: 25.5, 21_000: 6.5, 31_000: 5.5} | false, 86_400, seizures
    )
    at = result.patients.loc[0, ["sensitivity_at_1", "sensitivity_at_5", "sensitivity_at_24"]]
    assert list(at) == [0.25, 0.5, 0.75]
    assert result.tradeoff["threshold"].is_monotonic_decreasing


def test_an_alarm_is_not_credited_across_a_gap_and_the_gap_is_not_scored_time():
    patient = one_file({980: 1}, [(0, 990), (1000, 1810)]).patients.iloc[0]
    assert (patient["detected"], patient["false_alarms"], patient["hours"]) == (0, 1, 0.5)


def test_alarms_do_not_merge_across_gaps_or_files():
    windows = table(
        scored(recording("a", [(0, 600), (620, 1200)], origin=0), {590: 1, 620: 1, 1190: 1}),
        scored(recording("b", 600, origin=1200), {0: 1}),
    )
    result = metrics(windows, {})
    assert len(result.alarms) == 4


def test_a_seizure_that_runs_through_a_gap_counts_once():
    patient = one_file({1040: 1}, [(0, 1020), (1040, 2000)]).patients.iloc[0]
    assert (patient["events"], patient["events_detected"], patient["latency_s"]) == (1, 1, 50)


def test_a_seizure_in_unusable_eeg_is_missed_and_one_in_a_gap_is_unscored():
    seizures = [*SEIZURE, (3000, 3060), (3700, 3705)]
    windows = scored(recording("a", 3600, seizures), {1000: 1, 2000: 9})
    result = metrics(windows.assign(usable=windows["start"] < 1800), {"a": seizures})
    assert list(result.seizures["status"]) == ["caught", "missed", "unscored"]
    assert "unusable" in result.seizures["note"][1]
    columns = ["hours", "unusable_hours", "seizures", "unscored_seizures", "false_alarms"]
    assert list(result.patients.loc[0, columns]) == [0.5, 0.5, 2, 1, 0]
    assert list(result.summary.loc[0, ["event_sensitivity", "sensitivity_at_24"]]) == [0.5, 0.5]
    assert result.tradeoff["event_sensitivity"].max() == 0.5


def test_a_patient_whose_eeg_is_all_unusable_stays_in_the_means_of_events():
    result = metrics(scored(recording("a", 3600, SEIZURE), {}).assign(usable=False), {"a": SEIZURE})
    zero = ["detected", "event_sensitivity", "event_f1", "sensitivity_at_5"]
    assert list(result.summary.loc[0, ["seizures", *zero]]) == [1, 0, 0, 0, 0]
    assert result.summary[["auc", "false_alarms_per_day"]].isna().all(axis=None)
    assert list(result.tradeoff["event_sensitivity"]) == [0]


def test_a_seizure_after_the_last_whole_window_is_missed():
    result = one_file({1000: 1}, seizures=[*SEIZURE, (3602, 3608)])
    assert list(result.seizures["status"]) == ["caught", "missed"]
    assert result.patients["event_sensitivity"][0] == 0.5


@pytest.mark.parametrize(
    ("seconds", "seizures", "excerpt"),
    [
        (59, [], False),
        (59, [(10, 30)], True),
        (810, [(0, 750)], True),
        ([(0, 60), (660, 760)], [(660, 760)], True),
        ([(t, t + 100) for t in range(0, 5000, 500)], [], False),
        ([(t, t + 100) for t in range(0, 5000, 500)], [(0, 30)], True),
        (300, [(100, 200)], False),
        (1800, SEIZURE, False),
    ],
)
def test_an_excerpt_is_a_seizure_with_little_other_eeg(seconds, seizures, excerpt):
    recordings = recordings_table(recording("a", seconds, seizures)).assign(seizures=len(seizures))
    assert list(is_excerpt(recordings)) == [excerpt]


def test_a_seizure_too_short_to_label_a_window_still_makes_an_excerpt():
    assert np.isnan(one_file({40: 1}, 60, [(0, 4)]).patients["false_alarms_per_day"][0])


def test_excerpts_give_window_metrics_but_no_rate_or_latency():
    result = one_file({0: 1}, 120, [(0, 60)])
    for row in (result.patients.iloc[0], result.summary.iloc[0]):
        assert (
            row[["false_alarms_per_day", "latency_s", "event_f1", "sensitivity_at_24"]].isna().all()
        )
        assert (row["auc"], row["detected"]) == (pytest.approx(7 / 12), 1)
        assert "excerpts" in row["note"]
    assert result.tradeoff.empty


def test_short_recordings_without_a_seizure_give_a_rate_with_a_caution_and_no_f1():
    windows = table(
        scored(recording("seizure", 120, [(0, 60)]), {0: 1}),
        scored(recording("calm", 60), {20: 1}),
        scored(recording("healthy", 120, patient="q"), {0: 1}),
    )
    result = metrics(windows, {"seizure": [(0, 60)]})
    assert list(result.patients["false_alarms_per_day"]) == [24 * 60, 24 * 30]
    summary = result.summary.iloc[0]
    assert (summary["detected"], summary["false_alarms"]) == (1, 2)
    assert summary[["event_f1", "event_precision", "sample_f1"]].isna().all()
    assert "0.05 h of EEG, under an hour in 2 of 2 patients" in summary["note"]
    assert "one alarm counts as 1,440 a day" in summary["note"]
    assert "the rate is 960.0" in summary["note"]


def test_clips_beside_long_recordings_do_not_dilute_the_rate():
    windows = table(scored(recording("a"), {100: 1}), scored(recording("b"), {}))
    recordings = recordings_table(windows).assign(clip=[False, True])
    patient = metrics(windows, {}, recordings=recordings).patients.iloc[0]
    assert (patient["false_alarms_per_day"], patient["hours"]) == (24, 1)


@pytest.fixture(scope="module")
def cohort():
    caught = {"a": 6, "b": 5, "c": 3, "few": 4, "free": 0, "skipped": 6}
    seizures = dict.fromkeys(caught, SEIZURE) | {"few": [(1000, 1040)], "free": []}
    windows = table(
        *(
            scored(
                recording(name, 3600, seizures[name], patient=name),
                {1000 + 10 * k: 1 for k in range(n)},
            )
            for name, n in caught.items()
        )
    )
    tested = windows["patient"] != "skipped"
    return metrics(windows, seizures, tested=tested, skipped={"skipped": "One seizure."})


def test_an_undefined_metric_is_empty_with_its_reason(cohort):
    patients = cohort.patients.set_index("patient")
    assert patients.loc[["few", "free", "skipped"], ["auc", "sensitivity"]].isna().all(axis=None)
    assert "4 of seizure" in patients["note"]["few"]
    assert np.isnan(patients["event_sensitivity"]["free"])
    assert "No scored seizure" in patients["note"]["free"]
    assert patients.loc["skipped", ["detected", "false_alarms_per_day"]].isna().all()
    assert patients["note"]["skipped"] == "One seizure."


def test_each_mean_shows_its_own_number_of_patients(cohort):
    summary = cohort.summary.iloc[0]
    counts = ["patients", "specificity_patients", "event_sensitivity_patients"]
    assert list(summary[[*counts, "false_alarms_per_day_patients"]]) == [3, 3, 4, 5]


def test_intervals_are_students_and_stay_inside_the_metrics_range(cohort):
    summary, auc = cohort.summary.iloc[0], [1, 11 / 12, 9 / 12]
    low, high = stats.ttest_1samp(auc, 0).confidence_interval()
    assert high > 1
    assert list(summary[["auc", "auc_low", "auc_high"]]) == pytest.approx([np.mean(auc), low, 1])


def test_patients_who_all_agree_do_not_give_an_interval_of_no_width(cohort):
    summary = cohort.summary.iloc[0]
    assert summary["false_alarms_per_day"] == 0
    assert summary["false_alarms_per_day_high"] == pytest.approx(-np.log(0.025) * 24 / 5)
    assert summary["event_sensitivity_low"] == pytest.approx(0.025 ** (1 / 4))


def test_a_scheme_that_tested_nothing_still_gives_every_table():
    result = one_file({}, tested=np.zeros(360, bool))
    assert result.patients["note"][0] == "Not tested."
    assert result.summary["patients"][0] == 0
    assert result.alarms.empty


def test_predictions_of_two_models_at_once_are_refused():
    windows = scored(recording("a"), {})
    with pytest.raises(InputError, match="twice"):
        metrics(pd.concat([windows, windows]), {})


@pytest.mark.parametrize(("usable_s", "hours"), [(600, 1 / 6), (10, 1 / 360)])
def test_the_end_of_a_disconnection_is_scored_time_that_no_threshold_alarms_on(usable_s, hours):
    windows = scored(recording("a", 1200, [(1190, 1200)]), {1200 - usable_s: -0.5})
    windows.loc[windows["start"] < 1200 - usable_s, "score"] = np.nan
    result = metrics(windows, {"a": [(1190, 1200)]})
    assert result.patients["hours"][0] == pytest.approx(hours)
    assert result.patients["sensitivity_at_24"][0] == 0
    assert not result.tradeoff["false_alarms_per_day"].any()


def test_an_alarm_is_not_credited_across_segments_whose_windows_abut():
    patient = one_file({990: 1}, [(0, 1000), (1000, 3600)]).patients.iloc[0]
    assert (patient["detected"], patient["false_alarms"], patient["hours"]) == (0, 1, 1)


def test_with_a_step_longer_than_the_window_only_segments_end_an_event():
    # The second segment begins sooner than a step after the first, so the spacing would mislead.
    windows = scored(
        recording("a", [(0, 1810), (1815, 3600)], step=30), dict.fromkeys([0, 30, 1800, 1815], 1)
    )
    alarms = metrics(windows, {}).alarms[["start", "end"]]
    assert alarms.to_numpy().tolist() == [[0, 40], [1800, 1810], [1815, 1825]]


def test_a_line_in_the_table_of_metrics_gives_a_column_and_a_mean(monkeypatch):
    highest = Metric(lambda patient: patient.usable["score"].max(), (-np.inf, np.inf))
    monkeypatch.setitem(METRICS, "highest", highest)
    peaks = {"p": 3, "q": 5}
    windows = table(*(scored(recording(p, patient=p), {0: peak}) for p, peak in peaks.items()))
    result = metrics(windows, {})
    assert list(result.patients["highest"]) == [3, 5]
    low, high = stats.ttest_1samp([3, 5], 0).confidence_interval()
    means = result.summary.loc[0, ["highest", "highest_low", "highest_high"]]
    assert list(means) == pytest.approx([4, low, high])
