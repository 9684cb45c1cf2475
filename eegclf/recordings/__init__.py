"""One file, or one `mne.io.Raw`, as the 18 bipolar channels in microvolts."""

from eegclf.recordings._bids import bids_sidecars
from eegclf.recordings._formats import find_recordings, header_file, visible_files
from eegclf.recordings._header import Annotation, Interval, real_start
from eegclf.recordings._montage import (
    CANNOT_GIVE,
    FEWEST_PAIRS,
    PAIR_GROUPS,
    PAIRS,
    bipolar_derivations,
    checked_pairs,
    names_several_pairs,
)
from eegclf.recordings._quality import SignalQuality, check_signal, find_faults
from eegclf.recordings._recording import (
    ReadOptions,
    Recording,
    as_electrodes,
    known_clock,
    open_recording,
)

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
