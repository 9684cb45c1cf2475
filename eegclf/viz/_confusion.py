"""The confusion matrix of one model, in windows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from eegclf.viz._protocols import ResultsLike
from eegclf.viz._selection import Selection, select
from eegclf.viz._style import axes, finish, short

_MOST_WITH_NUMBERS = 8


def plot_confusion(
    results: ResultsLike,
    model: str | None = None,
    *,
    cv: str | None = None,
    patient: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Scored windows by their true class and the classifier's decision, summed over patients.

    Shades and percentages are shares of the true class, so a rare class is as visible as any.

    Parameters
    ----------
    results : Results
        Of two classes or of many.
    model : str, default=None
        None takes the run's first.
    cv, patient, ax
        As for `plot_tradeoff`.
    """
    selection = select(results, lacks_windows, cv, model, patient)
    model = selection.models[0]
    if classes := results.provenance.classes:
        table = class_counts(selection.rows(results.confusion, model), classes)
    else:
        table = seizure_counts(selection.rows(results.predictions, model))
    counts, n = table.to_numpy(), len(table)
    totals = counts.sum(axis=1, keepdims=True)
    shares = counts / np.maximum(totals, 1)
    ax = axes(ax, 2.3 if n == 2 else 3.3)
    edges = np.arange(n + 1) - 0.5
    mesh = ax.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1, ec="white", lw=0.5)
    if n <= _MOST_WITH_NUMBERS:
        for (row, column), share in np.ndenumerate(shares):
            ax.text(
                column,
                row,
                f"{counts[row, column]:,}\n{_percent(share)}" if totals[row, 0] else "–",
                color="white" if share > 0.55 else "black",
                fontsize="medium" if n <= 4 else "x-small",
                ha="center",
                va="center",
            )
    else:
        ax.figure.colorbar(mesh, ax=ax, label="Share of the true class")
    names = [short(name, 16) for name in table.index]
    if n * max(map(len, names)) > 34:
        ax.set_xticks(range(n), names, rotation=40, ha="right", rotation_mode="anchor")
    else:
        ax.set_xticks(range(n), names)
    ax.set_yticks(range(n), names)
    ax.set_ylim(n - 0.5, -0.5)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    tested = int((selection.rows(results.patients, model)["windows"] > 0).sum())
    labels = {"xlabel": "Predicted class (windows)", "ylabel": "True class"}
    return finish(ax, selection.title(tested, model), labels)


def _percent(share: float) -> str:
    """Only an exact 0 or 1 reads as 0% or 100%."""
    if 0 < min(share, 1 - share) < 0.001:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}" if 0 < share < 1 else f"{share:.0%}"


def lacks_windows(selection: Selection) -> str:
    """Why there is nothing to count, if there is nothing."""
    windows = selection.rows(selection.results.predictions)
    scores = [name for name in windows.columns if name.partition("_")[0] == "score"]
    return "" if windows[scores].notna().any(axis=None) else "No window was scored."


def class_counts(confusion: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame:
    """Rows of `Results.confusion`, summed into a square with the true classes in its rows."""
    names = pd.Index(classes)
    true, called = (names.get_indexer(pd.Index(confusion[key])) for key in ("label", "predicted"))
    counts = np.zeros((len(names), len(names)), np.int64)
    np.add.at(counts, (true, called), confusion["windows"].to_numpy())
    return pd.DataFrame(counts, names, names)


def seizure_counts(predictions: pd.DataFrame, decision: str = "predicted") -> pd.DataFrame:
    """The same square from predictions of seizures. `decision` may also be "alarm"."""
    scored = predictions["score"].notna().to_numpy()
    true, called = (predictions[name].to_numpy()[scored] > 0 for name in ("label", decision))
    names = ["seizure", "other EEG"]
    return pd.DataFrame(np.bincount(2 * ~true + ~called, minlength=4).reshape(2, 2), names, names)
