"""The base of users' own feature stages."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from eegclf._core.arrays import Singles
from eegclf.errors import InputError
from eegclf.features._spectrum import Signal
from eegclf.features._stage import Stage


class FeatureStage(Stage):
    """Derive from this and write `compute`, to have a feature stage of your own.

    The result is a scikit-learn transformer that takes Epochs or arrays, and can be the `features`
    of a `Model` or of an experiment file. Settings are parameters of `__init__`, each stored under
    its own name. Runs and Epochs supply the rate and the channels; to transform bare arrays
    yourself, keep `sfreq` and `ch_names` among those parameters.

    Parameters
    ----------
    sfreq : float, default=None
        In Hz. Needed for arrays; Epochs carry their own.
    ch_names : sequence of str, default=None
        The channels of an array. 18 without names are the pairs of the montage.

    Examples
    --------
    >>> import numpy as np
    >>> class Travel(FeatureStage):
    ...     def compute(self, X, sfreq, ch_names):
    ...         return np.abs(np.diff(X)).mean(axis=-1) * sfreq
    >>> Travel(sfreq=100).transform(np.tile([0, 2], (1, 3, 50)))
    array([[200., 200., 200.]], dtype=float32)
    """

    # For a subclass whose `__init__` leaves them out.
    sfreq = None
    ch_names = None

    def __init__(self, sfreq: float | None = None, ch_names: Sequence[str] | None = None) -> None:
        self.sfreq = sfreq
        self.ch_names = ch_names

    @abstractmethod
    def compute(self, X: Singles, sfreq: float, ch_names: tuple[str, ...]) -> ArrayLike:
        """The features of a few windows. Each window's must depend on its own samples alone.

        Parameters
        ----------
        X : float32 array of shape (n_windows, n_channels, n_times)
            Unfiltered µV. It is a copy, which may be changed. A channel may be flat.
        sfreq : float
            In Hz.
        ch_names : tuple of str
            Such as "F7-T7".

        Returns
        -------
        array of shape (n_windows, n_features) or (n_windows, n_series, n_frames)
        """

    def feature_names(self, ch_names: tuple[str, ...]) -> Sequence[str]:
        """A name for each feature or series; by default there are none.

        Where every name starts with its channel, as "F7-T7 travel" does, explanations use that.

        Parameters
        ----------
        ch_names : tuple of str
            As for `compute`.
        """
        return ()

    def _compute(self, signal: Signal) -> Singles:
        windows = signal.windows.copy()
        features = np.asarray(self.compute(windows, signal.sfreq, signal.ch_names), np.float32)
        if features.ndim not in (2, 3) or len(features) != len(windows):
            raise InputError(
                f"{type(self).__name__}.compute gives shape {features.shape} for windows of shape "
                f"{windows.shape}. It must give (windows, features) or (windows, series, frames)."
            )
        return features

    def _names(self, ch_names: tuple[str, ...]) -> list[str]:
        return list(self.feature_names(ch_names))
