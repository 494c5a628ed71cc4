"""What differs between the kinds of window. Everywhere else a window is a range of numbered positions."""

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.batch import EARLIEST_TIME, LATEST_TIME
from mhui_stream.job.window import Windowing
from mhui_stream.windows.calendar import calendar_for
from mhui_stream.windows.rows import AFTER_ALL, BEFORE_ALL, Sources


class WindowKind:
    """As it stands, a job with no size: one window at position 0, which closes when the input ends."""

    by_count = by_time = False
    span = 1
    """How many positions a window covers."""
    step = 1
    """How many positions it moves at a time."""
    first_due = AFTER_ALL
    """A new source's first window, if that is known before it has any rows."""

    def positions(self, times: Ints) -> Ints:
        """The position of each event time, unless a position is an ordinal."""
        return np.zeros(len(times), np.int64)

    def first_open(self, stream_times: Ints) -> Ints:
        """The first window that each stream time has not closed."""
        return np.zeros(len(stream_times), np.int64)

    def closed_before(self, sources: Sources, first_open: int) -> Ints:
        """For each source, the first window that is not final yet."""
        return np.full(len(sources.due), first_open)

    def needed_from(self, sources: Sources, first_open: int) -> Ints:
        """For each source, the first window whose rows a new transaction may repeat or correct."""
        return self.closed_before(sources, first_open)

    def bounds(self, window: int, transactions: int) -> tuple[int, int]:
        """A window's `start` and `end`, as its result gives them."""
        return 0, transactions

    def first_ending_from(self, time: int) -> int:
        """The first window that may end at that time or later."""
        return BEFORE_ALL

    def to_stored(self, positions: Ints) -> Ints:
        """Positions in a form that means the same to every process."""
        return positions

    def from_stored(self, stored: Ints) -> Ints:
        return stored

    def store(self, position: int | None) -> int | None:
        """`to_stored` for one position, or for none."""
        if position is None or position == BEFORE_ALL:
            return None
        return int(self.to_stored(np.array([position]))[0])

    def load(self, stored: int | None) -> int:
        return BEFORE_ALL if stored is None else int(self.from_stored(np.array([stored]))[0])


class CountWindows(WindowKind):
    """A position is a transaction's ordinal within its source, and a window is final once its last is in."""

    by_count = True

    def __init__(self, window: Windowing) -> None:
        self.span, self.step, self.first_due = window.length, window.step, window.length - 1

    def closed_before(self, sources: Sources, first_open: int) -> Ints:
        return sources.arrived

    def needed_from(self, sources: Sources, first_open: int) -> Ints:
        return sources.arrived - 1

    def bounds(self, window: int, transactions: int) -> tuple[int, int]:
        return window + 1 - self.span, window + 1


class TimeWindows(WindowKind):
    """A position is a unit. It is stored as the time when it begins: numbers depend on the zone database."""

    by_time = True

    def __init__(self, window: Windowing) -> None:
        self.span = window.length // window.step
        self._calendar, self._grace = calendar_for(window.step, window.timezone), window.grace_ms

    def positions(self, times: Ints) -> Ints:
        return self._calendar.units(times)

    def first_open(self, stream_times: Ints) -> Ints:
        known = stream_times != BEFORE_ALL
        if known.all():
            return self._calendar.units(stream_times - self._grace)
        return np.where(known, self._calendar.units(stream_times * known - self._grace), BEFORE_ALL)

    def bounds(self, window: int, transactions: int) -> tuple[int, int]:
        return self._calendar.start(window + 1 - self.span), self._calendar.start(window + 1)

    def first_ending_from(self, time: int) -> int:
        return self._calendar.unit(min(max(time, EARLIEST_TIME), LATEST_TIME) - 1)

    def to_stored(self, positions: Ints) -> Ints:
        return self._calendar.starts(positions)

    def from_stored(self, stored: Ints) -> Ints:
        return self._calendar.units(stored)


def kind_of(window: Windowing) -> WindowKind:
    if window.by_time:
        return TimeWindows(window)
    return CountWindows(window) if window.kind == "count" else WindowKind()
