"""Statistics over patients: means, 95% confidence intervals, and paired comparisons of models."""

import math
from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from eegclf._core.arrays import Floats
from eegclf._core.messages import count

Bounds = tuple[float, float]

_TAIL = 0.025
# These are averaged over the same patients as the AUC, so that the means can be read side by side.
_WITH_AUC = ("sensitivity", "specificity", "balanced_accuracy", "average_precision")
# The metrics in which models are compared, each with the largest possible difference.
COMPARED = {
    **dict.fromkeys(("auc", "balanced_accuracy", "event_sensitivity", "event_f1"), 1.0),
    "false_alarms_per_day": math.inf,
}
_COMPARISON_COLUMNS = {
    **dict.fromkeys(("cv", "figure", "model_a", "model_b"), str),
    "patients": int,
    **dict.fromkeys(("difference", "low", "high", "p", "p_holm"), float),
    "note": str,
}
SIGNIFICANCE = 0.05


def patients_in_mean(patients: pd.DataFrame, metric: str) -> pd.DataFrame:
    """The rows of a patients table that enter a metric's mean."""
    needed = [metric, "auc"] if metric in _WITH_AUC and "auc" in patients else [metric]
    return patients.dropna(subset=needed)


def means(patients: pd.DataFrame, limits: Mapping[str, Bounds]) -> dict[str, float]:
    """The summary columns m, m_low, m_high and m_patients, for each metric m and its range."""
    columns: dict[str, float] = {}
    for metric, bounds in limits.items():
        own = patients_in_mean(patients, metric)
        values = own[metric].to_numpy(np.float64)
        low, high = _mean_interval(values, bounds)
        # Three patients without a false alarm agree perfectly, yet do not show that the rate is 0.
        if len(own) and (pooled := _pooled_interval(own, metric)):
            low, high = float(np.fmin(low, pooled[0])), float(np.fmax(high, pooled[1]))
        columns[metric] = float(values.mean()) if len(own) else math.nan
        columns |= {f"{metric}_low": low, f"{metric}_high": high, f"{metric}_patients": len(own)}
    return columns


def _mean_interval(values: Floats, limits: Bounds) -> Bounds:
    """Student's interval for the mean, cut to `limits`; NaN for under two values."""
    if len(values) < 2:
        return math.nan, math.nan
    margin = stats.t.isf(_TAIL, len(values) - 1) * values.std(ddof=1) / math.sqrt(len(values))
    low, high = np.clip([values.mean() - margin, values.mean() + margin], *limits)
    return float(low), float(high)


def daily_rate_interval(events: float, hours: float) -> Bounds:
    """The exact (Garwood) interval for a Poisson rate, in events a day."""
    low = stats.gamma.ppf(_TAIL, events) if events else 0.0
    return float(low * 24 / hours), float(stats.gamma.isf(_TAIL, events + 1) * 24 / hours)


def _pooled_interval(patients: pd.DataFrame, metric: str) -> Bounds | None:
    """The exact interval of all patients' counts together, for a metric that has one."""
    if metric == "false_alarms_per_day":
        return daily_rate_interval(patients["false_alarms"].sum(), patients["hours"].sum())
    if metric == "event_sensitivity":
        detected, events = (int(patients[name].sum()) for name in ("events_detected", "events"))
        low, high = stats.binomtest(detected, events).proportion_ci(method="exact")
        return low, high
    return None


def compare_models(patients: pd.DataFrame) -> pd.DataFrame:
    """Compare each pair of models over the patients whom both were tested on.

    Parameters
    ----------
    patients : DataFrame
        Such as `Results.patients`: the columns `model`, `cv` and `patient`, and any of `auc`,
        `balanced_accuracy`, `event_sensitivity`, `event_f1` and `false_alarms_per_day`.

    Returns
    -------
    DataFrame
        A row for each scheme (`cv`), metric (`figure`) and pair of models. `difference` is the
        mean of `model_a` minus `model_b`, and `low` and `high` are its 95% interval. `p` is from
        Wilcoxon's two-sided signed-rank test; `p_holm` is corrected for all pairs of models with
        the same scheme and metric.

    Examples
    --------
    >>> import pandas as pd
    >>> patients = pd.DataFrame({"model": list("aaabbb"), "cv": "x", "patient": list("pqrpqr")})
    >>> patients["auc"] = [0.9, 0.8, 0.7, 0.8, 0.6, 0.4]
    >>> compare_models(patients)[["model_a", "model_b", "patients", "difference", "p"]]
      model_a model_b  patients  difference     p
    0       a       b         3         0.2  0.25
    """
    rows = [
        (str(cv), metric, *row)
        for cv, own in patients.groupby("cv", sort=False, observed=True)
        for metric in COMPARED
        if metric in patients
        for row in _compare_pairs(patients_in_mean(own, metric), metric)
    ]
    return pd.DataFrame(rows, columns=list(_COMPARISON_COLUMNS)).astype(_COMPARISON_COLUMNS)


def _compare_pairs(patients: pd.DataFrame, metric: str) -> Iterator[tuple[object, ...]]:
    values = {
        str(model): own.set_index("patient")[metric].astype(float)
        for model, own in patients.groupby("model", sort=False, observed=True)
    }
    pairs = {
        (a, b): np.asarray((values[a] - values[b]).dropna(), dtype=np.float64)
        for a, b in combinations(values, 2)
    }
    tests = [_wilcoxon(differences) for differences in pairs.values()]
    corrected = _holm(np.array([p for p, _ in tests]))
    for (pair, own), (p, unequal), p_holm in zip(pairs.items(), tests, corrected, strict=True):
        note = ""
        if math.isnan(p):
            note = "A test needs at least 2 patients with this figure under both models."
        elif p_holm >= SIGNIFICANCE and unequal < (fewest := fewest_patients(len(pairs))):
            note = (
                f"The models differ in {unequal} of {len(own)} patients; with "
                f"{count(len(pairs), 'pair')} compared, significance takes at least {fewest}."
            )
        interval = _mean_interval(own, (-COMPARED[metric], COMPARED[metric]))
        yield *pair, len(own), own.mean() if len(own) else math.nan, *interval, p, p_holm, note


def fewest_patients(n_tests: int) -> int:
    """With fewer, none of that many tests is significant: n patients give p = 2 / 2**n at best."""
    return math.floor(math.log2(2 * max(n_tests, 1) / SIGNIFICANCE)) + 1


def _holm(p: Floats) -> Floats:
    """Holm's step-down correction. NaN marks a test that was not made, and does not count."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    corrected = np.full(len(p), np.nan)
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return corrected


def _wilcoxon(differences: Floats) -> tuple[float, int]:
    """The signed-rank test's p, NaN for under 2 patients, and the number of them who differ."""
    # Rounding keeps subtraction's noise from breaking ties, or making a difference of none.
    unequal = np.extract(differences.round(12) != 0, differences.round(12))
    if len(differences) < 2:
        return math.nan, len(unequal)
    return float(stats.wilcoxon(unequal).pvalue) if len(unequal) > 1 else 1.0, len(unequal)
