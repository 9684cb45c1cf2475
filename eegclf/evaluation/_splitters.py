"""The cross-validation schemes, as scikit-learn splitters, and the folds that they plan."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator

from eegclf._core.arrays import Flags, Indices
from eegclf.errors import InputError
from eegclf.evaluation._window_arrays import WindowArrays, window_arrays

_GUARD_S = 300.0
_INNER_FOLDS = 3
_UNKNOWN_ORDER = (
    "The order of the recordings is unknown, since their start times are missing, identical or "
    "anonymised. Give each file's date and time in the `start` column of labels.csv "
    "(from Python: an `origin` column in `groups`)."
)


@dataclass(frozen=True, eq=False)
class Fold:
    """One split of a window table.

    Attributes
    ----------
    name : str
        Such as "chb01" across patients, or "chb01-2" within one.
    train : ndarray of int
        Sorted row positions. They hold both classes and no unusable window.
    test : ndarray of int
        Sorted row positions, unusable windows included.
    """

    name: str
    train: Indices
    test: Indices


@dataclass(frozen=True, eq=False)
class Plan:
    """A scheme's folds over a window table.

    Attributes
    ----------
    folds : list of Fold
        No window is tested in more than one.
    skipped : mapping of str to str
        The reason for each patient whom no fold tests.
    """

    folds: list[Fold]
    skipped: Mapping[str, str]


class Splitter(BaseCrossValidator):
    """A cross-validation scheme. A subclass gives `_plan`."""

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}
    _group_column = "session"

    def plan(self, table: pd.DataFrame) -> Plan:
        """The folds over a window table, and why any patient is left untested.

        Parameters
        ----------
        table : DataFrame
            A row for each window, with `label` and any of `patient`, `session`, `dataset`,
            `file`, `start`, `end`, `origin` and `usable`. `CrossPatient` needs `patient`.

        Returns
        -------
        Plan
        """
        return self._plan(table)

    def split(
        self, X: Any = None, y: ArrayLike | None = None, groups: Any = None
    ) -> Iterator[tuple[Indices, Indices]]:
        """The training and test positions of each fold; an `InputError` if there is none.

        Parameters
        ----------
        X : array-like of shape (n_windows, ...), default=None
            Only its length is checked.
        y : array-like of shape (n_windows,), default=None
            The labels, needed unless `groups` has a column `label`.
        groups : DataFrame or array-like of shape (n_windows,)
            A window table, or each row's session (for `CrossPatient`, its patient).

        Returns
        -------
        iterator of (ndarray of int, ndarray of int)
        """
        table = self._table(groups, y)
        n_rows = len(table) if X is None else X.shape[0] if hasattr(X, "shape") else len(X)
        if n_rows != len(table):
            raise InputError(f"`X` has {n_rows} rows, but `groups` has {len(table)}.")
        plan = self.plan(table)
        if not plan.folds:
            reasons = "".join(f"\n{name}: {reason}" for name, reason in plan.skipped.items())
            raise InputError(f"{self!r} can make no fold of these windows.{reasons}")
        return ((fold.train, fold.test) for fold in plan.folds)

    def get_n_splits(self, X: Any = None, y: ArrayLike | None = None, groups: Any = None) -> int:
        """The number of folds, which depends on the labels and the groups.

        Parameters
        ----------
        X, y, groups
            As for `split`.
        """
        return sum(1 for _ in self.split(X, y, groups))

    @abstractmethod
    def _plan(self, table: pd.DataFrame) -> Plan: ...

    def _table(self, groups: Any, y: ArrayLike | None) -> pd.DataFrame:
        """A window table from scikit-learn's arguments."""
        column = self._group_column
        if groups is None:
            raise InputError(f"This split needs `groups`: a window table, or each row's {column}.")
        if not isinstance(groups, pd.DataFrame):
            if np.ndim(groups) != 1:
                raise InputError(f"`groups` must be a DataFrame, or one {column} for each row.")
            groups = pd.DataFrame({column: np.asarray(groups)})
        table: pd.DataFrame = groups
        if "label" in table:
            return table
        if y is None:
            raise InputError("This split needs labels: pass `y`, or a `label` column in `groups`.")
        labels = np.asarray(y)
        if labels.shape != (len(table),):
            raise InputError(f"`y` has shape {labels.shape}, but `groups` has {len(table)} rows.")
        return table.assign(label=np.unique(labels, return_inverse=True)[1])


