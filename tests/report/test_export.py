import re
import shutil
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import eegclf
from eegclf import InputError
from eegclf.cli._closing import show_study
from eegclf.datasets import simulate
from eegclf.experiments import run_study
from eegclf.recordings import PAIRS
from eegclf.report import export_results
from eegclf.report._markup import TextTable, latex, latex_table, markdown_table
from eegclf.results import Study, read_results, write_results
from eegclf.results._results import Failure
from eegclf.results._study import stage_study
from tests.report.synthetic import make_results, make_windows
from tests.viz.runs import AWKWARD, run_of, scored, undrawn

CV = "cross-patient"
RELEASED = Path(__file__).parents[1] / "releases/1.0.0/results"


@pytest.fixture
def brief(monkeypatch):
    """Empty figures and one example, for the tests of the text."""
    monkeypatch.setattr("eegclf.experiments._examples._MOST_EXAMPLES", 1)
    with undrawn():
        yield


def cells(text):
    """The rows of a Markdown table, as a reader sees them. Any markup in a cell fails."""
    rows = []
    for token in MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text):
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline" and rows:
            assert {child.type for child in token.children} <= {"text"}
            rows[-1].append("".join(child.content for child in token.children))
    return rows


def table(path):
    header, *body = cells(path.read_text("utf-8"))
    return pd.DataFrame(body, columns=header)


def test_a_folder_of_release_1_0_0_gives_figures_of_column_width_and_its_numbers(command, tmp_path):
    status, stdout, _ = command("export", RELEASED, "--out", tmp_path)
    assert (status, "methods.md" in stdout) == (0, True)
    kinds = {"tradeoff", "roc", "patients", "confusion", "timeline", "traces", "alignment"}
    assert {path.stem.split("-")[0] for path in tmp_path.glob("*.svg")} == kinds
    for path in tmp_path.glob("*.svg"):
        points = 504 if path.name.startswith(("timeline", "traces")) else 252
        assert ElementTree.parse(path).getroot().get("width") == f"{points}pt"
        assert f"/MediaBox [ 0 0 {points} ".encode() in path.with_suffix(".pdf").read_bytes()
        assert f"`{path.stem}`" in (tmp_path / "captions.md").read_text()
    assert table(tmp_path / "summary.md")["ROC AUC"][1] == "0.946 (0.723 to 1.000)"
    assert r"knn-dtw & 2 of 6 & 33.3\% (" in (tmp_path / "events.tex").read_text()
    methods = (tmp_path / "methods.md").read_text()
    for words in ("6 recordings of 2 patients", "144 windows (28", "eegclf 1.0.0", "no record of"):
        assert words in methods


def test_the_methods_give_the_settings_of_the_run(brief, simulated_eeg, tmp_path):
    settings = {"window": 8, "step": 16, "train_size": 120, "seeds": 7, "smoothing": 2}
    settings |= {"merge_gap": 45, "background": 3, "pairs": "F7-T7,F8-T8", "cv": CV}
    out = tmp_path / "out"
    eegclf.run(eegclf.Experiment(data=simulated_eeg, models="svm-rbf", out=out, **settings), jobs=1)
    methods = export_results(out, tmp_path / "paper")[0].read_text()
    for words in [
        *(
            "windows of 8 s, one every 16 s",
            "more than 120",
            "seed 7",
            "last 2 scores",
            "45 s apart",
        ),
        *(
            "last 3 minutes",
            "2 bipolar pairs (F7-T7, F8-T8)",
            "(3 folds)",
            "Simulated EEG says nothing",
        ),
    ]:
        assert words in methods
    assert "PhysioNet" not in methods
    with (out / "experiment.toml").open("a") as file:
        file.write("[")
    with pytest.raises(InputError, match=r"experiment\.toml is damaged"):
        export_results(out, tmp_path / "again")


def test_the_methods_name_each_cohort_and_describe_a_pipeline_in_words(
    brief, simulated_eeg, tmp_path
):
    other = simulate(tmp_path / "south", patients=2, hours=0.2, sfreq=128)
    steps = ["standard-scaler", {"type": "sklearn.linear_model.LogisticRegression", "C": 2}]
    model = {"name": "own", "features": "band-energies", "classifier": steps}
    cohorts = {"north": {"data": simulated_eeg}, "south": {"data": other}}
    experiment = eegclf.Experiment(cohorts=cohorts, models=[model], cv=CV, by="length")
    run_study(experiment, out=tmp_path / "o", jobs=1)
    methods = export_results(tmp_path / "o", tmp_path / "paper")[0].read_text()
    assert re.search(r"540 windows \(\d+ seizure\) in cohort north and 144 windows", methods)
    assert "(3 folds in cohort north and 2 folds in cohort south)" in methods
    assert "sklearn.linear\\_model.LogisticRegression (C = 2), after standardisation" in methods
    # One model has no other to be tested against.
    assert "With 2 tested patients, intervals are wide.\n" in methods
    assert "The data of cohort south were" in methods
    assert "Arm south. Subgroups." in (tmp_path / "paper/subgroups-2.md").read_text()
    assert "Event F1" in (tmp_path / "paper/ablation.md").read_text()
    assert 'href="south/report.html#subgroups"' in (tmp_path / "o/report.html").read_text()
    arm = " ".join((tmp_path / "o/south/report.html").read_text().split())
    assert "<b>own</b> is the only model." in arm
    assert not re.search(r"Pipeline\(|`|\d, \d{3}", methods)


