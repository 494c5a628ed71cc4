"""From the ways that people write a time to epoch milliseconds."""

import contextlib
import json
import math
import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.batch import EARLIEST_TIME, LATEST_TIME, NO_TIME
from mhui_stream.compiled import inline, lean_kernel
from mhui_stream.errors import JobError
from mhui_stream.job import Job
from mhui_stream.job.values import DAY
from mhui_stream.reading.choices import Choice
from mhui_stream.reading.rules import Fault, shown

UNREAD = NO_TIME + 1
"""What a kernel gives for a time that it leaves to `TimeReader.read`."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LOCAL_EPOCH = datetime(1970, 1, 1)
_MILLISECOND = timedelta(milliseconds=1)
_LEAST_MILLISECONDS = 10**11  # March 1973; a smaller number is probably seconds
_SCALES = {"s": (1000, 1), "ms": (1, 1), "us": (1, 1000), "ns": (1, 10**6), "excel": (DAY, 1), None: (1, 1)}
_EXCEL_DAYS = 25_569  # from the spreadsheets' day 0, 1899-12-30, to 1970
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number for number, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)
}
_NUMBER = re.compile(r"-?\d{1,30}(\.\d{1,30})?", re.ASCII)
_SPELLING = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
    r"(?P<first>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<mark>[-/., ]{1,2})"
    r"(?P<second>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]{1,2}(?P<third>\d{1,4})"
    r"(?:(?:t|,? +(?:at )?)(?P<hour>\d{1,2})[:.](?P<rest>\d\d(?:[:.]\d\d(?:[.,]\d+)?)?)"
    r"\s?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<utc>z|utc|gmt)? ?(?P<offset>[+-]\d\d(?::?\d\d)?)?)?"
)


@inline
def epoch_time(number: int, scale: tuple[int, int, int]) -> int:
    """A whole number as a time, by `TimeReader.scale`; `UNREAD` unless it is plainly right."""
    times, per, least = scale
    if number < least or number // per > LATEST_TIME // times:
        return UNREAD
    time = number // per * times
    return time if time < LATEST_TIME else UNREAD


@inline
def fractional_time(number: float, scale: tuple[int, int, int]) -> int:
    """As `epoch_time`, for seconds or milliseconds with a fraction."""
    times, per, least = scale
    if not (per == 1 and least <= number < LATEST_TIME // times - 1):
        return UNREAD
    # The product may be off in its last bit, so it only proposes; the quotient is rounded as `number` was.
    nearest = np.rint(number * times)
    return int(nearest) - int(nearest / times > number)


@lean_kernel
def epoch_times(numbers: Ints, scale: tuple[int, int, int]) -> None:
    """Apply `epoch_time` in place."""
    for index in range(len(numbers)):
        numbers[index] = epoch_time(numbers[index], scale)


class TimeReader:
    """Reads times by a job's settings."""

    def __init__(self, job: Job, field: str) -> None:
        self._field = field
        self._zone = ZoneInfo(job.window.timezone)
        self._unit = job.input.time_unit
        self._format = job.input.time_format
        self._orders: set[str] = set()
        self._ends: tuple[set[str], set[str]] = set(), set()
        """The first and the last numbers of dates such as 24/03/01."""
        least = 0 if self._unit else _LEAST_MILLISECONDS
        if self._format or self._unit == "excel":
            least = 2**63 - 1  # no number is plain
        self.scale = (*_SCALES[self._unit], least)

    def learn(self, texts: Iterable[str]) -> None:
        """Note which of day and month comes first, from a column's dates that can be read only one way."""
        for text in texts:
            if text[4:5] != "-" and (parts := _SPELLING.fullmatch(text.strip().lower())):
                first, second = parts["first"], parts["second"]
                if first.isdigit() and second.isdigit() and len(first) <= 2:
                    self._orders |= {"day"} if int(first) > 12 else {"month"} if int(second) > 12 else set()
                    if len(parts["third"]) == 2:
                        self._ends[0].add(first)
                        self._ends[1].add(parts["third"])

    def read(self, value: object) -> int:
        """The time that `value` states, or `NO_TIME` if it is null or blank."""
        if isinstance(value, str):
            if not (text := value.strip()):
                return NO_TIME
            time = self._from_text(text)
        elif isinstance(value, datetime):
            time = self._from_moment(value)
        elif isinstance(value, date):
            time = self._from_moment(datetime(value.year, value.month, value.day))
        elif value is None:
            return NO_TIME
        elif type(value) in (int, float, Decimal) and math.isfinite(number := Decimal(str(value))):
            formatted = self._by_format(str(value))
            time = self._from_number(number) if formatted is None else formatted
        else:
            raise self._unreadable(value)
        if not EARLIEST_TIME <= time < LATEST_TIME:
            hint = "" if isinstance(value, date) else "; for a number, input.time_unit says what it counts"
            stated = shown(str(value) if isinstance(value, date) else value)
            raise Fault("TimeOutOfRange", f"{self._field} {stated} is outside the years 1900 to 2199{hint}")
        return time

    def from_local(self, local: Ints) -> Ints:
        """Times from clock readings in the job's zone, given as milliseconds since 1970 on that clock."""
        days, day_of = np.unique(local // DAY, return_inverse=True)
        offsets = np.array(
            [[self._offset(day * DAY), self._offset((day + 1) * DAY)] for day in days.tolist()]
        )
        opening, closing = offsets.reshape(-1, 2).astype(np.int64).T
        times: Ints = local - opening[day_of]
        for index in np.flatnonzero((opening != closing)[day_of]).tolist():  # the clocks changed that day
            times[index] = local[index] - self._offset(int(local[index]))
        return times

    def _offset(self, local: int) -> int:
        return local - self._from_moment(_LOCAL_EPOCH + local * _MILLISECOND)

    def _from_moment(self, moment: datetime) -> int:
        if moment.tzinfo is None:
            return (moment - _LOCAL_EPOCH - (self._zone.utcoffset(moment) or timedelta())) // _MILLISECOND
        return (moment - _EPOCH) // _MILLISECOND

    def _from_number(self, number: Decimal) -> int:
        if self._unit is None and number < _LEAST_MILLISECONDS:
            raise Fault(
                "AmbiguousTime",
                f"{self._field} {number} is too small to be epoch milliseconds; set input.time_unit "
                '("s" for seconds, "excel" for a serial date), '
                'or input.time_format if it spells a date ("%Y%m%d")',
                [_likeliest_unit(number)],
            )
        if self._unit == "excel" and 0 <= number < 10**6:  # on the local clock; its last digits are noise
            local = round((number - _EXCEL_DAYS) * DAY / 10) * 10
            return local - self._offset(local)
        times, per = _SCALES[self._unit]
        numerator, denominator = number.as_integer_ratio()
        return numerator * times // (denominator * per)

    def _by_format(self, text: str) -> int | None:
        if self._format:
            with contextlib.suppress(ValueError):
                return self._from_moment(datetime.strptime(text, self._format))
        return None

    def _from_text(self, text: str) -> int:
        if self._format and (time := self._by_format(text)) is not None:
            return time
        if text[4:5] != "-" and _NUMBER.fullmatch(text):
            return self._from_number(Decimal(text))
        try:
            return self._from_moment(datetime.fromisoformat(text))
        except ValueError:
            pass
        # A stated format is never second-guessed, except by ISO 8601, which `produce` writes.
        if not self._format and len(text) < 80 and (parts := _SPELLING.fullmatch(text.lower())):
            with contextlib.suppress(ValueError, KeyError):
                return self._from_moment(datetime.fromisoformat(self._date(parts) + _clock(parts)))
        raise self._unreadable(text)

    def _date(self, parts: re.Match[str]) -> str:
        day, month, year = parts["first"], parts["second"], parts["third"]
        if day.isalpha():
            day, month = month, day
        elif len(day) == 4:
            day, year = year, day
        elif month.isdigit() and self._year_may_come_first(parts):
            orders = ("ymd", "dmy", "mdy") if int(day) <= 12 else ("ymd", "dmy")
            raise self._ambiguous(parts, "year, day or month", *orders)
        elif month.isdigit() and self._month_comes_first(parts):
            day, month = month, day
        if len(year) not in (2, 4):
            raise ValueError(year)
        century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
        return f"{century + int(year):04}-{_MONTH_NUMBERS.get(month) or int(month):02}-{int(day):02}"

    def _month_comes_first(self, parts: re.Match[str]) -> bool:
        if len(self._orders) == 1:
            return "month" in self._orders
        if not self._orders and (
            parts["mark"].startswith(".") or int(parts["first"]) == int(parts["second"])
        ):
            return False
        raise self._ambiguous(parts, "day or month", "dmy", "mdy")

    def _year_may_come_first(self, parts: re.Match[str]) -> bool:
        """Dashes are used both ways. Other marks put the year last, unless that end changes like a day."""
        first, second, third = parts.group("first", "second", "third")
        if len(first) != 2 or len(third) != 2 or int(second) > 12 or not 0 < int(third) <= 31:
            return False
        firsts, lasts = map(len, self._ends)
        if parts["mark"] == "-":
            return first != third and not (firsts > 12 and lasts < 5)
        return lasts > max(firsts, 1)

    def _ambiguous(self, parts: re.Match[str], which: str, *orders: str) -> Fault:
        codes = {"d": "%d", "m": "%m", "y": "%Y" if len(parts["third"]) == 4 else "%y"}
        clock = "" if not parts["hour"] else " %I:%M" if parts["half"] else " %H:%M"
        clock += ":%S" * (len(parts["rest"] or "") > 2) + " %p" * bool(parts["half"])
        formats = [parts["mark"].join(map(codes.__getitem__, order)) + clock for order in orders]
        return Fault(
            "AmbiguousTime",
            f"{self._field} {shown(parts[0])}: it is not clear whether {which} comes first; "
            f"set input.time_format to {' or '.join(map(json.dumps, formats))}",
            [Choice({"input.time_format": each}) for each in formats],
        )

    def _unreadable(self, value: object) -> Fault:
        fix = 'write ISO 8601 or epoch milliseconds, or set input.time_format, such as "%d/%m/%Y %H:%M"'
        if self._format:
            fix = f'it does not match input.time_format = "{self._format}"'
        return Fault("BadTime", f"{self._field} is {shown(value)}, which is not a time; {fix}")


def _likeliest_unit(number: Decimal) -> Choice:
    if 19_000_000 < number < 22_000_000:
        return Choice({"input.time_format": "%Y%m%d"})
    return Choice({"input.time_unit": "excel" if number < 10**6 else "s"})


def _clock(parts: re.Match[str]) -> str:
    """The time of day in ISO 8601."""
    if not parts["hour"]:
        return ""
    hour = int(parts["hour"])
    if parts["half"] and hour <= 12:
        hour = hour % 12 + 12 * (parts["half"] == "p")
    rest = parts["rest"][:5].replace(".", ":") + parts["rest"][5:]
    return f"T{hour:02}:{rest}{parts['offset'] or ('Z' if parts['utc'] else '')}"


def parse_time(text: str, job: Job) -> int:
    """Read an option such as `--from`; a time with no zone is in the job's."""
    try:
        time = TimeReader(job, "the time").read(text)
    except Fault as fault:
        raise JobError(fault.message) from None
    if time == NO_TIME:
        raise JobError("the time is empty; write one such as 2024-03-01 or 2024-03-01T09:30")
    return time


def iso_time(time: int) -> str:
    return (_EPOCH + time * _MILLISECOND).isoformat(timespec="milliseconds").replace("+00:00", "Z")
