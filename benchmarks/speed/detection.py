"""`eegclf detect` with svm-rbf, against the usual way from an EDF file to features."""

from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path
from tempfile import mkdtemp

import mne
import numpy as np
from mne_features.feature_extraction import extract_features
from numpy.testing import assert_allclose

import eegclf
from eegclf.cli._detect import detect
from eegclf.models import read_detections
from eegclf.recordings import PAIRS, open_recording
from eegclf.windows import read_windows
from speed.floor import decode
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
    with np.errstate(invalid="ignore"):  # It warns of each flat epoch.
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

    _own(model, short)
    _peer(short)
    programs = partial(_own, model), _peer, decode
    runners = [partial(program, path) for program in programs for path in (short, long)]
    times, (*outs, _, n_windows, _, _) = race(*runners, rounds=5)
    [[few], [found]] = (read_detections(out).values() for out in outs)
    assert len(found.windows) == n_windows
    alarms = (len(found.alarms) - len(few.alarms)) / (LONG_HOURS - SHORT_HOURS)
    assert alarms >= 1, "Each alarm costs time, so the further hours must raise some."
    own, peer, floor = np.diff(times)[::2] / (LONG_HOURS - SHORT_HOURS)
    work, remark = "`detect` with `svm-rbf`, each further hour", f"alarms an hour: {alarms:g}"
    yield Row(work, "MNE + mne-features", peer, own, remark)
    yield Row(work, "The floor", floor, own, remark)
