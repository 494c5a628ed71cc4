"""The baskets of a first-in, first-out window, as columns."""

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.compiled import lean_kernel
from mhui_stream.mining.interface import Baskets

NO_BASKETS = Baskets(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0, np.int64))


def part(baskets: Baskets, first: int, stop: int) -> Baskets:
    """A run of baskets, without a copy: its `starts` index the same lines, so they do not begin at 0."""
    return Baskets(baskets.starts[first : stop + 1], baskets.items, baskets.utilities)


class BasketWindow:
    """Holds the window, and behind it the baskets that have arrived but not yet entered."""

    __slots__ = ("_first", "_held", "_queued", "_stop", "gross_utility", "losses", "passed")

    def __init__(self) -> None:
        self._held = NO_BASKETS
        self._first = self._stop = self._queued = 0
        self.gross_utility = 0
        self.losses = 0
        """The sum of the negative totals, as a positive amount."""
        self.passed = 0
        """How many baskets have left, which is the number of the oldest one."""

    def __len__(self) -> int:
        return self._stop - self._first

    @property
    def lines(self) -> int:
        return int(self._held.starts[self._stop] - self._held.starts[self._first])

    @property
    def utility(self) -> int:
        return self.gross_utility - self.losses

    @property
    def baskets(self) -> Baskets:
        """The window, oldest first, as a `part`."""
        return part(self._held, self._first, self._stop)

    def ahead(self, entering: int) -> Baskets:
        """The window and the next baskets to enter it."""
        return part(self._held, self._first, self._stop + entering)

    def queue(self, arriving: Baskets) -> None:
        """Take in baskets that later moves will let enter, in place of any that never did."""
        count, lines = len(arriving.starts) - 1, int(arriving.starts[-1])
        if not len(self):
            self._held, self._first, self._stop = arriving, 0, 0
        elif count:
            held = self._held
            # Arrays that came from the caller are full, so they are never written to.
            if self._queued + count >= len(held.starts) or held.starts[self._queued] + lines > len(
                held.items
            ):
                self._make_room(count, lines)
            _append(self._held, self._stop, arriving)
        else:
            return
        self._queued = self._stop + count

    def move(self, entering: int, leaving: int) -> None:
        """Let queued baskets enter, then the oldest leave."""
        if entering:
            self._count(self._stop, self._stop + entering, 1)
            self._stop += entering
        if leaving:
            self._count(self._first, self._first + leaving, -1)
            self._first += leaving
            self.passed += leaving
            if self._first == self._queued:
                self._held, self._first, self._stop, self._queued = NO_BASKETS, 0, 0, 0

    def _count(self, first: int, stop: int, sign: int) -> None:
        gains, losses = gains_and_losses(part(self._held, first, stop))
        self.gross_utility += sign * gains
        self.losses += sign * losses

    def _make_room(self, count: int, lines: int) -> None:
        """Move to new arrays with an eighth to spare, so that each line is copied only so often."""
        window = self.baskets
        count += len(self) * 9 // 8
        lines += int(window.starts[-1] - window.starts[0]) * 9 // 8
        self._held = Baskets(
            np.zeros(count + 1, np.int64), np.empty(lines, np.int32), np.empty(lines, np.int64)
        )
        _append(self._held, 0, window)
        self._first, self._stop = 0, len(self)


def gains_and_losses(baskets: Baskets) -> tuple[int, int]:
    """The sums of the positive and of the negative totals, however large."""
    sums = _sum_halves(baskets.utilities, baskets.starts[0], baskets.starts[-1])
    high_gains, low_gains, high_losses, low_losses = map(int, sums)
    return (high_gains << 32) + low_gains, (high_losses << 32) + low_losses


@lean_kernel
def _sum_halves(utilities: Ints, first: int, stop: int) -> tuple[int, int, int, int]:
    high_gains = low_gains = high_losses = low_losses = 0
    lines = utilities[first:stop]
    for line in range(len(lines)):
        gain, loss = max(lines[line], 0), max(-lines[line], 0)
        high_gains += gain >> 32
        low_gains += gain & 0xFFFFFFFF
        high_losses += loss >> 32
        low_losses += loss & 0xFFFFFFFF
    return high_gains, low_gains, high_losses, low_losses


@lean_kernel
def _append(held: Baskets, count: int, more: Baskets) -> None:
    first, stop, end = more.starts[0], more.starts[-1], held.starts[count]
    for basket in range(1, len(more.starts)):
        held.starts[count + basket] = end + more.starts[basket] - first
    items, utilities = more.items[first:stop], more.utilities[first:stop]
    new_items, new_utilities = held.items[end:], held.utilities[end:]
    for line in range(len(items)):
        new_items[line] = items[line]
        new_utilities[line] = utilities[line]
