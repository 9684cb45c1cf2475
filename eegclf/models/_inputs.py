"""The recordings that `detect` is pointed at, and the names under which it reports them."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from eegclf._core.messages import Progress
from eegclf.datasets import TABLE_SUFFIXES, CohortOptions, load_cohort
from eegclf.errors import InputError
from eegclf.recordings import ReadOptions, Recording, find_recordings, open_recording


@dataclass(frozen=True)
class Input:
    """An opened recording, and its path relative to the folder that the output mirrors."""

    file: str
    recording: Recording


def find_inputs(
    data: Sequence[Path],
    options: ReadOptions,
    check: Callable[[Recording], object],
    progress: Progress,
) -> tuple[list[Input], list[str]]:
    """The recordings that open and pass `check`, each once, and a message for every other one."""
    problems: list[str] = []
    paths: dict[Path, tuple[Path, Path]] = {}
    for argument in data:
        try:
            root, listed = _listed(argument, options, problems)
        except InputError as error:
            problems.append(str(error))
            continue
        for path in listed:
            paths.setdefault(_absolute(path), (root, path))
    files = _relative_names({path: root for path, (root, _) in paths.items()})
    inputs: dict[frozenset[Path], Input] = {}
    for done, (file, (_, path)) in enumerate(zip(files, paths.values(), strict=True), 1):
        try:
            recording = open_recording(path, options)
            check(recording)
            # A shell pattern may name both the header and the data of one recording.
            inputs.setdefault(frozenset(map(_absolute, recording.files)), Input(file, recording))
        except InputError as error:
            problems.append(str(error))
        progress("Checking files", done, len(paths))
    return list(inputs.values()), problems


def _listed(argument: Path, options: ReadOptions, problems: list[str]) -> tuple[Path, list[Path]]:
    """The folder to mirror and the recordings of one DATA argument."""
    if argument.is_dir():
        if not (found := find_recordings(argument)):
            raise InputError(f"{argument} holds no recording in a format that eegclf reads.")
        return _absolute(argument), found
    if argument.suffix.lower() not in TABLE_SUFFIXES:
        return _absolute(argument).parent, [argument]
    cohort = load_cohort(argument, CohortOptions(read=options))
    problems.extend(problem.message for problem in cohort.problems)
    found = [entry.recording.path for entry in cohort.entries if entry.recording.path]
    # A table may name files outside its own folder, and no table may land outside the output's.
    folders = [_absolute(path).parent for path in (argument, *found)]
    return Path(os.path.commonpath(folders)), found


def _relative_names(roots: dict[Path, Path]) -> list[str]:
    """Paths from each one's own DATA or, if two are then alike, from the folder above them all."""
    names = [path.relative_to(root).as_posix() for path, root in roots.items()]
    if len({str(PurePath(name).with_suffix("")).casefold() for name in names}) == len(names):
        return names
    above = os.path.commonpath(list(roots.values()))
    return [path.relative_to(above).as_posix() for path in roots]


def _absolute(path: Path) -> Path:
    """Without "..", but with links kept: the output mirrors the folders that the user sees."""
    return Path(os.path.normpath(path.absolute()))
