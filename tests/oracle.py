"""What a window's result must be, found by trying every subset of every basket.

Slow on purpose, and it shares no code with the miners.
"""

from collections import defaultdict
from fractions import Fraction
from itertools import combinations
from typing import NamedTuple

CATEGORIES = {"i0": "i5", "i1": "i5", "i2": "i3", "i6": "i7"}
"""For the items of the random streams. Those that are not here are categories of their own."""


class Expected(NamedTuple):
    items: tuple[str, ...]
    value: int
    """The job's measure, in the smallest unit."""
    support: int
    bond: float
    largest_share: float


def mine_window(baskets, conditions, decimals, categories=CATEGORIES):
    """The itemsets of `baskets` (each maps an item to its total, in the smallest unit), best first.

    For weighted support, give each item's weight as its total. `max_itemsets` and `max_work` are ignored.
    """
    excluded = set(map(str, conditions.exclude))
    included = set(map(str, conditions.include))
    baskets = [{item: total for item, total in basket.items() if item not in excluded} for basket in baskets]
    threshold = max(
        written(conditions.min_utility) * 10**decimals,
        written(conditions.min_per_transaction) * 10**decimals * len(baskets),
        written(conditions.min_share) * sum(max(total, 0) for basket in baskets for total in basket.values()),
    )
    found = []
    for items, amounts in amounts_by_itemset(baskets, conditions.max_length).items():
        value = Fraction(sum(amounts), 1 if conditions.measure == "utility" else len(items))
        if value <= 0 or value < threshold or len(items) < (conditions.min_length or 1):
            continue
        if len(amounts) < (conditions.min_support or 1) or (included and included.isdisjoint(items)):
            continue
        holding_any = sum(not basket.keys().isdisjoint(items) for basket in baskets)
        if Fraction(len(amounts), holding_any) < written(conditions.min_bond):
            continue
        if conditions.across and len({categories.get(item, item) for item in items}) < len(items):
            continue
        if conditions.closed and shared_items(baskets, items) != set(items):
            continue
        share = four_decimals(max(amounts), sum(amount for amount in amounts if amount > 0))
        itemset = Expected(items, round(value), len(amounts), four_decimals(len(amounts), holding_any), share)
        found.append((-value, len(items), itemset))
    return [itemset for _, _, itemset in sorted(found)][: conditions.top_k]


def amounts_by_itemset(baskets, max_length):
    amounts = defaultdict(list)
    for basket in baskets:
        for length in range(1, min(max_length or len(basket), len(basket)) + 1):
            for items in combinations(sorted(basket), length):
                amounts[items].append(sum(basket[item] for item in items))
    return amounts


def shared_items(baskets, items):
    return set.intersection(*(set(basket) for basket in baskets if basket.keys() >= set(items)))


def written(number):
    return Fraction(str(number or 0))


def four_decimals(part, whole):
    return round(float(part) / float(whole) * 10_000) / 10_000
