import json

import pytest

from eegclf.errors import InputError
from eegclf.evaluation import Counts, score_events, score_folders, score_samples

SEIZURE = [(1000, 1060)]
SZCORE_CASES = [
    (SEIZURE, [(0, 3600)], (1, 1, 11)),
    (SEIZURE, [], (1, 0, 0)),
    ([], [(0, 10), (100, 110)], (0, 0, 2)),
    ([], [(0, 10), (99, 110)], (0, 0, 1)),
    (SEIZURE, [(960, 970)], (1, 0, 1)),
    (SEIZURE, [(960, 971)], (1, 1, 0)),
    (SEIZURE, [(1120, 1130)], (1, 0, 1)),
    ([(1000, 1301)], [(1000, 1010)], (2, 1, 0)),
]


def untidy(events):
    """The same time, backwards, with repeats and with events inside others."""
    return [*events, *((start + 1, start + 2) for start, _ in events), *events][::-1]


@pytest.mark.parametrize("arrange", [list, untidy])
@pytest.mark.parametrize(("reference", "hypothesis", "counts"), SZCORE_CASES)
def test_events_are_counted_by_szcores_rules(reference, hypothesis, counts, arrange):
    assert score_events(arrange(reference), arrange(hypothesis), 3600) == Counts(*counts)


def test_samples_are_seconds_without_tolerance_or_merging():
    assert score_samples(SEIZURE, untidy([(990, 1010), (1050, 1060)]), 3600) == Counts(60, 20, 10)


def test_events_are_cut_to_the_recording():
    assert score_events([(-20, 30)], [(-5, 5), (3590, 4500)], 3600) == Counts(1, 1, 1)


@pytest.mark.parametrize(
    ("events", "seconds"), [([(9, 3)], 60), ([(0, float("nan"))], 60), ([], 0)]
)
def test_impossible_events_and_lengths_are_refused(events, seconds):
    with pytest.raises(InputError):
        score_events(events, [], seconds)


def write(path, events, seconds=3600, kind="sz"):
    rows = [(start, end - start, kind) for start, end in events] or [(0, 1, "bckg")]
    lines = ["onset\tduration\teventType\tconfidence\tchannels\tdateTime\trecordingDuration"]
    lines += [f"{a}\t{b}\t{c}\tn/a\tn/a\tn/a\t{seconds}" for a, b, c in rows]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")


@pytest.fixture
def folders(tmp_path):
    """Patient 1 has the first seven cases, and patient 2 the last."""
    for number, (reference, hypothesis, _) in enumerate(SZCORE_CASES):
        name = f"sub-0{1 + number // 7}/eeg/run-{number}_events.tsv"
        write(tmp_path / "ref" / name, untidy(reference))
        write(tmp_path / "hyp" / name, untidy(hypothesis))
    (tmp_path / "ref/participants.tsv").write_text("participant_id\nsub-01\nsub-02\n")
    return tmp_path / "ref", tmp_path / "hyp"


def test_counts_are_summed_within_a_patient_and_metrics_averaged_over_patients(folders):
    scores = score_folders(*folders)
    counts = scores.patients[["patient", "events", "events_detected", "false_alarms", "hours"]]
    assert counts.to_numpy().tolist() == [["sub-01", 5, 2, 16, 7], ["sub-02", 2, 1, 0, 1]]
    assert scores.summary["event_sensitivity"][0] == pytest.approx((2 / 5 + 1 / 2) / 2)
    assert scores.summary["false_alarms_per_day"][0] == pytest.approx(16 / 7 * 24 / 2)


@pytest.mark.parametrize(
    ("name", "patient"),
    [
        ("site/sub-07/eeg/x_events.tsv", "sub-07"),
        ("sub-a1_run-2_events.tsv", "sub-a1"),
        ("007/night/x.tsv", "007"),
        ("x_events.tsv", "ungrouped"),
    ],
)
def test_the_patient_is_the_subject_or_else_the_first_folder(tmp_path, name, patient):
    write(tmp_path / name, SEIZURE)
    assert list(score_folders(tmp_path, tmp_path).patients["patient"]) == [patient]


def test_a_hypothesis_folder_inside_the_reference_is_not_part_of_it(folders):
    reference, hypothesis = folders
    assert score_folders(reference, hypothesis.rename(reference / "out")).summary["events"][0] == 7


@pytest.mark.parametrize("side", [0, 1])
def test_a_table_without_a_partner_is_refused_by_name(folders, side):
    write(folders[side] / "sub-03/extra_events.tsv", [])
    with pytest.raises(InputError, match=r"lacks sub-03/extra_events\.tsv"):
        score_folders(*folders)


@pytest.mark.parametrize(
    ("events", "seconds", "message"),
    [([(4000, 4010)], 3600, "outside the recording"), ([], "n/a", "recordingDuration")],
)
def test_a_table_that_cannot_be_scored_is_refused(tmp_path, events, seconds, message):
    write(tmp_path / "a_events.tsv", events, seconds)
    with pytest.raises(InputError, match=message):
        score_folders(tmp_path, tmp_path)


def test_another_length_and_unknown_event_types_get_a_note(tmp_path):
    write(tmp_path / "ref/p/a_events.tsv", SEIZURE)
    write(tmp_path / "hyp/p/a_events.tsv", SEIZURE, 1800, kind="alarm")
    scores = score_folders(tmp_path / "ref", tmp_path / "hyp")
    assert "1800 s" in scores.notes[0]
    assert "'alarm'" in scores.notes[1]
    assert scores.patients["hours"][0] == 1


def test_short_files_give_counts_but_no_rate(tmp_path):
    write(tmp_path / "ref/p/a_events.tsv", [], 2)
    write(tmp_path / "hyp/p/a_events.tsv", [(0, 2)], 2)
    patients = score_folders(tmp_path / "ref", tmp_path / "hyp").patients
    assert patients["false_alarms"][0] == 1
    assert patients["false_alarms_per_day"].isna().all()
    assert "excerpts" in patients["note"][0]


def test_the_command_prints_json_with_null_for_what_is_undefined(command, folders):
    write(folders[0] / "sub-03/a_events.tsv", [])
    write(folders[1] / "sub-03/a_events.tsv", [])
    status, out, _ = command("score", *folders, "--json")
    printed = json.loads(out)
    assert status == 0
    assert [row["event_sensitivity"] for row in printed["patients"]] == [0.4, 0.5, None]
    assert printed["summary"]["false_alarms"] == 16


def test_the_command_prints_each_rate_with_its_hours_and_interval(command, folders):
    status, out, _ = command("score", *folders)
    assert status == 0
    assert "sub-02 1.00 2 1 0 0.0 0.0 to 88.5 0.667" in " ".join(out.split())


def test_the_command_answers_a_missing_folder_with_status_2(command, tmp_path):
    status, out, err = command("score", tmp_path / "nowhere", tmp_path)
    assert (status, out) == (2, "")
    assert "nowhere is not a folder" in err