class _PerPatient(Splitter):
    """A scheme that splits each patient's windows by themselves."""

    def __init__(self, *, max_folds: int = 10, guard: float = _GUARD_S) -> None:
        if not 0 <= guard <= 86_400:
            raise InputError(f"`guard` must be between 0 and 86400 seconds, not {guard!r}.")
        self.max_folds = _checked_folds("max_folds", max_folds)
        self.guard = guard

    def _plan(self, table: pd.DataFrame) -> Plan:
        folds, skipped = [], {}
        for windows in window_arrays(table).patients():
            if own := self._folds(windows):
                folds += own
            else:
                skipped[windows.patient_name[0]] = self._why_not(windows) or (
                    f"No fold keeps both classes for training once the {self.guard:g} s guard is "
                    "applied."
                )
        return Plan(folds, skipped)

    @abstractmethod
    def _folds(self, windows: WindowArrays) -> list[Fold]: ...

    def _why_not(self, windows: WindowArrays) -> str:
        """Why no split of this patient can both train on a seizure and test one, or ""."""
        seizures = windows.seizure & windows.usable
        if not seizures.any():
            return "No usable seizure window to train on."
        if not (windows.usable & ~windows.seizure).any():
            return "No usable window outside seizures to train on."
        if not _is_one_session(windows):
            if len(np.unique(windows.session[seizures])) > 1:
                return ""
            return (
                "All seizures lie in one of several sessions, and a session is never on both "
                "sides of a split. Run that session alone to have it cut into blocks, or use "
                "cross-patient."
            )
        if not windows.timed.all():
            return "One session, and no `start` column by which to cut it into blocks."
        if len(np.unique(windows.seizure_numbers()[seizures])) > 1:
            return ""
        runs = np.cumsum(~windows.seizure)[seizures]
        if runs[0] != runs[-1]:
            return "One session, whose seizures lie too close together to be split."
        return "One session with one seizure, which cannot be both trained on and tested."


class WithinPatient(_PerPatient):
    """Leave one session out, training on the same patient's other sessions.

    A patient's only session is cut into blocks, midway between seizures. Plain `groups` are
    sessions.

    Parameters
    ----------
    max_folds : int, default=10
        The most folds for one patient. Beyond it, neighbouring sessions or blocks share a fold,
        with the seizures spread over the folds.
    guard : float, default=300.0
        Training windows within this many seconds of test data are dropped.

    Examples
    --------
    >>> y, sessions = [0, 1, 0, 1], ["monday", "monday", "friday", "friday"]
    >>> for train, test in WithinPatient().split(y=y, groups=sessions):
    ...     print(train, test)
    [0 1] [2 3]
    [2 3] [0 1]
    """

    def _folds(self, windows: WindowArrays) -> list[Fold]:
        return [] if self._why_not(windows) else _guarded_folds(windows, self.max_folds, self.guard)


class Forward(_PerPatient):
    """Within a patient, test each session on a model trained on the past alone.

    Sessions and blocks are those of `WithinPatient`; the ones up to the first seizure only train.
    Recordings need known start times, and planning raises an `InputError` if unknown order leaves
    no fold. Plain `groups` are sessions, as numbers or dates in order.

    Parameters
    ----------
    max_folds, guard
        As for `WithinPatient`.

    Examples
    --------
    >>> y, days = [0, 1, 0, 1, 0, 1], [1, 1, 2, 2, 3, 3]
    >>> for train, test in Forward().split(y=y, groups=days):
    ...     print(train, test)
    [0 1] [2 3]
    [0 1 2 3] [4 5]
    """

    def _plan(self, table: pd.DataFrame) -> Plan:
        plan = super()._plan(table)
        if not plan.folds and not all(map(_is_ordered, window_arrays(table).patients())):
            raise InputError(f"The forward scheme cannot be used. {_UNKNOWN_ORDER}")
        return plan

    def _folds(self, windows: WindowArrays) -> list[Fold]:
        def past(test: Flags) -> Flags:
            return windows.end < float(windows.start[test][0]) - self.guard

        return _folds_of_parts(windows, self.max_folds, past) if _is_ordered(windows) else []

    def _why_not(self, windows: WindowArrays) -> str:
        return super()._why_not(windows) if _is_ordered(windows) else _UNKNOWN_ORDER

    def _table(self, groups: Any, y: ArrayLike | None) -> pd.DataFrame:
        table = super()._table(groups, y)
        if isinstance(groups, pd.DataFrame) or np.asarray(groups).dtype.kind not in "iufM":
            return table
        # Rows without times are laid out by position, so each session goes beyond all of them.
        beyond_all_rows = window_arrays(table.drop(columns="session")).end.max() + self.guard
        return table.assign(origin=table["session"].rank(method="dense") * beyond_all_rows)


