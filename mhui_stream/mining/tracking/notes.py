"""How a replay hands over many slides' results at once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.mining.figures import FIGURES
from mhui_stream.mining.interface import Ranking
from mhui_stream.mining.ordering import Candidates, take
from mhui_stream.mining.ranking import describe
from mhui_stream.mining.records import Records
from mhui_stream.mining.tracking.watchlist import Watchlist

_NOTED_ROWS = 1 << 15


class Notes(NamedTuple):
    """The results of the slides that are to be answered, one after another."""

    answers: Ints
    """A row for each: its slide, whether it is unchanged, and where its `rows` end."""
    rows: Ints
    figures: Records


def new_notes(watchlist: Watchlist, slides: int) -> Notes:
    """Room for one result of any size, and for a bounded number of further rows."""
    room = len(watchlist.order) + min(len(watchlist.order) * slides, _NOTED_ROWS)
    return Notes(np.empty((slides, 3), np.int64), np.empty(room, np.int64), np.empty(room, FIGURES))


def read_notes(
    notes: Notes, count: int, watchlist: Watchlist, average: bool, details: bool
) -> Iterator[tuple[int, bool, Ranking]]:
    """Each answer's slide, whether it is unchanged, and its ranking: a slice of one made for them all."""
    answers = notes.answers[:count].tolist()
    figures = notes.figures[: answers[-1][2] if answers else 0]
    starts, codes, _, _ = take(watchlist.itemsets, notes.rows[: len(figures)])
    found = Candidates(starts, codes, figures["utility"].copy(), figures["support"].copy())
    _, _, value, shown = describe(found, figures if details else None, average)
    first = 0
    for slide, unchanged, stop in answers:
        rows, start = slice(first, stop), starts[first]
        itemsets = starts[first : stop + 1] - start, codes[start : starts[stop]]
        own = {name: column[rows] for name, column in shown.items()}
        yield slide, bool(unchanged), Ranking(*itemsets, value[rows], own)
        first = stop
