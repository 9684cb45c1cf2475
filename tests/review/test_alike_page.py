"""Look-alikes and groups in Chromium, whose window of 1280 x 720 holds six cards."""

import re
import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import expect

import eegclf
from eegclf.evaluation import AlarmRule
from tests.models.synthetic import SFREQ, eeg, trained
from tests.review.page import drag, idle, on_disk, press, settled, shows
from tests.review.station import reviewing, saved
from tests.stays.ward import write

ALARMS = [(start, start + 20) for start in range(60, 600, 70)]
LONG = (700, 740)
NAME = "<b>&amp;.edf"


@pytest.fixture(scope="module")
def ward(browser, tmp_path_factory):
    """The recording has moved since it was scored."""
    root = tmp_path_factory.mktemp("ward")
    samples = eeg(800, [*ALARMS, LONG])
    samples[:, 735 * SFREQ : 739 * SFREQ] *= 3  # The long seizure grows.
    write(root / "eeg" / NAME, samples, None)
    replace(trained("svm-rbf"), rule=AlarmRule(merge_gap=0)).save(root / "model.eegclf")
    found = eegclf.detect(root / "eeg", root / "model.eegclf", out=root / "found", jobs=1)
    assert [*found[NAME].events] == [*ALARMS, LONG]
    shutil.move(root / "eeg", root / "moved")
    with reviewing(root / "found", "--data", root / "moved") as server:
        yield server, root / "found", (root / "found/review.json").read_bytes()


@pytest.fixture
def page(ward, folder, open_tab):
    """At the first alarm."""
    page = settled(open_tab(ward[0].address))
    press(page, "Home", "]")
    shows(idle(page), 57)
    return page


def looked(page, cards):
    expect(page.locator("figure[aria-busy=false]")).to_have_count(cards)


def card(page, start):
    return page.locator("figure", has_text=f"0:{start // 60:02}:{start % 60:02}")


def judged(page, folder, count):
    stored = on_disk(page, folder, lambda verdicts: len(verdicts) == count, NAME)
    return [(one["onset"], one["end"], one["verdict"], one["group"]) for one in stored]


def on_cards(page):
    times = page.locator("figcaption strong").all_inner_texts()
    return [60 * int(time[2:4]) + int(time[5:]) for time in times]


def test_a_group_gets_one_verdict_and_one_undo_but_for_those_taken_out_or_judged(page, folder):
    press(page, "u")
    assert judged(page, folder, 1) == [(60, 80, "unsure", False)]
    page.select_option("#order", "group")
    page.locator("#queue b", has_text=re.compile(r"Group 1: \d alarms, 20.* s, .*T7-P7")).click()
    looked(page, 6)
    out = on_cards(page)[1]
    card(page, out).click()
    press(page, "Escape", "Enter")  # It stays out.
    looked(page, 6)
    press(page, "ArrowRight")
    expect(card(page, 60)).to_contain_text("Unsure")
    expect(page.locator("figure[aria-busy=true]")).to_have_count(0)
    press(page, "n", "n", "s")
    rest = [(*one, "normal", True) for one in ALARMS[1:] if one[0] != out]
    assert judged(page, folder, 7) == [(60, 80, "unsure", False), *rest]
    press(page, "z")
    assert judged(page, folder, 1) == [(60, 80, "unsure", False)]


def test_a_groups_verdict_reaches_only_eeg_that_was_on_the_screen(page, folder):
    press(page, "Enter", "n")  # Before anything is drawn.
    looked(page, 6)
    shown = on_cards(page)
    assert not saved(folder, NAME)["verdicts"]
    press(page, "n")
    assert [one[0] for one in judged(page, folder, 6)] == sorted(shown)
    page.route("**/api/samples*", lambda route: route.abort())
    press(page, "ArrowRight")
    expect(page.locator("figure").first).to_contain_text("This cannot be shown")
    expect(page.locator("figure[aria-busy=true]")).to_have_count(0)
    press(page, "n")
    expect(page.locator("#hint")).to_contain_text("No verdict was given")
    assert len(saved(folder, NAME)["verdicts"]) == 6


def test_a_double_press_does_not_undo_itself(page):
    def twice(key):
        """At once, however busy the machine is."""
        page.evaluate(
            """key => [1, 2].forEach(() => document.activeElement.dispatchEvent(
                new KeyboardEvent("keydown", { key, bubbles: true })))""",
            key,
        )

    twice("Enter")
    looked(page, 6)
    expect(page.locator("#alike")).to_be_visible()
    twice(" ")
    page.locator("figure").nth(2).dblclick()
    expect(page.locator("figure", has_text="Taken out")).to_have_count(2)


