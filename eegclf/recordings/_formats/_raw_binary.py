"""Files of bare samples, which BrainVision, Persyst and Nicolet all keep beside a text header.

MNE's readers for these fail on optional fields, on text that is not UTF-8 and on renamed files,
and one prints the patient's birth date. So the headers are read here, and MNE decodes the samples
from a minimal BrainVision header that describes the same bytes.
"""

from __future__ import annotations

import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from eegclf.errors import InputError
from eegclf.recordings._formats._mne_raw import RawDecoder, RawFile, calling_mne
from eegclf.recordings._header import MOST_CHANNELS, Channel

if TYPE_CHECKING:
    from mne.io import BaseRaw

SAMPLE_BYTES = {"INT_16": 2, "INT_32": 4, "IEEE_FLOAT_32": 4}


@dataclass(frozen=True)
class RawBinary:
    """`sample_type` is a key of `SAMPLE_BYTES`, or "ASCII" for a line of text a sample."""

    path: Path
    n_channels: int
    sample_type: str
    vectorized: bool = False
    skip_lines: int = 0
    decimal: str = "."

    def read_raw(self) -> BaseRaw:
        """Open the samples, uncalibrated."""
        import mne

        lines = [
            "Brain Vision Data Exchange Header File Version 1.0",
            "[Common Infos]",
            "DataFile=samples",
            f"DataFormat={'ASCII' if self.sample_type == 'ASCII' else 'BINARY'}",
            f"DataOrientation={'VECTORIZED' if self.vectorized else 'MULTIPLEXED'}",
            f"NumberOfChannels={self.n_channels}",
            "SamplingInterval=1000",
            f"[Binary Infos]\nBinaryFormat={self.sample_type}",
            f"[ASCII Infos]\nSkipLines={self.skip_lines}\nDecimalSymbol={self.decimal}",
            "[Channel Infos]",
            *(f"Ch{number}={number},,1,V" for number in range(1, self.n_channels + 1)),
        ]
        with tempfile.TemporaryDirectory() as folder:
            header = Path(folder, "header.vhdr")
            header.write_text("\n".join(lines), encoding="ascii")
            return mne.io.read_raw_brainvision(header, overrides={"data_fname": self.path})

    def count_samples(self) -> int:
        """How many whole samples of all channels the file holds; at least one."""
        if self.sample_type == "ASCII":
            with calling_mne("BrainVision text"):
                count = int(self.read_raw().n_times)
        else:
            count = self.path.stat().st_size // (self.n_channels * SAMPLE_BYTES[self.sample_type])
        if count < 1:
            raise InputError(f"its data file {self.path.name} is empty. Copy it again.")
        return count

    def channel(self, label: str, unit: str, sfreq: float, step: float) -> Channel:
        """A channel whose stored integers or floats are multiples of `step` units."""
        if not abs(step) > 0:
            return Channel(label, unit, sfreq, fault="its resolution is zero or no number")
        if self.sample_type != "INT_16":
            # Exporters scale floats by a power of ten; any other resolution is a converter's.
            counts = self.sample_type == "INT_32" or not math.log10(abs(step)).is_integer()
            return Channel(label, unit, sfreq, step=abs(step) if counts else None)
        return Channel(label, unit, sfreq, (-32768 * abs(step), 32767 * abs(step)), abs(step))

    def decoder(self, kind: str, steps: Sequence[float]) -> RawDecoder:
        """A decoder that multiplies each channel by its step."""
        return RawDecoder(kind, RawFile.of(RawBinary.read_raw, self, self.path), tuple(steps))


def check_layout(n_channels: float, n_labels: int, sfreq: float) -> None:
    """Refuse counts that make no sense, before anything is allocated for them."""
    if n_channels != n_labels or not 0 < n_labels <= MOST_CHANNELS:
        raise InputError(
            f"its header claims {n_channels:.10g} channels and names {n_labels}, where 1 to "
            f"{MOST_CHANNELS} can be read. Copy or export it again."
        )
    if not 1e-3 < sfreq < 1e9:
        raise InputError("its header has no usable sampling rate. Copy or export it again.")
