"""What the bundled model's recipe does for patients whom it has not met.

    PYTHONPATH=pipelines python benchmarks/new_patients.py DATA [--seed N]

DATA is as for pipelines/train_general.py, whose code trains the models here, and which gives the
bundled model the threshold printed here. docs/model-card.md discusses the figures.
"""

import argparse
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import train_general as recipe
from scipy import signal
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from eegclf.alarms._rule import judge_scores
from eegclf.classifiers._checked_svm import CheckedSVM
from eegclf.evaluation import AlarmRule
from eegclf.features._base import apply_stage
from eegclf.models import preset
from eegclf.recordings import PAIRS
from eegclf.training._compact import disjoint_groups

# A random quarter of each cohort, which had no part in the choice of the recipe.
KEPT_ASIDE = (
    "PN01", "PN11", "adhd-v179", "adhd-v213", "adhd-v254", "adhd-v263", "adhd-v288", "adhd-v8p",
    "alzheimer-009", "alzheimer-011", "alzheimer-019", "alzheimer-021", "alzheimer-025",
    "alzheimer-031", "alzheimer-033", "bissau-control-57", "bissau-control-63", "bissau-control-78",
    "bissau-control-88", "bissau-epilepsy-01", "bissau-epilepsy-17", "bissau-epilepsy-51",
    "bissau-epilepsy-55", "bissau-epilepsy-60", "bissau-epilepsy-66", "bissau-epilepsy-70",
    "bissau-epilepsy-75", "chb01", "chb06", "chb16", "chb22", "control-045", "control-v112",
    "control-v129", "control-v138", "control-v149", "control-v297", "control-v42p", "control-v44p",
    "control-v58p", "control-v60p", "depressed-03", "depressed-06", "depressed-11", "depressed-13",
    "depressed-21", "depressed-32", "frontotemporal-071", "frontotemporal-079",
    "frontotemporal-085", "healthy-04", "healthy-18",
)  # fmt: skip
FEWER_PAIRS = {
    "temporal chains": [pair for pair in PAIRS if "7" in pair or "8" in pair],
    "four pairs": ["F7-T7", "T7-P7", "F8-T8", "T8-P8"],
}
FILTERS = {
    "1.6 Hz high-pass": signal.butter(1, 1.6, "highpass", fs=recipe.RATE, output="sos"),
    "15 Hz low-pass": signal.butter(2, 15, fs=recipe.RATE, output="sos"),
}
SITES = ("chbmit", "siena", "children", "dementia", "depression", "bissau")
LEAD_IN_S = 1200
FALSE_ALARMS = 3


@dataclass(frozen=True)
class Scored:
    """A window table, each window's held-out score, and the rule to apply."""

    table: pd.DataFrame
    scores: np.ndarray
    rule: AlarmRule

    def where(self, chosen: pd.Series | np.ndarray) -> "Scored":
        return Scored(self.table[chosen].reset_index(drop=True), self.scores[chosen], self.rule)

    def alarms(self) -> np.ndarray:
        return judge_scores(self.rule, self.table, self.scores) > self.rule.threshold


def whole_seizures(table: pd.DataFrame) -> pd.Series:
    """The windows of those seizures that fill at least one. A file holds one seizure."""
    return (table["label"] == 1) & (table.groupby("file")["cover"].transform("max") == 1)


def metrics(held_out: Scored) -> dict[str, str]:
    """Seizures caught, false alarms, and the mean AUC of windows that do not overlap."""
    stepped = held_out.where(held_out.table["scored"])
    table, row = stepped.table.assign(alarm=stepped.alarms()), {}
    caught = table[whole_seizures(table)].groupby(["cohort", "file"])["alarm"].any()
    for name, own in [("caught", caught), *caught.groupby("cohort")] if len(caught) else []:
        row[name] = f"{own.sum()} of {len(own)}"
    calm = stepped.where(table["calm"])
    found = Counter(
        file.partition("/")[0] for file in recipe.false_alarms(calm.rule, calm.table, calm.scores)
    )
    row["false alarms"] = f"{found.total()} in {recipe.hours(calm.table):.2f} h"
    row["from"] = ", ".join(f"{cohort} {number}" for cohort, number in found.items())
    aucs = patient_aucs(held_out)
    return row | {"mean AUC": f"{aucs.mean():.3f} ({len(aucs)})" if len(aucs) else ""}


def patient_aucs(held_out: Scored) -> pd.Series:
    table = held_out.table.assign(score=held_out.scores)
    table = table[(disjoint_groups(table) >= 0) & (table["cohort"] != "chbmit-background")]
    patients = [(name, own) for name, own in table.groupby("patient") if own["label"].nunique() > 1]
    return pd.Series(
        {p: roc_auc_score(own["label"], own["score"]) for p, own in patients}, dtype=float
    )


def plain_preset(corpus: recipe.Corpus, name: str) -> Scored:
    """A preset fitted on real windows that do not overlap, in the same folds, at a 10 s step."""
    model, apart = preset(name), disjoint_groups(corpus.table) >= 0
    table = corpus.table[apart].reset_index(drop=True).assign(scored=True)
    features = apply_stage(model.features, corpus.windows[apart], sfreq=recipe.RATE, ch_names=PAIRS)
    folds = recipe.patient_folds(table)
    classifiers = [
        clone(model.classifier).fit(features[folds != fold], table["label"][folds != fold])
        for fold in np.unique(folds)
    ]
    scores = recipe.held_out_scores(table, features, classifiers)
    return Scored(table, scores, recipe.calibrate(table, scores, FALSE_ALARMS, AlarmRule()))


