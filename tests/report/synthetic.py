"""Results made from random scores, with their figures computed as in a real run."""

import numpy as np
import pandas as pd

from eegclf.alarms._explanation import Explanation, SourceWindow, Warping
from eegclf.evaluation import compare_models
from eegclf.evaluation._metrics import compute_metrics
from eegclf.recordings import PAIRS
from eegclf.results import Example, Provenance, Results

ONSET, END = 600.0, 660.0
_TABLES = ("patients", "summary", "seizures", "alarms", "tradeoff")


def make_windows(patients=("a", "b"), *, files=2, minutes=20, seed=0):
    """Each file has one seizure, from ONSET to END, whose windows score 3 higher."""
    start = np.arange(0, minutes * 60, 10.0)
    label = ((start >= ONSET) & (start < END)).astype(int)
    rng = np.random.default_rng(seed)
    return pd.concat(
        [
            pd.DataFrame({"start": start, "end": start + 10, "label": label}).assign(
                dataset="set",
                patient=patient,
                session=str(number),
                file=f"{patient}_{number}.edf",
                fold=f"{patient}-{number}",
                score=3 * label - 2 + rng.normal(0, 0.3, len(start)),
            )
            for patient in patients
            for number in range(files)
        ],
        ignore_index=True,
    )


def make_results(cells, *, windows=None, clip=False, examples=(), target=None, **provenance):
    """`cells` maps (model, cv) to scored windows; `windows` are the cohort's, if they are more."""
    windows = next(iter(cells.values())) if windows is None else windows
    recordings = _recordings(windows, clip)
    recordings = recordings.assign(stay=range(len(recordings)), offset=0.0)
    seizures = recordings[recordings["seizure_windows"] > 0].assign(onset=ONSET, end=END)
    targets = {} if target is None else dict.fromkeys(recordings["patient"], target)
    predictions = [
        own.assign(
            model=model, cv=cv, predicted=1 * (own["score"] > 0), alarm=own["score"] > 0
        ).assign(judged=own.get("judged", own["score"]))
        for (model, cv), own in cells.items()
    ]
    figures = [
        compute_metrics(own, recordings, seizures, model=model, cv=cv, targets=targets)
        for (model, cv), own in zip(cells, predictions, strict=True)
    ]
    tables = {name: pd.concat([getattr(each, name) for each in figures]) for name in _TABLES}
    predictions = pd.concat(predictions, ignore_index=True)
    folds = predictions[["model", "cv", "fold"]].drop_duplicates()
    return Results(
        **tables,
        predictions=predictions,
        recordings=recordings,
        comparisons=compare_models(tables["patients"]),
        folds=folds.assign(
            train_windows=100,
            threshold=0.0,
            false_alarms_target=target or np.nan,
            parameters="",
            note="",
        ),
        examples=tuple(examples),
        provenance=Provenance(pairs=PAIRS, **provenance),
    )


def make_example(patient="a", *, trace=None, channels=PAIRS, sfreq=256.0, source="b", **changes):
    """20 s of EEG, with the window in its middle, at the onset of the patient's first seizure."""
    if trace is None:
        trace = np.random.default_rng(0).normal(0, 20, (len(channels), round(20 * sfreq)))
    explanation = Explanation(
        score=1.0,
        sources=(SourceWindow(source, f"{source}_1.edf", 3725.0, 1, 0.25),),
        channels=tuple(channels),
        contributions=(0.75, -0.25, *[0.0] * (len(channels) - 2)),
        warping=Warping(channels[0], (0, 1, 0), (0, 0, 1), ((0, 0), (0, 1), (1, 2), (2, 2))),
    )
    facts = {
        **{"model": "m", "cv": "forward", "kind": "caught", "explanation": explanation},
        **{"start": ONSET, "end": ONSET + 10, "trace_start": ONSET - 5, "score": 1.0},
    }
    return Example(
        patient=patient,
        dataset="set",
        file=f"{patient}_0.edf",
        sfreq=sfreq,
        channels=tuple(channels),
        trace=np.float32(trace),
        **facts | changes,
    )


def _recordings(windows, clip):
    grouped = windows.groupby(["dataset", "file", "patient", "session"], sort=False)
    return (
        grouped.agg(
            duration=("end", "max"),
            windows=("label", "size"),
            seizure_windows=("label", "sum"),
            unusable_windows=("score", lambda score: score.isna().sum()),
        )
        .reset_index()
        .assign(
            recorded_s=lambda table: table["windows"] * 10.0,
            **{"stretches": 1, "sfreq": 256.0, "clip": clip, "origin": np.nan, "notes": ""},
        )
    )
