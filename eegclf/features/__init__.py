"""Feature stages: scikit-learn transformers from EEG windows to series, vectors or symbols.

Each takes `mne.Epochs`, or an array in µV of shape (n_windows, n_channels, n_times) together with
its `sfreq` in Hz and, unless they are the montage's 18 pairs in order, its `ch_names`.
"""

import lazy_loader

# scikit-learn takes a second to import, and scoring with a compact model does not need it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
