import re
import subprocess
import sys
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path

import matplotlib
import numpy as np
import pytest

from eegclf import InputError, viz
from eegclf.results import read_results
from eegclf.viz._kinds import available_plots
from eegclf.viz._render import to_pdf, to_svg
from tests.viz.runs import AWKWARD, blank, drawn, run_of, scored, texts

CV = "cross-patient"
RELEASED = Path(__file__).parents[1] / "releases/1.0.0/results"
KINDS = ["tradeoff", "roc", "patients", "confusion", "timeline"]


@pytest.fixture(scope="module")
def results():
    return run_of({(m, CV): scored("abc", noise=1.2, seed=s) for s, m in enumerate("mn")})


def test_the_tradeoff_is_the_mean_of_what_each_patient_catches_within_a_rate():
    windows = scored("ab", noise=0)
    # Patient b has two false alarms in an hour, 48 a day, that outscore the seizure.
    windows.loc[(windows["patient"] == "b") & windows["start"].isin([2000, 3000]), "score"] = 5
    ax = viz.plot_tradeoff(run_of({("m", CV): windows}), ax=blank())
    caught = dict(drawn(ax, "m").get_xydata().round(6).tolist())
    assert [caught[rate] for rate in (0, 24, 48)] == [0.5, 0.5, 1]
    assert ax.lines[1].get_xydata().tolist() == [[24, 1]]


def test_the_curves_agree_with_the_summary_table(results):
    roc, tradeoff = viz.plot_roc(results, ax=blank()), viz.plot_tradeoff(results, ax=blank())
    for row in results.summary.itertuples():
        x, y = drawn(roc, row.model).get_data()
        assert np.trapezoid(y, x) == pytest.approx(row.auc, abs=0.001)
        x, y = drawn(tradeoff, row.model).get_data()
        assert y[x == 24] == pytest.approx(row.sensitivity_at_24)


def test_each_patients_dot_is_in_that_patients_row(results):
    ax = viz.plot_patients(results, "specificity", ax=blank())
    names = [label.get_text() for label in ax.get_yticklabels()]
    shown = {names[round(y)]: x for x, y in drawn(ax, "n").get_xydata()}
    own = results.patients.query("model == 'n'")
    assert shown == dict(zip(own["patient"], own["specificity"], strict=True))


def test_the_confusion_matrix_counts_scored_windows_with_the_truth_in_rows():
    windows = scored("a", noise=0)
    windows.loc[windows["start"].isin([600, 610]), "score"] = -1
    windows.loc[windows["start"] == 0, "score"] = 1
    windows.loc[windows["start"] == 10, "score"] = np.nan
    ax = viz.plot_confusion(run_of({("m", CV): windows}), ax=blank())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["seizure", "other EEG"]
    assert {text.get_position(): text.get_text() for text in ax.texts} == {
        (0, 0): "8\n80.0%",
        (1, 0): "2\n20.0%",
        (0, 1): "1\n0.3%",
        (1, 1): "348\n99.7%",
    }


def test_a_timeline_lays_recordings_end_to_end():
    windows = scored("ab", noise=0).assign(patient="a")
    windows.loc[(windows["file"] == "b.edf") & (windows["start"] == 2000), "score"] = 1
    ax = viz.plot_timeline(run_of({("m", CV): windows}), ax=blank())
    # Each is marked at its middle, in hours.
    assert 3600 * drawn(ax, "caught seizure").get_xdata() == pytest.approx([650, 4250])
    assert 3600 * drawn(ax, "false alarm").get_xdata() == pytest.approx([5605])


def test_twelve_models_differ_by_marker_and_keep_their_colour_beside_a_failed_one():
    names = [f"m{number}" for number in range(12)]
    windows = scored("a", windows=90)
    whole = run_of({(name, CV): windows for name in names})
    lines = [drawn(ax, name) for ax in [viz.plot_roc(whole, ax=blank())] for name in names]
    assert len({line.get_marker() for line in lines}) == 12
    failed = replace(whole, summary=whole.summary[whole.summary["model"] != "m0"])
    for plot in (viz.plot_roc, viz.plot_tradeoff, viz.plot_patients):
        assert (
            drawn(plot(failed, models="m3", ax=blank()), "m3").get_color() == lines[3].get_color()
        )
    with pytest.raises(InputError, match="m0 failed"):
        viz.plot_roc(failed, models="m0", ax=blank())


