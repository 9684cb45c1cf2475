"""No files import each other in a circle, not even inside a function or for types."""

from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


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
