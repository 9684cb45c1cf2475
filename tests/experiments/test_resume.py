import errno
import shutil

import pytest
from filelock import FileLock

import eegclf
from eegclf.errors import ModelError
from eegclf.experiments import estimate, run_study
from eegclf.features._cache import FeatureCache
from eegclf.results import read_results, read_study
from tests.experiments.runs import Tally, assert_same_predictions, contents, relabelled

BROKEN = {
    "name": "broken",
    "features": "band-energies",
    "classifier": "tests.experiments.runs.Broken",
}


@pytest.fixture(scope="module")
def experiment(simulated_eeg):
    return eegclf.Experiment(data=simulated_eeg, models="svm-rbf", cv="cross-patient")


@pytest.fixture(scope="module")
def reference(experiment, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    eegclf.run(experiment, out=folder, jobs=1)
    return folder


@pytest.fixture
def finished(reference, tmp_path):
    return shutil.copytree(reference, tmp_path / "out")


def folds_run(experiment, out, **options):
    tally = Tally()
    eegclf.run(experiment, out=out, jobs=1, progress=tally, **options)
    return tally.folds


def test_repeating_a_finished_run_computes_and_changes_nothing(experiment, finished):
    before, tally = contents(finished), Tally()
    results = eegclf.run(experiment, out=finished, jobs=1, progress=tally)
    assert not {"Computing features", "Cross-validating", "Writing the report"} & set(tally.totals)
    assert contents(finished) == before
    assert len(results.predictions) == 540


def test_the_resolved_experiment_file_is_the_same_experiment(finished):
    assert folds_run(finished / "experiment.toml", None) == 0


def test_moving_the_data_does_not_make_it_other_data(experiment, simulated_eeg, finished, tmp_path):
    moved = shutil.copytree(simulated_eeg, tmp_path / "elsewhere")
    assert folds_run(experiment.replace(data=moved), finished) == 0


def test_adding_a_model_runs_only_that_model(experiment, finished):
    both = experiment.replace(models=["svm-rbf", "perceptron"])
    assert estimate(both, out=finished)[""].folds_left == 3
    assert folds_run(both, finished) == 3
    assert "perceptron" in (finished / "summary.csv").read_text()


@pytest.mark.parametrize("stop", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_stopped_run_does_only_what_is_left(experiment, reference, tmp_path, stop):
    def interrupt(task, done, total):
        if task == "Cross-validating" and done == 2:
            raise stop

    with pytest.raises(type(stop)):
        eegclf.run(experiment, out=tmp_path, jobs=1, progress=interrupt)
    assert folds_run(experiment, tmp_path) == 1
    assert_same_predictions(tmp_path, reference)


def test_a_damaged_fold_and_table_are_made_again(experiment, reference, finished):
    fold = next(finished.glob("folds/*/1.npz"))
    fold.write_bytes(fold.read_bytes()[:300])
    (finished / "predictions.csv").write_text("model\n")
    assert folds_run(experiment, finished) == 1
    assert_same_predictions(finished, reference)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"window": 5}, "window was 10.0 and is now 5.0"),
        ({"models": "perceptron"}, r"svm-rbf \(cross-patient\), which this run would drop"),
        ({"models": {"preset": "svm-rbf", "set": {"C": 5}}}, "other parameters"),
        ({"seeds": 1}, "other parameters"),
        ({"patients": ["sim01", "sim02"]}, "patients was"),
    ],
)
def test_other_settings_are_refused_and_damage_nothing(experiment, finished, change, message):
    before = contents(finished)
    with pytest.raises(eegclf.InputError, match=message):
        eegclf.run(experiment.replace(**change), out=finished, jobs=1)
    assert contents(finished) == before


def test_other_labels_are_refused_and_reuse_the_features(
    experiment, simulated_eeg, finished, tmp_path, monkeypatch
):
    data = relabelled(simulated_eeg, tmp_path / "eeg", lambda t: t.assign(onset=t["onset"] - 10))
    with pytest.raises(eegclf.InputError, match="other data"):
        eegclf.run(experiment.replace(data=data), out=finished, jobs=1)
    monkeypatch.setattr("eegclf.features.BandEnergies._compute", lambda *_, **__: 1 / 0)
    (finished / "my-notes.txt").write_text("mine")
    assert folds_run(experiment.replace(data=data), finished, overwrite=True) == 3
    assert (finished / "my-notes.txt").read_text() == "mine"


def test_a_changed_sample_is_other_data(experiment, simulated_eeg, finished, tmp_path):
    data = shutil.copytree(simulated_eeg, tmp_path / "eeg")
    content = bytearray((data / "sim01/sim01_01.edf").read_bytes())
    content[256 * 21 + 100] ^= 1
    (data / "sim01/sim01_01.edf").write_bytes(content)
    with pytest.raises(eegclf.InputError, match="other data"):
        eegclf.run(experiment.replace(data=data), out=finished, jobs=1)


def test_overwrite_with_bad_input_leaves_the_results(experiment, finished):
    before = contents(finished)
    with pytest.raises(eegclf.InputError):
        eegclf.run(experiment.replace(window=2000), out=finished, jobs=1, overwrite=True)
    assert contents(finished) == before


