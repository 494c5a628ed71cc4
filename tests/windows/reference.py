"""The rules of windows, one record at a time, in plain Python. It shares no code with the engine."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from tests.windows.reference_clock import DAY, ReferenceClock


@dataclass
class Record:
    lines: list  # of (item, amount)
    time: int = 0
    stated: bool = True
    id: str | None = None
    key: str | None = None

    @property
    def order(self):
        return self.id, self.key

    @property
    def basket(self):
        return {item: sum(amount for other, amount in self.lines if other == item) for item, _ in self.lines}


@dataclass
class Entry:
    record: Record
    place: int
    basket: dict | None  # None once withdrawn


@dataclass
class Expected:
    key: str | None
    start: int
    end: int
    full: bool
    late: int
    baskets: list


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

    def __init__(self, job):
        self.window, self.same_id = job.window, job.input.same_id
        self.sources, self.windows, self.verdicts = {}, [], []
        if self.window.by_time:
            self.units = Units(self.window.step, self.window.timezone)
        self.clock, self.open = ReferenceClock(self.window.grace_ms, self.window.step), None

    def feed(self, record):
        key = record.key if self.window.scope == "key" else None
        source = self.sources.setdefault(key, SourceState())
        feed = self._feed_by_time if self.window.by_time else self._feed_by_count
        self.verdicts.append(feed(key, source, record))

    def finish(self):
        places = [entry.place for source in self.sources.values() for entry in source.entries]
        if self.window.by_time and places:
            waiting_late = any(source.late for source in self.sources.values())
            self._close_before(self.units.after(max([*places, self.open] if waiting_late else places)))

    def _original(self, entries, record):
        for entry in entries:
            if record.id is None or self.same_id == "keep" or entry.record.order != record.order:
                continue
            stated = [each.time if each.stated else None for each in (entry.record, record)]
            if self.same_id == "replace" or (stated[0] == stated[1] and entry.basket == record.basket):
                return entry
        return None

    def _withdraws(self, record):
        return self.same_id == "replace" and record.id is not None and not record.lines

    def _feed_by_count(self, key, source, record):
        size = self.window.length
        if original := self._original(source.entries[-size:], record):
            if self.same_id == "distinct":
                return "repeat"
            original.basket = record.basket or None
        elif not self._withdraws(record):
            source.entries.append(Entry(record, len(source.entries), record.basket))
            end = len(source.entries)
            if end >= size and (end - size) % self.window.step == 0:
                baskets = [entry.basket for entry in source.entries[-size:] if entry.basket is not None]
                self.windows.append(Expected(key, end - size, end, True, 0, baskets))
        return "accepted"

    def _covered(self, place):
        return self.open is None or place >= self._window_start(self.open)

    def _window_start(self, unit):
        return self.units.back(unit, self.window.length // self.window.step - 1)

    def _feed_by_time(self, key, source, record):
        def original():
            same = (e for e in source.entries if e.record.id == record.id and self._covered(e.place))
            return self._original(same, record)

        if self.same_id == "distinct" and original():
            return "repeat"
        self._tick(record)
        place = self.units.holding(record.time)
        if entry := original():
            entry.basket = record.basket or None
        elif not self._covered(place):
            return "too late"
        elif not self._withdraws(record):
            source.entries.append(Entry(record, place, record.basket))
            if self.open is not None and place < self.open:
                source.late.append(source.entries[-1])
        return "accepted"

    def _tick(self, record):
        self.clock.hear(record.time, self._mark(record))
        if self.clock.time is not None:
            self._close_before(self.units.holding(self.clock.time - self.window.grace_ms))

    def _mark(self, record):
        if record.id is None:
            return record.time, sorted(amount for _, amount in record.lines)
        key = record.key if self.window.scope != "key" else None
        return record.id, key, record.time if record.stated else None

    def _close_before(self, stop):
        places = [entry.place for source in self.sources.values() for entry in source.entries]
        unit = min([*places, stop]) if self.open is None else self.open
        while unit < stop:
            for key, source in self.sources.items():
                self._publish(key, source, unit)
            if any(source.showing for source in self.sources.values()):
                unit = self.units.after(unit)
            else:
                unit = min([stop, *(place for place in places if place > unit)])
        self.open = max(unit, stop)

    def _publish(self, key, source, unit):
        start = self._window_start(unit)
        baskets = [e.basket for e in source.entries if start <= e.place <= unit and e.basket is not None]
        late = sum(entry.basket is not None for entry in source.late)
        source.late = []
        if baskets or source.showing:
            source.first_start = unit if source.first_start is None else source.first_start
            full = start >= source.first_start
            self.windows.append(Expected(key, start, self.units.after(unit), full, late, baskets))
        source.showing = bool(baskets)
