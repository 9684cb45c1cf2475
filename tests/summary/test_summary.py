"""`eegclf report` and `eegclf export` on a detection folder."""

import re
from dataclasses import replace
from datetime import UTC, timedelta

import mne
import numpy as np
import pandas as pd
import pytest

import eegclf
from eegclf import InputError
from eegclf._core.messages import Note
from eegclf.alarms._detection import alarm_table
from eegclf.alarms._rule import Alarm
from eegclf.recordings import open_recording
from eegclf.report._stay_page import write_summary
from eegclf.review._editing import Edit
from eegclf.review._opening import open_review
from eegclf.similarity._look import Look
from tests.summary.stays import (
    EVENING,
    counts,
    detections,
    fortnight,
    hour,
    night,
    sheets,
    without,
    words,
)


def test_a_page_has_the_counts_the_longest_and_the_busiest_hour(tmp_path):
    own, other = sheets(write_summary(night(tmp_path)))
    assert (counts(own), counts(other)) == ([3, 1, 1, 1], [0, 0, 1, 0])
    for fact in (
        "Longest 3 min, Fri 1 Mar 23:29:00",
        "3 min 40 s (6%), from Fri 1 Mar 22:59:50",  # No clock hour holds as much.
        "Scored 2 h 55 min Unscored 5 min No EEG 2 h",
        "Sat 2 Mar 2024",
        "Model general",
        "Research software",
    ):
        assert fact in words(own)


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({"since": "1h"}, [1, 0, 1, 0]),
        ({"until": "4h"}, [2, 0, 0, 1]),
        ({"since": "2024-03-01 23:31", "until": "2024-03-02"}, [1, 1, 0, 0]),
    ],
)
def test_a_period_holds_the_events_that_reach_into_it(tmp_path, limits, expected):
    assert counts(sheets(write_summary(night(tmp_path), **limits))[0]) == expected


@pytest.mark.parametrize(
    ("since", "cause"),
    [("08:00", "is neither"), ("24", "is neither"), ("2025-01-01", "ends at 2024-03-02 03:30")],
)
def test_an_unclear_or_empty_period_is_refused(tmp_path, since, cause):
    with pytest.raises(InputError, match=cause):
        write_summary(night(tmp_path), since=since)


def test_eeg_that_stopped_early_does_not_look_calm(tmp_path):
    found = night(tmp_path)
    own, other = sheets(write_summary(found, since="2024-03-02 03:00", until="2024-03-02 08:00"))
    assert "No EEG 4 h 30 min" in words(own)
    assert "No EEG in this period" in words(other)
    own, _ = sheets(write_summary(found, since="2024-03-02 01:00", until="2024-03-02 02:00"))
    assert "No EEG could be scored" in words(own)


def test_a_dated_period_says_which_undated_recordings_it_leaves_out(tmp_path):
    recordings = {"a.edf": hour(), "b.edf": hour(0, [(0, 10)], stay=1, start=None)}
    [sheet] = sheets(write_summary(detections(tmp_path, recordings), since="2024-03-01"))
    assert "dates are unknown: 1 recording, with 1 event" in words(sheet)


def test_the_summary_is_private_and_replaces_no_edited_one(tmp_path):
    found = night(tmp_path)
    path = write_summary(found)
    assert write_summary(found).stat().st_mode & 0o077 == 0
    path.write_text("mine")
    with pytest.raises(InputError, match="Move or rename it"):
        write_summary(found)
    assert path.read_text() == "mine"


def test_a_drawn_seizure_is_the_readers_alone_only_if_no_alarm_lies_in_it(tmp_path):
    alarms = alarm_table([Alarm(55, 95, 60, 1.5, channels=("F4-C4", "C4-P4"))])
    drawn = [{"stretch": (at, at + 35), "id": str(at), "verdict": "seizure"} for at in (53, 500)]
    found = detections(tmp_path, {"a.edf": replace(hour(0, [(55, 95)]), alarms=alarms)}, *drawn)
    [sheet] = sheets(write_summary(found))
    assert "22:30:53 35 s F4-C4, C4-P4" in " ".join(sheet.get_text(" ").split())
    assert words(sheet).count("added by the reader") == 1


def test_the_table_names_the_group_of_each_alarm_that_is_not_alone(tmp_path):
    kinds = {100: "seizure", 500: "saturation", 900: "saturation"}
    alarms = alarm_table([Alarm(at, at + 20, at, 1.5, kind=kind) for at, kind in kinds.items()])
    looks = [Look.of(["F7-T7"], [[1.0, 1.0]])] * 3
    own = replace(hour(0, [(at, at + 20) for at in kinds]), alarms=alarms, _looks=looks)
    drawn = {"stretch": (2000, 2030), "id": "drawn", "verdict": "seizure"}
    [sheet] = sheets(write_summary(detections(tmp_path, {"a.edf": own}, drawn)))
    assert "Group 2: 2 saturations" in words(sheet)
    # The cells have no end tags, so each holds the later ones.
    cells = [cell.find(string=True, recursive=False) or "" for cell in sheet.select(".events td")]
    assert [cell.strip() for cell in cells[3::6]] == ["", "2", "2", ""]


