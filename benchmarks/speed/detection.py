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
from eegclf.recordings import PAIRS, open_recording
from eegclf.windows import read_windows
from speed.inputs import LONG_HOURS, SHORT_HOURS, cohort, recording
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


def detection(scratch: Path) -> Iterator[Row]:
    """The cost of each further hour: a long file's time less a short file's."""
    mne.set_log_level("ERROR")
    model = scratch / "svm-rbf.eegclf"
    eegclf.train(cohort(scratch), "svm-rbf", jobs=1).save(model)
    short, long = recording(scratch, SHORT_HOURS), recording(scratch, LONG_HOURS)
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