def kept_aside(corpus: recipe.Corpus, examples: recipe.Examples, seed: int) -> Scored:
    """The patients kept aside, with a classifier and a threshold from the others alone."""
    table, features = corpus.table, examples.features[: len(corpus.table)]
    searched, folds = ~table["patient"].isin(KEPT_ASIDE).to_numpy(), recipe.patient_folds(table)
    inner = [recipe.fit(corpus, examples, searched & (folds != n), seed) for n in np.unique(folds)]
    rule = recipe.shipped_rule(corpus, inner, searched)
    scores = recipe.fit(corpus, examples, searched, seed).decision_function(features)
    return Scored(table, scores, rule).where(~searched)


def other_site(
    corpus: recipe.Corpus, examples: recipe.Examples, site: str, seed: int
) -> np.ndarray:
    """Scores of all windows from a classifier that has met no cohort whose name starts so."""
    elsewhere = ~corpus.table["cohort"].str.startswith(site).to_numpy()
    classifier = recipe.fit(corpus, examples, elsewhere, seed)
    return classifier.decision_function(examples.features[: len(corpus.table)])


def rescored(held_out: Scored, windows: np.ndarray, classifiers: list[CheckedSVM]) -> Scored:
    features = recipe.features_of(windows)
    return replace(held_out, scores=recipe.held_out_scores(held_out.table, features, classifiers))


def after_own_calm(held_out: Scored) -> dict[str, str]:
    """Each seizure after its patient's calm windows. They are repeated, so give no daily rate."""
    table = held_out.table.assign(score=held_out.scores, whole=whole_seizures(held_out.table))
    caught, calm_alarms, n_lead_in = [], [], round(LEAD_IN_S / recipe.STEP)
    for _, own in table[table["scored"]].groupby("patient"):
        if not (own["calm"].any() and own["whole"].any()):
            continue
        lead_in = np.resize(own["score"][own["calm"]], n_lead_in)
        for _, seizure in own[own["whole"]].groupby("file"):
            scores = np.concatenate([lead_in, seizure["score"]])
            starts = recipe.STEP * np.arange(len(scores))
            alarms = held_out.rule.alarms(starts, starts + recipe.WINDOW, scores)
            caught.append(alarms[n_lead_in:].any())
        calm_alarms.append(alarms[:n_lead_in])  # The same before each of the patient's seizures.
    return {
        "caught": f"{sum(caught)} of {len(caught)}",
        "calm windows in alarm": f"{np.mean(calm_alarms):.1%}",
        "in the second half": f"{np.mean(np.array(calm_alarms)[:, n_lead_in // 2 :]):.1%}",
    }


def show(title: str, rows: dict[str, dict[str, str]]) -> None:
    table = pd.DataFrame.from_dict(rows, orient="index").reindex(list(rows))
    print(f"\n{title}\n{table.to_string(na_rep='')}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    corpus, seed = recipe.read_corpus(arguments.data), arguments.seed
    table, examples = corpus.table, recipe.make_examples(corpus, seed)
    classifiers = recipe.fit_folds(corpus, examples, seed)
    scores = recipe.held_out_scores(table, examples.features[: len(table)], classifiers)
    held_out = Scored(table, scores, recipe.shipped_rule(corpus, classifiers))
    print(held_out.rule)

    at_three = replace(held_out, rule=recipe.calibrate(table, scores, FALSE_ALARMS))
    rows = {
        "shipped threshold": metrics(held_out),
        f"{at_three.rule.threshold:.2f}, for {FALSE_ALARMS} false alarms": metrics(at_three),
        "default, plain, likewise": metrics(plain_preset(corpus, "default")),
    }
    for level in (0, -0.25, -0.5):
        rule = replace(held_out.rule, threshold=level)
        rows[f"{level:g}"] = metrics(replace(held_out, rule=rule))
    show("People left out", rows)
    rows = {
        site: metrics(
            replace(held_out, scores=other_site(corpus, examples, site, seed)).where(
                table["cohort"].str.startswith(site)
            )
        )
        for site in SITES
    }
    show("A whole site left out, at the shipped threshold", rows)
    aside = table["patient"].isin(KEPT_ASIDE)
    rows = {
        "searched, that threshold": metrics(held_out.where(~aside)),
        "kept aside, that threshold": metrics(held_out.where(aside)),
        "kept aside, all from the searched": metrics(kept_aside(corpus, examples, seed)),
    }
    show("The bundled recipe, by whether a patient took part in its search", rows)
    print(f"\nAUC of each patient\n{patient_aucs(held_out).round(2).to_dict()}")

    gains = {f"gain {g}": rescored(held_out, corpus.windows * g, classifiers) for g in recipe.GAINS}
    fewer = {
        name: rescored(held_out, corpus.windows * np.isin(PAIRS, pairs)[:, None], classifiers)
        for name, pairs in FEWER_PAIRS.items()
    }
    filtered = {
        name: rescored(held_out, signal.sosfilt(sections, corpus.windows), classifiers)
        for name, sections in FILTERS.items()
    }
    rows = {name: metrics(one) for name, one in (gains | filtered | fewer).items()}
    show("The same threshold, in files too short to have a background", rows)
    rows = {name: after_own_calm(one) for name, one in gains.items()}
    show(f"After {LEAD_IN_S // 60} minutes of the patient's own calm EEG, repeated", rows)


if __name__ == "__main__":
    main()
