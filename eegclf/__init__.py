"""Seizure detection in scalp EEG. Research software, not a medical device.

The names here cover whole tasks; the stages are in the subpackages. They are imported on first
use, so that `import eegclf` and `eegclf --help` are quick.
"""

import lazy_loader

__version__ = "1.2.0"

# The names are those of __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.append("__version__")
