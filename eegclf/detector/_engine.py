"""A stay's detection, brought up to date: plan what is new, score it, judge it, explain it.

Scoring and explaining have no state, so callers may spread them over processes.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy, deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import NamedTuple, TypeVar

import numpy as np

from eegclf._core.arrays import Flags, Floats, Indices
from eegclf._core.messages import Note, Progress, elapsed, kind_of, silent, some
from eegclf.alarms._explanation import Explanation
from eegclf.alarms._record import FileScores, Record
from eegclf.alarms._rule import Alarm, AlarmState
from eegclf.detector._onset import LOOKBACK_S, Past, find_onset, lookback_starts
from eegclf.detector._profile import SignalProfile
from eegclf.detector._trained import Channels, Trained
from eegclf.errors import InputError
from eegclf.recordings import Recording
from eegclf.recordings._recording import clock_time
from eegclf.recordings._stay import MARGIN_S, Stay
from eegclf.similarity._levels import look_of
from eegclf.similarity._look import Look
from eegclf.windows import Windows, read_windows, usable_windows
from eegclf.windows._cutting import file_windows, window_views
from eegclf.windows._table import ROUNDING_S, added_seconds
from eegclf.windows._usability import (
    SPECTRUM_HERTZ,
    UNUSABLE,
    Spectra,
    saturated_windows,
    window_spectra,
)

Result = TypeVar("Result")
Changes = list[tuple[Record, FileScores | None]]
"""The records that have changed, each with its windows unless those have not."""

# A file is compared with the training data on its first windows, and then on one in so many.
_PROFILED_FIRST, _PROFILED_EVERY = 120, 12
_LOOK_MARGIN_S = 10.0  # On each side of an alarm's strongest window.
_NO_SPECTRA = np.empty((0, len(SPECTRUM_HERTZ)), np.float32)


class Scored(NamedTuple):
    """Some windows' scores, NaN if unusable; which are saturated; the spectra of the `profiled`."""

    scores: Floats
    saturated: Flags
    spectra: Spectra


class Place(NamedTuple):
    """A window's file, its start in that, and its start on the stay's clock."""

    recording: Recording
    start: float
    in_stay: float


@dataclass
class _File:
    """A file's windows. The scores of the first `kept` stand, and are in `earlier`."""

    starts: Floats
    links: Indices
    earlier: FileScores | None
    kept: int
    added: Scored = field(
        default_factory=lambda: Scored(np.empty(0), np.empty(0, bool), _NO_SPECTRA)
    )


