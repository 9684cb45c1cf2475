"""A whole stay in Chromium.

Anna's files start at 23:57:00 and lie at 0-200, 200-400 and 700-900 s, so midnight is at 180 s.
"""

import random
import re
import shutil
from base64 import b64decode
from dataclasses import replace
from io import BytesIO
from itertools import pairwise
from urllib.parse import parse_qs

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from playwright.sync_api import expect

import eegclf
from eegclf.datasets import load_cohort
from eegclf.datasets._review import read_review
from eegclf.evaluation import AlarmRule
from eegclf.recordings import PAIRS
from eegclf.review import export_review
from eegclf.review._decisions import VerdictStore, stay_of
from tests.models.synthetic import eeg, trained
from tests.review.page import LEFT, choose, drag, idle, page_start, press, settled, shows, type_in
from tests.review.station import reviewing, running
from tests.stays.ward import write

ANNA = {"anna/a.edf": 0, "anna/b.edf": 200, "anna/c.edf": 700}
ALARMS = [(60, 90), (190, 220), (330, 350), (780, 800)]
KNOWN = (325, 355)
CHANNELS = (*PAIRS, "ECG", "T1")


def signal(seconds, seizures, seed=0):
    """The pairs, an ECG, and T1 with 4 Hz at 80 µV from peak to peak."""
    times = np.arange(seconds * 128) / 128
    further = [600 * (times % 1 < 0.03), 40 * np.sin(2 * np.pi * 4 * times)]
    return np.vstack([eeg(seconds, seizures, sfreq=128, seed=seed), further])


@pytest.fixture(scope="module")
def ward(browser, tmp_path_factory):
    root = tmp_path_factory.mktemp("ward")
    whole = signal(900, ALARMS)
    for name, at in ANNA.items():
        marks = [(KNOWN[0] - at, KNOWN[1] - KNOWN[0], "seizure")] * (at == 200)
        part = whole[:, 128 * at : 128 * (at + 200)]
        write(root / "eeg" / name, part, at, marks=marks, names=CHANNELS)
    for seed, patient in enumerate(("bert", "carl"), 1):
        write(root / "eeg" / patient / "a.edf", eeg(100, [(40, 60)], sfreq=128, seed=seed))
    replace(trained("svm-rbf"), rule=AlarmRule(merge_gap=0)).save(root / "model.eegclf")
    found = eegclf.detect(root / "eeg", root / "model.eegclf", out=root / "found", jobs=1)
    assert [(a + at, b + at) for name, at in ANNA.items() for a, b in found[name].events] == ALARMS
    with reviewing(root / "found") as server:
        yield server, root / "found", (root / "found/review.json").read_bytes()


@pytest.fixture
def tab(ward, folder, open_tab):
    """Opens Anna at a second of her stay, with the queue in order of time."""

    def open_one(start=0):
        page = settled(open_tab(f"{ward[0].address}#recording=anna/a.edf&t={start}"))
        page.select_option("#order", "time")
        page.locator("#traces").focus()
        return page

    return open_one


def stored(page, folder):
    idle(page)
    return stay_of(read_review(folder), ANNA)


def labels(page, folder, kind):
    return stored(page, folder).gathered(lambda own: getattr(own, kind)())


def verdicts(page, folder):
    return [(*one.stretch, one.verdict, one.note) for one in stored(page, folder).verdicts]


def rows(page):
    return page.locator("#queue [role=option]")


def picture(page):
    """The EEG canvas in grey: (height, width)."""
    address = page.evaluate("traces.toDataURL()")
    return 255 * imread(BytesIO(b64decode(address.partition(",")[2])))[..., 1]


