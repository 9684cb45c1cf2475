"""What all figures share: their Axes, the models' colours, legends, and users' text."""

import math
import re
import textwrap
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager, rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import offset_copy

from eegclf._core.arrays import Floats
from eegclf._core.messages import printable
from eegclf.errors import InputError

# Okabe and Ito's colours, which colour-blind readers can tell apart, without the faint yellow.
BLUE, VERMILION, GREEN, PURPLE = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
ORANGE, SKY, BLACK = "#E69F00", "#56B4E9", "#000000"
GREY, LIGHT = "#707070", "#E4E4E4"

# The three lengths share no factor, so no two of 420 models look alike.
_COLOURS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, BLACK)
_MARKERS = "os^DvPX<>*ph"
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1.2, 1, 1.2)), (0, (2.5, 1, 1, 1, 1, 1)))

DOT: dict[str, Any] = {
    "linestyle": "",
    "markersize": 4.5,
    "markeredgecolor": "white",
    "markeredgewidth": 0.3,
}

COLUMN = 3.5
"""The width of a journal's column, in inches."""

FONT_SIZE = 8
"""Sizes in inches are meant for text of this many points, and grow with larger text."""

_LEGEND_LETTERS = 54
_LEGEND_LINE = 0.155


class OwnFigure(Figure):
    """A figure of eegclf's own, whose height follows what is drawn on it."""


def axes(ax: Axes | None, height: float, width: float = COLUMN) -> Axes:
    """`ax`, or the Axes of a new pyplot figure. A figure of the user's keeps its size."""
    if ax is None:
        from matplotlib import pyplot

        figure = pyplot.figure(FigureClass=OwnFigure, layout="constrained")
        figure.set_figwidth(width * _zoom())
        ax = figure.add_subplot()
    elif not isinstance(ax, Axes):
        raise InputError(f"`ax=` must be one Matplotlib Axes, not {type(ax).__name__}.")
    elif ax.has_data():
        return ax
    if isinstance(ax.figure, OwnFigure):
        ax.figure.set_figheight(height * _zoom())
    return ax


def _zoom() -> float:
    return float(rcParams["font.size"]) / FONT_SIZE


def model_styles(models: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Each model's `color`, `marker` and `linestyle`, by its place among all models of the run."""
    return {
        model: {
            "color": _COLOURS[place % len(_COLOURS)],
            "marker": _MARKERS[place % len(_MARKERS)],
            "linestyle": _DASHES[place % len(_DASHES)],
        }
        for place, model in enumerate(models)
    }


def spread(n_models: int) -> Floats:
    """Offsets within a row of height 1, so that models with equal values do not hide each other."""
    return (np.arange(n_models) - (n_models - 1) / 2) / n_models


def stripe(ax: Axes, n_rows: int) -> None:
    """Shade every other row."""
    for row in range(1, n_rows, 2):
        ax.axhspan(row - 0.5, row + 0.5, color="#F4F4F4", linewidth=0, zorder=0)


def literal(name: object, width: int | None = None) -> str:
    """A user's text as Matplotlib must get it to draw it unchanged, in lines of `width` letters."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]", " ", printable(str(name)))
    if width is not None:
        text = textwrap.fill(text, width)
    return text.replace("$", r"\$") if rcParams["text.parse_math"] else text


def short(name: object, most: int = 22) -> str:
    """`literal` in one line: a long name loses its middle."""
    text = str(name)
    return literal(text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}")


def add_legend(ax: Axes, entries: Iterable[tuple[Artist, str]], drop: float = 24) -> None:
    """A legend `drop` points under the Axes, where it hides nothing however long it is."""
    handles, names = zip(*entries, strict=True)
    labels = [literal(name, _LEGEND_LETTERS - 12) for name in names]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    inches = ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi / _zoom()
    columns = min(len(labels), max(1, int(_LEGEND_LETTERS * inches / 2.7 / (longest + 8))))
    root = ax.get_figure(root=True)
    ax.legend(
        handles,
        labels,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=offset_copy(ax.transAxes, root, y=-drop * _zoom(), units="points"),
        ncols=columns,
        frameon=False,
        fontsize="small",
        handlelength=2.6,
        handletextpad=0.5,
        columnspacing=1.0,
    )
    if isinstance(ax.figure, OwnFigure):
        lines = math.ceil(sum(label.count("\n") + 1 for label in labels) / columns)
        ax.figure.set_figheight(ax.figure.get_figheight() + _LEGEND_LINE * lines * _zoom())


def finish(ax: Axes, title: str, labels: Mapping[str, str] = {}) -> Axes:
    """Give the Axes its title and labels, and fonts for the letters that its own font lacks."""
    ax.set(**labels)
    ax.set_title(literal(title, 42 if ax.bbox.width / ax.figure.dpi < 4.5 * _zoom() else 100))
    ax.title.set_fontsize("medium")
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    for text in ax.findobj(Text):
        if not text.get_text().isascii():
            others = [font for letter in text.get_text() if (font := _font_with(letter))]
            text.set_fontfamily([*dict.fromkeys([*text.get_fontfamily(), *others])])
    return ax


def undrawable(text: str) -> str:
    """The letters of `text` that no installed font has."""
    return "".join(dict.fromkeys(c for c in text if c.isprintable() and _font_with(c) is None))


@cache
def _font_with(letter: str) -> str | None:
    """An installed family that has the letter: "" if Matplotlib's own has it, None if none has."""
    own = font_manager.get_font(font_manager.findfont("DejaVu Sans"))
    if not letter.isprintable() or own.get_char_index(ord(letter)):
        return ""
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: font.name):
        if font.style != "normal" or font.weight != 400 or font.name.startswith("Last Resort"):
            continue
        try:
            if font_manager.get_font(font.fname).get_char_index(ord(letter)):
                return font.name
        except (OSError, RuntimeError):  # Matplotlib's list outlives fonts that were removed.
            continue
    return None
