"""`[window]`: which transactions are mined together."""

from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from mhui_stream.job.values import DAY, MINUTE, Positive, Section, milliseconds

LONGEST_WINDOW = 3660 * DAY
LARGEST_WINDOW = 10**9


class Windowing(Section, frozen=True):
    """Which transactions are mined together. With no `size`, all the input is one window."""

    kind: Literal["time", "count"] = "time"
    size: Positive | str | None = None
    slide: Positive | str | None = None
    grace: str | None = None
    timezone: str = "UTC"
    scope: Literal["partition", "key", "global"] | None = None
    idle: str = "1m"

    def __post_init__(self) -> None:
        try:
            ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(
                f'window.timezone = "{self.timezone}" is not a zone such as "UTC" or "Europe/London"'
            ) from None
        if self.idle_ms == 0:
            raise ValueError("window.idle must be more than zero")
        if self.size is None:
            if self.slide is not None or self.grace is not None or self.kind == "count":
                raise ValueError("window.size is missing")
            return
        if self.by_time:
            self._check_durations()
        else:
            self._check_counts()

    def _check_durations(self) -> None:
        if not isinstance(self.size, str) or isinstance(self.slide, int):
            raise ValueError(
                'a time window takes durations, such as size = "7d" and slide = "1d"; '
                'for a number of transactions, set window.kind = "count"'
            )
        if self.slide is None:
            raise ValueError('window.slide is missing: say how often the window moves, such as "1d"')
        if not self.step or (DAY % self.step and self.step % DAY):
            raise ValueError(f'window.slide = "{self.slide}" must divide a day, or be whole days')
        if not self.length or self.length % self.step:
            raise ValueError(f'window.size = "{self.size}" must be a multiple of slide = "{self.slide}"')
        if max(self.length, self.grace_ms) > LONGEST_WINDOW:
            raise ValueError("window.size and window.grace can be ten years at the most")

    def _check_counts(self) -> None:
        if isinstance(self.size, str) or isinstance(self.slide, str):
            raise ValueError("a count window takes whole numbers for window.size and window.slide")
        if self.length > LARGEST_WINDOW:
            raise ValueError(f"window.size can be {LARGEST_WINDOW:,} transactions at the most")
        if self.step > self.length:
            raise ValueError("window.slide is larger than window.size, so some transactions would be skipped")
        if self.grace is not None:
            raise ValueError("window.grace applies to time windows only")
        if self.scope == "global":
            raise ValueError('window.scope = "global" needs a time window: partitions have no common order')

    @property
    def by_time(self) -> bool:
        return self.kind == "time" and self.size is not None

    @property
    def length(self) -> int:
        """`size`, in milliseconds or transactions."""
        return milliseconds(self.size, "window.size") if isinstance(self.size, str) else self.size or 1

    @property
    def step(self) -> int:
        """`slide`, in milliseconds or transactions."""
        return milliseconds(self.slide, "window.slide") if isinstance(self.slide, str) else self.slide or 1

    @property
    def grace_ms(self) -> int:
        return min(5 * MINUTE, self.step) if self.grace is None else milliseconds(self.grace, "window.grace")

    @property
    def idle_ms(self) -> int:
        return milliseconds(self.idle, "window.idle")