def test_paging_playing_and_going_run_through_midnight_file_ends_and_gaps(tab):
    page = tab(165)
    expect(page.locator("#date")).to_have_text("Fri 2024-03-01")
    press(page, "ArrowRight", "ArrowRight")
    shows(page, 195)
    expect(page.locator("#date")).to_have_text("Sat 2024-03-02")
    expect(page.locator("#time")).to_have_value("00:00:15")
    # Both files are drawn, and no column between them is empty.
    assert (picture(page)[60:-60, LEFT + 5 : -60] < 170).any(axis=0).all()
    type_in(page, "g", "00:03:25")
    shows(page, 378)
    press(page, "ArrowRight")
    shows(page, 393)
    assert not (picture(page)[60:200, -200:-60] < 170).any()
    press(page, "Space")
    expect(page.locator("#hint")).to_contain_text("A gap of 5 min")
    expect(page.locator("#facts")).to_contain_text("anna/c.edf")
    type_in(page, "g", "2024-03-01 23:58:00")
    shows(page, 53)
    type_in(page, "g", "2024-03-02 23:58:00")
    expect(page.locator("#hint")).to_contain_text("no time")


def test_the_queue_has_dates_sorts_filters_and_lists_an_alarm_across_a_join_once(tab, folder):
    page = tab()
    expect(rows(page)).to_contain_text(
        ["Fri 03-01 23:58:00 · 30 s", "Sat 03-02 00:00:10 · 30 s", "00:02:30", "00:10:00"]
    )
    expect(rows(page)).to_have_count(4)
    page.select_option("#filter", "undecided")
    choose(page, 0)
    press(page, "n", "s", "j")
    shows(page, 327)
    expect(rows(page)).to_have_count(2)
    assert verdicts(page, folder) == [(60, 90, "normal", ""), (190, 220, "seizure", "")]
    page.select_option("#filter", "seizure")
    expect(rows(page)).to_contain_text(["00:00:10"])
    page.select_option("#filter", "all")
    page.select_option("#order", "strength")
    strengths = [float(text) for text in rows(page).locator("span:last-child").all_text_contents()]
    assert strengths == sorted(strengths, reverse=True)
    assert len(set(strengths)) > 1


def test_the_overview_zooms_down_to_a_minute_and_asks_again_for_a_failed_tile(tab):
    page, failed = tab(), []
    page.route("**/spectrogram?*", lambda route: (failed.append(route), route.abort()), times=3)
    page.reload()
    overview = settled(page).locator("#overview")
    expect(overview).to_have_attribute("aria-busy", "false")
    assert len(failed) == 3
    expect(overview).to_have_attribute("aria-label", re.compile("23:57:00 to 00:12:00, 15 min"))
    press(page, "i", "i", "i", "i")
    expect(overview).to_have_attribute("aria-label", re.compile(", 60 s"))


def test_a_stay_or_a_span_is_finished_at_once_and_with_one_undo(tab, folder):
    page = tab()
    press(page, "f")
    page.get_by_label("From", exact=True).fill("23:59:00")
    page.get_by_label("To", exact=True).fill("2024-03-02 00:01:00")
    expect(page.get_by_role("dialog")).to_contain_text("1 undecided alarm")
    press(page, "Enter")
    assert labels(page, folder, "normal") == [(120, 190), (220, 240)]
    press(page, "f", "Enter")
    expect(page.locator("#finished")).to_have_attribute("aria-pressed", "true")
    assert labels(page, folder, "unlabelled") == [(60, 90), (190, 220), (780, 800)]
    press(page, "z")
    assert labels(page, folder, "normal") == [(120, 190), (220, 240)]


def test_the_reader_picks_a_patient_and_the_list_loses_no_key_and_gives_no_verdict(tab, folder):
    page = tab(57)
    expect(page.locator("#patient option")).to_contain_text(["anna · 4 undecided", "bert", "carl"])
    page.locator("#patient").focus()
    page.keyboard.type("snuf")
    press(page, "ArrowDown", "ArrowDown", "ArrowUp", "ArrowDown")
    expect(idle(page).locator("#facts")).to_contain_text("carl/a.edf")
    expect(page.locator("#patient")).to_have_value("carl")
    page.locator("#queue").focus()
    page.keyboard.type("snua")
    idle(page)
    assert not any(own.touched for own in read_review(folder).recordings.values())
    # J and K return to a lone alarm.
    for key in "jk":
        press(page, "Escape", "ArrowLeft", "ArrowLeft")
        shows(page, 7)
        press(page, key)
        shows(page, 37)


