"""A result folder as material for a paper: its figures, its tables and its methods."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

from eegclf import viz
from eegclf._core.files import PathLike, require_writable
from eegclf._core.messages import Notify, Progress, elapsed, ignore, silent, some
from eegclf._core.outputs import Outputs
from eegclf.errors import InputError
from eegclf.report._export_tables import run_tables, study_tables
from eegclf.report._markup import latex_table, markdown, markdown_table
from eegclf.report._methods import failed_models, methods_text, notes_text, read_settings
from eegclf.results import Example, Results, Study, read_results, read_study
from eegclf.results._io import EXPERIMENT, STUDY_SETTINGS
from eegclf.results._study import is_study
from eegclf.viz._ablation import SETTING_LABELS, ablation_metrics, study_axes
from eegclf.viz._kinds import available_plots
from eegclf.viz._render import COLUMN, to_pdf, to_svg
from eegclf.viz._selection import METRIC_LABELS, cautions, hardest_first, scheme_title, schemes
from eegclf.viz._style import undrawable
from eegclf.viz._subgroups import subgroup_metrics

_METRICS = ("auc", "event_sensitivity", "false_alarms_per_day")
_LONGEST_NAME = 80
_BEYOND_PDFLATEX = re.compile(r"[^\x00-\u017f]")


@dataclass(frozen=True)
class _Figure:
    name: str
    caption: str
    draw: Callable[..., object]
    columns: int = 1


def export_results(
    folder: PathLike,
    out: PathLike,
    *,
    overwrite: bool = False,
    progress: Progress = silent,
    notify: Notify = ignore,
) -> list[Path]:
    """Write a run's or a study's figures, tables and methods, ready for a paper.

    Figures are SVG and PDF, 3.5 inches wide, or 7 for timelines and EEG; `captions.md` describes
    them. Tables are LaTeX and Markdown. `methods.md` has the caveats and references too.

    Parameters
    ----------
    folder : path-like
        What a run wrote. A study's folder gives the figures and tables that join its arms, and an
        arm's folder that arm's own.
    out : path-like
        The folder to write in. It is made if it is missing, and other files in it are left alone.
    overwrite : bool, default=False
        Replace files of the same names; any that is not as eegclf wrote it is kept as
        `NAME.kept-1`. Otherwise nothing is written if one of those differs.
    progress : callable, default=silent
        Called with a task, the figures drawn, and the figures in all.
    notify : callable, default=ignore
        Called with each remark.

    Returns
    -------
    list of Path
        The files, `methods.md` first.

    Examples
    --------
    >>> import eegclf
    >>> experiment = eegclf.Experiment(data="eeg", models="svm-rbf", cv="cross-patient", out="out")
    >>> results = eegclf.run(experiment, jobs=1)
    >>> export_results("out", "paper")[0].name
    'methods.md'
    """
    folder, out = Path(folder), Path(out)
    require_writable(out)
    source = read_study(folder) if is_study(folder) else read_results(folder)
    if isinstance(source, Study):
        runs, settings = list(source.values()), read_settings(folder / STUDY_SETTINGS)
        tables, figures = study_tables(source), list(_study_figures(source))
    else:
        runs, settings = [source], read_settings(folder / EXPERIMENT)
        tables, figures = run_tables(source), list(_run_figures(source, notify))

    marks = cautions(runs).strip(" ()")
    caution = " ".join(filter(None, [marks and f"Data: {marks}.", failed_models(runs)]))
    texts, figures = {"methods.md": methods_text(source, settings)}, _with_file_names(figures)
    if notes := notes_text(source):
        texts["notes.md"] = notes
    for table in (table for table in tables if table.rows):
        table = replace(
            table, name=_plain(table.name), caption=f"{table.caption} {caution}".strip()
        )
        texts[f"{table.name}.tex"] = latex_table(table)
        texts[f"{table.name}.md"] = markdown_table(table)
    captions = (f"- `{figure.name}`: {markdown(figure.caption)}\n" for figure in figures)
    texts["captions.md"] = f"# Figures\n\n{''.join(captions)}\n{markdown(caution)}".strip() + "\n"
    files = {out / name: text.encode() for name, text in texts.items()}
    _check_free(files, overwrite)  # Before the slow part, too.
    for done, figure in enumerate(figures, 1):
        width = figure.columns * COLUMN
        svg = to_svg(figure.draw, "figure", label=figure.caption, width=width)
        files[out / f"{figure.name}.svg"] = svg.encode()
        files[out / f"{figure.name}.pdf"] = to_pdf(figure.draw, width=width)
        progress("Drawing figures", done, len(figures))
    _check_free(files, overwrite)
    outputs = Outputs(out, "paper", set_aside=True, notify=notify)
    outputs.write({path.name: content for path, content in files.items()}, prune=False)
    _remark_on_letters(texts, notify)
    return list(files)


def _check_free(files: dict[Path, bytes], overwrite: bool) -> None:
    """Raise InputError if writing would lose something."""
    present = [path for path in files if os.path.lexists(path)]
    if folders := [path for path in present if path.is_dir()]:
        raise InputError(f"{folders[0]} is a folder, where a file is to go. Choose another `out=`.")
    taken = [path for path in present if not path.is_file() or path.read_bytes() != files[path]]
    if taken and not overwrite:
        raise InputError(
            f"{taken[0].parent} already has {some(path.name for path in taken)}, with other "
            "contents. Choose another folder, or replace them with `overwrite=True`."
        )


def _remark_on_letters(texts: dict[str, str], notify: Notify) -> None:
    tables = "".join(text for name, text in texts.items() if name.endswith(".tex"))
    if letters := dict.fromkeys(_BEYOND_PDFLATEX.findall(tables)):
        notify(f"Note: names have letters ({some(letters)}) that need XeLaTeX or LuaLaTeX.")
    if missing := undrawable("".join(letters)):
        notify(f"Note: no installed font has {some(missing)}, so the PDFs show boxes for them.")


def _plain(name: str) -> str:
    """A name that is safe for any file system, and in LaTeX."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower())[:_LONGEST_NAME].strip("-")