class CrossPatient(Splitter):
    """Leave one patient out, or one group of patients. Plain `groups` are patients.

    Parameters
    ----------
    n_folds : int, default=None
        The number of groups, over which the patients with seizures are spread evenly. None gives
        each patient a fold.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"patient": ["p", "p", "q", "q"], "label": [0, 1, 0, 0]})
    >>> plan = CrossPatient().plan(table)
    >>> [fold.name for fold in plan.folds]
    ['q']
    >>> plan.skipped
    {'p': 'The other patients have no usable window of seizure to train on.'}
    """

    _group_column = "patient"

    def __init__(self, *, n_folds: int | None = None) -> None:
        self.n_folds = None if n_folds is None else _checked_folds("n_folds", n_folds)

    def _plan(self, table: pd.DataFrame) -> Plan:
        if "patient" not in table:
            raise InputError("The cross-patient scheme needs a `patient` column in `groups`.")
        return _patient_folds(window_arrays(table), self.n_folds)


SCHEMES: dict[str, type[Splitter]] = {
    "within-patient": WithinPatient,
    "cross-patient": CrossPatient,
    "forward": Forward,
}


def inner_splits(table: pd.DataFrame) -> list[tuple[Indices, Indices]]:
    """Splits of a fold's training rows for tuning, as positions in `table`, which holds just those.

    They are grouped like the outer ones. There are none unless both classes get tested.
    """
    folds = inner_folds(window_arrays(table))
    labels = table["label"].to_numpy() > 0
    tested = {bool(label) for fold in folds for label in np.unique(labels[fold.test])}
    return [(fold.train, fold.test) for fold in folds] if len(tested) == 2 else []


def inner_folds(windows: WindowArrays) -> list[Fold]:
    """Up to three folds of patients or, within one patient, of sessions or blocks."""
    if len(windows) == 0 or windows.patient.max() > 0:
        return _patient_folds(windows, _INNER_FOLDS).folds
    return _guarded_folds(windows.patients()[0], _INNER_FOLDS, _GUARD_S)


def _make_fold(name: str, windows: WindowArrays, train: Flags, test: Flags) -> Fold | None:
    """The fold, or None if its usable training windows lack a class."""
    train = train & windows.usable
    classes = windows.seizure[train]
    if classes.all() or not classes.any():
        return None
    return Fold(name, np.sort(windows.row[train]), np.sort(windows.row[test]))


def _patient_folds(windows: WindowArrays, n_folds: int | None) -> Plan:
    """Folds of whole patients: one each, or `n_folds` if there are more patients than that."""
    names = windows.patient_name[np.unique(windows.patient, return_index=True)[1]]
    n_groups = min(n_folds or len(names), len(names))
    alone = n_groups == len(names)
    group = np.arange(n_groups) if alone else _assign_folds(windows, n_groups)
    folds = []
    skipped: dict[str, str] = {}
    for number in np.unique(group):
        test = (group == number)[windows.patient]
        name = names[number] if alone else f"fold-{number + 1}"
        if fold := _make_fold(name, windows, ~test, test):
            folds.append(fold)
        else:
            has_seizure = (windows.seizure & windows.usable)[~test].any()
            lacking = "outside seizures" if has_seizure else "of seizure"
            reason = f"The other patients have no usable window {lacking} to train on."
            if test.all():
                reason = "There is no other patient to train on."
            skipped |= dict.fromkeys(names[group == number], reason)
    return Plan(folds, skipped)


def _assign_folds(windows: WindowArrays, n_folds: int) -> Indices:
    """Each patient's fold, in snake order (0 1 2 2 1 0) by descending seizure windows."""
    seizure_windows = np.bincount(windows.patient, weights=windows.seizure & windows.usable)
    order = np.lexsort((-np.bincount(windows.patient), -seizure_windows))
    cycle, position = np.divmod(np.argsort(order), n_folds)
    return np.where(cycle % 2, n_folds - 1 - position, position)


