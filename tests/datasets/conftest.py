from typing import NamedTuple

import pytest


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def eegclf(command):
    """`command`, with names for what it gives."""

    def run(*arguments):
        status, out, err = command(*arguments)
        return Outcome(status or 0, out, err)

    return run
