import pytest

from tests.datasets.files import AS_IS, entries, problem, write_edf, write_text


def marked(folder, marks, seconds=60):
    return write_edf(folder / "a.edf", seconds, marks=marks)


@pytest.mark.parametrize(
    "text",
    ["seizure", "SZ", "Ictal", "sz_foc_ia", "\uff33\uff3a", "Seizure #2", "sz1", "SeizureOnset",
     "Comment/seizure", "BAD_seizure", "focal non-motor onset; then tonic clonic seizure",
     "Non-convulsive seizure", "non-motor seizure", "Seizure no. 3", "Seizure, no clinical signs",
     "No response, seizure", "no response during seizure", "absence seizure", "seizure post op",
     "seizure 0"],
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
     "seizure (non-epileptic)", "prior to seizure", "Seizure_pre", "Sz activity: none",
     "Seizure search", "Sz det on", "Seizure review complete", "Seizure scan finished",
     "0 seizures found", "Seizures: 0", "Seizure count = 0", "neg for seizure"],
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
        ([(5, 0, "sz start"), (22, 0, "sz end, started talking")], [(5, 22)]),
        ([(5, 0, "stops talking, sz onset"), (22, 0, "Seizure resolved")], [(5, 22)]),
        ([(5, 1, "sz start"), (22, 1, "sz stop")], [(5, 22)]),
        ([(5, 0.004, "seizure"), (22, 0.004, "seizure offset")], [(5, 22)]),
        ([(5, 30, "seizure onset")], [(5, 35)]),
        ([(6, 1, "seizure"), (7, 1, "seizure"), (8, 1, "seizure")], [(6, 9)]),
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


def parsed(text):
    """Marks from "5 sz onset | 20+1 offset": an onset, perhaps a duration, and the text."""
    marks = []
    for mark in text.split(" | "):
        times, _, words = mark.partition(" ")
        onset, _, duration = times.partition("+")
        marks.append((float(onset), float(duration or 0), words))
    return marks


def entry_of(folder, marks, **options):
    path = write_edf(folder / "a.edf", 1000, marks=parsed(marks), pairs=["EEG"], sfreq=32)
    return entries(path, **AS_IS, **options)["a.edf"]


@pytest.mark.parametrize(
    ("marks", "seizures"),
    [
        ("8 EEG onset | 23 EEG offset", [(8, 23)]),
        ("8 EEG onset | 900 EEG end", [(8, 900)]),
        ("8+1 Electrographic onset | 23+1 electrographic end", [(8, 23)]),
        ("8 EEG onset left temporal | 23 offset", [(8, 23)]),
        ("8 EEG_onset | 23 seizure end", [(8, 23)]),
        ("8 onset | 23 seizure end", [(8, 23)]),
        ("8 clinical onset | 23 clinical end", [(8, 23)]),
        ("8+15 EEG onset", [(8, 23)]),
        ("5 sz onset #2 | 11 head turns | 21 offset", [(5, 21)]),
        ("5 seizure | 21 End | 100 seizure | 130 End | 999 End", [(5, 21), (100, 130)]),
        ("5 sz onset | 10 end | 30 sz end", [(5, 30)]),
        ("5 sz onset | 10 photic end | 30 offset", [(5, 30)]),
        ("3 clinical onset | 8 EEG onset | 20 clinical end | 25 EEG end", [(8, 25)]),
        ("8 EEG onset | 90 clinical onset | 120 EEG end | 200 clinical end", [(8, 120)]),
        ("0 EEG start | 50+20 seizure | 999 EEG end", [(50, 70)]),
        ("5+30 seizure onset | 200 end", [(5, 35)]),
        ("6+1 seizure | 24+1 seizure end", [(6, 24)]),
        ("6+2 seizure | 24+2 seizure end", [(6, 24)]),
        ("6+3 seizure | 500+3 seizure | 520 seizure end", [(6, 9), (500, 520)]),
        ("6+0.5 myoclonic seizure", [(6, 6.5)]),
        ("1+900 @SeizuresProcessed(P14) alg=2 | 9+11 Seizure", [(9, 20)]),
        ("1 Seizure detection started | 9+11 Seizure | 900 Seizure analysis stopped", [(9, 20)]),
        ("1+900 Reviewed for seizures | 9+11 Seizure | 50 nonseizure", [(9, 20)]),
        ("2+6 fnsz | 12+5 GTCS | 22+6 CPS | 40+5 FBTCS", [(2, 8), (12, 17), (22, 28), (40, 45)]),
        ("2+6 3 cps waves | 9+11 sz | 40 sleep onset | 50 eyes closed | 60 no jerks", [(9, 20)]),
    ],
)
def test_marks_as_clinicians_write_them_give_their_seizures_and_no_note(tmp_path, marks, seizures):
    entry = entry_of(tmp_path, marks)
    assert (list(entry.seizures), entry.notes) == (seizures, ())


@pytest.mark.parametrize(
    "marks",
    [
        "2+1 Eyes closed | 7+1 Seizure onset",
        "2+2 Eyes closed | 7+2 Seizure onset",
        "7+1 Seizure",
        "7 EEG onset",
        "7 seizure onset | 999 End",
    ],
)
def test_an_onset_with_no_end_of_its_own_is_refused(tmp_path, marks):
    path = write_edf(tmp_path / "a.edf", 1000, marks=parsed(marks), pairs=["EEG"], sfreq=32)
    assert "at 7 s has no end" in problem(path, **AS_IS)


@pytest.mark.parametrize(
    "text",
    ["possible seizure", "@SeizureDetected(P14) p=0.9", "convulsion", "tonic-clonic", "siezure",
     "status epilepticus", "Anfall", "发作", "nesz", "Patient event", "clinical onset", "UEO",
     "EEG onset?", "absence", "aura", "focal impaired awareness", "focalseizure"],
)  # fmt: skip
def test_what_might_be_a_seizure_is_unlabelled_beside_one_that_is(tmp_path, text):
    entry = entry_of(tmp_path, f"5+10 seizure | 22 {text}")
    assert entry.seizures == ((5, 15),)
    assert "not counted, at 22 s" in entry.notes[0]
    assert [stretch[0] for stretch in entry.unlabelled] == [0, 15]
    assert entry.unlabelled[1][1] >= 322


def test_a_seizure_that_the_pattern_misses_gets_a_note(tmp_path):
    marks = "5+10 seizure | 20 Anfall Beginn | 30 Anfall Ende"
    entry = entry_of(tmp_path, marks, seizure_pattern="anfall")
    assert entry.seizures == ((20, 30),)
    assert "not counted, at 5 s" in entry.notes[0]


def test_a_doubtful_mark_gets_a_note_where_a_table_gives_the_labels(tmp_path):
    write_edf(tmp_path / "a.edf", marks=[(40, 5, "convulsion")])
    write_text(tmp_path / "labels.csv", "file,onset,duration\na.edf,5,10\n")
    assert "not counted, at 40 s" in entries(tmp_path)["a.edf"].notes[0]


@pytest.mark.parametrize("text", ["ESE", "NCS", "T-C", "FS", "sz protocol", "けいれん", "경련"])
def test_a_rarer_term_gets_a_note_beside_a_counted_seizure(tmp_path, text):
    entry = entries(marked(tmp_path, [(5, 10, "seizure"), (40, 10, text)]))["a.edf"]
    assert entry.seizures == ((5, 15),)
    assert "might be seizures are not counted, at 40 s" in entry.notes[0]
