"""Itemsets as columns, and a result's order: value descending, then fewer items, then names."""

import threading
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Codes, Ints
from mhui_stream.compiled import inline, lean_kernel
from mhui_stream.mining.bits import prefetch
from mhui_stream.mining.threads import run_all, split


class Candidates(NamedTuple):
    """Distinct itemsets with their exact figures."""

    starts: Ints
    """Itemset `c` has the items from `starts[c]` up to `starts[c + 1]`; the first is 0."""
    items: Codes
    utility: Ints
    """The sum, even where the job's measure is an average."""
    support: Ints


def new_candidates(count: int, items: int) -> Candidates:
    """Room for `count` itemsets with `items` items in all. One large block gets large, cheap pages."""
    block = np.empty(3 * count + 2 + items // 2, np.int64)
    block[2 * count] = 0
    codes = block[3 * count + 1 :].view(np.int32)[:items]
    return Candidates(block[2 * count : 3 * count + 1], codes, block[:count], block[count : 2 * count])


NO_CANDIDATES = new_candidates(0, 0)


class Pile:
    """Collects itemsets, from several threads if need be, and mostly copies each only once."""

    def __init__(self) -> None:
        self._room, self._items, self.count = NO_CANDIDATES, 0, 0
        self._lock = threading.Lock()

    @property
    def itemsets(self) -> Candidates:
        starts, items, utility, support = self._room
        return Candidates(
            starts[: self.count + 1], items[: self._items], utility[: self.count], support[: self.count]
        )

    def add(self, found: Candidates, first: int, stop: int) -> None:
        with self._lock:
            count = self.count + stop - first
            items = self._items + int(found.starts[stop] - found.starts[first])
            if count > len(self._room.utility) or items > len(self._room.items):
                growth = 1 if items < 4096 else 8 if items < 1 << 20 else 2  # untouched pages cost nothing
                held, self._room = (
                    self._room,
                    new_candidates(growth * count + self.count, growth * items + self._items),
                )
                _append(held, 0, self.count, self._room, 0)
            _append(found, first, stop, self._room, self.count)
            self.count, self._items = count, items


def join(parts: Sequence[Candidates]) -> Candidates:
    parts = [part for part in parts if len(part.utility)]
    if len(parts) < 2:
        return parts[0] if parts else NO_CANDIDATES
    count = 0
    joined = new_candidates(sum(len(part.utility) for part in parts), sum(len(part.items) for part in parts))
    for part in parts:
        _append(part, 0, len(part.utility), joined, count)
        count += len(part.utility)
    return joined


def take(found: Candidates, rows: Ints) -> Candidates:
    """The itemsets at `rows`, in that order."""
    parts = split(len(rows), 10 * len(rows))
    ends = list(accumulate((_count_items(found.starts, rows[part]) for part in parts), initial=0))
    taken = new_candidates(len(rows), ends[-1])
    run_all(
        lambda at: _copy_rows(found, rows, ends[at], taken, parts[at].start, parts[at].stop),
        range(len(parts)),
    )
    return taken


def best_first(found: Candidates, rank: Codes, average: bool) -> Ints:
    """The rows of `found` in a result's order. Utilities must be positive, and items in name order."""
    keys = np.empty(len(found.utility), np.int64)
    row_bits = len(keys).bit_length()
    _write_keys(found, rank, average, row_bits, keys)
    keys.sort()
    _settle_ties(found, rank, average, row_bits, keys)
    return keys


@inline
def compare_values(utility: int, length: int, other_utility: int, other_length: int, average: bool) -> int:
    """Positive, zero or negative as the first value is larger, equal or smaller."""
    if not average:
        return utility - other_utility
    # Multiplying the utilities out could overflow; multiplying the remainders cannot.
    whole = utility // length - other_utility // other_length
    return whole if whole else utility % length * other_length - other_utility % other_length * length


@inline
def comes_before(found: Candidates, rank: Codes, average: bool, row: int, other: int) -> bool:
    start, other_start = found.starts[row], found.starts[other]
    length, other_length = found.starts[row + 1] - start, found.starts[other + 1] - other_start
    lead = compare_values(found.utility[row], length, found.utility[other], other_length, average)
    if lead or length != other_length:
        return bool(lead > 0 or (lead == 0 and length < other_length))
    for place in range(length):
        item, other_item = found.items[start + place], found.items[other_start + place]
        if item != other_item:
            return bool(rank[item] < rank[other_item])
    return False


@inline
def sift_down(found: Candidates, rank: Codes, average: bool, heap: Ints, place: int) -> None:
    """Let one row sink to its place in a heap of rows that has the worst itemset on top."""
    row = heap[place]
    while 2 * place + 1 < len(heap):
        child = 2 * place + 1
        if child + 1 < len(heap) and comes_before(found, rank, average, heap[child], heap[child + 1]):
            child += 1
        if not comes_before(found, rank, average, row, heap[child]):
            break
        heap[place], place = heap[child], child
    heap[place] = row


@lean_kernel
def sort_items(starts: Ints, items: Codes, rank: Codes) -> None:
    """Put each itemset's items in name order."""
    for row in range(len(starts) - 1):
        for end in range(starts[row] + 1, starts[row + 1]):
            item, place = items[end], end
            while place > starts[row] and rank[items[place - 1]] > rank[item]:
                items[place] = items[place - 1]
                place -= 1
            items[place] = item


@inline
def _width(number: int) -> int:
    bits = 0
    while number >> bits:
        bits += 1
    return bits


@lean_kernel
def _write_keys(found: Candidates, rank: Codes, average: bool, row_bits: int, keys: Ints) -> None:
    """Pack as much of the order as fits above each row's number: value, length and first names."""
    highest, longest, unit = 0, 0, 1 if average else 10**9
    for row in range(len(keys)):
        while found.utility[row] % unit:  # unused decimals would waste bits
            unit //= 10
        highest = max(highest, found.utility[row])
        longest = max(longest, found.starts[row + 1] - found.starts[row])
    spare = 63 - row_bits - _width(highest // unit)
    length_bits, name_bits = _width(longest), max(1, _width(len(rank)))
    names = min((spare - length_bits) // name_bits, longest)
    for row in range(len(keys)):
        start, length = found.starts[row], found.starts[row + 1] - found.starts[row]
        key = (highest - (found.utility[row] // length if average else found.utility[row])) // unit
        key >>= max(0, -spare)
        if names >= 0 and not average:
            key = key << length_bits | length
            for place in range(names):
                key = key << name_bits | np.int64(rank[found.items[start + min(place, length - 1)]])
        keys[row] = key << row_bits | row


@lean_kernel
def _settle_ties(found: Candidates, rank: Codes, average: bool, row_bits: int, keys: Ints) -> None:
    """Turn sorted keys into rows, and heap-sort each run that its keys did not tell apart."""
    first = 0
    while first < len(keys):
        key, stop = keys[first] >> row_bits, first
        while stop < len(keys) and keys[stop] >> row_bits == key:
            keys[stop] &= (1 << row_bits) - 1
            stop += 1
        run = keys[first:stop]
        for place in range(len(run) // 2 - 1, -1, -1):
            sift_down(found, rank, average, run, place)
        for last in range(len(run) - 1, 0, -1):
            run[0], run[last] = run[last], run[0]
            sift_down(found, rank, average, run[:last], 0)
        first = stop


@lean_kernel
def _append(found: Candidates, first: int, stop: int, held: Candidates, count: int) -> None:
    shift = held.starts[count] - found.starts[first]
    for row in range(first, stop):
        source, place = np.uint64(row), np.uint64(count + row - first)
        held.starts[np.uint64(count + row - first + 1)] = found.starts[np.uint64(row + 1)] + shift
        held.utility[place], held.support[place] = found.utility[source], found.support[source]
    old, new = found.items[found.starts[first] : found.starts[stop]], held.items[held.starts[count] :]
    for place_in_run in range(len(old)):
        new[place_in_run] = old[place_in_run]


@lean_kernel
def _count_items(starts: Ints, rows: Ints) -> int:
    items = 0
    for row in rows:
        items += starts[np.uint64(row + 1)] - starts[np.uint64(row)]
    return items


@lean_kernel
def _copy_rows(found: Candidates, rows: Ints, end: int, taken: Candidates, first: int, stop: int) -> None:
    for index in range(first, stop):
        if index + 24 < stop:
            prefetch(found.starts, rows[index + 24])
            near = rows[index + 12]
            prefetch(found.utility, near)
            prefetch(found.support, near)
            prefetch(found.items, found.starts[near])
            prefetch(found.items, found.starts[near + 1])
        row = np.uint64(rows[index])
        for place in range(found.starts[row], found.starts[np.uint64(rows[index] + 1)]):
            taken.items[np.uint64(end)] = found.items[np.uint64(place)]
            end += 1
        taken.starts[index + 1], taken.utility[index], taken.support[index] = (
            end,
            found.utility[row],
            found.support[row],
        )
