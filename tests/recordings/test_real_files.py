import json

import mne
import numpy as np
import pytest

from eegclf.errors import InputError
from eegclf.recordings import PAIRS, check_signal, find_recordings, open_recording
from eegclf.windows import window_starts
from tests.recordings.files import assert_holds


def test_awkward_files_give_their_expected_values(real_data):
    folder = real_data / "awkward"
    expectations = json.loads((folder / "expected.json").read_text())
    assert {path.name for path in find_recordings(folder)} == set(expectations)
    for name, expected in expectations.items():
        if "error" in expected:
            with pytest.raises(InputError, match=f"{name}: .*{expected['error']}"):
                open_recording(folder / name)
            continue
        recording = open_recording(folder / name)
        quality = check_signal(recording)
        assert list(recording.pairs) == expected["pairs"], name
        assert [list(segment) for segment in recording.segments] == expected["segments"], name
        assert len(window_starts(recording.segments)) == expected["windows"], name
        assert bool(recording.notes + quality.notes) == expected["note"], name
        np.testing.assert_allclose(quality.sd_uv, expected["sd_uv"], rtol=0.03, err_msg=name)


def test_real_headers_give_all_pairs_without_a_note(real_data):
    recordings = [open_recording(path) for path in find_recordings(real_data / "real-headers")]
    assert [(recording.pairs, recording.notes) for recording in recordings] == [(PAIRS, ())] * 6


def test_siena_s_placeholder_date_is_unknown_but_its_clock_is_kept(real_data):
    recording = open_recording(real_data / "real-headers/PN00-1.edf")
    assert (recording.start, recording.clock) == (None, 19 * 3600 + 39 * 60 + 33)


def test_a_vendor_s_edf_gives_the_samples_that_mne_reads_from_it(real_data):
    path = real_data / "real-headers/eegmat_Subject00_2.edf"
    raw = mne.io.read_raw_edf(path, infer_types=True, verbose="error")
    raw.rename_channels({"T3": "T7", "T4": "T8", "T5": "P7", "T6": "P8"})
    assert_holds(open_recording(path), dict(zip(raw.ch_names, raw.get_data() * 1e6, strict=True)))


@pytest.mark.parametrize(
    "name", ["quiet-wide-range", "v-amp", "exported-skip", "suffixed-pairs", "scalp-reference"]
)
def test_reported_files_give_their_expected_values(real_data, name):
    (expected,) = json.loads((real_data / "reported/expected.json").read_text())[name]["recordings"]
    (recording,) = map(open_recording, find_recordings(real_data / "reported" / name))
    assert [list(segment) for segment in recording.segments] == expected["segments"]
    if "pairs" in expected:
        assert list(recording.pairs) == expected["pairs"]
        np.testing.assert_allclose(check_signal(recording).sd_uv, expected["sd_uv"], rtol=0.03)
