"""Metrics, dynamic time warping, kernels and exact neighbour search. Nothing here knows EEG."""

from typing import TYPE_CHECKING

from eegclf._core.lazy import lazy_front

# Numba takes half a second to start, and an SVM on vectors does not need it.
if TYPE_CHECKING:
    from eegclf.distances._checks import KERNELS, checked_radius, thread_count
    from eegclf.distances._dtw import warping_path
    from eegclf.distances._kernels import kernel_matrix
    from eegclf.distances._metrics import METRICS, nearest, pairwise
    from eegclf.distances._products import ProductDistances
    from eegclf.distances._simd import compiled
else:
    __getattr__, __dir__ = lazy_front(__name__)

__all__ = ["KERNELS", "METRICS", "kernel_matrix", "nearest", "pairwise", "warping_path"]
