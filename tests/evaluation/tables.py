"""Small window tables and cohorts whose right answers can be worked out by hand."""

import numpy as np
import pandas as pd

from eegclf.alarms._rule import judge_scores
from eegclf.evaluation import AlarmRule
from eegclf.evaluation._metrics import compute_metrics
from eegclf.windows._table import Link


def recording(
    file, seconds=3600, seizures=(), *, patient="p", session=None, origin=np.nan, step=10
):
    """One recording's windows. `seconds` is its length, or its segments."""
    segments = [(0, seconds)] if np.isscalar(seconds) else seconds
    starts = [np.arange(a, b - 9.999, step, dtype=float) for a, b in segments]
    start, segment = np.concatenate(starts), np.repeat(range(len(starts)), list(map(len, starts)))
    label, phase = np.zeros(len(start), int), np.zeros(len(start), np.int8)
    for onset, end in seizures:
        phase[(start >= onset - 300) & (start < onset)] = 1
        phase[(start >= end) & (start < end + 300)] = 3
        label |= np.minimum(start + 10, end) - np.maximum(start, onset) >= 5
    phase[label == 1] = 2
    names = {"dataset": "d", "patient": patient, "session": session or file, "file": file}
    times = {"start": start, "end": start + 10, "origin": origin}
    times |= {"segment": segment, "position": np.arange(len(start))}
    times["link"] = np.where(np.diff(segment, prepend=-1), Link.BREAK, Link.FOLLOWS)
    return pd.DataFrame({**names, **times, "label": label, "phase": phase, "usable": True})


def table(*recordings):
    joined = pd.concat(recordings, ignore_index=True)
    return joined.astype(dict.fromkeys(["dataset", "patient", "session", "file"], "category"))


def scored(windows, peaks):
    """`windows` with the score -1, except at the starts that `peaks` names."""
    return windows.assign(score=[peaks.get(start, -1.0) for start in windows["start"]])


def recordings_table(windows):
    rows = []
    for (file, patient), own in windows.groupby(["file", "patient"], sort=False, observed=True):
        stretches = own["segment"].nunique()
        recorded_s = own["start"].diff().clip(upper=10).sum() + 10
        rows.append(("d", file, patient, recorded_s, stretches, len(own), own["label"].sum()))
    columns = ["dataset", "file", "patient", "recorded_s", "stretches", "windows"]
    return pd.DataFrame(rows, columns=[*columns, "seizure_windows"]).assign(
        clip=False, stay=range(len(rows)), offset=0.0, duration=0.0
    )


def metrics(windows, seizures, *, tested=None, recordings=None, smoothing=1, **options):
    """The metrics of scored windows. `seizures` maps a file to its (onset, end) pairs."""
    patient_of = dict(zip(windows["file"], windows["patient"], strict=True))
    rows = [("d", file, patient_of[file], *each) for file, own in seizures.items() for each in own]
    alarm = windows["score"] > AlarmRule().threshold
    judged = judge_scores(AlarmRule(smoothing=smoothing), windows, windows["score"].to_numpy(float))
    predictions = windows.assign(predicted=alarm.astype(int), alarm=alarm, judged=judged)
    return compute_metrics(
        predictions if tested is None else predictions[tested],
        recordings_table(windows) if recordings is None else recordings,
        pd.DataFrame(rows, columns=["dataset", "file", "patient", "onset", "end"]),
        model="m",
        cv="c",
        **options,
    )