def _with_file_names(figures: list[_Figure]) -> list[_Figure]:
    named: dict[str, _Figure] = {}
    for figure in figures:
        name, number = _plain(figure.name), 1
        while name in named:
            name = f"{_plain(figure.name)}-{(number := number + 1)}"
        named[name] = replace(figure, name=name)
    return list(named.values())


def _run_figures(results: Results, notify: Notify) -> Iterator[_Figure]:
    for cv in schemes(results):
        kinds, scheme = available_plots(results, cv), scheme_title(cv)
        summary = results.summary[results.summary["cv"] == cv]
        if "tradeoff" in kinds:
            caption = (
                f"{scheme}: event sensitivity against false alarms a day, as the mean over "
                "patients. Curves hold every patient to each rate, in hindsight; markers are the "
                "means at the thresholds that each model used, and can lie above them."
            )
            yield _Figure(f"tradeoff-{cv}", caption, partial(viz.plot_tradeoff, results, cv=cv))
        if "roc" in kinds:
            caption = f"{scheme}: the mean of the patients' ROC curves of windows. " + (
                "Each is the mean over classes, one against the rest."
                if results.provenance.classes
                else "Markers show the classifier's own threshold."
            )
            yield _Figure(f"roc-{cv}", caption, partial(viz.plot_roc, results, cv=cv))
        for metric in summary.dropna(axis=1, how="all").columns.intersection(list(_METRICS)):
            caption = f"{scheme}: {METRIC_LABELS[metric]} of each patient, and the means."
            draw = partial(viz.plot_patients, results, metric, cv=cv)
            yield _Figure(f"patients-{metric}-{cv}", caption, draw)
        yield from _subgroup_figures(results, cv)
        # The model with the highest mean AUC comes first.
        models = list(summary.sort_values("auc", ascending=False, kind="stable")["model"])
        for model in models if "confusion" in kinds else ():
            caption = f"{scheme}: the windows of all patients, by true class and that of {model}."
            draw = partial(viz.plot_confusion, results, model, cv=cv)
            yield _Figure(f"confusion-{cv}-{model}", caption, draw)
        if "timeline" in kinds:
            caption = f"{scheme}: the scores of {models[0]} for the first tested patient."
            draw = partial(viz.plot_timeline, results, model=models[0], cv=cv)
            yield _Figure(f"timeline-{cv}", caption, draw, columns=2)
    if examples := _chosen_examples(results):
        if not results.provenance.simulated:
            notify("Note: the figures traces-* show patients' EEG. Share them as you would that.")
        for example in examples:
            traces, *maps = _example_figures(example)
            # Result format 1 does not say which of its maps are noise.
            yield from [traces, *maps] if results.provenance.format_version > 1 else [traces]
    for example in results.examples:
        if (why := example.explanation) and why.warping:
            caption = f"{_about(example)}, aligned by DTW with the training window that did most."
            yield _Figure("alignment", caption, partial(viz.plot_alignment, why))
            break


