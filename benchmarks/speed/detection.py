"""`eegclf detect` with svm-rbf, against the usual way from an EDF file to features."""

from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path
from tempfile import mkdtemp

import mne
import numpy as np
import pandas as pd
from mne_features.feature_extraction import extract_features
from numpy.testing import assert_allclose

import eegclf
from eegclf.cli._detect import detect
from eegclf.datasets import simulate
from eegclf.recordings import PAIRS, find_recordings, open_recording
from eegclf.windows import read_windows
from speed.timing import Row, race

FEATURES = [
    "pow_freq_bands",
    "line_length",
    "hjorth_mobility",
    "hjorth_complexity",
    "spect_entropy",
    "kurtosis",
    "variance",
]
SHORT_HOURS, LONG_HOURS = 0.5, 2.5


def _bipolar_epochs(path: Path) -> np.ndarray:
    """(n_windows, 18, 2560) in volts."""
    raw = mne.io.read_raw_edf(path, preload=True, infer_types=True)
    anodes, cathodes = map(list, zip(*(pair.split("-") for pair in PAIRS), strict=True))
    bipolar = mne.set_bipolar_reference(raw, anodes, cathodes, copy=False).pick(list(PAIRS))
    return mne.make_fixed_length_epochs(bipolar, 10, preload=True).get_data(copy=False)


def _peer(path: Path) -> int:
    return len(extract_features(_bipolar_epochs(path), 256, FEATURES, n_jobs=1))


def _own(model: Path, path: Path) -> Path:
    out = Path(mkdtemp(dir=model.parent))
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        detect([model, path], out=out, jobs=1)
    return out


def _recording(scratch: Path, hours: float) -> Path:
    simulate(scratch / f"{hours}h", patients=1, hours=hours, session_hours=hours, seed=1)
    (path,) = find_recordings(scratch / f"{hours}h")
    return path


def detection(scratch: Path) -> Iterator[Row]:
    """The cost of each further hour: a long file's time less a short file's."""
    mne.set_log_level("ERROR")
    model = scratch / "svm-rbf.eegclf"
    simulate(scratch / "training", patients=4, hours=3, seizures_per_hour=2)
    eegclf.train(scratch / "training", "svm-rbf", jobs=1).save(model)
    short, long = _recording(scratch, SHORT_HOURS), _recording(scratch, LONG_HOURS)
    assert_allclose(read_windows(open_recording(short)), 1e6 * _bipolar_epochs(short), atol=1e-3)

    own, _ = race(partial(_own, model, short), partial(_own, model, long), rounds=5)
    _peer(short)
    other, counts = race(partial(_peer, short), partial(_peer, long), rounds=1)
    assert len(pd.read_csv(_own(model, long) / "windows.csv")) == counts[1]
    hours = LONG_HOURS - SHORT_HOURS
    yield Row(
        "`detect` with `svm-rbf`, each further hour",
        "MNE + mne-features",
        (other[1] - other[0]) / hours,
        (own[1] - own[0]) / hours,
        "simulated EDF, 256 Hz",
    )
