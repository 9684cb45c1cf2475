"""The report's templates, filled and written."""

import os
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from eegclf._core.files import atomic_path
from eegclf._core.messages import count, elapsed
from eegclf.evaluation import RATES
from eegclf.report import _summary, _timeline, _traces
from eegclf.report._formatting import (
    amount,
    decimal,
    grouped,
    percent,
    probability,
    rows,
    score,
    seconds,
    signed,
    span,
)
from eegclf.report._patients import PatientPages
from eegclf.report._summary import (
    METRICS,
    auc_scale,
    describe_cohort,
    list_schemes,
    missing_metrics,
)
from eegclf.report._traces import ELECTRODES
from eegclf.results import Results
from eegclf.windows import UNUSABLE

_FORMATS = (amount, count, decimal, elapsed, percent, probability, score, seconds, signed, span)


def write_report(results: Results, path: str | os.PathLike[str]) -> None:
    """Write `results` as one HTML file that needs no network and runs no script.

    The file holds the EEG of `results.examples`, and is replaced only once it is complete.

    Parameters
    ----------
    results : Results
        From a run, or from `read_results`.
    path : path-like
        The file to write. Missing folders are made.
    """
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    pieces = _environment().get_template("report.html").generate(_contents(results))
    # A file name that is not valid Unicode must not cost the whole report.
    with (
        atomic_path(target) as scratch,
        scratch.open("w", encoding="utf-8", errors="replace", newline="\n") as page,
    ):
        page.writelines(pieces)


def _contents(results: Results) -> dict[str, Any]:
    cohort = describe_cohort(results)
    summaries = rows(results.summary)
    models = list(grouped(summaries, "model"))
    examples = Counter(example.model for example in results.examples)
    return {
        "run": results.provenance,
        "cohort": cohort,
        "schemes": list_schemes(results),
        "summaries": summaries,
        "auc_scale": auc_scale(results),
        "leakage": rows(results.leakage),
        "folds": grouped(rows(results.folds), "model", "cv"),
        "patients": PatientPages(results),
        # Names are never used in ids or class names, where escaping would not make them safe.
        "patient_numbers": {name: number for number, name in enumerate(cohort.tested)},
        "model_numbers": {name: number for number, name in enumerate(models)},
        "examples": examples,
        "first_model": next((name for name in models if examples[name]), next(iter(models), None)),
    }


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("eegclf.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {write.__name__: write for write in _FORMATS}
    environment.filters["grouped"] = lambda members, *keys: grouped(list(members), *keys)
    environment.tests["known"] = pd.notna
    environment.globals |= {
        "ELECTRODES": ELECTRODES,
        "METRICS": METRICS,
        "SENSITIVITIES_AT_RATES": [f"sensitivity_at_{rate}" for rate in RATES],
        "UNUSABLE": UNUSABLE,
        "missing_metrics": missing_metrics,
        "scheme_rules": _summary,
        "timeline_box": _timeline,
        "trace_box": _traces,
    }
    return environment
