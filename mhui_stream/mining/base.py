"""What every miner shares: the window, the threshold, the limits and the making of an answer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from mhui_stream.job import Job
from mhui_stream.job.mine import Mining
from mhui_stream.mining.criteria import MAX_WINDOW_AMOUNT, Criteria, MovingThreshold, Threshold, criteria_of
from mhui_stream.mining.interface import Answer, Baskets, Items, Ranking, Slides
from mhui_stream.mining.ordering import Candidates
from mhui_stream.mining.ranking import NO_RANKING, meeting, ranked
from mhui_stream.mining.window import BasketWindow, part

DEFAULT_MAX_WORK = 1_000_000_000
_DEFAULT_WORK_PER_LINE = 100
"""On top of that, so that a window's size alone never exhausts the default."""

TOO_LARGE = "The window's amounts are too large to add up exactly: lower input.decimals."
_NARROW_IT = "raise the threshold, or set mine.top_k, mine.max_length, mine.min_support or mine.min_bond"


class Findings(NamedTuple):
    """What a search of the window gives."""

    itemsets: Candidates
    """At least the best `criteria.keep` of those that meet the conditions, and perhaps others."""
    checked: bool = False
    """Whether all of them meet the conditions and have their items in name order."""
    exact_to_length: int | None = None
    """Set if the search ran out of work, and so looked at no longer itemsets."""
    candidates: Mapping[str, int] | None = None
    latent: Ranking | None = None
    advice: str | None = None
    """In place of the usual, where a limit of the method's own cut the search short."""


@lru_cache(maxsize=32)
def _prepare(mine: Mining, decimals: int) -> tuple[Criteria, MovingThreshold]:
    """Shared between a job's miners, of which there may be one for each key."""
    return criteria_of(mine), MovingThreshold(mine, decimals)


def work_limit(mine: Mining, lines: int) -> int:
    return mine.max_work or DEFAULT_MAX_WORK + _DEFAULT_WORK_PER_LINE * lines


class WindowMiner(ABC):
    """A `Miner` that leaves only the search to its subclass.

    The baskets that a hook is given are a `part` of the window's arrays: their `starts` do not begin at 0.
    """

    def __init__(self, job: Job, details: bool) -> None:
        self.conditions = job.conditions
        self.criteria, self.moving_threshold = _prepare(self.conditions, job.input.decimals)
        self.details = details
        self.window = BasketWindow()

    @property
    def max_work(self) -> int:
        """The steps that a search of the present window may take."""
        return work_limit(self.conditions, self.window.lines)

    def entered(self, baskets: Baskets, items: Items) -> None:  # noqa: B027
        """These baskets have just become the window's newest."""

    def left(self, baskets: Baskets, items: Items) -> None:  # noqa: B027
        """These baskets, the oldest, have just left the window."""

    @abstractmethod
    def search(self, threshold: Threshold, items: Items) -> Findings:
        """Find the itemsets of `self.window` that reach `threshold`."""

    def slide(self, arriving: Baskets, slides: Slides, items: Items) -> Iterator[Answer]:
        window = self.window
        window.queue(arriving)
        moves = zip(slides.entering.tolist(), slides.leaving.tolist(), strict=True)
        for slide, (entering, leaving) in enumerate(moves):
            size, both = len(window), window.ahead(entering)
            window.move(entering, 0)
            self.entered(part(both, size, size + entering), items)
            window.move(0, leaving)
            self.left(part(both, 0, leaving), items)
            yield self.answer(slide, items)

    def answer(self, slide: int, items: Items) -> Answer:
        """Search the window as it stands."""
        window, criteria = self.window, self.criteria
        if window.gross_utility + window.losses > MAX_WINDOW_AMOUNT:
            totals = window.utility, window.gross_utility
            return Answer(slide, NO_RANKING, *totals, advice=TOO_LARGE, exact_to_length=0)
        threshold = self.moving_threshold.at(len(window), window.gross_utility)
        found, checked, exact_to_length, candidates, latent, advice = self.search(threshold, items)
        if not checked:
            allowed = criteria if exact_to_length is None else criteria._replace(max_length=exact_to_length)
            found = meeting(found, window.baskets, items, allowed, threshold)
        most = min(criteria.keep, self.conditions.max_itemsets)
        ranking = ranked(found, window.baskets, items, criteria.average, most, self.details)
        advice = advice or self._advise(most < min(criteria.keep, len(found.utility)), exact_to_length)
        return Answer(
            slide,
            ranking,
            window.utility,
            window.gross_utility,
            advice=advice,
            exact_to_length=exact_to_length,
            candidates=candidates,
            latent=latent,
        )

    def _advise(self, too_many: bool, exact_to_length: int | None) -> str | None:
        causes, limits = [], []
        if exact_to_length is not None:
            causes.append(
                f"The search needs more than {self.max_work:,} steps, "
                f"so it stopped at itemsets of length {exact_to_length}."
            )
            limits.append("mine.max_work")
        if too_many:
            causes.append(f"More than {self.conditions.max_itemsets:,} itemsets qualify; these are the best.")
            limits.append("mine.max_itemsets")
        if not causes:
            return None
        return f"{' '.join(causes)} For a complete result, {_NARROW_IT}; or raise {' and '.join(limits)}."
