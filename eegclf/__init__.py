"""Seizure detection in scalp EEG. Research software, not a medical device.

The names here cover whole tasks; the stages are in the subpackages. They are imported on first
use, so that `import eegclf` and `eegclf --help` are quick.
"""

from typing import TYPE_CHECKING

from eegclf._core.lazy import lazy_front

__version__ = "1.1.0"

__all__ = [
    "Detector",
    "Experiment",
    "InputError",
    "ModelError",
    "__version__",
    "detect",
    "evaluate",
    "load_windows",
    "run",
    "train",
]

if TYPE_CHECKING:
    from eegclf.errors import InputError, ModelError
    from eegclf.experiments import Experiment, evaluate, run
    from eegclf.models import Detector, detect, load_windows, train
else:
    __getattr__, __dir__ = lazy_front(__name__)
