"""Seizure detection in scalp EEG. Research software, not a medical device.

The names here cover whole tasks; the stages are in the subpackages. They are imported on first
use, so that `import eegclf` and `eegclf --help` are quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "1.1.0.dev0"

__all__ = [
    "Detector",
    "Experiment",
    "InputError",
    "ModelError",
    "__version__",
    "detect",
    "evaluate",
    "run",
    "train",
]

_HOMES = {
    "Detector": "models",
    "Experiment": "experiments",
    "InputError": "errors",
    "ModelError": "errors",
    "detect": "models",
    "evaluate": "experiments",
    "run": "experiments",
    "train": "models",
}

if TYPE_CHECKING:
    from eegclf.errors import InputError, ModelError
    from eegclf.experiments import Experiment, evaluate, run
    from eegclf.models import Detector, detect, train
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'eegclf' has no attribute {name!r}")
        return getattr(import_module(f"eegclf.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
