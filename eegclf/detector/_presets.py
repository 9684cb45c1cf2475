"""The named models. Adding one is one entry in `_presets`."""

from typing import Any

from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from eegclf._core.checks import check_choice
from eegclf.classifiers import (
    KernelPart,
    KernelSum,
    KernelSVM,
    KNNClassifier,
    LinearSVM,
    Perceptron,
)
from eegclf.detector._model import Model
from eegclf.errors import InputError
from eegclf.features import (
    BandEnergies,
    BandTrajectories,
    IctalFeatures,
    StackedEnergies,
    Waveform,
)
from eegclf.features._ictal import LINES, MACHINE, MAP, SUMMARY


def _on_ictal_features(*parts: KernelPart) -> KernelSVM:
    # The other columns are blind to steady lines. This part has no say unless training holds some.
    lines = KernelPart("rbf", columns=LINES, gamma=4.0, weight=1 / 6)
    # A wide kernel extrapolates calmly to EEG unlike any that it was trained on. The
    # threshold is raised because nearly all EEG is no seizure, and lowered again where the training
    # sample holds so few seizure windows that new ones would fall short of it.
    return _svm(
        KernelSum([*parts, lines]),
        width=1.4,
        threshold=0.35,
        rarity_shift=0.35,
        familiar=SUMMARY,
        capped=MACHINE,
    )


def _default() -> Model:
    # The summary carries over to new patients; the map knows one patient's focus.
    summary = KernelPart("rbf", columns=SUMMARY, standardize=True, weight=2 / 3)
    focus = KernelPart("rbf", columns=MAP, standardize=True, weight=1 / 3)
    classifier = _on_ictal_features(summary, focus)
    description = "Rhythm and spectral shape over all channels, a map of band power, RBF SVM"
    return Model("default", IctalFeatures(), classifier, any_pairs=True, description=description)


def _general() -> Model:
    # The map is left to `Detector.adapt`: one patient's focus says nothing of the next one's.
    classifier = _on_ictal_features(KernelPart("rbf", columns=SUMMARY, standardize=True))
    description = "Strength, evolution and side of a rhythm, RBF SVM; for new patients"
    return Model(
        "general",
        IctalFeatures(),
        classifier,
        any_pairs=True,
        description=description,
        background=10.0,
    )


def _presets() -> dict[str, Model]:
    energies, frames = BandEnergies(), BandTrajectories()
    linear = LinearSVM(class_weight="balanced")
    perceptron = Perceptron(average=True, normalize=True, class_weight="balanced")
    # A radius counts samples: 4 frames are 2 s, and 16 samples at 32 Hz are 0.5 s.
    rows = [
        ("knn-euclidean", frames, _knn("euclidean"), "Band trajectories, Euclidean KNN"),
        ("knn-dtw", frames, _knn("dtw", radius=4), "Band trajectories, DTW KNN"),
        ("knn-euclidean-waveform", Waveform(), _knn("euclidean"), "Waveform, Euclidean KNN"),
        ("knn-dtw-waveform", Waveform(rate=32.0), _knn("dtw", radius=16), "Waveform, DTW KNN"),
        ("svm-linear", energies, _scaled(linear), "Band energies, linear SVM"),
        ("svm-poly", energies, _scaled(_svm("poly", coef0=1.0)), "Band energies, cubic SVM"),
        ("svm-rbf", energies, _scaled(_svm("rbf")), "Band energies, RBF SVM"),
        # Only with a negative coef0 does the sigmoid come near to being a true kernel.
        ("svm-sigmoid", energies, _scaled(_svm("sigmoid", coef0=-1.0)), "Band energies, tanh SVM"),
        ("svm-dtw", frames, _svm("dtw", radius=4), "Band trajectories, DTW-kernel SVM"),
        ("svm-gak", frames, _svm("gak"), "Band trajectories, global-alignment-kernel SVM"),
        ("perceptron", energies, _scaled(perceptron), "Band energies, averaged perceptron"),
        ("shoeb", StackedEnergies(), _scaled(_svm("rbf")), "Stacked band energies, RBF SVM"),
    ]
    plain = [Model(name, stage, last, description=text) for name, stage, last, text in rows]
    return {model.name: model for model in [_default(), _general(), *plain]}


def _knn(metric: str, **settings: Any) -> KNNClassifier:
    return KNNClassifier(
        7, metric=metric, weights="class-distance", class_weight="balanced", **settings
    )


def _svm(kernel: str | KernelPart | KernelSum, **settings: Any) -> KernelSVM:
    return KernelSVM(kernel, class_weight="balanced", **settings)


def _scaled(classifier: Any) -> Pipeline:
    return make_pipeline(StandardScaler(), classifier)


PRESETS: tuple[str, ...] = tuple(_presets())
"""The names that `preset` knows."""


def preset(name: str) -> Model:
    """A fresh, untrained copy of a named model.

    Parameters
    ----------
    name : str
        One of `PRESETS`.

    Returns
    -------
    Model

    Examples
    --------
    >>> preset("knn-dtw").description
    'Band trajectories, DTW KNN'
    """
    if name == "bundled":
        raise InputError(
            "The bundled model is trained already, and detection uses it unless given another. "
            "The nearest one to train is 'general'."
        )
    check_choice("model", name, PRESETS)
    return _presets()[name]
