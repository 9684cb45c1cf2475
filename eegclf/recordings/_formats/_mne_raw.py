"""Recordings that MNE reads: an `mne.io.Raw` that the caller holds, FIF and EEGLAB."""

from __future__ import annotations

import gzip
import io
import math
import re
import struct
import zlib
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from eegclf._core.arrays import Floats
from eegclf._core.messages import Note, kind_of
from eegclf.errors import InputError
from eegclf.recordings._formats._edf import describe_edf
from eegclf.recordings._formats._sidecars import sibling
from eegclf.recordings._header import (
    LONGEST_RECORDING_S,
    MOST_CHANNELS,
    Annotation,
    Channel,
    Header,
    Person,
    clock_of,
    cut_at_joins,
    ignoring_warnings,
    truncation_notes,
)
from eegclf.recordings._units import MICROVOLTS

if TYPE_CHECKING:
    from mne import Annotations
    from mne.io import BaseRaw

EEG_TYPES = ("eeg", "seeg", "ecog", "dbs")  # MNE's names.

_TAG = struct.Struct(">iIii")  # Kind, type, size of the data, position of the next tag.
_FILE_ID, _REFERENCE_ROLE, _DATA_BUFFER = 100, 115, 300
_PREVIOUS_FILE = struct.pack(">i", 1)
_FOLLOWS, _LAST = 0, -1
_OTHER_CONTENT = re.compile(
    r"[-_](annot|ave|bem|cov|dig|epo|eve|fiducials|fwd|head|ica|info|inv|proj|sol|src|trans)"
    r"(-\d+)?\.fif(\.gz)?$"
)


@contextmanager
def calling_mne(kind: str) -> Iterator[None]:
    """Silence MNE, and report its failure on a file of this kind as bad input.

    Its readers raise every type of exception, and their messages can quote the patient's details
    from the header, so only the type is passed on.
    """
    import mne

    try:
        with ignoring_warnings(), mne.use_log_level("critical"):
            yield
    except (InputError, ImportError, PermissionError):
        raise
    except Exception as error:
        raise InputError(
            f"MNE cannot read it as {kind} ({type(error).__name__}). It is damaged, incomplete or "
            "of an unsupported variant: copy it again, or export it as EDF."
        ) from None


