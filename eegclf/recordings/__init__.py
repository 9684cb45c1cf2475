"""One file, or one `mne.io.Raw`, as the 18 bipolar channels in microvolts."""

from eegclf.recordings._formats import find_recordings
from eegclf.recordings._header import Annotation, Interval
from eegclf.recordings._montage import PAIRS
from eegclf.recordings._quality import SignalQuality, check_signal
from eegclf.recordings._recording import ReadOptions, Recording, open_recording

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