def test_an_alarm_over_a_known_seizure_is_corrected_or_rejected_whole(tab, folder):
    page = tab()
    choose(page, 2)
    drag(page, 330, 334)
    assert labels(page, folder, "seizures") == [(334, 350)]
    table = pd.read_csv(export_review(folder)[0]).query("label == 'seizure'")
    assert table[["onset", "duration"]].to_numpy().tolist() == [[134, 16]]
    press(page, "z", "n")
    assert (labels(page, folder, "seizures"), labels(page, folder, "normal")) == ([], [KNOWN])
    expect(page.locator("#hint")).to_contain_text("overrules a known seizure")


def test_careless_keys_neither_double_nor_split_nor_remove_a_seizure(tab, folder):
    page = tab(75)
    press(page, "a", "a")
    seizure = (82.5, 92.5, "seizure", "")
    assert verdicts(page, folder) == [seizure]
    drag(page, 85, 87)
    press(page, "u")
    expect(page.get_by_role("alert")).to_contain_text("inside a seizure")
    choose(page, 0)
    press(page, "n")
    assert verdicts(page, folder) == [(60, 82.5, "normal", ""), seizure]
    choose(page, 1)
    press(page, "ArrowRight", "Backspace")
    expect(page.locator("#hint")).to_contain_text("off this page")
    assert labels(page, folder, "seizures") == [seizure[:2], KNOWN]


def test_a_note_with_nothing_selected_marks_the_cursor_and_keeps_its_direction(tab, folder):
    page = tab(10)
    type_in(page, "t", "artefact")
    assert verdicts(page, folder) == [(17.5, 18.5, None, "artefact")]
    assert not labels(page, folder, "normal")
    page.fill("#note", "نوبة (يسار)")
    press(page, "Enter")
    expect(rows(page).first.locator("bdi", has_text="نوبة")).to_have_css("direction", "rtl")
    expect(page.locator("#note")).to_have_css("direction", "rtl")


def test_a_double_press_judges_no_alarm_unseen_and_n_no_seizure_off_the_page(tab, folder):
    page = tab(57)
    page.locator("#stretch button.normal").evaluate("button => { button.click(); button.click(); }")
    assert verdicts(page, folder) == [(60, 90, "normal", "")]
    shows(page, 187)
    press(page, "s", "ArrowLeft", "n")
    expect(page.locator("#hint")).to_contain_text("off this page")
    assert verdicts(page, folder)[1:] == [(190, 220, "seizure", "")]


def test_a_note_typed_ahead_of_the_page_takes_nothing_from_the_last_alarms(tab, folder):
    page, held = tab(57), []
    page.route("**/act?*", lambda route: held.append(route), times=1)
    type_in(page, "t", "chewing")
    press(page, "j")
    type_in(page, "t", "blink")
    held[0].continue_()
    assert verdicts(page, folder) == [(60, 90, None, "chewing"), (190, 220, None, "blink")]
    type_in(page, "t", "ing")
    assert verdicts(page, folder)[1][3] == "blinking"


def test_a_note_alone_awaits_no_verdict(tab):
    page = tab(120)
    type_in(page, "t", "eating")
    expect(page.locator("#stretch-title")).to_have_text("Note")
    expect(page.locator("#progress")).to_have_text("0 of 4 decided")
    choose(page, 0)
    press(page, "n")
    shows(page, 187)


def test_a_seizure_has_a_type_and_says_when_it_was_judged(tab, folder):
    page = tab(57)
    press(page, "s")
    page.fill("#type", "absence")
    press(page, "Enter")
    [verdict] = stored(page, folder).verdicts
    assert verdict.type == "absence"
    expect(page.locator("#made")).to_contain_text(f"{verdict.made:%Y-%m-%d %H:%M}")


def test_the_export_offers_to_adapt_to_the_patient_on_the_page(tab):
    page = tab(57)
    press(page, "x")
    expect(page.get_by_role("dialog")).to_contain_text("Judge some alarms")
    press(page, "Escape")
    press(idle(page), "s", "x")
    expect(page.get_by_role("dialog").locator("code")).to_contain_text("--patient=anna")


