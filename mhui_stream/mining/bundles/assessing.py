"""Questions about given itemsets: why one is or is not linked, and how a list did in another window."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Bools, Codes
from mhui_stream.job import Job
from mhui_stream.job.mine import LONGEST_BUNDLE
from mhui_stream.mining.bundles.chance import LEAST_CUSTOMERS, LEAST_EVIDENCE
from mhui_stream.mining.bundles.counts import count_window
from mhui_stream.mining.bundles.describing import describe_bundles, reasons
from mhui_stream.mining.bundles.index import NO_ITEM, build_index, sold_sizes
from mhui_stream.mining.bundles.weighing import lines_of, measure_itemsets
from mhui_stream.mining.interface import Contents
from mhui_stream.mining.structured import Elements
from mhui_stream.mining.window import gains_and_losses
from mhui_stream.model import ItemLists, Itemset, Itemsets, Reason


class Assessment(NamedTuple):
    """How one itemset stands against chance."""

    itemset: Itemset
    """Its figures, as a result would show them."""
    largest: float
    """Its utility in its best basket, which its excess leaves out."""
    expected: float
    """The support that chance would give it."""
    evidence: float
    needed: float
    reason: Reason | None
    """Why it is not linked; None if it is."""
    unlinked: list[tuple[str, ...]]
    """Of a longer itemset's pairs, those that are not linked. It needs all of them."""
    baskets_by_customer: list[int]
    """Its support by customer, the largest first."""

    @property
    def is_linked(self) -> bool:
        return self.reason is None


class Hindsight(NamedTuple):
    """How a list did in a window, usually the one after its own."""

    beyond_chance: float
    """What its itemsets earned over their expectation. A line counts once, for the first that has it."""
    sales: float
    """The window's gross utility."""
    held: list[bool]
    """For each itemset, whether it sold together more often than chance, at about one chance in 20."""


class Assessor:
    """One window, indexed for any number of questions. It counts no pairs, so it needs no work limit."""

    def __init__(self, job: Job, contents: Contents) -> None:
        self._job, self._contents, self._scale = job, contents, 10**job.input.decimals
        self._index = build_index(contents, sold_sizes(contents))
        self._counts = count_window(self._index, 0, len(self._index.positions))
        names = map(contents.names.__getitem__, self._index.codes.tolist())
        self._numbers = {name: number for number, name in enumerate(names)}

    def assess(self, items: Sequence[str]) -> Assessment | None:
        """None unless these are two or more items, and the window sold each of them."""
        names, scale = sorted(set(items)), self._scale
        if not self._knows(names):
            return None
        index, itemset = self._index, self._numbered([names])
        measured = measure_itemsets(index, self._counts, itemset)
        ranking = describe_bundles(self._job, index, measured, bool(index.customers.any()), {})
        lists = ItemLists(self._contents.names, ranking.starts, ranking.items)
        shown: Itemset = Itemsets(lists, {"utility": ranking.value / scale, **ranking.figures})[0]
        pairs = list(combinations(names, 2)) if 2 < len(names) <= LONGEST_BUNDLE else []
        of_pairs = measure_itemsets(index, self._counts, self._numbered(pairs)).measures
        unlinked = [pair for pair, passes in zip(pairs, _pass(of_pairs), strict=True) if not passes]
        own, reason = measured.measures[0], None
        if not _pass(measured.measures)[0]:
            reason = reasons(measured.measures)[0].item()
        elif unlinked:
            reason = reasons(of_pairs[~_pass(of_pairs)])[0].item()
        return Assessment(
            shown,
            int(own["largest"]) / scale,
            float(own["expected"]),
            float(own["evidence"]),
            float(own["needed"]),
            reason,
            list(unlinked),
            self._baskets_by_customer(itemset[0]),
        )

    def judge(self, itemsets: Sequence[Sequence[str]]) -> Hindsight:
        """A single item earns nothing beyond chance, and an itemset that sold less than chance loses."""
        index, held, earned = self._index, [False] * len(itemsets), 0.0
        known = [place for place, items in enumerate(itemsets) if self._knows(items)]
        numbered = self._numbered([sorted(itemsets[place]) for place in known])
        measures = measure_itemsets(index, self._counts, numbered).measures
        is_covered = np.zeros(len(index.items), np.bool_)
        for place, itemset, own in zip(known, numbered, measures, strict=True):
            if own["support"]:
                lines = lines_of(index, self._counts, itemset)
                earned += index.amounts[lines[~is_covered[lines]]].sum() * (
                    1 - own["expected"] / own["support"]
                )
                is_covered[lines], held[place] = True, bool(own["evidence"] >= LEAST_EVIDENCE)
        scale = self._scale
        return Hindsight(float(earned) / scale, gains_and_losses(self._contents.baskets)[0] / scale, held)

    def _knows(self, items: Sequence[str]) -> bool:
        return len(items) > 1 and all(item in self._numbers for item in items)

    def _numbered(self, itemsets: Sequence[Sequence[str]]) -> Codes:
        numbered = np.full((len(itemsets), max(map(len, itemsets), default=2)), NO_ITEM, np.int32)
        for row, items in zip(numbered, itemsets, strict=True):
            row[: len(items)] = [self._numbers[item] for item in items]
        return numbered

    def _baskets_by_customer(self, itemset: Codes) -> list[int]:
        index = self._index
        lines = lines_of(index, self._counts, itemset)[:: len(itemset)]
        customers = index.customers[index.starts.searchsorted(lines, "right") - 1]
        named = np.unique(customers[customers != 0], return_counts=True)[1].tolist()
        return sorted(named, reverse=True) + [1] * (len(customers) - sum(named))


def _pass(measures: Elements) -> Bools:
    return np.asarray(
        (measures["customers"] >= LEAST_CUSTOMERS) & (measures["evidence"] >= measures["needed"])
    )
