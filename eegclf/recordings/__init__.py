"""One file, or one `mne.io.Raw`, as the 18 bipolar channels in microvolts."""

from eegclf.recordings._discovery import _visible_files, find_recordings
from eegclf.recordings._faults import find_faults
from eegclf.recordings._formats import header_file
from eegclf.recordings._header import (
    Annotation,
    Channel,
    Interval,
    real_start,
)
from eegclf.recordings._montage import (
    PAIRS,
    SFREQ_LIMITS,
    Derivation,
    choose_montage,
)
from eegclf.recordings._options import ReadOptions
from eegclf.recordings._quality import SignalQuality, check_signal
from eegclf.recordings._recording import Recording, open_recording

__all__ = [
    "PAIRS",
    "Annotation",
    "Interval",
    "ReadOptions",
    "Recording",
    "SignalQuality",
    "check_signal",
    "find_recordings",
    "open_recording",
]
