"""A reader's hands and eyes on the review page."""

import re

import numpy as np
from playwright.sync_api import expect

from tests.review.station import saved

# The trace viewer's margins, in CSS pixels.
LEFT, RIGHT = 92, 50


def settled(page):
    expect(page.locator("#traces")).to_have_attribute("aria-busy", "false")
    return page


def idle(page):
    """Waits until every key that was pressed has had its effect."""
    expect(page.locator("main")).not_to_have_attribute("aria-busy", "true")
    return settled(page)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def type_in(page, key, text):
    press(page, key)
    page.keyboard.type(text)
    press(page, "Enter")


def shows(page, start):
    """Waits for the page that starts at this second."""
    hms = f"{start // 3600:.0f}:{start // 60 % 60:02.0f}:{start % 60:02.0f}"
    expect(page.locator("#traces")).to_have_attribute("aria-label", re.compile(f"from {hms},"))
    settled(page)


def page_start(page):
    label = page.locator("#traces").get_attribute("aria-label")
    return int(
        np.dot([*map(int, re.search(r"from (\d+):(\d+):(\d+)", label).groups())], [3600, 60, 1])
    )


def drag(page, first, second, y=200):
    """Drags across the EEG, between two times of a page of 15 s."""
    box, start = page.locator("#traces").bounding_box(), page_start(page)
    xs = [
        box["x"] + LEFT + (t - start) / 15 * (box["width"] - LEFT - RIGHT) for t in (first, second)
    ]
    page.mouse.move(xs[0], box["y"] + y)
    page.mouse.down()
    page.mouse.move(xs[1], box["y"] + y, steps=4)
    page.mouse.up()


def on_disk(page, folder, holds, name="night.edf"):
    """The verdicts in the file, once they satisfy `holds` and the page calls them saved."""
    for _ in range(300):
        if holds(verdicts := saved(folder, name)["verdicts"]):
            expect(page.locator("#saved")).to_have_text("Saved")
            return verdicts
        page.wait_for_timeout(100)
    raise AssertionError(verdicts)


def choose(page, position):
    row = page.locator("#queue [role=option]").nth(position)
    row.click()
    expect(row).to_have_attribute("aria-selected", "true")
    settled(page)
