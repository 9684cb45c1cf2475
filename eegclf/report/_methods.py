"""A paper's methods section, from the settings, counts and versions that the runs recorded."""

import math
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations
from pathlib import Path

import pandas as pd
from pydantic import BaseModel

from eegclf._core.messages import count, listed, some
from eegclf._core.metrics import LEAST_WINDOWS
from eegclf.datasets._databases import CITATIONS
from eegclf.errors import InputError
from eegclf.evaluation import WithinPatient
from eegclf.evaluation._metrics import coverage_notes, rate_caution
from eegclf.evaluation._statistics import fewest_patients
from eegclf.recordings import PAIRS
from eegclf.report._cohort import describe_cohort
from eegclf.report._formatting import prose, span
from eegclf.report._markup import markdown
from eegclf.results import Results, Study
from eegclf.results._io import written_by_a_run
from eegclf.results._results import TRANSFER, fold_notes, is_tested, partly_calibrated
from eegclf.viz._ablation import SETTING_LABELS, setting_text, study_axes
from eegclf.viz._selection import hardest_first, scheme_title
from eegclf.windows._labels import PHASE_REACH
from eegclf.windows._usability import UNUSABLE

Runs = Sequence[Results]

_ARMS = {
    "cohort": "in cohort {}",
    "pairs": "for the choice “{}”",
    "window": "with windows of {} s",
    "step": "with a step of {} s",
    "train_size": "at a cap of {}",
}
_SCHEMES = {
    "cross-patient": "each patient was tested by a model of other patients only",
    "within-patient": "the sessions, or blocks of an only session, were tested by models of the "
    "same patient's other EEG, without the windows within {guard:g} s of them",
    "forward": "the sessions, or blocks of an only session, were tested by models of the "
    "same patient's earlier EEG, without the windows within {guard:g} s of them",
    TRANSFER: "models were trained on one cohort and tested on the other",
}
_OUTCOMES = {
    "auc": "the ROC AUC of windows",
    "event_sensitivity": "event sensitivity",
    "false_alarms_per_day": "false alarms per 24 h of scored EEG",
    "event_f1": "event F1",
    "latency_s": "the latency from the onset to the end of the first alarming window",
}
# A copy in another layout, such as SzCORE's, keeps the database's names for its patients.
_PATIENT_NAMES = {"CHB-MIT": r"(.*\W)?chb\d\d", "Siena": r"(.*\W)?PN\d\d"}
_SZCORE = (
    "Dan, J. et al. (2024). SzCORE: Seizure Community Open-Source Research Evaluation framework "
    "for the validation of electroencephalography-based automated seizure detection algorithms. "
    "Epilepsia. doi:10.1111/epi.18113"
)


class RunSettings(BaseModel):
    """What the text needs of the experiment file that a run leaves in its folder."""

    train_size: int | list[int]
    seeds: list[int]
    smoothing: int
    merge_gap: float
    background: float | None = None
    best_pairs: int | None = None


def read_settings(path: Path) -> RunSettings | None:
    """The settings in the file, or None if no run wrote one."""
    if not written_by_a_run(path):
        return None
    try:
        return RunSettings.model_validate(tomllib.loads(path.read_bytes().decode()))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged, so the methods would be wrong. Restore it, or remove it to leave "
            "the run's settings out of the text."
        ) from error


def methods_text(source: Results | Study, settings: RunSettings | None) -> str:
    """Markdown: the methods, their caveats, and what to cite."""
    runs = list(source.values()) if isinstance(source, Study) else [source]
    alarms = not runs[0].provenance.classes
    paragraphs = [
        [*(text for run in runs for text in _data(run)), *_windows(source, runs)],
        [*_models(source, runs, settings)],
        [*_schemes(source, runs), *(_alarms(runs, settings) if alarms else ())],
        [*_statistics(source, runs), *map(_software, runs)],
    ]
    caveats = list(_named(source, _caveats))
    tests = source.comparisons
    if isinstance(source, Study) and len(tests) and tests["patients"].max() < fewest_patients(1):
        caveats.append(
            "The patients are too few for any difference between arms to be significant."
        )
    if settings is None:
        caveats.append(
            "The result folder has no record of the seeds, the cap on training windows or "
            "other settings, so the text leaves them out."
        )
    databases = {name: None for run in runs for name in _databases(run)}
    references = [text for name in databases for text in CITATIONS[name]] + [_SZCORE] * alarms
    blocks = ["# Methods", *(markdown(" ".join(dict.fromkeys(own))) for own in paragraphs)]
    for title, items in (("Caveats", caveats), ("References", references)):
        if items:
            blocks += [f"## {title}", "\n".join(f"- {markdown(t)}" for t in dict.fromkeys(items))]
    return "\n\n".join(blocks) + "\n"


