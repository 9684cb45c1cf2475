"""Status epilepticus, made by looping a real seizure that waxes and wanes."""

import numpy as np
import pytest

from eegclf import Detector
from eegclf.recordings import open_recording


@pytest.mark.parametrize("calm_s", [0, 180, 720])
def test_a_seizure_looped_for_25_minutes_alarms_to_its_end(real_data, calm_s):
    [path] = (real_data / "chbmit-excerpts").rglob("chb19_28_s1.edf")
    ill = open_recording(path)
    well = open_recording(min((real_data / "chbmit-background").rglob("*.edf")))
    rate = round(ill.sfreq)
    stream = Detector.bundled().stream(sfreq=rate, ch_names=ill.pairs)
    for recording, loop_s, seconds in ((well, 59, calm_s), (ill, 78, 1500)):
        stream.push(recording.read(0, loop_s)[:, np.arange(seconds * rate) % (loop_s * rate)])
    found = stream.close()
    # Windows fall on the same samples again after 390 s.
    alarm, first = found.windows.set_index("start")["alarm"], calm_s + 10
    early, late = (alarm.loc[at : at + 300].sum() for at in (first, first + 3 * 390))
    assert late >= early > 0
    assert found.events[-1][1] > calm_s + 1500 - 78
