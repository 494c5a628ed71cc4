"""WSFI-Mine (Kim, Kim and Kim, 2010): weighted support, by pattern growth in a tree that slides."""

import math
from fractions import Fraction

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.job import Job
from mhui_stream.job.values import exact
from mhui_stream.mining.base import Findings
from mhui_stream.mining.classic.budget import Budget, as_deep_as_possible
from mhui_stream.mining.classic.maximal import maximal
from mhui_stream.mining.classic.method import CANDIDATE_KINDS, ClassicMiner, fraction, lines
from mhui_stream.mining.classic.prefix_tree import Paths, PrefixTree, ascending
from mhui_stream.mining.criteria import UNREACHABLE, Threshold, threshold_of
from mhui_stream.mining.interface import Baskets, Items
from mhui_stream.mining.ordering import Candidates, take
from mhui_stream.mining.ranking import ranked


class WsfpTree:
    """A window's transactions as paths, heaviest weighted support first as of when the tree was built.

    Infrequent items stay in it, near the leaves: without them, one that recovers would need a new tree.
    """

    def __init__(self, baskets: Baskets) -> None:
        self.prefixes = PrefixTree()
        self.codes = np.empty(0, np.int32)
        """The header table's items, in the order of the paths."""
        self.weights = np.empty(0, np.int64)
        self.count(baskets, 1)
        self._built_from, self._changes = len(baskets.starts) - 1, 0

    @property
    def supports(self) -> Ints:
        return self.prefixes.supports

    @property
    def is_stale(self) -> bool:
        """Whether a window's worth has entered and left, so that the order and the spare nodes are old."""
        return self._changes > 2 * self._built_from

    def slide(self, baskets: Baskets, sign: int) -> None:
        self._changes += len(baskets.starts) - 1
        self.count(baskets, sign)

    def count(self, baskets: Baskets, sign: int) -> None:
        """Insert these transactions, or with a `sign` of -1 delete them."""
        codes, weights = baskets.items[lines(baskets)], baskets.utilities[lines(baskets)]
        if not len(codes):
            return
        place_of = np.full(max(codes.max(), self.codes.max(initial=0)) + 1, -1, np.int32)
        place_of[self.codes] = np.arange(len(self.codes))
        if (unknown := place_of[codes] < 0).any():
            weighted = np.bincount(codes[unknown], weights[unknown])
            new = np.flatnonzero(np.bincount(codes[unknown]))
            new = new[np.argsort(-weighted[new], kind="stable")]
            place_of[new] = len(self.codes) + np.arange(len(new))
            self.codes = np.append(self.codes, new.astype(np.int32))
            self.weights = np.append(self.weights, np.zeros(len(new), np.int64))
        if sign > 0:
            self.weights[place_of[codes]] = weights  # a code that was free may now be another item's
        starts = baskets.starts - baskets.starts[0]
        self.prefixes.add(Paths(starts, ascending(starts, place_of[codes]), np.full(len(starts) - 1, sign)))


