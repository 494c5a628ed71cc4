"""Measures given itemsets, of any length, in one window."""

from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Codes, Ints
from mhui_stream.compiled import inline, kernel, lean_kernel
from mhui_stream.mining.bundles.chance import (
    evidence_for,
    evidence_needed,
    excess_of,
    expected_of_pair,
    expected_with_rest,
)
from mhui_stream.mining.bundles.counts import OUTSIDE, Counts, basket_lines
from mhui_stream.mining.bundles.index import Index, length_of, line_of
from mhui_stream.mining.bundles.meetings import fetch_ahead
from mhui_stream.mining.figures import TOTALS, with_amount
from mhui_stream.mining.structured import Element, Elements, structured

MEASURES = structured(
    **dict.fromkeys(TOTALS.names or (), np.int64),
    customers=np.int64,
    last_customer=np.uint64,
    expected=np.float64,  # for a longer itemset, the largest over the ways to take one item from it
    evidence=np.float64,  # and the least
    needed=np.float64,
    excess=np.float64,
)


class Measured(NamedTuple):
    """Itemsets, a row for each. The last two have a cell for each item."""

    itemsets: Codes
    measures: Elements
    split: Ints
    holding_rest: Ints
    """The transactions that sold all the other items."""


class Marks(NamedTuple):
    """What an itemset of three or more has in each transaction. All zeros between itemsets."""

    held: Codes
    places: Codes
    """The sum of the held items' places in the itemset, which tells the one that is missing."""
    rest_by_class: Codes


def measure_itemsets(index: Index, counts: Counts, itemsets: Codes) -> Measured:
    split, holding_rest = np.zeros((2, *itemsets.shape), np.int64)
    measured = Measured(itemsets, np.zeros(len(itemsets), MEASURES), split, holding_rest)
    _measure_all(index, counts, measured)
    return measured


@kernel
def new_marks(counts: Counts, length: int) -> Marks:
    size = len(counts.parts) if length > 2 else 0
    rest_by_class = np.zeros((length, len(counts.classes)), np.int32)
    return Marks(np.zeros(size, np.int32), np.zeros(size, np.int32), rest_by_class)


@kernel
def _measure_all(index: Index, counts: Counts, measured: Measured) -> None:
    marks = new_marks(counts, measured.itemsets.shape[1])
    for row, itemset in enumerate(measured.itemsets):
        length = length_of(itemset)
        measure_one(index, counts, itemset[:length], marks, measured.measures[row], measured.split[row])
        for place in range(length):
            for transactions in marks.rest_by_class[place]:
                measured.holding_rest[row, place] += transactions


@lean_kernel
def measure_one(index: Index, counts: Counts, itemset: Codes, marks: Marks, own: Element, split: Ints) -> int:
    """Fill in `own`, `split` and `marks.rest_by_class`. Returns the steps taken."""
    own.utility = own.support = own.holding_any = own.positive = own.largest = 0
    own.customers = own.last_customer = marks.rest_by_class[:] = split[:] = 0
    steps = 0
    if len(itemset) == 2:
        _total_pair(index, counts, itemset, marks, own, split)
    else:
        steps = _total_longer(index, counts, itemset, marks, own, split)
    _weigh(counts, itemset, marks, own)
    return steps


@inline
def _total_pair(index: Index, counts: Counts, pair: Codes, marks: Marks, own: Element, split: Ints) -> None:
    """Each item is the other's rest, which is counted already. So only the rarer's baskets are read."""
    last = _place_of_rarest(counts, pair)
    for turn in range(index.firsts[pair[last]], index.firsts[pair[last] + 1]):
        fetch_ahead(index, counts, turn)
        basket = index.holders[turn]
        if counts.parts[basket] != OUTSIDE and line_of(index, basket, pair[1 - last]) >= 0:
            _take_basket(index, basket, pair, own, split)
    for place in range(2):
        for size_class, holding in enumerate(counts.by_class[pair[1 - place]]):
            marks.rest_by_class[place, size_class] = holding
            own.holding_any += holding
    own.holding_any -= own.support


