"""`eegclf review`."""

import webbrowser
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Annotated

from typer import Argument, Option

from eegclf._core.messages import printable, some, with_flags
from eegclf.cli import _options as flags
from eegclf.cli._console import note, progress_bars, say
from eegclf.errors import InputError


def review(
    paths: Annotated[
        list[Path],
        Argument(metavar="PATH...", help="Recordings, or one folder that `detect` or `run` wrote."),
    ],
    *,
    out: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="The folder for the verdicts, such as a second reader's, and for the detection on "
            "recordings.  "
            "[default: the folder given, or NAME-review]",
        ),
    ] = None,
    model: Annotated[
        Path | None,
        Option(metavar="FILE", help="The model that detects, or that made the detection."),
    ] = None,
    trust: flags.Trust = None,
    data: Annotated[
        Path | None, Option(metavar="DIR", help="Where a folder's recordings are now.")
    ] = None,
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", help="The port; 0 takes a free one.")
    ] = 0,
    no_browser: Annotated[
        bool, Option("--no-browser", help="Print the address without opening it.")
    ] = False,
    pairs: flags.Pairs = None,
    overwrite: flags.OverwriteDetection = False,
    jobs: flags.Jobs = None,
    skip_bad: flags.SkipBad = False,
    rename: flags.Rename = None,
    unit: flags.Unit = None,
    encoding: flags.Encoding = None,
) -> None:
    """Look at the EEG behind the alarms in a browser, and turn your verdicts into labels."""
    from eegclf.datasets._review import REVIEW_FILE
    from eegclf.recordings import ReadOptions
    from eegclf.review._opening import is_reviewable, open_review
    from eegclf.review._server import listen, serve

    reading = flags.given(rename=flags.parse_renames(rename) or None, unit=unit, encoding=encoding)
    options = ReadOptions(**reading, pairs=pairs or ())
    if len(paths) > 1 and (folder := next(filter(is_reviewable, paths), None)):
        raise InputError(f"{folder} was written by `detect` or `run`. Review it by itself.")
    folder = paths[0]
    if (folder / "study.toml").is_file():
        arms = [str(path) for path in sorted(folder.iterdir()) if is_reviewable(path)]
        raise InputError(f"{folder} holds several runs. Give one of them: {some(arms)}.")
    if (folder / REVIEW_FILE).is_file() and not is_reviewable(folder):
        raise InputError(
            f"{folder} holds only a reader's verdicts. To go on with them, give the folder that "
            f"was reviewed, and --out {folder}."
        )
    if pairs and is_reviewable(folder):
        raise InputError(f"{folder} is scored already, with pairs of its own. Leave --pairs out.")

    def ready(address: str) -> None:
        say(address)
        note("Open this address to review. Each verdict is saved at once; Ctrl-C stops the server.")
        if not no_browser:  # A browser that runs in the terminal would block.
            Thread(target=webbrowser.open, args=[address], daemon=True).start()

    with listen(port) as listener:
        with progress_bars() as progress:
            if not is_reviewable(folder):
                from eegclf.detector._batch import detect

                if data:
                    raise InputError(
                        f"{folder} is not a folder that `detect` or `run` wrote, and only those "
                        "take --data. Check the path, or leave --data out."
                    )
                if not model:
                    model, paths = flags.split_model(paths)
                folder = out or Path(f"{paths[0].resolve().stem}-review")
                detect(
                    paths,
                    model,
                    out=folder,
                    trust=trust or (),
                    options=options,
                    overwrite=overwrite,
                    skip_bad=skip_bad,
                    jobs=jobs,
                    progress=progress,
                )
            opened = open_review(
                folder,
                out=out,
                model=model,
                trust=trust or (),
                data=data,
                reading=reading,
                progress=progress,
            )
        for text in opened.session.notes:
            note(printable(text))
        note(printable(f"Verdicts: {out or folder}"))
        with suppress(KeyboardInterrupt):
            serve(opened, listener, ready=ready, reword=with_flags)
