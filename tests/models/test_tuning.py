import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, ParameterGrid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from eegclf.classifiers import KernelSVM, KNNClassifier
from eegclf.distances import pairwise
from eegclf.errors import InputError
from eegclf.training._tuning import grid_aucs, parameter_path, tune

SPLITS = list(KFold(3).split(range(60)))
LABELS = np.arange(60) % 2
NOISY = np.random.default_rng(0).normal(size=(60, 12)) + 0.4 * LABELS[:, None]


def shifted_bumps():
    """One bump or two, anywhere: only warping sees the difference in so few rows."""
    random, X = np.random.default_rng(0), np.zeros((60, 1, 100))
    for row, label in zip(X, LABELS, strict=True):
        row[0, random.choice(np.arange(2, 98, 3), 2, replace=False)] = 1, (-1) ** label
    return X + 0.05 * random.normal(size=X.shape)


@pytest.mark.parametrize(
    ("classifier", "grid"),
    [
        (KernelSVM(gamma=0.1), {"C": [0.1, 10], "width": [0.5, 2]}),
        (KernelSVM("dtw", gamma=0.1), {"radius": [0, 3], "C": [0.1, 10]}),
        (KernelSVM(gamma=0.1), {"kernel": ["rbf", "poly", "dtw"]}),
        (KNNClassifier(metric="dtw"), {"radius": [0, 3], "n_neighbors": [1, 9]}),
        (KNNClassifier(weights="class-distance"), {"metric": ["euclidean", "cosine"]}),
        (LogisticRegression(), {"fit_intercept": [True, False]}),
        (make_pipeline(SelectKBest(k=2), KernelSVM()), {"kernelsvm__C": [0.1, 10]}),
    ],
    ids=str,
)
def test_each_candidate_gets_the_auc_that_grid_search_gives_it(classifier, grid):
    search = GridSearchCV(classifier, grid, scoring="roc_auc", cv=SPLITS, refit=False)
    expected = search.fit(NOISY, LABELS).cv_results_["mean_test_score"]
    found = grid_aucs(classifier, list(ParameterGrid(grid)), NOISY, LABELS, SPLITS)
    np.testing.assert_allclose(found, expected, atol=1e-9)
    assert tune(classifier, grid, NOISY, LABELS, SPLITS) == search.best_params_


def test_a_scaler_in_front_is_applied():
    X = NOISY * np.logspace(-3, 3, 12)
    grid = {"C": [0.1, 10]}
    search = GridSearchCV(SVC(gamma=0.1), grid, scoring="roc_auc", cv=SPLITS)
    search.fit(StandardScaler().fit_transform(X), LABELS)
    pipeline = make_pipeline(StandardScaler(), KernelSVM(gamma=0.1))
    candidates = [{"kernelsvm__C": C} for C in grid["C"]]
    found = grid_aucs(pipeline, candidates, X, LABELS, SPLITS)
    np.testing.assert_allclose(found, search.cv_results_["mean_test_score"], atol=1e-9)


def test_the_radius_that_the_data_needs_is_chosen():
    knn = KNNClassifier(metric="dtw", radius=0)
    assert tune(knn, {"radius": [0, 100]}, shifted_bumps(), LABELS, SPLITS) == {"radius": 100}


@pytest.mark.parametrize(
    ("last", "grid"),
    [
        (KernelSVM("dtw"), {"C": [0.1, 1, 10], "width": [0.5, 1, 2]}),
        (KNNClassifier(metric="dtw"), {"n_neighbors": [1, 3, 7]}),
    ],
    ids=["svm", "knn"],
)
def test_distances_are_computed_once_for_each_radius(last, grid, monkeypatch):
    calls = []

    def counted(X, Y, metric, **settings):
        calls.append((len(X), Y is None or Y is X, settings["radius"]))
        return pairwise(X, Y, metric, **settings)

    monkeypatch.setattr("eegclf.distances.pairwise", counted)
    monkeypatch.setattr("eegclf.distances.nearest", None)
    pipeline = make_pipeline(StandardScaler(), last)
    best = tune(pipeline, {**grid, "radius": [1, 2]}, NOISY, LABELS, SPLITS)
    assert calls == [(60, True, 1), (60, True, 2)]
    assert set(best) <= set(pipeline.get_params())


def test_a_tie_keeps_the_classifiers_own_setting():
    easy = NOISY + 20 * LABELS[:, None]
    assert tune(KernelSVM(C=1), {"C": [0.1, 1, 10]}, easy, LABELS, SPLITS) == {"C": 1}


def test_folds_of_one_class_each_are_judged_together():
    everything = np.arange(60)
    splits = [(np.delete(everything, test), test) for test in everything.reshape(-1, 2, 2).T[:, 0]]
    assert all(np.ptp(LABELS[test]) == 0 for _, test in splits)
    knn = KNNClassifier(metric="dtw", radius=0)
    assert tune(knn, {"radius": [0, 100]}, shifted_bumps(), LABELS, splits) == {"radius": 100}


@pytest.mark.parametrize("splits", [[], [(np.arange(10), np.arange(10, 60, 2))]])
def test_splits_that_cannot_judge_choose_nothing(splits):
    assert tune(KernelSVM(), {"C": [0.1, 1]}, NOISY, LABELS, splits) == {}


@pytest.mark.parametrize(
    ("grid", "message"), [({"widht": [1]}, "Did you mean 'width'"), ({"C": 1}, "list of values")]
)
def test_a_wrong_grid_is_named(grid, message):
    with pytest.raises(InputError, match=message):
        tune(KernelSVM(), grid, NOISY, LABELS, SPLITS)


@pytest.mark.parametrize(
    ("name", "path"),
    [("C", "svc__C"), ("tol", "svc__tol"), ("whiten", "pca__whiten"), ("pca__tol", "pca__tol")],
)
def test_a_short_name_means_the_last_step_or_else_the_only_step_that_has_it(name, path):
    assert parameter_path(make_pipeline(StandardScaler(), PCA(), SVC()), name) == path


def test_a_short_name_that_only_earlier_steps_share_is_refused():
    with pytest.raises(InputError, match="standardscaler__copy, pca__copy"):
        parameter_path(make_pipeline(StandardScaler(), PCA(), SVC()), "copy")
