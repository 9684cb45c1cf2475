"""Descriptions of kernels and of their sums."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Integral
from typing import Any

from eegclf._core.checks import check_choice, check_count, check_flag, check_number, check_real
from eegclf.distances import KERNELS, checked_radius
from eegclf.errors import InputError


@dataclass(frozen=True)
class KernelPart:
    """One kernel, on a whole row or on some of its columns.

    Attributes:
        kernel: "linear", "poly", "rbf", "sigmoid", "dtw" (exp(-gamma DTW²)), "gak" (the global
            alignment kernel, with sigma² = 1 / (2 gamma)), or a function of two arrays of rows.
        columns: (start, stop), or a slice, in the flattened row; None is all of it.
        shape: (series, frames) into which those columns are folded, for "dtw" and "gak".
        gamma: A number; "median", for 1 / (median squared distance between training rows);
            "opposite", for 1 / (2 × median squared distance to the other class's nearest row); or
            scikit-learn's "scale", for 1 / (values in a row × their variance).
        degree, coef0: As in scikit-learn.
        radius, channels: As in `eegclf.distances.pairwise`.
        standardize: Give each column mean 0 and variance 1 on the training rows first.
        weight: The part's factor in a `KernelSum`.
    """

    kernel: str | Callable[..., Any] = "rbf"
    _: KW_ONLY
    columns: tuple[int, int | None] | slice | None = None
    shape: tuple[int, ...] | None = None
    gamma: float | str = "median"
    degree: int = 3
    coef0: float = 0.0
    radius: int | None = None
    channels: str = "independent"
    standardize: bool = False
    weight: float = 1.0

    def __post_init__(self) -> None:
        if not callable(self.kernel):
            check_choice("kernel", self.kernel, KERNELS)
        if isinstance(self.gamma, str):
            check_choice("gamma", self.gamma, ("median", "opposite", "scale"))
        else:
            check_number("gamma", self.gamma)
        check_count("degree", self.degree)
        check_number("weight", self.weight)
        check_real("coef0", self.coef0)
        check_flag("standardize", self.standardize)
        checked_radius(self.radius)
        check_choice("channels", self.channels, ("independent", "dependent"))
        if self.columns is not None:
            object.__setattr__(self, "columns", _column_range(self.columns))
        if self.shape is not None:
            object.__setattr__(self, "shape", _folded_shape(self.shape))

    @property
    def span(self) -> slice:
        """The part's columns in the flattened row."""
        return slice(*self.columns) if isinstance(self.columns, tuple) else slice(None)


@dataclass(frozen=True)
class KernelSum:
    """The weighted sum of kernels, each on its own columns and with its own width."""

    parts: Sequence[KernelPart]

    def __post_init__(self) -> None:
        object.__setattr__(self, "parts", tuple(_as_part(part) for part in self.parts))
        if not self.parts:
            raise InputError("A KernelSum needs at least one KernelPart.")


KernelLike = str | Callable[..., Any] | KernelPart | KernelSum | Sequence[Mapping[str, Any]]


def kernel_parts(kernel: KernelLike, **settings: Any) -> tuple[KernelPart, ...]:
    """The parts of an estimator's `kernel`; `settings` complete a bare name or function."""
    if isinstance(kernel, KernelPart):
        parts: Sequence[Any] = [kernel]
    elif isinstance(kernel, KernelSum):
        parts = kernel.parts
    elif isinstance(kernel, list | tuple):
        parts = KernelSum(kernel).parts
    else:
        return (KernelPart(kernel, **settings),)  # type: ignore[arg-type]
    if unused := [name for name, value in settings.items() if value != getattr(KernelPart, name)]:
        raise InputError(
            f"{' and '.join(unused)} would have no effect, since each KernelPart has its own. "
            "Set it there; `width` stretches all parts together."
        )
    return tuple(parts)


def _as_part(part: object) -> KernelPart:
    """A part as it is, or from the table of its settings that an experiment file gives."""
    if isinstance(part, KernelPart):
        return part
    if not isinstance(part, Mapping):
        raise InputError(f"A KernelSum is made of KernelParts, not of {part!r}.")
    for key in part:
        check_choice("kernel setting", key, [field.name for field in fields(KernelPart)])
    return KernelPart(**part)


def _column_range(columns: object) -> tuple[int, int | None]:
    match columns:
        case slice(start=start, stop=stop, step=None | 1):
            return _column_range((start or 0, stop))
        case [Integral() as start, None]:
            return (int(start), None)
        case [Integral() as start, Integral() as stop]:
            return (int(start), int(stop))
    raise InputError(f"columns must be (start, stop), not {columns!r}.")


def _folded_shape(shape: object) -> tuple[int, ...]:
    match shape:
        case [Integral()] | [Integral(), Integral()]:
            return tuple(int(size) for size in shape)
    raise InputError(f"shape must be (series, frames), not {shape!r}.")