@pytest.mark.parametrize("gone", [[], ["3.edf"]])
def test_two_weeks_with_hostile_texts_print_on_one_page(tmp_path, open_tab, monkeypatch, gone):
    widest = ["Group 120: 1,000 saturations, 1000-3000 s, FT10-T8, FT9-FT10 and Fp2-F8"] * 120
    monkeypatch.setattr("eegclf.report._stay_page._groups", lambda *_: widest)
    hostile = '</td><script>throw 1</script><img src="x.png">\u202e' + "W" * 300
    found = fortnight(tmp_path, hostile, hostile + "\n" * 99, seizures=20)
    notes = [Note(kind, "") for kind in ("amplitude", "bandwidth", "missing-pairs", "truncated")]
    more = {
        hostile: replace(hour(0, [(0, 900)], patient=hostile, stay=1), notes=notes),
        "undated.edf": hour(patient=hostile, stay=2, start=None),
    }
    found = replace(found, recordings={**found, **more}, skipped=("broken.edf",), model=hostile)
    page = open_tab(write_summary(without(found, *gone), since="2024-03-01"))
    assert page.locator("h1").inner_text() == hostile
    page.emulate_media(media="print")
    overflow = (
        "sheet => [sheet.scrollHeight - sheet.clientHeight, sheet.scrollWidth - sheet.clientWidth]"
    )
    assert page.locator(".sheet").evaluate(overflow) == [0, 0]
    assert page.locator(".groups span").last.evaluate(overflow) == [0, 0]
    assert len(re.findall(rb"/Type /Page\b", page.pdf(prefer_css_page_size=True))) == 1


@pytest.fixture
def cut(simulated_eeg, tmp_path):
    """The detection of two files that meet 5 s after the onset of a seizure, which is at 95 s."""
    seizure = pd.read_csv(simulated_eeg / "labels.csv").dropna(subset="onset").iloc[0]
    eeg = open_recording(simulated_eeg / seizure["file"])
    samples = eeg.read(seizure["onset"] - 95, seizure["onset"] + 105)
    (tmp_path / "eeg").mkdir()
    for number, half in enumerate(np.split(samples, 2, axis=1)):
        info = mne.create_info(list(eeg.pairs), eeg.sfreq, "eeg")
        raw = mne.io.RawArray(half * 1e-6, info, verbose="error")
        raw.set_meas_date((EVENING + timedelta(seconds=100 * number)).replace(tzinfo=UTC))
        raw.export(tmp_path / f"eeg/{number}.edf", verbose="error")
    return eegclf.detect(tmp_path / "eeg", out=tmp_path / "found", jobs=1)


def test_a_seizure_across_a_join_is_one_event_everywhere(cut, command, tmp_path):
    folder, out = tmp_path / "found", tmp_path / "out"
    assert command("export", folder, "--out", out)[0] == 0
    events = pd.read_csv(out / "events.csv")
    assert events["clock"].tolist() == cut.alarms.sort_values("clock")["clock"].tolist()
    assert events["group"].tolist() == cut.alarms.sort_values("clock")["group"].tolist()
    assert ({*events["verdict"]}, list(out.glob("*.tsv"))) == ({"unreviewed"}, [])

    alarm = next(a for own in cut.values() for a in np.add(own.events, own.offset) if a[1] > 100)
    edit = Edit(stretch=tuple(alarm.tolist()), verdict="seizure", onset=95, end=125)
    open_review(folder).session.store.edit({"0.edf": 0, "1.edf": 100}, [edit])
    assert command("export", folder, "--out", out)[0] == command("report", folder)[0] == 0
    [row] = pd.read_csv(out / "events.csv").query("verdict == 'confirmed'").itertuples()
    assert (row.clock, row.seconds, row.file) == ("2024-03-01 22:31:35", 30, "0.edf")
    marks = [mne.read_annotations(out / f"{n}_annotations.edf") for n in (0, 1)]
    seizures = [
        (m["onset"], m["duration"]) for own in marks for m in own if m["description"] == "seizure"
    ]
    assert seizures == [(95, 5), (0, 25)]
    assert "Model bundled, threshold" in words(*sheets(folder / "summary.html"))
    assert cut.burden()[["seizures", "seizure_s"]].sum().tolist() == [1, 30]
    [sheet] = sheets(folder / "summary.html", "seizure")
    traces = [trace["d"] for trace in sheet.select(".trace")]
    assert (len(traces), traces[0].count("M")) == (36, 1)
    assert len(re.findall(r"-?\d+", traces[0])) == 2 * 12 * 256

    (tmp_path / "eeg/0.edf").write_bytes((tmp_path / "eeg/1.edf").read_bytes())
    status, _, notes = command("report", folder)
    assert (status, "no longer that recording" in notes) == (0, True)
    assert "EEG not found" in words(*sheets(folder / "summary.html"))


@pytest.mark.parametrize("since", ["160s", "500s", "1000s"])
def test_the_times_under_the_axis_do_not_touch(tmp_path, since):
    own, _ = sheets(write_summary(night(tmp_path), since=since))
    first, second, *_ = own.select('.timeline text[y="218"]')
    assert float(second["x"]) - float(first["x"]) >= 5.5 * len(first.text)
