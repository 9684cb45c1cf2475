from ._checks import KERNELS as KERNELS
from ._dtw import warping_path as warping_path
from ._kernels import kernel_matrix as kernel_matrix
from ._metrics import METRICS as METRICS
from ._metrics import nearest as nearest
from ._metrics import pairwise as pairwise
