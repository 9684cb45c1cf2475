import pytest

from eegclf.detector import _engine
from tests.stays.ward import detector


@pytest.fixture(scope="session")
def ward_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "ward.eegclf"
    detector().save(path)
    return path


@pytest.fixture
def scored(monkeypatch):
    """The (file, start) of each window that has been scored in this process."""
    seen, score_windows = [], _engine.score_windows

    def spy(trained, recording, starts, *others):
        seen.extend((recording.path.name, start) for start in starts)
        return score_windows(trained, recording, starts, *others)

    monkeypatch.setattr(_engine, "score_windows", spy)
    return seen