def test_a_transfer_names_both_sides_and_cites_their_databases(brief, tmp_path):
    tested = run_of({("m", "transfer"): scored(["PN00", "PN01"], windows=80)}, clip=True)
    trained = tested.recordings[:1].assign(dataset="boston", patient="a", file="a.edf")
    run = tested.provenance.model_copy(update={"layouts": {"boston": "CHB-MIT", "set": "clips"}})
    recordings = pd.concat([trained, tested.recordings], ignore_index=True)
    write_results(replace(tested, recordings=recordings, provenance=run), tmp_path)
    methods = export_results(tmp_path, tmp_path / "paper")[0].read_text()
    assert re.search(
        r"training data \(boston\).* of 1 patient,.*test data.* of 2 patients", methods
    )
    assert all(words in methods for words in ("Shoeb", "Detti", "not comparable"))
    assert re.findall(r"The (\S+) database was recognised by", methods) == ["Siena"]
    assert "False alarms a day" not in table(tmp_path / "paper/events.md")


def test_a_failed_model_is_named_under_the_tables_and_models_get_a_file_each(brief, tmp_path):
    names = ["a/b", "A b", "../患者"]
    cells = {(name, CV): scored("pq", windows=80) for name in names}
    failures = [Failure("broken", CV, "p", "no")]
    write_results(run_of(cells, failures=failures), tmp_path)
    notes, out = [], tmp_path / "paper"
    files = export_results(tmp_path, out, notify=notes.append)
    assert sorted(files) == sorted(out.glob("[!.]*"))
    assert len(list(out.glob("confusion-*.svg"))) == 3
    assert list(table(out / "summary.md")["Model"]) == names
    for name in ("summary.tex", "methods.md", "captions.md"):
        assert "left out: broken (cross-patient)" in (out / name).read_text("utf-8")
    assert "XeLaTeX" in notes[0]


def test_a_run_with_many_classes_has_a_row_for_each_and_no_alarms(brief, tmp_path):
    y = np.tile(list("abc"), 20)
    X = np.random.default_rng(0).normal(scale=20, size=(60, 2, 256))
    X[y == "c"] *= 4
    patients = np.repeat(["p", "q"], 30)
    results = eegclf.evaluate(X, y, patients=patients, sfreq=128, models="svm-rbf", cv=CV, jobs=1)
    write_results(results, tmp_path)
    methods = export_results(tmp_path, out := tmp_path / "paper")[0].read_text()
    recalls = table(out / "classes.md").set_index("Class")["Recall"]
    assert recalls["c"].startswith("100.0%")
    assert recalls["a"].startswith(f"{results.summary['recall_a'][0]:.1%}")
    assert "classes were a, b and c" in methods
    assert not re.search("alarm|as seizure", methods.partition("## Caveats")[0])


def test_a_caveat_that_two_schemes_share_is_given_once(brief, tmp_path):
    cells = {("m", CV): "ab", ("m", "within-patient"): "a"}
    run = run_of({cell: scored(who, windows=80) for cell, who in cells.items()}, clip=True)
    write_results(run, tmp_path / "run")
    methods = export_results(tmp_path / "run", tmp_path / "paper")[0].read_text()
    assert methods.count("latency cannot be measured on clips") == 1
    assert methods.count("One patient gives no interval") == 1


def test_a_study_gives_its_curve_and_a_row_for_each_arm(tmp_path):
    arms = {}
    for size, noise in ((50, 3), (400, 1)):
        cell = {("m", CV): scored("abc", windows=80, noise=noise)}
        arm = {"cohort": "", "pairs": "all", "train_size": size}
        arms[f"size-{size}"] = run_of(cell, arm=arm, clip=True)
        write_results(arms[f"size-{size}"], tmp_path / f"size-{size}")
    stage_study(Study(arms), tmp_path.joinpath)
    methods = export_results(tmp_path, out := tmp_path / "paper")[0].read_text()
    assert "2 arms, which differed in training size" in methods
    assert "too few for any difference between arms" in methods
    assert "Training size" in (out / f"ablation-train-size-auc-{CV}.svg").read_text()
    shown = table(out / "ablation.md").set_index("Training size")["ROC AUC"]
    assert shown["50"].startswith(f"{read_results(tmp_path / 'size-50').summary['auc'][0]:.3f}")
    assert table(out / "comparisons-train-size.md")["A − B"][0].startswith("−")


