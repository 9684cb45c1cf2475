"""What the user can tell the reader about their files."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from eegclf._core.checks import unknown_name
from eegclf.errors import InputError
from eegclf.recordings._units import MICROVOLTS, unit_name

_CHANNEL_MODES = ("bipolar", "as-is")


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for files whose channel names or units cannot be taken at their word.

    Attributes:
        channels: "bipolar" derives the 18 pairs; "as-is" keeps the file's own EEG channels.
        rename: Old to new channel labels. Labels that a file lacks are ignored.
        unit: The unit of the stored numbers (nV, uV, mV or V), whatever the file says.
    """

    channels: Literal["bipolar", "as-is"] = "bipolar"
    rename: Mapping[str, str] = field(default_factory=dict, hash=False)
    unit: str | None = None

    def __post_init__(self) -> None:
        if self.channels not in _CHANNEL_MODES:
            raise InputError(unknown_name("channel mode", self.channels, _CHANNEL_MODES))
        if self.unit is not None and unit_name(self.unit) is None:
            raise InputError(unknown_name("unit", self.unit, MICROVOLTS))
        for old, new in self.rename.items():
            if not (isinstance(old, str) and isinstance(new, str) and new.strip()):
                raise InputError(f"Cannot rename {old!r} to {new!r}: both must be channel labels.")
        object.__setattr__(self, "rename", dict(self.rename))
