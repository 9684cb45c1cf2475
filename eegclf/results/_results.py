"""What a run found: everything that the report needs, without the EEG files."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from eegclf._core.arrays import Flags, Singles
from eegclf._core.messages import count, some
from eegclf._core.notebook import summary_html
from eegclf.alarms._explanation import Explanation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Version 2 adds `judged` to the predictions, the confusion table, and tasks with named classes.
# Version 3 adds each recording's `stay` and `offset`; an event may then end in the next file.
# It also adds the subgroups, each example's `event`, and an arm's name.
FORMAT_VERSION = 3

TRANSFER = "transfer"
"""The scheme that trains on one cohort and tests on another."""

_HEADLINE = (
    *("auc_patients", "auc", "auc_low", "auc_high", "balanced_accuracy"),
    *("event_sensitivity", "false_alarms_per_day"),
)

ExampleKind = Literal["caught", "missed", "false-alarm"]


class SkippedFile(NamedTuple):
    """A file that the run went on without, and why."""

    file: str
    message: str


class Failure(NamedTuple):
    """A fold of one model under one scheme that raised an error."""

    model: str
    cv: str
    fold: str
    message: str


class Provenance(BaseModel):
    """Where a result came from, and what to keep in mind when reading it.

    Attributes
    ----------
    format_version : int
        The version of the result folder's format.
    created : datetime
        When the run ended, in UTC.
    versions : dict of str to str
        Of eegclf and the libraries that it ran on, by name.
    simulated : bool
        Whether some of the EEG came from the simulator.
    grouped : bool
        Whether it is known which recordings belong to one patient.
    excerpts : bool
        Whether some tested recordings are clips or excerpts, which give no event rates or latency.
    layouts : dict of str to str
        The layout in which each dataset was found.
    pairs : tuple of str
        The channels that the run used.
    window, step : float
        The windows' length and spacing in seconds.
    models : dict of str to str
        Each model's description, by name.
    parameters : dict of str to str
        Each model's features, classifier and settings, in the words of a paper's methods.
    notes : list of str
        What was inferred, repaired or left out.
    skipped_files : list of (file, message)
        The files that the run went on without, and why.
    failures : list of (model, cv, fold, message)
        The folds that raised an error.
    data_digest : str
        A fingerprint of the data that the run used.
    task : {"seizure", "phase", "type", "classes"}
        What was told apart. The last is for classes of the user's own, given to `evaluate`.
    classes : tuple of str
        The classes in order, unless the task is "seizure".
    multiclass : {"", "ovo", "ovr"}
        Whether those were told apart one-versus-one, or one-versus-all.
    arm : dict
        The run's place in a study: its `cohort`, `pairs` as they were asked for, and `train_size`.
    arm_name : str
        The name of its folder in that study; empty for a run by itself.
    by : tuple of str
        The columns that its subgroups are of.
    """

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    format_version: int = 1
    created: datetime = Field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))
    versions: dict[str, str] = {}
    simulated: bool = False
    grouped: bool = True
    excerpts: bool = False
    layouts: dict[str, str] = {}
    pairs: tuple[str, ...] = ()
    window: float = 10.0
    step: float = 10.0
    models: dict[str, str] = {}
    parameters: dict[str, str] = {}
    notes: list[str] = []
    skipped_files: list[SkippedFile] = []
    failures: list[Failure] = []
    data_digest: str = ""
    task: str = "seizure"
    classes: tuple[str, ...] = ()
    multiclass: str = ""
    arm: dict[str, str | int] = {}
    arm_name: str = ""
    by: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Example:
    """One scored window with the EEG around it.

    Attributes
    ----------
    model, cv : str
        The model that scored it, and the cross-validation scheme.
    patient, dataset, file : str
        Whose it is, and in which recording.
    kind : {"caught", "missed", "false-alarm"}
        What it is an example of.
    start, end : float
        The window, in seconds from the recording's start.
    score : float
        The window's score; NaN if it is unusable.
    trace_start : float
        When `trace` begins, in seconds from the recording's start.
    sfreq : float
        The sampling rate of `trace` in Hz.
    channels : tuple of str
        The names of its rows.
    trace : ndarray of shape (n_channels, n_times)
        Unfiltered float32 µV.
    explanation : Explanation or None
        Why the window got its score, if the model can say.
    event : (str, float) or None
        The file and the start of the seizure or false alarm that it shows, where that is recorded.
    """

    model: str
    cv: str
    patient: str
    dataset: str
    file: str
    kind: ExampleKind
    start: float
    end: float
    score: float
    trace_start: float
    sfreq: float
    channels: tuple[str, ...]
    trace: Singles = field(repr=False)
    explanation: Explanation | None = field(default=None, repr=False)
    event: tuple[str, float] | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Results:
    """The tables of a run. An undefined metric is NaN, with its reason in the row's `note`.

    Attributes
    ----------
    predictions : DataFrame
        A row for each tested window, under each model and scheme.
    patients : DataFrame
        A row for each patient, model and scheme.
    summary : DataFrame
        A row for each model and scheme, of means over patients with 95% intervals.
    seizures : DataFrame
        Each seizure as caught, missed or unscored, under each model and scheme.
    alarms : DataFrame
        Each event that the alarm rule raised.
    tradeoff : DataFrame
        Event sensitivity against false alarms a day, as the threshold moves.
    recordings : DataFrame
        A row for each recording.
    comparisons : DataFrame
        Paired differences between models.
    folds : DataFrame
        What each fold trained on, and the threshold that it chose.
    leakage : DataFrame
        What shuffling windows would have claimed; empty unless it was asked for.
    confusion : DataFrame
        Each patient's scored windows, by their class and the predicted one.
    subgroups : DataFrame
        The summary of each `group` of each `by`; empty unless the experiment has that key.
    examples : tuple of Example
        Excerpts of EEG around chosen alarms and misses.
    provenance : Provenance
        Where the results came from.
    """

    predictions: pd.DataFrame
    patients: pd.DataFrame
    summary: pd.DataFrame
    seizures: pd.DataFrame
    alarms: pd.DataFrame
    tradeoff: pd.DataFrame
    recordings: pd.DataFrame
    comparisons: pd.DataFrame = field(default_factory=pd.DataFrame)
    folds: pd.DataFrame = field(default_factory=pd.DataFrame)
    leakage: pd.DataFrame = field(default_factory=pd.DataFrame)
    confusion: pd.DataFrame = field(default_factory=pd.DataFrame)
    subgroups: pd.DataFrame = field(default_factory=pd.DataFrame)
    examples: tuple[Example, ...] = ()
    provenance: Provenance

    def plot(self, kind: str | None = None, *, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw these results, with all models overlaid.

        Parameters
        ----------
        kind : {"tradeoff", "roc", "patients", "confusion", "timeline"}, default=None
            None takes the first of these that the data can give, or with many classes "confusion".
        ax : matplotlib.axes.Axes, default=None
            None makes a new pyplot figure.
        **options
            Those of the function of that name in `eegclf.viz`, such as `cv`.
        """
        from eegclf.viz._kinds import plot_results

        return plot_results(self, kind, ax=ax, **options)

    def __repr__(self) -> str:
        return (
            f"<Results: {len(self.summary)} model-scheme pairs, {len(self.recordings)} recordings, "
            f"{len(self.predictions):,} predictions>"
        )

    def _repr_html_(self) -> str:
        about = self.provenance
        facts = {
            "Windows": f"{about.window:g} s, every {about.step:g} s",
            "Classes": some(about.classes, most=12),
            "Figures": "means over patients, and the AUC's 95% interval",
        }
        title = f"Results: {count(len(self.recordings), 'recording')}"
        table = headline(self.summary, ["model", "cv"])
        return summary_html(title, facts, table, remarks(self), simulated=about.simulated)


