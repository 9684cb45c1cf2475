import json
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qs

import numpy as np
import pandas as pd
import pytest

from eegclf.report import write_report
from eegclf.results import read_results, write_results
from tests.report.dom import render, select, table, text
from tests.report.synthetic import END, ONSET, make_example, make_results, make_windows

VERSION_1 = Path(__file__).parents[1] / "releases/1.0.0/results"


def during(windows, file, start, end):
    return (windows["file"] == file) & (windows["start"] >= start) & (windows["start"] < end)


def headline(page):
    names, figures, faults = table(select(page, "main-figures")[0])[:3]
    labels = [name.removesuffix(" mean of n patients") for name in names]
    return dict(zip(labels, figures, strict=True)), faults[0]


def page_of(report, patient, model="m", cv="forward"):
    return select(report, f"patient={patient}&model={model}&scheme={cv}")[0]


@pytest.fixture(scope="module")
def results():
    """Patient a: both seizures caught, one false alarm. Patient b: one missed, one unusable."""
    windows = make_windows()
    windows.loc[during(windows, "a_0.edf", 100, 110), "score"] = 2.0
    windows.loc[during(windows, "a_1.edf", ONSET, ONSET + 20), "score"] = -1.0
    windows.loc[during(windows, "b_0.edf", ONSET, END), "score"] = -4.0
    windows.loc[during(windows, "b_1.edf", 300, 900), "score"] = np.nan
    examples = [make_example(), make_example("b", kind="missed", explanation=None)]
    return make_results({("m", "forward"): windows}, examples=examples, target=5.0)


@pytest.fixture(scope="module")
def page(results, tmp_path_factory):
    return render(results, tmp_path_factory.mktemp("report"), drawn=True)


def test_the_page_needs_nothing_outside_itself(page):
    ids = [each.get("id") for each in page.iter() if each.get("id")]
    links = {each.get(name) for each in page.iter() for name in ("href", "src")} - {None}
    assert len(ids) == len(set(ids))
    assert links <= {f"#{id_}" for id_ in ids}
    assert not re.search(r"url\(|@import", text(*select(page, "style")))


def test_a_mean_says_that_it_is_one_and_labels_its_interval(page):
    figures, _ = headline(page)
    assert table(select(page, "main-figures")[0])[0][1] == "Seizures caught mean of n patients"
    caught = r"50\.0% n = 2 95% CI [\d.]+% to 100\.0% in all, 2 of 4"
    assert re.fullmatch(caught, figures["Seizures caught"])
    assert figures["Latency"] == "20 s n = 1 no interval"


def test_a_false_alarm_rate_comes_with_interval_hours_and_the_rate_asked(page):
    figures, _ = headline(page)
    # One alarm in 40 minutes is 36 a day, and none in 30 minutes is 0.
    rate = r"18\.0 n = 2 95% CI 0\.0 to [\d.]+ in all, 1 in 1\.2 h; 5 a day asked"
    assert re.fullmatch(rate, figures["False alarms a day"])
    # Patient a is in alarm for 10 + 60 + 40 of 2,400 s, and b never.
    assert figures["Time in alarm"].startswith("2.29%")
    # The exact Poisson interval of one event is 0.0253 to 5.572.
    assert "a day 36.0 95% CI 0.9 to 200.6 ; 1 in 40 min; 5 a day" in text(page_of(page, "a"))


def test_the_answer_says_why_no_rate_was_set(tmp_path):
    results = make_results({("m", "forward"): make_windows("a")})
    folds = results.folds.assign(false_alarms_target=np.nan, note="Too few hours.")
    page = render(replace(results, folds=folds), tmp_path)
    assert "no rate set" in headline(page)[0]["False alarms a day"]
    assert text(*select(page, "models")).count("Too few hours.") == 1


def test_a_rate_that_set_only_some_thresholds_says_so_and_a_trace_shows_its_own(results, tmp_path):
    folds = results.folds.assign(
        false_alarms_target=[5, np.nan, np.nan, np.nan],
        threshold=[-0.25, 0, 0, 0],
        note=["Misses most.", *["Too few hours."] * 3],
    )
    page = render(replace(results, folds=folds), tmp_path)
    assert "in only 1 of 4 folds" in headline(page)[1]
    assert "Misses most. (m: 1 fold) Too few hours. (m: 3 folds)" in text(*select(page, "models"))
    headings = [text(each) for each in select(page, "h4")]
    assert "(alarm above −0.25)" in headings[0]
    assert "score −4.00 (alarm above 0.00)" in headings[1]