def _guarded_folds(windows: WindowArrays, most: int, guard: float) -> list[Fold]:
    """One patient's parts, each tested against the rest beyond the guard."""
    allowed = np.ones(len(windows), dtype=bool)
    if _is_one_session(windows) and not _is_ordered(windows):
        # Files of one session tend to follow each other directly, and any two might be neighbours.
        for recording in np.unique(windows.recording):
            own = windows.recording == recording
            start, end = windows.start[own], windows.end[own]
            allowed[own] = (start - start.min() > guard) & (end.max() - end > guard)
    return _folds_of_parts(windows, most, lambda test: allowed & ~_near(windows, test, guard))


def _near(windows: WindowArrays, test: Flags, guard: float) -> Flags:
    """The test windows, and all within `guard` seconds of one. `windows` are in order of time."""
    starts, ends = windows.start[test], np.maximum.accumulate(windows.end[test])
    last = np.searchsorted(starts, windows.end + guard, side="right") - 1
    return test | ((last >= 0) & (ends[last] >= windows.start - guard))


def _folds_of_parts(
    windows: WindowArrays, most: int, trains: Callable[[Flags], Flags]
) -> list[Fold]:
    """A fold for each of one patient's parts; `trains(test)` gives the windows that may train."""
    part = _parts(windows, most)
    tests = {f"{windows.patient_name[0]}-{n + 1}": part == n for n in np.unique(part)}
    folds = (_make_fold(name, windows, trains(test), test) for name, test in tests.items())
    return [fold for fold in folds if fold]


def _parts(windows: WindowArrays, most: int) -> Indices:
    """Each window's part, from 0, for one patient's windows in order of time.

    A part is a run of neighbouring sessions, or of blocks when there is only one session.
    """
    seizure = windows.seizure_numbers()
    if _is_one_session(windows):
        unit = _blocks(windows, seizure)
    else:
        unit = pd.factorize(windows.session)[0]  # numbered in order of time
    n_units = int(unit.max()) + 1
    if n_units <= most:
        return unit
    trainable = (seizure >= 0) & windows.usable
    unit_of_seizure = np.unique(np.stack([unit[trainable], seizure[trainable]]), axis=1)[0]
    return _even_runs(np.bincount(unit_of_seizure, minlength=n_units), np.bincount(unit), most)[
        unit
    ]


def _blocks(windows: WindowArrays, seizure: Indices) -> Indices:
    """Each window's block, where blocks are cut midway between seizures."""
    inside = np.flatnonzero(seizure >= 0)
    if not windows.timed.all():
        return np.zeros(len(windows), dtype=np.intp)
    changes = np.flatnonzero(np.diff(seizure[inside]))
    before, after = inside[changes], inside[changes + 1]
    if _is_ordered(windows):
        cuts = (windows.end[before] + windows.start[after]) / 2
        return np.searchsorted(cuts, (windows.start + windows.end) / 2)
    return np.searchsorted((before + after) / 2, np.arange(len(windows)))


def _even_runs(seizures: Indices, sizes: Indices, n_runs: int) -> Indices:
    """Each unit's run, for the `n_runs` runs that are most even in seizures and then in size."""
    count = np.concatenate([[0], np.cumsum(seizures)])
    # Squared shares sum to at most 1, the least that moving a seizure costs: they only break ties.
    share = np.concatenate([[0], np.cumsum(sizes)]) / sizes.sum()
    cost = np.full((n_runs + 1, len(count)), np.inf)
    cost[0, 0] = 0.0
    begin = np.zeros(cost.shape, dtype=np.intp)
    for stop in range(1, len(count)):
        last_run = (count[stop] - count[:stop]) ** 2 + (share[stop] - share[:stop]) ** 2
        options = cost[:-1, :stop] + last_run
        begin[1:, stop], cost[1:, stop] = options.argmin(axis=1), options.min(axis=1)
    runs, stop = np.empty(len(sizes), dtype=np.intp), len(sizes)
    for run in range(n_runs, 0, -1):
        runs[begin[run, stop] : stop] = run - 1
        stop = begin[run, stop]
    return runs


def _is_ordered(windows: WindowArrays) -> bool:
    """Whether it is known which of any two windows of one patient came first."""
    one_recording = (windows.recording == windows.recording[0]).all()
    return bool(windows.dated.all() or (one_recording and windows.timed.all()))


def _is_one_session(windows: WindowArrays) -> bool:
    return bool((windows.session == windows.session[0]).all())


def _checked_folds(name: str, value: int) -> int:
    if not isinstance(value, Integral) or value < 2:
        raise InputError(f"`{name}` must be a whole number of at least 2, not {value!r}.")
    return value
