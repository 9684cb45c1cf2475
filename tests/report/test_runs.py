"""The reports that real runs write: of many classes, of a study, and with shared excerpts."""

import re
from collections import Counter
from dataclasses import replace
from itertools import product, zip_longest

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import eegclf
from eegclf.cli._closing import show_results
from eegclf.evaluation import Fold, Plan
from eegclf.experiments import _examples
from eegclf.features import ChannelFeatures
from eegclf.models import Model
from eegclf.results import Study
from tests.report.dom import parse, render, select, table, text
from tests.report.synthetic import make_results, make_windows
from tests.viz.runs import run_of, scored

CV = "cross-patient"


def test_a_run_of_phases_reports_each_patients_matrix_recalls_and_aucs(
    command, simulated_eeg, tmp_path
):
    arguments = ("--task", "phase", "--model", "svm-rbf", "--cv", CV, "--jobs", 1)
    assert command("run", simulated_eeg, *arguments, "--out", tmp_path)[0] == 0
    page, windows = parse(tmp_path / "report.html"), pd.read_csv(tmp_path / "predictions.csv")
    assert "not a validated forecast" in text(*select(page, "caution"))
    assert "alarm" not in text(*select(page, "main"))
    macro = []
    for patient, own in windows.dropna(subset="predicted").groupby("patient"):
        [matrix] = select(select(page, f"patient={patient}&model=svm-rbf&scheme={CV}")[0], "table")
        names, *cells, recalls, aucs = zip_longest(*table(matrix)[1:])
        counts = confusion_matrix(own["label"], own["predicted"], labels=names)
        assert [[int(cell.split()[0]) for cell in column] for column in cells] == counts.T.tolist()
        expected = []
        for name, row, recall, auc in zip(names, counts, recalls, aucs, strict=True):
            if row.sum() < 5:
                assert recall == "Needs 5 scored windows of the class in a patient"
                continue
            expected.append(roc_auc_score(own["label"] == name, own[f"score_{name}"]))
            assert (recall, auc) == (
                f"{row[names.index(name)] / row.sum():.1%}",
                f"{expected[-1]:.3f}",
            )
        macro.append(np.mean(expected))
    assert text(*select(page, "headlines")).startswith(f"{np.mean(macro):.3f} macro AUC")
    assert len(table(select(page, "classes")[0])) == 1 + 4


def test_a_rare_class_says_why_it_has_no_figures_and_is_called_missing_once(tmp_path, capsys):
    y, patients = np.tile(["a", "b"], 30).astype(object), np.repeat(["p", "q", "r"], 20)
    y[[0, 1, 20]] = "x", "y", "z"
    X = np.random.default_rng(0).normal(0, 20, size=(60, 2, 256))
    results = eegclf.evaluate(X, y, patients=patients, sfreq=128, models="svm-rbf", cv=CV, jobs=1)
    page = render(results, tmp_path, drawn=True)
    assert table(select(page, "classes")[0])[-1] == [
        "z",
        "Needs 5 scored windows of the class in a patient",
    ]
    show_results(results, tmp_path)
    for shown in (text(*select(page, "models")), capsys.readouterr().out):
        assert re.findall(r"not predicted in it: (.*?)\.", shown) == ["x", "y", "z"]


def test_a_study_shows_the_training_windows_that_folds_had(tmp_path):
    arms = {}
    for pairs, size in product(("left", "right"), (50, 4000)):
        run = run_of(
            {("m", CV): scored("abc", windows=80)},
            arm={"cohort": "", "pairs": pairs, "train_size": size},
        )
        name = f"{pairs}{size}"
        arms[name] = replace(run, folds=run.folds.assign(train_windows=min(size, 90)))
    page = render(Study(arms), tmp_path, drawn=True)
    means = table(select(select(page, "means")[0], "table")[0])
    assert [row[2:4] for row in means[1:3]] == [["50", "50"], ["4,000", "90"]]
    assert "4,000" not in text(*select(page, "ablations"))
    assert "90 training windows" in text(*select(page, "ablations"))
    tests = text(*select(page, "tests"))
    assert "m; training size 4,000: left vs right" in tests
    assert "m; pairs left: 50 vs 4,000" in tests


def test_a_study_gets_one_report_of_its_axes_tests_and_chosen_pairs(
    command, simulated_eeg, tmp_path
):
    arguments = ("--pairs", "left", "--pairs", "right", "--best-pairs", 2, "--model", "svm-rbf")
    assert (
        command("run", simulated_eeg, *arguments, "--cv", CV, "--jobs", 1, "--out", tmp_path)[0]
        == 0
    )
    report = tmp_path / "report.html"
    written, page = report.read_bytes(), parse(report)
    plots = [text(each) for each in select(select(page, "ablations")[0], "svg")]
    assert len(plots) == 3
    assert all("left right Pairs" in plot for plot in plots)
    assert text(*select(page, "caution")).count("Simulated data.") == 1

    left, right = (
        pd.read_csv(tmp_path / f"pairs-{side}/patients.csv") for side in ("left", "right")
    )
    test = table(select(page, "pairs")[0])[1]
    assert test[0] == "svm-rbf: left vs right"
    difference = (left["auc"] - right["auc"]).dropna()
    assert float(test[1].replace("−", "-")) == pytest.approx(difference.mean(), abs=6e-4)
    assert int(test[3]) == len(difference)
    for shown in (page, parse(tmp_path / "pairs-left/report.html")):
        chosen = [[row[0], row[3]] for row in table(select(shown, "chosen")[0])[1:]]
        assert chosen == left[["patient", "pairs"]].to_numpy().tolist()

    links = {each.get("href") for each in page.iter("a") if not each.get("href").startswith("#")}
    assert links == {"pairs-left/report.html", "pairs-right/report.html"}
    arm = parse(tmp_path / "pairs-left/report.html")
    assert text(*select(arm, "h1")).endswith(": pairs-left")
    assert "../report.html" in {each.get("href") for each in arm.iter("a")}
    assert f"{left['detected'].sum()} of {left['seizures'].sum()}" in text(*select(page, "means"))
    for path in [report, *(tmp_path / link for link in links)]:
        path.unlink()
    assert command("report", tmp_path)[1] == f"Report: {report}\n"
    assert report.read_bytes() == written