def cell_rows(table: pd.DataFrame, model: str, cv: str) -> pd.DataFrame:
    """The rows of a result table for one model under one scheme."""
    return table[(table["model"] == model) & (table["cv"] == cv)]


def headline(summary: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The `keys` of a summary, and those of its main metrics that have a value."""
    return summary.filter([*keys, *_HEADLINE]).dropna(axis="columns", how="all")


def remarks(results: Results) -> list[str]:
    """The models that failed, the files that were skipped, and the notes."""
    about = results.provenance
    failed = [f"{one.model} failed under {one.cv}: {one.message}" for one in about.failures]
    skipped = [f"Skipped: {one.message}" for one in about.skipped_files]
    excerpts = [
        "Clips and excerpts can rank models, but cannot measure false alarms a day or latency, and "
        "their figures are not comparable with published ones."
    ]
    return [*dict.fromkeys(failed), *excerpts * bool(about.excerpts), *about.notes, *skipped]


def fold_notes(results: Results) -> pd.DataFrame:
    """`results.folds` with a row for each line of each `note`, and none for a fold without."""
    folds = results.folds
    lines = [text.splitlines() if isinstance(text, str) else [] for text in folds.get("note", ())]
    noted = folds.assign(note=pd.Series(lines, index=folds.index, dtype=object))
    return noted.explode("note").dropna(subset="note")


def partly_calibrated(results: Results) -> list[tuple[str, str, int, int]]:
    """(model, scheme, folds set, all folds) where only some thresholds were set for the target."""
    folds = results.folds.reindex(columns=["model", "cv", "false_alarms_target"])
    cells = folds.groupby(["model", "cv"], sort=False, observed=True)["false_alarms_target"]
    counts = cells.agg(["count", "size"]).reset_index()
    return list(counts.query("0 < count < size").itertuples(index=False, name=None))


def is_tested(results: Results) -> Flags:
    """Whether each recording is on the test side, as all are unless the run is a transfer."""
    recordings = results.recordings
    if set(results.summary["cv"]) != {TRANSFER}:
        return np.ones(len(recordings), dtype=bool)
    return recordings["dataset"].isin(results.predictions["dataset"].unique()).to_numpy()
