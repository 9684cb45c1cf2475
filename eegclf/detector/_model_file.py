"""The model file: all that scoring needs, as a ZIP archive of one JSON document and NumPy arrays.

Estimators that are not eegclf's are a skops file inside it. It holds no code, and is read within
fixed limits on its size.
"""

import io
import json
import math
import re
import warnings
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError

from eegclf import __version__
from eegclf._core.files import atomic_path, require_replaceable
from eegclf._core.messages import Note, NoteKind, kind_of
from eegclf.alarms._rule import AlarmRule
from eegclf.detector._foreign import (
    NotLoadable,
    Trust,
    changed_libraries,
    describe_libraries,
    dump_estimators,
    load_estimators,
    needed_trust,
)
from eegclf.detector._model import TRAINING_COLUMNS, Model, window_scores
from eegclf.detector._profile import SignalProfile
from eegclf.detector._serialisation import Parts, from_plain, to_plain, without_estimators
from eegclf.errors import InputError
from eegclf.features._base import apply_stage
from eegclf.windows._resampling import resampled

FORMAT = "eegclf-model"
FORMAT_VERSION = 3

# Before version 3 a note had no kind. These are the words by which its kind is known.
_KINDS_BY_TEXT: dict[NoteKind, str] = {
    "warning": "^Warning: ",
    "learned": "^Adapted on ",
    "compared": "^Before and after",
    "threshold": "threshold|false alarms a day",
}
_LONGEST_WINDOW_S = 600
_CHECK_SFREQ = 128.0
_CHECK_TOLERANCE = 0.01

_DOCUMENT = "model.json"
_FOREIGN = "estimators.skops"
_ARRAY = "arrays/{}.npy"
_LARGEST_DOCUMENT = 2**25
_LARGEST_CONTENT = 2**32
# Features hardly compress, so an archive that unpacks to far more than its size holds none.
_LARGEST_RATIO = 50

# What reading a damaged archive can raise, and then rebuilding estimators from edited settings.
_DAMAGED = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError, SyntaxError),
    *(TypeError, AttributeError, LookupError, ArithmeticError, MemoryError),
)


class _Document(BaseModel):
    """The JSON. The fields typed `Any` are in the form that `to_plain` gives.

    Version 2 adds the rule's background, compact and adapted classifiers, and foreign estimators.
    Version 3 gives each note its kind, and adapts by likeness.
    """

    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    written_by: str = __version__
    name: str
    description: str
    any_pairs: bool
    simulated: bool
    notes: tuple[tuple[NoteKind, str] | str, ...]
    channels: Literal["bipolar", "as-is"]
    pairs: Annotated[tuple[str, ...], Field(min_length=1, max_length=512)]
    window: Annotated[float, Field(gt=0, le=_LONGEST_WINDOW_S)]
    step: Annotated[float, Field(ge=0.01, allow_inf_nan=False)]
    rule: dict[str, Any]
    amplitude_uv: tuple[float, float, float] | tuple[()]
    spectrum_db: Annotated[tuple[float, ...], Field(min_length=45, max_length=45)] | tuple[()]
    check_score: float | None
    # Only a feature stage of the user's own has a rate, and only then is it written.
    sfreq: Annotated[float, Field(gt=0, le=1e6)] | None = None
    features: Any
    untrained: Any
    grid: Any
    classifier: Any
    training: list[tuple[str, str, float, int]]
    # With foreign estimators: each package's version, and the folder of each of the user's modules.
    libraries: dict[str, str] = {}
    modules: dict[str, str] = {}


def check_storable(window: float) -> None:
    """Raise InputError for windows that no model file takes, before a detector is trained."""
    if window > _LONGEST_WINDOW_S:
        raise InputError(
            f"window: a detector's windows may last {_LONGEST_WINDOW_S} s, not {window:g}. "
            "Choose a shorter `window=`."
        )


def check_savable(model: Model) -> None:
    """Raise InputError for a model whose parts no model file takes, before it is trained."""
    parts = Parts()
    to_plain([model.features, model.classifier, model.grid], parts)
    try:
        if parts.foreign:
            dump_estimators(parts.foreign)
    except InputError as error:
        raise InputError(f"{model.name} cannot be saved, so it is not trained. {error}") from error


