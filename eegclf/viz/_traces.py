"""A stretch of EEG as a clinician reads it: stacked channels, filtered, with negative up."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from eegclf._core.arrays import Floats
from eegclf._core.checks import check_number, check_real
from eegclf.errors import InputError
from eegclf.recordings import PAIRS
from eegclf.viz._protocols import ExampleLike
from eegclf.viz._style import BLACK, COLUMN, LIGHT, axes, finish, short

_LOW_HZ, _HIGH_HZ = 0.5, 70.0
_MAINS_HZ = (50.0, 60.0)
_NOTCH_QUALITY = 25
_INKS = {"left": "#14508C", "right": "#A3173F", "middle": BLACK}  # As on the review page.
_LEAST_SPACING_UV = 100
_REACH_IN_ROWS = 4
_MOST_CHANNELS = 128
_KINDS = {"caught": "Caught seizure", "missed": "Missed seizure", "false-alarm": "False alarm"}


def plot_traces(
    window: ArrayLike | ExampleLike,
    sfreq: float | None = None,
    *,
    ch_names: Sequence[str] | None = None,
    start: float = 0.0,
    spacing: float | None = None,
    filtered: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """The channels of one window, with negative up, the left side in blue and the right in red.

    A swing of more than four rows is cut off.

    Parameters
    ----------
    window : array of shape (n_channels, n_times), or Example
        In µV, with up to 128 channels. One of `Results.examples` brings its own rate, names and
        times, and its scored window is shaded.
    sfreq : float, default=None
        In Hz. Needed for an array.
    ch_names : sequence of str, default=None
        The names of an array's channels. None takes 18 channels for the montage's pairs, in order.
    start : float, default=0.0
        The time of an array's first sample, in seconds.
    spacing : float, default=None
        The µV between neighbouring channels. None chooses a round value that suits the EEG.
    filtered : bool, default=True
        Show 0.5-70 Hz, with notches at 50 and 60 Hz. False only takes away each channel's median.
    ax : matplotlib.axes.Axes, default=None
        None makes a new pyplot figure.

    Examples
    --------
    >>> import numpy as np
    >>> from matplotlib.figure import Figure
    >>> window = np.random.default_rng(0).normal(scale=20, size=(18, 2560))
    >>> plot_traces(window, 256, ax=Figure().add_subplot()).get_xlabel()
    'Time (s); 100 µV between channels, negative up'
    """
    title, scored = "", None
    if isinstance(window, ExampleLike):
        title, scored = f"{_KINDS[window.kind]}: {window.file}", (window.start, window.end)
        sfreq, ch_names, start = window.sfreq, window.channels, window.trace_start
        window = window.trace
    if sfreq is None:
        raise InputError("An array does not say how fast it was sampled. Give `sfreq=` in Hz.")
    check_number("sfreq", sfreq)
    check_real("start", start)
    signal = _checked(window)
    names = _names(ch_names, len(signal))
    signal = for_display(signal, sfreq, filtered)
    spacing = row_spacing(signal) if spacing is None else spacing
    check_number("spacing", spacing)

    ax = axes(ax, 0.8 + 0.17 * max(len(names), 4), 2 * COLUMN)
    times = start + np.arange(signal.shape[1]) / sfreq
    sides, rows = sides_and_rows(names)
    for row, side, swing in zip(rows, sides, signal / spacing, strict=True):
        # The pen is lifted, since a flat top would look like a saturated amplifier.
        shown = np.where(np.abs(swing) <= _REACH_IN_ROWS, swing, np.nan)
        ax.plot(times, row + shown, color=_INKS[side], linewidth=0.4)
    if scored:
        ax.axvspan(*scored, color="#FFF6DD", zorder=0)
    ax.set_yticks(rows, [short(name, 14) for name in names], fontsize="small")
    ax.set(xlim=(start, start + signal.shape[1] / sfreq), ylim=(rows[-1] + 1.2, -1.2))
    ax.ticklabel_format(axis="x", useOffset=False, style="plain")
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x", color=LIGHT, linewidth=0.5)
    return finish(ax, title, {"xlabel": f"Time (s); {spacing:g} µV between channels, negative up"})


def _checked(window: ArrayLike) -> Floats:
    try:
        signal = np.atleast_2d(np.asarray(window, np.float64))
    except (TypeError, ValueError):
        raise InputError(
            f"Traces need an array in µV or an Example, not {type(window).__name__}."
        ) from None
    if signal.ndim != 2 or signal.shape[1] < 2 or not 0 < len(signal) <= _MOST_CHANNELS:
        raise InputError(
            f"Traces need one window, (n_channels, n_times) with up to {_MOST_CHANNELS} channels, "
            f"not the shape {signal.shape}."
        )
    return signal


def _names(ch_names: Sequence[str] | None, n_channels: int) -> list[str]:
    if ch_names is None:
        return list(PAIRS) if n_channels == len(PAIRS) else [str(c + 1) for c in range(n_channels)]
    if len(ch_names) != n_channels:
        raise InputError(f"`ch_names=` has {len(ch_names)} names for {n_channels} channels.")
    return list(ch_names)


def sides_and_rows(names: Sequence[str]) -> tuple[list[str], Floats]:
    """Each channel's side, and its height in rows. A wider step sets each chain of pairs apart."""
    chains = [PAIRS.index(name) // 4 if name in PAIRS else 4 for name in names]
    sides = [("left", "left", "right", "right", "middle")[chain] for chain in chains]
    return sides, np.arange(len(names)) + 0.4 * np.append(0, np.cumsum(np.diff(chains) != 0))


def for_display(trace: Floats, sfreq: float, filtered: bool) -> Floats:
    """Centred, and filtered without phase shift. What is not finite is NaN, and spoils no more."""
    from scipy import signal

    known, filled = np.isfinite(trace), np.zeros(trace.shape)
    for row, values, good in zip(filled, trace, known, strict=True):
        if good.any():
            row[:] = np.interp(np.arange(len(good)), np.flatnonzero(good), values[good])
    filled -= np.median(filled, axis=1, keepdims=True)
    if filtered:
        sections = [signal.butter(1, min(_LOW_HZ, sfreq / 8), "highpass", fs=sfreq, output="sos")]
        if sfreq > 2 * _HIGH_HZ:
            sections.append(signal.butter(2, _HIGH_HZ, fs=sfreq, output="sos"))
        notches = [hz for hz in _MAINS_HZ if sfreq > 2 * hz]
        sections += [signal.tf2sos(*signal.iirnotch(hz, _NOTCH_QUALITY, sfreq)) for hz in notches]
        padding = min(trace.shape[1] - 1, round(2 * sfreq))
        filled = signal.sosfiltfilt(np.vstack(sections), filled, padtype="even", padlen=padding)
    return np.where(known, filled, np.nan)


def row_spacing(signal: Floats) -> float:
    """Round microvolts a row, at which most channels keep to their row and most peaks show."""
    usual, peak = np.quantile(np.abs(np.nan_to_num(signal)), [0.97, 1], axis=1)
    if 0 < peak.max() < 0.01:
        raise InputError("This EEG is under 0.01 µV, so it looks like volts. Multiply it by 1e6.")
    wanted = max(np.quantile(usual, 0.7) / 0.7, np.quantile(peak, 0.9) / 2, _LEAST_SPACING_UV)
    power = 10.0 ** math.floor(math.log10(wanted))
    return next(step * power for step in (1, 1.5, 2, 3, 5, 7, 10) if step * power >= wanted)
