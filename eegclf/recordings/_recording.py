"""An opened recording, whatever its format, and its samples as pairs in microvolts."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from eegclf._core.arrays import Singles
from eegclf._core.checks import unknown_name
from eegclf._core.files import check_encoding
from eegclf._core.messages import Note, dated_clock, time_of_day
from eegclf._core.versions import Stamp
from eegclf.errors import InputError
from eegclf.recordings._bids import with_channel_table
from eegclf.recordings._formats import read_header
from eegclf.recordings._formats._mne_raw import describe_raw_object
from eegclf.recordings._header import (
    LONGEST_RECORDING_S,
    Annotation,
    Channel,
    Header,
    Interval,
    Pause,
    Person,
    Segment,
    cut_at_joins,
    reading,
    real_start,
    sample_at,
)
from eegclf.recordings._identity import Identity, Sameness
from eegclf.recordings._montage import (
    Montage,
    as_is_montage,
    bipolar_montage,
    checked_pairs,
    referential_derivations,
    stored_channels,
)
from eegclf.recordings._namesakes import check_namesakes, numbered
from eegclf.recordings._samples import SampleReader
from eegclf.recordings._units import microvolt_scales, unit_scale

if TYPE_CHECKING:
    from mne.io import BaseRaw

# What EEGLAB (in words or as a number), BrainVision and MNE put where two pieces of signal meet.
_JOINS = ("boundary", "-99", "-99.0", "new segment", "bad boundary", "edge boundary")
# What MNE puts over the filler that it writes where nothing was recorded.
_FILLER = "bad_acq_skip"
_MONTAGES = {"bipolar": bipolar_montage, "as-is": as_is_montage}


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for files whose channel names, units or texts cannot be taken at their word.

    Parameters
    ----------
    channels : {"bipolar", "as-is"}, default="bipolar"
        "bipolar" derives the 18 pairs; "as-is" keeps the file's own EEG channels.
    rename : mapping of str to str, optional
        Old to new channel labels, or parts of labels. Labels that a file lacks are ignored.
        "T3#2" is the second channel that is labelled T3.
    unit : str, default=None
        The unit of the stored numbers, whatever the file says: "nV", "uV", "mV" or "V", perhaps
        with a factor, as in "0.1uV". None takes the file's.
    encoding : str, default=None
        The code page, such as "gbk", of annotations and label files that are not in UTF-8. None
        takes Windows-1252.
    pairs : str or sequence of str, default=()
        Read only these, such as "F7-T7,T7-P7"; the recording then needs no others. The groups
        "temporal", "parasagittal", "left" and "right" take those of their 8 pairs that it has, and
        need 4. With "as-is", these are labels of stored channels. Empty reads all.

    Examples
    --------
    >>> from eegclf.recordings import find_recordings, open_recording
    >>> options = ReadOptions(channels="as-is", unit="uV")
    >>> open_recording(find_recordings("eeg")[0], options).sfreq
    256.0
    """

    channels: Literal["bipolar", "as-is"] = "bipolar"
    rename: Mapping[str, str] = field(default_factory=dict, hash=False)
    unit: str | None = None
    encoding: str | None = None
    pairs: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.channels not in _MONTAGES:
            raise InputError(unknown_name("channel mode", self.channels, _MONTAGES))
        if self.unit is not None:
            unit_scale(self.unit)
        if self.encoding is not None:
            check_encoding(self.encoding)
        for old, new in self.rename.items():
            if not (isinstance(old, str) and isinstance(new, str) and new.strip()):
                raise InputError(f"Cannot rename {old!r} to {new!r}: both must be channel labels.")
        object.__setattr__(self, "rename", dict(self.rename))
        pairs = checked_pairs(self.pairs, bipolar=self.channels == "bipolar")
        object.__setattr__(self, "pairs", pairs)


_DEFAULT_OPTIONS = ReadOptions()


