"""The search for the same EEG in two files: what it finds, and how much it reads."""

import numpy as np
import pytest
from scipy.signal import resample_poly

from eegclf.datasets import load_cohort
from eegclf.datasets._duplicates import find_duplicates
from eegclf.errors import InputError
from eegclf.recordings import PAIRS, ReadOptions, open_recording
from eegclf.recordings._samples import SampleReader
from tests.recordings.files import export, make_eeg, make_raw

SFREQ = 32


def noise(seconds, seed):
    return np.random.default_rng(seed).normal(0, 20, (len(PAIRS), round(seconds * SFREQ)))


def raw_of(signal, marks=(), names=PAIRS):
    return make_raw(dict(zip(names, signal, strict=True)), marks, SFREQ)


def opened(signal, skips=()):
    return open_recording(raw_of(signal, [(*skip, "BAD_ACQ_SKIP") for skip in skips]))


@pytest.fixture
def samples_read(monkeypatch):
    counts, read = [], SampleReader.read

    def counted(*arguments):
        counts.append((signal := read(*arguments)).size)
        return signal

    monkeypatch.setattr(SampleReader, "read", counted)
    return counts


@pytest.mark.parametrize("live", [(2, 29), (100, 112), (602, 640)])
def test_copies_under_two_patients_are_refused_wherever_they_are_flat(tmp_path, live):
    for patient, seed in {"p1": 1, "p2": 1, "p3": 2}.items():
        signal = np.zeros((len(PAIRS), 640 * SFREQ))
        signal[:, live[0] * SFREQ : live[1] * SFREQ] = noise(live[1] - live[0], seed)
        (tmp_path / patient).mkdir()
        export(tmp_path / patient / "a_raw.fif", raw_of(signal, [(10, 20, "seizure")]))
    cohort = load_cohort(tmp_path)
    with pytest.raises(InputError, match=r"p2.a_raw\.fif holds the same EEG as .*p1"):
        cohort.for_training()
    assert [entry.patient for entry in cohort.for_training(skip_bad=True).entries] == ["p1", "p3"]


def test_copies_are_found_if_a_single_channel_is_not_flat():
    signals = [noise(20, seed) * (np.arange(len(PAIRS)) == 7)[:, None] for seed in (1, 2, 1)]
    assert find_duplicates([opened(signal) for signal in signals]) == {2: 0}


def test_a_copy_is_found_through_rounding_gain_offset_and_a_lost_end():
    signal = noise(60, 0)
    signals = [signal[:, :700], noise(90, 1), signal, signal.round(), 3 * signal + 100]
    assert find_duplicates([opened(signal) for signal in signals]) == {0: 2, 3: 2, 4: 2}


@pytest.mark.parametrize("skips", [([], [(0, 10)]), ([(5, 5)], [(20, 9)]), ([(0, 30)], [(0, 30)])])
def test_a_copy_is_found_whatever_gaps_the_two_have(skips):
    copies = [opened(noise(60, 0), own) for own in skips]
    assert find_duplicates([opened(noise(20, 1)), *copies, opened(noise(70, 2))]) == {2: 1}


def test_a_file_with_other_channels_hides_no_copy():
    raws = [raw_of(noise(20, 0), names=[f"{letter}{n}" for n in range(18)]) for letter in "XYY"]
    assert find_duplicates([open_recording(raw, ReadOptions("as-is")) for raw in raws]) == {2: 1}


def test_of_recordings_that_differ_one_pair_is_read(samples_read):
    assert find_duplicates([opened(noise(100, seed)) for seed in range(10)]) == {}
    assert sum(samples_read) == 10 * 100 * SFREQ


@pytest.mark.parametrize("rate", [100, 128, 250])
@pytest.mark.parametrize("span", [(1, 120), (71.37, 95)])
def test_a_copy_is_found_though_cropped_resampled_rescaled_and_rereferenced(rate, span):
    original, other = make_eeg(120, 256, seed=1), make_eeg(120, 256, seed=2)
    first, stop = (round(256 * time) for time in span)
    signal = resample_poly(np.array([*original.values()])[:, first:stop], rate, 256, axis=1)
    copy = dict(zip(original, -2 * (signal - signal.mean(axis=0)), strict=True))
    raws = make_raw(copy, sfreq=rate), make_raw(other, sfreq=256), make_raw(original, sfreq=256)
    assert find_duplicates([open_recording(raw) for raw in raws]) == {0: 2}


def test_a_short_overlap_is_a_leak_only_between_two_patients():
    signal = noise(200, 0)
    both = [opened(signal[:, : 120 * SFREQ]), opened(signal[:, 90 * SFREQ :])]
    assert (find_duplicates(both, "pp"), find_duplicates(both, "pq")) == ({}, {1: 0})


def test_a_copy_of_a_clip_of_four_seconds_is_found():
    assert find_duplicates([opened(noise(4, seed)) for seed in (1, 2, 1)]) == {2: 0}


def test_test_tones_are_no_copies():
    times = np.arange(60 * SFREQ) / SFREQ
    tones = 50 * np.sin(2 * np.pi * 3.1 * times) + 20 * np.sin(2 * np.pi * 7 * times)
    assert find_duplicates([opened(tones + noise(60, seed) / 20) for seed in range(8)]) == {}


@pytest.mark.parametrize("eeg_gain", [0, 0.2], ids=["before the EEG", "over the EEG"])
def test_a_shared_calibration_signal_is_no_copy(eeg_gain):
    clips = [noise(20 + seed / 4, seed) for seed in range(40)]
    for clip in clips:
        clip[:, : 12 * SFREQ] *= eeg_gain
        clip[:, : 12 * SFREQ] += 500 * np.sign(np.sin(np.arange(12 * SFREQ) / 5))
    assert find_duplicates([opened(clip) for clip in [*clips, clips[17]]]) == {40: 17}
