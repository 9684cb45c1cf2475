"""Feature stages and classifiers that are not eegclf's."""

import numpy as np
import pytest
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from tslearn.neighbors import KNeighborsTimeSeriesClassifier
from tslearn.preprocessing import TimeSeriesScalerMeanVariance
from tslearn.svm import TimeSeriesSVC

import eegclf
from eegclf.classifiers import KNNClassifier
from eegclf.features import BandEnergies, BandTrajectories, FeatureStage, Waveform
from eegclf.models import PRESETS, Model, preset
from eegclf.recordings import PAIRS, open_recording
from eegclf.windows import read_windows
from tests.models.synthetic import FOCUS, SFREQ, as_windows, eeg, write_edf

LABELS = np.repeat([0, 1], [8, 4])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two patients of 12 windows, of which the last four are seizure."""
    folder = tmp_path_factory.mktemp("eeg")
    for seed, name in enumerate("ab"):
        write_edf(folder / f"{name}.edf", eeg(120, [(80, 120)], seed=seed))
    (folder / "labels.csv").write_text("file,patient,onset,duration\na.edf,a,80,40\nb.edf,b,80,40")
    return folder


def windows_of(folder, name):
    return read_windows(open_recording(folder / f"{name}.edf"))


class Travel(FeatureStage):
    """Its `__init__` leaves out `sfreq` and `ch_names`, and it works in place."""

    def __init__(self, only=None):
        self.only = only

    def compute(self, X, sfreq, ch_names):
        X *= sfreq
        kept = [at for at, name in enumerate(ch_names) if self.only in (None, name)]
        return np.log(np.abs(np.diff(X[:, kept])).mean(axis=-1))

    def feature_names(self, ch_names):
        return [f"{name} travel" for name in ch_names if self.only in (None, name)]


@pytest.mark.parametrize(
    "stage", [Travel("T7-P7"), make_union(Travel("T7-P7")), make_pipeline(Travel("T7-P7"))], ids=str
)
def test_an_own_stage_is_told_the_rate_and_the_channels(folder, stage):
    model = Model("mine", stage, LogisticRegression())
    found = eegclf.train(folder, model, patients=["a"], jobs=1).detect(folder / "b.edf")
    a, b = (windows_of(folder, name)[:, [PAIRS.index("T7-P7")]] for name in "ab")
    a, b = (np.log(SFREQ * np.abs(np.diff(X)).mean(axis=-1)) for X in (a, b))
    expected = LogisticRegression().fit(a, LABELS).decision_function(b)
    np.testing.assert_allclose(found.windows["score"], expected, atol=1e-3)


def test_an_own_stages_names_place_the_evidence(folder):
    detector = eegclf.train(folder, Model("mine", Travel(), KNNClassifier(3)), jobs=1)
    assert set(detector.detect(folder / "b.edf").alarms["channels"][0]) == set(FOCUS)


@pytest.mark.parametrize(
    ("compute", "message"),
    [
        (lambda X: X.std(axis=(1, 2)), r"Faulty\.compute gives shape"),
        (lambda X: X.std(axis=2) - X.std(axis=(0, 2)), "own samples alone"),
    ],
)
def test_an_own_stage_that_breaks_the_rules_is_refused(folder, compute, message):
    class Faulty(FeatureStage):
        def compute(self, X, sfreq, ch_names):
            return compute(X)

    with pytest.raises(eegclf.InputError, match=message):
        eegclf.train(folder, Model("mine", Faulty(), LogisticRegression()), jobs=1)


def time_first(X):
    return X.swapaxes(1, 2)


def unchanged(X):
    return X


def tangent_space():
    return make_pipeline(Covariances("oas"), TangentSpace(), LogisticRegression())


class LoudestSeries(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.level_ = X.mean(axis=2).max(axis=1).mean()
        return self

    def decision_function(self, X):
        return X.mean(axis=2).max(axis=1) - self.level_

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


SERIES = {
    # Its DTW takes seconds to compile. The SVM's kernel shows the order of the axes as well.
    "tslearn-knn": (
        BandTrajectories(),
        KNeighborsTimeSeriesClassifier(9, "distance", metric="euclidean"),
        time_first,
    ),
    "tslearn-svm": (BandTrajectories(), TimeSeriesSVC(gamma=400.0, random_state=0), time_first),
    "pyriemann": (Waveform(), tangent_space(), unchanged),
    "search": (
        Waveform(),
        GridSearchCV(tangent_space(), {"logisticregression__C": [1, 2]}, cv=2),
        unchanged,
    ),
    "tagged": (BandTrajectories(), LoudestSeries(), unchanged),
}


@pytest.mark.parametrize("name", SERIES)
def test_a_classifier_of_series_scores_as_it_does_by_hand_in_its_own_order(folder, name):
    stage, classifier, arrange = SERIES[name]
    detector = eegclf.train(folder, Model(name, stage, classifier), patients=["a"], jobs=1)
    stage = clone(stage).set_params(sfreq=SFREQ)
    a, b = (arrange(stage.transform(windows_of(folder, one))).astype(float) for one in "ab")
    fitted = clone(classifier).fit(a, LABELS)
    if hasattr(fitted, "decision_function"):
        expected = fitted.decision_function(b)
    else:
        expected = 2 * fitted.predict_proba(b)[:, 1] - 1
    assert expected[LABELS == 1].min() > expected[LABELS == 0].max()
    scores = detector.detect(folder / "b.edf").windows["score"]
    np.testing.assert_allclose(scores, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("last", "arrange"),
    [
        (KNNClassifier(3, metric="dtw"), unchanged),
        (LogisticRegression(), lambda X: X.reshape(12, -1)),
    ],
    ids=["ours", "rows"],
)
def test_each_step_of_a_mixed_pipeline_gets_its_own_order(folder, last, arrange):
    model = Model("mixed", BandTrajectories(), make_pipeline(TimeSeriesScalerMeanVariance(), last))
    detector = eegclf.train(folder, model, patients=["a"], jobs=1)
    a, b = (BandTrajectories(sfreq=SFREQ).transform(windows_of(folder, one)) for one in "ab")
    a, b = (arrange((X - X.mean(2, keepdims=True)) / X.std(2, keepdims=True)) for X in (a, b))
    expected = clone(last).fit(a, LABELS).decision_function(b)
    np.testing.assert_allclose(
        detector.detect(folder / "b.edf").windows["score"], expected, atol=1e-2
    )


def test_a_classifier_of_series_is_tuned_on_series(folder):
    model = Model("riemann", Waveform(), tangent_space(), grid={"C": [0.5, 2.0]})
    assert eegclf.train(folder, model, jobs=1).classifier[-1].C in (0.5, 2.0)


@pytest.mark.parametrize(
    "model",
    [
        *(preset(name) for name in PRESETS if "waveform" not in name),
        Model("own", Travel(), make_pipeline(StandardScaler(), LogisticRegression())),
        Model("union", make_union(Travel(), BandEnergies()), LogisticRegression()),
        Model("flat", BandTrajectories(), LogisticRegression()),
    ],
    ids=lambda model: model.name,
)
def test_a_models_pipeline_is_fitted_on_windows_and_survives_cloning(model):
    train, test = (as_windows(eeg(160, [(80, 160)], seed=seed)) for seed in (0, 1))
    y, before = np.repeat([0, 1], 8), repr(model)
    scores = clone(model.to_pipeline(sfreq=SFREQ)).fit(train, y).decision_function(test)
    assert np.median(scores[8:]) > np.median(scores[:8])
    assert repr(model) == before
