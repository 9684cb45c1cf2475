"""The report's size and CPU time for a large run, made up of random scores.

    python benchmarks/report.py RESULT_DIR [--patients 24] [--hours 40] [--models 4] [--schemes 2]

RESULT_DIR is any run's folder. It lends its EEG to the 120 excerpts: noise would compress less.
"""

import argparse
import time
from dataclasses import replace
from itertools import cycle, islice, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from eegclf.evaluation import compare_models
from eegclf.evaluation._metrics import compute_metrics
from eegclf.evaluation._splitters import SCHEMES
from eegclf.report import write_report
from eegclf.results import Provenance, Results, read_results

FILES, ONSET, END = 8, 200.0, 260.0


def one_patient(hours: float) -> dict[str, pd.DataFrame]:
    """The tables of a patient with a seizure in each file, and about 24 false alarms a day."""
    duration = hours * 3600 / FILES
    start = np.arange(0, duration, 10.0)
    label = ((start >= ONSET) & (start < END)).astype(np.int8)
    recordings = pd.DataFrame({"file": [f"night-{n}.edf" for n in range(FILES)]}).assign(
        **{"dataset": "set", "patient": "p", "session": "1", "duration": duration},
        **{"recorded_s": duration, "stretches": 1, "sfreq": 256.0, "clip": False, "notes": ""},
        **{"origin": np.nan, "windows": len(start), "seizure_windows": 6, "unusable_windows": 0},
        **{"stay": range(FILES), "offset": 0.0},
    )
    windows = recordings[["dataset", "patient", "session", "file"]].merge(
        pd.DataFrame({"start": start, "end": start + 10, "label": label}), how="cross"
    )
    score = np.random.default_rng(0).normal(1.5 * windows["label"] - 2.77)
    windows = windows.assign(
        fold="1", score=score, judged=score, predicted=score > 0, alarm=score > 0
    )
    seizures = recordings.assign(onset=ONSET, end=END)
    metrics = compute_metrics(windows, recordings, seizures, model="m", cv="cv")
    return {"recordings": recordings, "predictions": windows, **vars(metrics)}


def large_run(lender: Results, patients: int, hours: float, models: int, schemes: int) -> Results:
    """`one_patient`, repeated under every name, model and scheme."""
    names = pd.DataFrame({"patient": [f"chb{number:02}" for number in range(patients)]})
    cells = pd.DataFrame(
        product([f"model-{number}" for number in range(models)], list(SCHEMES)[:schemes]),
        columns=["model", "cv"],
    )
    tables = {}
    for kind, table in one_patient(hours).items():
        keys = names.merge(cells, how="cross")
        keys = {"recordings": names, "summary": cells}.get(kind, keys)
        table = table.drop(columns=keys.columns, errors="ignore")
        if kind == "predictions":
            keys = keys.astype("category")
            table = table.astype(dict.fromkeys(["session", "file", "fold"], "category"))
        table = keys.merge(table, how="cross")
        tables[kind] = table.assign(dataset=table["patient"]) if "dataset" in table else table
    tables["recordings"]["stay"] = range(len(tables["recordings"]))
    places = product(tables["recordings"]["file"].unique(), names["patient"])
    examples = [
        replace(
            example,
            **{"patient": patient, "dataset": patient, "file": file, **cells.iloc[0].to_dict()},
            **{"start": ONSET, "end": ONSET + 10, "trace_start": ONSET - 5},
        )
        for (file, patient), example in islice(zip(places, cycle(lender.examples)), 120)
    ]
    return Results(
        **tables,
        comparisons=compare_models(tables["patients"]),
        examples=tuple(examples),
        provenance=Provenance(),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lender", type=read_results, metavar="RESULT_DIR")
    for option, usual in {"patients": 24, "hours": 40.0, "models": 4, "schemes": 2}.items():
        parser.add_argument(f"--{option}", type=type(usual), default=usual)
    results = large_run(**vars(parser.parse_args()))
    with TemporaryDirectory() as folder:
        began, report = time.process_time(), Path(folder, "report.html")
        write_report(results, report)
        spent, excerpts = time.process_time() - began, report.read_text("utf-8").count('"samples":')
        print(f"{report.stat().st_size / 1e6:.1f} MB, {excerpts} excerpts, {spent:.1f} s of CPU")


if __name__ == "__main__":
    main()