def _listed(words: Iterable[object], last: str = "and") -> str:
    return listed((one if isinstance(one, str) else setting_text(one) for one in words), last)


def _range(values: Iterable[float]) -> str:
    known = list(values)
    return _listed([int(min(known)), int(max(known))], "to") if known else ""


def _by_arm(source: Results | Study, describe: Callable[[Results], str]) -> str:
    """One text if all arms share it. Otherwise each, with the fewest settings that it goes by."""
    if not isinstance(source, Study):
        return describe(source)
    texts = {name: text for name, run in source.items() if (text := describe(run))}
    if len(set(texts.values())) < 2:
        return next(iter(texts.values()), "")
    arms = source.arms.set_index("part").to_dict("index")
    for size in range(1, len(source.axes) + 1):
        for axes in combinations(source.axes, size):
            places = {
                name: " ".join(_ARMS[axis].format(setting_text(arms[name][axis])) for axis in axes)
                for name in texts
            }
            said = dict.fromkeys((text, places[name]) for name, text in texts.items())
            if len(said) == len(set(places.values())):
                return _one_by_one([f"{text} {place}" for text, place in said])
    return _one_by_one([f"{text} in arm {name}" for name, text in texts.items()])


def _one_by_one(parts: Sequence[str]) -> str:
    *others, final = parts
    if any(", " in part for part in parts):
        return f"{'; '.join(others)}; and {final}"
    return f"{', '.join(others)} and {final}"


def _databases(results: Results) -> dict[str, bool]:
    """The public databases in the run, each with whether its own layout vouches for it."""
    layouts, patients = " ".join(results.provenance.layouts.values()), results.recordings["patient"]
    named = [name for name, ids in _PATIENT_NAMES.items() if patients.str.fullmatch(ids).any()]
    return {name: name in layouts for name in CITATIONS if name in layouts or name in named}


def _data(results: Results) -> Iterator[str]:
    run, tested = results.provenance, is_tested(results)
    if run.simulated:
        yield "Some or all of the EEG was simulated."
    whose = f" of cohort {cohort}" if (cohort := run.arm.get("cohort")) else ""
    sides = {"data": results.recordings}
    if not tested.all():
        sides = {"training data": results.recordings[~tested]}
        sides["test data"] = results.recordings[tested]
    seizures = describe_cohort(results).test_side.seizures
    for side, own in sides.items():
        if "seizures" in own:  # Result format 1 has only the seizures that were tested.
            seizures = own["seizures"].sum()
        people = count(own["patient"].nunique(), "patient" if run.grouped else "group")
        events = (
            f", with {count(seizures, 'seizure')}"
            if seizures and ("seizures" in own or "train" not in side)
            else ""
        )
        hours = span(own["recorded_s"].sum() / 3600)
        datasets = _listed(map(str, own["dataset"]))
        yield (
            f"The {side}{whose}{f' ({datasets})' * (datasets != cohort)} were {hours} "
            f"of EEG in {count(len(own), 'recording')} of {people}{events}, sampled at "
            f"{_listed(sorted(own['sfreq']), 'or')} Hz."
        )
    cited = [
        f"the {name} database ({author}, {year})"
        for name in _databases(results)
        for author, year in re.findall(r"^(\w+).*?\((\d{4})\)", CITATIONS[name][0])
    ]
    if cited:
        yield f"Recordings{whose} came from {' and '.join(cited)}."


def _channels(results: Results) -> str:
    pairs = results.provenance.pairs
    if pairs == PAIRS:
        return f"the {len(PAIRS)} pairs of the longitudinal bipolar montage"
    noun = "bipolar pair" if set(pairs) <= set(PAIRS) else "channel"
    return f"{count(len(pairs), noun)} ({', '.join(pairs)})"


def _window_counts(results: Results) -> str:
    def counted(recordings: pd.DataFrame) -> str:
        totals = recordings[["windows", "seizure_windows", "unusable_windows"]].sum()
        windows, seizure, unusable = totals
        kinds = [f"{count(seizure)} seizure"] * (results.provenance.task != "classes")
        kinds += [f"{count(unusable)} unusable"] if unusable else []
        return count(windows, "window") + (f" ({', '.join(kinds)})" if kinds else "")

    recordings, tested = results.recordings, is_tested(results)
    if tested.all():
        return counted(recordings)
    return f"{counted(recordings[~tested])} to train on and {counted(recordings[tested])} to test"


