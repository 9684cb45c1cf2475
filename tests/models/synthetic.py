"""Noise with a rhythm in known channels at known times, and detectors trained on it."""

from copy import deepcopy
from functools import cache

import edfio
import numpy as np
import pandas as pd
from sklearn.base import clone

from eegclf.detector._profile import SignalProfile
from eegclf.evaluation import AlarmRule
from eegclf.features._base import apply_stage
from eegclf.models import Detector, preset
from eegclf.recordings import PAIRS
from eegclf.windows._usability import window_spectra

SFREQ = 128
FOCUS = ("F7-T7", "T7-P7", "P7-O1")

bundled = cache(Detector.bundled)


def eeg(seconds, seizures=(), *, sfreq=SFREQ, seed=0):
    """µV, (18, times): 1/f noise up to 60 Hz, and in seizures a sawtooth of 4.5-5.5 Hz on FOCUS."""
    random, n_times = np.random.default_rng(seed), round(seconds * sfreq)
    hertz = np.fft.rfftfreq(n_times, 1 / sfreq)
    spectrum = np.fft.rfft(random.normal(size=(len(PAIRS), n_times))) * (hertz < 60)
    signal = 25 * np.sqrt(sfreq / 2) * np.fft.irfft(spectrum / np.maximum(hertz, 1), n_times)
    times = np.arange(n_times) / sfreq
    # A wave that never changed would be a machine's.
    sawtooth = 300 * ((5 * times + 0.8 * np.sin(np.pi * times / 5)) % 1 - 0.5)
    for onset, end in seizures:
        during = (times >= onset) & (times < end)
        signal[[PAIRS.index(pair) for pair in FOCUS]] += during * sawtooth
    return signal.astype(np.float32)


def write_edf(path, signal, *, sfreq=SFREQ, without=()):
    path.parent.mkdir(parents=True, exist_ok=True)
    limit = max(1000.0, float(np.ceil(np.abs(signal).max())))
    signals = [
        edfio.EdfSignal(
            trace.astype(float),
            sfreq,
            label=pair,
            physical_dimension="uV",
            physical_range=(-limit, limit),
        )
        for pair, trace in zip(PAIRS, signal, strict=True)
        if pair not in without
    ]
    edfio.Edf(signals).write(path)
    return path


def as_windows(signal):
    return signal.reshape(len(PAIRS), -1, 10 * SFREQ).swapaxes(0, 1)


@cache
def training_data():
    """30 windows, of which the last 10 are seizure, and their table."""
    starts = np.arange(30) * 10.0
    table = pd.DataFrame({"patient": "007", "file": "a.edf", "start": starts})
    return as_windows(eeg(300, [(200, 300)])), table.assign(label=(starts >= 200).astype(int))


def profile_of(blocks):
    """The signal profile of blocks of windows, each with its rate."""
    return SignalProfile.from_spectra([window_spectra(*block) for block in blocks])


def fitted(model):
    windows, table = training_data()
    features = apply_stage(model.features, windows, sfreq=SFREQ, ch_names=PAIRS)
    classifier = clone(model.classifier).fit(features, table["label"].to_numpy())
    return model, classifier, table, profile_of([(windows[:20], SFREQ)])


@cache
def fitted_preset(name):
    return fitted(preset(name))


def trained(model, **fields):
    parts = deepcopy(fitted_preset(model)) if isinstance(model, str) else fitted(model)
    model, classifier, table, profile = parts
    fields = {"window": 10.0, "step": 10.0, "rule": AlarmRule(), "profile": profile} | fields
    return Detector(model, classifier, PAIRS, training=table, **fields)
