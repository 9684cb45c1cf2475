"""Small runs with known scores, and a look at what a plot drew."""

from unittest.mock import patch
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from eegclf.evaluation import compare_models
from eegclf.evaluation._metrics import compute_metrics
from eegclf.recordings import PAIRS
from eegclf.results import Provenance, Results

AWKWARD = ["$a$ & 5% <b>", "_hidden", r"x\y{z}#~^|*", "Ωμέγα Жук", "患者"]
TABLES = ("patients", "summary", "seizures", "alarms", "tradeoff")


def scored(patients, *, windows=360, noise=0.3, seed=0):
    """An hour for each patient: 1 during a seizure from 600 to 700 s, and -2 elsewhere."""
    start, random = 10.0 * np.arange(windows), np.random.default_rng(seed)
    label = ((start >= 600) & (start < 700)).astype(int)
    table = pd.DataFrame({"dataset": "set", "start": start, "end": start + 10, "label": label})
    return pd.concat(
        [
            table.assign(patient=name, session="0", file=f"{name}.edf", fold=name).assign(
                score=3.0 * label - 2 + random.normal(0, noise, windows)
            )
            for name in patients
        ],
        ignore_index=True,
    )


def run_of(cells, *, clip=False, **provenance):
    """The results of `cells`, which maps (model, cv) to scored windows."""
    files = next(iter(cells.values())).groupby(["dataset", "file", "patient", "session"])
    recordings = files.agg(
        duration=("end", "max"), windows=("label", "size"), seizure_windows=("label", "sum")
    ).reset_index()
    recordings = recordings.assign(
        recorded_s=recordings["duration"], unusable_windows=0, stretches=1, sfreq=256.0, clip=clip
    ).assign(origin=np.nan, notes="")
    recordings = recordings.assign(stay=range(len(recordings)), offset=0.0)
    seizures = recordings.assign(onset=600.0, end=700.0)
    predictions = [
        own.assign(
            model=model, cv=cv, predicted=1 * (own["score"] > 0), alarm=own["score"] > 0
        ).assign(judged=own.get("judged", own["score"]))
        for (model, cv), own in cells.items()
    ]
    metrics = [
        compute_metrics(own, recordings, seizures, model=model, cv=cv)
        for (model, cv), own in zip(cells, predictions, strict=True)
    ]
    tables = {name: pd.concat([getattr(each, name) for each in metrics]) for name in TABLES}
    predictions = pd.concat(predictions, ignore_index=True)
    folds = predictions[["model", "cv", "fold"]].drop_duplicates()
    facts = {"pairs": PAIRS, "excerpts": clip, "models": {model: "" for model, _ in cells}}
    return Results(
        **tables,
        predictions=predictions,
        recordings=recordings,
        comparisons=compare_models(tables["patients"]),
        folds=folds.assign(threshold=0.0, false_alarms_target=np.nan, parameters="", note=""),
        provenance=Provenance(**facts | provenance),
    )


def undrawn():
    """A context in which reports and exports get empty figures, for the tests of their text."""
    return patch("eegclf.viz._render._saved", lambda *_, **__: b"<svg/>")


def blank():
    return Figure(layout="constrained").add_subplot()


def drawn(ax, label):
    [line] = [line for line in ax.lines if line.get_label() == label]
    return line


def texts(svg):
    return [e.text for e in ElementTree.fromstring(svg).iter() if e.tag.endswith("text")]
