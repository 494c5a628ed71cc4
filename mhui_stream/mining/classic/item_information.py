"""MHUI's item information (thesis 3.2.1): where in the window each item is, as TID lists or bit vectors.

A TID is a transaction's place in the window, from 0. An item's number is its index in `codes`.
"""

from typing import Protocol

import numpy as np

from mhui_stream.arrays import Codes, Ints, Words
from mhui_stream.compiled import inline, kernel, lean_kernel
from mhui_stream.mining.bits import lowest_bit
from mhui_stream.mining.classic.budget import Budget
from mhui_stream.mining.classic.levels import shared_length
from mhui_stream.mining.classic.pairs import NO_KEYS, HeadedPairs, walk_pairs
from mhui_stream.mining.interface import Baskets
from mhui_stream.mining.vertical import TidLists, bit_vectors, tid_lists
from mhui_stream.mining.window import NO_BASKETS


class ItemInformation(Protocol):
    """`gross` is the window's transaction utility table."""

    @property
    def codes(self) -> Codes:
        """The window's items, ascending."""

    def cells(self, items: int, baskets: int) -> int:
        """The room that it would take beyond the window's own, in the terms of `MAX_CELLS`."""

    def slide(self, leaving: int, kept: int, entering: TidLists, size: int) -> None:
        """Drop the oldest `leaving` transactions. After the `kept` ones come `entering`, up to `size`."""

    def weigh(self, level: Codes, gross: Ints, budget: Budget) -> tuple[Ints, Ints]:
        """Join the items of each itemset, for its TWU and its support."""

    def pairs(
        self, heads: Ints, twu: Ints, baskets: Baskets, gross: Ints, minimum: int, budget: Budget
    ) -> HeadedPairs:
        """The high-TWU pairs that these item numbers head, given each item's own `twu`."""


class TidListing:
    """A sorted list of TIDs for each item."""

    def __init__(self) -> None:
        self.lists = tid_lists(NO_BASKETS)

    @property
    def codes(self) -> Codes:
        return self.lists.codes

    def cells(self, items: int, baskets: int) -> int:
        return 0

    def slide(self, leaving: int, kept: int, entering: TidLists, size: int) -> None:
        self.lists = TidLists(*_slide_lists(self.lists, leaving, kept, entering))

    def weigh(self, level: Codes, gross: Ints, budget: Budget) -> tuple[Ints, Ints]:
        twu, support = np.zeros((2, len(level)), np.int64)
        _join_lists(self.lists, _numbers(self.codes, level), gross, twu, support, budget.steps)
        budget.check()
        return twu, support

    def pairs(
        self, heads: Ints, twu: Ints, baskets: Baskets, gross: Ints, minimum: int, budget: Budget
    ) -> HeadedPairs:
        return walk_pairs(self.lists, heads, baskets, gross, minimum, budget)


