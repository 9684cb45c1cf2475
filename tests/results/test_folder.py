import csv
import dataclasses
import json

import numpy as np
import pandas as pd
import pytest

from eegclf.alarms._explanation import Explanation, SourceWindow, Warping
from eegclf.errors import InputError
from eegclf.results import Example, Provenance, Results, read_results, write_results
from eegclf.results._io import TABLES

AWKWARD = ["007", "NA", "=1+1", "'=1+1", "1e3", "<b>", 'a,"b"\nc', "x\ry", " pad ", "Žofie", "True"]


@pytest.fixture
def results():
    rng = np.random.default_rng(0)
    count = len(AWKWARD)
    predictions = pd.DataFrame(
        {
            "patient": pd.Categorical(AWKWARD),
            "fold": pd.Categorical(["1"] * count),
            "start": rng.random(count) * 1e5,
            "label": np.int8(rng.random(count) < 0.5),
            "score": np.float32([np.nan, -np.inf, *rng.normal(size=count - 2)]),
            "alarm": rng.random(count) < 0.5,
        }
    )
    patients = pd.DataFrame(
        {
            "patient": AWKWARD,
            "auc": [np.nan, *rng.random(count - 1)],
            "detected": pd.array([None, *range(count - 1)], dtype="Int64"),
            "note": ["-1 windows", *[""] * (count - 1)],
        }
    )
    explanation = Explanation(
        score=0.25,
        sources=(SourceWindow(patient="007", file="=a.edf", start=30.0, label=1, weight=0.1),),
        channels=("Fp1-F7", "F7-T7"),
        contributions=(0.1, -1 / 3),
        warping=Warping(series="s", query=(0.1, 0.2), reference=(0.3, 0.4), path=((0, 0), (1, 1))),
    )
    caught = Example(
        model="m",
        cv="forward",
        patient="007",
        dataset="d",
        file="NA",
        kind="caught",
        start=10.0,
        end=20.0,
        score=0.25,
        trace_start=5.0,
        sfreq=256.0,
        channels=("Fp1-F7", "F7-T7"),
        trace=rng.normal(size=(2, 64)).astype(np.float32),
        explanation=explanation,
    )
    missed = dataclasses.replace(
        caught, kind="missed", score=np.nan, trace=np.full((2, 9), np.nan, "f4"), explanation=None
    )
    return Results(
        predictions=predictions,
        patients=patients,
        summary=pd.DataFrame({"model": ["m"], "auc": [np.nan], "note": [""]}),
        seizures=patients.iloc[:0],
        alarms=predictions[["start", "alarm"]].iloc[:0],
        tradeoff=patients[["patient", "auc"]],
        recordings=patients[["patient", "note"]],
        examples=(caught, missed),
        provenance=Provenance(
            pairs=["Fp1-F7"],
            notes=["Žofie"],
            skipped_files=[("a.edf", "empty")],
            failures=[("m", "forward", "007", "out of memory")],
        ),
    )


@pytest.fixture
def folder(results, tmp_path):
    write_results(results, tmp_path / "out")
    return tmp_path / "out"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_tables_read_back_with_the_same_values_and_types(results, folder):
    back = read_results(folder)
    for name in TABLES:
        pd.testing.assert_frame_equal(
            getattr(back, name), getattr(results, name), check_exact=True, check_categorical=False
        )
    assert list(back.predictions["patient"]) == AWKWARD
    assert back.provenance == results.provenance


def test_examples_read_back_with_their_traces_and_explanations(results, folder):
    for back, example in zip(read_results(folder).examples, results.examples, strict=True):
        np.testing.assert_equal(vars(back), vars(example))
        assert back.trace.dtype == np.float32


