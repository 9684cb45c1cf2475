"""Fitting an RBF machine, against scikit-learn's SVC with the same gamma."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from eegclf.classifiers import KernelSVM
from eegclf.datasets import load_cohort
from eegclf.features import SeizureFeatures
from eegclf.windows import iter_windows, label_windows, window_starts
from speed.inputs import cohort
from speed.timing import Row, race

ROWS = 4000
SHARES = (0.05, 0.5)


def _features(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """Shuffled rows and their labels: a seizure window every 1/8 s, and a normal one every 20 s."""
    stage, blocks, labels = SeizureFeatures(sfreq=256), [], []
    for entry in load_cohort(folder).entries:
        starts = window_starts(entry.recording.segments, step=1 / 8)
        seizure = label_windows(starts, entry.seizures)
        chosen = (seizure == 1) | (starts % 20 == 0)
        blocks += map(stage.transform, iter_windows(entry.recording, starts[chosen]))
        labels.append(seizure[chosen])
    order = np.random.default_rng(0).permutation(sum(map(len, labels)))
    return np.concatenate(blocks)[order], np.concatenate(labels)[order]


def fitting(scratch: Path) -> Iterator[Row]:
    """Simulated seizures are easy, so few rows become support vectors; with overlap, many do."""
    sources = {
        "simulated EEG": _features(cohort(scratch)),
        "overlapping classes": make_classification(2 * ROWS, 198, n_informative=20, random_state=0),
    }
    for source, (rows, labels) in sources.items():
        for share in SHARES:
            y = np.arange(ROWS) < share * ROWS
            X = np.vstack([rows[labels == 1][: y.sum()], rows[labels == 0][: (~y).sum()]])
            X = scale(X.astype(float)).astype(np.float32)
            gamma = KernelSVM("rbf").fit(X, y).kernel_.parts[0].gamma
            runners = partial(KernelSVM("rbf").fit, X, y), partial(SVC(gamma=gamma).fit, X, y)
            (own, other), fitted = race(*runners, rounds=3)
            assert_allclose(*(svm.decision_function(X[::10]) for svm in fitted), atol=0.01)
            work = f'`KernelSVM("rbf").fit`, {ROWS:,} x {X.shape[1]}, {share:.0%} seizures'
            remark = f"{source}; {len(fitted[1].support_):,} support vectors"
            yield Row(work, "scikit-learn's SVC", other, own, remark)
