"""Feature stages as scikit-learn transformers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin

from eegclf._core.arrays import Singles
from eegclf.errors import InputError
from eegclf.features._base import Extractor, as_batch
from eegclf.recordings import PAIRS


class Stage(TransformerMixin, BaseEstimator, Extractor):
    """A transformer that learns nothing: a window's output depends on its own samples alone."""

    sfreq: float | None
    ch_names: Sequence[str] | None

    def fit(self, X: Any, y: object = None) -> Self:
        """Note the channels' names, for `get_feature_names_out`. `transform` works without it.

        Parameters
        ----------
        X : mne.Epochs, list of mne.Epochs, or array of shape (n_windows, n_channels, n_times)
            Epochs hold volts, and an array µV. Windows last 1 s or more.
        y : None
            Ignored.
        """
        self._check_settings()
        self.ch_names_ = as_batch(X, self.sfreq, self.ch_names).ch_names
        self.n_features_in_ = len(self.ch_names_)
        return self

    def transform(self, X: Any) -> Singles:
        """Compute the features of each window.

        Parameters
        ----------
        X : mne.Epochs, list of mne.Epochs, or array of shape (n_windows, n_channels, n_times)
            Epochs hold volts, and an array µV. Windows last 1 s or more.

        Returns
        -------
        float32 array of shape (n_windows, n_features) or (n_windows, n_series, n_frames)
            Always finite.
        """
        batch = as_batch(X, self.sfreq, self.ch_names)
        fitted = getattr(self, "ch_names_", batch.ch_names)
        if fitted != batch.ch_names and self._names(fitted) != self._names(batch.ch_names):
            raise InputError(
                f"{type(self).__name__} was fitted on the channels {', '.join(fitted)}, but is "
                f"given {', '.join(batch.ch_names)}. Pass the same channels in the same order, "
                "with the same ones marked bad."
            )
        return self._transform_batch(batch)

    def __sklearn_clone__(self) -> Self:
        copy: Self = super().__sklearn_clone__()
        for name in {"sfreq", "ch_names"} - set(self.get_params(deep=False)):
            setattr(copy, name, getattr(self, name))  # As `with_channels` set it.
        return copy

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """A name for each entry of the output's second axis, such as "F7-T7 line_length".

        Parameters
        ----------
        input_features : None
            Ignored: the channels are those seen by `fit`, else `ch_names`, else the 18 pairs.
        """
        self._check_settings()
        given = PAIRS if self.ch_names is None else self.ch_names
        return np.array(self._names(getattr(self, "ch_names_", tuple(given))), dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class BuiltInStage(Stage):
    """One of our own stages, which all take the rate and the channels of arrays by keyword."""

    sfreq: float | None = None
    ch_names: Sequence[str] | None = None


class SeriesStage(BuiltInStage):
    """A stage that gives (n_windows, n_series, n_frames)."""

    def __init_subclass__(cls) -> None:
        # No DataFrame has three axes, so scikit-learn's `transform_output` must pass these by.
        super().__init_subclass__(auto_wrap_output_keys=None)

    def _names(self, ch_names: tuple[str, ...]) -> list[str]:
        return list(ch_names)
