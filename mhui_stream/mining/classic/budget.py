"""The limits that keep a method's time and memory bounded."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import numpy as np

MAX_CELLS = 2**24
"""The most items that a method's candidates may hold between them."""

NO_ROOM = -(2**62)
"""What a kernel sets its steps to when it has reached `MAX_CELLS`."""

Found = TypeVar("Found")


class ExhaustedError(Exception):
    """A method ran out of steps, or of room."""


class Budget:
    """The steps that are left. A kernel counts `steps[0]` down, and gives up once it is negative."""

    def __init__(self, allowance: int) -> None:
        self.allowance = allowance
        self.steps = np.array([allowance], np.int64)

    @property
    def out_of_room(self) -> bool:
        return bool(self.steps[0] <= NO_ROOM)

    def check(self, spent: int = 0, cells: int = 0) -> None:
        """Call after every kernel: what one that gave up returns is not to be used."""
        self.steps[0] = NO_ROOM if cells > MAX_CELLS else self.steps[0] - spent
        if self.steps[0] < 0:
            raise ExhaustedError


def unlimited() -> Budget:
    """For work on single items, which is in proportion to the window and so is always done."""
    return Budget(2**62)


def as_deep_as_possible(
    attempt: Callable[[int, Budget], Found], longest: int, budget: Budget
) -> tuple[Found, int | None]:
    """Search to length `longest`, or else say how far a second budget got, one length after another."""
    if longest == 1:
        return attempt(1, unlimited()), None
    with suppress(ExhaustedError):
        budget.check()
        return attempt(longest, budget), None
    found, length, second = attempt(1, unlimited()), 1, Budget(budget.allowance)
    with suppress(ExhaustedError):
        while length < longest:
            found = attempt(length + 1, second)
            length += 1
    return found, length if length < longest else None
