from .corpus._labelled_windows import load_windows as load_windows
from .detector._batch import detect as detect
from .detector._detector import Detector as Detector
from .errors import InputError as InputError
from .errors import ModelError as ModelError
from .experiments import Experiment as Experiment
from .experiments import evaluate as evaluate
from .experiments import run as run
from .training._training import train as train

__version__: str