def write_model_file(path: Path, detector: Mapping[str, Any]) -> None:
    """Write the fields of a `Detector`."""
    from eegclf.detector._steps import is_compact

    require_replaceable(path, "model file", is_model_file)
    parts = Parts()
    try:
        document = _describe(detector, parts)
        foreign = dump_estimators(parts.foreign) if parts.foreign else b""
        if foreign:
            document = document.model_copy(update=describe_libraries(foreign, path.parent))
        path.parent.mkdir(parents=True, exist_ok=True)
        shareable = is_compact(detector["classifier"]) and detector["training"].empty
        unused = {key for key in ("sfreq", "libraries", "modules") if not getattr(document, key)}
        plain = document.model_dump(mode="json", exclude=unused)
        if not shareable and _is_open_to_all(path):
            path.chmod(0o600)
        _write_archive(path, plain, parts.arrays, foreign, private=not shareable)
    except ValueError as error:
        raise InputError(f"{path} was not written: {_cause(error)}") from error
    except (PermissionError, IsADirectoryError, NotADirectoryError, FileExistsError) as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Choose another.") from error


def _is_open_to_all(path: Path) -> bool:
    """As a compact model or an empty file may be, whose place a private one is to take."""
    return path.is_file() and bool(path.stat().st_mode & 0o004)


def is_model_file(path: Path) -> bool:
    """Whether `path` is meant as a model file, by its name or its content. It may be damaged."""
    if path.suffix.lower() == ".eegclf":
        return not path.is_dir()
    try:
        with path.open("rb") as file:
            # The document is the archive's first member, and its name follows the first header.
            return file.read(40)[30:] == b"model.json"
    except OSError:
        return False


def trust_needed_by(path: Path) -> list[str]:
    """The names that must be trusted to load a model file which `write_model_file` has written."""
    with zipfile.ZipFile(path) as archive:
        foreign = _read_foreign(archive)
    return needed_trust(foreign) if foreign else []


def read_model_file(path: Path, trust: Trust = (), *, to_score: bool = False) -> dict[str, Any]:
    """The fields of a `Detector`. If only `to_score`, plain values may stand for estimators."""
    _check_is_archive(path)
    libraries: dict[str, str] = {}
    try:
        with zipfile.ZipFile(path) as archive:
            ours = _DOCUMENT in archive.namelist()
            plain = _read_document(archive, path.stat().st_size) if ours else None
            refusal = _refusal(plain)
            if refusal is None:
                document = _Document.model_validate(plain)
                parts, libraries = Parts(_read_arrays(archive)), document.libraries
                if foreign := _read_foreign(archive):
                    parts.foreign.extend(
                        load_estimators(foreign, trust, path.parent, document.modules)
                    )
                detector = _rebuild(document, parts, to_score)
                notes = (
                    *map(_note, document.notes),
                    *_other_libraries(document),
                    *_changed_scores(document, detector),
                )
                detector["notes"] = notes
    except NotLoadable as error:
        raise InputError(f"{path} {error}") from error.__cause__
    except _DAMAGED as error:
        if changed := changed_libraries(libraries):
            raise InputError(
                f"{path} does not work here ({_cause(error)}). It was saved with {changed}. Go "
                "back to that, or repeat `eegclf train`."
            ) from error
        raise InputError(
            f"{path} is damaged ({_cause(error)}). Copy it again, or repeat `eegclf train`."
        ) from error
    if refusal is not None:
        raise InputError(f"{path} {refusal}")
    return detector


def _check_is_archive(path: Path) -> None:
    try:
        with path.open("rb") as file:
            start = file.read(2)
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}. Give the model file that `eegclf train` wrote."
        ) from error
    if start != b"PK":
        raise InputError(f"{path} {_refusal(None)}")


def _refusal(plain: Any) -> str | None:
    if not isinstance(plain, dict) or plain.get("format") != FORMAT:
        return "is not an eegclf model file. Give the file that `eegclf train` wrote."
    if plain["format_version"] > FORMAT_VERSION:
        return (
            f"is from a newer eegclf: its format is version {plain['format_version']}, and eegclf "
            f"{__version__} reads up to version {FORMAT_VERSION}. Upgrade eegclf."
        )
    return None


