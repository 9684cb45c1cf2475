"""The report's templates, filled and written."""

import base64
import hashlib
import os
import re
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from eegclf._core.files import atomic_path, require_replaceable
from eegclf._core.messages import count, elapsed
from eegclf._core.metrics import RATES
from eegclf.errors import InputError
from eegclf.evaluation._statistics import SIGNIFICANCE
from eegclf.report import _formatting, _metrics, _plots
from eegclf.report._cohort import describe_cohort
from eegclf.report._excerpts import excerpt_key, pack_excerpts
from eegclf.report._formatting import grouped, rows
from eegclf.report._patients import PatientPages, address, encoded
from eegclf.report._schemes import SCHEME_MEANINGS, leading_plot, list_schemes
from eegclf.report._study import list_study_schemes
from eegclf.report._subgroups import list_subgroups
from eegclf.results import Results, Study
from eegclf.results._io import REPORT, STUDY_SETTINGS, is_report, written_by_a_run
from eegclf.viz._ablation import SETTING_LABELS, setting_text, study_axes
from eegclf.viz._explanation import ELECTRODES
from eegclf.viz._selection import model_names, scheme_title
from eegclf.windows._usability import UNUSABLE

_FORMATS = (
    "decimal",
    "percent",
    "probability",
    "prose",
    "rate",
    "score",
    "seconds",
    "signed",
    "span",
)

# The EEG gets what the patients' pages leave of the file, in bytes, but no less than a floor.
_FILE, _PAGE, _LEAST_EEG = 19e6, 17e3, 3e6


def write_report(results: Results | Study, path: str | os.PathLike[str]) -> None:
    """Write `results` as one HTML file that needs no network. Its tables need no script.

    The file holds the EEG of `results.examples`, and is replaced only once it is complete.

    Parameters
    ----------
    results : Results or Study
        From a run, or from `read_results` or `read_study`. A study's page links to the report of
        each arm that has one in its own folder beside `path`.
    path : path-like
        The file to write, for its owner alone. Missing folders are made. Only a report is replaced.
    """
    target = Path(path)
    require_replaceable(target, "report", is_report)
    if isinstance(results, Study):
        template, contents = "study.html", _study_contents(results, target.parent)
    else:
        template, contents = "report.html", _run_contents(results, target.parent.resolve())
    target.parent.mkdir(parents=True, exist_ok=True)
    # A file name that is not valid Unicode must not cost the whole report.
    with (
        atomic_path(target, private=True) as scratch,
        scratch.open("w", encoding="utf-8", errors="replace", newline="\n") as page,
    ):
        page.writelines(environment().get_template(template).generate(contents))


def _run_contents(results: Results, folder: Path) -> dict[str, Any]:
    cohort, schemes, models = describe_cohort(results), list_schemes(results), model_names(results)
    models = list(dict.fromkeys([*models, *(name for each in schemes for name in each.failed)]))
    n_pages = len(cohort.tested) * len(models) * len(schemes)
    excerpts = pack_excerpts(results.examples, max(_FILE - _PAGE * n_pages, _LEAST_EEG))
    numbers = {key: number for number, key in enumerate(excerpts)}
    width = 3.5 if len(schemes) > 2 else 4.4
    in_study = written_by_a_run(folder.parent / STUDY_SETTINGS)
    return {
        "run": results.provenance,
        "arm": results.provenance.arm_name or folder.name * in_study,
        "in_study": in_study,
        "subgroups": list_subgroups(results),
        "n_examples": sum(excerpt_key(example) in excerpts for example in results.examples),
        "cohort": cohort,
        "metrics": _metrics.metrics_of(results.provenance),
        "models": models,
        "schemes": schemes,
        "plots": [leading_plot(results, s, f"plot-{n}", width) for n, s in enumerate(schemes)],
        "summaries": rows(results.summary),
        "selections": rows(results.patients) if "pairs" in results.patients else [],
        "leakage": rows(results.leakage),
        "folds": grouped(rows(results.folds), "model", "cv"),
        "pages": PatientPages(results, models, schemes, numbers),
        "excerpts": list(excerpts.values()),
        "scripts": _scripts() if schemes else {},
    }


def _study_contents(study: Study, folder: Path) -> dict[str, Any]:
    if not study:
        raise InputError("This study has no arms, so there is nothing to report.")
    runs = {name: arm.provenance for name, arm in study.items()}
    return {
        "run": next(iter(runs.values())),
        "runs": runs,
        "cohorts": {name: describe_cohort(arm) for name, arm in study.items()},
        "metrics": {k: v for run in runs.values() for k, v in _metrics.metrics_of(run).items()},
        "axes": study_axes(study),
        "arms": rows(study.arms),
        "linked": {name for name in study if name and (folder / name / REPORT).is_file()},
        "schemes": list_study_schemes(study),
        "selections": {
            name: rows(arm.patients) for name, arm in study.items() if "pairs" in arm.patients
        },
        "scripts": {},
    }


def _scripts() -> dict[str, str]:
    """The page's modules, by the digests under which its security policy lets them run."""
    pages, traces, viewer = (
        files("eegclf").joinpath(name).read_text("utf-8")
        for name in ("report/static/pages.js", "report/static/traces.js", "review/static/viewer.js")
    )
    # One file has nowhere to import from: the viewer stands first, and its user in a block.
    joined = viewer + "{\n" + re.sub(r'^import [^;]+ from "[^"]+";', "", traces, flags=re.M) + "}"
    return {
        base64.b64encode(hashlib.sha256(source.encode()).digest()).decode(): source
        for source in (pages, joined)
    }


@cache
def environment() -> Environment:
    jinja = Environment(
        loader=PackageLoader("eegclf.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (count, elapsed, encoded, grouped, scheme_title, setting_text)
    jinja.filters |= {name: getattr(_formatting, name) for name in _FORMATS}
    jinja.filters |= {function.__name__: function for function in filters}
    jinja.tests["known"] = pd.notna
    jinja.globals |= {
        "ELECTRODES": ELECTRODES,
        "SCHEME_MEANINGS": SCHEME_MEANINGS,
        "SENSITIVITIES_AT_RATES": [f"sensitivity_at_{rate}" for rate in RATES],
        "SETTING_LABELS": SETTING_LABELS,
        "SIGNIFICANCE": SIGNIFICANCE,
        "UNUSABLE": UNUSABLE,
        "address": address,
        "box": _plots,
        "rules": _metrics,
    }
    return jinja
