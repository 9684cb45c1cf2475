"""Patients, sessions, several DATA, and what is fit for training."""

import shutil
from datetime import datetime

import numpy as np
import pybv
import pytest

from eegclf import Detector, load_windows, train
from eegclf._core.messages import silent
from eegclf.datasets import CohortOptions, load_cohort
from eegclf.errors import InputError
from eegclf.recordings import PAIRS
from eegclf.review._locate import _open_all
from tests.datasets.files import EVENING, entries, problem, write_edf, write_text
from tests.recordings.files import export, make_eeg, make_raw

SEIZURE = [(5, 10, "seizure")]
HEADER = "file,patient,onset,duration\n"


@pytest.fixture
def study(tmp_path):
    folder = tmp_path / "study"
    for name in ("one/a.edf", "one/b.edf", "two/a.edf"):
        write_edf(folder / name)
    write_text(folder / "labels.csv", HEADER + "one/a.edf,p1,5,10\ntwo/a.edf,p2,,\n")
    return folder


def test_a_file_that_the_table_omits_is_unlabelled_but_keeps_its_neighbours_patient(study):
    omitted = entries(study)["one/b.edf"]
    assert (omitted.patient, omitted.seizures) == ("p1", None)


def test_training_leaves_unlabelled_files_out_and_says_so(study):
    cohort = load_cohort(study).for_training()
    assert [entry.file for entry in cohort.entries] == ["one/a.edf", "two/a.edf"]
    assert any(
        "one/b.edf" in note and '`unlabelled="seizure-free"`' in note for note in cohort.notes
    )


@pytest.mark.parametrize("data", ["", "labels.csv"])
def test_unlabelled_files_can_be_declared_seizure_free(study, data):
    found = entries(study / data, unlabelled="seizure-free")
    assert [entry.seizures for entry in found.values()] == [((5, 15),), (), ()]


@pytest.mark.parametrize("data", ["one", "one/a.edf"])
def test_a_part_of_a_cohort_keeps_its_labels(study, data):
    found = entries(study / data)
    assert (found["one/a.edf"].patient, found["one/a.edf"].seizures) == ("p1", ((5, 15),))
    assert "two/a.edf" not in found


def test_a_table_below_data_is_used(study):
    assert entries(study.parent)["study/one/a.edf"].seizures == ((5, 15),)


def test_a_table_under_another_name_is_pointed_out(study):
    (study / "labels.csv").rename(study / "times.csv")
    with pytest.raises(InputError, match=r"times\.csv, give it as DATA"):
        load_cohort(study).for_training()


def test_a_folder_and_its_table_give_each_file_once(study):
    table = (study / "labels.csv").rename(study / "times.csv")
    cohort = load_cohort([study, table])
    found = sorted((entry.file, entry.patient, entry.seizures) for entry in cohort.entries)
    assert found == [
        ("one/a.edf", "p1", ((5, 15),)),
        ("one/b.edf", "p1", None),
        ("two/a.edf", "p2", ()),
    ]


def test_the_patient_is_the_first_folder_or_comes_from_the_pattern(tmp_path):
    write_edf(tmp_path / "ward" / "night" / "id007_x.edf", marks=SEIZURE)
    for pattern, patient in [
        (None, "ward"),
        (r"id\d+", "id007"),
        (r"id(\d+)", "007"),
        (r"(night)/id(?P<patient>\d+)", "007"),
    ]:
        (entry,) = entries(tmp_path, patient_pattern=pattern).values()
        assert entry.patient == patient
    assert "finds no patient" in problem(tmp_path, patient_pattern="case")


def test_loose_files_are_ungrouped(tmp_path):
    write_edf(tmp_path / "a.edf", marks=SEIZURE)
    cohort = load_cohort(tmp_path).for_training()
    assert not cohort.grouped
    assert any("ungrouped, optimistic" in note for note in cohort.notes)


def test_equal_ids_are_one_person_but_equal_file_names_are_not_one_session(tmp_path):
    for site in ("north", "south"):
        write_edf(tmp_path / site / "eeg" / "p1" / "a.edf", marks=SEIZURE)
    cohort = load_cohort([tmp_path / "north" / "eeg", tmp_path / "south" / "eeg"])
    north, south = cohort.entries
    assert (north.dataset, south.dataset) == ("north/eeg", "south/eeg")
    assert north.patient == south.patient
    assert north.session != south.session
    assert any("one person: p1" in note for note in cohort.notes)