def test_undo_in_one_tab_leaves_another_tabs_later_work(tab, folder):
    first, second = tab(57), tab(57)
    press(first, "n")
    idle(first)
    press(second, "s")
    type_in(second, "t", "later")
    idle(second)
    press(first, "z")
    expect(first.get_by_role("alert")).to_contain_text("another tab")
    assert verdicts(first, folder) == [(60, 90, "seizure", "later")]


def test_a_tab_that_overwrites_a_verdict_it_has_not_shown_says_so_and_undoes_it(tab, folder):
    first, late = tab(57), tab(57)
    late.route(re.compile("since="), lambda poll: poll.fulfill(body="null"))
    press(first, "s")
    type_in(first, "t", "sure")
    idle(first)
    press(late, "n")
    expect(late.locator("#hint")).to_contain_text("another tab had just saved (Seizure)")
    assert verdicts(late, folder) == [(60, 90, "normal", "sure")]
    press(late, "z")
    assert verdicts(late, folder) == [(60, 90, "seizure", "sure")]
    press(late, "Delete")  # Now it has shown that verdict.
    expect(late.locator("#hint")).to_have_text("Removed. Z takes it back.")


def test_the_ecg_shows_other_electrodes_come_on_request_and_a_drag_measures(tab):
    page = tab(57)
    lowest = page.locator("#traces").bounding_box()["height"] - 48
    drag(page, 58, 58.5, lowest)
    expect(page.locator("#measured")).to_contain_text("ECG: 500 ms · 2.0 Hz")
    page.select_option("#further", label="With T1")
    drag(idle(page), 58, 58.25, lowest - 24)
    expect(page.locator("#measured")).to_have_text(re.compile(r"T1: 250 ms · 4.0 Hz · 7[6-9] µV"))
    expect(page.locator("#cursor")).to_contain_text("23:57:58.")
    expect(page.locator("#stretch-title")).to_have_text("Alarm")


def test_a_tall_wave_in_the_top_trace_is_drawn_whole(tab):
    page = tab(10)
    tops = []
    for gain in ("2000", "150"):
        page.select_option("#gain", gain)
        tops.append(np.flatnonzero((picture(idle(page))[:, LEFT + 9 : LEFT + 300] < 170).any(1)))
    baseline, spacing = (
        tops[0][0],
        tops[0][np.flatnonzero(np.diff(tops[0]) > 5)[0] + 1] - tops[0][0],
    )
    assert baseline > 2 * spacing  # Room for a blink of 300 µV at the default gain.
    page.select_option("#gain", "10")
    assert (picture(idle(page))[1:18, LEFT + 9 : LEFT + 300] < 170).any()


def test_a_link_holds_the_view_and_back_undoes_a_jump(tab, open_tab):
    page = tab(100)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    type_in(page, "g", "750")
    press(page, ".", "-", "ArrowUp", "q", "h")
    page.get_by_role("button", name="Copy link").click()
    expect(page.locator("#hint")).to_contain_text("copied")
    link = page.evaluate("navigator.clipboard.readText()")
    assert parse_qs(link)["montage"] == ["stored"]
    page.context.clear_cookies()
    again = open_tab(link)
    shows(again, 743)
    expect(again.locator("#cursor")).to_contain_text("00:09:30.5")
    for name, value in {"seconds": "20", "gain": "100", "notch": "50", "highPass": "1.6"}.items():
        expect(again.locator(f"#{name}")).to_have_value(value)
    page.go_back()
    shows(page, 100)


def test_the_queue_keeps_its_place_when_paging_meets_another_alarm_and_g_keeps_the_selection(tab):
    page = tab()
    choose(page, 0)
    press(page, *["ArrowRight"] * 18)
    expect(rows(page).nth(2)).to_have_attribute("aria-selected", "true")
    press(page, "j")
    shows(page, 187)
    type_in(page, "g", "335")
    shows(page, 328)
    expect(rows(page).nth(1)).to_have_attribute("aria-selected", "true")


