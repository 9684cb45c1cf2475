"""Models and their presets, the trained detector and its stream, and the model file."""

from pathlib import Path

BUNDLED_FILE = Path(__file__).with_name("bundled") / "general.eegclf"
