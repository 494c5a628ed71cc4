"""What a window gives a miner, and what it gets back. Amounts are integers in the smallest unit."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from mhui_stream.arrays import Bools, Codes, Floats, Ints, Words
from mhui_stream.model import Figures


class Baskets(NamedTuple):
    """Transactions as they are mined: each item once, in no order, and some baskets empty."""

    starts: Ints
    """Basket `b` has the lines from `starts[b]` up to `starts[b + 1]`; the first is 0."""
    items: Codes
    utilities: Ints
    """The item's total in the basket; for weighted support, its weight."""


class Particulars(NamedTuple):
    """What bundles need to know of some `Baskets`, besides their amounts."""

    sold: Bools
    """For each line, whether the item was sold and not returned."""
    customers: Words
    """For each basket, a digest of its customer; 0 if it names none."""
    positions: Ints
    """For each basket, its unit of time or its ordinal."""


class Items(NamedTuple):
    """What a miner may know of each item code. The codes of one window may be few and far apart."""

    rank: Codes
    """The place of the item's name in code point order. New names move ranks, but keep their order."""
    wanted: Bools
    """Whether the item is in `mine.include`."""
    category: Codes = np.empty(0, np.int32)
    """The code of its category's name, or its own if it has none. Empty unless the job needs categories."""


class Contents(NamedTuple):
    """Some transactions, with all that is known of them and their items."""

    baskets: Baskets
    particulars: Particulars
    items: Items
    names: Sequence[str]
    """Each code's name."""


class Slides(NamedTuple):
    """Moves of a first-in, first-out window. At each, some baskets enter and then the oldest leave."""

    entering: Ints
    leaving: Ints


class Ranking(NamedTuple):
    """Itemsets in a result's order, each one's items in name order. Nobody changes these arrays."""

    starts: Ints
    items: Codes
    value: Ints
    """The job's measure; an average is rounded half-even."""
    figures: Figures
    """The other figures, as a result shows them. Without details, bond and largest share are zeros."""


class Partners(NamedTuple):
    """Links from an item to a partner: each item's together, and its best first."""

    items: Codes
    partners: Codes
    confidence: Floats


class Extras(NamedTuple):
    """What an answer has beside its bundles."""

    unconfirmed: Ranking
    rising: Ranking
    fading: Ranking
    partners: Partners | None


class Answer(NamedTuple):
    """The window after one slide."""

    slide: int
    """The slide's index."""
    ranking: Ranking
    utility: int
    gross_utility: int
    unchanged: bool = False
    """True only if the itemsets are known to be the previous slide's, in any order."""
    advice: str | None = None
    """Set when a limit cut the answer short."""
    exact_to_length: int | None = None
    candidates: Mapping[str, int] | None = None
    latent: Ranking | None = None
    extras: Extras | None = None


class Miner(Protocol):
    """Keeps one source's window, which starts empty, and mines it as it moves."""

    def slide(self, arriving: Baskets, slides: Slides, items: Items) -> Iterator[Answer]:
        """Make each slide in turn, taking the baskets that enter from `arriving`, and answer it.

        The miner may keep `arriving`. With `emit = "changes"` it may pass over a slide whose itemsets
        are the previous slide's, unless it is the call's last or the next one's differ; and answers that
        are `unchanged` need no details. A miner whose iterator was not run to its end is not used again.
        """
        ...
