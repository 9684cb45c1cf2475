"""The ways in which folders hold labels.

A layout is a function from a `DataSource` to a `Listing` for each recording that it recognises;
both are in `datasets/_listing.py`. Each layout is offered the recordings that those above it left,
so one folder can mix layouts. To add one, write its module and give it a line here.
"""

from collections.abc import Callable, Iterable

from eegclf.datasets import _annotations
from eegclf.datasets._layouts import _bids, _chbmit, _clips, _helsinki, _siena, _table, _tuh
from eegclf.datasets._listing import DataSource, Listing

LAYOUTS: dict[str, Callable[[DataSource], Iterable[Listing]]] = {
    "label table": _table.list_recordings,
    "BIDS/SzCORE": _bids.list_recordings,
    "Siena": _siena.list_recordings,
    "Helsinki": _helsinki.list_recordings,
    "clips": _clips.list_recordings,
    "CHB-MIT": _chbmit.list_recordings,
    "TUH": _tuh.list_recordings,
    "annotations": _annotations.list_recordings,  # Last: it takes every recording.
}
