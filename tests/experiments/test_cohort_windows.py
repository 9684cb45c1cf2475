"""A cohort's windows, of which a fold reads a few at a time."""

import numpy as np
from numpy.testing import assert_array_equal

from eegclf._core.messages import ignore, silent
from eegclf.corpus._cohort_windows import Windowing, prepare_cohort
from eegclf.datasets import CohortOptions
from eegclf.features._cache import FeatureCache
from eegclf.models import preset


def test_chosen_rows_give_what_the_whole_has_at_those_rows(simulated_eeg):
    _, windows = prepare_cohort(
        simulated_eeg,
        CohortOptions(),
        Windowing(window=10, step=10),
        patients=(),
        skip_bad=False,
        cache=FeatureCache.from_environment(),
        progress=silent,
        notify=ignore,
    )
    model = preset("svm-rbf")
    windows, rows = windows.for_models([model]), np.array([1, 4, len(windows) - 2])
    assert windows.table["source"][rows].nunique() == 2
    assert_array_equal(windows.features(model, rows), windows.features(model)[rows])
    every = np.concatenate([block for block, _ in windows.signals()])
    assert_array_equal(np.concatenate([block for block, _ in windows.signals(rows)]), every[rows])
