"""Every public class and function documents its parameters, and its examples run."""

import doctest
import inspect
import re
from pkgutil import resolve_name

import pytest

from tests.releases.interface import public_names

NAMES = public_names()


def documented(docstring):
    """The names that a numpydoc text lists under Parameters or, for a record, Attributes."""
    sections = re.findall(
        r"^(?:Parameters|Attributes)\n-+\n(.*?)(?=^\w[\w ]*\n-+$|\Z)", docstring, re.M | re.S
    )
    entries = re.findall(r"^(\S[^:\n]*?)(?: : .*)?\n    \S", "".join(sections), re.M)
    return {name.strip(" *") for entry in entries for name in entry.split(",")}


@pytest.mark.parametrize("name", [name for name in NAMES if "parameters" in NAMES[name]])
def test_a_public_callable_documents_each_parameter(name):
    docstring = inspect.getdoc(resolve_name(name))
    parameters = {parameter.split()[0] for parameter in NAMES[name]["parameters"]} - {"self"}
    assert docstring
    assert not parameters - documented(docstring)


def examples():
    callables = {resolve_name(name) for name in NAMES if "parameters" in NAMES[name]}
    found = [item for item in callables if ">>>" in (item.__doc__ or "")]
    return sorted(found, key=lambda item: item.__qualname__)


@pytest.mark.parametrize("item", examples(), ids=lambda item: item.__qualname__)
def test_an_example_gives_what_it_shows(item, simulated_eeg, tmp_path, monkeypatch):
    """It runs beside `eeg`, three simulated patients, and may use the name that it shows."""
    (tmp_path / "eeg").symlink_to(simulated_eeg)
    monkeypatch.chdir(tmp_path)
    names = {item.__name__: item}
    example = doctest.DocTestParser().get_doctest(item.__doc__, names, item.__qualname__, None, 0)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.DocTestRunner(optionflags=flags).run(example).failed == 0