def test_the_scheme_across_patients_is_drawn_unless_another_is_asked_for():
    both = run_of({("m", cv): scored("ab") for cv in ("within-patient", CV)}, simulated=True)
    assert both.plot(ax=blank()).get_title() == "Across patients, 2 patients (simulated)"
    assert viz.plot_roc(both, cv="within-patient", ax=blank()).get_title().startswith("Within")


def test_excerpts_are_refused_a_tradeoff_and_get_a_roc_curve_by_default():
    clips = run_of({("m", CV): scored("ab", windows=80)}, clip=True)
    with pytest.raises(InputError, match="no false-alarm rate"):
        viz.plot_tradeoff(clips)
    with pytest.raises(InputError, match="No patient has a value for latency_s"):
        viz.plot_patients(clips, "latency_s")
    assert available_plots(clips) == KINDS[1:]
    assert clips.plot(ax=blank()).get_ylabel() == "Window sensitivity"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "rock"}, "Did you mean 'roc'"),
        ({"cv": "forward"}, "Choose from: cross-patient"),
        ({"models": ["x"]}, "Unknown model"),
        ({"models": []}, "is empty"),
        ({"patient": "z"}, "Unknown patient"),
        ({"metric": "AUC"}, "Unknown metric"),
        ({"ax": [1]}, "one Matplotlib Axes"),
    ],
)
def test_a_wrong_choice_is_refused_with_the_right_ones(results, options, message):
    with pytest.raises(InputError, match=message):
        results.plot(**options)


@pytest.mark.parametrize("kind", KINDS)
def test_a_folder_of_release_1_0_0_is_drawn_and_no_setting_changes(kind):
    before = dict(matplotlib.rcParams.copy())
    svg = to_svg(partial(read_results(RELEASED).plot, kind), "a")
    assert any("simulated" in text for text in texts(svg))
    assert dict(matplotlib.rcParams.copy()) == before


def test_names_stay_text():
    awkward = run_of({(name, CV): scored(AWKWARD, windows=90) for name in AWKWARD})
    shown = texts(to_svg(partial(viz.plot_patients, awkward), "a"))
    assert [shown.count(name) for name in AWKWARD] == [2] * len(AWKWARD)


def test_two_svgs_share_no_id_and_refer_only_to_their_own(results):
    svgs = [to_svg(partial(viz.plot_roc, results), name) for name in "ab"]
    ids = [re.findall(r' id="(.*?)"', svg) for svg in svgs]
    assert len({*ids[0], *ids[1]}) == len(ids[0]) + len(ids[1]) > 0
    assert set(re.findall(r'(?:href="|url\()#([\w-]+)', svgs[0])) == set(ids[0])
    assert "<style" not in svgs[0]


@pytest.mark.parametrize("n_patients", [1, 24, 41])
def test_labels_of_a_dot_plot_do_not_overlap(n_patients):
    many = run_of({("m", CV): scored([f"p{n}" for n in range(n_patients)], windows=80)})
    kept = []
    to_pdf(lambda ax: kept.append(viz.plot_patients(many, ax=ax)))
    boxes = [label.get_window_extent() for label in kept[0].get_yticklabels()]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert len(drawn(kept[0], "m").get_xdata()) == n_patients


def test_pyplot_is_imported_only_for_a_plot_without_axes():
    code = f"""
import sys, matplotlib.figure, eegclf.results, eegclf.viz as viz
results = eegclf.results.read_results({str(RELEASED)!r})
viz.plot_roc(results, ax=matplotlib.figure.Figure().add_subplot())
assert "matplotlib.pyplot" not in sys.modules
assert viz.plot_roc(results) is sys.modules["matplotlib.pyplot"].gca()
"""
    subprocess.run([sys.executable, "-c", code], check=True)
