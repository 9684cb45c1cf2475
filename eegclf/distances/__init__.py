"""Metrics, dynamic time warping, kernels and exact neighbour search. Nothing here knows EEG."""

import lazy_loader

# Numba takes half a second to start, and an SVM on vectors does not need it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
