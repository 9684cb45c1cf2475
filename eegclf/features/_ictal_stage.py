"""The features of `default` and `general`, as a scikit-learn transformer."""

from eegclf.features._ictal import IctalExtractor
from eegclf.features._stage import BuiltInStage


class IctalFeatures(IctalExtractor, BuiltInStage):
    """The features of `default` and `general`: (n_windows, 238), whichever channels exist.

    The first 88 columns summarise all channels, and are the same for a window and its mirror image:
    level, spectral shape and peaks, both on average and in the channels that lead with a rhythm;
    then what the channels share, and how the sides differ. Then comes the frequency of any steady
    lines, and five signs that exceed 1 for a signal that is no EEG: mostly steady lines, never
    changing, the same in all channels, white noise or silence, or far too loud. The other 144 map
    band power over the 18 pairs, against the window's own median.

    Steady lines are removed first. A pair that is flat, or far louder than the others without a
    rhythm, is left out. Channels are named as for `SeizureFeatures`.

    Parameters
    ----------
    sfreq, ch_names
        As for `ChannelFeatures`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(scale=30, size=(4, 18, 2560))  # 10 s, in µV
    >>> IctalFeatures(sfreq=256).transform(X).shape
    (4, 238)
    """
