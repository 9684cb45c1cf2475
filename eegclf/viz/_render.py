"""A plot as SVG text or PDF bytes, the same whatever the user's Matplotlib settings are."""

import io
import re
import warnings
from collections.abc import Callable
from typing import Any
from xml.etree import ElementTree

from matplotlib import style

from eegclf.viz._style import COLUMN, FONT_SIZE, OwnFigure

Draw = Callable[..., object]
"""Called with `ax=`, such as `partial(plot_roc, results)`."""

_SETTINGS = {
    "font.size": FONT_SIZE,
    "font.sans-serif": ["DejaVu Sans", "Arial"],
    "axes.linewidth": 0.6,
    "pdf.fonttype": 42,  # TrueType: publishers refuse Type 3.
    "svg.fonttype": "none",
    "svg.hashsalt": "eegclf",
}
_SVG = "http://www.w3.org/2000/svg"
_REFERENCE = re.compile(r"(?<=^url\(#)[^)]+")


def to_pdf(draw: Draw, *, width: float = COLUMN) -> bytes:
    """The plot, `width` inches wide, with its fonts embedded."""
    return _saved(draw, width, format="pdf", metadata={"CreationDate": None})


def to_svg(draw: Draw, name: str, *, label: str = "", width: float = COLUMN) -> str:
    """The plot as one <svg> element, for a file or for a page. Its text is text.

    Its ids start with `name`, which must be unique on the page, and it holds no style sheet.
    `label` describes it to a screen reader. `width` is in inches; the plot sets its own height.
    """
    metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    root = ElementTree.fromstring(_saved(draw, width, format="svg", metadata=metadata))
    for element in root.iter():
        # An HTML parser knows no namespaces.
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {key.rpartition("}")[2]: value for key, value in element.items()}
        element.tail = None
        if element.tag not in ("text", "tspan"):
            element.text = None
        if "d" in element.attrib:
            element.set("d", _rounded(element.attrib["d"]))
    for definitions in root.findall("defs"):
        definitions[:] = [child for child in definitions if child.tag != "style"]
    _prefix_ids(root, name)
    root.attrib |= {"xmlns": _SVG, "stroke-linejoin": "round", "role": "img"}
    if label:
        root.set("aria-label", label)
    return ElementTree.tostring(root, encoding="unicode")


def _saved(draw: Draw, width: float, **options: Any) -> bytes:
    with style.context(["default", _SETTINGS]), warnings.catch_warnings():
        # A browser has fonts of its own; for a PDF, `undrawable` tells of such letters.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure = OwnFigure(figsize=(width, 3), layout="constrained")
        draw(ax=figure.add_subplot())
        figure.savefig(file := io.BytesIO(), **options)
    return file.getvalue()


def _rounded(path: str) -> str:
    """Path data to a hundredth of a point, which halves its bytes."""
    return " ".join(re.sub(r"\d+\.\d+", lambda n: f"{round(float(n[0]), 2):g}", path).split())


def _prefix_ids(root: ElementTree.Element, name: str) -> None:
    """Rename the ids that something refers to, and drop the others."""
    new: dict[str, str] = {}

    def renamed(old: str) -> str:
        return new.setdefault(old, f"{name}-{len(new)}")

    for element in root.iter():
        if element.tag == "use":
            element.set("href", "#" + renamed(element.attrib["href"][1:]))
        if clip := element.get("clip-path"):
            element.set("clip-path", _REFERENCE.sub(lambda old: renamed(old[0]), clip))
    for element in root.iter():
        if (old := element.attrib.pop("id", "")) in new:
            element.set("id", new[old])