def test_a_long_alarm_is_judged_only_once_all_its_parts_were_seen(page, folder):
    press(page, "Enter", "ArrowRight")  # Past six that are not yet drawn.
    looked(page, 3)
    expect(card(page, 700)).to_contain_text("part 1 of 2")
    press(page, "n")
    assert [one[1] - one[0] for one in judged(page, folder, 2)] == [20, 20]
    press(page, "ArrowRight")
    expect(card(page, 700)).to_contain_text("Included")
    press(page, "s")
    assert judged(page, folder, 3)[2] == (*LONG, "seizure", True)


def test_all_parts_of_a_card_have_the_gain_that_its_loudest_needs(page):
    press(page, "Enter", "ArrowRight")
    looked(page, 3)
    expect(card(page, 700)).to_contain_text("part 1 of 2")
    first = card(page, 700).locator(".scale").inner_text()
    assert first != card(page, 550).locator(".scale").inner_text()
    press(page, "ArrowRight")
    expect(card(page, 700)).to_contain_text("Included")
    assert card(page, 700).locator(".scale").inner_text() == first


def test_alarms_that_grow_or_arrive_behind_the_cards_get_no_verdict(ward, page, folder):
    press(page, "Enter")
    looked(page, 6)
    grown, *others = on_cards(page)
    state = ward[0].get("state")
    row = next(row for row in state["rows"] if row["start"] == grown)
    state["rows"].append(row | {"key": "new", "start": 10, "end": 30})
    row["end"] += 10
    page.route("**/api/state*", lambda route: route.fulfill(json=state))
    expect(page.locator("#alike-facts")).to_contain_text("1 more since it was opened")
    expect(card(page, grown)).to_contain_text("Has changed")
    press(page, "n")
    assert [one[0] for one in judged(page, folder, 5)] == sorted(others)


def test_the_look_alikes_of_a_drawn_stretch_are_listed_and_judged_one_by_one(page, folder):
    drag(page, 63, 66)
    press(page, "/")
    expect(page.locator("#alike-message")).to_contain_text(f"s of {NAME} is too short")
    press(page, "Escape")
    drag(page, 61, 71)
    held = []
    page.route("**/api/alike*", lambda route: held.append(route))
    page.route("**/api/searched*", lambda route: route.fulfill(json=[3, 24]))
    press(page, "/")
    expect(page.get_by_role("progressbar")).to_have_attribute("value", "3")
    press(page, "Escape", "ArrowRight")
    shows(page, 72)
    held[0].continue_()
    expect(page.locator("#hint")).to_contain_text("The search has ended")
    press(page, "Shift+B")
    looked(page, 6)
    query, *hits = on_cards(page)
    assert query == 61
    assert {*hits} < {start for start, _ in [*ALARMS, LONG]}
    for part in range(2, 5):
        if f"part {part - 1} of {part - 1}" in card(page, hits[0]).inner_text():
            break
        press(page, "ArrowRight")
        looked(page, 6)
    press(page, "s")
    assert judged(page, folder, 1) == [(hits[0], dict([*ALARMS, LONG])[hits[0]], "seizure", False)]


def test_a_hit_that_is_no_alarm_gets_a_verdict_of_its_own(page, folder):
    hit = {"file": NAME, "start": 20, "end": 30, "likeness": 0.6}
    page.route("**/api/alike*", lambda route: route.fulfill(json={"hits": [hit], "notes": []}))
    press(page, "/")
    looked(page, 2)
    press(page, "u")
    assert judged(page, folder, 1) == [(20, 30, "unsure", False)]
    expect(card(page, 20)).to_contain_text("Unsure")
    press(page, "z")
    assert judged(page, folder, 0) == []
    press(page, "Enter")
    shows(page, 17)


def test_a_loud_card_is_drawn_smaller_says_so_and_follows_the_gain_keys(page):
    press(page, "Enter")
    looked(page, 6)
    scale = page.locator("figure .scale").first
    expect(scale).to_have_text("Reduced 500 µV")  # The seizures span 300 µV, and noise adds to it.
    press(page, "ArrowUp")
    expect(scale).to_have_text("Reduced 300 µV")
    press(page, "Escape")
    page.select_option("#gain", "500")
    page.locator("#traces").focus()
    press(page, "Enter")
    looked(page, 6)
    expect(page.locator("figure", has_text="Reduced")).to_have_count(0)
