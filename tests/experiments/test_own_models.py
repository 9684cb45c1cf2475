"""Models that users put together from their own stages."""

from dataclasses import replace

import edfio
import numpy as np
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import eegclf
from eegclf.errors import ModelError
from eegclf.experiments import run_study
from eegclf.features import BandEnergies
from eegclf.models import Model, preset
from eegclf.recordings import PAIRS


def own(function):
    return Model("own", FunctionTransformer(function), LogisticRegression())


def log_sd(X):
    return np.log1p(X.std(axis=-1))


def experiment(data, *models, **settings):
    return eegclf.Experiment(data=data, models=models, cv="cross-patient", **settings)


@pytest.fixture(scope="module")
def sines(tmp_path_factory):
    """Two patients with 10 windows each. A user's stage reads them afresh in every run."""
    return sine_cohort(tmp_path_factory.mktemp("sines"), 128, 128)


def test_a_grid_from_python_takes_short_names_and_arrays(simulated_eeg):
    model = replace(preset("svm-rbf"), grid={"C": np.array([0.5, 2.0])})
    folds = eegclf.run(experiment(simulated_eeg, model), jobs=1).folds
    assert len(folds) == 3
    assert set(folds["parameters"]) <= {"C=0.5", "C=2.0"}
    with pytest.raises(eegclf.InputError, match="Did you mean 'gamma'"):
        experiment(simulated_eeg, replace(model, grid={"gama": [1]}))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda X: log_sd(X) - log_sd(X).mean(axis=0), "own samples alone"),
        (lambda X: log_sd(X).T, "a row of features for each window"),
        (lambda X: log_sd(X).mean(axis=1), "a row of features for each window"),
    ],
)
def test_a_stage_that_mixes_windows_is_refused(sines, function, message):
    with pytest.raises(eegclf.InputError, match=message):
        eegclf.run(experiment(sines, own(function)), jobs=1)


def fails_on_whole_files(X):
    """A stage is first tried on only a few windows, and this one passes it."""
    if X.shape[2] == 1280 and len(X) == 10:
        raise RuntimeError("too many")
    return log_sd(X)


def test_a_stage_that_fails_on_a_file_costs_no_other_model(sines):
    results = eegclf.run(experiment(sines, own(fails_on_whole_files), "svm-rbf"), jobs=1)
    assert list(results.summary["model"]) == ["svm-rbf"]
    assert {failure.message for failure in results.provenance.failures} == {
        "RuntimeError: too many"
    }


def test_an_arm_in_which_every_model_fails_costs_no_other_arm(sines, tmp_path):
    study = experiment(sines, own(fails_on_whole_files), window=[10, 20])
    with pytest.raises(ModelError, match=r"(?s)window-10: .*too many.*Finished: window-20"):
        run_study(study, out=tmp_path, jobs=1)
    assert "window-20" in (tmp_path / "study.csv").read_text()


def test_a_model_that_cannot_be_explained_keeps_its_results(tmp_path, monkeypatch):
    monkeypatch.setattr("eegclf.experiments._shown.explain", lambda *_, **__: 1 / 0)
    data, out = sine_cohort(tmp_path / "eeg", 128, 128), tmp_path / "out"
    results = eegclf.run(experiment(data, own(log_sd)), out=out, jobs=1)
    assert len(results.predictions) == 20
    assert "The alarms of own are not explained" in (out / "report.html").read_text()


NOTEBOOK_CELL = """
import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

def spread(X):
    return X[:, :CHANNELS].std(axis=-1)

class Mine(TransformerMixin, BaseEstimator):
    def transform(self, X):
        return np.log1p(spread(X))

CHANNELS = 18
"""


@pytest.mark.parametrize("edit", [("= 18", "= 2"), (".std(", ".max("), ("log1p", "sqrt")])
def test_an_edited_stage_is_never_served_old_results(sines, tmp_path, monkeypatch, edit):
    def scores(source, out):
        names = {"__name__": "__main__"}
        exec(source, names)
        model = Model("mine", names["Mine"](), preset("svm-rbf").classifier)
        return eegclf.run(experiment(sines, model), out=out, jobs=1).predictions["score"]

    before = scores(NOTEBOOK_CELL, tmp_path / "out")
    after = scores(NOTEBOOK_CELL.replace(*edit), tmp_path / "out")
    monkeypatch.setenv("EEGCLF_CACHE", str(tmp_path / "empty"))
    np.testing.assert_array_equal(after, scores(NOTEBOOK_CELL.replace(*edit), None))
    assert not np.allclose(before, after)


def test_two_stages_of_one_name_in_one_run_get_their_own_features(sines):
    def on_channel(channel):
        return replace(own(lambda X: log_sd(X[:, [channel]])), name=f"channel {channel}")

    results = eegclf.run(experiment(sines, on_channel(0), on_channel(9)), jobs=1)
    first, second = results.predictions["score"].to_numpy().reshape(2, -1)
    assert not np.allclose(first, second)


def test_a_stage_that_works_in_place_spoils_no_other_model(sines, tmp_path, monkeypatch):
    def wiping(X):
        features, X[:] = log_sd(X), 0
        return features

    alone = eegclf.run(experiment(sines, "svm-rbf"), jobs=1).predictions
    monkeypatch.setenv("EEGCLF_CACHE", str(tmp_path))
    both = eegclf.run(experiment(sines, own(wiping), "svm-rbf"), jobs=1).predictions
    np.testing.assert_array_equal(both.query("model == 'svm-rbf'")["score"], alone["score"])