def test_single_recordings_of_one_folder_are_one_dataset(study):
    cohort = load_cohort(
        [study / "one" / "a.edf", study / "one" / "b.edf", study / "one" / "a.edf"]
    )
    assert [entry.dataset for entry in cohort.entries] == ["one", "one"]


def test_a_table_can_name_any_file_of_a_recording(tmp_path):
    noise = np.random.default_rng(0).normal(0, 30e-6, (18, 2000))
    pybv.write_brainvision(
        data=noise, sfreq=100, ch_names=list(PAIRS), fname_base="a", folder_out=tmp_path
    )
    write_text(tmp_path / "labels.csv", HEADER + "a.eeg,p1,5,10\n")
    assert list(entries(tmp_path)) == ["a.eeg"]


def test_ids_that_differ_only_in_spelling_get_a_note(study):
    write_text(study / "labels.csv", HEADER + "one/a.edf,P01,,\ntwo/a.edf,p1,,\n")
    assert any("P01, p1" in note for note in load_cohort(study).notes)


def test_identical_header_times_mean_unknown(tmp_path):
    later = datetime(2021, 3, 5, 9)
    for name, start in [("p1/a", EVENING), ("p1/b", EVENING), ("p2/a", EVENING), ("p2/b", later)]:
        write_edf(tmp_path / f"{name}.edf", 10, start=start)
    assert [entry.start for entry in entries(tmp_path).values()] == [None, None, EVENING, later]


def test_overlapping_seizures_merge(study):
    write_text(study / "labels.csv", HEADER + "one/a.edf,p,20,10\none/a.edf,p,5,20\n")
    assert entries(study)["one/a.edf"].seizures == ((5, 30),)


def test_a_seizure_lost_to_truncation_is_a_note(study):
    write_text(study / "labels.csv", HEADER + "one/a.edf,p,45,10\n")
    path = study / "one" / "a.edf"
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    entry = entries(study)["one/a.edf"]
    assert entry.seizures == ((45, 55),)
    assert "45 s is lost" in entry.notes[0]


def test_all_problems_are_listed_at_once_or_skipped(study):
    write_text(study / "one" / "b.edf", "")
    rows = "one/a.edf,p1,500,1\none/b.edf,p1,,\none/A2.edf,p1,,\ntwo/a.edf,p2,5,5\n"
    write_text(study / "labels.csv", HEADER + rows)
    cohort = load_cohort(study)
    with pytest.raises(
        InputError, match=r"(?s)3 files.*`skip_bad=True`.*Did you mean.*empty.*500 s"
    ):
        cohort.for_training()
    kept = cohort.for_training(skip_bad=True)
    assert ([entry.file for entry in kept.entries], len(kept.problems)) == (["two/a.edf"], 3)
    assert not cohort.for_training(patients=["p2"]).problems


def test_an_unknown_patient_is_answered_with_the_known_ones(study):
    with pytest.raises(InputError, match="p1, p2"):
        load_cohort(study).for_training(patients=["p3"])


def test_a_note_says_which_file_cost_which_pair(study):
    write_edf(study / "two" / "a.edf", pairs=PAIRS[:16])
    cohort = load_cohort(study).for_training()
    assert cohort.pairs == PAIRS[:16]
    assert any("Fz-Cz, Cz-Pz" in note and "two/a.edf" in note for note in cohort.notes)


@pytest.mark.parametrize("copy", [{}, {"gain": 2}, {"seconds": 35}])
def test_the_same_eeg_under_two_patients_is_refused(tmp_path, copy):
    write_edf(tmp_path / "p1" / "a.edf", marks=SEIZURE, seed=1)
    write_edf(tmp_path / "p2" / "b.edf", marks=SEIZURE, seed=1, **copy)
    cohort = load_cohort(tmp_path)
    with pytest.raises(InputError, match=r"b\.edf holds the same EEG as .*a\.edf"):
        cohort.for_training()
    assert [entry.file for entry in cohort.for_training(skip_bad=True).entries] == ["p1/a.edf"]


