"""The result folder, written and read: tables as CSV, the rest as JSON and arrays."""

import hashlib
import json
import os
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, create_model

from eegclf._core.arrays import Singles
from eegclf._core.files import write_text
from eegclf._core.messages import Notify, ignore
from eegclf._core.outputs import Outputs
from eegclf._core.tables import csv_bytes, read_csv, write_csv
from eegclf._core.versions import file_sha256
from eegclf.datasets import CohortOptions
from eegclf.errors import InputError
from eegclf.recordings import ReadOptions
from eegclf.results._results import FORMAT_VERSION, Example, Provenance, Results

PROVENANCE = "provenance.json"
EXAMPLES = "examples.json"
TRACES = "examples.npz"
REPORT = "report.html"
EXPERIMENT = "experiment.toml"
STUDY_SETTINGS = "study.toml"
WRITTEN_IN = "written_in"
SETTINGS_HEADING = "# Written by eegclf: every setting of the run in this folder."
TABLES = (
    "predictions",
    "patients",
    "summary",
    "seizures",
    "alarms",
    "tradeoff",
    "recordings",
    "comparisons",
    "folds",
    "leakage",
    "confusion",
    "subgroups",
)
SUBGROUPS = "subgroups.csv"
_OPTIONAL = ("confusion", "subgroups")

_TEXT, _CATEGORY = "text", "category"
_DAMAGED = (
    *(OSError, EOFError, ValueError, TypeError, KeyError),
    *(OverflowError, RecursionError, zipfile.BadZipFile),
)
_IN_EVERY_REPORT = b"content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_SPREADSHEET = "Saving in a spreadsheet can round numbers and make 1 of an id such as 001"
_WAY_OUT = "Restore it, or repeat the `eegclf run` command that made the folder."
# The table that lists every value which some columns can take, for folders without digests.
_NAMES = {
    "recordings": ("dataset", "patient", "session", "file"),
    "folds": ("fold",),
    "summary": ("model",),
}

# JSON has no NaN, which is the score of an unusable window.
_CONFIG = ConfigDict(ser_json_inf_nan="strings")
_FIELDS: dict[str, Any] = {
    name: (kind, getattr(Example, name, ...))
    for name, kind in get_type_hints(Example).items()
    if name != "trace"
}
_Facts = create_model("_Facts", __config__=_CONFIG, **_FIELDS)
_FACTS = TypeAdapter(list[_Facts], config=_CONFIG)  # type: ignore[valid-type]


class _TableLayout(BaseModel):
    """What CSV cannot say about itself: its columns' types, its rows and its digest."""

    rows: int
    columns: dict[str, str]
    sha256: str | None = None  # Version 1 has none.


_LAYOUTS = TypeAdapter(dict[str, _TableLayout])


def written_by_a_run(path: Path) -> bool:
    """Whether a run wrote this experiment file, which the user's own may share a name with."""
    return path.is_file() and path.read_bytes().startswith(SETTINGS_HEADING.encode())


def is_report(path: Path) -> bool:
    """Whether this file starts as a report does, of whichever version."""
    with path.open("rb") as file:
        return _IN_EVERY_REPORT in file.read(1024)


def result_files(folder: Path, notify: Notify = ignore, *, set_aside: bool = True) -> Outputs:
    """The folder's own files. Without a ledger, they are known by what they say of themselves."""
    outputs = Outputs(folder, "results", set_aside=set_aside, notify=notify)
    if outputs.is_new and (names := _recognised(folder)):
        outputs.adopt(names)
    return outputs


def _recognised(folder: Path) -> list[str]:
    names = [name for name in (EXPERIMENT, STUDY_SETTINGS) if written_by_a_run(folder / name)]
    if (folder / REPORT).is_file() and is_report(folder / REPORT):
        names.append(REPORT)
    with suppress(*_DAMAGED, AttributeError):
        tables = json.loads((folder / PROVENANCE).read_bytes())["tables"]
        digests = {f"{name}.csv": layout.get("sha256") for name, layout in tables.items()}
        names += [PROVENANCE, EXAMPLES, TRACES]
        names += [p.name for p in folder.glob("*.csv") if digests.get(p.name) == file_sha256(p)]
    return names


def stored_path(path: str, folder: Path, written_in: object) -> Path:
    """A path in the settings of the results in `folder`.

    It starts from that folder or, if the results were moved without it, from where they were.
    """
    starts = [folder.resolve(), *([Path(written_in)] if isinstance(written_in, str) else [])]
    places = [Path(os.path.normpath(start / Path(path).expanduser())) for start in starts]
    return next(filter(os.path.exists, places), places[0])