class BitVectors:
    """A bit for each item and transaction."""

    def __init__(self) -> None:
        self.codes = np.empty(0, np.int32)
        self.vectors = np.empty((0, 0), np.uint64)

    def cells(self, items: int, baskets: int) -> int:
        return items * (baskets // 64 + 1)

    def slide(self, leaving: int, kept: int, entering: TidLists, size: int) -> None:
        codes = np.union1d(self.codes, entering.codes)
        vectors = np.zeros((len(codes), (size + 63) // 64), np.uint64)
        _shift_into(vectors, _numbers(codes, self.codes), self.vectors, -leaving)
        _shift_into(vectors, _numbers(codes, entering.codes), bit_vectors(entering, size - kept), kept)
        present = vectors.any(axis=1)
        self.codes, self.vectors = (codes, vectors) if present.all() else (codes[present], vectors[present])

    def weigh(self, level: Codes, gross: Ints, budget: Budget) -> tuple[Ints, Ints]:
        return self._weigh(_numbers(self.codes, level), gross, budget)

    def pairs(
        self, heads: Ints, twu: Ints, baskets: Baskets, gross: Ints, minimum: int, budget: Budget
    ) -> HeadedPairs:
        # Partners a little under the threshold are tried too, or its every dip would call for a new try.
        partners = np.flatnonzero(twu > minimum // 2).astype(np.int32)
        strongest_other = np.full(len(heads), minimum // 2)
        keys, sums, found = [NO_KEYS], [NO_KEYS], 0
        for index, head in enumerate(heads):
            others = partners[partners > head]
            joined, _ = self._weigh(np.column_stack((np.full_like(others, head), others)), gross, budget)
            high = joined >= minimum
            keys.append(np.int64(self.codes[head]) << 32 | self.codes[others[high]])
            sums.append(joined[high])
            strongest_other[index] = joined[~high].max(initial=minimum // 2)
            found += len(sums[-1])
            budget.check(len(partners), cells=2 * found)
        return HeadedPairs(np.concatenate(keys), np.concatenate(sums), strongest_other)

    def _weigh(self, numbers: Codes, gross: Ints, budget: Budget) -> tuple[Ints, Ints]:
        twu, support = np.zeros((2, len(numbers)), np.int64)
        _join_vectors(self.vectors, numbers, gross, twu, support, budget.steps)
        budget.check()
        return twu, support


def _numbers(codes: Codes, wanted: Codes) -> Codes:
    numbers = np.empty(codes.max(initial=0) + 1, np.int32)
    numbers[codes] = np.arange(len(codes))
    return numbers.take(wanted)


@kernel
def _slide_lists(old: TidLists, leaving: int, kept: int, new: TidLists) -> tuple[Codes, Ints, Codes, Ints]:
    """Take `leaving` from every TID, drop those that fall below 0, and append the new ones."""
    codes = np.empty(len(old.codes) + len(new.codes), np.int32)
    starts = np.zeros(len(codes) + 1, np.int64)
    tids = np.empty(len(old.baskets) + len(new.baskets), np.int32)
    in_old = in_new = count = end = 0
    while in_old < len(old.codes) or in_new < len(new.codes):
        is_old = in_new == len(new.codes) or (
            in_old < len(old.codes) and old.codes[in_old] <= new.codes[in_new]
        )
        codes[count] = old.codes[in_old] if is_old else new.codes[in_new]
        if is_old:
            for tid in old.baskets[old.starts[in_old] : old.starts[in_old + 1]]:
                tids[end] = tid - leaving
                end += tid >= leaving
            in_old += 1
        if in_new < len(new.codes) and new.codes[in_new] == codes[count]:
            for tid in new.baskets[new.starts[in_new] : new.starts[in_new + 1]]:
                tids[end] = kept + tid
                end += 1
            in_new += 1
        if end > starts[count]:
            count += 1
            starts[count] = end
    return codes[:count], starts[: count + 1], tids[:end], np.empty(0, np.int64)  # MHUI keeps no utilities


@inline
def _kept_prefix(level: Codes, row: int) -> int:
    """How many leading items an itemset has in common with the one before it."""
    return shared_length(level, row - 1, level, row) if row else 0


@kernel
def _join_lists(lists: TidLists, level: Codes, gross: Ints, twu: Ints, support: Ints, steps: Ints) -> None:
    """Keeps the joined list of each prefix of the itemset in hand, for the next itemsets that share it."""
    last, depth = level.shape[1] - 1, 0
    # How many leading items of the prefix each transaction holds. All 2^k subsets of a candidate were
    # candidates too, so k is small.
    matched = np.zeros(len(gross), np.int8)
    joined, ends = np.empty(len(lists.baskets) + 1, np.uint32), np.zeros(last + 1, np.int64)
    for row in range(len(level)):
        kept = min(_kept_prefix(level, row), depth)
        for tid in joined[ends[kept] : ends[depth]]:
            matched[tid] = kept
        for depth in range(kept, last + 1):
            item, end, total = level[row, depth], ends[depth], 0
            tids = lists.baskets[lists.starts[item] : lists.starts[item + 1]]
            for at in range(len(tids)):
                joined[np.uint64(end)] = tids[at]
                end += matched[np.uint32(tids[at])] == depth
            steps[0] -= len(tids) + 8
            if depth < last:
                ends[depth + 1] = end
                for tid in joined[ends[depth] : end]:
                    matched[tid] = depth + 1
            else:
                for tid in joined[ends[depth] : end]:
                    total += gross[tid]
                twu[row], support[row] = total, end - ends[depth]
        if steps[0] < 0:
            return


@lean_kernel
def _shift_into(vectors: Words, numbers: Codes, source: Words, shift: int) -> None:
    """Set, in the rows `numbers`, the bits of `source` moved up by `shift`, which may be negative."""
    words, bits = shift >> 6, np.uint64(shift & 63)
    for row, number in enumerate(numbers):
        for word in range(max(words, 0), min(words + source.shape[1], vectors.shape[1])):
            vectors[number, word] |= source[row, word - words] << bits
        for word in range(
            max(words + 1, 0), min(words + 1 + source.shape[1], vectors.shape[1]) if bits else 0
        ):
            vectors[number, word] |= source[row, word - words - 1] >> (np.uint64(64) - bits)


@kernel
def _join_vectors(vectors: Words, level: Codes, gross: Ints, twu: Ints, support: Ints, steps: Ints) -> None:
    """Itemsets that differ in their last item share the AND of the rest."""
    prefix = np.empty(vectors.shape[1], np.uint64)
    for row in range(len(level)):
        if row == 0 or _kept_prefix(level, row) < level.shape[1] - 1:
            prefix[:] = ~np.uint64(0)
            for item in level[row, :-1]:
                for word in range(len(prefix)):
                    prefix[word] &= vectors[item, word]
            steps[0] -= len(prefix) * level.shape[1] // 4
        vector, total, count = vectors[level[row, -1]], 0, 0
        for word in range(len(prefix)):
            held = prefix[word] & vector[word]
            while held:
                total, count = total + gross[64 * word + lowest_bit(held)], count + 1
                held &= held - np.uint64(1)
        twu[row], support[row] = total, count
        steps[0] -= len(prefix) + 2 * count + 8
        if steps[0] < 0:
            return
