"""A patient's confusion matrix, ROC curve, and sensitivity against false alarms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from eegclf.evaluation import RATES
from eegclf.report._geometry import Scale, Tick, line
from eegclf.report._rows import Row

_LEFT, _RIGHT, _BOTTOM, _TOP = 46, 226, 158, 8
_ACROSS, _UP = Scale(0, 1, _LEFT, _RIGHT), Scale(0, 1, _BOTTOM, _TOP)
_RATE_TICKS = (0, *RATES, 100, 1000, 10_000)


@dataclass(frozen=True)
class Confusion:
    """Scored windows, by their label and a decision."""

    true_positive: int
    false_negative: int
    false_positive: int
    true_negative: int


@dataclass(frozen=True)
class Curve:
    """Sensitivity against its cost, as SVG path data, with the point that was really used."""

    path: str
    chance: str
    point: tuple[float, float]
    ticks: list[Tick]


def count_confusion(windows: pd.DataFrame, decision: str) -> Confusion:
    """Against the column `decision`. Unusable windows have none, and are left out."""
    scored = windows["score"].notna().to_numpy()
    label, flagged = (windows[name].to_numpy()[scored] > 0 for name in ("label", decision))
    return Confusion(*np.bincount(2 * ~label + ~flagged, minlength=4).tolist())


def draw_roc(windows: pd.DataFrame, figures: Row) -> Curve | None:
    """None where the patient has no AUC."""
    if pd.isna(figures.auc):
        return None
    scored = windows["score"].notna().to_numpy()
    label, score = (windows[name].to_numpy()[scored] for name in ("label", "score"))
    false_share, true_share, _ = roc_curve(label, score)
    return Curve(
        path=line(_ACROSS(false_share), _UP(true_share)),
        chance=line([_LEFT, _RIGHT], [_BOTTOM, _TOP]),
        point=(_ACROSS.at(1 - figures.specificity), _UP.at(figures.sensitivity)),
        ticks=[Tick(_ACROSS.at(share), f"{share:.0%}") for share in (0, 0.5, 1)],
    )


def draw_tradeoff(points: Sequence[Row], figures: Row) -> Curve | None:
    """`points` are in falling order of threshold. None without any."""
    if not points:
        return None
    # Alarms merge at low thresholds, so their count falls again; that is no gain, and is not drawn.
    rate = np.maximum.accumulate([point.false_alarms_per_day for point in points])
    caught = np.array([point.event_sensitivity for point in points])
    most = max(rate[-1], figures.false_alarms_per_day, 1.25 * max(RATES))
    across = Scale(0, np.log1p(most), _LEFT, _RIGHT)
    chance = [getattr(figures, f"chance_at_{each}") for each in RATES]
    return Curve(
        path=line(np.repeat(across(np.log1p(rate)), 2)[1:], np.repeat(_UP(caught), 2)[:-1]),
        chance=line(across(np.log1p([0, *RATES])), _UP([0, *chance])),
        point=(
            across.at(np.log1p(figures.false_alarms_per_day)),
            _UP.at(figures.event_sensitivity),
        ),
        ticks=[Tick(across.at(np.log1p(each)), f"{each}") for each in _RATE_TICKS if each <= most],
    )
