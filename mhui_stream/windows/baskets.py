"""From a transaction's lines to its basket: each item once, and whether it was sold."""

from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Bools, Codes, Floats, Ints
from mhui_stream.compiled import inline, kernel

NO_QUANTITIES = np.empty(0, np.float64)


class ItemTotals(NamedTuple):
    """Transactions with one line for each of their items."""

    starts: Ints
    items: Codes
    amounts: Ints
    contrary: Bools
    """As in `Rows`; empty if it would be false throughout."""


@inline
def millionths(quantity: float) -> int:
    """A quantity as an integer, so that sums are exact: 0.1 + 0.2 - 0.3 is no sale."""
    return int(np.rint(min(max(quantity, -1e8), 1e8) * 1e6))


def add_up(
    starts: Ints, items: Codes, amounts: Ints, quantities: Floats, codes: Codes, into: tuple[Codes, Ints]
) -> ItemTotals:
    """Add up each transaction's lines of one item, `into` the cells for items and amounts.

    `items` are indexes into `codes`. `quantities` may be empty.
    """
    starts, contrary = _add_up(starts, items, amounts, quantities, codes, *into)
    return ItemTotals(starts, into[0][: starts[-1]], into[1][: starts[-1]], contrary)


@kernel
def _add_up(
    starts: Ints,
    items: Codes,
    amounts: Ints,
    quantities: Floats,
    codes: Codes,
    new_items: Codes,
    totals: Ints,
) -> tuple[Ints, Bools]:
    new_starts = np.zeros_like(starts)
    pieces, counted = np.zeros(len(quantities), np.int64), np.zeros(len(quantities), np.bool_)
    place_of = np.full(len(codes), -1)
    end = 0
    for transaction in range(len(starts) - 1):
        start = end
        for line in range(starts[transaction], starts[transaction + 1]):
            item = items[line]
            place = place_of[item]
            if place < start:
                place = place_of[item] = end
                new_items[place], totals[place] = codes[item], 0
                end += 1
            totals[place] += amounts[line]
            if len(quantities):
                unknown = np.isnan(quantities[line])
                pieces[place] += millionths(
                    (-1.0 if amounts[line] < 0 else 1.0) if unknown else quantities[line]
                )
                counted[place] |= not unknown
        new_starts[transaction + 1] = end

    contrary, any_contrary = counted[:end], False
    for place in range(len(contrary)):
        contrary[place] = counted[place] and (pieces[place] > 0) == (totals[place] < 0)
        any_contrary |= contrary[place]
    return new_starts, contrary[: end if any_contrary else 0]


@kernel
def as_mined(totals: ItemTotals, chosen: Ints, excluded: Bools, weights: Ints) -> tuple[Ints, Codes, Ints]:
    """The `chosen` transactions less their excluded items, with weights for amounts if there are any."""
    most = 0
    for row in chosen:
        most += totals.starts[row + 1] - totals.starts[row]
    starts = np.empty(len(chosen) + 1, np.int64)
    items = np.empty(most, np.int32)
    utilities = np.empty(most, np.int64)
    starts[0] = end = 0
    for index, row in enumerate(chosen):
        for line in range(totals.starts[row], totals.starts[row + 1]):
            item = totals.items[line]
            if not excluded[item]:
                items[end] = item
                utilities[end] = weights[item] if len(weights) else totals.amounts[line]
                end += 1
        starts[index + 1] = end
    return starts, items[:end], utilities[:end]


@kernel
def sold_lines(totals: ItemTotals, chosen: Ints, excluded: Bools) -> Bools:
    """For each line that `as_mined` gives, whether its item was sold."""
    most = 0
    for row in chosen:
        most += totals.starts[row + 1] - totals.starts[row]
    sold, end = np.empty(most, np.bool_), 0
    for row in chosen:
        for line in range(totals.starts[row], totals.starts[row + 1]):
            if not excluded[totals.items[line]]:
                is_contrary = len(totals.contrary) > 0 and totals.contrary[line]
                sold[end] = (totals.amounts[line] >= 0) != is_contrary
                end += 1
    return sold[:end]