def test_other_code_under_the_same_name_does_not_replace_results(sines, tmp_path):
    eegclf.run(experiment(sines, own(log_sd)), out=tmp_path, jobs=1)
    with pytest.raises(eegclf.InputError, match="other parameters or code"):
        eegclf.run(experiment(sines, own(lambda X: X.std(-1))), out=tmp_path, jobs=1)


def write_sines(path, sfreq, seed):
    """100 s of the same signal at any rate, with a seizure from 20 to 70 s."""
    rng, times = np.random.default_rng(seed), np.arange(100 * sfreq) / sfreq
    gain = np.where((times >= 20) & (times < 70), 60, 20)
    waves = np.sin(2 * np.pi * rng.uniform(2, 12, (len(PAIRS), 3, 1)) * times).sum(axis=1) * gain
    signals = [
        edfio.EdfSignal(row, sfreq, label=pair, physical_dimension="uV")
        for pair, row in zip(PAIRS, waves, strict=True)
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    edfio.Edf(signals, annotations=[edfio.EdfAnnotation(20, 50, "seizure")]).write(path)
    return path


def sine_cohort(folder, *rates):
    for seed, sfreq in enumerate(rates):
        write_sines(folder / f"p{seed}/night.edf", sfreq, seed)
    return folder


def line_length(X):
    """For each sample, so it halves when the rate doubles."""
    return np.log(np.abs(np.diff(X)).mean(axis=-1))


@pytest.mark.parametrize("sfreq", [100, 250, 512])
def test_a_users_stage_scores_a_recording_at_the_rate_that_it_was_trained_at(tmp_path, sfreq):
    detector = eegclf.train(sine_cohort(tmp_path / "eeg", 128, 128), own(line_length), jobs=1)
    same, other = (write_sines(tmp_path / f"{rate}.edf", rate, 9) for rate in (128, sfreq))
    expected, found = detector.detect(same), detector.detect(other)
    np.testing.assert_allclose(found.windows["score"], expected.windows["score"], atol=0.05)
    assert detector.explain(other, 30).score == pytest.approx(found.windows["score"][3], abs=1e-4)
    assert any("Resampled to 128 Hz" in note for note in found.notes)


def test_a_users_stage_sees_a_cohort_of_several_rates_at_the_lowest(tmp_path):
    plain, mixed = (
        eegclf.run(
            experiment(sine_cohort(tmp_path / name, *rates), own(line_length)),
            out=tmp_path / f"{name}-out",
            jobs=1,
        )
        for name, rates in (("plain", (128, 128, 128)), ("mixed", (256, 128, 500)))
    )
    np.testing.assert_allclose(mixed.predictions["score"], plain.predictions["score"], atol=0.05)
    assert "resampled to 128 Hz" in mixed.provenance.notes[-1]
    assert mixed.examples
    for example in mixed.examples:
        assert example.explanation.score == pytest.approx(example.score, abs=1e-4)
    assert eegclf.train(tmp_path / "mixed", own(line_length), jobs=1).sfreq == 128
    assert eegclf.train(tmp_path / "mixed", "svm-rbf", jobs=1).sfreq is None


class Rated(TransformerMixin, BaseEstimator):
    def __init__(self, sfreq=256.0):
        self.sfreq = sfreq

    def transform(self, X):
        return line_length(X) + np.log(self.sfreq)


class Forgetful(Rated):
    def __init__(self, power=1):
        self.exponent = power


def test_a_class_that_does_not_keep_its_parameters_is_told_how_to():
    with pytest.raises(eegclf.InputError, match=r"Forgetful.*attribute of the same name"):
        experiment("eeg", {"preset": "svm-rbf", "features": f"{__name__}.Forgetful"})


def with_stage(stage):
    return Model("mine", stage, LogisticRegression())


@pytest.mark.parametrize(
    ("stage", "setting"),
    [
        (BandEnergies(ch_names=PAIRS[:4]), "ch_names"),
        (BandEnergies(ch_names=PAIRS[::-1]), "ch_names"),
        (BandEnergies(sfreq=64), "sfreq"),
        (make_pipeline(BandEnergies(sfreq=64), FunctionTransformer()), "bandenergies__sfreq"),
        (Rated(sfreq=64), "sfreq"),
    ],
)
def test_a_setting_that_the_data_would_override_is_refused(tmp_path, stage, setting):
    data, model = sine_cohort(tmp_path, 128, 128), with_stage(stage)
    X = np.random.default_rng(0).normal(0, 20, (4, 18, 128))
    for work in (
        lambda: eegclf.run(experiment(data, model), jobs=1),
        lambda: eegclf.train(data, model, jobs=1),
        lambda: eegclf.evaluate(
            X, [0, 1, 0, 1], sfreq=128, patients=[*"aabb"], models=model, jobs=1
        ),
    ):
        with pytest.raises(eegclf.InputError, match=rf"features\.{setting} is .*no effect"):
            work()


@pytest.mark.parametrize("stage", [BandEnergies(sfreq=128, ch_names=list(PAIRS)), Rated()])
def test_a_setting_that_equals_the_datas_or_is_its_classs_default_is_taken(tmp_path, stage):
    detector = eegclf.train(sine_cohort(tmp_path, 128), with_stage(stage), jobs=1)
    assert len(detector.training) == 10


def test_a_model_file_keeps_the_rate_that_windows_are_resampled_to(tmp_path):
    detector = eegclf.train(sine_cohort(tmp_path / "eeg", 128), "svm-rbf", jobs=1)
    for sfreq in (None, 200.0):
        replace(detector, sfreq=sfreq).save(tmp_path / "model.eegclf")
        assert eegclf.Detector.load(tmp_path / "model.eegclf").sfreq == sfreq