class Update:
    """One stay, from the first of its files on which anything has changed.

    `records` are its files as they are now, and `earlier` what was found in each, or None where
    that does not hold for its samples. `load` gives an earlier record's windows.
    """

    def __init__(
        self,
        trained: Trained,
        stay: Stay,
        records: Sequence[Record],
        earlier: Sequence[Record | None],
        load: Callable[[str], FileScores] | None = None,
    ) -> None:
        self.trained, self.stay, self.earlier = trained, stay, earlier
        self.names: list[str | None] = [*(record.name for record in records), None]
        self.records = list(records)
        self.first = self._first_changed()
        self.files: dict[int, _File] = {}
        for index in range(self.first, len(records)):
            starts, links = file_windows(stay, index, window=trained.window, step=trained.step)
            scores = load(records[index].name) if load and earlier[index] else None
            self.files[index] = _File(starts, links, scores, self._kept(index, starts, scores))
        self._state = AlarmState(trained.rule)
        if self.first and self.files and load:
            self._state = load(records[self.first - 1].name).state
        self._scores: dict[int, FileScores] = {}
        self._errors: dict[int, InputError] = {}
        self._alarms: list[Alarm] = []

    def to_score(self) -> dict[int, int]:
        """The number of windows that each file needs scored, if it needs any."""
        needed = {index: len(file.starts) - file.kept for index, file in self.files.items()}
        return {index: number for index, number in needed.items() if number}

    def scoring(self, index: int, progress: Progress) -> Callable[[], Scored | InputError]:
        """The task of scoring one file, which any process can do. Its outcome goes to `scored`."""
        file = self.files[index]
        try:
            recording = self.stay.continued(index, self.trained.window)
        except InputError as error:
            return partial(copy, error)
        windows = file.starts[file.kept :], file.kept
        return partial(or_error, score_windows, self.trained, recording, *windows, progress)

    def scored(self, index: int, outcome: Scored | InputError) -> None:
        if isinstance(outcome, InputError):
            self._errors[index] = outcome
        else:
            self.files[index].added = outcome

    def failures(self) -> dict[str, InputError]:
        """The files that failed, but for those that may only have failed to read into the next.

        If there are any, the stay needs a new update without them.
        """
        return {
            self.records[index].name: error
            for index, error in self._errors.items()
            if not (index + 1 in self._errors and self.stay.touches(index + 1))
        }

    def judge(self) -> list[int]:
        """Run the rule from where it stood. Gives the alarms that need `explained`, by number."""
        state, found = deepcopy(self._state), {}
        for index, file in self.files.items():
            old, skip = file.earlier, 0
            if (
                index == self.first
                and old
                and file.kept == len(old.starts)
                and self._in_place(index)
            ):
                state, skip = deepcopy(old.state), file.kept
            if index == self.first:
                found = {a.start: a for a in self._standing(index + bool(skip), state.latest)}
            scores, saturated, spectra = _joined(file)
            starts = self.stay.offsets[index] + file.starts[skip:]
            ends = starts + self.trained.window
            judged, touched = state.push(
                starts, ends, file.links[skip:], scores[skip:], saturated[skip:]
            )
            judged = np.append(old.judged[:skip] if old else [], judged)
            self._scores[index] = FileScores(
                file.starts, scores, judged, saturated, spectra, deepcopy(state)
            )
            found |= {alarm.start: alarm for alarm in touched}
        explained = {alarm.start: alarm for alarm in self._earlier()}
        self._alarms, unexplained = sorted(found.values()), []
        for number, alarm in enumerate(self._alarms):
            known = explained.get(alarm.start)
            if known:
                self._alarms[number] = as_explained(alarm, known)
            same = known and (known.peak, known.rank) == (alarm.peak, alarm.rank)
            if not (same and self._same_past(alarm)):
                unexplained.append(number)
        return unexplained

    def explaining(self, number: int) -> tuple[Alarm, Place, list[Place]]:
        """The arguments of `explain_alarm` for one alarm. Its result goes to `explained`."""
        alarm, stay, window = self._alarms[number], self.stay, self.trained.window
        since, _ = stay.segments[bisect_right(stay.segments, (alarm.start + ROUNDING_S,)) - 1]
        times = [alarm.peak, *lookback_starts(alarm.start, since, window).tolist()]
        files = stay.locate(times).tolist()
        continued = {index: stay.continued(index, window) for index in set(files)}
        peak, *past = (
            Place(continued[index], round(time - stay.offsets[index], 9), time)
            for index, time in zip(files, times, strict=True)
        )
        return alarm, peak, past

    def explained(self, number: int, alarm: Alarm) -> None:
        self._alarms[number] = alarm

    def results(self) -> Iterator[tuple[Record, FileScores | None]]:
        """The records that have changed, with their windows unless those have not."""
        stay, homes = self.stay, self.stay.locate([alarm.start for alarm in self._alarms]).tolist()
        placed = [
            (home, self._placed(home, a)) for home, a in zip(homes, self._alarms, strict=True)
        ]
        until = 0.0
        if self.first and self.files and (before := self.earlier[self.first - 1]):
            until = before.offset + before.scored_until
        for index in range(min([self.first, *homes]), len(self.records)):
            offset, old = stay.offsets[index], self.earlier[index]
            alarms = tuple(alarm.moved(-offset) for home, alarm in placed if home == index)
            reaching = (a for home, a in placed if home < index and stay.within(index, [a[:2]]))
            carried = tuple(alarm.moved(-offset) for alarm in reaching)
            if index < self.first:
                assert old is not None
                starts = {alarm.start for alarm in alarms}
                alarms = (*(alarm for alarm in old.alarms if alarm.start not in starts), *alarms)
                carried = old.carried if index == min(homes) else carried
                notes = (
                    *(n for n in old.notes if kind_of(n) != "disconnected"),
                    *_cut_off_notes(alarms),
                )
                if (alarms, carried) != (old.alarms, old.carried):
                    looks = self._looks(index, alarms)
                    yield (
                        replace(old, alarms=alarms, looks=looks, carried=carried, notes=notes),
                        None,
                    )
                continue
            record = replace(
                self.records[index],
                patient=stay.patient,
                previous=self.names[index - 1],
                following=self.names[index + 1],
                offset=offset,
                alarms=alarms,
                looks=self._looks(index, alarms),
                carried=carried,
            )
            source = Channels.of(record.entry.recording)
            source = replace(source, notes=(*record.entry.notes, *source.notes, *stay.notes))
            record = summed_up(self.trained, source, record, self._scores[index], until - offset)
            until = offset + record.scored_until
            yield record, self._scores[index]

    def run(self, progress: Progress) -> Changes:
        """All the steps, here. Raises the error of a file that fails."""
        for index in self.to_score():
            self.scored(index, self.scoring(index, progress)())
        for error in self.failures().values():
            raise error
        return self.finish()

    def finish(self) -> Changes:
        """The steps after scoring, here. An alarm whose file has gone stays unexplained."""
        for number in self.judge():
            with suppress(InputError):
                self.explained(number, explain_alarm(self.trained, *self.explaining(number)))
        return list(self.results())

    def _first_changed(self) -> int:
        """A file's last windows reach into the files after it, and so change with their starts."""
        for index, (record, old) in enumerate(zip(self.records, self.earlier, strict=True)):
            if (
                record is not old
                or not self._in_place(index)
                or old.following != self.names[index + 1]
            ):
                known_until = self.stay.offsets[index] + (old.duration if old else 0.0)
                moved = not self._in_place(index)
                while index and (moved or self._reach(index - 1) > known_until):
                    index, moved = index - 1, False
                return index
        return len(self.records)

    def _in_place(self, index: int) -> bool:
        old, stay = self.earlier[index], self.stay
        place = (stay.patient, self.names[index - 1], stay.offsets[index])
        return old is not None and (old.patient, old.previous, old.offset) == place

    def _same_past(self, alarm: Alarm) -> bool:
        """Whether the files in which an alarm's onset is looked for are those that they were."""
        first, home = self.stay.locate([alarm.start - LOOKBACK_S, alarm.start])
        return all(
            (old := self.earlier[index])
            and (index == first or old.previous == self.names[index - 1])
            for index in range(first, home + 1)
        )

    def _reach(self, index: int) -> float:
        """The time on the stay's clock up to which a file's windows depend on the signal."""
        end = self.stay.offsets[index] + self.stay.recordings[index].duration
        return end + self.trained.window + MARGIN_S

    def _kept(self, index: int, starts: Floats, scores: FileScores | None) -> int:
        """How many of a file's first windows start where they did, and hold the same samples."""
        old, stay = self.earlier[index], self.stay
        if old is None or scores is None:
            return 0
        shared = min(len(starts), len(scores.starts))
        holds = np.abs(starts[:shared] - scores.starts[:shared]) < 1e-6
        after = range(index + 1, int(stay.locate(self._reach(index))) + 1)
        same_after = old.following == self.names[index + 1] and all(self.earlier[n] for n in after)
        if old.resampled:  # The filter reaches beyond a window, and beyond the file.
            if old.previous != self.names[index - 1] or (index and not self.earlier[index - 1]):
                return 0
            same_after &= all(self.records[n] is self.earlier[n] for n in (index, *after))
        if not same_after:
            own_s = old.duration - MARGIN_S * old.resampled
            holds &= starts[:shared] + self.trained.window <= own_s + 1e-6
        return int(np.append(holds, False).argmin())

    def _earlier(self) -> Iterator[Alarm]:
        """The earlier alarms that may still change, on the stay's clock."""
        for index in range(self.first, -1, -1):
            if index < self.first and (old := self.earlier[index]) and old.alarms:
                yield old.alarms[-1].moved(self.stay.offsets[index])
                break
        for index in self.files:
            if old := self.earlier[index]:
                yield from (alarm.moved(self.stay.offsets[index]) for alarm in old.alarms)

    def _standing(self, resumed_at: int, latest: Alarm | None) -> Iterator[Alarm]:
        """The alarms that the rule had raised when it came to the file `resumed_at`."""
        for alarm in self._earlier():
            is_latest = latest is not None and abs(alarm.start - latest.start) < 1e-6
            if self.stay.locate(alarm.start) < resumed_at and not is_latest:
                yield alarm
        if latest is not None:
            yield latest

    def _looks(self, home: int, alarms: Sequence[Alarm]) -> tuple[Look, ...]:
        """What a file's alarms are grouped by. Only those that have changed are read."""
        old, stay, window = self.earlier[home], self.stay, self.trained.window
        known = dict(zip((one[:4] for one in old.alarms), old.looks, strict=True)) if old else {}
        for alarm in (one for one in alarms if one[:4] not in known):
            first, last, peak = alarm.moved(stay.offsets[home])[:3]
            around = stay.segments[bisect_right(stay.segments, (peak + ROUNDING_S,)) - 1]
            start = max(first, around[0], peak - _LOOK_MARGIN_S)
            end = min(last, around[1], peak + window + _LOOK_MARGIN_S)
            at = stay.offsets[index := int(stay.locate(start))]
            with suppress(InputError):
                known[alarm[:4]] = look_of(stay.continued(index, end - start), start - at, end - at)
        return tuple(known.get(alarm[:4], Look()) for alarm in alarms)

    def _placed(self, home: int, alarm: Alarm) -> Alarm:
        stay = self.stay
        clock = clock_time(
            stay.recordings[home], stay.starts[home], alarm.start - stay.offsets[home]
        )
        return alarm._replace(clock=clock, patient=stay.patient)


