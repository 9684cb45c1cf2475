"""Detect in a live amplifier's Lab Streaming Layer stream, and print each alarm as a line of JSON.

    pip install "eegclf[lsl]"
    python pipelines/live_lsl.py STREAM [--model FILE] [--scale MICROVOLTS]

It runs until Ctrl-C, and keeps no EEG. Gaps and silence are reported on stderr.
"""

import argparse
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eegclf.errors import InputError
from eegclf.models import Detector
from eegclf.recordings import ReadOptions

Floats = NDArray[np.float64]
Chunk = tuple[Floats, Floats]  # Samples (n_times, n_channels), and a time stamp for each.

SEARCH_S = 3.0
SILENCE_S = 5.0
JITTER_S = 0.1  # Time stamps may slip by this much although no sample is lost.
CATCH_UP_S = 2.0  # A busy sender stamps samples late, and is on time again within this.


def pieces(chunks: Iterable[Chunk], sfreq: float) -> Iterator[tuple[float, Floats, Floats]]:
    """Gapless pieces: the seconds lost before each, its samples, and their time stamps.

    Samples were lost where the stamps fall behind the sampling rate and stay behind. So the last
    `CATCH_UP_S` are held back until more follow, or until an empty chunk says that none do.
    """
    held: list[Chunk] = []
    last = np.nan  # The stamp of the last sample given.
    for chunk in chunks:
        if len(chunk[1]):
            held.append(chunk)
        if not held:
            continue
        samples, stamps = (np.concatenate(part) for part in zip(*held, strict=True))
        ready = len(stamps) - (round(CATCH_UP_S * sfreq) if len(chunk[1]) else 0)
        if ready <= 0:
            continue
        held = [(samples[ready:], stamps[ready:])] if ready < len(stamps) else []
        nominal = np.arange(len(stamps)) / sfreq
        stamps = (np.minimum.accumulate((stamps - nominal)[::-1])[::-1] + nominal)[:ready]
        lost = np.diff(stamps, prepend=last) - 1 / sfreq
        lost[~(lost > JITTER_S)] = 0.0
        for rows in np.split(np.arange(ready), np.flatnonzero(lost[1:]) + 1):
            yield float(lost[rows[0]]), samples[rows], stamps[rows]
        last = stamps[-1]


def pull(inlet: Any, name: str) -> Iterator[Chunk]:
    """What arrives, second by second, until the sender is lost for good."""
    import pylsl

    heard, silent = pylsl.local_clock(), False
    with suppress(pylsl.util.LostError):
        while True:
            samples, stamps = np.empty(0), np.empty(0)
            with suppress(pylsl.util.TimeoutError):  # The sender's clock does not answer.
                samples, stamps = inlet.pull_chunk(timeout=1.0, max_samples=8192, as_numpy=True)
            yield samples, stamps
            if len(stamps):
                heard, silent = pylsl.local_clock(), False
            elif not silent and (silent := pylsl.local_clock() - heard > SILENCE_S):
                print(f"{name}: no EEG is arriving, so nothing is detected.", file=sys.stderr)
    yield np.empty(0), np.empty(0)
    raise InputError(f"{name} has ended, so nothing is detected. Start it, and then this, again.")


def eeg_channels(info: Any, scale: float | None) -> tuple[dict[int, str], ReadOptions]:
    """The labels of a stream's EEG channels by their place, and their unit unless it is scaled."""
    import pylsl

    name, blank = info.name(), [None] * info.channel_count()
    labels = info.get_channel_labels() or []
    if len(labels) != len(blank) or not info.nominal_srate():
        raise InputError(f"{name} lacks a sampling rate or its channels' labels. Set them there.")
    types, units = info.get_channel_types() or blank, info.get_channel_units() or blank
    eeg = {
        n: text for n, text in enumerate(labels) if text and (types[n] or "eeg").lower() == "eeg"
    }
    if scale is not None:
        return eeg, ReadOptions()
    stated = sorted({str(units[n]) for n in eeg if units[n]})
    # Whole numbers are an amplifier's counts, whatever unit stands beside them.
    if len(stated) == 1 and info.channel_format() in (pylsl.cf_float32, pylsl.cf_double64):
        with suppress(InputError):
            return eeg, ReadOptions(unit=stated[0])
    raise InputError(
        f"{name} sends counts, or no single known unit ({', '.join(stated) or 'none'}). Give "
        "--scale the µV that its number 1 stands for: 1 for µV, 1e6 for volts."
    )


def follow(name: str, detector: Detector, scale: float | None) -> None:
    """Feed the stream of this name or source id to the detector."""
    import pylsl

    offered = pylsl.resolve_streams(SEARCH_S)
    found = [one for one in offered if name in (one.name(), one.source_id())]
    if len(found) != 1:  # Two beds' amplifiers may share a name.
        listed = ", ".join(f"{one.name()} ({one.source_id()})" for one in offered) or "none"
        raise InputError(f"{len(found)} streams are {name}. Give one name or (id) of: {listed}.")
    inlet = pylsl.StreamInlet(found[0], processing_flags=pylsl.proc_clocksync)
    info = inlet.info()
    eeg, options = eeg_channels(info, scale)
    sfreq, elapsed = info.nominal_srate(), 0.0
    stream = detector.stream(sfreq, list(eeg.values()), patient=name, options=options)
    print(f"{name}: following {len(eeg)} channels at {sfreq:g} Hz.", file=sys.stderr)
    for lost, samples, stamps in pieces(pull(inlet, name), sfreq):
        if lost:
            print(f"{name}: a gap of {lost:.1f} s.", file=sys.stderr)
        elapsed += lost + len(stamps) / sfreq
        for alarm in stream.gap(lost) + stream.push(samples[:, list(eeg)].T * (scale or 1.0)):
            # By the stamps, since a count of samples drifts from the clock by seconds a day.
            ago = pylsl.local_clock() - stamps[-1] + elapsed - alarm.start
            clock = f"{datetime.now() - timedelta(seconds=ago):%Y-%m-%d %H:%M:%S}"
            fields = alarm.to_json()  # JSON has no NaN, which is a saturation's strength.
            facts = {key: fields[key] for key in ("patient", "start", "strength", "channels")}
            print(json.dumps(facts | {"clock": clock}), flush=True)


def main() -> int:
    """Follow a stream, and return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("stream", help="the stream's name or source id")
    parser.add_argument("--model", help="a model file (default: the bundled model)")
    parser.add_argument("--scale", type=float, help="the µV that the number 1 stands for")
    given = parser.parse_args()
    if given.scale is not None and not 0 < given.scale < np.inf:
        parser.error("--scale must be above 0")
    try:
        with suppress(KeyboardInterrupt):
            detector = Detector.load(given.model) if given.model else Detector.bundled()
            follow(given.stream, detector, given.scale)
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