@pytest.mark.parametrize("letters", ["оытЯя", "تسى~ئ"], ids=["Russian", "Arabic"])
def test_shortcuts_go_by_place_on_a_layout_without_latin_letters(tab, folder, letters):
    page, codes = tab(), ("KeyJ", "KeyS", "KeyN", "KeyZ", "KeyZ")
    keys = [{"key": key, "code": code} for key, code in zip(letters, codes, strict=True)]
    j, s, n, redo, undo = keys
    for key in (j, s, j, n, undo, undo, redo | {"shiftKey": True}):
        page.locator("#traces").dispatch_event("keydown", key)
    assert verdicts(page, folder) == [(60, 90, "seizure", "")]


def test_new_alarms_and_an_earlier_file_arrive_without_moving_the_reader(ward, open_tab, tmp_path):
    root = ward[1].parent

    def arrive(name):
        shutil.copy(root / "eeg/anna" / name, tmp_path / "eeg/anna")
        eegclf.detect(tmp_path / "eeg", root / "model.eegclf", out=tmp_path / "found", jobs=1)

    (tmp_path / "eeg/anna").mkdir(parents=True)
    arrive("b.edf")
    with reviewing(tmp_path / "found") as server:
        page = settled(open_tab(f"{server.address}#recording=anna/b.edf&t=127"))
        press(page, "s")
        press(idle(page), "f", "Enter")
        expect(page.locator("#finished")).to_have_attribute("aria-pressed", "true")
        before = picture(idle(page))[60:-60] < 130
        for name, count in (("c.edf", 3), ("a.edf", 4)):
            arrive(name)
            expect(rows(page)).to_have_count(count)
            expect(page.locator("#time")).to_have_value("00:02:27")
            expect(page.locator("#onset")).to_have_value("00:02:25.0")
        shows(page, 327)
        assert np.mean(before != (picture(page)[60:-60] < 130)) < 0.005
        expect(page.locator("#finished")).to_have_attribute("aria-pressed", "false")
        type_in(page, "t", "still here")
        assert verdicts(page, tmp_path / "found") == [(*KNOWN, "seizure", "still here")]


def test_a_file_that_grows_under_watch_shows_its_new_eeg_and_alarm(ward, open_tab, tmp_path):
    root, path = ward[1].parent, tmp_path / "eeg/a.edf"
    whole = (root / "eeg/anna/a.edf").read_bytes()
    header = int(whole[184:192])
    cut = header + (len(whole) - header) // 4
    path.parent.mkdir()
    path.write_bytes(whole[:236] + b"-1      " + whole[244:cut])
    eegclf.detect(path.parent, root / "model.eegclf", out=tmp_path / "found", jobs=1)
    watch = ["detect", root / "model.eegclf", path.parent, "--out", tmp_path / "found", "--watch"]
    with reviewing(tmp_path / "found") as server, running(*watch, "--jobs", 1):
        page = settled(open_tab(f"{server.address}#recording=a.edf&t=35"))
        press(page, "f", "Enter")
        expect(page.locator("#finished")).to_have_attribute("aria-pressed", "true")
        with path.open("ab") as file:
            file.write(whole[cut:])
        expect(rows(page).filter(has_text="23:58:00")).to_have_count(1)
        shows(page, 35)
        press(page, "ArrowRight")
        shows(page, 50)
        assert (picture(page)[60:-60, LEFT + 5 : -60] < 170).any(axis=0).all()
        expect(page.locator("#cursor")).to_contain_text("unlabelled")
    assert read_review(tmp_path / "found").recordings["a.edf"].normal() == ((0, 50),)