class WsfiMine(ClassicMiner):
    """Weighted support can rise as an itemset grows, so the search prunes on support × the largest weight."""

    def __init__(self, job: Job, details: bool) -> None:
        super().__init__(job, details)
        self.settings = job.wsfi
        self.tree = WsfpTree(self.window.baskets)
        self._unit = 10**job.input.decimals

    def entered(self, baskets: Baskets, items: Items) -> None:
        if len(baskets.starts) - 1 == len(self.window):
            self.tree = WsfpTree(baskets)
        else:
            self.tree.slide(baskets, 1)

    def left(self, baskets: Baskets, items: Items) -> None:
        self.tree.slide(baskets, -1)
        if self.tree.is_stale:
            self.tree = WsfpTree(self.window.baskets)

    def thresholds(self, threshold: Threshold) -> tuple[Threshold, Threshold]:
        """φ and ε in this window, given the threshold of `[mine]`."""
        settings, present = self.settings, self.tree.supports > 0
        phi = epsilon = fraction(threshold)
        if settings.equations and present.any():
            supports, weights = self.tree.supports[present].tolist(), self.tree.weights[present].tolist()
            lightest, heaviest = Fraction(min(weights)), Fraction(max(weights))
            if settings.weight_range:
                lightest, heaviest = (exact(weight) * self._unit for weight in settings.weight_range)
            phi = max(phi, (max(supports) * lightest + min(supports) * heaviest) / 2)  # equation 2
            epsilon = (min(supports) * lightest + min(supports) * heaviest) / 2  # equation 3
        if settings.epsilon is not None:
            epsilon = exact(settings.epsilon) * self._unit
        elif settings.epsilon_ratio is not None:
            epsilon = exact(settings.epsilon_ratio) * phi
        threshold = threshold_of(*phi.as_integer_ratio()) if phi > fraction(threshold) else threshold
        return threshold, threshold_of(*epsilon.as_integer_ratio()) if epsilon < phi else threshold

    def search(self, threshold: Threshold, items: Items) -> Findings:
        phi, epsilon = self.thresholds(threshold)
        if self.settings.latent or self.settings.maximal:
            lowest = epsilon if self.settings.latent else phi
            findings = self.mine_and_check(lowest, self.criteria.max_length, items, Budget(self.max_work))
            findings = self._divide(findings, phi, items)
        else:
            findings = super().search(phi, items)
        if not self.settings.has_epsilon:
            return findings
        weighted = (self.tree.supports * self.tree.weights)[self.tree.supports > 0]
        frequent, kept = (int((weighted >= self.minimum(limit, 1)).sum()) for limit in (phi, epsilon))
        kinds = {"frequent": frequent, "latent": kept - frequent, "infrequent": len(weighted) - kept}
        counts = {f"{kind}_items": count for kind, count in kinds.items()}
        return findings._replace(candidates={**(findings.candidates or {}), **counts})

    def mine(self, threshold: Threshold, longest: int, items: Items, budget: Budget) -> Findings:
        tree = self.tree
        heaviest = int(tree.weights[tree.supports > 0].max(initial=0))
        least = math.ceil(fraction(threshold) / heaviest) if heaviest > 0 else UNREACHABLE
        needed = np.maximum(self.needed_support(tree.supports), least)
        roughly = threshold.whole * (1 - 1e-9)  # the exact comparison comes with the other conditions
        patterns, cut = as_deep_as_possible(
            lambda length, steps: tree.prefixes.grow(needed, tree.weights, roughly, length, steps),
            min(longest, max(len(needed), 1)),
            budget,
        )
        weight = np.diff(np.append(0, tree.weights[patterns.places].cumsum())[patterns.starts])
        found = Candidates(
            patterns.starts, tree.codes[patterns.places], patterns.support * weight, patterns.support
        )
        counts = dict(zip(CANDIDATE_KINDS, patterns.candidates.tolist(), strict=True))
        return Findings(found, exact_to_length=cut, candidates=counts)

    def _divide(self, findings: Findings, phi: Threshold, items: Items) -> Findings:
        """Part the frequent itemsets from the latent ones."""
        found, cut, advice, latent = findings.itemsets, findings.exact_to_length, findings.advice, None
        lengths = np.diff(found.starts)
        longest = int(lengths.max(initial=1))
        needs = np.array([self.minimum(phi, length + 1) for length in range(longest)])
        is_frequent = found.utility >= needs[lengths - 1]
        frequent = np.flatnonzero(is_frequent)
        if self.settings.maximal:
            frequent, shorter = as_deep_as_possible(
                lambda length, steps: maximal(
                    found, np.flatnonzero(is_frequent & (lengths <= length)), steps
                ),
                longest,
                Budget(self.max_work),
            )
            cut = shorter or cut
        if self.settings.latent:
            rest = take(found, np.flatnonzero(~is_frequent & (lengths <= (cut or longest))))
            most = min(self.criteria.keep, self.conditions.max_itemsets)
            latent = ranked(rest, self.window.baskets, items, True, most, self.details)
            if most < min(self.criteria.keep, len(rest.utility)) and not cut and len(frequent) <= most:
                advice = (
                    f"More than {most:,} itemsets are latent; these are the best. "
                    "For a complete result, raise wsfi.epsilon or mine.max_itemsets."
                )
        return findings._replace(
            itemsets=take(found, frequent), exact_to_length=cut, latent=latent, advice=advice
        )
