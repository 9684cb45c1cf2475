import json

import numpy as np
import pytest
from timescoring.annotations import Annotation
from timescoring.scoring import EventScoring, SampleScoring

from eegclf.datasets._szcore import write_events
from eegclf.errors import InputError
from eegclf.evaluation import Counts, score_events, score_folders, score_samples
from tests.datasets.files import write_edf, write_text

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
        ("sub-chb-01/x_events.tsv", "sub-chb-01"),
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


def test_another_length_and_routine_event_types_get_a_note(tmp_path):
    write(tmp_path / "ref/p/a_events.tsv", SEIZURE)
    write(tmp_path / "hyp/p/a_events.tsv", SEIZURE, 1800, kind="noise")
    scores = score_folders(tmp_path / "ref", tmp_path / "hyp")
    assert "1800 s" in scores.notes[0]
    assert "'noise'" in scores.notes[1]
    assert scores.patients["hours"][0] == 1


def test_a_short_recording_without_a_seizure_gives_a_rate(tmp_path):
    write(tmp_path / "ref/p/a_events.tsv", [], 60)
    write(tmp_path / "hyp/p/a_events.tsv", [(0, 2)], 60)
    patients = score_folders(tmp_path / "ref", tmp_path / "hyp").patients
    assert patients["false_alarms_per_day"][0] == 24 * 60


def test_excerpts_around_seizures_give_counts_but_no_rate(tmp_path):
    write(tmp_path / "ref/p/a_events.tsv", [(0, 20)], 120)
    write(tmp_path / "hyp/p/a_events.tsv", [(110, 120)], 120)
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
    status, out, err = command("score", tmp_path, tmp_path / "nowhere")
    assert (status, out) == (2, "")
    assert "nowhere is not a folder" in err


def test_times_are_rounded_down_to_whole_seconds(tmp_path):
    """The seizure ends at 1060 s, so its 60 s of tolerance are over when the alarm starts."""
    write(tmp_path / "ref/p/a_events.tsv", [(1000.6, 1060.6)], 3600.9)
    write(tmp_path / "hyp/p/a_events.tsv", [(1120, 1130), (3000.2, 3000.9)], 3600.9)
    scores = score_folders(tmp_path / "ref", tmp_path / "hyp")
    counts = scores.patients[["events_detected", "false_alarms", "false_alarms_per_day"]]
    assert counts.to_numpy().tolist() == [[0, 1, 24]]
    assert "3000.2 s is not counted" in scores.notes[0]


def test_random_cohorts_score_as_their_masks_at_1_hz_do(tmp_path):
    """szcore-evaluation 0.0.7 fills such masks, and hands them to timescoring."""
    rng = np.random.default_rng(0)
    expected = {"event": [], "sample": []}
    for patient in range(25):
        length, masks = rng.integers(3000 * 4, 4000 * 4) / 4, []
        for side, n_events in (("ref", 3), ("hyp", 8)):
            onsets = rng.integers(0, 3000 * 4, n_events) / 4
            events = np.c_[onsets, onsets + rng.integers(1, 400 * 4, n_events) / 4]
            write(tmp_path / side / f"sub-{patient:02}/a_events.tsv", events, length)
            mask = np.zeros(int(length))
            for onset, end in events:
                mask[int(onset) : int(end)] = 1
            masks.append(Annotation(mask, 1))
        for kind, scoring in (("event", EventScoring(*masks)), ("sample", SampleScoring(*masks))):
            expected[kind].append(
                [scoring.sensitivity, scoring.precision, scoring.f1, scoring.fpRate]
            )
    summary = score_folders(tmp_path / "ref", tmp_path / "hyp").summary.iloc[0]
    for kind, rate in (("event", "false_alarms_per_day"), ("sample", "false_seconds_per_day")):
        names = [f"{kind}_sensitivity", f"{kind}_precision", f"{kind}_f1", rate]
        assert list(summary[names]) == pytest.approx(np.mean(expected[kind], axis=0))
        spreads = [summary[f"{name}_std"] for name in names]
        assert spreads == pytest.approx(np.std(expected[kind], axis=0))


def test_the_length_is_written_to_two_decimals_as_in_szcores_references(tmp_path):
    write_events(tmp_path / "a_events.tsv", [(10, 20)], 3600 - 1 / 256)
    assert (tmp_path / "a_events.tsv").read_text().endswith("\t3600.00\n")


def test_a_bids_table_takes_its_length_from_the_sidecar(tmp_path):
    stem = tmp_path / "ref/sub-01/eeg/sub-01_task-x"
    write_text(
        stem.with_name("sub-01_task-x_events.tsv"), "onset\tduration\ttrial_type\n5\t9\tsz\n"
    )
    write_text(stem.with_name("sub-01_task-x_eeg.edf"), "")
    sidecar = write_text(
        stem.with_name("sub-01_task-x_eeg.json"), '{"RecordingDuration": 7199.996}'
    )
    write(tmp_path / "hyp/sub-01/eeg/sub-01_task-x_events.tsv", SEIZURE, "n/a")
    assert score_folders(tmp_path / "ref", tmp_path / "hyp").patients["hours"][0] == 2
    for damage in ('{"RecordingDuration": "long"}', "{", "[" * 100_000):
        sidecar.write_text(damage)
        with pytest.raises(InputError, match=r"_eeg\.json"):
            score_folders(tmp_path / "ref", tmp_path / "hyp")