@dataclass(frozen=True)
class Recording:
    """A recording's description, and its samples on demand. Made by `open_recording`.

    It is small, picklable and keeps no file open. Times are seconds from the first sample, gaps
    included and `pauses` left out.

    Attributes
    ----------
    path : Path or None
        The file that was opened; None for an `mne.io.Raw`.
    name : str
        What messages call it.
    files : tuple of Path
        Every file that affects what is read.
    sfreq : float
        The sampling rate in Hz.
    pairs : tuple of str
        The output channels: those of `PAIRS` that it gives, or its own with "as-is".
    segments : tuple of (float, float)
        The start and end of each contiguous piece of signal.
    declared_duration : float
        The header's claim, which exceeds `duration` if the file is truncated.
    open_ended : bool
        Whether it is truncated, and its header does not say by how much.
    pauses : tuple
        Stops that its times leave out, in formats that store pieces end to end. Each has a time
        `at` and a `length`, which is None if unknown.
    start : datetime or None
        Local date and time of the first sample; None if absent or anonymised.
    clock : float or None
        Time of day of the first sample in seconds, also where the date is unusable.
    annotations : tuple of Annotation
        The texts in the recording, by onset.
    notes : tuple of str
        What was inferred, repaired or lost in reading.
    simulated : bool
        Whether eegclf's simulator wrote it.
    """

    path: Path | None
    name: str
    files: tuple[Path, ...]
    sfreq: float
    pairs: tuple[str, ...]
    segments: tuple[Interval, ...]
    declared_duration: float
    open_ended: bool
    pauses: tuple[Pause, ...]
    start: datetime | None
    clock: float | None
    annotations: tuple[Annotation, ...] = field(repr=False)
    notes: tuple[str, ...]
    simulated: bool
    _identity: Identity = field(repr=False)
    _person: Person = field(repr=False)
    _unbuilt: tuple[str, ...] = field(repr=False)  # As `Montage.unbuilt`.
    _signal: SampleReader = field(repr=False, hash=False)

    @property
    def duration(self) -> float:
        """The end of the last segment, in seconds."""
        return self.segments[-1][1]

    def clock_seconds(self, elapsed: float) -> float | None:
        """Seconds that the clock has moved, with pauses; None after a pause of unknown length.

        Parameters
        ----------
        elapsed : float
            A time in the recording, in seconds.
        """
        lengths = [pause.length for pause in self.pauses if pause.at <= elapsed]
        return None if None in lengths else elapsed + sum(filter(None, lengths))

    def read(self, start: float, stop: float, *, pairs: Sequence[str] | None = None) -> Singles:
        """Read unfiltered samples from one segment.

        Parameters
        ----------
        start, stop : float
            In seconds. Both must lie in the same one of `segments`.
        pairs : sequence of str, default=None
            The channels to read, in this order. None reads all of `pairs`.

        Returns
        -------
        ndarray of shape (n_pairs, n_times)
            float32 µV.
        """
        if not (math.isfinite(stop - start) and start <= stop):
            raise InputError(f"{self.name}: cannot read from {start} s to {stop} s.")
        n_times = round((stop - start) * self.sfreq)
        first = int(self._signal.locate(start, n_times)[0])
        return self._signal.read(first, first + n_times, pairs)

    def _compared_with(self, known: Identity) -> Sameness:
        """Whether it is the recording that had this identity, has grown from it, or is another."""
        return known.compare(self.files, self.duration, self.start)


def open_recording(
    source: str | os.PathLike[str] | BaseRaw, options: ReadOptions = _DEFAULT_OPTIONS
) -> Recording:
    """Open a file or an `mne.io.Raw`.

    This reads the header and the annotations, and ten seconds of signal if the unit is in doubt.

    Parameters
    ----------
    source : path-like or mne.io.Raw
        Any file of a recording in a supported format. A `Raw` is neither copied nor changed.
    options : ReadOptions, optional
        Overrides for the channels and their unit.

    Returns
    -------
    Recording

    Raises
    ------
    InputError
        If it cannot be read. The message names the file, the cause and the way out.

    Examples
    --------
    >>> from eegclf.recordings import find_recordings
    >>> recording = open_recording(find_recordings("eeg")[0])
    >>> recording.sfreq, recording.pairs[:2]
    (256.0, ('Fp1-F7', 'F7-T7'))
    >>> recording.read(60, 70).shape
    (18, 2560)
    """
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    name = "mne.io.Raw" if path is None else str(path)
    with reading(name):
        if path is None:
            return _assemble(describe_raw_object(source), {}, path, name, options)
        file = path.absolute()
        stamps = {file: Stamp.of(file)} if file.is_file() else {}  # Before the header is read.
        header = with_channel_table(read_header(file, options.encoding), file)
        stamps = {one: stamps.get(one) or Stamp.of(one) for one in header.files}
        return _assemble(header, stamps, path, name, options)


def choose_montage(channels: Sequence[Channel], reference: str, options: ReadOptions) -> Montage:
    """The output channels that `options` make of stored ones."""
    return _MONTAGES[options.channels](channels, reference, options.rename, options.pairs)


def as_electrodes(recording: Recording, options: ReadOptions) -> Recording | None:
    """The recording with single 10-20 electrodes for its `pairs`; None if it stores only pairs.

    `options` are those that it was opened with.
    """
    reader = recording._signal
    found = referential_derivations(reader.header.channels, options.rename, reader.scales)
    if not found:
        return None
    montage = replace(reader.montage, derivations=found)
    return replace(recording, pairs=tuple(found), _signal=replace(reader, montage=montage))


def known_clock(recording: Recording) -> float | None:
    """`Recording.clock`, unless it is midnight without a date, which is an anonymiser's."""
    return None if recording.start is None and not recording.clock else recording.clock


