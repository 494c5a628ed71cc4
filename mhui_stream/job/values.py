"""The kinds of value that the sections share."""

import json
import re
from fractions import Fraction
from functools import lru_cache
from typing import Annotated

from msgspec import Meta, Struct, structs

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": 1}
_LONGEST = 365_250 * DAY
_TERM = re.compile(r"(\d+(?:\.\d+)?) ?(ms|m|(?i:[wdhs])) ?")  # not M, which may mean months

Positive = Annotated[int, Meta(ge=1, le=2**62)]
TopicName = Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]{1,249}$")]


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of the job file."""

    def stated(self) -> list[str]:
        """The settings that differ from the defaults, as a job file would give them."""
        defaults = structs.asdict(type(self)())
        return [
            f"{name} = {json.dumps(value, ensure_ascii=False).removesuffix('.0')}"
            for name, value in structs.asdict(self).items()
            if value != defaults[name]
        ]


@lru_cache(maxsize=256)
def milliseconds(duration: str, key: str) -> int:
    """Read a duration such as `7d` or `1h30m`, given as the value of `key`."""
    text = duration.strip()
    total = sum(Fraction(number) * _UNITS[unit.lower()] for number, unit in _TERM.findall(text))
    if not text or _TERM.sub("", text) or total.denominator != 1:
        raise ValueError(f'{key} = "{duration}" is not a duration such as "500ms", "5m", "12h" or "7d"')
    if total > _LONGEST:
        raise ValueError(f'{key} = "{duration}" is longer than a thousand years')
    return int(total)


def spell_duration(milliseconds: int) -> str:
    """A duration in the largest unit, up to days, that it is a whole number of."""
    unit = next(unit for unit, size in _UNITS.items() if size <= DAY and milliseconds % size == 0)
    return f"{milliseconds // _UNITS[unit]}{unit}"


def exact(number: float) -> Fraction:
    """The decimal that was written, rather than the binary fraction nearest to it."""
    return Fraction(repr(number))