def _windows(source: Results | Study, runs: Runs) -> Iterator[str]:
    first = runs[0].provenance
    yield f"We used {_by_arm(source, _channels)}."
    window, step = (
        _listed((getattr(run.provenance, name) for run in runs), "or")
        for name in ("window", "step")
    )
    if "arrays" in first.layouts.values():
        yield f"The EEG came as windows of {window} s, each with its label."
    else:
        apart = all(run.provenance.window == run.provenance.step for run in runs)
        spacing = "without overlap" if apart else f"one every {step} s"
        yield f"The EEG was cut into windows of {window} s, {spacing}."
        yield "A window counted as seizure when at least half of it lay in one."
    yield f"There were {_by_arm(source, _window_counts)}."
    if any(run.recordings["unusable_windows"].any() for run in runs):
        yield f"Unusable windows ({UNUSABLE}) got no score."
    if first.classes:
        classes = _listed(name for run in runs for name in run.provenance.classes)
        how = "one-versus-one" if first.multiclass == "ovo" else "one-versus-all"
        yield f"The classes were {classes}, and were told apart {how}."
    if first.task == "phase":
        yield (
            f"Pre-seizure and post-seizure windows were those within {PHASE_REACH / 60:g} minutes "
            "before and after a seizure."
        )


def _models(source: Results | Study, runs: Runs, settings: RunSettings | None) -> Iterator[str]:
    models = {
        name: run.provenance.parameters.get(name, text)
        for run in runs
        for name, text in run.provenance.models.items()
    }
    yield f"We evaluated {count(len(models), 'model')}."
    for text in dict.fromkeys(models.values()):
        names = [f"“{name}”" for name in models if models[name] == text]
        who = f"Model{'s' * (len(names) > 1)} {_listed(names)}"
        # A capital stays where it starts an abbreviation.
        text = text[0].lower() + text[1:] if re.match(r"[A-Z][a-z]+\b", text) else text
        yield f"{who} used {text}." if text else f"{who} came from our own code."
    if sizes := _by_arm(source, lambda run: _range(run.folds.get("train_windows", ()))):
        yield f"The number of training windows in a fold was {sizes}."
    if settings:
        caps = (
            settings.train_size if isinstance(settings.train_size, list) else [settings.train_size]
        )
        seeds = f"seed{'s' * (len(settings.seeds) > 1)} {_listed(map(str, settings.seeds))}"
        shares = (
            "with even shares for the classes"
            if runs[0].provenance.classes
            else "keeping seizure windows until they filled half of the sample"
        )
        yield (
            f"Where more than {_listed(caps, 'or')} were available, that many were drawn at "
            f"random from all training patients in turn, {shares} ({seeds})."
        )
        if settings.best_pairs:
            yield (
                f"Each fold chose {count(settings.best_pairs, 'pair')} on its training windows, by "
                "forward selection on band energies."
            )
    folds = pd.concat([run.folds for run in runs])
    if "parameters" in folds and len(tuned := folds.loc[folds["parameters"] > "", "model"]):
        yield (
            f"The parameters of {_listed(tuned)} were tuned for ROC AUC by an inner "
            "cross-validation of each fold's training windows."
        )


def _schemes(source: Results | Study, runs: Runs) -> Iterator[str]:
    for cv in hardest_first(cv for run in runs for cv in run.summary["cv"]):

        def n_folds(run: Results, cv: str = cv) -> str:
            number = run.predictions.loc[run.predictions["cv"] == cv, "fold"].nunique()
            return count(number, "fold") if number else ""

        how = _SCHEMES.get(cv, "folds of the user's own were used")
        scheme = f"{scheme_title(cv)} ({_by_arm(source, n_folds)})"
        scheme = "In the transfer" if cv == TRANSFER else scheme
        yield f"{scheme}, {how.format(guard=WithinPatient().guard)}."
    yield "Everything that was learned from data was learned on a fold's training side alone."
    if any(len(run.leakage) for run in runs):
        yield "As an audit of leakage, the AUC was also computed under folds of shuffled windows."


