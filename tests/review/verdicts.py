"""Small reviewed folders for the tests."""

import math

from eegclf.recordings import ReadOptions
from eegclf.recordings._identity import Identity
from eegclf.review._decisions import Registration, VerdictStore
from eegclf.review._editing import Edit
from tests.datasets.files import write_edf

NIGHT = "p01/night.edf"
SECONDS = 600


def register(root, name=NIGHT, *, folder="found", data="eeg", **shown):
    """The store of `root/folder`, with ten minutes of noise at `root/data/name` registered."""
    path = root / data / name
    if not path.exists():
        write_edf(path, SECONDS)
    store = VerdictStore(root / folder)
    shown = {"options": ReadOptions(), **shown}
    shown["identity"] = Identity.of([path], shown.pop("duration", SECONDS), None)
    store.register({name: Registration(path, **shown)})
    return store


def judge(store, onset, end, verdict, name=NIGHT, alarm=None, **more):
    """Gives a verdict on a drawn stretch, or on `alarm`, and returns the review."""
    target = {"stretch": alarm} if alarm else {"stretch": (onset, end), "id": f"at {onset}"}
    store.edit({name: 0}, [Edit(**target, onset=onset, end=end, verdict=verdict, **more)])
    return store.read()


def finish(store, finished=True, name=NIGHT):
    store.finish({name: 0}, (0, math.inf), finished)
    return store.read().recordings[name]
