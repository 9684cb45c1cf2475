"""A model before any training, and what can be asked of any classifier."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from eegclf._core.arrays import Floats
from eegclf.features._base import with_channels

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline

TRAINING_COLUMNS = ["patient", "file", "start", "label"]
"""What a detector keeps of each window that it has learned."""


@dataclass(frozen=True)
class Model:
    """A feature stage and a classifier, untrained. `train` makes a `Detector` of it.

    Parameters
    ----------
    name : str
        What tables and reports call it.
    features : transformer
        From windows to features. It learns nothing, so that folds can share its output. Whatever
        learns from data, such as scaling, belongs in a `Pipeline` with the classifier.
    classifier : scikit-learn classifier
        It says "seizure" where `decision_function` is above 0 or, lacking one, where
        `predict_proba` is above one half.
    any_pairs : bool, default=False
        Whether the trained model works with whichever pairs a recording has.
    grid : mapping of str to sequence, default={}
        Values of the classifier's parameters to choose from, inside each training fold.
    description : str, default=""
        A line for the report.
    background : float, default=0.0
        The `background` of its `AlarmRule`, in minutes, unless training is given another.

    Examples
    --------
    >>> from eegclf.classifiers import KNNClassifier
    >>> from eegclf.features import BandEnergies
    >>> Model("mine", BandEnergies(), KNNClassifier(), grid={"n_neighbors": [3, 7]}).name
    'mine'
    """

    name: str
    features: Any
    classifier: Any
    _: KW_ONLY
    any_pairs: bool = False
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    description: str = ""
    background: float = 0.0

    def to_pipeline(
        self, *, sfreq: float | None = None, ch_names: Sequence[str] | None = None
    ) -> Pipeline:
        """A new scikit-learn pipeline from windows to classes, whose first step is "features".

        It is fitted on all the windows that it is given, and has neither the `grid` nor an alarm
        rule: `train` adds those.

        Parameters
        ----------
        sfreq : float, default=None
            In Hz. Needed for arrays; Epochs carry their own.
        ch_names : sequence of str, default=None
            The channels of an array. 18 without names are the pairs of the montage.

        Examples
        --------
        >>> import eegclf
        >>> from eegclf.models import preset
        >>> data = eegclf.load_windows("eeg", patients=["sim01"])
        >>> pipeline = preset("svm-rbf").to_pipeline(sfreq=data.sfreq).fit(data.X, data.y)
        >>> pipeline.decision_function(data.X).shape
        (180,)
        """
        from sklearn.base import clone
        from sklearn.pipeline import Pipeline

        from eegclf.detector._series import for_series, steps_of
        from eegclf.features._stage import SeriesStage
        from eegclf.features._table import STAGES

        classifier = clone(self.classifier)
        if type(self.features) not in STAGES.values() or isinstance(self.features, SeriesStage):
            classifier = for_series(classifier)
        features = with_channels(self.features, sfreq=sfreq, ch_names=ch_names)
        return Pipeline([("features", features), *steps_of(classifier)])


def window_scores(classifier: Any, features: NDArray[Any]) -> Floats:
    """Scores that are above 0 for "seizure": (n_windows,)."""
    if hasattr(classifier, "decision_function"):
        return np.asarray(classifier.decision_function(features), dtype=np.float64)
    return 2 * np.asarray(classifier.predict_proba(features)[:, 1], dtype=np.float64) - 1


def is_network(estimator: Any) -> bool:
    """Whether it is an estimator of skorch, as those of braindecode are, or the class of one."""
    kind = estimator if isinstance(estimator, type) else type(estimator)
    return any(base.__module__.partition(".")[0] == "skorch" for base in kind.__mro__)


def ready_to_fit(classifier: Any, labels: NDArray[Any], seed: int) -> NDArray[Any]:
    """`labels` in the type that `classifier` takes. A network's torch is seeded, too."""
    if not is_network(last := split_steps(classifier)[1]):
        return labels
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
    is_binary = any(base.__name__ == "NeuralNetBinaryClassifier" for base in type(last).__mro__)
    return labels.astype(np.float32 if is_binary else np.int64)


def split_steps(classifier: Any) -> tuple[list[Any], Any]:
    """The transformers in front, in order, and the last estimator; pipelines may be nested."""
    if not hasattr(type(classifier), "named_steps"):  # As a `Pipeline` has.
        return [], classifier
    *front, last = [step for _, step in classifier.steps]
    inner, last = split_steps(last)
    return [step for step in front if step not in (None, "passthrough")] + inner, last
