"""Small reviewed folders for the tests."""

from eegclf.datasets._review import Verdict
from eegclf.recordings import ReadOptions
from eegclf.recordings._identity import Identity
from eegclf.review._decisions import Registration, VerdictStore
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


def judge(store, onset, end, verdict, name=NIGHT, **more):
    return store.put(name, Verdict(id=f"at {onset}", onset=onset, end=end, verdict=verdict, **more))
