import pytest


@pytest.fixture
def folder(ward):
    """The folder of a module's `ward`, with its verdicts as they were at the start."""
    _, folder, verdicts = ward
    (folder / "review.json").write_bytes(verdicts)
    return folder
