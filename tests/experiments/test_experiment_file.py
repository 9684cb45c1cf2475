import pytest

from eegclf import Experiment, InputError, train
from eegclf.experiments._config import split_into_arms
from eegclf.experiments._model_specs import expand_models


def variants_of(experiment):
    return expand_models(experiment.models, experiment.seeds)


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "study.toml").write_text(text, encoding=encoding)
    return Experiment.load(tmp_path / "study.toml")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("windw = 5", ["'windw'", "Did you mean 'window'?"]),
        ("window = -5", ["window:", "greater than", "-5"]),
        ("window = true", ["window:", "number"]),
        ("window = nan", ["window:"]),
        ("models = ['svm-rfb']", ["Did you mean 'svm-rbf'?"]),
        ("test_data = ''", ["test_data:", "a path"]),
        ("seeds = 5_000_000_000", ["seeds:"]),
        ("[[models]]\npreset = 'svm-rbf'\ngrid.C = [1, 2]\ntune.C = [3, 4]", ["also in `tune`"]),
        ("[[models]]\npreset = 'svm-rbf'\ntune.features.bands = [3, 4]", ["into `grid`"]),
        ("models = {preset = 'svm-rbf', classifier = 'sklearn.svm.OneClassSVM'}", ["outlier"]),
        ("models = []", ["models:", "at least 1"]),
        ("models = [3]", ["models[1]:"]),
        ("models = [{preset = 'svm-rbf'}, {preset = 'svm-rbf'}]", ["Two models"]),
        ("cv = 'cross_patient'", ["cv:", "Did you mean 'cross-patient'?"]),
        ("cv = 'transfer'", ["cv:", "test_data"]),
        ("test_data = 'b'\ncv = 'forward'", ["cv:", "test_data"]),
        ("channels = 'asis'", ["channels:", "Did you mean 'as-is'?"]),
        ("unit = 'furlong'", ["furlong"]),
        ("smoothing = 0", ["smoothing must be a whole number"]),
        ("models = {preset = 'svm-rbf', classifier = {type = 'sklearn.svm.SVC', C = -1}}", ["'C'"]),
        ("format_version = 4", ["Upgrade eegclf"]),
        ("window = 5,5", ["line 2"]),
        ("[cohorts.a]\ndata = 'a'", ["not both"]),
        ("[[models]]\nprest = 'svm-rbf'", ["models[1]:", "Did you mean 'preset'?"]),
        ("[[models]]\npreset = 'svm-rbf'\nwindow = 5", ["Move it above"]),
        ("[[models]]\npreset = 'svm-rbf'\nset.gama = 1", ["models[1]: set:", "mean 'gamma'?"]),
        ("[[models]]\npreset = 'svm-rbf'\ngrid.C = [1, -1]", ["models[1]: grid:", "-1"]),
        ("[[models]]\npreset = 'svm-rbf'\ntune.C = []", ["models[1].tune.C:"]),
        ("[[models]]\npreset = 'svm-rbf'\ntune.kernel = ['rfb']", ["models[1]: tune:", "rfb"]),
        ("[[models]]\nname = 'x'\nfeatures = 'waveform'", ["`classifier`"]),
        ("[[models]]\npreset = 'svm-rbf'\nfeatures = 'wavefrom'", ["mean 'waveform'?"]),
        ("[[models]]\npreset = 'svm-rbf'\nclassifier = 'sklearn.svm.SVCC'", ["mean 'SVC'?"]),
        ("[[models]]\npreset = 'svm-rbf'\nclassifier = 'no.such.Thing'", ["cannot be imported"]),
        ("[[models]]\npreset = 'svm-rbf'\nclassifier = 'sklearn.svm.SVR'", ["gives no scores"]),
        ("[[models]]\npreset = 'svm-rbf'\nclassifier = {type = 'knn', k = 3}", ["'k'"]),
    ],
)
def test_a_mistake_is_named_with_its_file_and_key(tmp_path, text, words):
    with pytest.raises(InputError) as error:
        load(tmp_path, f"data = 'eeg'\n{text}")
    for word in ["study.toml", *words]:
        assert word in str(error.value)


def test_all_wrong_keys_are_listed_at_once(tmp_path):
    with pytest.raises(InputError) as error:
        load(tmp_path, "windw = 5\nstep = 0\nseeds = -1")
    assert len(str(error.value).splitlines()) == 3


