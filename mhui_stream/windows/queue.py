"""Turns one source's rows into the first-in, first-out slides that a miner takes."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.compiled import kernel
from mhui_stream.windows.rows import AFTER_ALL, LATE, Rows

_NO_ROWS = np.empty(0, np.int64)


class SlidePlan(NamedTuple):
    """A run of windows that one miner can slide through. The first four have a cell for each window."""

    entering: Ints
    leaving: Ints
    transactions: Ints
    late: Ints
    passing: Ints
    """The rows that are held at first and those that enter, in the order that they leave."""
    arriving: Ints
    """The rows that enter, in order."""
    held: Ints
    """The rows of the last window."""
    waiting: Ints


class RowQueue:
    """The rows that a source's miner holds, in the order that they leave, and those still to enter."""

    def __init__(self) -> None:
        self._held = self._waiting = _NO_ROWS
        self.incoming: list[Ints] = []
        """New rows, which join the waiting ones when next they are needed."""

    def copy(self) -> "RowQueue":
        twin = RowQueue()
        twin._held, twin._waiting, twin.incoming = self._held, self._waiting, self.incoming.copy()
        return twin

    def plan(self, rows: Rows, windows: range) -> SlidePlan | None:
        """Plan as many of `windows` as keep the queue's order, up to the first empty one.

        A late row or a correction leaves out of turn. None means that one does in the first window.
        """
        self._settle(rows)
        plan = SlidePlan(*_plan(rows, self._held, self._waiting, windows.start, windows.step, len(windows)))
        return plan if len(plan.entering) else None

    def restart(self, rows: Rows, window: int) -> None:
        """Line up all the rows of `window` to enter a new miner, in the order that they leave."""
        self._settle(rows)
        entered = bisect_right(self._waiting.data, window, key=rows.enters.data.__getitem__)
        shown = np.concatenate((self._held[self._held >= 0], self._waiting[:entered]))
        shown = shown[rows.leaves[shown].argsort(kind="stable")]
        self._held, self._waiting = _NO_ROWS, np.concatenate((shown, self._waiting[entered:]))

    def follow(self, plan: SlidePlan) -> None:
        self._held, self._waiting = plan.held, plan.waiting

    def next_entry(self, rows: Rows) -> int:
        """The first window that a waiting row enters."""
        return int(rows.enters[self._waiting[0]]) if len(self._waiting) else AFTER_ALL

    def renumber(self, moved: Ints) -> None:
        """Follow the ledger's rows to their new places. A dropped row that the miner holds becomes -1."""
        waiting = moved[np.concatenate((self._waiting, *self.incoming))]
        self._held, self._waiting, self.incoming = moved[self._held], _NO_ROWS, [waiting[waiting >= 0]]

    def _settle(self, rows: Rows) -> None:
        if self.incoming:
            waiting = np.concatenate((self._waiting, *self.incoming))
            self._waiting = waiting[rows.enters[waiting].argsort(kind="stable")]
            self.incoming = []


@kernel
def _plan(
    rows: Rows, held: Ints, waiting: Ints, first: int, step: int, windows: int
) -> tuple[Ints, Ints, Ints, Ints, Ints, Ints, Ints, Ints]:
    entering, leaving = np.zeros(windows, np.int64), np.zeros(windows, np.int64)
    transactions, late = np.zeros(windows, np.int64), np.zeros(windows, np.int64)
    queue = np.empty(len(held) + len(waiting), np.int64)
    in_order = True
    last_to_leave = first
    for index, row in enumerate(held):
        queue[index] = row
        leaves = max(rows.leaves[row], first) if row >= 0 else first
        in_order &= leaves >= last_to_leave
        last_to_leave = leaves

    planned = head = taken = 0
    tail = len(held)
    while in_order and planned < windows:
        window = first + planned * step
        new_tail, new_taken = tail, taken
        while new_taken < len(waiting) and rows.enters[waiting[new_taken]] <= window:
            row = queue[new_tail] = waiting[new_taken]
            new_taken += 1
            if rows.leaves[row] > window:
                in_order &= rows.leaves[row] >= last_to_leave
                last_to_leave = rows.leaves[row]
                late[planned] += (rows.flags[row] & LATE) != 0 and rows.enters[row] == window
                new_tail += 1
        if not in_order:
            break
        entering[planned] = new_tail - tail
        tail, taken = new_tail, new_taken
        while head < tail and (queue[head] < 0 or rows.leaves[queue[head]] <= window):
            head += 1
            leaving[planned] += 1
        transactions[planned] = tail - head
        planned += 1
        if head == tail:
            break
    return (
        entering[:planned],
        leaving[:planned],
        transactions[:planned],
        late[:planned],
        queue[:tail],
        queue[len(held) : tail],
        queue[head:tail],
        waiting[taken:].copy() if 2 * taken > len(waiting) else waiting[taken:],  # a view keeps all of it
    )
