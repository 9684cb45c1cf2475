"""One patient's signal, written as files in whichever way a recorder might cut it."""

from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from itertools import pairwise

import edfio
import numpy as np
import pandas as pd

from eegclf.evaluation import AlarmRule
from eegclf.models import read_detections
from eegclf.recordings import PAIRS
from tests.models.synthetic import trained

ADMITTED = datetime(2024, 3, 1, 23, 57)
LIMIT = 1000.0


@cache
def detector(step=5.0):
    """With smoothing and a background, so that all of the rule's state matters."""
    rule = AlarmRule(smoothing=2, background=1, background_level=-1.5)
    return replace(trained("svm-rbf"), step=step, rule=rule)


def settle_files(monkeypatch, settled=True):
    """As if every file were over two seconds old, or none."""
    monkeypatch.setattr("eegclf._core.versions._SETTLED_AFTER_NS", 0 if settled else 10**12)


def stored(signal):
    """The signal as an EDF of `write` holds it."""
    step = 2 * LIMIT / 65535
    return (np.rint((signal.astype(float) + LIMIT) / step) * step - LIMIT).astype(np.float32)


def write(path, signal, at=0.0, *, sfreq=128, person="X", marks=(), slow=(), names=PAIRS):
    """An EDF+ that starts `at` seconds after admission, or is undated. `slow` pairs are halved."""
    path.parent.mkdir(parents=True, exist_ok=True)
    start = None if at is None else ADMITTED + timedelta(seconds=at)
    kind = (edfio.Bdf, edfio.BdfSignal) if path.suffix == ".bdf" else (edfio.Edf, edfio.EdfSignal)
    signals = [
        kind[1](
            trace[:: 1 + (name in slow)].astype(float),
            sfreq / (1 + (name in slow)),
            label=name,
            physical_dimension="uV",
            physical_range=(-LIMIT, LIMIT),
        )
        for name, trace in zip(names, signal, strict=True)
    ]
    kind[0](
        signals,
        patient=edfio.Patient(code=person),
        recording=edfio.Recording(startdate=start and start.date()),
        starttime=start and start.time(),
        annotations=[edfio.EdfAnnotation(*mark) for mark in marks],
        data_record_duration=1,
    ).write(path)
    return path


def write_cut(folder, signal, cuts, at=0, *, sfreq=128, marks=(), **options):
    """The signal as files that start at the whole seconds 0 and `cuts`. Gives each one's start."""
    edges, starts = [0, *cuts, signal.shape[1] // sfreq], {}
    for first, stop in pairwise(edges):
        own = [(time - first, *rest) for time, *rest in marks if first <= time < stop]
        name = f"{99999 - at - first}.edf"  # Their names sort against the order of time.
        part = signal[:, first * sfreq : stop * sfreq]
        write(folder / name, part, at + first, sfreq=sfreq, marks=own, **options)
        starts[name] = at + first
    return starts


def on_one_clock(found, starts):
    """The windows and the alarms of `Detections`, in seconds from admission."""
    windows = pd.concat(
        own.windows.assign(start=own.windows["start"] + starts[name], judged=own.judged)
        for name, own in found.items()
    )
    alarms = found.alarms
    offset = alarms["file"].map(starts).astype(float)
    alarms = alarms.assign(
        **{name: alarms[name] + offset for name in ("start", "end", "peak", "onset")}
    )
    return windows.reset_index(drop=True), alarms.drop(columns=["file", "patient", "group"])


def of_one(detection):
    return detection.windows.assign(judged=detection.judged), detection.alarms.drop(
        columns="patient"
    )


def assert_same(found, expected):
    for table, wanted in zip(found, expected, strict=True):
        pd.testing.assert_frame_equal(
            table.sort_values("start", ignore_index=True),
            wanted.sort_values("start", ignore_index=True),
            check_dtype=False,
            rtol=0,
            atol=1e-4,
        )


class Recorder:
    """A file as a recorder writes it: with -1 records in its header until it is complete."""

    def __init__(self, path, signal, at=0.0, **options):
        self.path = path
        self._bytes = write(path, signal, at, **options).read_bytes()
        self._header, self.seconds = int(self._bytes[184:192]), int(self._bytes[236:244])
        path.unlink()

    def write_until(self, second):
        """A part of a second leaves a part of a record."""
        size = self._header + round((len(self._bytes) - self._header) * second / self.seconds)
        if not self.path.exists():
            self.path.write_bytes(self._bytes[:236] + b"-1      " + self._bytes[244 : self._header])
        with self.path.open("r+b") as file:
            file.write(self._bytes[file.seek(0, 2) : size])
        return self

    def close(self):
        self.write_until(self.seconds)
        with self.path.open("r+b") as file:
            file.write(self._bytes[:256])


def assert_equal_folders(folder, fresh):
    """Two detection folders hold the same, but for the last digits of scores."""
    found, expected = read_detections(folder), read_detections(fresh)
    assert list(found) == list(expected)
    close = {"rtol": 0, "atol": 1e-4}
    pd.testing.assert_frame_equal(found.alarms, expected.alarms, **close)
    for name, wanted in expected.items():
        pd.testing.assert_frame_equal(found[name].windows, wanted.windows, **close)
        np.testing.assert_allclose(found[name].judged, wanted.judged, **close)
        for fact in ("notes", "duration", "scored_s", "start", "patient", "offset", "in_alarm"):
            assert getattr(found[name], fact) == getattr(wanted, fact), (name, fact)
    tables = [
        {path.relative_to(root): path.read_text() for path in root.rglob("*.tsv")}
        for root in (folder, fresh)
    ]
    assert tables[0] == tables[1]
    windows = (pd.read_csv(root / "windows.csv") for root in (folder, fresh))
    pd.testing.assert_frame_equal(*windows, **close)