@pytest.mark.parametrize(
    "setting",
    [
        {"train_size": 100.5},
        {"train_size": 1},
        {"window": "long"},
        {"step": 0},
        {"smoothing": 1.5},
        {"smoothing": 0},
        {"merge_gap": None},
        {"calibration_hours": float("nan")},
        {"false_alarms_per_day": True},
        {"false_alarms_per_day": 1, "calibration_hours": 0},
    ],
    ids=str,
)
def test_train_and_an_experiment_refuse_a_setting_in_the_same_words(setting):
    with pytest.raises(InputError, match=next(iter(setting))) as trained:
        train("no such folder", **setting)
    with pytest.raises(InputError) as described:
        Experiment(**setting)
    assert set(str(described.value).splitlines()) <= set(str(trained.value).splitlines())


def test_paths_start_from_the_file(tmp_path):
    experiment = load(tmp_path, "data = ['eeg']\nout = 'a/../out'", encoding="utf-8-sig")
    assert (experiment.data, experiment.out) == ([tmp_path / "eeg"], tmp_path / "out")


def test_grids_and_seeds_multiply_models(tmp_path):
    text = """
        seeds = [0, 1]
        [[models]]
        preset = "knn-dtw-waveform"
        set.features.rate = 16
        grid = { n_neighbors = [3, 5] }
    """
    variants = variants_of(load(tmp_path, text))
    assert [(model.classifier.n_neighbors, seed) for model, seed in variants] == [
        (3, 0), (3, 1), (5, 0), (5, 1),
    ]  # fmt: skip
    assert variants[3][0].name == "knn-dtw-waveform[n_neighbors=5, seed=1]"
    assert {model.features.rate for model, _ in variants} == {16}


def test_a_grid_takes_a_feature_s_parameter_unquoted_and_a_single_value(tmp_path):
    text = (
        "[[models]]\npreset = 'knn-dtw-waveform'\ngrid = { features.rate = [16, 20], radius = 3 }"
    )
    models = [model for model, _ in variants_of(load(tmp_path, text))]
    assert [(m.features.rate, m.classifier.radius) for m in models] == [(16, 3), (20, 3)]


def test_a_path_leaves_a_linked_folder_as_it_would_in_a_shell(tmp_path):
    (tmp_path / "project/configs").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "project/configs")
    assert load(tmp_path / "link", "data = '../eeg'").data == [tmp_path / "project/eeg"]


def test_cohorts_and_windows_multiply_result_folders(tmp_path):
    text = "window = [5, 10]\n[cohorts.a]\ndata = 'a'\n[cohorts.b]\ndata = 'a'\ntest_data = 'b'"
    arms = split_into_arms(load(tmp_path, text))
    assert list(arms) == ["a_window-5", "a_window-10", "b_window-5", "b_window-10"]
    assert (arms["a_window-5"].step, arms["b_window-5"].cv) == ([5], ["transfer"])


def test_a_version_1_file_with_every_key_opens(tmp_path):
    """This text stands for files that users have stored: it must never need a change."""
    text = """
        format_version = 1
        out = "out"
        data = ["a"]
        patients = ["007", 8]
        channels = "as-is"
        rename = { "Ch 1" = "Fp1" }
        unit = "mV"
        patient_pattern = '(p\\d+)'
        unlabelled = "seizure-free"
        consensus = "any"
        seizure_pattern = "fit"
        skip_bad = true
        window = 6
        step = 2
        cv = ["within-patient", "cross-patient", "forward"]
        patient_folds = 5
        seeds = [3]
        train_size = 500
        false_alarms_per_day = 2
        calibration_hours = 12
        smoothing = 3
        merge_gap = 30
        audit_leakage = true
        [[models]]
        name = "mine"
        features = { type = "band-energies" }
        classifier = ["standard-scaler", { type = "kernel-svm", kernel = "poly" }]
        set = { degree = 2 }
        grid = { coef0 = [1] }
        tune = { C = [1, 10] }
    """
    experiment = load(tmp_path, text)
    [(model, seed)] = variants_of(experiment)
    svm = model.classifier[-1]
    assert (svm.kernel, svm.degree, svm.coef0, seed) == ("poly", 2, 1, 3)
    assert list(model.grid.values()) == [[1, 10]]
    assert experiment.patients == ["007", "8"]
    assert experiment.rename == {"Ch 1": "Fp1"}
    assert experiment.smoothing == 3
