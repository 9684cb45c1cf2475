"""skorch and braindecode classifiers, named in an experiment file."""

import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin

import eegclf
from eegclf.datasets import simulate
from eegclf.experiments import train_experiment

ROOT = Path(__file__).parents[2]
FILE = """
data = "{data}"
cv = "cross-patient"
[[models]]
name = "net"
features = {{ type = "waveform", rate = 16 }}
classifier = {classifier}
{more}
"""
TINY = """
import torch

class Tiny(torch.nn.Module):
    def __init__(self, outputs=2):
        super().__init__()
        self.filters, self.last = torch.nn.Conv1d(18, 4, 5), torch.nn.Linear(4, outputs)

    def forward(self, X):
        scores = self.last(self.filters(X / 50).abs().mean(-1))
        return scores.softmax(-1) if scores.shape[1] > 1 else scores[:, 0]
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("nets") / "eeg", patients=2, hours=0.2, sfreq=128)


def write(folder, data, classifier, more=""):
    (path := folder / "net.toml").write_text(
        FILE.format(data=data.as_posix(), classifier=classifier, more=more)
    )
    return path


@pytest.fixture
def seen(monkeypatch):
    """What a stand-in for skorch's classifier is fitted on."""
    calls = []

    class Net(ClassifierMixin, BaseEstimator):
        def __init__(self, module=None, lr=0.1, verbose=1):
            self.module, self.lr, self.verbose = module, lr, verbose

        def fit(self, X, y):
            calls.append((X.shape[1:], X.dtype.name, y.dtype.name, self.module, self.verbose))
            self.classes_ = np.unique(y)
            return self

        def predict_proba(self, X):
            loud = np.tanh(X.std(axis=(1, 2)) / 100)
            return np.column_stack([1 - loud, loud])

    Net.__module__, module = "skorch", ModuleType("skorch")
    module.Net, module.Layers = Net, type("Layers", (), {"state_dict": None})
    monkeypatch.setitem(sys.modules, "skorch", module)
    return calls


STAND_IN = '{ type = "skorch.Net", module = "skorch.Layers" }'


@pytest.mark.parametrize(
    ("classifier", "more"),
    [
        (STAND_IN, ""),
        (STAND_IN, "tune = { lr = [0.1, 0.2] }"),
        (f'[{{ type = "mne.decoding.Scaler", scalings = "mean" }}, {STAND_IN}]', ""),
    ],
)
def test_a_network_gets_float32_windows_by_channels_by_times(
    data, tmp_path, seen, classifier, more
):
    results = eegclf.run(write(tmp_path, data, classifier, more), jobs=1)
    assert not results.provenance.failures
    assert set(seen) == {((18, 160), "float32", "int64", sys.modules["skorch"].Layers, 0)}


def test_a_network_is_refused_before_it_is_trained_for_a_model_file(data, tmp_path, seen, command):
    path = write(tmp_path, data, STAND_IN)
    status, _, error = command("train", path, "--out", tmp_path / "net.eegclf", "--jobs", 1)
    assert (status, seen) == (2, [])
    assert "net cannot be saved, so it is not trained. The weights of Net are stored" in error
    assert train_experiment(path, jobs=1).model.name == "net"


@pytest.mark.parametrize(
    "settings",
    [
        'type = "skorch.NeuralNetClassifier"',
        'type = "skorch.NeuralNetBinaryClassifier", module__outputs = 1',
    ],
)
def test_skorch_runs_a_module_of_the_users_and_repeats_its_scores(data, tmp_path, settings):
    pytest.importorskip("skorch")
    (tmp_path / "tiny_net.py").write_text(TINY)
    classifier = f'{{ {settings}, module = "tiny_net.Tiny", max_epochs = 2, train_split = false }}'
    path = write(tmp_path, data, classifier)
    first, second = eegclf.run(path, out=tmp_path / "out", jobs=1), eegclf.run(path, jobs=1)
    assert first.predictions["score"].nunique() > 100
    np.testing.assert_array_equal(first.predictions["score"], second.predictions["score"])
    assert first.examples
    assert all(example.explanation for example in first.examples)
    assert "torch" in first.provenance.versions
    assert (tmp_path / "out/own_code/tiny_net.py").read_text() == TINY


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")  # EEGNet's own.
def test_the_example_config_runs_braindecodes_eegnet(data):
    pytest.importorskip("braindecode")
    experiment = eegclf.Experiment.load(ROOT / "configs/network-baseline.toml")
    results = eegclf.run(experiment.replace(data=data, out=None), jobs=1)
    assert not results.provenance.failures
    assert results.predictions.query("model == 'eegnet'")["score"].nunique() > 100
