"""Telling the bundled model from others, by the file that a detection names."""

from pathlib import Path

from eegclf.detector import BUNDLED_FILE


def is_bundled(file: Path | None) -> bool:
    """Whether it is the bundled model of any installation or release."""
    return file is not None and file.parts[-2:] == BUNDLED_FILE.parts[-2:]


def shown_name(name: str, file: Path | None) -> str:
    """A model in a page. An adapted one keeps the name of its origin, so its file is named too."""
    if is_bundled(file):
        return "bundled"
    return f"{file.name} (from {name})" if file else name
