"""A partition's clock as the rest of the engine sees it: read, moved from outside, saved and restored."""

import numpy as np
from msgspec import Struct

from mhui_stream.job.values import DAY
from mhui_stream.job.window import Windowing
from mhui_stream.mining.structured import Element, Elements
from mhui_stream.windows.clock import DIAL, RING, new_clock
from mhui_stream.windows.kinds import WindowKind
from mhui_stream.windows.pace import RECENT_STEPS
from mhui_stream.windows.rows import AFTER_ALL, BEFORE_ALL

MOST_GAPS = 20
"""Beyond this many, the oldest two are taken for one."""

_DIAL = [name for name in DIAL.names or () if name not in ("first_waiting", "end_of_waiting")]
_READING = ["time", "offset", "number", "witnessed_from"]
Reading = tuple[int, int, int, int]


class LostSpan(Struct, frozen=True, array_like=True):
    """Where records were lost: a window may lack some if it ends after `start` and begins by `end`."""

    start: int
    end: int

    def touches(self, start: int, end: int) -> bool:
        return end > self.start and start <= self.end


def with_gap(gaps: list[LostSpan], gap: LostSpan) -> list[LostSpan]:
    if len(gaps) == MOST_GAPS:
        gaps = [LostSpan(gaps[0].start, max(gaps[0].end, gaps[1].end)), *gaps[2:]]
    return [*gaps, gap]


class ClockSnapshot(Struct, omit_defaults=True):
    """A `Clock` in plain values. `steps` and `marks` end with the latest."""

    now: Reading | None = None
    open_from: int | None = None
    far: Reading | None = None
    waiting: list[Reading] = []
    dial: dict[str, int] = {}
    steps: list[int] = []
    marks: list[int] = []
    gaps: list[LostSpan] = []


class Timekeeper:
    """Owns the `clock` that admission ticks, and knows the times at which records were lost."""

    def __init__(self, window: Windowing, kind: WindowKind) -> None:
        self.clock = new_clock(window)
        self._kind, self._longest_previewed_step = kind, window.length + DAY
        self._dial, self._now = _fields(self.clock.dial), _fields(self.clock.now)
        self._grace = window.grace_ms
        self._gaps: list[LostSpan] = []

    @property
    def time(self) -> int:
        """Stream time, or BEFORE_ALL."""
        return int(self._now["time"])

    @property
    def first_open(self) -> int:
        """The first window that has not closed."""
        return int(self._now["first_open"])

    @property
    def newest(self) -> int:
        """The latest time that is worth a preview, confirmed or not."""
        newest = self.time
        for time, _, number, _ in self._waiting():
            leaps = newest != BEFORE_ALL and time - newest > self._longest_previewed_step
            if leaps or (self._dial["doubt"] and number > self._dial["doubted_at"]):
                break
            newest = time
        overtaken = int(self._dial["overtaken"])
        return overtaken if newest < overtaken <= newest + self.clock.sticks.tolerance else newest

    @property
    def gaps(self) -> list[LostSpan]:
        """The last one has no end until the time of a record after it has been believed."""
        if self._gaps and self._gaps[-1].end == AFTER_ALL and self._dial["gap_at"] == AFTER_ALL:
            self.end_gap(int(self._dial["gap_end"]))
        return self._gaps

    def note_gap(self) -> None:
        if not self.gaps or self._gaps[-1].end != AFTER_ALL:
            self._gaps = with_gap(self._gaps, LostSpan(self.time - self._grace, AFTER_ALL))
        self._dial["gap_at"] = self._dial["heard"]

    def end_gap(self, time: int) -> None:
        """No lost record was later than this, disorder aside."""
        if self._gaps and self._gaps[-1].end == AFTER_ALL:
            self._gaps = [*self._gaps[:-1], LostSpan(self._gaps[-1].start, time + self._grace)]
            self._dial["gap_at"] = AFTER_ALL

    def move_to(self, time: int) -> None:
        """Take a stream time that other clocks have confirmed."""
        if time > self.time:
            self._now["time"] = time
            self.close_before(int(self._kind.first_open(np.array([time]))[0]))

    def close_before(self, window: int) -> None:
        self._now["first_open"] = max(self.first_open, window)

    def snapshot(self) -> ClockSnapshot:
        clock, dial, waiting = self.clock, self._dial, self._waiting()
        first_witness = waiting[0][-1] if waiting else max(dial["heard"] - 1, 0)
        return ClockSnapshot(
            now=clock.now[_READING].tolist()[0],
            open_from=self._kind.store(self.first_open),
            far=clock.far[_READING].tolist()[0] if dial["far_lead"] else None,
            waiting=waiting,
            gaps=self.gaps,
            dial=dict(zip(_DIAL, clock.dial[_DIAL].tolist()[0], strict=True)),
            steps=clock.steps[
                _latest(dial["steps"], min(dial["steps"], RECENT_STEPS)) % RECENT_STEPS
            ].tolist(),
            marks=clock.marks[_latest(dial["heard"], dial["heard"] - first_witness) % RING].tolist(),
        )

    def restore(self, saved: ClockSnapshot) -> None:
        clock, dial = self.clock, self._dial
        for name, value in saved.dial.items():
            dial[name] = value
        dial["end_of_waiting"] = len(saved.waiting)
        self._restore_readings(clock.waiting, saved.waiting)
        self._restore_readings(clock.far, [saved.far] if saved.far else [])
        self._restore_readings(clock.now, [saved.now] if saved.now else [])
        self._now["first_open"] = self._kind.load(saved.open_from)  # the grace may have changed since
        clock.steps[_latest(dial["steps"], len(saved.steps)) % RECENT_STEPS] = saved.steps
        clock.marks[_latest(dial["heard"], len(saved.marks)) % RING] = np.array(saved.marks, np.uint64)
        self._gaps = saved.gaps

    def _restore_readings(self, readings: Elements, saved: list[Reading]) -> None:
        readings = readings[: len(saved)]
        readings[_READING] = saved
        readings["first_open"] = self._kind.first_open(readings["time"])

    def _waiting(self) -> list[Reading]:
        places = range(self._dial["first_waiting"], self._dial["end_of_waiting"])
        return self.clock.waiting.take(np.array(places) % RING)[_READING].tolist() if places else []


def _fields(one: Elements) -> Element:
    """An array's one element, with its fields by key: as attributes they are ten times slower in Python."""
    return one.view((np.void, one.dtype))[0]


def _latest(total: int, count: int) -> Elements:
    return np.arange(total - count, total)