@inline
def _total_longer(
    index: Index, counts: Counts, itemset: Codes, marks: Marks, own: Element, split: Ints
) -> int:
    length, steps = len(itemset), 0
    for place, item in enumerate(itemset):
        for basket in index.holders[index.firsts[item] : index.firsts[item + 1]]:
            if counts.parts[basket] != OUTSIDE:
                own.holding_any += int(marks.held[basket] == 0)
                marks.held[basket] += 1
                marks.places[basket] += place
                steps += 2
    for item in itemset:
        for basket in index.holders[index.firsts[item] : index.firsts[item + 1]]:
            held, size_class = marks.held[basket], counts.size_classes[basket]
            if held == length:
                _take_basket(index, basket, itemset, own, split)
                for place in range(length):
                    marks.rest_by_class[place, size_class] += 1
            elif held == length - 1:
                missing = length * (length - 1) // 2 - marks.places[basket]
                marks.rest_by_class[missing, size_class] += 1
            marks.held[basket] = marks.places[basket] = 0
    return steps


@inline
def _take_basket(index: Index, basket: int, itemset: Codes, own: Element, split: Ints) -> None:
    """Add a basket that holds the whole itemset. One customer's must come in a row."""
    amount, customer = 0, index.customers[basket]
    for place, item in enumerate(itemset):
        share = index.amounts[line_of(index, basket, item)]
        amount += share
        split[place] += share
    own.support += 1
    own.utility, own.positive, own.largest = with_amount(own.utility, own.positive, own.largest, amount)
    own.customers += int(customer == 0 or customer != own.last_customer)
    own.last_customer = customer


@inline
def _place_of_rarest(counts: Counts, itemset: Codes) -> int:
    rarest = 0
    for place in range(len(itemset)):
        if counts.baskets[itemset[place]] < counts.baskets[itemset[rarest]]:
            rarest = place
    return rarest


@inline
def _weigh(counts: Counts, itemset: Codes, marks: Marks, own: Element) -> None:
    """Test each item against the rest, so that no best-seller can ride along with a real bundle."""
    supports, own.expected, own.evidence = 1.0, 0.0, np.inf
    for place, item in enumerate(itemset):
        if len(itemset) == 2:
            expected = expected_of_pair(counts, counts, itemset[0], itemset[1])
        else:
            expected = expected_with_rest(counts, marks.rest_by_class[place], item)
        rest = 0
        for baskets in marks.rest_by_class[place, 1:]:
            rest += baskets
        evidence = evidence_for(own.support, own.customers, min(rest, counts.baskets[item]), expected)
        own.expected, own.evidence = max(own.expected, expected), min(own.evidence, evidence)
        supports *= max(counts.baskets[item], 1)
    own.needed = evidence_needed(max(basket_lines(counts), 1), len(itemset), supports)
    own.excess = excess_of(own.utility, own.largest, own.support, own.expected) if own.support else 0.0


@kernel
def lines_of(index: Index, counts: Counts, itemset: Codes) -> Ints:
    """The itemset's lines in the window's baskets that hold it all."""
    length = length_of(itemset)
    last = _place_of_rarest(counts, itemset[:length])
    rarest = itemset[last]
    lines, size = np.empty((index.firsts[rarest + 1] - index.firsts[rarest]) * length, np.int64), 0
    for turn in range(index.firsts[rarest], index.firsts[rarest + 1]):
        fetch_ahead(index, counts, turn)
        basket, place = index.holders[turn], 0
        holds_all = counts.parts[basket] != OUTSIDE
        while holds_all and place < length:  # the rarest comes last, since it rules no basket out
            lines[size + place] = line = line_of(index, basket, itemset[(last + 1 + place) % length])
            holds_all, place = line >= 0, place + 1
        size += length if holds_all else 0
    return lines[:size]
