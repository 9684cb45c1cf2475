"""Detections with chosen alarms, and no EEG behind them."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
from bs4 import BeautifulSoup

from eegclf.models import Detection, Detections
from eegclf.recordings import ReadOptions
from eegclf.recordings._identity import Identity
from eegclf.review._decisions import Registration, VerdictStore
from eegclf.review._editing import Edit

EVENING = datetime(2024, 3, 1, 22, 30)


def hour(offset=0, alarms=(), *, patient="p", stay=0, start=EVENING, unusable=(0, 0)):
    """An hour's detection, `offset` seconds into its stay."""
    starts = np.arange(0, 3600, 10.0)
    usable = (starts < unusable[0]) | (starts >= unusable[1])
    return Detection(
        windows=pd.DataFrame({"start": starts, "usable": usable}),
        events=tuple(alarms),
        notes=(),
        duration=3600.0,
        scored_s=10.0 * usable.sum(),
        start=start and start + timedelta(seconds=offset),
        simulated=False,
        patient=patient,
        stay=stay,
        offset=offset,
        segments=((0.0, 3600.0),),
        _identity=Identity(3600.0, digest=f"{stay} at {offset}"),
    )


def detections(folder, recordings, *verdicts):
    """`verdicts` are the fields of `Edit`s, on the clock of the first recording's stay."""
    folder.mkdir(exist_ok=True)
    stay = {name: own for name, own in recordings.items() if own.stay == 0}
    if verdicts:
        store, options = VerdictStore(folder), ReadOptions()
        store.register(
            {
                n: Registration(
                    folder / n, options, d._identity, start=d.start, shown_under=d.patient
                )
                for n, d in stay.items()
            }
        )
        store.edit({name: own.offset for name, own in stay.items()}, [Edit(**v) for v in verdicts])
    return Detections(recordings=recordings, model="general", folder=folder)


def without(found, *names):
    return replace(found, recordings={n: own for n, own in found.items() if n not in names})


def sheets(path, kind="patient"):
    return BeautifulSoup(path.read_text("utf-8"), "html.parser").select(f".sheet.{kind}")


def counts(sheet):
    return [int(number.text.replace(",", "")) for number in sheet.select(".counts b")]


def words(sheet):
    return " ".join(sheet.text.split())


def night(folder):
    """22:30 to 00:30, and 02:30 to 03:30. A seizure of 23:29 to 23:32 raises two alarms."""
    recordings = {
        "1.edf": hour(0, [(100, 130), (1790, 1830), (3540, 3620)], unusable=(600, 900)),
        "2.edf": hour(3600, [(110, 120), (1000, 1010)]),
        "3.edf": hour(14400, [(50, 70)]),
        "other.edf": hour(0, [(0, 10)], patient="q", stay=1),
    }
    return detections(
        folder,
        recordings,
        {"stretch": (100, 130), "verdict": "normal"},
        {"stretch": (1790, 1830), "verdict": "seizure"},
        {"stretch": (3540, 3620), "verdict": "seizure", "end": 3720},
        {"stretch": (4600, 4610), "verdict": "unsure"},
        {"stretch": (15000, 15045), "id": "added", "verdict": "seizure"},
    )


def fortnight(folder, patient="p", note="", seizures=60):
    """Two weeks with a lost day, and 900 alarms."""
    hours = [n for n in range(336) if not 100 <= n < 124]
    alarms = [(100, 130), (1000, 1300), (2000, 2010)]
    recordings = {
        f"{n}.edf": hour(
            3600 * n, alarms, patient=patient, unusable=(2400, 2400 + 900 * (n % 50 < 2))
        )
        for n in hours
    }
    labels = ["seizure"] * seizures + ["normal"] * 30 + ["unsure"] * 10
    verdicts = [
        {"stretch": (3600 * n + 1000, 3600 * n + 1300), "verdict": label, "note": note}
        for n, label in zip(hours, labels, strict=False)
    ]
    return detections(folder, recordings, *verdicts)
