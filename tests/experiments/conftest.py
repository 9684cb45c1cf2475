import pytest

from tests.viz.runs import undrawn


@pytest.fixture(scope="module", autouse=True)
def brief_reports():
    """Figures and explanations take most of a small run's time. tests/report checks them."""
    with undrawn(), pytest.MonkeyPatch.context() as patch:
        patch.setattr("eegclf.experiments._examples._MOST_EXAMPLES", 3)
        yield
