"""How a signal is cut, into files or chunks, changes none of its windows and alarms."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.signal import resample_poly

import eegclf
from eegclf.evaluation import AlarmRule
from eegclf.models import read_detections
from eegclf.recordings import PAIRS
from tests.models.synthetic import eeg
from tests.stays.ward import (
    ADMITTED,
    assert_same,
    detector,
    of_one,
    on_one_clock,
    stored,
    write,
    write_cut,
)


def draw_pieces(random, rates):
    """Pieces of (start, rate, signal), with seizures at their edges, unusable time, and gaps."""
    pieces, at = [], 0
    for number in range(3):
        seconds, sfreq = int(random.integers(70, 200)), int(random.choice(rates))
        onset = int(random.integers(0, seconds))
        seizures = [(onset, onset + 30), (seconds - 15, seconds), (0, 15 * (number % 2))]
        signal = eeg(seconds, seizures, sfreq=sfreq, seed=int(random.integers(1000)))
        if random.random() < 0.5:
            off = int(random.integers(0, seconds)) * sfreq
            signal[:, off : off + 70 * sfreq] = 0
        elif number:
            loud = slice(25 * sfreq, int(random.integers(40, 120)) * sfreq)
            signal[:, loud] = np.clip(signal[:, loud] * 2000, -800, 800)
        pieces.append((at, sfreq, signal))
        at += seconds + int(random.choice([0, 0, 3, 40, 700]))
    return pieces


def detect_cut(folder, pieces, random, model, most_cuts, **options):
    starts = {}
    for at, sfreq, signal in pieces:
        seconds = signal.shape[1] // sfreq
        cuts = set(random.integers(1, seconds - 3, most_cuts).tolist())
        cuts |= {min(cuts) + 1, min(cuts) + 3} if cuts else set()  # Files shorter than a window.
        starts |= write_cut(folder, signal, sorted(cuts), at, sfreq=sfreq, person="p7", **options)
    eegclf.detect(folder, model, out=folder.with_suffix(".found"), jobs=1)
    return on_one_clock(read_detections(folder.with_suffix(".found")), starts)


def pushed(pieces, random, model, tmp_path):
    """In chunks from no sample to a minute, with the stream saved and resumed now and then."""
    sfreq = pieces[0][1]
    stream, opened, end = model.stream(sfreq=sfreq, ch_names=PAIRS, start=ADMITTED), [], 0
    for at, _, signal in pieces:
        opened += stream.gap(at - end)
        sizes = random.choice([0, 1, 7, sfreq, 10 * sfreq + 1, 60 * sfreq], 200)
        edges = np.append(0, np.cumsum(sizes)).clip(max=signal.shape[1])
        for first, stop in pairwise(edges):
            opened += stream.push(stored(signal[:, first:stop]))
            if first < stop and random.random() < 0.2:
                stream.save(tmp_path / "stream")
                stream = model.resume(tmp_path / "stream")
        end = at + signal.shape[1] / sfreq
    return opened, stream.close()


@pytest.mark.parametrize("seed", range(8))
def test_files_and_chunks_give_the_same_windows_and_alarms(seed, tmp_path):
    random = np.random.default_rng(seed)
    model = detector(step=[5.0, 10.0, 2.5, 13.0][seed % 4])
    pieces = draw_pieces(random, [[128, 125, 250][seed % 3]])
    whole = detect_cut(tmp_path / "whole", pieces, random, model, 0)
    assert len(whole[1])
    assert_same(detect_cut(tmp_path / "cut", pieces, random, model, 4), whole)
    opened, detection = pushed(pieces, random, model, tmp_path)
    assert_same(of_one(detection), whole)
    assert [alarm.start for alarm in opened] == sorted(whole[1]["start"])


@pytest.mark.parametrize("seed", range(4))
def test_files_at_mixed_rates_give_the_same_however_they_are_cut(seed, tmp_path):
    """The rate changes from file to file, and two channels have half the rate of the others."""
    random = np.random.default_rng(100 + seed)
    pieces, slow = draw_pieces(random, [128, 200, 256]), ("F7-T7", "Cz-Pz")
    whole = detect_cut(tmp_path / "whole", pieces, random, detector(), 0, slow=slow)
    assert len(whole[1])
    assert_same(detect_cut(tmp_path / "cut", pieces, random, detector(), 4, slow=slow), whole)


def test_saturation_alone_is_the_same_alarm_in_files_and_chunks(tmp_path):
    random, signal = np.random.default_rng(0), eeg(200, [(80, 150)])
    signal[:, 80 * 128 : 150 * 128] = np.clip(signal[:, 80 * 128 : 150 * 128] * 2000, -800, 800)
    model = replace(detector(), rule=AlarmRule(99))
    whole = detect_cut(tmp_path / "whole", [(0, 128, signal)], random, model, 0)
    assert whole[1][["kind", "onset"]].to_numpy().tolist() == [
        ["saturation", pytest.approx(80, abs=1)]
    ]
    assert_same(detect_cut(tmp_path / "cut", [(0, 128, signal)], random, model, 6), whole)
    assert_same(of_one(pushed([(0, 128, signal)], random, model, tmp_path)[1]), whole)


def test_a_change_of_rate_loses_no_window_and_splits_no_alarm(tmp_path):
    slow = eeg(200, [(80, 130)])
    signal = resample_poly(slow, 2, 1, axis=1)
    expected = detector().detect(write(tmp_path / "whole.edf", signal, sfreq=256))
    starts = write_cut(tmp_path / "b", signal[:, : 103 * 256], [], sfreq=256)
    starts |= write_cut(tmp_path / "b", slow[:, 103 * 128 :], [], 103)
    windows, alarms = on_one_clock(eegclf.detect(tmp_path / "b", detector(), jobs=1), starts)
    assert list(windows["start"]) == list(expected.windows["start"])
    np.testing.assert_allclose(windows["score"], expected.windows["score"], atol=0.03)
    assert list(zip(alarms["start"], alarms["end"], strict=True)) == list(expected.events)
