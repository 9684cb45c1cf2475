"""Compact models, whose files hold nothing of any one window, patient or recording."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from eegclf.classifiers import CompactSVM, KernelSVM
from eegclf.classifiers._compact_svm import LEAST_AVERAGED
from eegclf.detector._model import Model, split_steps
from eegclf.detector._profile import SignalProfile
from eegclf.detector._steps import only_scales
from eegclf.errors import InputError
from eegclf.training._tuning import qualified_grid
from eegclf.windows._table import ROUNDING_S, stay_rows


def compact_model(model: Model) -> Model:
    """`model` with a `CompactSVM` in place of its kernel SVM; an `InputError` if it has none."""
    front, last = split_steps(model.classifier)
    try:
        if type(last) not in (KernelSVM, CompactSVM) or not only_scales(front):
            raise InputError("Its classifier is not a kernel SVM, at most after a standard scaler.")
        settings = last.get_params(deep=False)
        compact = CompactSVM(
            **{key: settings[key] for key in CompactSVM().get_params() if key in settings}
        )
        compact._check_settings()
        classifier = _with_last_step(model.classifier, compact)
        qualified_grid(classifier, model.grid)
    except InputError as error:
        raise InputError(
            f"The model {model.name} cannot be made compact. {error} Drop `compact=True`, or "
            'train a kernel SVM on feature vectors, such as `model="default"`.'
        ) from error
    return replace(model, classifier=classifier)


def _with_last_step(classifier: Any, last: CompactSVM) -> Any:
    """The steps keep their names, which a grid refers to."""
    if not isinstance(classifier, Pipeline):
        return last
    name, step = classifier.steps[-1]
    return clone(classifier).set_params(**{name: _with_last_step(step, last)})


def disjoint_groups(table: pd.DataFrame) -> NDArray[np.intp]:
    """`groups` for a `CompactSVM`: its own for each of windows that share no sample, else -1."""
    groups = np.full(len(table), -1)
    for stay in stay_rows(table):
        free_from = -np.inf
        for row, start, end in zip(stay.rows, stay.starts, stay.ends, strict=True):
            if start >= free_from - ROUNDING_S:
                groups[row], free_from = row, end
    return groups


def anonymous_profile(profile: SignalProfile, training: pd.DataFrame) -> SignalProfile:
    """A percentile can be one window's own value, so these are rounded, or left out if of few."""
    if (training["label"] == 0).sum() < LEAST_AVERAGED:
        return SignalProfile()
    amplitudes = tuple(float(f"{value:.2g}") for value in profile.amplitude_uv)
    return SignalProfile(amplitudes, tuple(np.round(profile.spectrum_db).tolist()))
