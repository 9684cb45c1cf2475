import pandas as pd
import pytest

from eegclf._core.tables import read_csv, write_csv

NAMES = ["=1+1", "'=1+1", "'plain", "-x", "@a", "007", "NA", "", "a,b", "a\rb", "Zoë"]


@pytest.mark.parametrize("dtype", [object, str, "category"])
def test_text_comes_back_as_it_was(tmp_path, dtype):
    frame = pd.DataFrame({"patient": pd.Series(NAMES, dtype=dtype), "score": -0.1})
    write_csv(frame, tmp_path / "t.csv")
    back = read_csv(tmp_path / "t.csv")
    assert list(back["patient"]) == NAMES
    assert list(back["score"]) == [-0.1] * len(NAMES)


def test_formulas_are_escaped_and_negative_numbers_are_not(tmp_path):
    write_csv(pd.DataFrame({"patient": ["=1+1"], "score": [-2.5]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "patient,score\n'=1+1,-2.5\n"


def test_a_column_of_numeric_ids_stays_text(tmp_path):
    write_csv(pd.DataFrame({"patient": ["007", "010"]}), tmp_path / "t.csv")
    assert list(read_csv(tmp_path / "t.csv")["patient"]) == ["007", "010"]