@dataclass(frozen=True)
class RawFile:
    """A picklable stand-in for `read_raw(source)`. Only the `Raw` that was used last is kept."""

    read_raw: Callable[[Any], BaseRaw]
    source: Hashable
    versions: tuple[tuple[int, ...], ...]  # So that a rewritten file is not served from memory.

    @classmethod
    def of(cls, read_raw: Callable[[Any], BaseRaw], source: Hashable, *files: Path) -> RawFile:
        """The stand-in for these files as they are now."""
        _cached_raw.cache_clear()  # Opening looks afresh, also at files that only MNE knows of.
        stats = (file.stat() for file in files)
        return cls(
            read_raw, source, tuple((s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats)
        )

    @property
    def raw(self) -> BaseRaw:
        """The file, opened by MNE."""
        return _cached_raw(self)


@lru_cache(maxsize=1)
def _cached_raw(file: RawFile) -> BaseRaw:
    return file.read_raw(file.source)


@dataclass(frozen=True, eq=False)
class RawObject:
    """The caller's `Raw`, compared by identity: MNE would compare every sample."""

    raw: BaseRaw


@dataclass(frozen=True)
class RawDecoder:
    """`gains` turn MNE's numbers into each channel's own unit. No read crosses a `break`."""

    kind: str
    source: RawFile | RawObject = field(repr=False)
    gains: tuple[float, ...]
    breaks: tuple[int, ...] = ()

    def decode(self, channels: Sequence[int], sfreq: float, first: int, stop: int) -> Floats:
        """Samples in each channel's own unit: (len(channels), stop - first)."""
        edges = sorted({first, stop, *(edge for edge in self.breaks if first < edge < stop)})
        with calling_mne(self.kind):
            raw = self.source.raw
            parts = [raw.get_data(list(channels), begin, end) for begin, end in pairwise(edges)]
        data = parts[0] if len(parts) == 1 else np.hstack(parts)
        if data.shape[1] != stop - first:
            raise InputError("it has become shorter since it was opened. Open it again.")
        if np.iscomplexobj(data):
            raise InputError("its samples are complex numbers. Pass the EEG itself.")
        gains = np.array([self.gains[index] for index in channels])[:, np.newaxis]
        return np.asarray(data * gains, dtype=np.float64)


def describe_raw_object(raw: Any) -> Header:
    """The header of a `Raw`, which is neither copied nor changed."""
    import mne

    if not isinstance(raw, mne.io.BaseRaw):
        raise InputError(f"a recording is a path or an mne.io.Raw, not {type(raw).__name__}.")
    decoder = RawDecoder("a Raw", RawObject(raw), (1.0,) * len(raw.ch_names))
    header = _describe_raw(raw, decoder, "V", int(raw.n_times))
    if any(_is_edf_with_gaps(Path(file)) for file in raw.filenames if file):
        note = (
            "It comes from an EDF file with gaps, which MNE has closed: times after the first gap "
            "are wrong, and windows span gaps. Pass the file's path instead."
        )
        return replace(header, notes=(*header.notes, note))
    return header


def _is_edf_with_gaps(path: Path) -> bool:
    with suppress(InputError, OSError):
        is_edf = path.suffix.lower() in (".edf", ".bdf")
        return is_edf and len(describe_edf(path, None).segments) > 1
    return False


def describe_mne_file(
    kind: str,
    read_raw: Callable[[Path], BaseRaw],
    files: Sequence[Path],
    unit: str,
    *,
    breaks: tuple[int, ...] = (),
) -> tuple[Header, BaseRaw]:
    """Open `files[0]` with `read_raw`. `unit` is the one that the format stores."""
    source = RawFile.of(read_raw, files[0], *files)
    with calling_mne(kind):
        raw = source.raw
        gains = (MICROVOLTS["V"] / MICROVOLTS[unit],) * len(raw.ch_names)
        decoder = RawDecoder(kind, source, gains, breaks)
        declared, sfreq = int(raw.n_times), float(raw.info["sfreq"])
        held = _count_readable(decoder, declared, sfreq)
        header = _describe_raw(raw, decoder, unit, held)
    header = replace(
        header,
        files=tuple(dict.fromkeys([*files, *map(Path, raw.filenames)])),
        lost_seconds=(declared - held) / sfreq,
        notes=(*truncation_notes(held / sfreq, declared / sfreq), *header.notes),
    )
    return header, raw


def _count_readable(decoder: RawDecoder, declared: int, sfreq: float) -> int:
    """How many samples the file holds. MNE notices truncation only when it reads."""

    def is_lost(sample: int) -> bool:
        try:
            decoder.decode([0], sfreq, sample, sample + 1)
        except InputError:
            return True
        return False

    if declared > 0 and is_lost(declared - 1):
        return bisect_left(range(declared), True, key=is_lost)
    return declared


def _describe_raw(raw: BaseRaw, decoder: RawDecoder, unit: str, n_times: int) -> Header:
    """A header, without files, for the first `n_times` samples. The decoder gives `unit`."""
    from mne.io.constants import FIFF

    sfreq = float(raw.info["sfreq"])
    if len(raw.ch_names) > MOST_CHANNELS:
        raise InputError(f"it has over {MOST_CHANNELS} channels. Export only the EEG.")
    if n_times < 1 or not 1e-3 < sfreq < 1e9:
        raise InputError("it holds no samples, or has no sampling rate. Copy or export it again.")
    channels = [
        Channel(
            ch["ch_name"].strip(),
            unit if ch["unit"] == FIFF.FIFF_UNIT_V else "",
            sfreq,
            typed_eeg=kind in EEG_TYPES,
        )
        for ch, kind in zip(raw.info["chs"], raw.get_channel_types(), strict=True)
    ]
    if start := raw.info["meas_date"]:
        start = start.replace(tzinfo=None) + timedelta(seconds=float(raw.first_time))
    bads = ", ".join(raw.info["bads"])
    subject = raw.info["subject_info"] or {}
    name = " ".join(subject.get(key) or "" for key in ("first_name", "last_name"))
    return Header(
        files=(),
        channels=tuple(channels),
        segments=cut_at_joins((), n_times, sfreq),
        decoder=decoder,
        start=start,
        clock=clock_of(start),
        person=Person.of(subject.get("his_id"), name, subject.get("sex"), subject.get("birthday")),
        annotations=tuple(_list_annotations(raw.annotations, raw.first_time)),
        notes=(f"Channels marked as bad are read all the same: {bads}.",) if bads else (),
    )


def _list_annotations(marks: Annotations, first_time: float) -> list[Annotation]:
    """MNE's annotations, timed from the first sample."""
    # MNE counts onsets from the start of the acquisition, which cropping leaves behind.
    onsets = np.round(marks.onset - first_time, 9).tolist()
    durations = np.nan_to_num(marks.duration, posinf=0.0).tolist()
    found = map(Annotation, onsets, durations, map(str, marks.description))
    return [annotation for annotation in found if math.isfinite(annotation.onset)]


def is_fif(first_bytes: bytes) -> bool:
    """Whether a file starts with FIF's identifying tag."""
    return first_bytes.startswith(struct.pack(">iI", _FILE_ID, 31))


def is_own_recording(path: Path) -> bool:
    """False for the later parts of a split recording, and for what MNE names as no recording."""
    if _OTHER_CONTENT.search(path.name.lower()):
        return False
    with suppress(InputError, OSError, EOFError, zlib.error), _open_bytes(path) as file:
        for kind in _fif_tags(file):
            if kind == _REFERENCE_ROLE and file.read(4) == _PREVIOUS_FILE:
                return False
            if kind == _DATA_BUFFER:
                break
    return True


def describe_fif(path: Path, encoding: str | None) -> Header:
    """Follow the tags, which MNE would do for ever if they loop, then let MNE read the file."""
    try:
        with _open_bytes(path) as file:
            truncated = None in _fif_tags(file)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise InputError("this compressed FIF file is damaged. Copy it again.") from None
    header, raw = describe_mne_file("FIF", _read_fif, [path], "V")
    return _truncated_fif(header, raw) if truncated else header


def _truncated_fif(header: Header, raw: BaseRaw) -> Header:
    """A FIF file does not declare its length, and MNE drops the annotations past its end."""
    import mne

    held = header.segments[-1].start + header.segments[-1].length
    stored: list[Annotation] = []
    if len(header.files) == 1:
        with suppress(InputError), calling_mne("FIF"):  # It raises if there are none.
            stored = _list_annotations(mne.read_annotations(header.files[0]), raw.first_time)
    lost = [mark for mark in stored if mark.onset + mark.duration > held]
    starts = {(mark.onset, mark.text) for mark in lost}
    whole = [mark for mark in header.annotations if (mark.onset, mark.text) not in starts]
    text = f"The file is truncated: whatever followed its first {held:.10g} s is lost."
    # MNE counts a buffer that is cut in two, so the total that it declares is false.
    others = [note for note in header.notes if kind_of(note) != "truncated"]
    return replace(
        header,
        lost_seconds=0.0,
        open_ended=True,
        annotations=(*whole, *lost),
        notes=(Note("truncated", text), *others),
    )


def _read_fif(path: Path) -> BaseRaw:
    import mne

    try:
        return mne.io.read_raw_fif(path, on_split_missing="raise")
    except ValueError:
        mne.io.read_raw_fif(path, on_split_missing="ignore")  # This raises any other fault again.
        raise InputError("a later part of this split FIF file is missing. Copy all.") from None


def _open_bytes(path: Path) -> io.BufferedIOBase:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _fif_tags(file: io.BufferedIOBase) -> Iterator[int | None]:
    """Each tag's kind, with the file at its data; finally None if the chain breaks off."""
    position = 0
    jumps = set()
    while len(data := file.read(_TAG.size)) == _TAG.size:
        kind, _, size, following = _TAG.unpack(data)
        if size < 0 or following < _LAST or following in jumps:
            raise InputError(
                "the FIF file is damaged: its tags do not form a chain. Copy it again."
            )
        yield kind
        if following == _LAST:
            return
        if following != _FOLLOWS:
            jumps.add(following)
        position = following or position + _TAG.size + size
        file.seek(position)
    yield None


def describe_eeglab(path: Path, encoding: str | None) -> Header:
    """Check the sizes that the file claims, then let MNE read it."""
    from pymatreader import read_mat

    sizes = ("nbchan", "trials", "pnts", "srate")
    with calling_mne("EEGLAB"):
        # Older versions of EEGLAB keep everything in one structure.
        fields = read_mat(path, variable_names=[*sizes, "ref", "chanlocs", "EEG"])
        fields = fields.get("EEG", fields)
        n_channels, n_epochs, n_times, sfreq = (float(fields.get(name, 1)) for name in sizes)
        reference = _eeglab_reference(fields)
    del fields
    if n_epochs > 1:
        raise InputError("this EEGLAB file holds epochs. Use the continuous data they came from.")
    if not (n_channels <= MOST_CHANNELS and n_times <= min(sfreq, 1e6) * LONGEST_RECORDING_S):
        raise InputError(
            f"the EEGLAB file claims {n_channels:.10g} channels of {n_times:.10g} samples, where "
            f"{MOST_CHANNELS} channels of a year can be read. Copy or export it again."
        )
    samples = sibling(path, f"{path.stem}.fdt")
    header, _ = describe_mne_file("EEGLAB", _read_eeglab, [path, *filter(None, [samples])], "uV")
    return replace(header, reference=reference)


def _eeglab_reference(fields: dict[str, Any]) -> str:
    """The reference that the channels agree on, else the data set's, unless that is an average."""

    def texts(value: object) -> set[str]:
        values = value if isinstance(value, list) else [value]
        return {text.strip() for text in values if isinstance(text, str)} - {"", "common"}

    overall, locations = texts(fields.get("ref")), fields.get("chanlocs")
    own = texts(locations.get("ref")) if isinstance(locations, dict) else set()
    named = own or overall
    return named.pop() if len(named) == 1 and not overall & {"average", "averef"} else ""


def _read_eeglab(path: Path) -> BaseRaw:
    import mne

    # MNE reads samples inside the file on demand only under a name that ends in ".set".
    preload = path.suffix != ".set" and not sibling(path, f"{path.stem}.fdt")
    try:
        return mne.io.read_raw_eeglab(path, preload=preload)
    except FileNotFoundError:
        raise InputError(
            f"its data file is missing. Put it beside it as {path.stem}.fdt."
        ) from None
