"""Neighbour and margin classifiers: scikit-learn estimators that know nothing about EEG.

Each takes `(n, features)` or `(n, channels, times)`, and none scales its input unasked.
"""

import lazy_loader

# scikit-learn takes a second to import, and scoring with a compact model does not need it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
