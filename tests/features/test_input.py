import mne
import numpy as np
import pytest
from sklearn import config_context
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union

from eegclf.classifiers import KNNClassifier
from eegclf.errors import InputError, SuspiciousInputWarning
from eegclf.features import (
    Asymmetry,
    BandEnergies,
    BandTrajectories,
    ChannelFeatures,
    PooledFeatures,
    StackedEnergies,
    Symbols,
    Waveform,
)
from eegclf.features._base import apply_stage
from eegclf.recordings import PAIRS
from tests.features.signals import background, sine

EEG = background(sfreq=200, seconds=4, windows=12, channels=3)
NAMES = ["C3", "C4", "Oz"]


def epochs(microvolts=EEG, names=NAMES, kinds="eeg"):
    return mne.EpochsArray(microvolts * 1e-6, mne.create_info(names, 200, kinds), verbose="error")


def test_epochs_bring_their_own_unit_rate_and_names():
    stage = BandEnergies(sfreq=256).fit(epochs())
    expected = BandEnergies(sfreq=200).transform(EEG)
    np.testing.assert_allclose(stage.transform(epochs()), expected, atol=1e-5)
    assert stage.get_feature_names_out()[8] == "C4 0.5-3.56Hz"


def test_only_the_eeg_channels_of_epochs_are_used():
    stage = ChannelFeatures(["power"]).fit(epochs(kinds=["eeg", "ecg", "stim"]))
    assert list(stage.get_feature_names_out()) == ["C3 power"]


def marked_bad(*names):
    marked = epochs()
    marked.info["bads"] = list(names)
    return marked


def test_channels_marked_bad_are_left_out_as_mne_leaves_them_out():
    good = marked_bad("C4").pick("eeg", exclude="bads")
    stage = BandEnergies().fit(good)
    np.testing.assert_array_equal(stage.transform(marked_bad("C4")), stage.transform(good))
    assert stage.ch_names_ == ("C3", "Oz")


def test_an_unnamed_array_is_not_taken_for_the_first_pairs_of_the_montage():
    with pytest.raises(InputError, match="10-20 names"):
        Asymmetry(sfreq=256).transform(background(channels=14))


@pytest.mark.parametrize("kind", [BandTrajectories, Waveform])
def test_series_stay_arrays_when_scikit_learn_is_set_to_give_data_frames(kind):
    with config_context(transform_output="pandas"):
        assert kind().fit_transform(epochs()).ndim == 3


@pytest.mark.parametrize(
    ("stage", "words"),
    [
        (BandEnergies(edges=3), "edges must be"),
        (BandTrajectories(edges=[1, "4"]), "edges must be"),
        (StackedEnergies(n_epochs=2.5), "n_epochs must be"),
        (StackedEnergies(epoch="2"), "epoch must be"),
        (Waveform(rate="64"), "rate must be"),
        (Waveform(high=40), "high <= rate / 2"),
        (Symbols(alphabet_size=2.5), "alphabet_size must be"),
        (ChannelFeatures(["line-length"]), "Did you mean 'line_length'"),
        (ChannelFeatures(3), "Unknown feature"),
        (PooledFeatures(quantiles=[]), "quantiles must be"),
        (PooledFeatures(quantiles=["median"]), "quantiles must be"),
    ],
    ids=str,
)
def test_a_wrong_setting_is_named_with_or_without_data(stage, words):
    with pytest.raises(InputError, match=words):
        stage._check_settings()
    for method in (stage.fit, stage.transform):
        with pytest.raises(InputError, match=words):
            method(epochs())


@pytest.mark.parametrize("loaded", [True, False])
def test_grid_search_runs_over_epochs(loaded):
    labels = np.arange(12) % 2
    made = epochs(EEG + labels[:, None, None] * sine(5, 100, sfreq=200, seconds=4))
    raw = mne.io.RawArray(np.hstack(made.get_data()), made.info, verbose="error")
    with mne.use_log_level("error"):
        X = mne.make_fixed_length_epochs(raw, 4, preload=loaded).drop_bad()
    pipeline = make_pipeline(BandTrajectories(), KNNClassifier(1, metric="dtw"))
    grid = {"knnclassifier__radius": [0, 2]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, labels)
    assert search.best_score_ == 1


def test_pandas_output_carries_the_names():
    stage = ChannelFeatures(["kurtosis"]).set_output(transform="pandas")
    assert list(stage.fit_transform(epochs())) == [f"{name} kurtosis" for name in NAMES]


def test_channels_in_another_order_than_at_fit_are_refused_unless_pooled():
    swapped = epochs(EEG[:, ::-1], NAMES[::-1])
    with pytest.raises(InputError, match="same order"):
        BandEnergies().fit(epochs()).transform(swapped)
    pooled = PooledFeatures().fit(epochs())
    np.testing.assert_allclose(pooled.transform(swapped), pooled.transform(epochs()), atol=1e-5)


def test_an_array_in_volts_is_pointed_out():
    with pytest.warns(SuspiciousInputWarning, match="look like volts"):
        BandEnergies(sfreq=200).transform(EEG * 1e-6)


def test_epochs_in_microvolts_are_pointed_out():
    with pytest.warns(SuspiciousInputWarning, match="look like µV"):
        BandEnergies().transform(epochs(EEG * 1e6))


def test_channels_on_the_first_axis_are_pointed_out():
    with pytest.warns(SuspiciousInputWarning, match="swapaxes"):
        BandEnergies(sfreq=200).transform(np.zeros((18, 40, 400)))


@pytest.mark.parametrize("level", [0, 1e-4, 300])
def test_flat_windows_are_not_taken_for_volts(level):
    output = BandEnergies(edges=(1, 11), sfreq=200).transform(np.full((2, 3, 400), level))
    np.testing.assert_allclose(output, np.log10(10 * 0.01), atol=1e-4)


@pytest.mark.parametrize(
    ("X", "settings", "words"),
    [
        (EEG, {"sfreq": None}, "sampling rate"),
        (EEG, {"sfreq": -1}, "sampling rate"),
        (EEG.swapaxes(1, 2), {}, "swapaxes"),
        (EEG.swapaxes(0, 1), {"ch_names": NAMES}, "12 channels"),
        (EEG[0], {}, "newaxis"),
        (EEG + 0j, {}, "complex"),
        ([EEG[0], EEG[0, :2]], {}, "differ in shape"),
        ([epochs(), epochs(names=list("abc"))], {}, "differ in rate, length or channels"),
        ([epochs(), marked_bad("Oz")], {}, "marked bad"),
        (epochs(kinds="misc"), {}, "no EEG channel"),
        (marked_bad(*NAMES), {}, "no EEG channel"),
        (mne.io.RawArray(EEG[0], epochs().info, verbose="error"), {}, "make_fixed_length_epochs"),
        (EEG, {"ch_names": "abc"}, "list of names"),
        (EEG, {"edges": (4, 1)}, "rising"),
        (EEG, {"edges": (1, 120)}, "nothing above 100 Hz"),
    ],
)
def test_unusable_input_is_refused_with_its_cause(X, settings, words):
    with pytest.raises(InputError, match=words):
        BandEnergies(**{"sfreq": 200, **settings}).transform(X)


def test_apply_stage_reaches_the_stages_inside_a_union():
    union = make_union(BandEnergies(), PooledFeatures(["power"]))
    output = apply_stage(union, EEG, sfreq=200, ch_names=PAIRS[:3])
    np.testing.assert_array_equal(output[:, :24], BandEnergies(sfreq=200).transform(EEG))
    assert output.shape == (12, 24 + 3)
