"""`by`: the summary of each subgroup, from the label table and participants.tsv."""

import shutil

import pandas as pd
import pytest

import eegclf
from eegclf.datasets import simulate
from eegclf.report import export_results
from eegclf.results import read_results
from eegclf.viz import plot_subgroups
from tests.experiments.runs import Tally
from tests.viz.runs import blank

PEOPLE = (
    "participant_id\tage\tsite\nsub-sim01\t17.5\tA\nsub-sim02\t1.8E+01\tB\nsub-sim03\t89+\tNA\n"
)
BY = ["sex", "age", "age:50", "site", "state", "side", "type", "length:40"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Two files for each of four patients. The last is not among the participants."""
    folder = tmp_path_factory.mktemp("subgroups") / "eeg"
    simulate(folder, patients=4, hours=0.4, session_hours=0.2, seizures_per_hour=10, sfreq=128)
    labels = pd.read_csv(folder / "labels.csv")
    sex = labels["patient"].map({"sim01": "F", "sim02": "f", "sim03": "M"})
    labels.assign(
        Sex=sex.where(~labels["patient"].duplicated()),
        state=["asleep" if file.endswith("1.edf") else "awake" for file in labels["file"]],
        side=["left" if row % 2 else "right" for row in labels.index],
        seizure_type=["absence" if row % 3 else "" for row in labels.index],
    ).to_csv(folder / "labels.csv", index=False)
    (folder / "participants.tsv").write_text(PEOPLE)
    return folder


def experiment(data, **settings):
    return eegclf.Experiment(data=data, models="svm-rbf", cv="cross-patient", **settings)


@pytest.fixture(scope="module")
def results(data):
    return eegclf.run(experiment(data, by=BY), jobs=1)


def groups(results, by):
    return results.subgroups[results.subgroups["by"] == by].set_index("group")


def test_the_table_is_the_summary_with_two_more_columns(results):
    assert list(results.subgroups.drop(columns=["by", "group"])) == list(results.summary)


def test_a_group_of_patients_has_the_means_of_its_patients(results):
    women, patients = groups(results, "sex").loc["F"], results.patients.iloc[:2]
    assert list(groups(results, "sex").index) == ["F", "M", "missing"]
    assert (women["patients"], women["seizures"]) == (2, patients["seizures"].sum())
    assert women["auc"] == pytest.approx(patients["auc"].mean())
    assert women["auc_low"] <= women["auc"] <= women["auc_high"]
    assert "Empty cells of sim01, sim02, sim03 took the value" in women["note"]


def test_a_group_of_one_patient_says_that_it_has_no_interval(results):
    man = groups(results, "sex").loc["M"]
    assert man["auc"] == results.patients["auc"][2]
    assert man[["auc_low", "event_sensitivity_low", "false_alarms_per_day_high"]].isna().all()
    assert man["note"].startswith("Too small for an interval: 1 patient.")


def test_the_forest_plot_has_each_groups_mean_and_is_hollow_without_an_interval(results):
    ax = plot_subgroups(results, "auc", by="sex", ax=blank())
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert names == ["F (n = 2)", "M (n = 1)", "missing (n = 1)", "All (n = 4)"]
    filled, hollow = ax.lines[:2]
    women, *lone = groups(results, "sex")["auc"]
    assert filled.get_xdata() == pytest.approx([women, results.summary["auc"].item()])
    assert (hollow.get_xdata().tolist(), hollow.get_markerfacecolor()) == (lone, "white")
    for metric in ("event_sensitivity", "false_alarms_per_day"):
        ax = plot_subgroups(results, metric, by="sex", ax=blank())
        assert ax.lines[0].get_xdata()[0] == pytest.approx(groups(results, "sex")[metric]["F"])


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("age", {"12 to <18": 1, "18 to <40": 1, "65 or more": 1, "missing": 1}),
        ("age:50", {"<50": 2, "50 or more": 1, "missing": 1}),
        ("site", {"A": 1, "B": 1, "missing": 2}),
    ],
)
def test_participants_give_bands_and_the_missing_are_a_group(results, by, expected):
    assert list(groups(results, by)["patients"].items()) == list(expected.items())


def test_a_column_that_varies_within_patients_groups_their_recordings(results):
    asleep, alarms = groups(results, "state").loc["asleep"], results.alarms
    own = results.seizures[results.seizures["file"].str.endswith("1.edf")]
    assert (asleep["seizures"], asleep["detected"]) == (len(own), sum(own["status"] == "caught"))
    assert asleep["hours"] == pytest.approx(4 * 0.2)
    false = alarms["file"].str.endswith("1.edf") & ~alarms["true_alarm"]
    assert asleep["false_alarms"] == false.sum()


def test_seizures_are_grouped_by_their_own_cells_type_and_length(results, data):
    labels = pd.read_csv(data / "labels.csv")
    labels["caught"] = labels.merge(results.seizures, on=["file", "onset"])["status"] == "caught"
    for by, group, own in [
        ("side", "left", labels["side"] == "left"),
        ("type", "absence", labels["seizure_type"].notna()),
        ("type", "missing", labels["seizure_type"].isna()),
        ("length:40", "<40 s", labels["duration"] < 40),
        ("length:40", "40 s or more", labels["duration"] >= 40),
    ]:
        row, caught = groups(results, by).loc[group], labels[own].groupby("patient")["caught"]
        assert (row["seizures"], row["detected"]) == (own.sum(), caught.sum().sum())
        assert row["event_sensitivity"] == pytest.approx(caught.mean().mean())
        assert row[["auc", "false_alarms_per_day"]].isna().all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"by": "gender"}, "Unknown column 'gender'.*age, site.*Sex"),
        ({"by": "age:65,18"}, "needs rising numbers"),
        ({"by": "site:3"}, "holds no number"),
        ({"by": "length", "task": "phase"}, "groups seizures"),
    ],
)
def test_a_column_that_cannot_be_used_is_refused_before_any_work(data, settings, message):
    with pytest.raises(eegclf.InputError, match=message):
        eegclf.run(experiment(data, **settings), jobs=1, progress=(tally := Tally()))
    assert not tally.folds


def test_participants_who_are_none_of_the_patients_are_pointed_out(data, tmp_path):
    copy = shutil.copytree(data, tmp_path / "eeg")
    (copy / "participants.tsv").write_text(PEOPLE.replace("sim", ""))
    [row] = eegclf.run(experiment(copy, by="age"), jobs=1).subgroups.itertuples()
    assert row.group == "missing"
    assert "ids in participants.tsv must be those of the patients" in row.note


def test_a_participant_with_two_rows_is_refused(data, tmp_path):
    copy = shutil.copytree(data, tmp_path / "eeg")
    (copy / "participants.tsv").write_text(PEOPLE + "sim01\t3\tA\n")
    with pytest.raises(eegclf.InputError, match=r"participants.tsv, line 5: sim01 has another"):
        eegclf.run(experiment(copy, by="age"), jobs=1)


def test_classes_are_summarised_by_patients_and_recordings(data):
    results = eegclf.run(experiment(data, by=["sex", "state"], task="phase"), jobs=1)
    mean = results.patients["accuracy"][:2].mean()
    assert groups(results, "sex")["accuracy"]["F"] == pytest.approx(mean)
    assert groups(results, "state")["windows"].sum() == results.summary["windows"].item()


def test_adding_it_to_a_finished_run_fits_nothing_even_without_the_folds(data, results, tmp_path):
    out = tmp_path / "out"
    eegclf.run(experiment(data), out=out, jobs=1)
    assert not (out / "subgroups.csv").exists()
    for fold in out.glob("folds/*/*.npz"):
        fold.unlink()
    eegclf.run(experiment(data, by="site"), out=out, jobs=1, progress=(tally := Tally()))
    assert not tally.folds
    stored = read_results(out).subgroups
    assert stored["auc"].tolist() == groups(results, "site")["auc"].tolist()
    assert "Forest plot: ROC AUC by site" in (out / "report.html").read_text()
    names = {path.name for path in export_results(out, tmp_path / "paper")}
    assert {"subgroups.tex", "subgroups-site-auc-cross-patient.pdf"} <= names
    assert "by site (A, B, missing)" in (tmp_path / "paper/methods.md").read_text()
    eegclf.run(experiment(data), out=out, jobs=1)
    assert not (out / "subgroups.csv").exists()
