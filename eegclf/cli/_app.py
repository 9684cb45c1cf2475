"""The table of commands, and what becomes of their errors.

Commands import the stages inside their bodies, so that `--help` answers at once.
"""

import atexit
import gc
import io
import sys
from copy import copy
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperOption

from eegclf import __version__
from eegclf.cli._cache import cache
from eegclf.cli._console import note
from eegclf.cli._data import download, simulate
from eegclf.cli._demo import demo
from eegclf.cli._detect import detect
from eegclf.cli._inspect import inspect
from eegclf.cli._models import models
from eegclf.cli._options import only_value
from eegclf.cli._report import export, report
from eegclf.cli._review import review
from eegclf.cli._run import run
from eegclf.cli._score import score
from eegclf.cli._train import adapt, train
from eegclf.errors import InputError, ModelError


class _Command(TyperCommand):
    """Refuses a flag that takes one value and is given several: the last would silently win."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        collecting = copy(self)
        collecting.params = [copy(one) for one in self.params]
        options = (one for one in collecting.params if isinstance(one, TyperOption))
        single = [one for one in options if not (one.multiple or one.is_flag)]
        for option in single:
            option.multiple = True
        given, *_ = collecting.make_parser(ctx).parse_args(list(args))
        for option in single:
            if values := given.get(str(option.name)):
                only_value(option.opts[0], values)
        return super().parse_args(ctx, args)


app = typer.Typer(
    help="Seizure detection in scalp EEG. Research software, not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    demo,
    detect,
    review,
    adapt,
    report,
    export,
    inspect,
    run,
    models,
    train,
    score,
    simulate,
    download,
    cache,
):
    app.command(cls=_Command, short_help=str(command.__doc__).partition("\n")[0])(command)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"eegclf {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the command line. Exit status: 0 done, 2 bad input or usage, 1 anything else."""
    atexit.register(gc.freeze)  # Else Python's last search for garbage takes half a second.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A terminal may lack the letters of a file name.
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="eegclf")
    except InputError as error:
        _fail(str(error), status=2)
    except (ModelError, OSError) as error:
        _fail(str(error), status=1)
    except SystemExit as stop:
        if stop.code not in (None, 0, 2):  # Typer has a status of its own for Ctrl-C.
            sys.exit(1)
        raise


def _fail(message: str, *, status: int) -> NoReturn:
    note(f"Error: {message}")
    sys.exit(status)
