import os
import shutil
from pathlib import Path
from urllib.parse import urljoin

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests never touch the user's feature cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EEGCLF_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of real EEG."""
    folder = os.environ.get("EEGCLF_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real EEG: set EEGCLF_TEST_DATA to its folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def simulated_eeg(tmp_path_factory):
    """Three simulated patients of half an hour. Tests copy it before they change it."""
    from eegclf.datasets import simulate

    folder = tmp_path_factory.mktemp("simulated") / "eeg"
    simulate(folder, patients=3, hours=0.5)
    return folder


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs `eegclf ARGUMENTS` in this process, and gives its exit status, stdout and stderr."""
    from eegclf.cli import main

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["eegclf", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. One that EEGCLF_CHROMIUM names must start: no test skips then.

    Playwright keeps an event loop running in this thread, so it must not outlive its module.
    """
    on_path = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    program = os.environ.get("EEGCLF_CHROMIUM") or next(filter(None, on_path), None)
    if not program:
        pytest.skip("needs Chromium: put it on PATH, or name it in EEGCLF_CHROMIUM")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def browser_window(browser):
    """One for all tests of a module, since each costs a second. A blank tab keeps it open."""
    window = browser.new_context(viewport={"width": 1280, "height": 720})
    window.set_default_timeout(60_000)
    window.new_page()
    return window


@pytest.fixture
def open_tab(browser_window):
    """Opens an address or a `Path` in a new tab of 1280 x 720, and gives Playwright's `Page`.

    The test fails if a script raises an error, or a page asks for anything outside its folder.
    """
    faults = []

    def open_one(address):
        address = address.as_uri() if isinstance(address, Path) else address
        own = (urljoin(address, "."), "data:", "blob:")
        page = browser_window.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.goto(address)
        return page

    yield open_one
    for page in browser_window.pages[1:]:
        page.close()
    browser_window.clear_cookies()
    assert not faults
