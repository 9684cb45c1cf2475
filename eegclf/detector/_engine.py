"""From a stay's files to their detections: score each file, then judge the stay in order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from eegclf._core.messages import Note, Progress, elapsed, silent, some
from eegclf.alarms._detection import Detection, alarm_table
from eegclf.alarms._rule import Alarm, AlarmState
from eegclf.corpus._cohort_windows import Features
from eegclf.detector._profile import SignalProfile
from eegclf.detector._trained import Channels, Trained
from eegclf.errors import InputError
from eegclf.recordings import Interval, Recording
from eegclf.recordings._recording import clock_time
from eegclf.recordings._stay import Stay
from eegclf.windows import iter_windows, read_windows
from eegclf.windows._cutting import by_file, cut_segments
from eegclf.windows._labels import merge_intervals
from eegclf.windows._table import ROUNDING_S, Floats, join_windows
from eegclf.windows._usability import UNUSABLE


class Scored(NamedTuple):
    """Each window's score, NaN if it is unusable, and what the usable ones look like."""

    scores: Floats
    profile: SignalProfile


class JudgedStay(NamedTuple):
    """A stay once the rule has run: three things for each file, and two on the stay's clock."""

    stay: Stay
    tables: Sequence[pd.DataFrame]
    scored: Sequence[Scored]
    judged: Sequence[Floats]
    alarms: Sequence[Alarm]
    covered: Sequence[Interval]

    def peak(self, alarm: Alarm, window: float) -> tuple[Recording, float]:
        """Where an alarm's strongest window can be read."""
        index = int(self.stay.locate(alarm.peak))
        return self.stay.continued(index, window), alarm.peak - self.stay.offsets[index]


def stay_windows(trained: Trained, stay: Stay) -> list[pd.DataFrame]:
    """The window table of each of a stay's files. Windows run across the joins."""
    return by_file(stay, cut_segments(stay.segments, window=trained.window, step=trained.step))


def score_file(
    trained: Trained, recording: Recording, starts: Floats, progress: Progress = silent
) -> Scored:
    """A window's score depends on its samples alone, so files can be scored in any order."""
    pairs, scores, done = trained._pairs_of(recording), np.empty(len(starts)), 0
    spectra: list[Features] = []
    for block in iter_windows(recording, starts, window=trained.window, pairs=pairs):
        rows = slice(done, done := done + len(block))
        try:
            scores[rows], usable = trained._score_block(block, recording.sfreq, pairs)
        except InputError as error:
            raise InputError(f"{recording.name}: {error}") from error
        spectra.append(usable)
        progress("Scoring windows", done, len(starts))
    return Scored(scores, SignalProfile.from_spectra(spectra))


def alarms_at(trained: Trained, recording: Recording, start: float) -> bool:
    """Whether the last window that starts by `start` alarms, in a recording taken by itself."""
    [table] = stay_windows(trained, Stay.of(recording))
    past = table[table["start"] <= start + ROUNDING_S]
    starts, ends, links = (past[name].to_numpy() for name in ("start", "end", "link"))
    scores = score_file(trained, recording, starts).scores
    judged, _ = AlarmState(trained.rule).push(starts, ends, links, scores)
    return bool((judged[-1:] > trained.rule.threshold).any())


def judge_stay(
    trained: Trained,
    stay: Stay,
    tables: Sequence[pd.DataFrame],
    scored: Sequence[Scored],
) -> JudgedStay:
    """Run the rule once, through all of a stay's files."""
    state, judged = AlarmState(trained.rule), []
    found: dict[float, Alarm] = {}
    covered: list[Interval] = []
    for offset, table, (scores, _) in zip(stay.offsets, tables, scored, strict=True):
        starts, ends = (offset + table[name].to_numpy() for name in ("start", "end"))
        own, touched = state.push(starts, ends, table["link"].to_numpy(), scores)
        judged.append(own)
        found |= {alarm.start: alarm for alarm in touched}
        covered += usable_time(starts, ends, scores)
    return JudgedStay(stay, tables, scored, judged, list(found.values()), covered)


