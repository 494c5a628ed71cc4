"""A window seen by item: the thesis's TID lists and bit vectors."""

from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Codes, Ints, Words
from mhui_stream.mining.interface import Baskets


class TidLists(NamedTuple):
    """For each item, the baskets that hold it."""

    codes: Codes
    """The distinct items, ascending. An item's number is its index here."""
    starts: Ints
    """Item number `i` has the entries from `starts[i]` up to `starts[i + 1]`."""
    baskets: Codes
    """Ascending, and counted from the first basket given."""
    utilities: Ints


def tid_lists(baskets: Baskets) -> TidLists:
    lines = slice(baskets.starts[0], baskets.starts[-1])
    owners = np.repeat(np.arange(len(baskets.starts) - 1, dtype=np.int32), np.diff(baskets.starts))
    keys = np.sort(baskets.items[lines].astype(np.int64) << 32 | np.arange(len(owners)))
    codes, order = (keys >> 32).astype(np.int32), keys & 0xFFFFFFFF
    firsts = np.flatnonzero(np.diff(codes, prepend=-1))
    return TidLists(
        codes[firsts], np.append(firsts, len(codes)), owners[order], baskets.utilities[lines][order]
    )


def bit_vectors(lists: TidLists, baskets: int) -> Words:
    """A row for each item number, in which bit `b % 64` of word `b // 64` says whether basket `b` has it."""
    vectors = np.zeros((len(lists.codes), (baskets + 63) // 64), np.uint64)
    numbers = np.repeat(np.arange(len(lists.codes)), np.diff(lists.starts))
    np.bitwise_or.at(
        vectors, (numbers, lists.baskets >> 6), np.uint64(1) << (lists.baskets & 63).astype(np.uint64)
    )
    return vectors
