import numpy as np
import pandas as pd
import pytest
from scipy import stats

from eegclf.evaluation import compare_models

BASE = np.linspace(0.5, 0.85, 8)
GAIN = np.linspace(0.01, 0.08, 8)


def patients(cv="c", **auc_by_model):
    return pd.concat(
        pd.DataFrame({"model": model, "cv": cv, "patient": range(len(auc)), "auc": auc})
        for model, auc in auc_by_model.items()
    )


def test_differences_are_paired_by_patient_whatever_the_row_order():
    table = patients(a=BASE + GAIN, b=BASE)
    row = compare_models(pd.concat([table[:8], table[8:][::-1]])).iloc[0]
    low, high = stats.ttest_rel(BASE + GAIN, BASE).confidence_interval()
    assert list(row[["difference", "low", "high"]]) == pytest.approx([0.045, low, high])
    # All eight signs agree: 2 of the 2**8 equally likely patterns are as extreme.
    assert row["p"] == row["p_holm"] == pytest.approx(2 / 256)


def test_holms_correction_steps_down_and_never_reorders():
    # When all n signs agree, p is 2 / 2**n. The pairs with `d` share one patient, so get no test.
    table = patients(c=(BASE - GAIN)[:6], a=BASE + GAIN, b=BASE, d=[0.5])
    result = compare_models(table).set_index(["model_a", "model_b"])
    tested = result.loc[[("c", "a"), ("c", "b"), ("a", "b")]]
    assert list(tested["p"]) == pytest.approx([2 / 64, 2 / 64, 2 / 256])
    assert list(tested["p_holm"]) == pytest.approx([2 * 2 / 64, 2 * 2 / 64, 3 * 2 / 256])
    assert result["p_holm"].isna().sum() == 3


def test_each_scheme_is_corrected_for_its_own_pairs():
    three = patients(a=BASE + GAIN, b=BASE, c=BASE - GAIN)
    result = compare_models(pd.concat([three, patients("other", a=BASE + GAIN, b=BASE)]))
    assert list(result["p_holm"]) == pytest.approx([6 / 256] * 3 + [2 / 256])


def test_only_patients_with_the_metric_under_both_models_count():
    row = compare_models(patients(a=[0.9, 0.8, np.nan, 0.7], b=[0.8, 0.6, 0.1])).iloc[0]
    assert (row["patients"], row["difference"]) == (2, pytest.approx(0.15))
    assert "significance takes at least 6" in row["note"]


def test_equal_models_have_a_p_of_one():
    assert compare_models(patients(a=BASE, b=BASE + 0.1 - 0.1))["p"][0] == 1


def test_one_patient_gives_no_test_and_one_model_no_row():
    assert compare_models(patients(a=[0.9], b=[0.8]))[["p", "low"]].isna().all(axis=None)
    assert compare_models(patients(a=BASE)).empty
