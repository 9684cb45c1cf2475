"""The files of a detection folder that people and programs read. All follow from its store."""

import io
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from eegclf import __version__
from eegclf._core.outputs import Content, Outputs
from eegclf.alarms._detection import events_table
from eegclf.alarms._record import Record
from eegclf.alarms._store import FORMAT_VERSION, Store

MANIFEST = "detection.json"
WINDOWS = "windows.csv"
JUDGED = "judged.npy"


def tables_of(folder: Path) -> Outputs:
    return Outputs(folder, "detection")


def publish(store: Store, *, everything: bool = True, windows: bool = True) -> list[Path]:
    """Bring the tables up to date with what is committed. Gives the edited ones, which stay.

    Unless it is `everything`, only the tables of files that have changed are looked at.
    """
    assert store.path is not None
    records = store.ordered()
    contents: dict[str, Content] = {MANIFEST: list(_manifest(store, records)).copy}
    for record in records:
        if everything or record.name in store.unpublished:
            contents[record.table] = partial(_events, record)
    if windows:
        contents[WINDOWS] = partial(_windows, store, records)
        contents[JUDGED] = partial(_judged, store, records)
    others = [WINDOWS, JUDGED, *(record.table for record in records)]
    edited = tables_of(store.path.parent).update(contents, others)
    store.unpublished.clear()
    return edited


def _events(record: Record) -> Iterator[bytes]:
    yield events_table(record.in_alarm(), record.duration, record.entry.start).encode()


def _stored(store: Store, records: list[Record], column: str) -> Iterator[bytes]:
    asked = f"SELECT {column} FROM scores WHERE name = ?"
    with store.transaction() as db:
        for record in records:
            yield db.execute(asked, [record.name]).fetchone()[0]


def _windows(store: Store, records: list[Record]) -> Iterator[bytes]:
    yield b"file,start,score,predicted,alarm,usable,simulated\r\n"
    yield from _stored(store, records, "rows")


def _judged(store: Store, records: list[Record]) -> Iterator[bytes]:
    header, shape = io.BytesIO(), (sum(record.windows for record in records),)
    layout = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, layout)
    yield header.getvalue()
    yield from (blob[len(blob) // 3 * 2 :] for blob in _stored(store, records, "windows"))


def _manifest(store: Store, records: list[Record]) -> Iterator[bytes]:
    """With a line for each recording."""
    assert store.settings is not None
    facts = {"format_version": FORMAT_VERSION, "eegclf": __version__, "finished": True}
    facts |= store.settings.to_json() | {"simulated": any(one.simulated for one in records)}
    yield json.dumps(facts, indent=1).removesuffix("\n}").encode() + b',\n "recordings": ['
    for number, record in enumerate(records):
        entry = {
            "file": record.name,
            "table": record.table,
            "path": record.path,
            "patient": record.patient,
            "start": record.entry.start,
            "duration": record.duration,
            "scored_s": record.scored_s,
            "events": [alarm[:2] for alarm in record.alarms],
            "alarms": [alarm.to_json() for alarm in record.alarms],
            "simulated": record.simulated,
            "notes": record.notes,
        }
        yield f"{',' * bool(number)}\n  {json.dumps(entry, default=str)}".encode()
    yield b"\n ]\n}\n"
