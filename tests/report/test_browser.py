"""The report in Chromium, used with mouse and keyboard. One of its models failed in one scheme."""

import json
import re
from importlib.resources import files

import numpy as np
import pytest
from playwright.sync_api import expect

from eegclf.report import write_report
from eegclf.report._excerpts import pack_excerpts
from tests.report.synthetic import make_example, make_results, make_windows

ODD = "b & c/ü#1"
WITHIN, ACROSS = "within-patient", "cross-patient"
# The pixels of the first trace in view that have the blue of the left side.
INK = """() => {
  const canvas = document.querySelector(".current canvas");
  const {data} = canvas.getContext("2d").getImageData(100, 30, 800, canvas.height - 80);
  return data.filter((red, at) => at % 4 === 0 && data[at + 2] - red > 40).length;
}"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Across patients, `blind` misses the odd patient's seizures, and `broken` failed."""
    good = make_windows(["a", ODD, "d"])
    good.loc[(good["file"] == "a_0.edf") & (good["start"] == 100), "score"] = 2.0
    blind = good.assign(score=good["score"].mask(good["patient"] == ODD, good["score"] - 9))
    cells = {(model, WITHIN): good for model in ("good", "blind", "broken", "fourth")}
    cells |= {("good", ACROSS): good, ("blind", ACROSS): blind, ("fourth", ACROSS): good}
    mains = np.tile(30 * np.sin(2 * np.pi * 50 * np.arange(20 * 256) / 256), (18, 1))
    examples = [
        make_example(ODD, model="blind", cv=ACROSS, kind="missed", explanation=None, trace=mains),
        make_example("d", model="good", cv=ACROSS),
    ]
    failures = [("broken", ACROSS, "a", "No memory.")]
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(make_results(cells, examples=examples, failures=failures, simulated=True), path)
    return path


@pytest.fixture
def tab(open_tab, report):
    return open_tab(report)


def expect_page(tab, patient, model, scheme):
    heading = tab.locator(".page > h3:visible")
    expect(heading).to_contain_text(f"{patient} {model}, {scheme.lower()}")
    expect(heading).to_be_in_viewport()
    assert tab.locator("#menu option:checked").all_inner_texts() == [model, scheme, patient]


def choose(tab, menu, option):
    tab.get_by_role("combobox", name=re.compile(f"^{menu}")).select_option(label=option)


def cell(tab, row, column):
    return tab.locator(".matrix tbody tr").nth(row).locator("td").nth(column)


def open_the_failure(tab):
    tab.locator(".main-figures tbody", has_text="blind").get_by_role("link", name=ODD).click()


def test_the_first_screen_answers_for_every_scheme_and_across_patients_first(tab):
    answers = tab.locator(".answer")
    expect(answers.locator("h2")).to_contain_text(["Across patients", "Within patient"])
    for part in answers.locator(".verdict, .headlines, figure").all():
        expect(part).to_be_in_viewport(ratio=1)
    expect(answers.locator("figure")).to_contain_text(["False alarms a day"] * 2)


def test_a_failure_leads_to_its_own_model_and_the_menu_keeps_the_patient(tab):
    open_the_failure(tab)
    expect_page(tab, ODD, "blind", "Across patients")
    choose(tab, "Model", "good")
    choose(tab, "Scheme", "Within patient")
    expect_page(tab, ODD, "good", "Within patient")
    tab.reload()
    expect_page(tab, ODD, "good", "Within patient")
    tab.go_back()
    expect_page(tab, ODD, "good", "Across patients")


def test_every_cell_leads_to_its_page_also_that_of_a_failed_model(tab):
    assert tab.locator(".matrix tbody td").count() == tab.locator(".matrix td > a").count() == 24
    for _ in range(2):  # The second time, the address does not change.
        cell(tab, 2, 5).click(position={"x": 12, "y": 4})
        expect_page(tab, "d", "blind", "Within patient")
    cell(tab, 1, 2).click()
    tab.reload()
    expect_page(tab, ODD, "broken", "Across patients")
    expect(tab.locator(".page:visible")).to_contain_text("so it has no figures. No memory.")
    choose(tab, "Scheme", "Within patient")
    expect(tab.locator(".timeline:visible")).to_be_in_viewport()


