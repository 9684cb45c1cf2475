"""The model file: everything that scoring needs, as JSON and plain arrays."""

import math
import zipfile
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field, ValidationError

from eegclf import __version__
from eegclf.errors import InputError
from eegclf.evaluation import AlarmRule
from eegclf.features import apply_stage
from eegclf.models._archive import (
    DOCUMENT,
    UNREADABLE,
    read_arrays,
    read_document,
    write_archive,
)
from eegclf.models._model import Model
from eegclf.models._plain import Arrays, from_plain, to_plain
from eegclf.models._profile import WARNING, SignalProfile
from eegclf.models._scores import window_scores

FORMAT = "eegclf-model"
FORMAT_VERSION = 1

_TRAINING_COLUMNS = ["patient", "file", "start", "label"]
_CHECK_SFREQ = 128.0
_CHECK_TOLERANCE = 0.01
# Rebuilding estimators from settings that were edited by hand can fail in any of these ways.
_INCONSISTENT = (TypeError, AttributeError, LookupError, ArithmeticError, MemoryError)


class _Document(BaseModel):
    """Version 1 of the JSON. The fields typed `Any` are in the form that `to_plain` gives."""

    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    written_by: str = __version__
    name: str
    description: str
    any_pairs: bool
    simulated: bool
    notes: tuple[str, ...]
    channels: Literal["bipolar", "as-is"]
    pairs: Annotated[tuple[str, ...], Field(min_length=1, max_length=512)]
    window: Annotated[float, Field(gt=0, le=600)]
    step: Annotated[float, Field(ge=0.01, allow_inf_nan=False)]
    rule: dict[str, Any]
    amplitude_uv: tuple[float, float, float] | tuple[()]
    spectrum_db: Annotated[tuple[float, ...], Field(min_length=45, max_length=45)] | tuple[()]
    check_score: float
    features: Any
    untrained: Any
    grid: Any
    classifier: Any
    training: list[tuple[str, str, float, int]]


def write_model_file(path: Path, detector: Mapping[str, Any]) -> None:
    """Write the fields of a `Detector`."""
    arrays: Arrays = []
    try:
        document = _describe(detector, arrays)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_archive(path, document.model_dump(mode="json"), arrays)
    except ValueError as error:
        raise InputError(f"{path} was not written: {_cause(error)}") from error
    except (PermissionError, IsADirectoryError, NotADirectoryError, FileExistsError) as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Choose another.") from error


def read_model_file(path: Path) -> dict[str, Any]:
    """The fields of a `Detector`."""
    _check_exists(path)
    try:
        with zipfile.ZipFile(path) as archive:
            ours = DOCUMENT in archive.namelist()
            plain = read_document(archive, path.stat().st_size) if ours else None
            refusal = _refusal(plain)
            if refusal is None:
                document = _Document.model_validate(plain)
                detector = _rebuild(document, read_arrays(archive))
                detector["notes"] += _changed_scores(document, _check_score(detector))
    except (*UNREADABLE, *_INCONSISTENT) as error:
        raise InputError(
            f"{path} is damaged ({_cause(error)}). Copy it again, or repeat `eegclf train`."
        ) from error
    if refusal is not None:
        raise InputError(f"{path} {refusal}")
    return detector


def _check_exists(path: Path) -> None:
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


def _changed_scores(document: _Document, score: float) -> tuple[str, ...]:
    """A warning, and no refusal: votes and symbols jump, so rounding can move a sound model."""
    if math.isclose(score, document.check_score, abs_tol=_CHECK_TOLERANCE, rel_tol=1e-3):
        return ()
    return (
        f"{WARNING}the model does not score here as it did where eegclf {document.written_by} "
        f"wrote it: its check signal gets {score:.3f}, not {document.check_score:.3f}. Compare "
        "its scores on a recording that you know, or train it again.",
    )


def _describe(detector: Mapping[str, Any], arrays: Arrays) -> _Document:
    model, training = detector["model"], detector["training"]
    parts = {
        "features": model.features,
        "untrained": model.classifier,
        "grid": model.grid,
        "classifier": detector["classifier"],
    }
    texts = {"patient": str, "file": str}
    return _Document(
        **{name: to_plain(part, arrays) for name, part in parts.items()},
        **{key: detector[key] for key in ("pairs", "window", "step", "channels", "notes")},
        **asdict(detector["profile"]),
        name=model.name,
        description=model.description,
        any_pairs=model.any_pairs,
        simulated=detector["simulated"],
        rule={key: to_plain(value, arrays) for key, value in asdict(detector["rule"]).items()},
        check_score=_check_score(detector),
        training=training[_TRAINING_COLUMNS].astype(texts).to_numpy().tolist(),
    )


def _rebuild(document: _Document, arrays: Arrays) -> dict[str, Any]:
    model = Model(
        document.name,
        from_plain(document.features, arrays),
        from_plain(document.untrained, arrays),
        any_pairs=document.any_pairs,
        grid=from_plain(document.grid, arrays),
        description=document.description,
    )
    return {
        **document.model_dump(
            include={"pairs", "window", "step", "channels", "simulated", "notes"}
        ),
        "model": model,
        "classifier": from_plain(document.classifier, arrays),
        "rule": AlarmRule(**{key: from_plain(item, arrays) for key, item in document.rule.items()}),
        "training": pd.DataFrame(document.training, columns=_TRAINING_COLUMNS),
        "profile": SignalProfile(document.amplitude_uv, document.spectrum_db),
    }


def _check_score(detector: Mapping[str, Any]) -> float:
    """The score of a fixed signal, which shows a release whose features have drifted.

    The signal is part of the format: on each channel, sines from 1.3 to 31 Hz, falling as 1 / f.
    """
    pairs = detector["pairs"]
    times = np.arange(round(detector["window"] * _CHECK_SFREQ)) / _CHECK_SFREQ
    phases = np.arange(1, len(pairs) + 1)[:, None]
    window = np.zeros((1, len(pairs), len(times)), np.float32)
    for hertz in 1.3 * np.arange(1, 25):
        window += 40 / hertz * np.sin(2 * np.pi * hertz * times + phases * hertz**2)
    features = apply_stage(detector["model"].features, window, sfreq=_CHECK_SFREQ, ch_names=pairs)
    [score] = window_scores(detector["classifier"], features)
    return float(score)


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    if isinstance(error, KeyError):
        return f"missing: {error.args[0]}"
    return str(error).partition("\n")[0][:300] or type(error).__name__
