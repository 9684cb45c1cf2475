"""Metrics, dynamic time warping, kernels and exact neighbour search. Nothing here knows EEG."""

from eegclf.distances._checks import checked_radius, thread_count
from eegclf.distances._dtw import warping_path
from eegclf.distances._kernels import KERNELS, kernel_matrix
from eegclf.distances._metrics import METRICS, nearest, pairwise
from eegclf.distances._simd import compiled

__all__ = ["KERNELS", "METRICS", "kernel_matrix", "nearest", "pairwise", "warping_path"]