def options_in(settings: Mapping[str, Any]) -> CohortOptions:
    """How an experiment's `settings` say that its data are read. Other keys are passed over."""
    reading, labelling = (
        {one.name: settings[one.name] for one in fields(kind) if one.name in settings}
        for kind in (ReadOptions, CohortOptions)
    )
    labelling["read"] = ReadOptions(**reading)
    return CohortOptions(**labelling)


def write_results(results: Results, folder: str | os.PathLike[str]) -> None:
    """Write `results` into `folder`, leaving other files there alone.

    Every file is complete before the first one replaces its predecessor, so a full disk leaves
    earlier results as they were. A file in the way that is the user's, or a table that they have
    edited, is an `InputError`.

    Parameters
    ----------
    results : Results
        What to write.
    folder : path-like
        It is made if it is missing.
    """
    with result_files(Path(folder), set_aside=False).replacing(prune=False) as scratch:
        stage_results(results, scratch)


def stage_results(results: Results, scratch: Callable[[str], Path]) -> None:
    """Write each file at the path that `scratch` gives for its name."""
    # First in, last out: this is the file that makes a folder a result folder.
    provenance = scratch(PROVENANCE)
    layouts = {
        name: _write_table(getattr(results, name), scratch(f"{name}.csv"))
        for name in TABLES
        if name != "subgroups" or len(results.subgroups)
    }
    about = results.provenance.model_dump(mode="json")
    about["tables"] = _LAYOUTS.dump_python(layouts)
    write_text(provenance, json.dumps(about, indent=1) + "\n")
    _write_examples(results.examples, scratch(EXAMPLES), scratch(TRACES))


def read_results(folder: str | os.PathLike[str]) -> Results:
    """The results in `folder`. Text that was missing when written reads as empty.

    Parameters
    ----------
    folder : path-like
        What a run, or `write_results`, wrote.

    Raises
    ------
    InputError
        If it is not a result folder, is damaged, or comes from a newer eegclf.
    """
    folder = Path(folder)
    provenance, layouts = _read_provenance(folder)
    tables = {}
    for name, layout in layouts.items():
        with _reading(folder / f"{name}.csv") as path:
            tables[name] = _read_table(path, layout)
    with _reading(folder / TRACES) as path:
        traces = _read_traces(path)
    with _reading(folder / EXAMPLES) as path:
        examples = _read_examples(path, traces)
    if not all(layout.sha256 for layout in layouts.values()):
        _check_names(folder, tables, examples)
    return Results(**tables, examples=examples, provenance=provenance)


def _read_provenance(folder: Path) -> tuple[Provenance, dict[str, _TableLayout]]:
    if not (folder / PROVENANCE).is_file():
        cause = f"it has no {PROVENANCE}" if folder.is_dir() else "there is no such folder"
        raise InputError(
            f"{folder} is not a result folder: {cause}. Give the folder that a finished run wrote."
        )
    with _reading(folder / PROVENANCE) as path:
        document = json.loads(path.read_bytes())
        version = int(document["format_version"])
    if version > FORMAT_VERSION:
        raise InputError(
            f"{folder} was written by a newer eegclf, in result format {version}; "
            f"this one reads up to {FORMAT_VERSION}. Upgrade eegclf."
        )
    with _reading(path):
        stored = [name for name in TABLES if name not in _OPTIONAL or name in document["tables"]]
        layouts = _LAYOUTS.validate_python({name: document["tables"][name] for name in stored})
        return Provenance.model_validate(document), layouts


@contextmanager
def _reading(path: Path) -> Iterator[Path]:
    """Turns whatever is wrong with the file at `path` into an InputError that names it."""
    try:
        yield path
    except _DAMAGED as error:
        raise InputError(f"{path} is damaged: {_cause(error)}. {_WAY_OUT}") from error


def _cause(error: Exception) -> str:
    if isinstance(error, FileNotFoundError):
        return "it is missing"
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    if isinstance(error, UnicodeError):
        return "it is no longer UTF-8"
    if isinstance(error, KeyError):
        return f"it lacks {error}"
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return " ".join([*map(str, first["loc"]), first["msg"]])
    return str(error).strip().rstrip(".")


