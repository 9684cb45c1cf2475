"""Detection in samples as they arrive."""

import json
import math
import warnings
import zipfile
from array import array
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import TypeAdapter

from eegclf._core.arrays import Floats
from eegclf._core.checks import check_number
from eegclf._core.files import PathLike, atomic_path, require_replaceable
from eegclf._core.messages import dated_clock
from eegclf.alarms._detection import Detection, alarm_table
from eegclf.alarms._record import window_frame
from eegclf.alarms._rule import Alarm, AlarmState
from eegclf.detector._engine import as_explained, notes_on, profiled_spectra
from eegclf.detector._model_file import check_signal_score
from eegclf.detector._onset import LOOKBACK_S, Past, find_onset, lookback_starts
from eegclf.detector._trained import Channels, Trained
from eegclf.errors import InputError, SuspiciousInputWarning
from eegclf.recordings import ReadOptions
from eegclf.recordings._header import Channel, reading
from eegclf.recordings._montage import derive
from eegclf.recordings._recording import choose_montage
from eegclf.recordings._units import PLAUSIBLE_SD_UV, unit_scale
from eegclf.windows import Windows
from eegclf.windows._cutter import Cutter
from eegclf.windows._cutting import BLOCK_SAMPLES
from eegclf.windows._table import Link, added_seconds
from eegclf.windows._usability import SPECTRUM_HERTZ, saturated_windows

FORMAT_VERSION = 1
_NAME = "The stream"


@dataclass
class _Saved:
    """The part of a stream's state that is no array."""

    sfreq: float
    ch_names: tuple[str, ...]
    start: datetime | None
    patient: str
    options: ReadOptions
    state: AlarmState
    alarms: list[Alarm] = field(default_factory=list)
    link: Link = Link.BREAK  # That of the next window.


_SAVED = TypeAdapter(_Saved)