def profiled(scores: Floats, first: int = 0) -> Flags:
    """Which of a file's windows, from number `first` on, have their spectra kept."""
    numbers = first + np.arange(len(scores))
    sampled: Flags = (numbers < _PROFILED_FIRST) | (numbers % _PROFILED_EVERY == 0)
    return sampled & ~np.isnan(scores)


def profiled_spectra(windows: Windows, scores: Floats, sfreq: float, first: int) -> Spectra:
    """The spectra of the `profiled` among these windows."""
    kept = profiled(scores, first)
    return (
        window_spectra(windows if kept.all() else windows[kept], sfreq)
        if kept.any()
        else _NO_SPECTRA
    )


def _joined(file: _File) -> Scored:
    if file.earlier is None:
        return file.added
    scores = file.earlier.scores[: file.kept]
    spectra = file.earlier.spectra[: profiled(scores).sum()]
    return Scored(
        np.append(scores, file.added.scores),
        np.append(file.earlier.saturated[: file.kept], file.added.saturated),
        np.vstack([spectra, file.added.spectra]),
    )


def score_windows(
    trained: Trained, recording: Recording, starts: Floats, first: int, progress: Progress = silent
) -> Scored:
    """Score a file's windows from number `first` on, which have these `starts`."""
    pairs, scores, done = trained._pairs_of(recording), np.empty(len(starts)), 0
    spectra, saturated = [_NO_SPECTRA], np.zeros(len(starts), bool)
    for block in window_views(recording, starts, trained.window, pairs):
        try:
            own = trained._score_block(block, recording.sfreq, pairs)
        except InputError as error:
            raise InputError(f"{recording.name}: {error}") from error
        spectra.append(profiled_spectra(block, own, recording.sfreq, first + done))
        rows = slice(done, done := done + len(block))
        scores[rows] = own
        saturated[rows] = saturated_windows(block, recording.sfreq, ~np.isnan(own))
        progress("Scoring windows", done, len(starts))
    return Scored(scores, saturated, np.vstack(spectra))


