"""The report as a tree that tests can query. Building it also checks that every tag is closed."""

from contextlib import nullcontext
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

from eegclf.report import write_report
from tests.viz.runs import undrawn

_VOID = {"meta", "br"}


class _Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.builder, self.open = TreeBuilder(), []

    def handle_starttag(self, tag, attrs):
        self.builder.start(tag, {name: value or "" for name, value in attrs})
        self.open.append(tag)
        if tag in _VOID:
            self.handle_endtag(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag
        self.builder.end(tag)

    def handle_data(self, data):
        self.builder.data(data)


def render(results, folder, *, drawn=False):
    """Matplotlib's figures take most of the time, so they are empty unless `drawn`."""
    with nullcontext() if drawn else undrawn():
        write_report(results, folder / "report.html")
    return parse(folder / "report.html")


def parse(path):
    parser = _Parser()
    parser.feed(path.read_text(encoding="utf-8"))
    assert not parser.open
    return parser.builder.close()


def select(root, name):
    """The elements that have `name` as their tag, their id or one of their classes."""
    return [
        each
        for each in root.iter()
        if name in (each.tag, each.get("id"), *each.get("class", "").split())
    ]


def text(*elements):
    """What a reader sees, with a space between elements."""
    return " ".join(word for each in elements for part in each.itertext() for word in part.split())


def table(element):
    return [[text(cell) for cell in row] for row in element.iter("tr")]
