"""Neighbour and margin classifiers: scikit-learn estimators that know nothing about EEG.

Each takes `(n, features)` or `(n, channels, times)`, and none scales its input unasked.
"""

from eegclf.classifiers._compact_svm import CompactSVM
from eegclf.classifiers._kernels import KernelPart, KernelSum, MercerCheck, check_mercer
from eegclf.classifiers._knn import KNNClassifier
from eegclf.classifiers._linear_svm import LinearSVM
from eegclf.classifiers._perceptron import Perceptron
from eegclf.classifiers._svm import KernelSVM

__all__ = [
    "CompactSVM",
    "KNNClassifier",
    "KernelPart",
    "KernelSVM",
    "KernelSum",
    "LinearSVM",
    "MercerCheck",
    "Perceptron",
    "check_mercer",
]


CLASSIFIERS: dict[str, type] = {
    "knn": KNNClassifier,
    "kernel-svm": KernelSVM,
    "compact-svm": CompactSVM,
    "linear-svm": LinearSVM,
    "perceptron": Perceptron,
}
"""The classifiers, by the names that experiment files and model files use."""