def _subgroup_figures(results: Results, cv: str, arm: str = "") -> Iterator[_Figure]:
    for by in dict.fromkeys(results.subgroups.get("by", ())):
        for metric in subgroup_metrics(results, by, cv):
            caption = (
                f"{scheme_title(cv)}{arm and f', arm {arm}'}: {METRIC_LABELS[metric]} by {by}, as "
                "the mean over each group's n patients, with 95% confidence intervals."
            )
            draw = partial(viz.plot_subgroups, results, metric, by=by, cv=cv)
            yield _Figure(f"subgroups-{by}-{metric}-{cv}-{arm}", caption, draw)


def _chosen_examples(results: Results) -> list[Example]:
    """One of each kind, from the hardest scheme and its best model; one with a map if possible."""
    aucs = results.summary.set_index(["model", "cv"])["auc"].fillna(0)
    order = schemes(results)
    chosen: dict[str, Example] = {}

    def rank(example: Example) -> tuple[int, float, bool]:
        return order.index(example.cv), -aucs[example.model, example.cv], not _has_map(example)

    for example in sorted(results.examples, key=rank):
        chosen.setdefault(example.kind, example)
    return list(chosen.values())


def _has_map(example: Example) -> bool:
    why = example.explanation
    return why is not None and why.localised and any(why.contributions)


def _about(example: Example) -> str:
    return (
        f"The window at {elapsed(example.start)} of {example.file} ({example.kind}; "
        f"{example.model}, {example.cv})"
    )


def _example_figures(example: Example) -> Iterator[_Figure]:
    caption = f"{_about(example)}, shaded. Filtered to 0.5-70 Hz, with notches at 50 and 60 Hz."
    yield _Figure(f"traces-{example.kind}", caption, partial(viz.plot_traces, example), columns=2)
    if example.explanation and _has_map(example):
        caption = f"{_about(example)}: each channel's share of the evidence, which is no focus."
        draw = partial(viz.plot_head_map, example.explanation)
        yield _Figure(f"head-map-{example.kind}", caption, draw)


def _study_figures(study: Study) -> Iterator[_Figure]:
    axes = study_axes(study)
    for name, arm in study.items():
        yield from (one for cv in schemes(arm) for one in _subgroup_figures(arm, cv, name))
    for cv, axis in product(hardest_first(study.summary["cv"]), axes):
        # Cohorts share no patients, so none can stand for the others.
        apart = "cohort" in axes and axis != "cohort"
        for at in [{"cohort": name} for name in study.arms["cohort"].unique()] if apart else [{}]:
            for metric in ablation_metrics(study, axis, cv, at):
                caption = (
                    f"{scheme_title(cv)}: {METRIC_LABELS[metric]} by "
                    f"{SETTING_LABELS[axis].lower()}, as the mean over the patients whom all "
                    "arms of a cohort share, with 95% confidence intervals."
                )
                draw = partial(viz.plot_ablation, study, metric, axis=axis, at=at, cv=cv)
                yield _Figure("-".join(["ablation", axis, metric, cv, *at.values()]), caption, draw)
