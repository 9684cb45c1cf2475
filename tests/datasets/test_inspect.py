"""`eegclf inspect`."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from eegclf.recordings import PAIRS, Recording
from tests.datasets.files import write_edf, write_text


@pytest.fixture
def study(tmp_path):
    write_edf(tmp_path / "p1" / "a.edf", marks=[(20, 15, "Seizure"), (40, None, "[b]eyes open")])
    write_edf(tmp_path / "p2" / "a.edf", 5, start=None)
    return tmp_path


def test_json_describes_each_recording(eegclf, study):
    outcome = eegclf("inspect", study, "--json")
    labelled, short = json.loads(outcome.out)["recordings"]
    expected = {
        "file": "p1/a.edf", "patient": "p1", "sfreq": 64, "pairs": list(PAIRS),
        "segments": [[0, 60]], "seizures": [[20, 35]], "windows": 6, "seizure_windows": 2,
        "sd_uv": pytest.approx([30] * 18, rel=0.05),
    }  # fmt: skip
    assert outcome.status == 0
    assert {key: labelled[key] for key in expected} == expected
    assert (short["seizures"], short["windows"]) == (None, 0)
    assert any("No windows" in note for note in short["notes"])


def test_quick_reads_no_signal(eegclf, study, monkeypatch):
    monkeypatch.delattr(Recording, "read")
    recordings = json.loads(eegclf("inspect", study, "--json", "--quick").out)["recordings"]
    assert [recording["sd_uv"] for recording in recordings] == [None, None]


def test_the_tables_show_layout_times_and_texts_within_80_columns(eegclf, study, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TERM", "dumb")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    lines = eegclf("inspect", study).out.splitlines()
    words = [" ".join(line.split()) for line in lines]
    assert max(map(len, lines)) <= 80
    assert "p1/a.edf 0:00:20 0:00:35 15 2021-03-04 20:00:20" in words
    assert {"'Seizure' yes 1", "'[b]eyes open' no 1"} <= set(words)
    assert words[0].endswith(": annotations")


def test_a_repeated_recording_is_noted_but_is_no_error(eegclf, study):
    shutil.copy(study / "p1" / "a.edf", study / "p2" / "b.edf")
    outcome = eegclf("inspect", study, "--json")
    document = json.loads(outcome.out)
    assert outcome.status == 0
    assert [r["duplicate_of"] for r in document["recordings"]] == [None, "p1/a.edf", None]
    assert any("same EEG" in note for note in document["recordings"][1]["notes"])
    assert any("leak" in note for note in document["notes"])


def test_a_bad_file_sets_the_status_without_hiding_the_good_ones(eegclf, study):
    write_text(study / "p2" / "b.edf", "")
    outcome = eegclf("inspect", study, "--json")
    document = json.loads(outcome.out)
    assert (outcome.status, len(document["recordings"])) == (2, 2)
    assert [problem["file"] for problem in document["problems"]] == ["p2/b.edf"]
    assert "b.edf" in outcome.err


def test_every_awkward_file_gives_its_expected_values(eegclf, real_data):
    folder = real_data / "awkward"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        outcome = eegclf("inspect", folder / name, "--json")
        if "error" in expected:
            (message,) = outcome.err.splitlines()
            assert (outcome.status, outcome.out) == (2, ""), name
            assert expected["error"] in message.replace(name, ""), name
            continue
        (found,) = json.loads(outcome.out)["recordings"]
        assert bool(found["notes"]) == expected.pop("note"), name
        expected["sd_uv"] = pytest.approx(expected["sd_uv"], rel=0.03)
        assert {key: found[key] for key in expected} == expected, name


def test_every_reported_input_gives_its_expected_values(eegclf, real_data, monkeypatch):
    monkeypatch.chdir(real_data / "reported")
    found, wanted = {}, {}
    for name, case in json.loads(Path("expected.json").read_text()).items():
        outcome = eegclf("inspect", *case["args"], "--json")
        if "error" in case:
            wanted[name], found[name] = (2, True), (outcome.status, case["error"] in outcome.err)
            continue
        wanted[name] = case["recordings"]
        for one in wanted[name]:
            if "sd_uv" in one:
                one["sd_uv"] = pytest.approx(one["sd_uv"], rel=0.03)
        found[name] = outcome.err
        if outcome.status == 0:
            records = json.loads(outcome.out)["recordings"]
            found[name] = [{key: record[key] for key in wanted[name][0]} for record in records]
    assert found == wanted


@pytest.mark.parametrize(
    ("name", "totals"),
    [
        ("chbmit-excerpts", ["14 patients", "92 seizures", "716 windows (415 seizure)"]),
        ("siena-excerpts", ["8 patients", "22 seizures", "263 windows (131 seizure)"]),
    ],
)
def test_the_real_cohorts_have_their_known_totals(eegclf, real_data, name, totals):
    last = eegclf("inspect", real_data / name, "--quick").out.splitlines()[-1]
    assert [total for total in totals if total not in last] == []


def test_inspect_and_score_take_the_pairs_that_they_advise(tmp_path, eegclf):
    path = write_edf(tmp_path / "a.edf", marks=[(20, 15, "seizure")], pairs=PAIRS[:2])
    write_text(tmp_path / "found/a_events.tsv", "onset\tduration\teventType\n20\t9\tsz\n")
    for command in (("inspect", path), ("score", path, tmp_path / "found")):
        assert "--pairs" in eegclf(*command).err
        assert eegclf(*command, "--pairs", ",".join(PAIRS[:2])).status == 0