def _alarms(runs: Runs, settings: RunSettings | None) -> Iterator[str]:
    if settings:
        yield from _alarm_rule(runs, settings)
    folds = pd.concat([run.folds for run in runs]).reindex(columns=["false_alarms_target"])
    targets = folds["false_alarms_target"].dropna()
    if len(targets):
        where = (
            "every fit" if len(targets) == len(folds) else f"{len(targets)} of {len(folds)} fits"
        )
        yield (
            f"In {where}, the alarm threshold was set for {_listed(targets, 'or')} false alarms a "
            "day on training EEG that was scored out of fold."
        )
    if len(targets) < len(folds):
        yield f"{'The others' if len(targets) else 'All fits'} kept the classifier's own threshold."
    yield (
        "Events were scored by the rules of SzCORE (Dan et al., 2024): a seizure counted as caught "
        "if an alarm fell between 30 s before its onset and 60 s after its end, and any other "
        "alarm was false. Events under 90 s apart were joined, and those over 300 s split."
    )


def _alarm_rule(runs: Runs, settings: RunSettings) -> Iterator[str]:
    own = f"the mean of the last {settings.smoothing} scores"
    yield (
        f"A window raised an alarm when {own if settings.smoothing > 1 else 'its score'} exceeded "
        f"the threshold, and alarms under {settings.merge_gap:g} s apart were merged."
    )
    corrected = "scores were first corrected by the running median of the recording's"
    if settings.background:
        yield f"For that, {corrected} last {settings.background:g} minutes."
    elif settings.background is None and settings.smoothing > 1:
        yield f"Where a model asks for it, {corrected} past."
    elif settings.background is None:
        # Without smoothing, only a model's own background sets the two columns apart.
        tables = [run.predictions for run in runs if "judged" in run.predictions]
        moved = (table[(table["judged"] - table["score"]).abs() > 1e-6] for table in tables)
        models = [model for table in moved for model in table["model"].unique()]
        if models:
            yield f"For {_listed(models)}, {corrected} past."


def _statistics(source: Results | Study, runs: Runs) -> Iterator[str]:
    summary = pd.concat([run.summary for run in runs]).dropna(axis="columns", how="all")
    reported = [words for name, words in _OUTCOMES.items() if name in summary]
    if reported and not runs[0].provenance.classes:
        yield f"We report {_listed(reported)}."
    yield (
        "Metrics were computed for each patient and then averaged, with Student's 95% confidence "
        f"intervals; a patient needed {LEAST_WINDOWS} scored windows of each class to enter the "
        "means of window metrics."
    )
    if runs[0].provenance.classes:
        yield "Macro AUC and recall are means over a patient's classes, each against the rest."
    else:
        rated = "false_alarms_per_day" in summary
        yield (
            "The interval of event sensitivity was widened to include the Clopper-Pearson interval "
            "of the pooled counts"
            f"{', and that of false alarms to include the exact Poisson one' * rated}."
        )
    if isinstance(source, Study):
        varied = _listed(
            SETTING_LABELS[axis].lower().removesuffix(" (s)") for axis in study_axes(source)
        )
        yield (
            f"The study had {count(len(source), 'arm')}, which differed in {varied}; its means "
            "cover the patients whom all arms of a cohort share."
        )
    if by := list(_groupings(runs)):
        yield (
            f"The same predictions were also summarised by {_listed(by)}, without refitting or "
            "tests between groups."
        )
    if len(source.comparisons):
        yield (
            f"{'Arms' if isinstance(source, Study) else 'Models'} were compared in pairs by "
            "Wilcoxon's two-sided signed-rank test over patients, with Holm's correction within "
            "each scheme and metric."
        )


def _groupings(runs: Runs) -> Iterator[str]:
    """Such as "age (<12, 12 to <18, missing)"."""
    tables = [run.subgroups for run in runs if len(run.subgroups)]
    for by, own in pd.concat(tables).groupby("by", sort=False, observed=True) if tables else ():
        yield f"{re.sub(r':[-0-9., ]+$', '', str(by))} ({some(own['group'].unique(), most=8)})"


def _software(results: Results) -> str:
    versions = [f"{name} {version}" for name, version in results.provenance.versions.items()]
    return f"The analysis ran on {_listed(versions or ['eegclf'])}."


