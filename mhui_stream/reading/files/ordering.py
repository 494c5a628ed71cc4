"""A stable sort by time that needs little memory when the input is nearly in order."""

import itertools
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from mhui_stream.arrays import Ints
from mhui_stream.batch import Batch
from mhui_stream.errors import InputError

HELD_BYTES = 128 * 2**20
"""How much waits in memory; the rest waits in a temporary file."""
NEVER = 2**63 - 1

Piece = TypeVar("Piece")


def with_horizons(pieces: Iterable[tuple[Piece, int, int]]) -> Iterator[tuple[Piece, int]]:
    """Take in all the pieces, each with its earliest time and its size in bytes.

    Then give them back in order, each with the earliest time in any later piece (`NEVER` for the last).
    """
    held: list[Piece] = []
    earliest, size = [], 0
    with tempfile.SpooledTemporaryFile(max_size=1) as overflow:  # nameless, and made at its first write
        for piece, time, piece_size in pieces:
            earliest.append(time)
            size += piece_size
            if size <= HELD_BYTES:
                held.append(piece)
                continue
            try:
                pickle.dump(piece, overflow, pickle.HIGHEST_PROTOCOL)
            except OSError as error:
                folder = tempfile.gettempdir()
                raise InputError(f"{folder}: {error.strerror}; set TMPDIR to a folder with room") from None
        overflow.seek(0)
        held.reverse()
        horizons = list(itertools.accumulate(reversed([*earliest, NEVER][1:]), min))
        for horizon in reversed(horizons):
            yield held.pop() if held else pickle.load(overflow), horizon


class Timed(Protocol):
    """Rows that have times."""

    @property
    def times(self) -> Ints: ...

    def take(self, rows: Ints) -> Self: ...


Rows = TypeVar("Rows", bound=Timed)


def by_time(
    runs: Iterable[Rows], join: Callable[[list[Rows]], Rows], size: Callable[[Rows], int]
) -> Iterator[Rows]:
    """The rows of all the runs, sorted stably by time."""
    waiting: list[tuple[Rows, int]] = []  # sorted runs, and how much of each has gone
    pieces = ((_sorted(run), int(run.times.min()), size(run)) for run in runs if len(run.times))
    for piece, horizon in with_horizons(pieces):
        waiting.append((piece, 0))
        stops = [int(run.times.searchsorted(horizon, "right")) for run, _ in waiting]
        due = [
            run if stop - gone == len(run.times) else run.take(np.arange(gone, stop))
            for (run, gone), stop in zip(waiting, stops, strict=True)
            if stop > gone
        ]
        waiting = [
            (run, stop) for (run, _), stop in zip(waiting, stops, strict=True) if stop < len(run.times)
        ]
        if due:
            yield due[0] if len(due) == 1 else _sorted(join(due))


def _sorted(run: Rows) -> Rows:
    in_order = (run.times[1:] >= run.times[:-1]).all()
    return run if in_order else run.take(np.argsort(run.times, kind="stable"))


def batch_size(batch: Batch) -> int:
    return 20 * len(batch.items) + 48 * len(batch) + 64 * (len(batch.names) + len(batch.key_names))


@dataclass
class TimedList(Generic[Piece]):
    """Any objects, to be sorted by their times."""

    times: Ints
    objects: list[Piece]

    def take(self, rows: Ints) -> "TimedList[Piece]":
        return TimedList(self.times[rows], [self.objects[row] for row in rows.tolist()])

    @staticmethod
    def join(lists: "list[TimedList[Piece]]") -> "TimedList[Piece]":
        times: NDArray[np.int64] = np.concatenate([one.times for one in lists])
        return TimedList(times, [entry for one in lists for entry in one.objects])
