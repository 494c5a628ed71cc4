"""ISO 8601's usual form, for kernels: `2024-07-01T13:00:00.25+01:00`. Any other is left to Python."""

import numpy as np

from mhui_stream.arrays import Bytes
from mhui_stream.compiled import inline
from mhui_stream.job import Job
from mhui_stream.job.values import DAY, HOUR, MINUTE, SECOND
from mhui_stream.reading.spans import byte_at
from mhui_stream.reading.times import UNREAD

_NEVER, _WITH_A_ZONE, _ALWAYS = range(3)
_MONTH_STARTS = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_NO_NUMBER = 10**6


def readable_times(job: Job) -> int:
    """Which texts `iso_text_time` may read: a stated format comes first, and it knows no zone but UTC."""
    return _NEVER if job.input.time_format else _ALWAYS if job.window.timezone == "UTC" else _WITH_A_ZONE


@inline
def iso_text_time(text: Bytes, at: int, stop: int, readable: int) -> int:
    """Epoch milliseconds, or `UNREAD`."""
    if readable == _NEVER or stop - at < 19 or byte_at(text, at + 10) not in (ord("T"), ord(" ")):
        return UNREAD
    year = _two_digits(text, at) * 100 + _two_digits(text, at + 2)
    month, day = _after(text, at + 4, ord("-")), _after(text, at + 7, ord("-"))
    hour, minute, second = (
        _two_digits(text, at + 11),
        _after(text, at + 13, ord(":")),
        _after(text, at + 16, ord(":")),
    )
    # Within these years, every fourth is a leap year.
    if not (1970 <= year < 2100 and 1 <= month <= 12 and hour < 24 and minute < 60 and second < 60):
        return UNREAD
    is_leap = year % 4 == 0
    if not 1 <= day <= _MONTH_STARTS[month] - _MONTH_STARTS[month - 1] + int(is_leap and month == 2):
        return UNREAD
    days = (year - 1970) * 365 + (year - 1969) // 4 + _MONTH_STARTS[month - 1] + int(is_leap and month > 2)
    time: int = (days + day - 1) * DAY + hour * HOUR + minute * MINUTE + second * SECOND
    at += 19
    if at + 1 < stop and byte_at(text, at) == ord(".") and _is_digit(text, at + 1):
        at, worth = at + 1, 100
        while at < stop and _is_digit(text, at):
            time += (byte_at(text, at) - ord("0")) * worth
            at, worth = at + 1, worth // 10
    if (at == stop and readable == _ALWAYS) or (at + 1 == stop and byte_at(text, at) == ord("Z")):
        return time
    if at + 6 != stop or byte_at(text, at) not in (ord("+"), ord("-")):
        return UNREAD
    hours, minutes = _two_digits(text, at + 1), _after(text, at + 3, ord(":"))
    offset = (hours * HOUR + minutes * MINUTE) * (1 if byte_at(text, at) == ord("+") else -1)
    return time - offset if hours < 24 and minutes < 60 else UNREAD


@inline
def _is_digit(text: Bytes, at: int) -> bool:
    return ord("0") <= byte_at(text, at) <= ord("9")


@inline
def _two_digits(text: Bytes, at: int) -> int:
    if not (_is_digit(text, at) and _is_digit(text, at + 1)):
        return _NO_NUMBER
    return (byte_at(text, at) - ord("0")) * 10 + byte_at(text, at + 1) - ord("0")


@inline
def _after(text: Bytes, at: int, mark: int) -> int:
    """The two digits that follow `mark`, which must be at `at`."""
    return _two_digits(text, at + 1) if byte_at(text, at) == mark else _NO_NUMBER