def test_two_patients_files_that_share_most_of_their_eeg_are_refused(tmp_path):
    first = write_edf(tmp_path / "p1" / "a.edf", marks=SEIZURE, seed=1)
    second = write_edf(tmp_path / "p2" / "a.edf", marks=SEIZURE, seed=2)
    cut = first.stat().st_size * 3 // 4
    second.write_bytes(first.read_bytes()[:cut] + second.read_bytes()[cut:])
    with pytest.raises(InputError, match="same EEG"):
        load_cohort(tmp_path).for_training()


def test_flat_recordings_are_not_repeats(tmp_path):
    write_edf(tmp_path / "p1" / "a.edf", marks=SEIZURE, gain=0)
    shutil.copytree(tmp_path / "p1", tmp_path / "p2")
    assert len(load_cohort(tmp_path).for_training().entries) == 2


@pytest.mark.parametrize(("name", "cause"), [("", "no recordings"), ("absent", "does not exist")])
def test_data_without_recordings_is_refused(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        load_cohort(tmp_path / name)


@pytest.mark.parametrize(
    "option", [{"unlabelled": "normal"}, {"consensus": "most"}, {"patient_pattern": "("}]
)
def test_a_bad_option_is_refused_by_name(option):
    with pytest.raises(InputError, match=f"`{next(iter(option))}=`"):
        CohortOptions(**option)


def test_a_copy_with_the_same_patient_and_labels_is_left_out_with_a_note(tmp_path):
    for name in ("a.edf", "b.edf"):
        write_edf(tmp_path / "p1" / name, marks=SEIZURE, seed=1)
    cohort = load_cohort(tmp_path).for_training()
    assert [entry.file for entry in cohort.entries] == ["p1/a.edf"]
    assert any("b.edf is left out: it holds the same EEG" in note for note in cohort.notes)


def test_recordings_that_share_a_loud_tone_are_not_repeats(tmp_path):
    tone = 600 * np.sin(np.arange(30 * 128))
    for seed in (1, 2):
        eeg = {
            name: noise + tone * i / 9
            for i, (name, noise) in enumerate(make_eeg(seed=seed).items())
        }
        export(tmp_path / f"{seed}_raw.fif", make_raw(eeg, SEIZURE))
    assert len(load_cohort(tmp_path).for_training().entries) == 2


def test_an_omitted_file_among_several_patients_has_no_known_patient(tmp_path):
    for name in ("edf/a.edf", "edf/b.edf", "edf/c.edf", "zoe/1/d.edf", "zoe/2/e.edf"):
        write_edf(tmp_path / name)
    rows = "edf/a.edf,A,1,2\nedf/b.edf,B,1,2\nzoe/1/d.edf,007,1,2"
    write_text(tmp_path / "labels.csv", f"file,patient,onset,end\n{rows}")
    found = entries(tmp_path, unlabelled="seizure-free")
    assert (found["edf/c.edf"].patient, found["zoe/2/e.edf"].patient) == ("ungrouped", "007")


def test_a_table_in_a_subfolder_of_its_own_is_used(tmp_path):
    write_edf(tmp_path / "edf" / "a.edf")
    write_text(tmp_path / "notes" / "labels.csv", "file,patient,onset,end\n../edf/a.edf,A,1,2")
    assert entries(tmp_path)["edf/a.edf"].seizures == ((1, 2),)


@pytest.mark.parametrize(("second", "known"), [(10, False), (59, True)])
def test_recordings_that_overlap_on_1_january_have_unknown_starts(tmp_path, second, known):
    for name, at in (("a.edf", 0), ("b.edf", second)):
        write_edf(tmp_path / "p1" / name, start=datetime(2011, 1, 1, 9, 0, at))
    cohort = load_cohort(tmp_path)
    assert [entry.start is not None for entry in cohort.entries] == [known, known]
    assert any("anonymised" in note for note in cohort.notes) is not known


def test_a_marked_seizure_that_the_table_lacks_gets_a_note(tmp_path):
    write_edf(tmp_path / "a.edf", marks=[(20, 10, "seizure")])
    write_text(tmp_path / "labels.csv", "file,patient,onset,end\na.edf,A,,")
    entry = entries(tmp_path)["a.edf"]
    assert entry.seizures == ()
    assert entry.notes[0] == "Its annotations mark a seizure that its labels lack, at 20 s."


def test_a_sorted_file_keeps_the_seizure_times_that_it_has(tmp_path):
    write_edf(tmp_path / "normal" / "a.edf")
    write_edf(tmp_path / "seizure" / "b.edf", marks=[(20, 10, "seizure")])
    write_edf(tmp_path / "seizure" / "c.edf", marks=[(20, None, "seizure onset")])
    tuh = write_edf(tmp_path / "seizure" / "d_s001_t000.edf")
    write_text(tuh.with_suffix(".tse_bi"), "version = tse_v1.0.0\n1 5 seiz 1")
    found = [(entry.patient, entry.seizures) for entry in entries(tmp_path).values()]
    assert found == [
        ("ungrouped", ()),
        ("ungrouped", ((20, 30),)),
        ("ungrouped", ((0, 60),)),
        ("d", ((1, 5),)),
    ]


def test_the_advice_of_load_windows_is_an_argument_that_it_takes():
    raw = make_raw(make_eeg())
    with pytest.raises(InputError, match=r'`options=CohortOptions\(unlabelled="seizure-free"\)`'):
        load_windows(raw)
    assert load_windows(raw, options=CohortOptions(unlabelled="seizure-free")).y.tolist() == [0] * 3


def test_advice_is_an_option_in_python_and_a_flag_in_the_terminal(tmp_path, eegclf):
    path = write_edf(tmp_path / "a.edf")
    for work in (train, Detector.bundled().adapt):
        with pytest.raises(InputError, match=r'`options=CohortOptions\(unlabelled="seizure-free"'):
            work(path, jobs=1)
    command = ("adapt", path, "--out", tmp_path / "m.eegclf", "--jobs", 1)
    assert "with --unlabelled seizure-free." in " ".join(eegclf(*command).err.split())
    write_edf(path, pairs=["X1", "X2"])
    with pytest.raises(InputError, match=r"`options=CohortOptions\(read=ReadOptions\(rename="):
        train(path, jobs=1)
    error = eegclf(*command).err
    assert "--rename" in error
    assert "Options(" not in error


def test_adapt_gives_a_note_once_for_all_files_that_have_it(tmp_path):
    for name in "abcd":
        write_edf(tmp_path / f"p/{name}.edf", marks=[(10, 20, "seizure"), (50, 9, "sz?")])
    notes = []
    Detector.bundled().adapt(tmp_path, jobs=1, notify=notes.append)
    (note,) = (note for note in notes if "might be seizures" in note)
    assert "p/a.edf, p/b.edf and 2 more" in note


def test_a_name_as_long_as_the_file_system_allows_is_read(tmp_path):
    for stem in ("a" * 251, "b" * 241 + "_s001_t000", "chb01_" + "1" * 245):
        write_edf(tmp_path / f"{stem}.edf", marks=[(5, 20, "seizure")])
    assert [entry.seizures for entry in entries(tmp_path).values()] == [((5, 25),)] * 3


@pytest.mark.parametrize("idle", [{"consensus": "any"}, {"patient_pattern": "^(o)"}])
def test_a_setting_that_these_labels_do_not_use_is_refused(tmp_path, command, idle):
    [(name, value)] = idle.items()
    write_edf(tmp_path / "one.edf")
    write_text(tmp_path / "labels.csv", HEADER + "one.edf,p1,5,10\n")
    flag = f"--{name.replace('_', '-')}"
    status, _, error = command("inspect", tmp_path, flag, value)
    assert status == 2
    assert f"{flag} has no effect" in " ".join(error.split())
    # A review opens a stored run's recordings with the run's settings.
    opened, notes = _open_all([tmp_path], CohortOptions(**idle), silent)
    assert ([entry.seizures for entry in opened.values()], notes) == ([((5, 15),)], [])


def test_a_pattern_serves_the_files_that_a_table_leaves_out(tmp_path):
    for name in ("one.edf", "p2_night.edf"):
        write_edf(tmp_path / name)
    write_text(tmp_path / "labels.csv", HEADER + "one.edf,p1,5,10\n")
    found = entries(tmp_path, patient_pattern="^(p2)")
    assert {entry.patient for entry in found.values()} == {"p1", "p2"}