def test_the_answer_names_the_patients_on_whom_the_model_fails(page):
    _, faults = headline(page)
    assert faults.startswith("Fails on 2 of 2: a (36.0 false alarms a day")
    assert "b (caught 0 of 2; AUC 0.000)" in faults


def test_unusable_time_is_counted_with_the_seizures_in_it(page):
    caution = text(*select(page, "caution"))
    assert "10 min of 1.3 h unusable" in caution
    assert "Seizures in that time: 1. Of those, 1 could not be scored" in caution


def test_the_confusion_matrix_counts_usable_windows(page):
    first, second = (table(each)[1:] for each in select(page, "confusion"))
    assert first == [["seizure", "10 83.3%", "2 16.7%"], ["other EEG", "1 0.4%", "227 99.6%"]]
    assert second == [["seizure", "0 0.0%", "6 100.0%"], ["other EEG", "0 0.0%", "174 100.0%"]]


def test_every_seizure_is_listed_with_its_outcome_and_latency(page):
    first, second = (table(each)[1:] for each in select(page, "seizures"))
    assert [row[:6] for row in first + second] == [
        ["1", "a_0.edf", "0:10:00", "60 s", "caught", "10 s"],
        ["2", "a_1.edf", "0:10:00", "60 s", "caught", "30 s"],
        ["1", "b_0.edf", "0:10:00", "60 s", "missed", "−4.00"],
        ["2", "b_1.edf", "0:10:00", "60 s", "missed", "—"],
    ]


def test_an_alarm_is_shown_with_its_explanation_and_a_miss_without(page):
    caught, missed = select(page, "card")
    assert text(caught).startswith("Caught seizure 1 a_0.edf at 0:10:00")
    assert table(select(caught, "sources")[0])[1] == ["b", "b_1.edf", "1:02:05", "seizure", "25.0%"]
    assert "Fp1-F7 +75.0% F7-T7 −25.0%" in text(*select(caught, "channels"))
    assert select(caught, "links")
    assert text(missed).startswith("Missed seizure 1 b_0.edf")
    assert not select(missed, "reasons")


def test_a_plain_run_says_what_it_is_and_carries_no_other_warning(page):
    words = text(*select(page, "main")).lower()
    assert "research software, not a medical device" in words
    assert "holds excerpts of eeg" in words
    assert not re.search(
        "simulated|ungrouped|skipped|incomplete|leakage|comparison|nan",
        words.replace("provenance", ""),
    )


@pytest.mark.parametrize(
    ("provenance", "warning"),
    [
        ({"simulated": True}, "Simulated data."),
        ({"grouped": False}, "Ungrouped, optimistic."),
        ({"excerpts": True}, "cannot show false alarms a day or latency"),
        ({"skipped_files": [("x.edf", "It is empty.")]}, "x.edf : It is empty."),
        ({"failures": [("k", "forward", "a-1", "No memory.")]}, "k, forward, fold a-1: No memory."),
    ],
)
def test_what_qualifies_the_figures_stands_above_them(provenance, warning, tmp_path):
    page = render(make_results({("m", "forward"): make_windows("a")}, **provenance), tmp_path)
    words = text(*select(page, "main"))
    assert words.index(warning) < words.index("seizures caught")


def test_on_clips_event_rates_and_their_plots_are_left_out_with_the_reason(tmp_path):
    page = render(make_results({("m", "forward"): make_windows()}, clip=True), tmp_path, drawn=True)
    assert not {"False alarms a day", "Latency"} & set(headline(page)[0])
    assert "excerpts do not count): False alarms a day, Latency." in text(*select(page, "models"))
    assert "False-positive rate" in text(*select(page, "answers"))
    assert [text(each) for each in select(page_of(page, "a"), "figcaption")] == [
        "Confusion matrix, in windows",
        "ROC curve, in windows",
    ]


def test_a_patient_without_seizures_or_predictions_has_no_zero_for_a_figure(tmp_path):
    windows = make_windows("abc")
    windows.loc[windows["patient"] == "b", ["label", "score"]] = 0, -2.0
    tested = windows[windows["patient"] != "c"]
    page = render(make_results({("m", "forward"): tested}, windows=windows), tmp_path, drawn=True)
    assert table(select(page, "matrix")[0])[3:] == [
        ["b", "0.0 false/day"],
        ["c", "not evaluated"],
    ]
    assert "Not evaluated: c" in headline(page)[1]
    assert "Not tested." in text(page_of(page, "c"))


