"""The package imports what it declares, and never in a circle, not even lazily or for types."""

import sys
import tomllib
from graphlib import CycleError, TopologicalSorter
from importlib.metadata import packages_distributions
from pathlib import Path

import grimp
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def circle(package):
    """The modules of one import circle, or none."""
    graph, order = grimp.build_graph(package, cache_dir=None), TopologicalSorter()
    for module in graph.modules:
        order.add(module, *graph.find_modules_directly_imported_by(module))
    try:
        order.prepare()
    except CycleError as error:
        return error.args[1]
    return []


def test_the_package_has_no_import_circle():
    assert circle("eegclf") == []


@pytest.mark.parametrize("guard", ["def later():", "if TYPE_CHECKING:"])
def test_a_lazy_import_or_one_for_types_closes_a_circle(guard, tmp_path, monkeypatch):
    (tmp_path / "ring").mkdir()
    files = {"__init__": "", "a": "import ring.b", "b": f"{guard}\n    import ring.a"}
    for name, code in files.items():
        (tmp_path / "ring" / f"{name}.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    assert set(circle("ring")) == {"ring.a", "ring.b"}


def test_the_runtime_dependencies_are_just_those_that_the_package_imports():
    graph = grimp.build_graph("eegclf", include_external_packages=True, cache_dir=None)
    outside = {name.partition(".")[0] for name in graph.modules} - sys.stdlib_module_names
    owners = packages_distributions()
    # Dask's `distributed` comes with the extra `cluster`.
    imported = {owners[name][0] for name in outside - {"eegclf", "distributed"}}
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    declared = {Requirement(line).name for line in project["dependencies"]}
    assert set(map(canonicalize_name, imported)) == declared