def explain_window(
    trained: Trained, recording: Recording, start: float, alarmed: bool | None
) -> Explanation:
    """See `Detector.explain`."""
    pairs = trained._pairs_of(recording)
    windows = read_windows(recording, [start], window=trained.window, pairs=pairs)
    if not usable_windows(windows, recording.sfreq)[0]:
        raise InputError(
            f"{recording.name}: the window at {start:g} s is {UNUSABLE}, so it has no score "
            "to explain. Choose a usable window."
        )
    found = trained._explain(windows[0], recording.sfreq, pairs, alarmed=bool(alarmed))
    lifts = trained.rule.smoothing > 1 or trained.rule.background
    unsure = alarmed is None and lifts and found.score <= trained.rule.threshold
    if unsure and _alarms_at(trained, recording, start):
        return trained._explain(windows[0], recording.sfreq, pairs)
    return found


def _alarms_at(trained: Trained, recording: Recording, start: float) -> bool:
    """Whether the last window that starts by `start` alarms, in a recording taken by itself."""
    starts, links = file_windows(Stay.of(recording), 0, window=trained.window, step=trained.step)
    starts = starts[starts <= start + ROUNDING_S]
    scores = score_windows(trained, recording, starts, 0).scores
    past = starts, starts + trained.window, links[: len(starts)], scores
    return bool((AlarmState(trained.rule).push(*past)[0][-1:] > trained.rule.threshold).any())


