"""Windows of a recording: where they start, their samples, their labels and their usability.

Windows are float32 microvolts, `(n_windows, n_channels, n_times)`. Times are seconds from the
recording's start, gaps included.
"""

from eegclf.windows._cutting import Windows, iter_windows, read_windows, window_starts
from eegclf.windows._labels import PHASES, label_windows, window_phases
from eegclf.windows._usability import usable_windows

__all__ = [
    "PHASES",
    "Windows",
    "iter_windows",
    "label_windows",
    "read_windows",
    "usable_windows",
    "window_phases",
    "window_starts",
]