def test_a_folder_of_other_files_is_refused_even_with_overwrite(experiment, tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(eegclf.InputError, match="not empty"):
        eegclf.run(experiment, out=tmp_path, jobs=1, overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == ["summary.csv"]


def test_two_runs_cannot_share_a_folder(experiment, finished):
    with FileLock(finished / "folds/lock"), pytest.raises(eegclf.InputError, match="Another run"):
        eegclf.run(experiment, out=finished, jobs=1)


def test_a_failed_model_is_reported_and_can_then_be_dropped(experiment, reference, tmp_path):
    results = eegclf.run(experiment.replace(models=[BROKEN, "svm-rbf"]), out=tmp_path, jobs=1)
    failures = {(failure.model, failure.message) for failure in results.provenance.failures}
    assert failures == {("broken", "RuntimeError: no luck")}
    assert_same_predictions(tmp_path, reference)
    assert folds_run(experiment, tmp_path) == 0


def test_when_every_model_fails_the_error_says_why(experiment):
    with pytest.raises(ModelError, match="no luck"):
        eegclf.run(experiment.replace(models=[BROKEN]), jobs=1)


def test_a_cache_smaller_than_the_run_gives_the_same_result(
    experiment, reference, tmp_path, monkeypatch
):
    monkeypatch.setenv("EEGCLF_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("EEGCLF_CACHE_GB", "0.0001")
    eegclf.run(experiment, out=tmp_path / "out", jobs=1)
    assert_same_predictions(tmp_path / "out", reference)
    assert 0 < FeatureCache.from_environment().usage()[1] <= 100_000


def stop_after(n_folds):
    def interrupt(task, done, total):
        if task.endswith("Cross-validating") and done == n_folds:
            raise KeyboardInterrupt

    return interrupt


def test_a_stopped_overwrite_goes_on_under_the_same_command(experiment, finished):
    other, report = experiment.replace(models="perceptron"), (finished / "report.html").read_bytes()
    with pytest.raises(KeyboardInterrupt):
        eegclf.run(other, out=finished, jobs=1, overwrite=True, progress=stop_after(2))
    assert (finished / "report.html").read_bytes() == report
    assert list(read_results(finished).summary["model"]) == ["svm-rbf"]
    assert folds_run(other, finished, overwrite=True) == 1
    assert not list(finished.glob("*.kept-*"))


@pytest.mark.parametrize("ledger", [True, False])
def test_what_the_user_edited_is_kept_when_results_are_replaced(experiment, finished, ledger):
    edited = (finished / "patients.csv").read_bytes() + b"my,own,row"
    (finished / "patients.csv").write_bytes(edited)
    if not ledger:  # As in the folder of an earlier release.
        (finished / ".eegclf-results.json").unlink()
    notes = []
    eegclf.run(experiment, out=finished, jobs=1, notify=notes.append)
    assert {p.name: p.read_bytes() for p in finished.glob("*.kept-*")} == {
        "patients.csv.kept-1": edited
    }
    assert any("patients.csv.kept-1" in note for note in notes)
    assert len(read_results(finished).patients) == 3


def test_results_start_private(reference):
    assert not [path for path in reference.glob("[!.]*") if path.stat().st_mode & 0o077]


def test_an_unfinished_addition_leaves_no_files_that_disagree(experiment, finished, monkeypatch):
    def outputs():
        return {path: text for path, text in contents(finished).items() if len(path.parts) == 1}

    def fill_the_disk(*_):
        raise OSError(errno.ENOSPC, "No space left")

    before, both = outputs(), experiment.replace(models=["svm-rbf", "perceptron"])
    with pytest.raises(KeyboardInterrupt):
        eegclf.run(both, out=finished, jobs=1, progress=stop_after(3))
    assert outputs() == before
    monkeypatch.setattr("eegclf.report.write_report", fill_the_disk)
    with pytest.raises(OSError, match=f"No space left.*{finished.name}"):
        eegclf.run(both, out=finished, jobs=1)
    assert not (finished / "report.html").exists()
    for name in ("summary.csv", "experiment.toml"):
        assert "perceptron" in (finished / name).read_text()


def test_a_study_drops_an_arm_only_when_told(experiment, simulated_eeg, tmp_path):
    def study(*names):
        return experiment.replace(data=[], cohorts={n: {"data": simulated_eeg} for n in names})

    run_study(study("a"), out=tmp_path, jobs=1)
    with pytest.raises(eegclf.InputError, match="of a, which this run would drop"):
        run_study(study("b"), out=tmp_path, jobs=1)
    with pytest.raises(KeyboardInterrupt):
        run_study(study("b"), out=tmp_path, jobs=1, overwrite=True, progress=stop_after(1))
    assert list(read_study(tmp_path)) == ["a"]
    run_study(study("b"), out=tmp_path, jobs=1, overwrite=True)
    assert list(read_study(tmp_path)) == ["b"]
    assert not (tmp_path / "a").exists()


def test_a_study_does_not_write_over_the_user_s_own_file(simulated_eeg, tmp_path):
    text = f"data = '{simulated_eeg}'\nout = '.'\nwindow = [5, 10]  # mine"
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(eegclf.InputError, match="not empty"):
        run_study(tmp_path / "study.toml", jobs=1)
    assert (tmp_path / "study.toml").read_text() == text


def test_tables_are_protected_after_their_folds_are_deleted(experiment, finished):
    for folder in finished.glob("folds/*/"):
        shutil.rmtree(folder)
    with pytest.raises(eegclf.InputError, match="would drop"):
        eegclf.run(experiment.replace(models="perceptron"), out=finished, jobs=1)
