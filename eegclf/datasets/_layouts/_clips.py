"""Clips sorted into seizure/ and normal/ folders."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from eegclf.datasets._annotations import annotated_seizures
from eegclf.datasets._layouts._chbmit import summary_file
from eegclf.datasets._layouts._tuh import label_file
from eegclf.datasets._listing import DataSource, Labels, Listing, Span
from eegclf.errors import InputError
from eegclf.recordings import Recording

_SEIZURE = frozenset({"seizure", "seizures", "ictal", "sz"})
_NORMAL = frozenset(
    {"normal", "background", "bckg", "interictal", "nonseizure"}
    | {f"{a}{gap}{b}" for a, b in [("non", "seizure"), ("no", "seizure")] for gap in "-_ "}
    | {f"seizure{gap}free" for gap in "-_ "}
)
CLASS_FOLDERS = _SEIZURE | _NORMAL
_LONGEST_S = 600.0


def list_recordings(source: DataSource) -> list[Listing]:
    """Recordings under a class folder, provided that both classes have one."""
    folders = {path: folder for path in source.recordings if (folder := _class_of(path, source))}
    classes = {folder.name.lower() in _SEIZURE for folder in folders.values()}
    # One such folder alone is more often a name for a whole study than a label.
    if len(classes) < 2 and not any(map(_has_opposite, set(folders.values()))):
        return []
    seizure = partial(_seizure, source.options.seizure_pattern)
    return [
        Listing(path, seizure if folder.name.lower() in _SEIZURE else _normal, clip=True)
        for path, folder in folders.items()
        # Whole records of a database keep its labels, however they have been sorted.
        if not (label_file(path) or summary_file(path))
    ]


def _class_of(path: Path, source: DataSource) -> Path | None:
    inside = source.folders_of(path)
    return next((folder for folder in inside if folder.name.lower() in CLASS_FOLDERS), None)


def _has_opposite(folder: Path) -> bool:
    opposite = _NORMAL if folder.name.lower() in _SEIZURE else _SEIZURE
    return any(other.name.lower() in opposite for other in folder.parent.glob("*/"))


def _seizure(pattern: str | None, recording: Recording) -> Labels:
    with suppress(InputError):  # A clip can hold a seizure's onset mark without its end.
        marked = annotated_seizures(recording, pattern).seizures
        if marked and all(0 <= s.onset < s.end <= recording.duration for s in marked):
            return Labels(marked, ("Its annotations give the seizure's times, not its folder.",))
    if recording.duration > _LONGEST_S:
        raise InputError(
            f"{recording.name} lies in a folder of seizure clips, but lasts "
            f"{recording.duration / 60:.0f} minutes. Give its seizure's times in a label table."
        )
    return Labels((Span(0.0, recording.duration, recording.name),))


def _normal(recording: Recording) -> Labels:
    return Labels(())