def _named(source: Results | Study, texts: Callable[[Results], Iterable[str]]) -> Iterator[str]:
    """Each of the `texts` once. One that only some arms have says which."""
    if not isinstance(source, Study):
        yield from map(prose, dict.fromkeys(texts(source)))
        return
    arms: dict[str, list[str]] = {}
    for name, run in source.items():
        for text in dict.fromkeys(texts(run)):
            arms.setdefault(prose(text), []).append(name)
    for text, own in arms.items():
        # Whole cohorts go by their own names.
        cohorts = source.arms.set_index("part")["cohort"]
        whole = cohorts.isin(cohorts[own]).sum() == len(own)
        where = f"cohort {_listed(cohorts[own])}" if whole else _listed(own)
        yield text if len(own) == len(source) else f"In {where}: {text}"


def _caveats(results: Results) -> Iterator[str]:
    run, cohort = results.provenance, describe_cohort(results)
    if run.simulated:
        yield "Simulated EEG says nothing about real patients."
    if not run.grouped:
        yield (
            "The data do not say which recordings come from one person, so a model may have been "
            "tested on someone whom it had seen. The figures are optimistic."
        )
    if cohort.has_excerpts:
        yield (
            "Tested recordings include clips or excerpts. Those can rank models, but cannot show "
            "false alarms a day or latency, and the figures are not comparable with published ones."
        )
    for name, vouched in _databases(results).items():
        if not vouched:
            yield f"The {name} database was recognised by its patients' names alone."
    for cv in hardest_first(results.summary["cv"]):
        if cv in ("within-patient", "forward"):
            yield f"{scheme_title(cv)}: these figures do not carry over to a new patient."
        own = results.patients[results.patients["cv"] == cv]
        if run.classes:
            continue
        own = own[own["model"] == own["model"].iloc[0]]
        if text := rate_caution(own, pooled=False):
            yield text
        if unscored := own["unscored_seizures"].sum():
            why = "had no tested, usable window" if cohort.lost_are_unscored else "was not tested"
            yield (
                f"{scheme_title(cv)}: the EEG of {count(unscored, 'seizure')} {why}. "
                "Such a seizure counted as neither caught nor missed."
            )
    n_models = results.summary["model"].nunique()
    if len(cohort.tested) < (fewest := fewest_patients(math.comb(n_models, 2))):
        tests = f", and no difference between models can be significant: that takes {fewest}"
        yield (
            f"With {count(len(cohort.tested), 'tested patient')}, intervals are wide"
            f"{tests * (n_models > 1)}."
        )
    if n_models > 1:
        yield "The best of several models is chosen on the test data, which flatters its figures."
    if failed := failed_models([results]):
        yield failed
    if skipped := dict.fromkeys(entry.file for entry in run.skipped_files):
        files = count(len(skipped), "unusable file")
        yield f"We left out {files} ({some(skipped)}), seizures included."
    if set(run.pairs) < set(PAIRS) and run.arm.get("pairs", "all") == "all":
        unused = _listed(pair for pair in PAIRS if pair not in run.pairs)
        yield f"Of the longitudinal bipolar montage, the analysis left out {unused}."
    if "pre-seizure" in run.classes:
        yield "Telling pre-seizure windows from other EEG is not a validated forecast."
    if run.classes:
        yield from filter(None, results.summary["note"].dropna())
        return
    for _, own in results.patients.groupby(["model", "cv"], sort=False, observed=True):
        yield from coverage_notes(own)
    yield from _threshold_caveats(results)


def _threshold_caveats(results: Results) -> Iterator[str]:
    folds = results.folds.reindex(columns=["false_alarms_target", "calibration_hours"])
    targets, hours = folds["false_alarms_target"], folds["calibration_hours"]
    if targets.isna().all():
        yield "No alarm threshold was set for a target rate of false alarms."
    for *_, n_set, n_folds in partly_calibrated(results):
        yield f"The threshold was set for the target in only {n_set} of {n_folds} folds."
    if ((targets > 0) & (targets * hours < 24 - 1e-9)).any():
        yield (
            "Some training EEG was too short to measure the target rate of false alarms, so the "
            "threshold was the lowest that raised none in it."
        )


def notes_text(source: Results | Study) -> str:
    """Markdown: what the runs told their user, which is not written for print. May be empty."""
    notes = list(_named(source, lambda run: [*run.provenance.notes, *fold_notes(run)["note"]]))
    items = "".join(f"- {markdown(note)}\n" for note in notes)
    return items and f"# Notes\n\nCheck whether the paper should mention any of these.\n\n{items}"


def failed_models(runs: Runs) -> str:
    """A sentence on the models that have no figures, if there are any."""
    failed = [f"{f.model} ({f.cv})" for run in runs for f in run.provenance.failures]
    return f"These failed with an error, and were left out: {_listed(failed)}." if failed else ""
