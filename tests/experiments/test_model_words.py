"""What methods.md says of a model is read from its parts."""

import re

import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from eegclf.classifiers._table import CLASSIFIERS
from eegclf.experiments._model_specs import ModelTable, expand_models
from eegclf.experiments._model_words import model_in_words
from eegclf.features import BandEnergies, Waveform
from eegclf.features._table import STAGES
from eegclf.models import PRESETS, Model, preset


def words(**table):
    [(model, _)] = expand_models([ModelTable(**table)], [0])
    return model_in_words(model)


def test_every_preset_stage_and_classifier_has_words():
    models = [*map(preset, PRESETS)]
    models += [
        Model("m", stage(), kind()) for stage in STAGES.values() for kind in CLASSIFIERS.values()
    ]
    for model in models:
        assert not re.search(r"eegclf\.|None|[{}]|\w\(", model_in_words(model))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("default", "standardised features 1 to 88 (weight 0.67)"),
        ("default", "on features 89 to 90 (weight 0.17; gamma = 4)"),
        ("general", "over all channels, once steady lines were removed from each;"),
        ("default", "any of features 90 to 94 exceeded 1"),
        ("default", "width was multiplied by 1.4. The decision threshold was 0.35."),
        ("knn-dtw", "between 1, 4, 8, 13, 20 and 30 Hz"),
        ("knn-dtw-waveform", "band-passed at 0.5-16 Hz and resampled to 32 Hz"),
        ("shoeb", "3 successive epochs of 2 s"),
        ("svm-rbf", "after standardisation"),
    ],
)
def test_a_preset_is_described_by_its_settings(name, expected):
    assert expected in model_in_words(preset(name))


def test_no_sentence_on_a_preset_runs_past_45_words():
    for name in PRESETS:
        assert max(len(one.split()) for one in model_in_words(preset(name)).split(". ")) <= 45


def test_a_changed_setting_is_said_once_and_a_replaced_part_not_at_all():
    assert words(preset="knn-euclidean", set={"n_neighbors": 15}).count("15") == 1
    replaced = words(preset="svm-rbf", features="waveform")
    assert "waveform" in replaced
    assert "bands" not in replaced


def test_a_tuned_setting_is_given_by_its_choices():
    text = words(preset="svm-rbf", tune={"C": [0.3, 3]})
    assert "a tuned C" in text
    assert text.endswith("Each fold chose C from 0.3 or 3")


def test_a_model_built_in_python_names_its_steps():
    steps = make_pipeline(PCA(5), LogisticRegression(C=2))
    assert model_in_words(Model("m", BandEnergies(), steps)).endswith(
        "sklearn.linear_model.LogisticRegression (C = 2), after "
        "sklearn.decomposition.PCA (n_components = 5)"
    )


def test_a_network_gives_what_differs_from_the_defaults_of_its_bases():
    class Base(ClassifierMixin, BaseEstimator):
        def __init__(self, module=None, lr=0.01, device="cpu", verbose=1, **more):
            vars(self).update(module=module, lr=lr, device=device, verbose=verbose, **more)

        def get_params(self, deep=True):
            return vars(self) | {"_checked": set()}

    class Net(Base):
        def __init__(self, module, **more):
            super().__init__(module, **more)

    net = Net(PCA, lr=0.1, verbose=0, module__depth=2)
    assert model_in_words(Model("m", Waveform(), net)).endswith(
        "Net (module = sklearn.decomposition.PCA; lr = 0.1; module__depth = 2)"
    )
