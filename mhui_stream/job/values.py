"""The kinds of value that the sections share."""

import re
from fractions import Fraction
from typing import Annotated

from msgspec import Meta, Struct

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": 1}
_TERM = re.compile(r"(\d+(?:\.\d+)?) ?(ms|[wdhms]) ?")

Positive = Annotated[int, Meta(ge=1, le=2**62)]
TopicName = Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]{1,249}$")]


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of the job file."""


def milliseconds(duration: str, key: str) -> int:
    """Read a duration such as `7d` or `1h30m`, given as the value of `key`."""
    text = duration.strip().lower()
    total = sum(Fraction(number) * _UNITS[unit] for number, unit in _TERM.findall(text))
    if not text or _TERM.sub("", text) or total.denominator != 1:
        raise ValueError(f'{key} = "{duration}" is not a duration such as "500ms", "5m", "12h" or "7d"')
    return int(total)


def spell_duration(milliseconds: int) -> str:
    """A duration in the largest unit, up to days, that it is a whole number of."""
    unit = next(unit for unit, size in _UNITS.items() if size <= DAY and milliseconds % size == 0)
    return f"{milliseconds // _UNITS[unit]}{unit}"


def exact(number: float) -> Fraction:
    """The decimal that was written, rather than the binary fraction nearest to it."""
    return Fraction(repr(number))