def test_the_model_menu_is_one_stop_from_a_patients_page(tab):
    cell(tab, 2, 0).get_by_role("link").press("Enter")
    expect_page(tab, "d", "good", "Across patients")
    tab.keyboard.press("Tab")
    for model in ("blind", "broken"):
        tab.keyboard.press("ArrowDown")
        expect_page(tab, "d", model, "Across patients")


@pytest.mark.parametrize("link", ["Patient pages", "evidence"])
def test_back_and_reload_keep_the_page_under_an_address_that_does_not_name_it(tab, link):
    cell(tab, 2, 0).click()
    tab.get_by_role("link", name=link).first.click()
    tab.reload()
    heading = tab.locator(".page > h3:visible")
    expect(heading).to_contain_text("d good, across patients")
    choose(tab, "Model", "blind")
    tab.go_back()
    expect(heading).to_contain_text("d good, across patients")


def test_an_unknown_patient_is_named_and_no_other_is_shown(open_tab, report):
    tab = open_tab(f"{report.as_uri()}#patient=nobody&model=good")
    expect(tab.get_by_role("alert")).to_contain_text("no patient “nobody”")
    expect(tab.locator(".page:visible")).to_have_count(0)
    choose(tab, "Patient", "a")
    expect_page(tab, "a", "good", "Across patients")
    expect(tab.get_by_role("alert")).to_be_hidden()


def test_the_whole_bar_of_a_long_false_alarm_leads_to_its_eeg(open_tab, tmp_path):
    windows = make_windows(["a"])
    windows.loc[(windows["file"] == "a_0.edf") & windows["start"].between(0, 250), "score"] = 2.0
    example = make_example(model="m", cv=ACROSS, kind="false-alarm", start=100.0, end=110.0)
    write_report(make_results({("m", ACROSS): windows}, examples=[example]), tmp_path / "r.html")
    tab = open_tab(tmp_path / "r.html")
    bar = tab.locator(".current .reach")
    box = bar.bounding_box()
    assert box["width"] > 80
    expect(tab.locator("#false-alarm")).to_have_css("stroke", "rgb(255, 255, 255)")
    bar.click(position={"x": box["width"] / 4, "y": box["height"] / 2})
    expect(tab.locator(".card:target")).to_contain_text("False alarm 1")


def test_the_menu_shows_a_long_id_whole(open_tab, tmp_path):
    name = "site-north_ward-7_sub-0123456789_admission-2"
    write_report(make_results({("m", ACROSS): make_windows([name, "b"])}), tmp_path / "r.html")
    menu = open_tab(tmp_path / "r.html").locator("select[name=patient]")
    text_width = """(menu, text) => {
      const context = document.createElement("canvas").getContext("2d");
      context.font = getComputedStyle(menu).font;
      return context.measureText(text).width;
    }"""
    assert menu.bounding_box()["width"] > menu.evaluate(text_width, name) > 220


def test_an_address_may_name_only_the_patient(open_tab, report):
    expect_page(open_tab(f"{report.as_uri()}#patient=d"), "d", "good", "Across patients")


def test_a_mark_leads_to_its_eeg_or_says_where_that_is(tab):
    open_the_failure(tab)
    tab.locator(".current .timeline a", has_text="Missed seizure 1").click()
    tab.reload()
    expect(tab.locator(".current canvas")).to_be_in_viewport(ratio=1)
    expect(tab.locator(".card:target h4")).to_contain_text(f"Missed seizure 1 {ODD}_0.edf")
    tab.get_by_role("link", name="timeline").click()
    expect_page(tab, ODD, "blind", "Across patients")
    choose(tab, "Patient", "a")
    tab.locator(".current .timeline a .false-alarm").click()
    expect(tab.locator(".review:target")).to_be_in_viewport()
    expect(tab.locator(".review:target")).to_contain_text("eegclf review")


