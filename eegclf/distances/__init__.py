"""Metrics, dynamic time warping, kernels and exact neighbour search. Nothing here knows EEG."""

from eegclf.distances._checks import checked_radius
from eegclf.distances._checks import thread_count as thread_count
from eegclf.distances._kernels import KERNELS, kernel_matrix
from eegclf.distances._metrics import METRICS, pairwise
from eegclf.distances._nearest import nearest
from eegclf.distances._path import warping_path

__all__ = ["KERNELS", "METRICS", "kernel_matrix", "nearest", "pairwise", "warping_path"]
