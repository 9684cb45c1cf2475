"""`eegclf detect`."""

import gc
import shlex
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from eegclf._core.messages import count, elapsed, first_few, kind_of, some
from eegclf.cli import _options as flags
from eegclf.cli._console import note, print_table, progress_bars, say

if TYPE_CHECKING:
    from eegclf.alarms._folder import Detections

_MOST_ALARMS_SHOWN = 40
_DILUTED = (
    "Over a tenth of the time is gaps or was not scored, so take a rate of alarms over the hours "
    "scored. `eegclf score` counts all time."
)


def detect(
    paths: flags.ModelAndData,
    *,
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty folder for the tables.")],
    threshold: Annotated[
        float | None, Option(metavar="T", help="Alarm above this score.  [default: the model's]")
    ] = None,
    pairs: flags.Pairs = None,
    trust: flags.Trust = None,
    overwrite: flags.OverwriteDetection = False,
    jobs: flags.Jobs = None,
    skip_bad: flags.SkipBad = False,
    rename: flags.Rename = None,
    unit: flags.Unit = None,
    encoding: flags.Encoding = None,
) -> None:
    """Find seizures in recordings, with the bundled model or one of your own."""
    # Imports leave no garbage worth the search, which would be a tenth of a short file's time.
    gc.disable()
    from eegclf.detector import BUNDLED_FILE, _batch
    from eegclf.recordings import ReadOptions

    gc.freeze()
    gc.enable()

    model_file, data = flags.split_model(paths)
    renames = flags.parse_renames(rename)
    options = ReadOptions(rename=renames, unit=unit, encoding=encoding, pairs=pairs or ())
    with progress_bars() as progress:
        found = _batch.detect(
            data,
            model_file or BUNDLED_FILE,
            out=out,
            trust=trust or (),
            threshold=threshold,
            options=options,
            overwrite=overwrite,
            skip_bad=skip_bad,
            jobs=jobs,
            progress=progress,
        )
    _show_notes(found, model_file)
    _show_recordings(found)
    _show_alarms(found)
    if any(own.simulated for own in found.values()):
        say("SIMULATED: the model was trained on simulated EEG, or a recording is simulated.")
    say(f"Tables: {out}")
    review = shlex.join([str(out), *(["--trust", ",".join(trust)] if trust else [])])
    what = "the EEG" if found.alarms.empty else "the EEG behind the alarms"
    say(f"Next, look at {what}: eegclf review {review}")


def _show_notes(found: "Detections", model_file: Path | None) -> None:
    """The model's remarks, and then each kind of remark on recordings once, with its files."""
    if rule := next(iter(found.values())).rule:
        model = f"{model_file} ({found.model})" if model_file else f"{found.model} (bundled)"
        note(f"Model: {model}, which alarms above {rule.threshold:.3g}.")
    for text in found.model_notes:
        note(text)
    kinds: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for file, own in found.items():
        missing_s = own.duration - own.scored_s
        diluted = own.scored_s > 0 and missing_s > max(0.1 * own.duration, own.window)
        for text in (*own.notes, *[_DILUTED] * diluted):
            if text not in found.model_notes:
                key = text if kind_of(text) == "remark" else kind_of(text)
                kinds[key].setdefault(text, []).append(file)
    for kind in kinds.values():
        (text, files), *rest = kind.items()
        alike = some((file for _, others in rest for file in others), most=2)
        note(f"{some(files, most=2)}: {text}" + f" Likewise {alike}." * bool(rest))
    for message in first_few([f"Skipped {problem}" for problem in found.skipped], most=20):
        note(message)


def _show_recordings(found: "Detections") -> None:
    rows = []
    for file, own in found.items():
        counts = (len(own.windows), (~own.windows["usable"]).sum(), len(own.events))
        rows.append((file, f"{own.scored_s / 3600:.2f}", *counts))
    print_table(("file", "hours scored", "windows", "unusable", "alarms"), rows)


def _show_alarms(found: "Detections") -> None:
    alarms = found.alarms
    if alarms.empty:
        scored = any(own.scored_s for own in found.values())
        say("\nNo alarms." if scored else "\nNothing could be scored.")
        return
    shown = alarms.head(_MOST_ALARMS_SHOWN)
    # A patient whom the file's name shows needs no column.
    by_folder = all(patient in file for patient, file in shown[["patient", "file"]].to_numpy())
    columns: dict[str, Iterable[str]] = {
        "file": shown["file"] if len(found) > 1 else [],
        "patient": shown["patient"] if alarms["patient"].nunique() > 1 and not by_folder else [],
        "leading channels": shown["channels"].map(", ".join),
        "elapsed": shown["start"].map(elapsed),
        "clock": shown["clock"],
        "length": (shown["end"] - shown["start"]).map("{:.0f} s".format),
        "strength": shown["strength"].map("{:.2f}".format),
    }
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    say(f"\n{count(len(alarms), 'alarm')}, strongest first:")
    text_columns = len(filled.keys() & {"file", "patient", "leading channels"})
    print_table(list(filled), zip(*filled.values(), strict=True), text_columns=text_columns)
    if len(alarms) > len(shown):
        say(f"The tables have {len(alarms) - len(shown):,} weaker ones too.")
