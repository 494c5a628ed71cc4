"""Decides which searches to run: from what threshold, and to what length when the work is too much."""

from mhui_stream.mining.criteria import UNREACHABLE, Criteria, Threshold
from mhui_stream.mining.interface import Baskets, Items
from mhui_stream.mining.ordering import NO_CANDIDATES, Candidates
from mhui_stream.mining.search.lanes import search
from mhui_stream.mining.search.root import Census
from mhui_stream.mining.search.workspace import Query

_GUESSES = (0.9, 0.6, 0.3)
"""Thresholds to try, as parts of the last window's worst value. One that is too high costs little."""

_LONG_BASKET = 64
_FEW_LINES = 200
_LENGTHS_ONE_BY_ONE = 8


class Search:
    """The search of one window."""

    def __init__(
        self, baskets: Baskets, items: Items, criteria: Criteria, threshold: Threshold, max_work: int
    ) -> None:
        self._census = Census(baskets, items)
        self._query = Query(criteria, threshold, max_work, is_top_k=False, witnesses=int(criteria.closed))
        self.steps = 0

    def top(self, last_worst: int) -> tuple[Candidates, int | None]:
        """As `every`, where `keep` is a top-k whose last value may be near `last_worst`."""
        self._query = self._query._replace(is_top_k=True)
        return self.every(last_worst)

    def every(self, last_worst: int = 0) -> tuple[Candidates, int | None]:
        """The best itemsets; and if the work limit ruled out long ones, the length that they are exact to."""
        criteria = self._query.criteria
        found = self._up_to(criteria.max_length, last_worst)
        if found is not None:
            return found, None
        # Work grows steeply with length, and each failure costs the whole limit: so climb from below.
        best, finished = NO_CANDIDATES, criteria.min_length - 1
        failed = min(criteria.max_length, self._census.longest)
        has_failed = False
        while finished + 1 < failed:
            if finished < criteria.min_length + _LENGTHS_ONE_BY_ONE:
                length = finished + 1
            else:
                length = (finished + failed) // 2 if has_failed else min(2 * finished, failed - 1)
            found = self._up_to(length, 0)
            if found is None:
                failed, has_failed = length, True
            else:
                best, finished = found, length
        return best, finished

    def all_within(self, settled: range) -> Candidates | None:
        """The itemsets if losses were zeros and only the `settled` baskets lowered a bond.

        None if there are `keep` or more of them, or they are too much work.
        """
        found = self._run(
            self._query._replace(least_amount=0, settled_first=settled.start, settled_stop=settled.stop)
        )
        return found if found is not None and len(found.utility) < self._query.criteria.keep else None

    def _up_to(self, length: int, last_worst: int) -> Candidates | None:
        query, census = self._query, self._census
        criteria = query.criteria
        if length == 1:  # that takes one pass, whatever the data
            query = query._replace(max_work=UNREACHABLE)
        if length < criteria.max_length:
            query = query._replace(criteria=criteria._replace(max_length=length))
        if not query.is_top_k:
            return self._run(query)
        if _LONG_BASKET < census.longest <= length and not (
            criteria.closed or criteria.average or criteria.bonded or criteria.across
        ):
            # Adding any of n gainful items that are in all its baskets gives 2^n - 1 better itemsets.
            query = query._replace(witnesses=criteria.keep.bit_length())
        if (
            criteria.min_length == 1
            and not (criteria.closed or criteria.needs_wanted)
            and census.lines > _FEW_LINES
        ):
            certain = census.utility_of_best(criteria.keep, criteria.min_support)
            query = query._replace(threshold=Threshold(certain)) if certain > query.threshold.whole else query
        for part in _GUESSES:
            if int(part * last_worst) > query.threshold.whole:
                found = self._run(query._replace(threshold=Threshold(int(part * last_worst))))
                if found is None or len(found.utility) >= criteria.keep:
                    return found
        return self._run(query)

    def _run(self, query: Query) -> Candidates | None:
        found, steps = search(self._census, query)
        self.steps += steps + 4 * self._census.lines
        return found
