"""Results on stdout; notes and progress on stderr. Rich is slow, so it is imported on use."""

import gc
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from math import isnan
from time import monotonic
from typing import Any

from eegclf._core.messages import Progress, with_flags

_WIDTH_IN_A_PIPE = 200
_LONGEST_UNFOLDED = 24
_SECONDS_WORTH_A_LINE = 3.0


@contextmanager
def importing() -> Iterator[None]:
    """Imports leave no garbage worth a search, either while they run or afterwards."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def say(message: str) -> None:
    """Print a result."""
    print(with_flags(message), flush=True)  # noqa: T201


def say_wrapped(text: str, *, indent: str = "") -> None:
    """Print a paragraph: wrapped for a terminal, and on one line in a pipe, to be searched."""
    if sys.stdout.isatty():
        width = min(shutil.get_terminal_size().columns, 100)
        text = textwrap.fill(
            with_flags(text), width, subsequent_indent=indent, break_on_hyphens=False
        )
    say(text)


def note(message: str) -> None:
    """Print something that the user should know, apart from the results."""
    print(with_flags(message), file=sys.stderr, flush=True)  # noqa: T201


def show_number(value: float | None, digits: int) -> str:
    """A figure for a table. An undefined one leaves its cell empty."""
    return "" if value is None or isnan(value) else f"{value:.{digits}f}"


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], *, text_columns: int = 1
) -> None:
    """Print a table whose first `text_columns` are left-aligned. No cell is read as markup."""
    from rich.console import Console

    table = make_table(header, rows, text_columns=text_columns)
    Console(width=None if sys.stdout.isatty() else _WIDTH_IN_A_PIPE).print(table)


def make_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], *, text_columns: int
) -> Any:
    """What `print_table` prints."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, name in enumerate(header):
        is_text = position < text_columns
        table.add_column(Text(name), justify="left" if is_text else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(with_flags(str(cell))) for cell in row))
    # In a narrow terminal, the other columns fold before a row's name does.
    names = table.columns[0]
    names.no_wrap = all(len(str(cell)) <= _LONGEST_UNFOLDED for cell in names.cells)
    return table


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A `Progress` that draws bars until the work is over or, in a log, reports slow tasks."""
    if not sys.stderr.isatty():
        yield _log_progress()
        return
    from rich import progress as bars
    from rich.console import Console

    display = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        redirect_stdout=False,
        transient=True,
    )
    tasks: dict[str, bars.TaskID] = {}

    def update(task: str, done: int, total: int) -> None:
        if task not in tasks:
            tasks[task] = display.add_task(task, total=total)
        display.update(tasks[task], completed=done, total=total)

    with display:
        yield update


def _log_progress() -> Progress:
    """A line for each quarter of a task that ends a few seconds after its start or last line."""
    last_lines: dict[str, tuple[int, float]] = {}

    def update(task: str, done: int, total: int) -> None:
        now, quarter = monotonic(), 4 * done // max(total, 1)
        if not done or task not in last_lines:
            last_lines[task] = (0, now)
        said, since = last_lines[task]
        closes = done == total and said > 0
        if quarter > said and (closes or now - since >= _SECONDS_WORTH_A_LINE):
            last_lines[task] = (quarter, now)
            note(f"{task}: {done}/{total}")

    return update