def _write_table(frame: pd.DataFrame, path: Path) -> _TableLayout:
    """Write `frame` as CSV, and give the layout in which it was written."""
    columns = {str(name): _column_type(frame[name]) for name in frame.columns}
    write_csv(_with_flags_as_numbers(frame, columns), path)
    return _TableLayout(rows=len(frame), columns=columns, sha256=file_sha256(path))


def _with_flags_as_numbers(frame: pd.DataFrame, columns: dict[str, str]) -> pd.DataFrame:
    return frame.astype({name: "int8" for name, kind in columns.items() if kind == "bool"})


def _read_table(path: Path, layout: _TableLayout) -> pd.DataFrame:
    """What `_write_table` wrote. Raises ValueError where the file departs from `layout`."""
    if not layout.columns:
        return pd.DataFrame()
    text = [name for name, kind in layout.columns.items() if kind in (_TEXT, _CATEGORY)]
    with path.open("rb") as file:
        if len(layout.columns) > 1 and b"," not in file.readline():
            raise ValueError("its columns are no longer separated by commas")
    frame = read_csv(path, text=text)
    if missing := [name for name in layout.columns if name not in frame.columns]:
        raise ValueError(f"it lacks the columns {', '.join(missing)}")
    if len(frame) != layout.rows:
        raise ValueError(f"it has {len(frame):,} rows where {layout.rows:,} were written")
    for name, kind in layout.columns.items():
        frame[name] = _restore(frame[name], kind)
    if layout.sha256 not in (None, file_sha256(path)):
        # Other line ends, quotes or spellings are harmless if the values give the same file again.
        again = csv_bytes(_with_flags_as_numbers(frame[list(layout.columns)], layout.columns))
        if hashlib.sha256(again).hexdigest() != layout.sha256:
            raise ValueError(f"its values, or their order, have changed. {_SPREADSHEET}")
    return frame


def _check_names(
    folder: Path, tables: dict[str, pd.DataFrame], examples: Sequence[Example]
) -> None:
    """Raise InputError where two files call a patient, a file, a fold or a model differently."""
    users = {f"{name}.csv": table for name, table in tables.items()}
    users[EXAMPLES] = pd.DataFrame([vars(example) for example in examples])
    for owner, columns in _NAMES.items():
        for column in tables[owner].columns.intersection(list(columns)):
            known = set(tables[owner][column])
            for user, table in users.items():
                if column in table and (strays := set(table[column].unique()) - known):
                    raise InputError(
                        f"{folder}: {user} has the {column} {min(strays)!r}, which {owner}.csv "
                        f"lacks, so one of the two was changed. {_SPREADSHEET}. {_WAY_OUT}"
                    )


def _column_type(column: pd.Series) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _CATEGORY
    # Joining an empty table to a full one leaves numbers in a column of objects.
    dtype = column.infer_objects().dtype
    return str(dtype) if pd.api.types.is_numeric_dtype(dtype) else _TEXT


def _restore(column: pd.Series, kind: str) -> pd.Series:
    if kind == "bool" and not column.isin([0, 1]).all():
        raise ValueError(f"its column {column.name} holds more than 0 and 1")
    return column.astype(str if kind == _TEXT else pd.api.types.pandas_dtype(kind))


def _write_examples(examples: Sequence[Example], path: Path, traces: Path) -> None:
    """Write the traces as arr_0, arr_1, ... of a NumPy archive, and all else as JSON."""
    facts = [_Facts(**{name: getattr(example, name) for name in _FIELDS}) for example in examples]
    path.write_bytes(_FACTS.dump_json(facts))
    with traces.open("wb") as file:
        np.savez(file, *(np.asarray(example.trace, dtype=np.float32) for example in examples))


def _read_traces(path: Path) -> list[Singles]:
    """What `_write_examples` wrote: float32 µV, each (n_channels, n_times)."""
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        return [archive[f"arr_{number}"] for number in range(len(archive))]


def _read_examples(path: Path, traces: Sequence[Singles]) -> tuple[Example, ...]:
    """What `_write_examples` wrote, joined to its `traces`. Raises ValueError if they differ."""
    facts: list[Any] = _FACTS.validate_json(path.read_bytes())
    if [(len(fact.channels),) for fact in facts] != [trace.shape[:-1] for trace in traces]:
        raise ValueError("it does not describe the traces beside it")
    pairs = zip(facts, traces, strict=True)
    return tuple(Example(**dict(fact), trace=trace) for fact, trace in pairs)