@pytest.mark.parametrize("room", [3, 120])
def test_models_share_the_excerpts_and_every_miss_gets_one_if_there_is_room(
    room, simulated_eeg, tmp_path, monkeypatch
):
    monkeypatch.setattr(_examples, "_MOST_EXAMPLES", room)
    features = ChannelFeatures(["line_length"])
    blind = [Model(name, features, DummyClassifier(strategy="most_frequent")) for name in "abc"]
    experiment = eegclf.Experiment(data=simulated_eeg, models=blind, cv=CV)
    results = eegclf.run(experiment, out=tmp_path, jobs=1)
    missed = results.seizures[results.seizures["status"] == "missed"]
    assert len(missed) >= 9
    each = min(room, len(missed)) // 3
    assert Counter(example.model for example in results.examples) == dict.fromkeys("abc", each)
    assert len({example.patient for example in results.examples}) == 3
    assert len(select(parse(tmp_path / "report.html"), "card")) == len(results.examples)


class Counting(LogisticRegression):
    """Counts its fits, and flags a fifth of the normal windows."""

    fits = 0

    def fit(self, X, y):
        Counting.fits += 1
        super().fit(X, y)
        self.intercept_ -= np.quantile(self.decision_function(X[y == 0]), 0.8)
        return self


def test_a_fold_is_fitted_once_and_explains_every_event_by_its_own_window(simulated_eeg, tmp_path):
    eager = Model(
        "eager",
        ChannelFeatures(["line_length"]),
        make_pipeline(StandardScaler(), Counting()),
    )
    blind = Model("blind", eager.features, DummyClassifier(strategy="most_frequent"))
    experiment = eegclf.Experiment(data=simulated_eeg, models=[eager, blind], cv=CV, smoothing=2)
    Counting.fits = 0
    results = eegclf.run(experiment, out=tmp_path, jobs=1)
    assert Counting.fits == 3
    n_events = len(results.seizures) + (~results.alarms["true_alarm"]).sum()
    page = parse(tmp_path / "report.html")
    assert len(results.examples) == len(select(page, "reasons")) == n_events
    assert not select(page, "review")
    assert {example.kind for example in results.examples} == {"caught", "missed", "false-alarm"}
    alarm = results.predictions.set_index(["model", "file", "start"])["alarm"]
    for example in results.examples:
        assert example.explanation.score == pytest.approx(example.score, abs=1e-3)
        assert alarm[example.model, example.file, example.start] == (example.kind != "missed")
        if example.kind == "missed":
            assert example.trace_start < example.event[1] < example.end


def test_more_folds_explain_no_more_events_and_those_with_a_seizure_come_first():
    windows = pd.DataFrame(
        {"patient": np.repeat(["a", "b"], 500), "label": np.arange(1000) % 50 < 1}
    )
    plan = Plan([Fold(str(row), np.empty(0), np.array([row])) for row in range(1000)], {})
    shares = pd.Series(_examples.fold_shares(plan, windows, cell=0, n_cells=4))
    assert shares.groupby(windows["patient"]).sum().tolist() == [30, 30]
    assert (shares[windows["label"]] == 1).all()


@pytest.mark.parametrize(
    ("patients", "ending"),
    [
        ("abc", "With 3 patients no lead can be significant"),
        ("abcdefg", "significantly ahead of left"),
    ],
)
def test_a_study_says_which_arm_is_better(patients, ending, tmp_path):
    arms = {}
    for pairs, f1 in (("left", 0.2), ("right", 0.7)):
        run = run_of({("m", CV): scored(patients, windows=80)}, arm={"cohort": "", "pairs": pairs})
        arms[pairs] = replace(run, patients=run.patients.assign(event_f1=f1))
    verdict = text(*select(render(Study(arms), tmp_path), "verdict"))
    assert "right is first by mean event F1, with 0.700 against 0.200 for left" in verdict
    assert ending in verdict


def test_notes_name_flags_and_show_no_backticks(tmp_path):
    note = 'Say so with `unlabelled="seizure-free"`, or add a `patient` column.'
    page = render(make_results({("m", CV): make_windows("a")}, notes=[note]), tmp_path)
    assert "with --unlabelled seizure-free, or add a patient column." in text(
        *select(page, "notes")
    )
