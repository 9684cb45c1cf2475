"""The manual's `python` and `sh` examples run, and its output, links and list of names are true."""

import importlib
import pkgutil
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

import eegclf

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
HERE_DOCUMENT = re.compile(r"^cat > (\S+) <<'END'\n(.*?)^END\n", re.M | re.S)


def blocks(page):
    return re.findall(r"^```(python|sh|text)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def has_examples(page):
    return any(language != "text" for language, _ in blocks(page))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def run_shell(code, command):
    """Write a block's files, run its commands in this process, and give what they print."""
    for name, text in HERE_DOCUMENT.findall(code):
        Path(name).write_text(text, "utf-8")
    printed = ""
    for program, *arguments in map(shlex.split, HERE_DOCUMENT.sub("", code).splitlines()):
        status, out, err = command(*arguments)
        assert (program, status) == ("eegclf", 0), code + err
        printed += out
    return printed


@pytest.mark.parametrize("page", [*filter(has_examples, PAGES)], ids=lambda page: page.name)
def test_the_examples_of_a_page_run_in_order(page, command, simulated_eeg, tmp_path, monkeypatch):
    """A `text` block that follows an `sh` block is part of what that one prints."""
    shutil.copytree(simulated_eeg, tmp_path / "eeg")
    monkeypatch.chdir(tmp_path)
    # On data this small, starting workers takes longer than the work.
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    names, printed = {"__name__": "example"}, None
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "sh":
            printed = run_shell(code, command)
        elif printed is not None:
            assert " ".join(code.split()) in " ".join(printed.split())
    for path in tmp_path.glob("*.py"):
        sys.modules.pop(path.stem, None)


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