def explain_alarm(trained: Trained, alarm: Alarm, peak: Place, past: Sequence[Place]) -> Alarm:
    """The alarm with its onset, and the leading channels of its strongest window."""

    def read(places: Iterable[Place]) -> Iterator[Past]:
        """In order of time, one read serves all of a file's windows."""
        for recording, own in groupby(places, lambda place: place.recording):
            _, starts, in_stay = zip(*own, strict=True)
            pairs = trained._pairs_of(recording)
            windows = read_windows(recording, starts, window=trained.window, pairs=pairs)
            for start, window in zip(in_stay, windows, strict=True):
                yield Past(start, window, recording.sfreq, pairs)

    if not math.isnan(alarm.strength):
        [strongest] = read([peak])
        alarm = alarm._replace(channels=trained._leading_channels(*strongest[1:]))
    with suppress(InputError):  # An earlier file may have gone. The onset then stays as it was.
        onset, channels = find_onset([*read(reversed(past))][::-1])
        alarm = alarm._replace(onset=onset, onset_channels=channels)
    return alarm


def as_explained(alarm: Alarm, known: Alarm) -> Alarm:
    """The rule's alarm, with all that was added to an earlier state of it."""
    added = ("clock", "patient", "channels", "onset", "onset_channels")
    return alarm._replace(**{name: getattr(known, name) for name in added})


def summed_up(
    trained: Trained, source: Channels, record: Record, own: FileScores, scored_until: float
) -> Record:
    """The record with its counts and notes. Earlier windows cover it up to `scored_until`."""
    usable, window = ~np.isnan(own.scores), trained.window
    ends = np.append(scored_until, own.starts[usable] + window)
    inside = np.clip([np.append(0.0, own.starts[usable]), ends], 0, record.duration)
    scored_s = round(float(added_seconds(*inside).clip(min=0).sum()), 6)
    return replace(
        record,
        notes=(
            *notes_on(trained, source, own.scores, own.spectra, record.alarms, scored_s),
            *trained._notes_on_patient(record.patient, record.entry.recording.path),
        ),
        simulated=trained.simulated or record.entry.recording.simulated,
        windows=len(usable),
        unusable=int((~usable).sum()),
        scored_s=scored_s,
        scored_until=round(float(ends.max()), 6),
        last_start=float(own.starts[-1]) if len(usable) else None,
    )


def notes_on(
    trained: Trained,
    source: Channels,
    scores: Floats,
    spectra: Spectra,
    alarms: Sequence[Alarm],
    scored_s: float,
) -> tuple[str, ...]:
    """All the notes on a file or a stream."""
    notes = trained._notes_on(source)
    if not len(scores) and not scored_s:
        notes.append(f"It holds no whole window of {trained.window:g} s, so nothing was scored.")
    if unusable := int(np.isnan(scores).sum()):
        text = (
            f"{unusable} of {len(scores)} windows are {UNUSABLE}. They were not scored, and "
            "a seizure in them raises no alarm unless it saturates the amplifier."
        )
        notes.append(Note("unusable", text))
    departures = trained.profile.departures(SignalProfile.from_spectra([spectra]))
    return (*notes, *departures, *_cut_off_notes(alarms))


def _cut_off_notes(alarms: Sequence[Alarm]) -> list[str]:
    cut_off = [elapsed(alarm.start) for alarm in alarms if alarm.disconnected]
    text = (
        f"The alarm at {some(cut_off)} runs into a disconnection. It may be the electrodes "
        "coming off, or a seizure that tore them off."
    )
    return [Note("disconnected", text)] if cut_off else []


def or_error(work: Callable[..., Result], *arguments: object) -> Result | InputError:
    """A file's error as a value, so that it stops no task on another file."""
    try:
        return work(*arguments)
    except InputError as error:
        return error