class Stream:
    """A detector at work on samples as they arrive. `Detector.stream` makes one.

    It keeps the samples of the last minute or so, and a row for each window that it has scored.
    """

    def __init__(self, _trained: Trained, _saved: _Saved) -> None:
        self._trained, self._saved, self._closed = _trained, _saved, False
        self._unit_settled = False  # By a usable window, or by a warning.
        sfreq, options = _saved.sfreq, _saved.options
        with reading(_NAME):
            channels = [Channel(name, "uV", sfreq) for name in _saved.ch_names]
            montage = choose_montage(channels, "", options)
        offered = tuple(montage.derivations)
        self._source = Channels(_NAME, sfreq, offered, montage.unbuilt, montage.notes)
        self._pairs = _trained._pairs_of(self._source)
        self._derivations = [montage.derivations[pair] for pair in self._pairs]
        self._scale = unit_scale(options.unit or "uV")
        self._cutter = Cutter(sfreq, _trained.window, _trained.step, LOOKBACK_S)
        self._rows = array("d")  # Each window's start, score and judged score.
        self._spectra = array("f")  # Those of the `profiled` windows.
        self._peak = np.empty((0, 0), np.float32)  # The latest alarm's, until it is explained.

    def push(self, samples: ArrayLike) -> list[Alarm]:
        """Take the next samples, and give the alarms that they open.

        Samples that are refused change nothing, so the stream can go on.

        Parameters
        ----------
        samples : array-like of shape (n_channels, n_times)
            In µV, with a row for each of the stream's `ch_names`. NaN is unusable time.

        Returns
        -------
        list of Alarm
            Each with the fields of a row of `Detection.alarms`, as they stood after its first
            window. Times are seconds from the first sample, gaps included.
        """
        given, opened = self._checked(samples), []
        length = max(BLOCK_SAMPLES // len(given), 1)
        for first in range(0, given.shape[1], length):
            channels = np.multiply(given[:, first : first + length], self._scale, dtype=np.float64)
            pairs = np.empty((len(self._pairs), channels.shape[1]))
            with np.errstate(invalid="ignore", over="ignore"):
                derive(channels, self._derivations, pairs)
                rounded = pairs.astype(np.float32)
            opened += self._take(self._cutter.push(rounded))
        return opened

    def gap(self, seconds: float) -> list[Alarm]:
        """Declare that nothing was recorded between the last sample and the next.

        Parameters
        ----------
        seconds : float
            The length of the gap. One too short to hold a sample changes nothing.

        Returns
        -------
        list of Alarm
            As for `push`: the gap can complete a window that lacked a fraction of a sample.
        """
        self._require_open()
        check_number("seconds", seconds, zero=True)
        if seconds < 1 / self._saved.sfreq - 1e-9:
            return []
        cutter = self._cutter
        opened = self._take(cutter.finish())
        self._cutter = replace(
            cutter, onset=cutter.end + float(seconds), received=0, cut=0, held=[]
        )
        self._saved.link = max(self._saved.link, Link.GAP)
        return opened

    def close(self) -> Detection:
        """End the stream, and give what `Detector.detect` gives for the same samples."""
        trained, saved = self._trained, self._saved
        self._take(self._cutter.finish())
        self._explain_peak()
        self._closed = True
        windows = np.array(self._rows).reshape(-1, 3).T
        starts, scores, judged = windows
        spectra = np.array(self._spectra).reshape(-1, len(SPECTRUM_HERTZ))
        usable = ~np.isnan(scores)
        scored_s = float(added_seconds(starts[usable], starts[usable] + trained.window).sum())
        return Detection(
            windows=window_frame(windows, trained.rule),
            events=tuple(alarm[:2] for alarm in saved.alarms),
            notes=(
                *notes_on(trained, self._source, scores, spectra, saved.alarms, scored_s),
                *trained._notes_on_patient(saved.patient, None),
            ),
            duration=self._cutter.end,
            scored_s=round(scored_s, 6),
            start=saved.start,
            simulated=trained.simulated,
            alarms=alarm_table(saved.alarms),
            judged=judged,
            rule=trained.rule,
            window=trained.window,
            patient=saved.patient,
        )

    def save(self, path: PathLike) -> None:
        """Write all that `Detector.resume` needs to go on from here. The stream stays open.

        Parameters
        ----------
        path : path
            The file to write. It holds a minute of EEG, so only its owner may read it.
        """
        self._require_open()
        require_replaceable(Path(path), "saved stream", _is_saved_stream)
        cutter = self._cutter
        facts = {
            "format_version": FORMAT_VERSION,
            "model": _model_facts(self._trained),
            "cutter": [cutter.onset, cutter.received, cutter.cut],
            "stream": json.dumps(_SAVED.dump_python(self._saved), default=str),
        }
        held = np.hstack([np.empty((len(self._pairs), 0), np.float32), *cutter.held])
        arrays: dict[str, Any] = {"rows": self._rows, "spectra": self._spectra, "peak": self._peak}
        with atomic_path(Path(path), private=True) as scratch, scratch.open("wb") as file:
            np.savez(file, facts=json.dumps(facts), held=held, **arrays)

    def _require_open(self) -> None:
        if self._closed:
            raise InputError("The stream is closed. Start another with `Detector.stream`.")

    def _checked(self, samples: ArrayLike) -> NDArray[Any]:
        self._require_open()
        n_channels = len(self._saved.ch_names)
        wanted = f"The stream takes numbers in µV, of shape ({n_channels} channels, times)"
        try:
            given = np.asanyarray(samples)
        except ValueError:
            raise InputError(f"{wanted}, but these channels differ in length.") from None
        if given.dtype.kind not in "iuf":
            raise InputError(f"{wanted}, not {type(samples).__name__} of {given.dtype}.")
        if given.ndim != 2 or len(given) != n_channels:
            way_out = "For other channels, close it and start another."
            if given.shape[-1:] == (n_channels,):
                way_out = "Transpose them." if given.ndim == 2 else "Add an axis for the times."
            raise InputError(f"{wanted}, not {given.shape}. {way_out}")
        return np.ma.filled(given.astype(float), np.nan) if np.ma.isMA(given) else np.asarray(given)

    def _take(self, blocks: Iterable[tuple[Floats, Windows]]) -> list[Alarm]:
        """Score windows and judge them one by one, so that each alarm is seen as it opens."""
        trained, saved, opened = self._trained, self._saved, []
        for starts, windows in blocks:
            scores = trained._score_block(windows, saved.sfreq, self._pairs)
            spectra = profiled_spectra(windows, scores, saved.sfreq, len(self._rows) // 3)
            self._unit_settled |= not np.isnan(scores).all()
            if not self._unit_settled:
                self._check_unit(windows[-1])
            self._spectra.frombytes(spectra.tobytes())
            saturated = saturated_windows(windows, saved.sfreq, ~np.isnan(scores))
            rows = zip(starts[:, None], scores[:, None], saturated[:, None], windows, strict=True)
            for start, score, railed, window in rows:
                link, saved.link = np.array([saved.link]), Link.FOLLOWS
                judged, touched = saved.state.push(
                    start, start + trained.window, link, score, railed
                )
                self._rows.extend([start[0], score[0], judged[0]])
                for alarm in touched:
                    opened += self._update(alarm, window)
        return opened

    def _check_unit(self, window: Windows) -> None:
        """Warn once if no window has been usable yet, and the unit may be why."""
        size = float(np.median(np.nan_to_num(window, posinf=0, neginf=0).std(axis=1, dtype=float)))
        if size and not PLAUSIBLE_SD_UV[0] <= size <= PLAUSIBLE_SD_UV[1]:
            text = (
                f"The samples vary by {size:.2g} µV, so none can be scored. Are they volts or "
                'millivolts? Push µV, or give `options=ReadOptions(unit="V")`.'
            )
            self._unit_settled = True
            warnings.warn(text, SuspiciousInputWarning, stacklevel=4)

    def _update(self, alarm: Alarm, window: Windows) -> list[Alarm]:
        """Keep the rule's latest alarm, as this window has left it. Gives it if it is new."""
        saved = self._saved
        if saved.alarms and (known := saved.alarms[-1]).start == alarm.start:
            if alarm.peak != known.peak:
                self._peak = window.copy()
            saved.alarms[-1] = as_explained(alarm, known)
            return []
        self._explain_peak()
        clock = dated_clock(saved.start, alarm.start) if saved.start else ""
        if not math.isnan(alarm.strength):
            channels = self._trained._leading_channels(window, saved.sfreq, self._pairs)
            alarm = alarm._replace(channels=channels)
        starts = lookback_starts(alarm.start, self._cutter.onset, self._trained.window).tolist()
        onset, leading = find_onset(
            [Past(at, self._cutter.past(at), saved.sfreq, self._pairs) for at in starts]
        )
        saved.alarms.append(
            alarm._replace(clock=clock, patient=saved.patient, onset=onset, onset_channels=leading)
        )
        return saved.alarms[-1:]

    def _explain_peak(self) -> None:
        """Give the latest alarm the channels of its strongest window, once it is over."""
        if self._peak.size:
            channels = self._trained._leading_channels(self._peak, self._saved.sfreq, self._pairs)
            self._saved.alarms[-1] = self._saved.alarms[-1]._replace(channels=channels)
            self._peak = self._peak[:0]


def open_stream(
    trained: Trained,
    sfreq: float,
    ch_names: Sequence[str],
    start: datetime | None,
    patient: str,
    options: ReadOptions,
) -> Stream:
    """See `Detector.stream`."""
    check_number("sfreq", sfreq)
    ordered = isinstance(ch_names, Iterable) and not isinstance(ch_names, str | Set)
    names = tuple(ch_names) if ordered else ()
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(f"`ch_names=` is a name for each row of the samples, not {ch_names!r}.")
    if not isinstance(start, datetime | None):
        raise InputError(f"`start=` is the datetime of the first sample, not {start!r}.")
    options, state = replace(options, channels=trained.channels), AlarmState(trained.rule)
    return Stream(trained, _Saved(float(sfreq), names, start, str(patient), options, state))


def _is_saved_stream(path: Path) -> bool:
    """The facts are the archive's first member, and their name follows the first header."""
    with path.open("rb") as file:
        return file.read(39)[30:] == b"facts.npy"


def load_stream(trained: Trained, path: Path) -> Stream:
    """See `Detector.resume`."""
    way_out = "Give the file that `Stream.save` wrote, or start a new stream."
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            facts = json.loads(str(archive["facts"]))
            if facts["format_version"] > FORMAT_VERSION:
                raise ValueError("a newer eegclf wrote it")
            saved = _SAVED.validate_python(json.loads(facts["stream"]))
            held, rows, spectra, peak = (archive[n] for n in ("held", "rows", "spectra", "peak"))
            (*settings, score), cutter = facts["model"], facts["cutter"]
    except (OSError, ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be resumed ({error}). {way_out}") from error
    *own, own_score = _model_facts(trained)
    same = saved.state.rule == trained.rule and settings == own
    if not (same and math.isclose(score, own_score, abs_tol=1e-3)):
        raise InputError(f"{path} is a stream of another model or rule. Resume it with that one.")
    stream = Stream(trained, saved)
    stream._cutter = Cutter(saved.sfreq, trained.window, trained.step, LOOKBACK_S, *cutter)
    stream._cutter.held.append(held)
    stream._rows, stream._spectra = array("d", rows.tobytes()), array("f", spectra.tobytes())
    stream._peak, stream._unit_settled = peak, not np.isnan(rows[1::3]).all()
    return stream


def _model_facts(trained: Trained) -> list[Any]:
    """What tells one model from another. The last is its score on a fixed signal."""
    settings = [trained.model.name, list(trained.pairs), trained.window, trained.step]
    return [*settings, check_signal_score(vars(trained)) or 0.0]
