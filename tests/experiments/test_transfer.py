import shutil

import pandas as pd
import pytest

import eegclf
from tests.datasets.files import write_edf


@pytest.fixture(scope="module")
def sites(simulated_eeg, tmp_path_factory):
    """A folder for each simulated patient, with its own label table."""
    root, labels = tmp_path_factory.mktemp("sites"), pd.read_csv(simulated_eeg / "labels.csv")
    for patient, own in labels.groupby("patient"):
        folder = shutil.copytree(simulated_eeg / patient, root / patient)
        names = own["file"].str.removeprefix(f"{patient}/")
        own.assign(file=names).to_csv(folder / "labels.csv", index=False)
    return sorted(root.iterdir())


def transfer(data, test_data, **options):
    experiment = eegclf.Experiment(data=data, test_data=test_data, models="svm-rbf")
    return eegclf.run(experiment, jobs=1, **options)


def test_no_tested_cohort_is_trained_on_when_data_lists_single_recordings(sites):
    results = transfer(sorted(sites[0].glob("*.edf")), sites[1:])
    assert set(results.predictions["patient"]) == {"sim02", "sim03"}
    assert list(results.folds["train_windows"]) <= [180]


def test_moving_a_cohort_to_the_other_side_is_another_experiment(sites, tmp_path):
    transfer(sites[:2], sites[2], out=tmp_path)
    with pytest.raises(eegclf.InputError, match="other data"):
        transfer(sites[0], sites[1:], out=tmp_path)


def test_recordings_on_both_sides_are_refused(sites):
    first, second, _ = sorted(sites[0].glob("*.edf"))
    with pytest.raises(eegclf.InputError, match="in both"):
        transfer(sites[0].parent, sites[2])
    with pytest.raises(eegclf.InputError, match="label table of its own"):
        transfer(first, [second, sites[1]])


@pytest.mark.parametrize("excerpts_tested", [False, True])
def test_the_headline_and_the_excerpt_caution_are_of_the_test_side(
    command, tmp_path, excerpts_tested
):
    for file, seconds in (("short/a", 60), ("short/b", 60), ("long/c", 300)):
        write_edf(tmp_path / file / "night.edf", seconds, marks=[(20, 20, "seizure")])
    sides = ("long", "short") if excerpts_tested else ("short", "long")
    study = tmp_path / "study.toml"
    study.write_text(
        "data = '{}'\ntest_data = '{}'\nmodels = 'svm-rbf'\nout = 'out'".format(*sides)
    )
    status, out, _ = command("run", study, "--jobs", 1)
    page = " ".join((tmp_path / "out/report.html").read_text("utf-8").split())
    tested = "2 patients, 12 windows, 4" if excerpts_tested else "1 patient, 30 windows, 2"
    assert status == 0
    assert f"Tested on {tested} of them seizure" in out
    assert f"tested on {tested.partition(',')[0]}," in page
    assert ("cannot measure" in out) == ("Excerpts, not continuous" in page) == excerpts_tested
