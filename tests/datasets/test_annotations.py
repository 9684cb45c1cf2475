import pytest

from tests.datasets.files import entries, problem, write_edf


def marked(folder, marks, seconds=60):
    return write_edf(folder / "a.edf", seconds, marks=marks)


@pytest.mark.parametrize(
    "text",
    ["seizure", "SZ", "Ictal", "sz_foc_ia", "Seizure #2", "sz1", "SeizureOnset",
     "Comment/seizure", "BAD_seizure", "focal non-motor onset; then tonic clonic seizure",
     "Non-convulsive seizure", "non-motor seizure", "Seizure no. 3", "Seizure, no clinical signs",
     "No response, seizure", "no response during seizure", "absence seizure", "seizure post op"],
)  # fmt: skip
def test_these_texts_name_a_seizure(tmp_path, text):
    marks = [(5, 10, text)]
    assert entries(marked(tmp_path, marks))["a.edf"].seizures == ((5, 15),)


@pytest.mark.parametrize(
    "text",
    ["No seizure", "pre-ictal", "Post ictal slowing", "interictal", "inter_ictal", "PreIctal",
     "non-seizure", "nonseizure", "seizure-free", "not a seizure", "no clear EEG seizure", "sz?",
     "possible seizure", "Seizure button", "non-epileptic seizure", "anti-seizure medication",
     "size", "Szabo", "eyes closed", "seizure: no", "", "seizure ruled out", "r/o seizure",
     "absence of seizure", "ictal-interictal continuum", "Ictal SPECT injection", "PNES seizure",
     "seizure (non-epileptic)", "prior to seizure", "Seizure_pre", "Sz activity: none"],
)  # fmt: skip
def test_these_texts_do_not(tmp_path, text):
    assert entries(marked(tmp_path, [(5, 10, text)]))["a.edf"].seizures is None


@pytest.mark.parametrize(
    ("marks", "seizures"),
    [
        ([(5, 10, "sz")], [(5, 15)]),
        ([(22, 0, "Seizure end"), (5, 0, "Seizure onset")], [(5, 22)]),
        ([(5, 0, "SZSTART"), (22, 0, "SZEND")], [(5, 22)]),
        ([(5, 0, "seizure"), (22, 0, "end of seizure")], [(5, 22)]),
        (
            [(5, 0, "sz on"), (9, 0, "sz off"), (9, 0, "sz on"), (20, 0, "sz off")],
            [(5, 20)],  # Seizures that touch are merged.
        ),
        ([(5, 1, "sz start"), (22, 1, "sz stop")], [(5, 22)]),
        ([(5, 0.004, "seizure"), (22, 0.004, "seizure offset")], [(5, 22)]),
        ([(5, 30, "seizure onset")], [(5, 35)]),
        ([(5, 30, "Seizure, stopped by lorazepam")], [(5, 35)]),
        ([(5, 0, "EEG sz onset"), (9, 0, "clinical sz onset"), (40, 0, "sz end")], [(5, 40)]),
        ([(5, 30, "seizure"), (10, 0, "seizure spreads"), (35, 0, "seizure end")], [(5, 35)]),
    ],
)
def test_marks_enclose_seizures(tmp_path, marks, seizures):
    assert list(entries(marked(tmp_path, marks))["a.edf"].seizures) == seizures


@pytest.mark.parametrize(
    "marks",
    [
        [(5, 0, "seizure")],
        [(5, 0, "seizure end")],
        [(5, 0, "sz onset"), (900, 0, "sz onset"), (950, 0, "sz end")],
    ],
)
def test_a_mark_without_its_partner_is_never_guessed(tmp_path, marks):
    assert "at 5 s has no" in problem(marked(tmp_path, marks, seconds=1000))


def test_a_recording_without_a_seizure_mark_is_unlabelled(tmp_path):
    write_edf(tmp_path / "a.edf", marks=[(5, 10, "No seizure"), (30, 5, "sz?")])
    entry = entries(tmp_path)["a.edf"]
    assert entry.seizures is None
    assert "30 s" in entry.notes[0]


def test_a_pattern_replaces_the_built_in_words(tmp_path):
    marks = [(5, 10, "seizure"), (20, None, "ANFALL start"), (30, None, "Anfall stop")]
    write_edf(tmp_path / "a.edf", marks=marks)
    assert entries(tmp_path, seizure_pattern="anfall")["a.edf"].seizures == ((20, 30),)


def test_a_message_never_repeats_an_annotation_text(tmp_path):
    write_edf(tmp_path / "a.edf", marks=[(5, None, "Seizure, seen by SURNAME")])
    message = problem(tmp_path)
    assert "5 s has no end" in message
    assert "SURNAME" not in message
