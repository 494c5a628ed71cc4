"""The rules of windows, one record at a time, in plain Python. It shares no code with the engine."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

from tests.windows.reference_clock import DAY, ReferenceClock


@dataclass
class Record:
    lines: list  # of (item, amount)
    time: int = 0
    stated: bool = True
    id: str | None = None
    key: str | None = None
    customer: str | None = None
    quantities: list | None = None  # for each line a decimal text, or None
    from_catalog: bool = False
    line_id: str | None = None

    @property
    def order(self):
        return self.id, self.key

    @property
    def counted_lines(self):
        quantities = self.quantities or [None] * len(self.lines)
        return [
            (*line, quantity and Decimal(quantity))
            for line, quantity in zip(self.lines, quantities, strict=True)
        ]

    @property
    def statement(self):
        """What a retry has in common with it, besides its id and key."""
        values = Counter()
        for item, amount, quantity in self.counted_lines:
            values[item] += (1 if quantity is None else quantity) if self.from_catalog else amount
        return self.time if self.stated else None, bool(self.lines) and self.from_catalog, dict(values)


@dataclass
class Entry:
    """A transaction: the record that began it, and those that now make it up."""

    record: Record
    place: int
    parts: list  # empty once withdrawn

    def shown(self):
        lines = [line for part in self.parts for line in part.counted_lines]
        basket, sold = {}, set()
        for item in {item for item, _, _ in lines}:
            own = [(amount, quantity) for other, amount, quantity in lines if other == item]
            basket[item] = sum(amount for amount, _ in own)
            pieces = sum(
                (-1 if amount < 0 else 1) if quantity is None else quantity for amount, quantity in own
            )
            if basket[item] >= 0 if all(quantity is None for _, quantity in own) else pieces > 0:
                sold.add(item)
        customer = next((part.customer for part in reversed(self.parts) if part.customer), None)
        return Shown(basket, sold, customer)


@dataclass
class Shown:
    basket: dict
    sold: set
    customer: str | None


@dataclass
class Expected:
    key: str | None
    start: int
    end: int
    full: bool
    late: int
    transactions: list
    is_first: bool = False  # of a source that is new, or was forgotten


@dataclass
class SourceState:
    entries: list = field(default_factory=list)
    late: list = field(default_factory=list)
    first_start: int | None = None
    showing: bool = False


class Units:
    """Units are named by their start, and found by walking from local midnight."""

    def __init__(self, slide, zone):
        self.slide, self.zone = slide, ZoneInfo(zone)

    def midnight(self, day):
        return round(datetime.combine(day, time(), self.zone).timestamp() * 1000)

    def holding(self, moment):
        day = datetime.fromtimestamp(moment // 1000, UTC).astimezone(self.zone).date()
        if self.slide < DAY:
            return moment - (moment - self.midnight(day)) % self.slide
        return self.midnight(day - timedelta((day - date(1970, 1, 5)).days % (self.slide // DAY)))

    def after(self, start):
        if self.slide >= DAY:
            return self.holding(start + self.slide + DAY // 2)
        day = datetime.fromtimestamp(start // 1000, self.zone).date()
        return min(start + self.slide, self.midnight(day + timedelta(1)))

    def back(self, start, count):
        for _ in range(count):
            start = self.holding(start - 1)
        return start


class Reference:
    """Feed it records; `windows` collects the final windows, and `verdicts` what became of each record."""

    def __init__(self, job, most_resting=1000):
        self.window, self.same_id = job.window, job.input.same_id
        self.by_line, self.lines_are_unique = job.input.records != "orders", job.input.records == "debezium"
        self.resting, self.most_resting = [], most_resting
        self.sources, self.windows, self.verdicts = {}, [], []
        if self.window.by_time:
            self.units = Units(self.window.step, self.window.timezone)
        self.clock, self.open = ReferenceClock(self.window.grace_ms, self.window.step), None

    def feed(self, record):
        key = record.key if self.window.scope == "key" else None
        source = self.sources.setdefault(key, SourceState())
        self.verdicts.append((self._feed_line if self.by_line else self._feed_order)(key, source, record))

    def finish(self):
        places = [entry.place for source in self.sources.values() for entry in source.entries]
        if self.window.by_time and places:
            waiting_late = any(source.late for source in self.sources.values())
            self._close_before(self.units.after(max([*places, self.open] if waiting_late else places)))

    def _feed_order(self, key, source, record):
        same = [] if self.same_id == "keep" else self._same_order(source, record)
        if self.same_id == "distinct" and any(entry.record.statement == record.statement for entry in same):
            return "repeat"
        self._tick(record, amends=self.same_id == "replace" and same)
        withdraws = self.same_id == "replace" and record.id is not None and not record.lines
        if self.same_id == "replace" and (same := self._same_order(source, record)):
            same[0].parts = [] if withdraws else [record]
        elif self._is_too_late(record):
            return "too late"
        elif not withdraws:
            self._begin(key, source, record)
        return "accepted"

    def _feed_line(self, key, source, record):
        if record.lines:
            self._tick(record, amends=self._same_order(source, record))
        same = self._same_order(source, record)
        if record.lines and not same and self._is_too_late(record):
            return "too late"
        anywhere = [entry for each in self.sources.values() for entry in self._in_window(each)]
        for entry in anywhere if self.lines_are_unique else same:
            entry.parts = [
                part for part in entry.parts if not record.line_id or part.line_id != record.line_id
            ]
        if record.lines and same:
            same[0].parts.append(record)
        elif record.lines:
            self._begin(key, source, record)
        return "accepted"

    def _in_window(self, source):
        if self.window.by_time:
            start = None if self.open is None else self._window_start(self.open)
            return [entry for entry in source.entries if start is None or entry.place >= start]
        return source.entries[-self.window.length :]

    def _same_order(self, source, record):
        return [
            e for e in self._in_window(source) if record.id is not None and e.record.order == record.order
        ]

    def _is_too_late(self, record):
        return self.window.by_time and not self._covered(self.units.holding(record.time))

    def _begin(self, key, source, record):
        place = self.units.holding(record.time) if self.window.by_time else len(source.entries)
        source.entries.append(Entry(record, place, [record]))
        size, end = self.window.length, len(source.entries)
        if self.window.by_time:
            if self.open is not None and place < self.open:
                source.late.append(source.entries[-1])
        elif end >= size and (end - size) % self.window.step == 0:
            shown = [entry.shown() for entry in source.entries[-size:] if entry.parts]
            self.windows.append(Expected(key, end - size, end, True, 0, shown))

    def _covered(self, place):
        return self.open is None or place >= self._window_start(self.open)

    def _window_start(self, unit):
        return self.units.back(unit, self.window.length // self.window.step - 1)

    def _tick(self, record, amends):
        if self.window.by_time and not (
            amends and record.time <= (self.clock.waiting() or [self.clock.time])[-1]
        ):
            self.clock.hear(record.time, self._mark(record))
        if self.clock.time is not None:
            self._close_before(self.units.holding(self.clock.time - self.window.grace_ms))

    def _mark(self, record):
        if record.id is None:
            return record.time, sorted(amount for _, amount in record.lines)
        key = record.key if self.window.scope != "key" or self.by_line else None
        return record.id, key, record.time if record.stated and not self.by_line else None

    def _close_before(self, stop):
        places = [entry.place for source in self.sources.values() for entry in source.entries]
        unit = min([*places, stop]) if self.open is None else self.open
        while unit < stop:
            for key in sorted(self.sources, key=lambda key: key or ""):
                self._publish(key, self.sources[key], unit)
            if any(source.showing for source in self.sources.values()):
                unit = self.units.after(unit)
            else:
                unit = min([stop, *(place for place in places if place > unit)])
        self.open = max(unit, stop)

    def _publish(self, key, source, unit):
        start = self._window_start(unit)
        shown = [entry.shown() for entry in source.entries if start <= entry.place <= unit and entry.parts]
        late = sum(bool(entry.parts) for entry in source.late)
        source.late = []
        if shown or source.showing:
            is_new = source.first_start is None
            source.first_start = unit if is_new else source.first_start
            full = start >= source.first_start
            self.windows.append(Expected(key, start, self.units.after(unit), full, late, shown, is_new))
            self.resting = [other for other in self.resting if other is not source] + [source] * (not shown)
            if len(self.resting) > self.most_resting:
                self.resting.pop(0).first_start = None
        source.showing = bool(shown)
