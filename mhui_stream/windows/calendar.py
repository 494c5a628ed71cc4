"""Numbers the time units of one slide and zone, so that windows are plain ranges of integers."""

import functools
from bisect import bisect_right
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.compiled import kernel
from mhui_stream.job.values import DAY

# Days from the epoch: every allowed event time, with room for the longest window and grace.
_FIRST_DAY, _LAST_DAY = -40_000, 99_000
_FIRST_MONDAY = 4
_EPOCH = datetime(1970, 1, 1)
_STRIDE = 5  # no zone has changed its offset and changed it back within this many days


class Calendar:
    """Units restart at local midnight, so they are counted within periods: days, or runs of days."""

    def __init__(self, slide: int, timezone: str) -> None:
        midnights = _midnights(timezone)
        if slide >= DAY:
            days = slide // DAY
            midnights = midnights[(_FIRST_MONDAY - _FIRST_DAY) % days :: days]
        lengths = np.diff(midnights)
        self._period_starts = midnights[:-1][lengths > 0]  # a zone that crossed the date line skipped a day
        self._slide = slide if slide < DAY else 2 * slide  # a 25-hour day is still one unit
        units = -(-lengths[lengths > 0] // self._slide)
        self._first_units = np.cumsum(units) - units

    def units(self, times: Ints) -> Ints:
        """The unit that holds each time."""
        return _convert(times, self._period_starts, self._first_units, 1, self._slide)

    def starts(self, units: Ints) -> Ints:
        """When each unit begins."""
        return _convert(units, self._first_units, self._period_starts, self._slide, 1)

    def unit(self, time: int) -> int:
        return int(self.units(np.array([time]))[0])

    def start(self, unit: int) -> int:
        period = bisect_right(self._first_units.data, unit) - 1
        return int(self._period_starts.item(period) + (unit - self._first_units.item(period)) * self._slide)


calendar_for = functools.cache(Calendar)


@kernel
def _convert(values: Ints, origins: Ints, new_origins: Ints, times: int, over: int) -> Ints:
    """From one scale to another, given where each period begins on both. Neighbours mostly share a period."""
    converted, period = np.empty_like(values), 0
    for index, value in enumerate(values):
        if not origins[period] <= value < origins[min(period + 1, len(origins) - 1)]:
            period = int(np.searchsorted(origins, value, side="right")) - 1
        converted[index] = new_origins[period] + (value - origins[period]) * times // over
    return converted


def _midnights(timezone: str) -> Ints:
    """When each local day begins. The zone is asked about every day only near a change of offset."""
    days = np.arange(_FIRST_DAY, _LAST_DAY)
    if timezone == "UTC":
        return days * DAY
    zone = ZoneInfo(timezone)

    def offsets(some_days: Ints) -> Ints:
        found = [zone.utcoffset(_EPOCH + timedelta(day)) or timedelta() for day in some_days.tolist()]
        return np.array([offset.total_seconds() for offset in found], np.int64) * 1000

    offset = offsets(days[::_STRIDE]).repeat(_STRIDE)
    near_change = np.flatnonzero(offset[:-_STRIDE] != offset[_STRIDE:])
    offset[near_change] = offsets(days[near_change])
    return days * DAY - offset