def test_a_second_reader_gets_the_alarms_without_verdicts_and_is_compared(
    tab, folder, open_tab, tmp_path, command
):
    page = tab()
    press(page, "j", "s", "j", "s", "j", "j", "n")
    idle(page)
    with reviewing(folder, "--out", tmp_path / "second") as server:
        other = settled(open_tab(f"{server.address}#recording=anna/a.edf"))
        expect(other.locator("#progress")).to_have_text("0 of 4 decided")
        other.select_option("#order", "time")
        press(other, "j", "n", "s", "j", "j", "n")
        idle(other)
    events = pd.read_csv(export_review(tmp_path / "second")[1]).query("patient == 'anna'")
    assert events["verdict"].tolist() == ["rejected", "confirmed", "unreviewed", "rejected"]
    status, printed, _ = command("score", folder, tmp_path / "second")
    assert status == 0
    # Two of three verdicts agree, and chance gives 4/9: (2/3 - 4/9) / (1 - 4/9).
    assert re.search(r"kappa\s+0\.400", printed)
    assert re.search(r"both marked\s+1\n.*Only the first\s+1\n.*Only the second\s+0", printed)
    assert re.search(
        r"Second\s+(\S+\s+)?anna/a\.edf\s+0:01:00\s+30\s+seizure\s+not seizure\s*$", printed
    )


def test_after_random_actions_the_page_shows_what_is_stored_exported_and_learned(tab, folder):
    rng, page = random.Random(25), tab()
    keys = [*"jjjkssnnuuaaoezz,.v[]", "Shift+Z", "Backspace", "ArrowRight", "ArrowLeft", "Escape"]
    VerdictStore(folder).finish({"bert/a.edf": 0}, (0, 100))  # Else there may be no label yet.
    for round_ in range(3):
        for _ in range(40):
            if (choice := rng.random()) < 0.12:
                start = page_start(idle(page)) + rng.uniform(0.5, 7)
                drag(page, start, start + rng.uniform(1.5, 7))
            elif choice < 0.17:
                type_in(page, "t", rng.choice(["artefact", "focal"]))
            else:
                press(page, rng.choice(keys))
        if round_ == 1:
            press(idle(page), "f", "Enter")
        stay = stored(page, folder)
        judged = [one for one in stay.verdicts if one.verdict]
        assert all(a.end <= b.onset for a, b in pairwise(judged))
        table = pd.read_csv(export_review(folder)[0]).query("patient == 'anna'")
        table["onset"] += [ANNA[name.partition("eeg/")[2]] for name in table["file"]]
        entries = {entry.file: entry for entry in load_cohort(folder).entries}
        shown = [(sum(one.stretch) / 2, one.verdict) for one in judged]
        for time, verdict in [*shown, *((rng.uniform(1, 399), None) for _ in range(2))]:
            time = round(time, 1) + 0.003
            name = next(name for name, at in reversed(ANNA.items()) if at <= time)
            if (own := time - ANNA[name]) >= 200:
                continue
            type_in(page, "g", f"{time:.3f}")
            on_page = idle(page).locator("#cursor").inner_text().rpartition(" ")[2]
            [exported] = table.query("onset <= @time < onset + duration")["label"]
            entry, learned = entries.get(name), "unlabelled"
            if entry and any(a <= own < b for a, b in entry.labelled):
                learned = "seizure" if any(a <= own < b for a, b in entry.seizures) else "normal"
            assert on_page == exported == learned, time
            assert verdict is None or on_page == verdict.replace("unsure", "unlabelled")
    assert {one.verdict for one in judged} == {"seizure", "normal", "unsure"}


def test_an_alarm_shows_its_estimated_onset_and_the_channels_there(tab):
    shown = re.compile(
        r"^Estimated onset, (at the alarm's start|1 s (before|into) the alarm)"
        r"((F7-T7|T7-P7|P7-O1)(, )?){3}"
    )
    expect(tab(58).locator("#why")).to_contain_text(shown)


def test_the_first_step_in_time_skips_no_annotation_of_a_long_stay(open_tab, tmp_path):
    for number in range(9):  # So many that the page opens before their labels are read.
        marks = [(4, 0, "eyes open")] * (number in (2, 6))
        write(
            tmp_path / f"eeg/{number}.edf",
            eeg(20, sfreq=128, seed=number),
            20 * number,
            marks=marks,
        )
    eegclf.detect(tmp_path / "eeg", trained("svm-rbf"), out=tmp_path / "found", jobs=1)
    with reviewing(tmp_path / "found") as server:
        page = settled(open_tab(server.address))
        press(page, "]")
        shows(page, 37)
        press(page, "]")
        shows(page, 117)
