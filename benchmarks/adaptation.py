"""What `adapt` on a patient's first file does for that patient's other files.

    PYTHONPATH=pipelines python benchmarks/adaptation.py DATA

DATA is as for pipelines/train_general.py. Each patient's model is trained as the bundled one is,
but without that patient. The settings of `adapt` were chosen on `SEARCHED`.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import train_general
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from eegclf.datasets import Entry, load_cohort
from eegclf.models import Detector
from eegclf.windows import label_windows, window_starts

COHORTS = ("chbmit-excerpts", "siena-excerpts")
SEARCHED = ("chb01", "chb04", "chb06", "chb09", "chb12", "chb17", "chb22", "PN06", "PN12")


def adaptation(data: Path, without: Callable[[str], Detector]) -> pd.DataFrame:
    """A row for each patient with two files or more. `without` gives a model new to a patient."""
    entries = [entry for name in COHORTS for entry in load_cohort(data / name).entries]
    rows = {}
    for patient in dict.fromkeys(entry.patient for entry in entries):
        own = [entry for entry in entries if entry.patient == patient and _has_seizure(entry)]
        if len(own) > 1:
            general = without(patient)
            models = {"before": general, "after": _adapted(general, own[0])}
            rows[patient] = {
                f"{name} {when}": value
                for when, detector in models.items()
                for name, value in _metrics(detector, own[1:]).items()
            }
    return pd.DataFrame.from_dict(rows, orient="index")


def _has_seizure(entry: Entry) -> bool:
    return bool(label_windows(window_starts(entry.recording.segments), entry.seizures).any())


def _adapted(detector: Detector, entry: Entry) -> Detector:
    seizures = pd.DataFrame(entry.seizures, columns=["onset", "end"])
    with TemporaryDirectory() as folder:
        table = Path(folder) / "labels.csv"
        seizures.assign(file=entry.recording.path.absolute(), patient=entry.patient).to_csv(
            table, index=False
        )
        return detector.adapt(table, jobs=1)


def _metrics(detector: Detector, entries: list[Entry]) -> dict[str, float]:
    found = [detector.detect(entry.recording).windows for entry in entries]
    labels = [
        label_windows(own["start"], e.seizures) for own, e in zip(found, entries, strict=True)
    ]
    windows = pd.concat(found).assign(label=np.concatenate(labels)).query("usable")
    return {
        "AUC": roc_auc_score(windows["label"], windows["score"]),
        "balanced accuracy": balanced_accuracy_score(windows["label"], windows["alarm"]),
    }


def held_out_detectors(data: Path) -> dict[str, Detector]:
    """For each patient, the detector of the fold that left them out."""
    corpus = train_general.read_corpus(data)
    table, examples = corpus.table, train_general.make_examples(corpus, 0)
    classifiers = train_general.fit_folds(corpus, examples, 0)
    scores = train_general.held_out_scores(table, examples.features[: len(table)], classifiers)
    rule = train_general.calibrate(table, scores)
    detectors = [train_general.as_detector(corpus, one, rule) for one in classifiers]
    folds = zip(table["patient"], train_general.patient_folds(table), strict=True)
    return {patient: detectors[fold] for patient, fold in folds}


def report(patients: pd.DataFrame) -> str:
    """The patients' figures, and their means."""
    searched = patients.index.isin(SEARCHED)
    groups = {"searched": patients[searched], "kept aside": patients[~searched], "all": patients}
    means = pd.DataFrame({f"{name} ({len(own)})": own.mean() for name, own in groups.items()}).T
    return pd.concat([patients, means]).round(3).to_string()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    print(report(adaptation(data, held_out_detectors(data).__getitem__)))
