import tracemalloc

import numpy as np
import pytest

from eegclf.errors import InputError
from eegclf.recordings import _samples, open_recording
from eegclf.windows import _cutting, iter_windows, read_windows, window_starts
from tests.recordings.files import bipolar, make_eeg, make_raw, write_edf, write_edf_with_gap

EEG = make_eeg()


@pytest.fixture
def recording(tmp_path):
    return open_recording(write_edf_with_gap(tmp_path / "gap.edf", EEG))


def test_windows_start_at_each_segment_and_never_span_a_gap():
    segments = [(0, 25), (25, 34.9), (100.5, 120.5)]
    assert window_starts(segments).tolist() == [0, 10, 100.5, 110.5]
    assert window_starts(segments[:1], window=20, step=2.5).tolist() == [0, 2.5, 5]


def test_rounding_does_not_lose_the_last_window():
    assert window_starts([(0.1, 0.7)], window=0.2, step=0.2).tolist() == [0.1, 0.3, 0.5]


@pytest.mark.parametrize("name", ["window", "step"])
@pytest.mark.parametrize("value", [0, -1, np.nan, np.inf])
def test_lengths_must_be_positive(name, value):
    with pytest.raises(InputError, match=f"{name} must be a finite number above 0"):
        window_starts([(0, 30)], **{name: value})


def test_a_recording_shorter_than_a_window_has_none():
    recording = open_recording(make_raw(make_eeg(2)))
    assert read_windows(recording).shape == (0, 18, 1280)
    assert list(iter_windows(recording, [])) == []


@pytest.mark.parametrize("chunk", [1, 2, 100, None])
def test_windows_hold_the_samples_at_their_starts_whatever_the_chunk(recording, chunk):
    starts, firsts = [0, 0.5, 11, 100, 111, 2], [0, 64, 1408, 1920, 3328, 256]
    pairs = ["Cz-Pz", "F7-T7"]
    blocks = list(iter_windows(recording, starts, window=4, pairs=pairs, chunk=chunk))
    assert max(map(len, blocks)) == min(chunk or 6, 6)
    expected = [bipolar(EEG, pairs)[:, first : first + 512] for first in firsts]
    np.testing.assert_allclose(np.concatenate(blocks), expected, atol=0.001)


def test_a_window_is_the_same_to_the_bit_alone_and_in_any_block(recording, monkeypatch):
    starts = window_starts(recording.segments, window=3.3, step=2.34)
    together = read_windows(recording, starts, window=3.3)
    monkeypatch.setattr(_samples, "_DECODED_SAMPLES", 5000)
    alone = [recording.read(start, start + 3.3) for start in starts]
    assert together.dtype == np.float32
    np.testing.assert_array_equal(together, alone)


@pytest.mark.parametrize("sfreq", [125, 173.61, 250])
@pytest.mark.parametrize("window", [0.3, 1.5, 2.5])
def test_every_start_can_be_read_when_windows_are_no_whole_number_of_samples(sfreq, window):
    recording = open_recording(make_raw(make_eeg(15, sfreq), sfreq=sfreq))
    assert read_windows(recording, window=window).shape[2] == round(window * sfreq)


@pytest.mark.parametrize("start", [6, 50, 106, -1, np.nan, np.inf])
def test_a_window_outside_the_segments_is_refused(recording, start):
    with pytest.raises(InputError, match="not inside one recorded segment"):
        read_windows(recording, [0, start])


def test_memory_is_that_of_a_block_not_of_the_recording(tmp_path, monkeypatch):
    recording = open_recording(write_edf(tmp_path / "long.edf", make_eeg(1200), records=1200))
    monkeypatch.setattr(_cutting, "BLOCK_SAMPLES", 2**17)
    recording.read(0, 1)
    tracemalloc.start()
    try:
        count = sum(map(len, iter_windows(recording, window_starts(recording.segments))))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 120
    assert peak < 1200 * 128 * 18 * 4 / 2


def test_a_block_of_overlapping_windows_can_be_changed_window_by_window(recording):
    [block] = iter_windows(recording, [0, 1, 2], window=2)
    expected = block[1:].copy()
    block[0] = 0
    np.testing.assert_array_equal(block[1:], expected)
