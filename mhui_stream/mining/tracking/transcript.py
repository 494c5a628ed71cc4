"""How `follow` hands over many slides' results at once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.mining.figures import TOTALS
from mhui_stream.mining.interface import Ranking
from mhui_stream.mining.ordering import Candidates, take
from mhui_stream.mining.ranking import describe
from mhui_stream.mining.structured import Elements, structured
from mhui_stream.mining.tracking.watchlist import Watchlist

_MOST_ROWS = 1 << 15
_ANSWER = structured(slide=np.int64, is_unchanged=np.bool_, rows_end=np.int64)


class Transcript(NamedTuple):
    """The results of the slides that are to be answered, one after another."""

    answers: Elements
    rows: Ints
    """Of the watchlist."""
    totals: Elements


def new_transcript(watchlist: Watchlist, slides: int) -> Transcript:
    """Room for one result of any size, and for a bounded number of further rows."""
    room = len(watchlist.order) + min(len(watchlist.order) * slides, _MOST_ROWS)
    return Transcript(np.empty(slides, _ANSWER), np.empty(room, np.int64), np.empty(room, TOTALS))


def read_transcript(
    transcript: Transcript, count: int, watchlist: Watchlist, average: bool, details: bool
) -> Iterator[tuple[int, bool, Ranking]]:
    """Each answer's slide, whether it is unchanged, and its ranking: a slice of one made for them all."""
    answers = transcript.answers[:count]
    totals = transcript.totals[: answers["rows_end"][-1] if count else 0]
    starts, codes, _, _ = take(watchlist.itemsets, transcript.rows[: len(totals)])
    found = Candidates(starts, codes, totals["utility"].copy(), totals["support"].copy())
    _, _, value, shown = describe(found, totals if details else None, average)
    first, columns = 0, list(shown.items())
    for slide, unchanged, stop in answers.tolist():
        rows, start = slice(first, stop), starts[first]
        itemsets = starts[first : stop + 1] - start, codes[start : starts[stop]]
        own = {name: column[rows] for name, column in columns}
        yield slide, unchanged, Ranking(*itemsets, value[rows], own)
        first = stop
