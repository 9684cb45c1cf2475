"""Neighbour and margin classifiers: scikit-learn estimators that know nothing about EEG.

Each takes `(n, features)` or `(n, channels, times)`, and none scales its input unasked.
"""

from eegclf.classifiers._kernel_svm import KernelSVM
from eegclf.classifiers._kernels import KernelPart, KernelSum
from eegclf.classifiers._knn import KNNClassifier
from eegclf.classifiers._linear_svm import LinearSVM
from eegclf.classifiers._mercer import MercerCheck, check_mercer
from eegclf.classifiers._perceptron import Perceptron
from eegclf.classifiers._registry import CLASSIFIERS

__all__ = [
    "KNNClassifier",
    "KernelPart",
    "KernelSVM",
    "KernelSum",
    "LinearSVM",
    "MercerCheck",
    "Perceptron",
    "check_mercer",
]
