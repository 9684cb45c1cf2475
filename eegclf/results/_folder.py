"""The result folder, written and read."""

import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from eegclf._core.files import atomic_path
from eegclf.errors import InputError
from eegclf.results._examples import read_examples, read_traces, write_facts, write_traces
from eegclf.results._results import FORMAT_VERSION, Provenance, Results
from eegclf.results._tables import TableLayout, read_table, table_layout, write_table

PROVENANCE = "provenance.json"
EXAMPLES = "examples.json"
TRACES = "examples.npz"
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
)

_LAYOUTS = TypeAdapter(dict[str, TableLayout])


def write_results(results: Results, folder: str | os.PathLike[str]) -> None:
    """Write `results` into `folder`, leaving other files there alone.

    Every file is complete before the first one replaces its predecessor, so a full disk leaves
    earlier results as they were.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as pending:

        def scratch(name: str) -> Path:
            return pending.enter_context(atomic_path(folder / name))

        # First in, last out: this is the file that makes a folder a result folder.
        scratch(PROVENANCE).write_text(_provenance_json(results), encoding="utf-8")
        for name in TABLES:
            write_table(getattr(results, name), scratch(f"{name}.csv"))
        write_facts(results.examples, scratch(EXAMPLES))
        write_traces(results.examples, scratch(TRACES))


def read_results(folder: str | os.PathLike[str]) -> Results:
    """The results in `folder`. Text that was missing when written reads as empty.

    Raises:
        InputError: it is not a result folder, is damaged, or comes from a newer eegclf.
    """
    folder = Path(folder)
    provenance, layouts = _read_provenance(folder)
    tables = {}
    for name in TABLES:
        with _reading(folder / f"{name}.csv") as path:
            tables[name] = read_table(path, layouts[name])
    with _reading(folder / TRACES) as path:
        traces = read_traces(path)
    with _reading(folder / EXAMPLES) as path:
        examples = read_examples(path, traces)
    return Results(**tables, examples=examples, provenance=provenance)


def _provenance_json(results: Results) -> str:
    document = results.provenance.model_dump(mode="json")
    document["tables"] = {
        name: table_layout(getattr(results, name)).model_dump() for name in TABLES
    }
    return json.dumps(document, indent=1) + "\n"


def _read_provenance(folder: Path) -> tuple[Provenance, dict[str, TableLayout]]:
    if not (folder / PROVENANCE).is_file():
        cause = f"it has no {PROVENANCE}" if folder.is_dir() else "there is no such folder"
        raise InputError(
            f"{folder} is not a result folder: {cause}. "
            "Give the --out folder of a finished `eegclf run`."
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
        layouts = _LAYOUTS.validate_python({name: document["tables"][name] for name in TABLES})
        return Provenance.model_validate(document), layouts


@contextmanager
def _reading(path: Path) -> Iterator[Path]:
    """Turns whatever is wrong with the file at `path` into an InputError that names it."""
    try:
        yield path
    except (OSError, EOFError, ValueError, TypeError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is damaged: {_cause(error)}. "
            "Repeat the `eegclf run` command that made the folder, to write it again."
        ) from error


def _cause(error: Exception) -> str:
    if isinstance(error, FileNotFoundError):
        return "it is missing"
    if isinstance(error, KeyError):
        return f"it lacks {error}"
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return " ".join([*map(str, first["loc"]), first["msg"]])
    return str(error).strip().rstrip(".")
