"""The classifiers, by the names that experiment files and model files use."""

from eegclf.classifiers._compact_svm import CompactSVM
from eegclf.classifiers._knn import KNNClassifier
from eegclf.classifiers._linear_svm import LinearSVM
from eegclf.classifiers._perceptron import Perceptron
from eegclf.classifiers._svm import KernelSVM

CLASSIFIERS: dict[str, type] = {
    "knn": KNNClassifier,
    "kernel-svm": KernelSVM,
    "compact-svm": CompactSVM,
    "linear-svm": LinearSVM,
    "perceptron": Perceptron,
}