def test_a_scheme_that_tested_nobody_says_so(tmp_path):
    windows = make_windows()
    page = render(make_results({("m", "forward"): windows[:0]}, windows=windows), tmp_path)
    assert table(select(page, "main-figures")[0])[1:] == [["m"], ["Not evaluated: a , b ."]]
    assert "No patient has enough" in text(*select(page, "verdict"))


def test_a_transfer_gives_pages_to_the_tested_patients_only(tmp_path):
    everyone = make_results({("m", "transfer"): make_windows("ab")})
    tested = make_results({("m", "transfer"): make_windows("b")})
    page = render(replace(tested, recordings=everyone.recordings), tmp_path)
    assert [text(each.find(".//h3"))[0] for each in select(page, "article")] == ["b"]
    assert "not counted: only trained on" in table(select(page, "cohort")[0])[1]
    assert "2 seizures in the 1 tested" in text(*select(page, "subtitle"))


def test_the_comparison_puts_the_better_model_first_and_turns_the_sign_with_it(tmp_path):
    good = make_windows("abcdefg", files=1)
    # Three of the six seizure windows score lowest of all, so every patient's AUC is 0.5.
    poor = good.assign(score=good["score"].mask(good["start"].between(ONSET, ONSET + 20), -9.0))
    page = render(make_results({("poor", "forward"): poor, ("good", "forward"): good}), tmp_path)
    # Seven differences of one sign: p = 2 / 2**7.
    row = ["good vs poor", "+0.500", "alike in all", "7", "0.016", "0.016"]
    assert table(select(page, "pairs")[0])[1] == row


def test_the_answer_names_one_model_by_its_alarms_and_not_by_the_best_auc(tmp_path):
    windows = make_windows()
    silent = windows.assign(score=windows["score"] - 10)
    noisy = windows.assign(score=windows["score"].mask(during(windows, "a_0.edf", 0, 10), 9.0))
    page = render(make_results({("silent", "x"): silent, ("noisy", "x"): noisy}), tmp_path)
    assert text(*select(page, "verdict")).startswith("noisy is first of 2 models by mean event F1")
    assert text(*select(page, "headlines")).startswith(
        "4 of 4 seizures caught all patients together 18.0 false alarms a day mean of 2 patients"
    )
    assert "silent" not in text(*select(page, "verdict"))


@pytest.mark.parametrize(
    ("patients", "rivals", "said"),
    [
        # At best p = 2 / 2**n, times the number of pairs of models.
        ("abcde", "p", "With 5 patients no lead can be significant: that takes at least 6."),
        ("abcdef", "p", "significantly ahead of p."),
        ("abcdef", "pq", "With 6 patients no lead can be significant: that takes at least 7."),
    ],
)
def test_the_answer_says_when_the_patients_are_too_few_for_a_test(patients, rivals, said, tmp_path):
    good = make_windows(patients, files=1)
    cells = {(name, "x"): good.assign(score=-1.0) for name in rivals} | {("good", "x"): good}
    assert text(*select(render(make_results(cells), tmp_path), "verdict")).endswith(said)


def test_a_cross_stands_beside_the_figure_that_fails(page):
    first, second = (row[1] for row in table(select(page, "matrix")[0])[2:])
    assert re.fullmatch(r"2 of 2 caught ✕ 36\.0 false/day AUC 0\.99\d", first)
    assert second == "✕ 0 of 2 caught 0.0 false/day ✕ AUC 0.000"


def test_each_note_on_a_test_has_a_mark_of_its_own(tmp_path):
    good = make_windows("abc", files=1)
    odd = good.assign(score=good["score"].mask(good["patient"] == "a", -1.0))
    page = render(make_results({("p", "x"): good, ("q", "x"): good, ("r", "x"): odd}), tmp_path)
    tests = select(select(page, "comparison")[0], "details")[1]
    assert [row[-1] for row in table(tests)[1:]] == ["(1)", "(2)", "(2)"]
    assert "(1) The models differ in 0 of 3 patients" in text(tests)
    assert "(2) The models differ in 1 of 3 patients" in text(tests)


