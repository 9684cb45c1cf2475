"""Telling the bundled model from others, by the file that a detection names."""

from pathlib import Path

from eegclf.detector import BUNDLED_FILE


def is_bundled(file: Path | None) -> bool:
    """Whether it is the bundled model of any installation or release."""
    return file is not None and file.match(f"eegclf/*/bundled/{BUNDLED_FILE.name}")


def shown_name(name: str, file: Path | None) -> str:
    """A model in a page. An adapted one keeps the name of its origin, so its file is named too."""
    return f"{file.name} (from {name})" if file and not is_bundled(file) else name
