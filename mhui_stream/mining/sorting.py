"""A sort and a search that kernels can use without allocating."""

import numpy as np

from mhui_stream.arrays import Codes, Ints
from mhui_stream.compiled import inline, lean_kernel

_FEW_KEYS = 48
"""Up to this many, a key's place is found by counting smaller ones, which needs no branches."""


@lean_kernel
def sort_pairs(keys: Codes | Ints, values: Ints, count: int) -> None:
    """Sort the first `count` pairs by key, and then by value. A Shell sort needs no memory."""
    gap = count
    while gap > 1:
        gap = gap * 4 // 11 | 1 if gap > 12 else 1
        for end in range(gap, count):
            key, value, place = keys[end], values[end], end
            while place >= gap and (
                keys[place - gap] > key or (keys[place - gap] == key and values[place - gap] > value)
            ):
                keys[place], values[place] = keys[place - gap], values[place - gap]
                place -= gap
            keys[place], values[place] = key, value


@inline
def find_places(keys: Ints, count: int, places: Ints) -> None:
    """Give each of the first `count` keys, which are distinct, its place among them. Spoils the keys."""
    if count <= _FEW_KEYS:
        for index in range(0, count, 2):  # two at a time halves the loops; `keys` has room for one more
            key, next_key, place, next_place = keys[np.uint64(index)], keys[np.uint64(index + 1)], 0, 0
            for other in range(count):
                place += int(keys[other] < key)
                next_place += int(keys[other] < next_key)
            places[np.uint64(index)], places[np.uint64(index + 1)] = place, next_place
        return
    for index in range(count):
        places[index] = index
    sort_pairs(keys, places, count)
    for place in range(count):
        keys[place] = places[place]
    for place in range(count):
        places[keys[place]] = place


@inline
def find(values: Codes | Ints, low: int, high: int, value: int) -> int:
    """Where `value` is in the ascending `values[low:high]`, or -1."""
    stop = high
    while low < high:
        middle = (low + high) // 2
        if values[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low if low < stop and values[low] == value else -1
