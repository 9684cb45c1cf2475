"""Recordings that were opened before: described without their files, and reopened."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path
from typing import Any, cast

from eegclf._core.messages import Note, kind_of
from eegclf._core.versions import FileChangedError, Stamp
from eegclf.recordings._formats._edf import grown_edf
from eegclf.recordings._header import Pause, Person, reading
from eegclf.recordings._identity import Identity
from eegclf.recordings._recording import ReadOptions, Recording, open_recording
from eegclf.recordings._samples import SampleReader


def grown(recording: Recording, options: ReadOptions) -> Recording:
    """The recording as its file now is. Of a growing EDF, only what is new is read.

    That keeps its unit as it was settled on opening, and its notes.
    """
    path, signal = recording.path, recording._signal
    assert path is not None
    with reading(recording.name):
        if isinstance(signal, SampleReader):
            stamps = {file: Stamp.of(file) for file in recording.files}
            longer = recording._identity.compare(recording.files) == "grown"
            if longer and (header := grown_edf(signal.header)):
                last = header.segments[-1]
                end = round(last.start + last.length, 9)
                identity = Identity.of(recording.files, end, recording.start)
                return replace(
                    recording,
                    segments=(*recording.segments[:-1], (recording.segments[-1][0], end)),
                    declared_duration=end,
                    _identity=identity,
                    _signal=replace(signal, header=header, identity=identity, stamps=stamps),
                )
    return open_recording(path, options)


def describe(recording: Recording) -> dict[str, Any]:
    """What `unopened` needs, as JSON. It holds no annotation, and nothing of the patient."""
    assert recording.path is not None
    plain = ("sfreq", "pairs", "segments", "declared_duration", "open_ended", "clock", "simulated")
    return {name: getattr(recording, name) for name in plain} | {
        "path": str(recording.path.absolute()),
        "files": [str(file) for file in recording.files],
        "pauses": [asdict(pause) for pause in recording.pauses],
        "start": recording.start and recording.start.isoformat(),
        "notes": [(kind_of(note), note) for note in recording.notes],
        "identity": [recording._identity.digest, recording._identity.size],
        "unbuilt": recording._unbuilt,
    }


def unopened(facts: dict[str, Any], options: ReadOptions, person: Person) -> Recording:
    """A described recording, whose file is opened only once its samples are asked for."""
    path, start = Path(facts["path"]), facts["start"] and datetime.fromisoformat(facts["start"])
    segments = tuple((first, last) for first, last in facts["segments"])
    identity = Identity(segments[-1][1], start, *facts["identity"])
    return Recording(
        path=path,
        name=facts["path"],
        files=tuple(path if file == facts["path"] else Path(file) for file in facts["files"]),
        pairs=shared_names(*facts["pairs"]),
        segments=segments,
        pauses=tuple(Pause(**pause) for pause in facts["pauses"]),
        start=start,
        annotations=(),
        notes=tuple(Note(*note) for note in facts["notes"]),
        _identity=identity,
        _person=person,
        _unbuilt=tuple(facts["unbuilt"]),
        _signal=cast(SampleReader, _Unopened(path, options, identity)),
        **{n: facts[n] for n in ("sfreq", "declared_duration", "open_ended", "clock", "simulated")},
    )


@cache
def shared_names(*names: str) -> tuple[str, ...]:
    """One tuple for the thousands of files that have the same channels."""
    return names


@dataclass
class _Unopened:
    """Stands for a `SampleReader`, and opens it on first use."""

    path: Path
    options: ReadOptions
    known: Identity

    @cached_property
    def _reader(self) -> SampleReader:
        recording = open_recording(self.path, self.options)
        if recording._compared_with(self.known) != "same":
            raise FileChangedError.of(self.path)
        return recording._signal

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._reader, name)
