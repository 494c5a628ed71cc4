"""A window's bundles, straight from the formulas of docs/bundles.md, in fractions up to the logarithms.

Slow on purpose, and it shares no code with the miner.
"""

from collections import defaultdict
from fractions import Fraction
from functools import cache
from itertools import combinations
from math import factorial, log, prod
from typing import NamedTuple


class Sale(NamedTuple):
    sold: dict[str, int]
    """The utility of each item that it sold, in the smallest unit."""
    customer: object
    is_recent: bool


def divergence(seen, trials, expected):
    sides = (seen, expected), (trials - seen, trials - expected)
    return sum(count * log(count / mean) for count, mean in sides if count)


def size_class(sale):
    return len(sale.sold).bit_length()


class Oracle:
    def __init__(self, sales, job, categories):
        self.sales, self.job, self.mine, self.categories = sales, job, job.conditions, categories
        self.baskets = [sale for sale in sales if len(sale.sold) > 1]
        self.lines = sum(len(sale.sold) for sale in self.baskets)
        self.classes, self.holding = defaultdict(list), defaultdict(list)
        for sale in self.baskets:
            self.classes[size_class(sale)].append(sale)
            for length in range(1, self.mine.max_length + 1):
                for items in combinations(sorted(sale.sold), length):
                    self.holding[items].append(sale)
        self.pairs = sorted(items for items in self.holding if len(items) == 2)
        self.tests, self.is_linked = cache(self.tests), cache(self.is_linked)

    def support(self, items, size=None):
        return sum(size in (None, size_class(sale)) for sale in self.holding[items])

    def customers(self, items):
        named = [sale.customer for sale in self.holding[items] if sale.customer is not None]
        return len(set(named)) + self.support(items) - len(named)

    def amounts(self, items):
        return [sum(sale.sold[item] for item in items) for sale in self.holding[items]]

    def without_best(self, items):
        return sum(self.amounts(items)) - max(0, *self.amounts(items))

    def divisor(self, items):
        return 1 if self.mine.measure == "utility" else len(items)

    def tests(self, items):
        """The expected support and the trials, for each way to take one item from the rest."""
        found = []
        for item in items:
            rest, expected = tuple(other for other in items if other != item), 0
            for size, sales in self.classes.items():
                one, others, places = self.support((item,), size), self.support(rest, size), len(sales)
                if len(items) == 2:
                    lines = sum(len(sale.sold) for sale in sales)
                    pairs = sum(len(sale.sold) * (len(sale.sold) - 1) for sale in sales)
                    places = max(places, Fraction(lines * (lines - one - others), pairs))
                expected += Fraction(one * others) / places
            found.append((expected, min(self.support(rest), self.support((item,)))))
        return found

    def expected(self, items):
        return max(expected for expected, _ in self.tests(items))

    def is_linked(self, items):
        support, customers, length = self.support(items), self.customers(items), len(items)
        if customers < 3 or (length > 2 and not all(map(self.is_linked, combinations(items, 2)))):
            return False
        among = Fraction(self.lines**length, 8 * factorial(length) * prod(self.support((i,)) for i in items))
        return all(
            support > expected
            and customers / support * divergence(support, trials, expected) >= max(3, log(among))
            for expected, trials in self.tests(items)
        )

    def excess(self, items):
        return (
            self.without_best(items) * (1 - self.expected(items) / self.support(items)) / self.divisor(items)
        )

    def bond(self, items):
        return Fraction(
            self.support(items), sum(not sale.sold.keys().isdisjoint(items) for sale in self.sales)
        )

    def is_allowed(self, items):
        mine = self.mine
        kinds = {self.categories.get(item, item) for item in items}
        return (
            self.support(items) >= (mine.min_support or 1)
            and self.bond(items) >= Fraction(str(mine.min_bond or 0))
            and (not mine.include or not set(mine.include).isdisjoint(items))
            and (not mine.across or mine.level == "category" or len(kinds) == len(items))
        )

    def bundles(self):
        shortest = max(self.mine.min_length or 2, 2)
        linked = [items for items in list(self.holding) if len(items) >= shortest and self.is_linked(items)]
        pool = [items for items in linked if self.excess(items) > 0 and self.is_allowed(items)]
        pool = sorted(pool, key=lambda items: (-self.excess(items), len(items), items))[
            : 10 * self.mine.bundles
        ]
        covered, picked = set(), []

        def gains(items):
            return {
                (id(sale), item): max(sale.sold[item], 0) for sale in self.holding[items] for item in items
            }

        def score(items):
            uncovered = sum(gain for line, gain in gains(items).items() if line not in covered)
            return self.excess(items) * uncovered / sum(gains(items).values())

        while pool and len(picked) < self.mine.bundles and score(best := max(pool, key=score)) > 0:
            picked.append(best)
            covered |= gains(best).keys()
        return picked

    def unconfirmed(self, listed):
        pairs = [pair for pair in self.pairs if not self.is_linked(pair) and sum(self.amounts(pair)) > 0]
        pairs = sorted(pairs, key=lambda pair: (-self.without_best(pair), -sum(self.amounts(pair))))
        return list(filter(self.is_allowed, pairs))[: max(min(5, self.mine.bundles) - listed, 0)]

    def movers(self):
        """The rising and the fading, each as (items, recent, due)."""
        linked, rising, fading = list(filter(self.is_linked, self.pairs)), [], []
        for pair in filter(self.is_allowed, linked):
            support, recent = self.support(pair), sum(sale.is_recent for sale in self.holding[pair])
            due = sum(
                Fraction(self.support(pair, size) * sum(sale.is_recent for sale in sales), len(sales))
                for size, sales in self.classes.items()
            )
            if not 0 < due < support:
                continue
            if self.customers(pair) / support * divergence(recent, support, due) >= log(max(len(linked), 20)):
                now, before = recent / due, (support - recent) / (support - due)
                entry = -abs(recent - due) * self.without_best(pair) / (support - 1), pair, recent, due
                rising += [entry] * (now >= before * 3 / 2)
                fading += [entry] * (now <= before * 2 / 3)
        return [[entry[1:] for entry in sorted(side)][: self.mine.bundles] for side in (rising, fading)]

    def selling(self, items):
        return sum(sale.sold.keys() >= set(items) for sale in self.sales)

    def partners(self):
        found = defaultdict(list)
        for pair in filter(self.is_linked, self.pairs) if self.job.output.partners else ():
            for item, partner in (pair, pair[::-1]):
                found[item].append((-Fraction(self.support(pair), self.selling([item])), partner))
        return {
            item: [(partner, -share) for share, partner in sorted(links)[: self.job.output.partners]]
            for item, links in found.items()
        }

    def figures(self, items):
        """The amounts, in the smallest unit; and the other figures."""
        support, amounts, divisor = self.support(items), self.amounts(items), self.divisor(items)
        is_named = any(sale.customer is not None for sale in self.sales)
        return [
            round(Fraction(sum(amounts), divisor)),
            self.excess(items),
            *(Fraction(sum(sale.sold[item] for sale in self.holding[items]), divisor) for item in items),
        ], [
            support,
            self.customers(items) if is_named else 0,
            self.bond(items),
            Fraction(max(0, *amounts), sum(amount for amount in amounts if amount > 0) or 1),
            support / self.expected(items),
            *(Fraction(support, self.selling(set(items) - {item})) for item in items),
        ]