def test_many_false_alarms_are_listed_by_their_scores_and_counted(page, tmp_path):
    assert table(select(page, "false-alarms")[0])[1:] == [
        ["1", "a_0.edf", "0:01:40", "10 s", "2.00", "in review"]
    ]
    windows = make_windows("a", files=1, minutes=120)
    alarming = (windows["start"] >= 2000) & (windows["start"] % 200 == 0)
    windows.loc[alarming, "score"] = windows["start"] / 1000
    many = render(make_results({("m", "forward"): windows}), tmp_path)
    listed = table(select(many, "false-alarms")[0])[1:]
    assert [int(row[0]) for row in listed] == list(range(17, 27))
    assert "These score highest of 26 false alarms" in text(many)


def test_a_model_never_shows_a_window_that_another_model_chose(tmp_path):
    windows = make_windows("a", files=1)
    cells = {("m", "forward"): windows, ("other", "forward"): windows}
    page = render(make_results(cells, examples=[make_example()]), tmp_path)
    assert [len(select(page_of(page, "a", model), "card")) for model in ("m", "other")] == [1, 0]
    assert "EEG was kept for 0 of this page's" in text(page_of(page, "a", "other"))


def test_evidence_that_is_noise_gets_no_map_and_no_leading_channels(results, tmp_path):
    noise = replace(results.examples[0].explanation, localised=False)
    page = render(replace(results, examples=(make_example(explanation=noise),)), tmp_path)
    [channels] = select(page, "channels")
    assert not select(channels, "svg")
    assert text(channels).endswith("No channel stands out, so a map would show only noise.")
    assert json.loads(select(page, "trace")[0].get("data-view"))["leading"] == []


def test_a_channel_whose_share_would_read_as_zero_does_not_lead(results, tmp_path):
    why = replace(results.examples[0].explanation, contributions=(0.75, -0.25, *[1e-6] * 16))
    page = render(replace(results, examples=(make_example(explanation=why),)), tmp_path)
    shares = [text(line).split()[1] for line in select(select(page, "channels")[0], "p")]
    assert shares == ["+75.0%", "−25.0%"]


def test_the_leakage_audit_sets_the_shuffled_figure_beside_the_honest_one(results, tmp_path):
    row = {"model": "m", "cv": "forward", "patients": 2, "auc": 0.75, "shuffled_auc": 0.95}
    page = render(replace(results, leakage=pd.DataFrame([row])), tmp_path)
    shown = table(select(page, "leakage")[0])[1]
    assert shown == ["m", "Forward in time", "2", "0.750", "0.950", "+0.200"]


@pytest.mark.parametrize("name", ['"><script>x</script>', "<b>{{ 7*7 }}$^$", "=1+1", "007"])
def test_a_name_stays_text_wherever_it_appears(name, tmp_path):
    windows = make_windows([name], files=1)
    example = make_example(name, source=name, model=name, cv=name, channels=[name, "Fz-Cz"])
    results = make_results(
        {(name, name): windows, ("m", name): windows},
        examples=[example],
        **{"notes": [name], "layouts": {name: name}, "models": {name: name}, "data_digest": name},
        **{"skipped_files": [(name, name)], "failures": [(name, name, name, name)]},
    )
    write_results(results, tmp_path)
    page = render(read_results(tmp_path), tmp_path, drawn=True)
    assert len(select(page, "script")) == 3  # The excerpts, the menu and the viewer.
    assert json.loads(select(page, "excerpts")[0].text)[0]["channels"][0] == name
    assert parse_qs(select(page, "article")[0].get("id")) == {
        key: [name] for key in ("patient", "model", "scheme")
    }
    assert table(select(page, "cohort")[0])[1][0] == name
    assert name in text(*select(select(page, "answers")[0], "svg"))
    assert f"DTW warping path: {name}" in text(*select(page, "card"))


def test_the_page_does_not_grow_with_the_hours(tmp_path):
    sizes = []
    for hours in (4, 40):
        windows = make_windows("a", minutes=30 * hours)
        write_report(make_results({("m", "forward"): windows}), tmp_path / "report.html")
        sizes.append((tmp_path / "report.html").stat().st_size)
    assert sizes[1] - sizes[0] < 2000


def test_a_version_1_result_folder_still_opens_and_renders(tmp_path):
    results = read_results(VERSION_1)
    page = render(results, tmp_path)
    stored = pd.read_csv(VERSION_1 / "summary.csv")
    assert results.provenance.format_version == 1
    assert all(f"{auc:.3f} n =" in text(*select(page, "main-figures")) for auc in stored["auc"])
    assert "Simulated data." in text(*select(page, "caution"))
    assert len(select(page, "trace")) >= len(results.examples) > 0
    assert select(page, "alignment")
