"""Writing SzCORE `*_events.tsv` tables."""

import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path, PurePath

from eegclf._core.files import PathLike, atomic_path

COLUMNS = (
    "onset", "duration", "eventType", "confidence", "channels", "dateTime", "recordingDuration",
)  # fmt: skip
_MISSING = "n/a"


def events_path(recording: PathLike) -> PurePath:
    """The path of a recording's table: `night.edf` and `night_eeg.edf` have `night_events.tsv`."""
    path = PurePath(recording)
    stem = PurePath(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
    return path.with_name(f"{stem.removesuffix('_eeg')}_events.tsv")


def write_events(
    path: PathLike,
    events: Sequence[tuple[float, float]],
    duration: float,
    *,
    start: datetime | None = None,
) -> None:
    """Write the table that `events_text` gives."""
    with atomic_path(Path(path)) as scratch:
        scratch.write_bytes(events_text(events, duration, start=start).encode())


def events_text(
    events: Sequence[tuple[float, float]],
    duration: float,
    *,
    start: datetime | None = None,
    channels: Sequence[Sequence[str]] | None = None,
) -> str:
    """A table of seizures, as (onset, end) in seconds, or one `bckg` row if there are none.

    `confidence` is left out: a reader takes it for a probability, which no score is.
    """
    when = _MISSING if start is None else f"{start:%Y-%m-%d %H:%M:%S}"
    # SzCORE's evaluator discards a table whose length is another whole second than its reference's,
    # and the references are written to two decimals: 3599.996 s is 3600.00 there.
    duration = round(duration, 2)
    where = [_names(own) for own in channels or [()] * len(events)]
    rows = [
        (_format(onset), _format(round(end, 3) - round(onset, 3)), "sz", _MISSING, names)
        for (onset, end), names in zip(events, where, strict=True)
    ] or [(_format(0), _format(duration), "bckg", _MISSING, _MISSING)]
    lines = [COLUMNS, *((*row, when, _format(duration)) for row in rows)]
    return "".join("\t".join(line) + "\n" for line in lines)


def _names(channels: Sequence[str]) -> str:
    """A cell that a spreadsheet takes for text, whatever a recorder has called its channels."""
    return ",".join(re.sub(r'^[=+@-]+|[,"\t]', "_", name) for name in channels) or _MISSING


def _format(value: float) -> str:
    """Two decimals, as SzCORE writes them, and a third where it is needed."""
    return f"{value:.3f}".removesuffix("0")
