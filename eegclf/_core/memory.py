"""Whether an array would fit in memory. Linux grants more than it has, and then kills."""

from contextlib import suppress
from pathlib import Path

import psutil

from eegclf._core.messages import show_bytes
from eegclf.errors import InputError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# What is loaded is of no use without room to work on it.
_SHARE = 0.8


def require_memory(size: int, what: str, way_out: str) -> None:
    """Raise InputError unless `size` more bytes fit. `what` is the plural subject of its text."""
    if size > _SHARE * (free := free_memory()):
        raise InputError(
            f"{what} take {show_bytes(size)}, too much for the {show_bytes(free)} of memory that "
            f"is free. {way_out}"
        )


def free_memory() -> int:
    """The bytes that this process can still take, of the machine's or of its container's."""
    free: int = psutil.virtual_memory().available
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # Not there, or "max".
            free = min(free, int(Path(path).read_text()) - psutil.Process().memory_info().rss)
    return free
