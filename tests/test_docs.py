"""The manual's `python` and `sh` examples run, and its links and list of names are true."""

import importlib
import os
import pkgutil
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

import eegclf

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_the_examples_of_a_page_run_in_order(page, simulated_eeg, tmp_path, monkeypatch):
    shutil.copytree(simulated_eeg, tmp_path / "eeg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    # On data this small, starting workers takes longer than the work.
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    names = {"__name__": "example"}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            answer = subprocess.run(["bash", "-ec", code], capture_output=True, text=True)
            assert answer.returncode == 0, code + answer.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_api_page_lists_exactly_the_public_names():
    text = (ROOT / "docs/api.md").read_text("utf-8")
    listed = {
        module: set(re.findall(r"`(\w+)`", names))
        for module, names in re.findall(r"^\| `(eegclf[.\w]*)` \|(.*?)\|", text, re.M)
    }
    found = [module.name for module in pkgutil.iter_modules(eegclf.__path__, "eegclf.")]
    modules = [importlib.import_module(name) for name in ["eegclf", *found] if "._" not in name]
    modules = [module for module in modules if hasattr(module, "__all__")]
    assert listed == {module.__name__: set(module.__all__) for module in modules}
    assert all(hasattr(module, name) for module in modules for name in module.__all__)
