import tracemalloc

import edfio
import mne
import numpy as np
import pandas as pd
import pytest
from scipy import signal
from sklearn.metrics import roc_auc_score

from eegclf.datasets import load_cohort, simulate
from eegclf.datasets._simulator._patient import distances, draw_patient
from eegclf.datasets._simulator._session import Session, draw_session, render
from eegclf.datasets._simulator._waveforms import background, seizure
from eegclf.errors import InputError
from eegclf.windows import label_windows, read_windows, window_starts


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("simulated"), patients=3, hours=0.2, sfreq=128)


@pytest.fixture(scope="module")
def cohort(folder):
    return load_cohort(folder).for_training()


def patient(seed=0):
    return draw_patient(0, np.random.default_rng(seed))


def test_the_files_read_as_a_marked_cohort_of_18_pairs(cohort):
    assert [entry.file for entry in cohort.entries] == [
        f"sim0{p}/sim0{p}_0{s}.edf" for p in (1, 2, 3) for s in (1, 2, 3)
    ]
    assert all(entry.recording.simulated for entry in cohort.entries)
    assert {entry.recording.segments for entry in cohort.entries} == {((0, 240),)}
    assert len(cohort.pairs) == 18


def test_a_short_run_has_a_seizure_in_each_of_three_sessions_beyond_the_guard(cohort):
    assert [len(entry.seizures) for entry in cohort.entries] == [1] * 9
    first, second, third = (entry.start.timestamp() for entry in cohort.entries[:3])
    assert min(second - first, third - second) > 240 + 300


def test_edfio_and_mne_both_read_continuous_edf_plus(folder):
    path = folder / "sim01/sim01_01.edf"
    edf, raw = edfio.read_edf(path), mne.io.read_raw_edf(path, verbose="warning")
    assert (edf.reserved, edf.is_continuous, edf.duration, edf.num_signals) == (
        "EDF+C",
        True,
        240,
        19,
    )
    np.testing.assert_allclose(raw.get_data()[0] * 1e6, edf.signals[0].data, atol=1e-6)


def test_amplitude_alone_finds_seizures_but_makes_errors(cohort):
    labels, amplitudes = [], []
    for entry in cohort.entries:
        starts = window_starts(entry.recording.segments)
        labels.extend(label_windows(starts, entry.seizures))
        amplitudes.extend(read_windows(entry.recording, starts).std(axis=2).mean(axis=1))
    assert 0.65 < roc_auc_score(labels, amplitudes) < 0.97


def test_the_same_seed_gives_the_same_bytes_however_many_patients(folder, tmp_path):
    name = "sim01/sim01_02.edf"
    for seed in (0, 1):
        again = simulate(tmp_path / str(seed), patients=1, hours=0.2, sfreq=128, seed=seed)
        assert ((again / name).read_bytes() == (folder / name).read_bytes()) == (seed == 0)


def test_a_patient_is_the_same_whatever_the_hours(tmp_path, monkeypatch):
    drawn = []

    def watched(*arguments):
        drawn.append(draw_patient(*arguments))
        return drawn[-1]

    monkeypatch.setattr("eegclf.datasets._simulator._patient.draw_patient", watched)
    simulate(tmp_path / "a", patients=2, hours=0.025, sfreq=64)
    simulate(tmp_path / "b", patients=2, hours=0.1, session_hours=0.025, sfreq=64)
    assert drawn[:2] == drawn[2:]
    assert drawn[0].focus != drawn[1].focus


def test_seizures_are_rare_on_a_long_run(tmp_path, monkeypatch):
    monkeypatch.setattr("eegclf.datasets._simulator._edf.write_edf", lambda *args, **options: None)
    labels = pd.read_csv(simulate(tmp_path, patients=1, hours=40, sfreq=64) / "labels.csv")
    assert labels["file"].nunique() == 40
    assert 0.002 < labels["duration"].sum() / (40 * 3600) < 0.01


def test_a_rate_of_zero_gives_files_that_are_declared_seizure_free(tmp_path):
    simulate(tmp_path, patients=1, hours=0.025, seizures_per_hour=0)
    assert [entry.seizures for entry in load_cohort(tmp_path).entries] == [()] * 3


def test_a_long_file_is_never_held_in_memory(tmp_path):
    tracemalloc.start()
    simulate(tmp_path, patients=1, hours=1, session_hours=1, sfreq=64, seizures_per_hour=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / "sim01/sim01_01.edf").stat().st_size


@pytest.mark.parametrize("sfreq", [200, 512])
def test_the_background_falls_as_one_over_f_with_alpha_and_mains_at_any_rate(sfreq):
    person = patient()
    awake_s = 60 * int(person.sleep_depth(60.0 * np.arange(1440)).argmin())
    eeg = np.hstack(list(background(person, awake_s, 60, sfreq, np.random.default_rng(0))))
    hertz, power = signal.welch(eeg[-1], sfreq, nperseg=sfreq)
    at = dict(zip(hertz.round(), power, strict=True))
    assert at[2] > 10 * at[30]
    assert 0.1 < at[30] < 1.5
    assert at[round(person.alpha_hz)] > 2 * at[6]
    assert at[person.mains_hz] > 3 * at[45]


@pytest.mark.parametrize("seed", range(3))
def test_a_seizure_starts_at_the_focus_slows_down_and_spreads(seed):
    person, times = patient(seed), np.arange(60 * 128) / 128
    wave = seizure(person, times, 128, np.random.default_rng(seed))
    hertz, early = signal.welch(wave[:, : 8 * 128], 128)
    late = signal.welch(wave[:, -12 * 128 :], 128)[1]
    focus = distances(person.focus).argmin()
    assert early.sum(axis=1).argmax() == focus
    assert hertz[early[focus].argmax()] > hertz[late[focus].argmax()]
    assert early[focus].sum() / early.sum() > late[focus].sum() / late.sum()


def test_a_disconnection_is_flat_for_exactly_its_time():
    session = Session(since_s=0, seconds=130, seizures=(), disconnections=((50, 125),))
    eeg = np.hstack(list(render(patient(), session, 64, np.random.default_rng(0))))
    assert list(np.flatnonzero(~eeg.any(axis=0))) == list(range(50 * 64, 125 * 64))


def test_a_disconnection_never_hides_a_seizure():
    session = draw_session(patient(), 0, 400 * 3600, 2000, np.random.default_rng(0))
    assert len(session.disconnections) > 10
    assert not any(a < d and c < b for a, b in session.seizures for c, d in session.disconnections)


def test_a_folder_that_is_not_empty_is_left_alone(tmp_path):
    (tmp_path / "labels.csv").write_text("mine")
    with pytest.raises(InputError, match="is not empty"):
        simulate(tmp_path, patients=1, hours=0.1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    "wrong",
    [
        {"patients": 0},
        {"hours": 0},
        {"hours": float("nan")},
        {"hours": "1"},
        {"patients": 1.5},
        {"seizures_per_hour": -1},
        {"seed": -1},
        {"sfreq": 10},
        {"session_hours": 0},
        {"seizures_per_hour": 1000},
        {"patients": 9999, "hours": 10_000},
    ],
)
def test_an_impossible_request_is_refused_before_anything_is_written(tmp_path, wrong):
    with pytest.raises(InputError):
        simulate(tmp_path / "out", **{"patients": 1, "hours": 1} | wrong)
    assert not (tmp_path / "out").exists()
