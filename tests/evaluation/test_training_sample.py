import numpy as np
import pytest

from eegclf.evaluation._training_sample import training_sample
from tests.evaluation.tables import recording, table


@pytest.fixture(scope="module")
def windows():
    """Patient `long` has ten times the hours of `short`, and one seizure of 200 windows."""
    return table(
        recording("a", 36_000, [(2000, 4000), (20_000, 20_040)], patient="long"),
        recording("b", 3600, [(1000, 1040), (3000, 3040)], patient="short"),
    )


def sample(windows, **options):
    return windows.iloc[training_sample(windows, np.arange(len(windows)), **options)]


def test_rare_seizure_windows_are_all_kept(windows):
    chosen = sample(windows, size=500)
    assert len(chosen) == 500
    assert chosen.index.is_unique
    assert chosen["label"].sum() == 212


def test_a_long_seizure_does_not_crowd_out_the_short_ones(windows):
    seizures = sample(windows, size=40).query("label == 1")
    assert len(seizures) == 20
    assert (seizures["start"].between(2000, 3990) & (seizures["file"] == "a")).sum() == 8


def test_other_windows_are_spread_over_patients_hours_and_phases(windows):
    others = sample(windows, size=200).query("label == 0")
    assert others["patient"].value_counts().min() >= 48
    assert (others.query("file == 'a'")["start"] // 3600).nunique() == 10
    assert (others["phase"] == 3).sum() == 25


@pytest.mark.parametrize("rare", [0, 1])
@pytest.mark.parametrize("size", [2, 3, 100])
def test_no_class_is_ever_dropped(windows, rare, size):
    lopsided = windows.assign(label=np.where(windows.index == 77, rare, 1 - rare))
    chosen = sample(lopsided, size=size)
    assert len(chosen) == size
    assert 77 in chosen.index


def test_unusable_windows_are_never_sampled(windows):
    damaged = windows.assign(usable=windows.index % 2 == 0)
    assert list(sample(damaged, size=10**6).index) == list(range(0, len(windows), 2))
    assert sample(damaged, size=100)["usable"].all()


def test_the_sample_depends_on_the_training_rows_and_the_seed_alone(windows):
    held_out = recording("0", 3600, [(0, 3000)], patient="held out")
    rows = np.arange(len(windows))
    alone = training_sample(windows, rows, size=300)
    beside = training_sample(table(held_out, windows), rows[::-1] + len(held_out), size=300)
    np.testing.assert_array_equal(beside - len(held_out), alone)
    assert list(training_sample(windows, rows, size=300, seed=1)) != list(alone)