@pytest.mark.parametrize("name", ["methods.md", f"roc-{CV}.pdf"])
def test_no_file_is_replaced_unless_that_is_asked_for(brief, command, tmp_path, name):
    for own in (name, "paper.tex"):
        (tmp_path / own).write_text("mine")
    status, _, stderr = command("export", RELEASED, "--out", tmp_path)
    assert (status, name in stderr, "--overwrite" in stderr) == (2, True, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine", "mine"]
    assert command("export", RELEASED, "--out", tmp_path, "--overwrite")[0] == 0
    assert (tmp_path / name).read_text() != "mine" == (tmp_path / "paper.tex").read_text()
    assert command("export", RELEASED, "--out", tmp_path)[0] == 0


def test_a_damaged_folder_is_refused_before_anything_is_made(command, tmp_path):
    shutil.copytree(RELEASED, tmp_path / "run")
    (tmp_path / "run/summary.csv").unlink()
    status, _, stderr = command("export", tmp_path / "run", "--out", tmp_path / "paper")
    assert (status, "summary.csv" in stderr, (tmp_path / "paper").exists()) == (2, True, False)


def test_names_stay_text_in_markdown():
    names = [*AWKWARD, "[a](b) `c` ~~d~~ &amp; <1 __e__", "a\\|b"]
    shown = cells(markdown_table(TextTable("t", "", ["Name"], [[name] for name in names], 1)))
    assert shown[1:] == [[name] for name in names]


def test_names_stay_text_in_latex():
    assert latex("a_b & 5% #1 $x$ {y}") == r"a\_b \& 5\% \#1 \$x\$ \{y\}"
    assert latex("\\input~^") == r"\textbackslash{}input\textasciitilde{}\textasciicircum{}"
    assert latex("[a]--b\n<1 −2") == r"{[}a]-{}-b \textless{}1 $-$2"


def test_a_long_latex_table_is_cut_into_pages_and_keeps_every_row():
    text = latex_table(TextTable("t", "Long.", ["N"], [[f"p{n}"] for n in range(95)], 1))
    assert (text.count(r"\begin{table*}"), text.count(r"\label")) == (3, 1)
    assert re.findall(r"^p(\d+) ", text, re.M) == [str(n) for n in range(95)]


def test_each_cohort_of_a_study_gets_its_own_curve(brief, tmp_path):
    cell, arms = {("m", CV): scored("ab", windows=80)}, {}
    for name in ("x5", "x10", "y5", "y10"):
        arms[name] = run_of(cell, arm={"cohort": name[0], "train_size": int(name[1:])})
        write_results(arms[name], tmp_path / name)
    stage_study(Study(arms), tmp_path.joinpath)
    names = {path.name for path in export_results(tmp_path, tmp_path / "paper")}
    assert {f"ablation-train-size-auc-{CV}-{cohort}.svg" for cohort in "xy"} < names


@pytest.mark.parametrize(("cohorts", "whose"), [("xx", "arms"), ("xy", "arms of a cohort")])
def test_the_terminal_does_not_say_that_cohorts_share_patients(cohorts, whose, capsys, tmp_path):
    cell = {("m", CV): scored("ab", windows=80)}
    places = [{"cohort": name, "train_size": 5 + n} for n, name in enumerate(cohorts)]
    show_study(Study({str(n): run_of(cell, arm=arm) for n, arm in enumerate(places)}), tmp_path)
    assert f"whom all {whose} share" in capsys.readouterr().out


def test_caveats_are_written_for_print_and_the_notes_go_beside_them(brief, tmp_path):
    notes = ["A run goes without P7-O1: missing from a.edf."]
    pairs = tuple(pair for pair in PAIRS if pair != "P7-O1")
    run = run_of(
        {("m", CV): scored("ab", windows=80)}, notes=notes, pairs=pairs, arm={"pairs": "all"}
    )
    folds = pd.DataFrame({"model": ["m"], "cv": CV, "fold": "a", "note": "Set `smoothing=`."})
    write_results(replace(run, folds=folds), tmp_path / "run")
    methods = export_results(tmp_path / "run", tmp_path / "paper")[0].read_text()
    assert "the analysis left out P7-O1." in methods
    assert "No alarm threshold was set for a target rate" in methods
    assert not re.search("goes without|--[a-z]", methods)
    assert re.search("goes without.*\n- Set --smoothing", (tmp_path / "paper/notes.md").read_text())


def test_few_hours_are_one_caveat_for_all_models_and_schemes(brief, simulated_eeg, tmp_path):
    models = ["svm-rbf", "svm-linear"]
    eegclf.run(eegclf.Experiment(data=simulated_eeg, models=models), out=tmp_path / "run", jobs=1)
    methods = export_results(tmp_path / "run", tmp_path / "paper")[0].read_text()
    assert methods.count("False alarms a day rest on") == 1


def test_the_methods_need_as_many_patients_for_significance_as_the_report(brief, tmp_path):
    windows = make_windows(list("abcdef"))
    results = make_results({(model, CV): windows for model in ("one", "two", "three")})
    write_results(results, tmp_path)
    methods = export_results(tmp_path, tmp_path / "paper")[0].read_text()
    # Six patients give p = 2 / 64 at best, which Holm triples.
    assert "no difference between models can be significant: that takes 7" in methods
    assert "We report the ROC AUC of windows, event sensitivity, false alarms" in methods
