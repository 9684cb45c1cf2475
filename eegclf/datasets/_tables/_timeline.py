"""Times of day as places in a recording."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from eegclf._core.messages import seconds
from eegclf.datasets._tables._dates import date_readings, split_moment
from eegclf.errors import InputError
from eegclf.recordings import Recording

DAY_S = 86400


@dataclass(frozen=True)
class Timeline:
    """A recording's first day and time of day, where known. Errors continue "onset '...'"."""

    day: date | None
    clock: float | None
    recording: Recording

    @property
    def span(self) -> float:
        """The seconds on the clock from its start to its end, with the pauses that are known."""
        paused = sum(pause.length or 0.0 for pause in self.recording.pauses)
        return self.recording.declared_duration + paused

    def show(self, elapsed: float) -> str:
        """The day and the time of day, `elapsed` seconds into the recording."""
        moved = self.recording.clock_seconds(elapsed) or elapsed
        days, clock = divmod((self.clock or 0) + moved, DAY_S)
        day = self.day + timedelta(days) if self.day else f"day {days + 1:.0f}"
        return f"{day} {datetime.min + timedelta(seconds=clock):%H:%M:%S}"

    def days_of(self, written: str) -> set[int] | None:
        """The days after the first that a date can mean; None if any day will do."""
        dates = date_readings(written).values()
        if self.day is not None:
            return {(day - self.day).days for day in dates}
        if self.span > DAY_S:
            raise InputError(
                "cannot be placed: the recording's date is unknown. Add a `start` column"
            )
        return None

    def readings(self, text: str, days: set[int] | None = None) -> list[float]:
        """The elapsed times inside the recording at which the clock showed `text`."""
        written, clock = split_moment(text)
        if clock is None:
            raise InputError("is not a time of day. Write hh:mm:ss")
        if self.clock is None:
            raise InputError(
                "cannot be placed: the recording's header has no start time, or a blanked one. "
                "Add a `start` column with the recording's date and time"
            )
        days = self.days_of(written) if written else days
        every = range(int(self.span // DAY_S) + 2) if days is None else sorted(days)
        moved = (day * DAY_S + clock - self.clock for day in every)
        # A header's start can have a fraction of a second that the viewer's clock does not show.
        placed = (self._elapsed(max(time, 0.0)) for time in moved if time > -1)
        found = [time for time in placed if time is not None]
        unknown = next((pause for pause in self.recording.pauses if pause.length is None), None)
        if unknown and (not found or self.recording.declared_duration > DAY_S):
            raise InputError(
                f"cannot be placed: the recording has a pause of unknown length at "
                f"{seconds(unknown.at)}. Give the time in seconds of stored signal"
            )
        return found

    def _elapsed(self, moved: float) -> float | None:
        """The recording's time once the clock has moved so far; None if unknown or unrecorded."""
        for pause in self.recording.pauses:
            if moved <= pause.at:
                break
            if pause.length is None or moved < pause.at + pause.length:
                return None
            moved -= pause.length
        return moved if moved <= self.recording.declared_duration else None