def detections(
    trained: Trained, found: JudgedStay, channels: Sequence[tuple[str, ...]]
) -> Iterator[Detection]:
    """Each file's detection, given the leading `channels` of each alarm."""
    stay = found.stay
    alarms = []
    for alarm, leading in zip(found.alarms, channels, strict=True):
        home = int(stay.locate(alarm.start))
        clock = clock_time(
            stay.recordings[home], stay.starts[home], alarm.start - stay.offsets[home]
        )
        alarms.append((home, alarm._replace(clock=clock, channels=leading, patient=stay.patient)))
    for index, (recording, offset) in enumerate(zip(stay.recordings, stay.offsets, strict=True)):
        carried = (a for home, a in alarms if home < index and stay.within(index, [a[:2]]))
        yield detection_of(
            trained,
            replace(Channels.of(recording), notes=(*recording.notes, *stay.notes)),
            found.tables[index]["start"].to_numpy(),
            found.scored[index],
            found.judged[index],
            [alarm.moved(-offset) for home, alarm in alarms if home == index],
            covered=stay.within(index, found.covered),
            duration=recording.duration,
            start=stay.starts[index],
            simulated=trained.simulated or recording.simulated,
            path=recording.path and recording.path.absolute(),
            patient=stay.patient,
            offset=offset,
            segments=recording.segments,
            carried=tuple(alarm.moved(-offset) for alarm in carried),
            _identity=recording._identity,
        )


def usable_time(starts: Floats, ends: Floats, scores: Floats) -> tuple[Interval, ...]:
    """The stretches that windows with a score cover."""
    usable = ~np.isnan(scores)
    return join_windows(starts[usable], ends[usable], np.zeros(usable.sum(), np.intp), 0)


def detection_of(
    trained: Trained,
    source: Channels,
    starts: Floats,
    scored: Scored,
    judged: Floats,
    alarms: Sequence[Alarm],
    *,
    covered: Sequence[Interval],
    **facts: Any,
) -> Detection:
    """What was found in a file or a stream. `alarms` are in order; `facts` are further fields."""
    scores, notes = scored.scores, trained._notes_on(source)
    if not len(scores) and not covered:
        notes.append(f"It holds no whole window of {trained.window:g} s, so nothing was scored.")
    if unusable := int(np.isnan(scores).sum()):
        text = (
            f"{unusable} of {len(scores)} windows are {UNUSABLE}. They were not scored, and "
            "a seizure in them raises no alarm."
        )
        notes.append(Note("unusable", text))
    if cut_off := [elapsed(alarm.start) for alarm in alarms if alarm.disconnected]:
        text = (
            f"The alarm at {some(cut_off)} runs into a disconnection. It may be the electrodes "
            "coming off, or a seizure that tore them off."
        )
        notes.append(Note("disconnected", text))
    windows = {
        "start": starts,
        "score": scores,
        "predicted": (scores > 0).astype(np.int8),
        "alarm": judged > trained.rule.threshold,
        "usable": ~np.isnan(scores),
    }
    return Detection(
        windows=pd.DataFrame(windows),
        events=tuple(alarm[:2] for alarm in alarms),
        notes=(*notes, *trained.profile.departures(scored.profile)),
        scored_s=float(sum(end - start for start, end in merge_intervals(covered))),
        alarms=alarm_table(alarms),
        judged=judged,
        rule=trained.rule,
        window=trained.window,
        **facts,
    )


def peak_channels(
    trained: Trained, peaks: Sequence[tuple[Recording, float]]
) -> list[tuple[str, ...]]:
    """The leading channels of the windows that start at these places."""
    found = []
    for recording, start in peaks:
        pairs = trained._pairs_of(recording)
        [window] = read_windows(recording, [start], window=trained.window, pairs=pairs)
        found.append(trained._leading_channels(window, recording.sfreq, pairs))
    return found