def test_gain_and_filters_redraw_the_eeg(tab):
    open_the_failure(tab)
    tab.get_by_role("link", name="show", exact=True).click()
    inks = []
    for label, choice in (("Gain", "70 µV"), ("Gain", "150 µV"), ("Notch", "50 Hz")):
        choose(tab, label, choice)
        inks.append(tab.evaluate(INK))
    assert inks[0] > 1.6 * inks[1] > 3 * inks[2] > 0


def test_no_table_is_cut_off_at_800_pixels(tab):
    tab.set_viewport_size({"width": 800, "height": 720})
    tab.locator("details").evaluate_all("all => all.forEach(each => { each.open = true; })")
    cut = "all => all.filter(each => each.scrollWidth > each.clientWidth).map(e => e.outerHTML)"
    assert tab.locator("html, nav, .scroll").evaluate_all(cut) == []


def test_printing_draws_every_patient_of_the_chosen_model(tab):
    open_the_failure(tab)
    expect(tab.locator(".current canvas")).to_be_attached()
    tab.evaluate("""addEventListener("beforeprint", () => {
      const counted = (selector) => document.querySelectorAll(selector).length;
      window.printed = [counted(".printed"), counted(".printed canvas")];
    })""")
    tab.pdf()
    assert tab.evaluate("window.printed") == [3, 1]
    expect(tab.locator(".page:visible")).to_have_count(1)


def test_tables_and_links_work_without_script(browser, report):
    with browser.new_context(java_script_enabled=False) as context:
        tab = context.new_page()
        tab.goto(report.as_uri())
        open_the_failure(tab)
        expect(tab.locator(".page:target h3")).to_contain_text(f"{ODD} blind, across patients")
        expect(tab.locator(".page:target .seizures .missed").first).to_be_in_viewport()
        expect(tab.locator("#menu")).to_be_hidden()


@pytest.mark.parametrize(("sfreq", "size"), [(128, 1), (256, 1e-3), (2048, 1)])
def test_the_page_unpacks_the_eeg_that_was_packed(open_tab, tmp_path, sfreq, size):
    def wave(times):
        return size * 200 * np.sin(2 * np.pi * np.outer([3, 11, 2], times)) * [[1], [1], [500]]

    trace = wave(np.arange(20 * sfreq) / sfreq) + 4000 * size
    trace[1, 5 * sfreq : 6 * sfreq] = np.nan
    [packed] = pack_excerpts([make_example(trace=trace, channels="xyz", sfreq=sfreq)], 1e6).values()
    source = (files("eegclf") / "report/static/traces.js").read_text("utf-8")
    unpack = re.search(r"async function unpack.*?\n}", source, re.DOTALL)[0]
    (tmp_path / "blank.html").write_text(f"<script>{unpack}</script>", "utf-8")
    script = "async (packed) => JSON.stringify((await unpack(packed)).rows.map((row) => [...row]))"
    rows = np.array(json.loads(open_tab(tmp_path / "blank.html").evaluate(script, packed)), float)
    times = np.arange(rows.shape[1]) / packed["sfreq"]
    assert np.isnan(rows[1, (times >= 5) & (times < 6)]).all()
    whole = (np.abs(times - 10) < 9.9) & (np.abs(times - 5.5) > 0.6)
    np.testing.assert_allclose(rows[:, whole], wave(times[whole]), atol=2.5 * size, rtol=0.002)


def test_excerpts_stop_at_the_room_given_and_keep_the_liveliest_channels():
    loud = np.random.default_rng(0).normal(0, 1, (40, 2560)) * np.arange(1, 41)[:, None] ** 2
    names = [f"E{number}" for number in range(40)]
    examples = [make_example(trace=loud, channels=names, start=at) for at in range(10)]
    packed = list(pack_excerpts(examples, 500_000).values())
    assert 350_000 < sum(len(excerpt["samples"]) for excerpt in packed) <= 500_000
    assert (packed[0]["channels"], packed[0]["hidden"]) == (names[8:], 8)
