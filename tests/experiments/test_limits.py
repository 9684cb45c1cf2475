"""Input past a stated limit, or that a run would override, is refused before any file is read."""

from dataclasses import replace

import pytest

import eegclf
from eegclf.models import preset

TEN = list(range(1, 11))


def svm(**keys):
    return {"preset": "svm-rbf", **keys}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"models": svm(grid=dict.fromkeys("abcdefghi", TEN))}, "1,000,000,000 models"),
        ({"models": svm(tune=dict.fromkeys("abcde", TEN))}, "100,000 settings"),
        ({"models": svm(grid={"C": TEN}), "seeds": TEN, "window": TEN, "step": [1, 2]}, "2,000"),
        ({"models": svm(tune={"C": TEN, "width": TEN}), "seeds": range(101)}, "10,100 settings"),
        ({"seeds": range(2**32)}, "seeds: .*at most 10,000"),
        ({"models": svm(set={"C": 5}, grid={"C": [1, 5]})}, "C is also in `grid`"),
        ({"models": svm(set={"C": 5}, tune={"C": [1, 2]})}, "C is also in `tune`"),
    ],
)
def test_an_experiment_is_refused(settings, message):
    with pytest.raises(eegclf.InputError, match=message):
        eegclf.Experiment(data="nowhere", **settings)


def test_an_experiment_at_the_limits_is_taken():
    model = svm(set={"C": 5}, tune={"C": TEN})
    assert eegclf.Experiment(models=model, seeds=range(500), window=[1, 900]).window == [1, 900]


def test_training_is_refused_for_a_long_window_or_a_huge_grid():
    with pytest.raises(eegclf.InputError, match=r"window: .*600"):
        eegclf.train("nowhere", window=601)
    with pytest.raises(eegclf.InputError, match=r"window: .*600"):
        eegclf.experiments.train_experiment(eegclf.Experiment(data="nowhere", window=601))
    model = replace(preset("svm-rbf"), grid={"C": range(1, 10**6), "width": TEN})
    with pytest.raises(eegclf.InputError, match="limit is 10,000"):
        eegclf.train("nowhere", model)


@pytest.mark.parametrize("name", ["run", "run --dry-run", "train"])
def test_too_many_jobs_are_refused(command, tmp_path, name):
    status, _, err = command(*name.split(), "nowhere", "--out", tmp_path / "out", "--jobs", 10**5)
    assert status == 2
    assert "--jobs must be a whole number, from 1 to" in err


@pytest.mark.parametrize(
    "text",
    [
        "data = " + "[" * 5000 + "]" * 5000,
        "data = " + "{a = " * 5000 + "1" + "}" * 5000,
        "rename" + ".a" * 100_000 + " = 1",
        "[[models]]\npreset = 'svm-rbf'\nset.C = " + "[" * 40 + "]" * 40,
    ],
    ids=["lists", "tables", "dotted key", "parsed"],
)
def test_a_deeply_nested_file_is_refused_by_name(tmp_path, text):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(eegclf.InputError, match=r"study\.toml nests .* over 32 deep"):
        eegclf.Experiment.load(tmp_path / "study.toml")


def test_the_demo_refuses_too_many_jobs_before_it_simulates(command, tmp_path):
    status, _, err = command("demo", "--out", tmp_path / "out", "--jobs", 10**5)
    assert (status, err.startswith("Error: --jobs")) == (2, True)


@pytest.mark.parametrize("pattern", ["(" * 3000, "a{99999999999999}"], ids=["deep", "long"])
def test_a_pattern_too_large_to_compile_is_refused(pattern):
    with pytest.raises(eegclf.InputError, match="is not a regular expression"):
        eegclf.Experiment(data="nowhere", seizure_pattern=pattern)