def _other_libraries(document: _Document) -> tuple[str, ...]:
    changed = changed_libraries(document.libraries)
    warning = (
        f"Warning: the model was saved with {changed}, so it may score differently here. Compare "
        "its scores on a recording that you know, or train it again."
    )
    return (Note("warning", warning),) if changed else ()


def _changed_scores(document: _Document, detector: Mapping[str, Any]) -> tuple[str, ...]:
    """A warning, and no refusal: votes and symbols jump, so rounding can move a sound model."""
    if document.check_score is None:
        return ()
    score = _score_check_signal(detector)
    if math.isclose(score, document.check_score, abs_tol=_CHECK_TOLERANCE, rel_tol=1e-3):
        return ()
    warning = (
        f"Warning: the model does not score here as it did where eegclf {document.written_by} "
        f"wrote it: its check signal gets {score:.3f}, not {document.check_score:.3f}. Compare "
        "its scores on a recording that you know, or train it again."
    )
    return (Note("warning", warning),)


def _note(stored: tuple[NoteKind, str] | str) -> Note:
    if not isinstance(stored, str):
        return Note(*stored)
    kinds = (kind for kind, words in _KINDS_BY_TEXT.items() if re.search(words, stored))
    return Note(next(kinds, "remark"), stored)


def _describe(detector: Mapping[str, Any], parts: Parts) -> _Document:
    model, training = detector["model"], detector["training"]
    estimators = {
        "features": model.features,
        "untrained": model.classifier,
        "grid": model.grid,
        "classifier": detector["classifier"],
    }
    texts = {"patient": str, "file": str}
    plain = {name: to_plain(part, parts) for name, part in estimators.items()}
    return _Document(
        **plain,
        **{key: detector[key] for key in ("pairs", "window", "step", "channels")},
        notes=tuple((kind_of(note), str(note)) for note in detector["notes"]),
        sfreq=detector["sfreq"],
        **asdict(detector["profile"]),
        name=model.name,
        description=model.description,
        any_pairs=model.any_pairs,
        simulated=detector["simulated"],
        rule={key: to_plain(item, parts) for key, item in asdict(detector["rule"]).items()},
        check_score=check_signal_score(detector)
        if parts.foreign
        else _score_check_signal(detector),
        training=training[TRAINING_COLUMNS].astype(texts).to_numpy().tolist(),
    )


def _rebuild(document: _Document, parts: Parts, to_score: bool) -> dict[str, Any]:
    rule = AlarmRule(**{key: from_plain(item, parts) for key, item in document.rule.items()})
    stored = document.features, document.classifier
    plain = without_estimators(*stored, parts) if to_score else None
    features, classifier = plain or (from_plain(part, parts) for part in stored)
    model = Model(
        document.name,
        features,
        None if plain else from_plain(document.untrained, parts),
        any_pairs=document.any_pairs,
        grid=from_plain(document.grid, parts),
        description=document.description,
        background=rule.background,
    )
    return {
        **document.model_dump(
            include={"pairs", "window", "step", "channels", "simulated", "sfreq"}
        ),
        "model": model,
        "classifier": classifier,
        "rule": rule,
        "training": pd.DataFrame(document.training, columns=TRAINING_COLUMNS),
        "profile": SignalProfile(document.amplitude_uv, document.spectrum_db),
    }


def _score_check_signal(detector: Mapping[str, Any]) -> float:
    """The score of a fixed signal, which shows a release whose features have drifted.

    The signal is part of the format: on each channel, sines from 1.3 to 31 Hz, falling as 1 / f.
    """
    pairs = detector["pairs"]
    times = np.arange(round(detector["window"] * _CHECK_SFREQ)) / _CHECK_SFREQ
    phases = np.arange(1, len(pairs) + 1)[:, None]
    window = np.zeros((1, len(pairs), len(times)), np.float32)
    for hertz in 1.3 * np.arange(1, 25):
        window += 40 / hertz * np.sin(2 * np.pi * hertz * times + phases * hertz**2)
    window, sfreq = resampled(window, _CHECK_SFREQ, detector["sfreq"], detector["window"])
    features = apply_stage(detector["model"].features, window, sfreq=sfreq, ch_names=pairs)
    [score] = window_scores(detector["classifier"], features)
    return float(score)


