"""Checks on settings, whose messages name the setting and its value."""

import math
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from numbers import Integral, Real

import numpy as np

from eegclf.errors import InputError


def unknown_name(kind: str, name: object, choices: Iterable[str]) -> str:
    """A message that gives the nearest valid name, where one is near, and then all of them."""
    valid = list(choices)
    nearest = get_close_matches(str(name), valid, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(valid)}."


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse a setting that is not one of the choices."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(unknown_name(name, value, choices))


def check_number(name: str, value: object, *, zero: bool = False) -> None:
    """Refuse a setting that is not a finite number above 0, or from 0 with `zero`."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not math.isfinite(number) or number < 0 or (number == 0 and not zero):
        bound = "0 or more" if zero else "above 0"
        raise InputError(f"{name} must be a finite number {bound}, not {value!r}.")


def check_real(name: str, value: object) -> None:
    """Refuse a setting that is not a finite number."""
    if not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}.")


def check_count(name: str, value: object, *, least: int = 1, most: float = math.inf) -> None:
    """Refuse a setting that is not a whole number from `least` to `most`."""
    if (
        not isinstance(value, Integral)
        or isinstance(value, bool)
        or not least <= int(value) <= most
    ):
        bound = f"{least} or more" if most == math.inf else f"from {least} to {most}"
        raise InputError(f"{name} must be a whole number, {bound}, not {value!r}.")


def check_flag(name: str, value: object) -> None:
    """Refuse a setting that is neither true nor false, such as the text "no"."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be true or false, not {value!r}.")
