"""Model files that hold estimators which are not eegclf's."""

import io
import json
import sys
import zipfile

import numpy as np
import pytest
import skops.io
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import Birch
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.feature_selection import SelectKBest
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, SplineTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import export_graphviz

import eegclf
from eegclf import Detector, InputError
from eegclf.classifiers import KernelSVM, KNNClassifier
from eegclf.features import BandEnergies, BandTrajectories, PooledFeatures
from eegclf.models import Model
from tests.models.synthetic import SFREQ, as_windows, eeg, training_data
from tests.models.test_own_methods import SERIES

NEW = as_windows(eeg(60, [(20, 40)], seed=1))


def trained(classifier, features=None):
    X, table = training_data()
    model = Model("foreign", features or BandEnergies(), classifier)
    return eegclf.train(X, model, y=table["label"], sfreq=SFREQ, jobs=1)


def saved(detector, folder):
    detector.save(folder / "model.eegclf")
    return folder / "model.eegclf"


def assert_same_scores(loaded, detector):
    expected = detector.score(NEW, sfreq=SFREQ)
    assert np.ptp(expected) > 0
    np.testing.assert_allclose(loaded.score(NEW, sfreq=SFREQ), expected, atol=1e-6)


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, foreign=None, **keys):
    content = members(path)
    content["model.json"] = json.dumps(json.loads(content["model.json"]) | keys)
    content["estimators.skops"] = foreign or content["estimators.skops"]
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in content.items():
            archive.writestr(name, data)
    return path


@pytest.fixture
def logistic(tmp_path):
    return saved(trained(LogisticRegression()), tmp_path)


@pytest.mark.parametrize(
    ("classifier", "features"),
    [
        (LogisticRegression(), BandTrajectories()),
        (RandomForestClassifier(5), None),
        (HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=2), None),
        (MLPClassifier((4,), tol=0.1), None),
        (GaussianProcessClassifier(), None),
        (CalibratedClassifierCV(SVC(), cv=2), None),
        (GridSearchCV(SVC(), {"C": [1, 2]}, scoring="roc_auc", cv=2), None),
        (make_pipeline(SimpleImputer(), SelectKBest(k=3), KNeighborsClassifier()), None),
        (make_pipeline(StandardScaler(), PCA(3), KernelSVM()), None),
        (make_pipeline(PCA(3), SplineTransformer(), LogisticRegression()), None),
        (TunedThresholdClassifierCV(SVC(), cv=2), None),
        (KernelSVM(laplacian_kernel), None),
        (
            VotingClassifier([("a", KNNClassifier()), ("b", LogisticRegression())], voting="soft"),
            None,
        ),
        (GridSearchCV(KernelSVM(), {"C": [1, 2]}, cv=2), None),
        (KNNClassifier(), make_union(BandEnergies(), PooledFeatures())),
    ],
    ids=lambda part: type(part).__name__,
)
def test_scikit_learns_estimators_come_back_without_any_trust(classifier, features, tmp_path):
    detector = trained(classifier, features)
    loaded = Detector.load(saved(detector, tmp_path))
    assert_same_scores(loaded, detector)
    assert loaded.notes == detector.notes


def test_the_file_holds_only_json_and_plain_arrays(logistic):
    content = members(logistic)
    assert json.loads(content["model.json"])["format_version"] == 3
    inner = members(io.BytesIO(content.pop("estimators.skops")))
    for name, data in (content | inner).items():
        if name.endswith(".json"):
            assert isinstance(json.loads(data), dict)
        else:
            assert np.load(io.BytesIO(data), allow_pickle=False).dtype.kind in "fiu"


@pytest.mark.parametrize(
    ("name", "trust"),
    [
        ("tslearn-knn", "tslearn.neighbors.KNeighborsTimeSeriesClassifier"),
        ("tslearn-svm", type(SERIES["tslearn-svm"][1])),
        ("pyriemann", ["pyriemann.estimation.Covariances", "pyriemann.tangentspace.TangentSpace"]),
    ],
)
def test_another_librarys_class_loads_only_when_it_is_trusted(name, trust, tmp_path):
    features, classifier, _ = SERIES[name]
    detector = trained(classifier, features)
    path = saved(detector, tmp_path)
    for too_little in ((), "pyriemann.estimation.Covariances", name.partition("-")[0]):
        with pytest.raises(InputError, match=rf"model\.eegclf needs {name[:7]}.*`trust="):
            Detector.load(path, trust=too_little)
    with pytest.raises(InputError, match="Give the names"):
        Detector.load(path, trust=True)
    assert_same_scores(Detector.load(path, trust=trust), detector)


def test_other_versions_of_the_libraries_draw_a_warning(logistic):
    loaded = Detector.load(rewrite(logistic, libraries={"sklearn": "0.1", "this": "1"}))
    with pytest.warns(UserWarning, match=r"saved with sklearn 0\.1 \(now 1\.[\d.]+\), so"):
        loaded.score(NEW, sfreq=SFREQ)
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("sklearn.tree._export", "export_graphviz"),
        ("sklearn.metrics._ranking", "partial"),
        ("eegclf._core.files", "write_text"),
    ],
)
def test_living_in_one_of_our_modules_is_not_enough_to_be_trusted(logistic, module, name):
    inner = members(io.BytesIO(skops.io.dumps([export_graphviz])))
    schema = inner["schema.json"].decode().replace("export_graphviz", name)
    with zipfile.ZipFile(foreign := io.BytesIO(), "w") as archive:
        archive.writestr("schema.json", schema.replace("sklearn.tree._export", module))
    with pytest.raises(InputError, match=f"needs {module}.{name}"):
        Detector.load(rewrite(logistic, foreign.getvalue()))


def test_damaged_estimators_are_called_so(logistic):
    with pytest.raises(InputError, match="is damaged"):
        Detector.load(rewrite(logistic, members(logistic)["estimators.skops"][:-40]))


@pytest.mark.parametrize(
    ("step", "name"), [(FunctionTransformer(lambda X: X), "lambda"), (Birch(), "Birch")]
)
def test_what_could_not_be_loaded_again_is_named_and_nothing_is_written(step, name, tmp_path):
    with pytest.raises(InputError, match=f"cannot store .*{name}"):
        saved(trained(make_pipeline(step, KNNClassifier())), tmp_path)
    assert not list(tmp_path.iterdir())