def clock_time(recording: Recording, start: datetime | None, elapsed: float) -> str:
    """What the clock showed: "2024-03-01 22:33:20", without the date if `start` is None, or ""."""
    moved, clock = recording.clock_seconds(elapsed), known_clock(recording)
    if moved is not None and start is not None:
        return dated_clock(start, moved)
    return "" if moved is None or clock is None else time_of_day(clock + moved)


def _assemble(
    header: Header,
    stamps: Mapping[Path, Stamp],
    path: Path | None,
    name: str,
    options: ReadOptions,
) -> Recording:
    header = replace(header, channels=numbered(header.channels, options.rename))
    montage = choose_montage(header.channels, header.reference, options)
    check_namesakes(header, montage)
    stored = header
    header = _cut_at_marks(_without_filler(stored, montage.sfreq), montage.sfreq)
    segments = tuple((round(s.start, 9), round(s.start + s.length, 9)) for s in header.segments)
    if segments[-1][1] > LONGEST_RECORDING_S:
        raise InputError("its times span over a year, so they are damaged. Export it again.")
    used = stored_channels(montage.derivations.values())
    scales, unit_notes = microvolt_scales(stored, used, montage.sfreq, options.unit)
    identity = Identity.of(header.files, segments[-1][1], real_start(header.start))
    return Recording(
        path=path,
        name=name,
        files=header.files,
        sfreq=montage.sfreq,
        pairs=tuple(montage.derivations),
        segments=segments,
        declared_duration=segments[-1][1] + header.lost_seconds,
        open_ended=header.open_ended,
        pauses=header.pauses,
        start=identity.start,
        clock=header.clock,
        annotations=tuple(sorted(set(header.annotations))),
        notes=(*header.notes, *_pause_notes(header.pauses), *montage.notes, *unit_notes),
        simulated=header.simulated,
        _identity=identity,
        _person=header.person,
        _unbuilt=montage.unbuilt,
        _signal=SampleReader(name, header, montage, scales, identity, stamps),
    )


def _without_filler(header: Header, sfreq: float) -> Header:
    """The header with a gap for each mark of filler, which survives an export to any format."""
    marks = {a for a in header.annotations if a.text.lower().split("/")[-1].strip() == _FILLER}
    if not marks:
        return header
    segments = []
    for whole in header.segments:
        n_times = round(whole.length * sfreq)
        sample = partial(sample_at, n_times=n_times, sfreq=sfreq)
        spans = ((mark.onset - whole.start, mark.duration) for mark in marks)
        skipped = [skip for at, length in spans if (skip := range(sample(at), sample(at + length)))]
        segments += [
            Segment(whole.start + part.start, whole.stored_before + part.start, part.length)
            for part in cut_at_joins((), n_times, sfreq, skipped)
        ]
    if not segments:
        raise InputError(
            "all of it is marked as never recorded. Remove its BAD_ACQ_SKIP annotation."
        )
    annotations = tuple(a for a in header.annotations if a not in marks)
    return replace(header, segments=tuple(segments), annotations=annotations)


def _cut_at_marks(header: Header, sfreq: float) -> Header:
    """The header with its join marks, which survive an export to any format, as segment ends."""
    marks = [annotation.onset for annotation in header.annotations if _is_join(annotation)]
    segments, pauses = [], list(header.pauses)
    for whole in header.segments:
        n_times = round(whole.length * sfreq)
        joins = {sample_at(mark - whole.start, n_times, sfreq) for mark in marks} - {0, n_times}
        cuts = [join / sfreq for join in sorted(joins)]
        pauses += [Pause(whole.start + cut, None) for cut in cuts]
        segments += [
            Segment(whole.start + first, whole.stored_before + first, stop - first)
            for first, stop in pairwise([0.0, *cuts, whole.length])
        ]
    return replace(
        header,
        segments=tuple(segments),
        pauses=tuple(sorted(pauses, key=lambda pause: pause.at)),
        annotations=tuple(a for a in header.annotations if not _is_join(a)),
    )


def _is_join(annotation: Annotation) -> bool:
    parts = annotation.text.lower().split("/")
    return parts[0].strip() in _JOINS or parts[-1].strip() in _JOINS


def _pause_notes(pauses: Sequence[Pause]) -> list[str]:
    """Warn that times, like those of the format's own markers, leave the pauses out."""
    if not pauses:
        return []
    lengths = [pause.length for pause in pauses if pause.length is not None]
    total = f"{sum(lengths):.0f} s in all" if len(lengths) == len(pauses) else "an unknown time"
    text = (
        f"Recording was paused for {total}, first at {pauses[0].at:g} s. Elapsed times leave the "
        "pauses out, as the file's own markers do: they are seconds of stored signal."
    )
    return [Note("paused", text)]