def check_signal_score(detector: Mapping[str, Any]) -> float | None:
    """None if the model cannot score the check signal, which has less in it than any EEG."""
    with warnings.catch_warnings(), suppress(Exception):
        warnings.simplefilter("error", RuntimeWarning)
        return score if math.isfinite(score := _score_check_signal(detector)) else None
    return None


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    if isinstance(error, KeyError):
        return f"missing: {error.args[0]}"
    return str(error).partition("\n")[0][:300] or type(error).__name__


def _write_archive(
    path: Path, document: object, arrays: Sequence[NDArray[Any]], foreign: bytes, *, private: bool
) -> None:
    """Write atomically, if `private` for the owner alone. Equal parts give equal bytes."""
    text = json.dumps(document, allow_nan=False, separators=(",", ":")).encode()
    _check_sizes(len(text), len(text) + len(foreign) + sum(array.nbytes for array in arrays))
    with (
        atomic_path(path, private=private) as scratch,
        zipfile.ZipFile(scratch, "w") as archive,
    ):
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text, zipfile.ZIP_DEFLATED)
        if foreign:
            archive.writestr(zipfile.ZipInfo(_FOREIGN), foreign)
        for number, array in enumerate(arrays):
            entry = zipfile.ZipInfo(_ARRAY.format(number))
            with archive.open(entry, "w", force_zip64=array.nbytes > 2**30) as member:
                np.save(member, np.ascontiguousarray(array), allow_pickle=False)


def _read_document(archive: zipfile.ZipFile, size: int) -> Any:
    """The JSON of an archive that takes `size` bytes on disk, after a check of all its sizes."""
    members = archive.infolist()
    content = sum(member.file_size for member in members)
    _check_sizes(archive.getinfo(_DOCUMENT).file_size, content)
    if content > _LARGEST_DOCUMENT + _LARGEST_RATIO * size:
        raise ValueError(f"its {size} bytes claim to unpack to {content}")
    if {member.compress_type for member in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise ValueError("it is compressed in an unknown way")
    return json.loads(_read_member(archive, _DOCUMENT))


def _read_arrays(archive: zipfile.ZipFile) -> list[NDArray[Any]]:
    """The archive's arrays in order. They hold finite numbers, or this raises."""
    count = sum(name.endswith(".npy") for name in archive.namelist())
    return [_parse_array(_read_member(archive, _ARRAY.format(number))) for number in range(count)]


def _read_foreign(archive: zipfile.ZipFile) -> bytes:
    return _read_member(archive, _FOREIGN) if _FOREIGN in archive.namelist() else b""


def _check_sizes(document: int, content: int) -> None:
    if document > _LARGEST_DOCUMENT or content > _LARGEST_CONTENT:
        raise ValueError(
            f"it is too large: the limits are {_LARGEST_DOCUMENT >> 20} MiB of JSON and "
            f"{_LARGEST_CONTENT >> 30} GiB in all"
        )


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    with archive.open(name) as member:
        # Without a size, zipfile would unpack the whole stream before comparing it with its claim.
        return member.read(archive.getinfo(name).file_size + 1)


def _parse_array(content: bytes) -> NDArray[Any]:
    """As `np.load`, which would allocate whatever shape the header claims."""
    stream = io.BytesIO(content)
    if np.lib.format.read_magic(stream) != (1, 0):
        raise ValueError("an array is not in version 1 of NumPy's format")
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "biuf" or by_column:
        raise ValueError("an array holds something other than rows of numbers")
    if math.prod(shape) * dtype.itemsize != len(content) - stream.tell():
        raise ValueError("an array is not of the size that it claims")
    array = np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape)
    if not np.isfinite(array).all():
        raise ValueError("an array holds NaN or infinity")
    return array.astype(dtype.newbyteorder("="))
