"""What every stage promises."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.utils import estimator_checks

from eegclf.features._base import apply_stage
from eegclf.features._table import STAGES
from eegclf.recordings import PAIRS
from tests.features.signals import background, sine

EEG = background(windows=3)


@pytest.fixture(params=STAGES)
def kind(request):
    return STAGES[request.param]


def mismatch(output, reference):
    """The root-mean-square difference, as a share of how much the reference varies by window."""
    return np.sqrt(np.mean((output - reference) ** 2) / reference.var(axis=0).mean())


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_do_not_raise_errors_in_init_or_set_params,
        estimator_checks.check_estimator_repr,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_mixin_order,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_set_params,
        estimator_checks.check_valid_tag_types,
    ],
)
def test_stage_passes_the_scikit_learn_checks_that_need_no_table_of_data(kind, check):
    check(kind.__name__, kind())


def test_output_is_named_float32_and_the_same_fitted_unfitted_or_pickled(kind):
    stage, given = kind(sfreq=256), EEG.astype(np.float32)
    given.flags.writeable = False
    output = stage.transform(given)
    assert output.dtype == np.float32
    np.testing.assert_array_equal(clone(stage).fit_transform(given), output)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(stage)).transform(given), output)
    assert len(set(stage.get_feature_names_out())) == output.shape[1]


def test_a_window_gives_the_same_alone_as_among_others(kind):
    crowd = np.concatenate([EEG * 100, EEG * np.nan, EEG * 0, EEG])
    stage = kind(sfreq=256)
    np.testing.assert_allclose(stage.transform(crowd)[-1:], stage.transform(EEG[-1:]), atol=1e-4)


@pytest.mark.parametrize("sfreq", [200, 250, 512])
def test_the_sampling_rate_hardly_matters(kind, sfreq):
    output = kind(sfreq=sfreq).transform(background(sfreq=sfreq, windows=3))
    # Symbols are steps, and so feel the shift of half a sample between rates.
    tolerance = 0.2 if kind is STAGES["symbols"] else 0.1
    assert mismatch(output, kind(sfreq=256).transform(EEG)) < tolerance


@pytest.mark.parametrize("hertz", [49.83, 50, 60.11])
def test_mains_and_offset_hardly_matter(kind, hertz):
    stage = kind(sfreq=256)
    assert mismatch(stage.transform(EEG + sine(hertz) + 5000), stage.transform(EEG)) < 0.1


@pytest.mark.parametrize("seconds", [2, 2.5, 7.3, 31])
def test_the_shape_depends_on_seconds_and_not_on_samples(kind, seconds):
    rng = np.random.default_rng(0)
    shapes = {
        kind(sfreq=sfreq)
        .transform(rng.normal(0, 20, (1, 18, round(seconds * sfreq) + extra)))
        .shape
        for sfreq, extra in [(100, 0), (173.61, 0), (256, 0), (256, 1), (500, 0)]
    }
    assert len(shapes) == 1


@pytest.mark.parametrize("value", [0, 800, np.nan, np.inf, -1e30, 1e300])
def test_dead_windows_channels_and_samples_give_finite_features(kind, value):
    X = EEG.copy()
    X[0], X[1, :5], X[2, :, 100:900] = value, value, value
    assert np.isfinite(kind(sfreq=256).transform(X)).all()


def test_no_windows_give_no_rows(kind):
    stage = kind(sfreq=256)
    assert stage.transform(EEG[:0]).shape == (0, *stage.transform(EEG).shape[1:])


def test_apply_stage_equals_transform_and_leaves_the_stage_alone(kind):
    stage, names = kind(), PAIRS[::-1]
    output = apply_stage(stage, EEG, sfreq=256, ch_names=names)
    np.testing.assert_array_equal(output, kind(sfreq=256, ch_names=names).transform(EEG))
    assert stage.get_params() == kind().get_params()


@pytest.mark.parametrize(
    ("name", "columns"), [("channel-features", 414), ("pooled-features", 69), ("asymmetry", 184)]
)
def test_a_stage_that_names_no_features_gives_the_columns_that_saved_models_expect(name, columns):
    assert STAGES[name](sfreq=256).transform(EEG).shape == (3, columns)
