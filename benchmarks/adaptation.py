"""What `adapt` gains from one marked file, for patients whom the model has not met.

    PYTHONPATH=pipelines python benchmarks/adaptation.py DATA [--seed N]

DATA is as for pipelines/train_general.py, whose code trains the models here. docs/model-card.md
gives the figures.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import train_general as recipe
from sklearn.metrics import roc_auc_score

from eegclf import Detector
from eegclf.alarms._rule import judge_scores
from eegclf.datasets import Entry, load_cohort

# The settings of `adapt` were chosen on these patients. Only how warily it learns a seizure that
# comes without other EEG was chosen on all.
SEARCHED = ("chb01", "chb04", "chb05", "chb06", "chb09", "chb12", "chb17", "chb22", "PN06", "PN12")
FILES_A_PATIENT = 3


def adapted(detector: Detector, entry: Entry, *, alone: bool) -> Detector:
    """The detector, adapted on the whole file or on its seizure `alone`."""
    assert entry.seizures
    [(onset, end)] = entry.seizures
    rows = [(onset, end, "seizure")]
    if alone:
        rest = (0, onset), (end, entry.recording.duration)
        rows += [(start, stop, "unlabelled") for start, stop in rest if stop - start > 0.01]
    labels = pd.DataFrame(rows, columns=["onset", "end", "label"])
    with TemporaryDirectory() as folder:
        path = Path(folder) / "labels.csv"
        labels.assign(file=entry.recording.path, patient=entry.patient).to_csv(path, index=False)
        return detector.adapt(path, jobs=1)


def measure(
    detector: Detector, table: pd.DataFrame, features: np.ndarray, patient: str
) -> dict[str, float]:
    """The patient's AUC and share of seizures caught, and the false alarms of all in the table."""
    scores, rule = detector.classifier.decision_function(features), detector.rule
    table = table.assign(score=scores, alarm=judge_scores(rule, table, scores) > rule.threshold)
    own = table["patient"] == patient
    marked = table[own & (table["cohort"] != "chbmit-background")]
    calm = {"own": table[table["calm"] & own], "others'": table[table["calm"] & ~own]}
    return {
        "AUC": roc_auc_score(marked["label"], marked["score"]),
        "caught": marked[marked["label"] == 1].groupby("file")["alarm"].any().mean(),
        **{
            f"{whose} false alarms": len(recipe.false_alarms(rule, rows, rows["score"].to_numpy()))
            for whose, rows in calm.items()
        },
    }


def trials(
    data: Path, table: pd.DataFrame, features: np.ndarray, detectors: list[Detector]
) -> Iterator[dict[str, object]]:
    """Before and after each adaptation, on all other files of the patient's fold."""
    entries = {
        f"{cohort}/{entry.file}": entry
        for cohort in ("chbmit-excerpts", "siena-excerpts")
        for entry in load_cohort(data.absolute() / cohort).entries
    }
    folds = recipe.patient_folds(table)
    for patient, own in table[table["scored"] & (table["label"] == 1)].groupby("patient"):
        files, fold = own["file"].unique(), folds[own.index[0]]
        for file in files[:FILES_A_PATIENT] if len(files) > 1 else ():
            test = (table["scored"] & (folds == fold) & (table["file"] != file)).to_numpy()
            windows = table[test].reset_index(drop=True), features[test], str(patient)
            before = measure(detectors[fold], *windows)
            for taught in ("whole file", "seizure alone"):
                new = adapted(detectors[fold], entries[file], alone=taught == "seizure alone")
                after = measure(new, *windows)
                yield {
                    "patient": patient,
                    "taught": taught,
                    **{
                        f"{n} {when}": row[n]
                        for n in before
                        for when, row in (("before", before), ("after", after))
                    },
                    "more alarms": any(after[n] > before[n] for n in after if "false" in n),
                }


def show(rows: pd.DataFrame) -> None:
    for name, own in (("All", rows), ("Not searched", rows[~rows["patient"].isin(SEARCHED)])):
        means = own.groupby(["taught", "patient"]).mean().groupby("taught").mean()
        more = own.groupby("taught")["more alarms"].agg(lambda x: f"{x.sum()} of {len(x)}")
        print(f"\n{name}: means of {own['patient'].nunique()} patients")
        print(means.round(3).assign(**{"more alarms": more}).T)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    corpus = recipe.read_corpus(arguments.data)
    table, examples = corpus.table, recipe.make_examples(corpus, arguments.seed)
    features = examples.features[: len(table)]
    classifiers = recipe.fit_folds(corpus, examples, arguments.seed)
    rule = recipe.shipped_rule(corpus, classifiers)
    detectors = [recipe.as_detector(corpus, one, rule) for one in classifiers]
    show(pd.DataFrame(trials(arguments.data, table, features, detectors)))


if __name__ == "__main__":
    main()