@pytest.fixture
def labelled(tmp_path):
    """Two labelled recordings of one name and an unlabelled one, with an alarm in each."""
    for name in ("a/night", "b/night", "b/day"):
        write_edf(tmp_path / f"eeg/{name}.edf", 300, sfreq=32)
        write(tmp_path / f"hyp/{name}_events.tsv", [(110, 120)], 300)
    rows = "file,patient,onset,duration\na/night.edf,anna,100,30\nb/night.edf,ben,,\n"
    write_text(tmp_path / "eeg/labels.csv", rows)
    write_text(
        tmp_path / "elsewhere/labels.csv",
        rows.replace("\na/", "\n../eeg/a/").replace("\nb/", "\n../eeg/b/"),
    )
    write(tmp_path / "elsewhere/a/night_events.tsv", [(200, 210)], 300)
    return tmp_path


@pytest.mark.parametrize("reference", ["eeg", "eeg/labels.csv", "elsewhere"])
def test_labelled_data_is_paired_with_the_tables_that_detect_names(labelled, reference):
    scores = score_folders(labelled / reference, labelled / "hyp")
    counts = scores.patients[["patient", "events", "events_detected", "false_alarms"]]
    assert counts.to_numpy().tolist() == [["anna", 1, 1, 0], ["ben", 0, 0, 1]]
    assert scores.summary["hours"][0] == pytest.approx(600 / 3600)
    assert "b/day_events.tsv" in scores.notes[-1]


def test_one_recording_is_scored_against_the_tables_of_its_cohort(labelled):
    patients = score_folders(labelled / "eeg/b/night.edf", labelled / "hyp").patients
    assert patients[["patient", "false_alarms"]].to_numpy().tolist() == [["ben", 1]]


def test_the_command_takes_the_flags_that_say_how_labels_are_read(command, labelled):
    flags = ("--unlabelled", "seizure-free", "--json")
    _, out, _ = command("score", labelled / "eeg", labelled / "hyp", *flags)
    assert json.loads(out)["summary"]["false_alarms"] == 2


def test_a_labelled_recording_without_a_table_of_its_own_is_refused(labelled):
    (labelled / "hyp/a/night_events.tsv").unlink()
    with pytest.raises(InputError, match=r"lacks a/night_events\.tsv"):
        score_folders(labelled / "eeg", labelled / "hyp")
    with pytest.raises(InputError, match=r"a/night\.edf, b/night\.edf"):
        score_folders(labelled / "eeg", labelled / "hyp/b")


def test_a_reference_recording_that_cannot_be_read_is_refused_or_skipped(labelled):
    (labelled / "eeg/a/night.edf").write_text("broken")
    with pytest.raises(InputError, match="skip_bad"):
        score_folders(labelled / "eeg", labelled / "hyp")
    scores = score_folders(labelled / "eeg", labelled / "hyp", skip_bad=True)
    assert list(scores.patients["patient"]) == ["ben"]
    assert any(note.startswith("Skipped") for note in scores.notes)


@pytest.mark.parametrize("kind", ["sz", "sz_foc_ia", "sz_gen_nm", "sz_uo", "sz_uo_m_tonicClonic"])
def test_a_seizure_of_one_second_counts_under_each_of_szcore_s_types(tmp_path, kind):
    write(tmp_path / "ref/p/a_events.tsv", [(1000, 1001)], kind=kind)
    write(tmp_path / "hyp/p/a_events.tsv", SEIZURE)
    patients = score_folders(tmp_path / "ref", tmp_path / "hyp").patients
    assert patients[["events", "events_detected"]].to_numpy().tolist() == [[1, 1]]


def test_clips_give_no_rate_and_a_note_on_every_file_is_said_once(tmp_path):
    for number in range(10):
        write(tmp_path / f"ref/p/{number}_events.tsv", [(0, 5)], 10, kind="blink")
        write(tmp_path / f"hyp/p/{number}_events.tsv", [(0, 10)] * (number == 0), 10)
    scores = score_folders(tmp_path / "ref", tmp_path / "hyp")
    assert scores.patients["false_alarms"][0] == 1
    assert scores.summary["false_alarms_per_day"].isna().all()
    assert all("and 8 more: " in note for note in scores.notes)
    assert 1 <= len(scores.notes) <= 2


def test_a_recording_with_only_its_alarms_labelled_does_not_raise_sensitivity(labelled):
    rows = "a/night.edf,anna,100,30,seizure\na/night.edf,anna,,,unlabelled\n"
    rows += "b/night.edf,anna,250,30,seizure\n"
    write_text(labelled / "eeg/labels.csv", "file,patient,onset,duration,label\n" + rows)
    row = score_folders(labelled / "eeg", labelled / "hyp").patients.iloc[0]
    assert (row["recordings"], row["event_sensitivity"]) == (1, 0)


def test_alarms_under_an_unknown_event_type_are_refused(labelled):
    table = labelled / "hyp/a/night_events.tsv"
    table.write_text(table.read_text().replace("\tsz\t", "\tdetection\t"))
    with pytest.raises(InputError, match="may be alarms, among 'detection'"):
        score_folders(labelled / "eeg", labelled / "hyp")