def test_no_text_cell_is_a_formula_and_negative_numbers_stay_numbers(results, folder):
    with (folder / "predictions.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert rows[2]["patient"] == "'=1+1"
    assert rows[1]["score"] == "-inf"
    assert [row["alarm"] for row in rows] == [str(int(on)) for on in results.predictions["alarm"]]


def test_the_json_files_are_strict_json(folder):
    for path in folder.glob("*.json"):
        json.loads(path.read_bytes(), parse_constant=pytest.fail)


def test_numbers_in_a_column_of_objects_read_back_as_numbers(results, tmp_path):
    folds = pd.DataFrame({"threshold": [0.5, np.nan], "clip": [True, False]}, dtype=object)
    write_results(dataclasses.replace(results, folds=folds), tmp_path)
    assert list(read_results(tmp_path).folds.dtypes) == [np.float64, bool]


def test_a_write_that_fails_leaves_the_earlier_results_as_they_were(results, folder, monkeypatch):
    def full_disk(file, *arrays):
        raise OSError("No space left on device")

    before = contents(folder)
    monkeypatch.setattr(np, "savez", full_disk)
    with pytest.raises(OSError, match=r"No space.*examples\.npz"):
        write_results(dataclasses.replace(results, patients=results.patients[:1]), folder)
    assert contents(folder) == before


def test_other_files_in_the_folder_are_left_alone(results, folder):
    (folder / "experiment.toml").write_text("window = 10")
    write_results(results, folder)
    assert (folder / "experiment.toml").read_text() == "window = 10"


@pytest.mark.parametrize(("name", "cause"), [("", "no provenance.json"), ("x", "no such folder")])
def test_another_folder_is_refused(tmp_path, name, cause):
    with pytest.raises(InputError, match=f"not a result folder: .*{cause}"):
        read_results(tmp_path / name)


def test_a_newer_format_is_refused_whatever_else_it_holds(folder):
    (folder / "provenance.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match=r"newer eegclf.*Upgrade"):
        read_results(folder)


@pytest.mark.parametrize(
    "name", ["provenance.json", "predictions.csv", "patients.csv", "examples.json", "examples.npz"]
)
@pytest.mark.parametrize("damage", ["halved", "emptied", "replaced"])
def test_a_damaged_file_is_named(folder, name, damage):
    old = (folder / name).read_bytes()
    new = {"halved": old[: len(old) // 2], "emptied": b"", "replaced": b"[]"}[damage]
    (folder / name).write_bytes(new)
    with pytest.raises(InputError, match=f"{name} is damaged"):
        read_results(folder)


def test_a_missing_table_is_named(folder):
    (folder / "alarms.csv").unlink()
    with pytest.raises(InputError, match=r"alarms\.csv is damaged: it is missing"):
        read_results(folder)


def test_pickled_traces_are_refused(folder):
    np.savez(folder / "examples.npz", np.array([{}], dtype=object))
    with pytest.raises(InputError, match=r"examples\.npz is damaged"):
        read_results(folder)


def resave(path, change=str, encoding="utf-8", **dialect):
    with path.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows([header, *([*map(change, row)] for row in rows)])


def without_zeros(cell):
    return str(int(cell)) if cell.isdigit() else cell


@pytest.mark.parametrize(
    "saved", [{"encoding": "utf-8-sig"}, {"quoting": csv.QUOTE_ALL, "lineterminator": "\n"}]
)
def test_a_table_saved_in_another_way_with_the_same_values_reads_right(results, folder, saved):
    resave(folder / "predictions.csv", **saved)
    back = read_results(folder).predictions
    pd.testing.assert_frame_equal(back, results.predictions, check_categorical=False)


def test_flags_may_be_spelled_true_and_false(results, tmp_path):
    write_results(
        dataclasses.replace(results, folds=pd.DataFrame({"clip": [True, False]})), tmp_path
    )
    resave(tmp_path / "folds.csv", {"1": "TRUE", "0": "FALSE"}.get)
    assert list(read_results(tmp_path).folds["clip"]) == [True, False]


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ({"change": without_zeros}, "values, or their order, have changed"),
        ({"change": lambda cell: cell[:4] if cell.startswith("0.") else cell}, "have changed"),
        ({"change": lambda cell: cell.replace("True", "TRUE")}, "have changed"),
        ({"delimiter": ";"}, "no longer separated by commas"),
        ({"delimiter": "\t"}, "no longer separated by commas"),
        ({"encoding": "cp1250"}, "no longer UTF-8"),
    ],
)
def test_a_table_that_a_spreadsheet_changed_is_refused_by_name(folder, saved, cause):
    resave(folder / "patients.csv", **saved)
    with pytest.raises(InputError, match=rf"patients\.csv is damaged: .*{cause}"):
        read_results(folder)


@pytest.mark.parametrize("name", ["predictions.csv", "patients.csv", "recordings.csv"])
def test_a_folder_without_digests_is_refused_where_its_ids_disagree(folder, name):
    document = json.loads((folder / "provenance.json").read_text())
    for layout in document["tables"].values():
        del layout["sha256"]
    (folder / "provenance.json").write_text(json.dumps(document))
    assert list(read_results(folder).patients["patient"]) == AWKWARD
    resave(folder / name, without_zeros)
    with pytest.raises(InputError, match=rf"{name}.* one of the two was changed"):
        read_results(folder)


@pytest.mark.parametrize("name", ["provenance.json", "examples.json"])
def test_deeply_nested_json_is_refused_by_name(folder, name):
    (folder / name).write_text("[" * 100_000)
    with pytest.raises(InputError, match=f"{name} is damaged"):
        read_results(folder)
