"""The search's data: projections of rows, and each thread's scratch memory.

Items are numbered in search order, and each row lists its items in that order.
"""

import threading
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Bytes, Codes, Ints
from mhui_stream.mining.criteria import MAX_COUNT, UNREACHABLE, Criteria, Threshold
from mhui_stream.mining.ordering import Candidates, new_candidates
from mhui_stream.mining.structured import Elements, Indexes, structured

ROW = structured(
    prefix=np.int64,  # the utility of the node's itemset here
    start=np.uint32,  # first come the free items' utilities, then the witnesses,
    later=np.uint32,  # and from here the items that may still be added
    stop=np.uint32,
    weight=np.uint32,  # how many baskets were merged into the row
)

BRANCH = structured(
    utility=np.int64,  # of the node's itemset with the item
    longer=np.int64,  # a bound on the longer itemsets down this branch
    added=np.uint32,  # the item
    support=np.uint32,
    first=np.uint32,  # the range of `holders` that lists the rows with the item
    stop=np.uint32,
)

TALLY = structured(
    bound=np.int64,  # on every itemset below the node that has the item
    key=np.int64,  # what the item adds to a row's signature; 0 if it is dropped
    support=np.uint32,
)

NODE = structured(
    length=np.int64,  # how much of `path` is the node's itemset
    free=np.int64,  # how much of `free` every row here holds
    holding_any=np.int64,
    next_branch=np.int64,
    branches_end=np.int64,  # the four `_end`s are where a child's projection starts
    rows_end=np.int64,
    lines_end=np.int64,
    holders_end=np.int64,
)

GRID = structured(
    length=np.int64,
    free=np.int64,
    columns=np.int64,
    finished=np.int64,  # how many columns have been branched on
    rows=np.int64,
    width=np.int64,
    start=np.int64,  # its range of `cells`
    end=np.int64,
    bound=np.int64,  # on every itemset that the other columns can still give
    is_raw=np.int64,  # 1 until its columns have been sifted and ordered
)

PROGRESS = structured(
    status=np.int64,
    steps=np.int64,
    next_check=np.int64,
    lane=np.int64,
    stored=np.int64,  # itemsets in `found`, some of them ousted since
    listed=np.int64,
    worst_utility=np.int64,  # the worst of `keep` itemsets, once so many are known
    worst_length=np.int64,
)
RUNNING, OUT_OF_WORK, OUT_OF_ROOM = range(3)

NEW, INHERITED, OUSTED = range(3)
"""A stored itemset's standing: this lane found it; an earlier round did; it is no longer among the best."""

MOST_LISTED_AT_ONCE = 14
"""With up to so many free items, it is quicker to list their subsets an item at a time."""


class Query(NamedTuple):
    """What one search looks for."""

    criteria: Criteria
    threshold: Threshold
    max_work: int
    is_top_k: bool
    """If so, the shortlist is expected to fill, and its worst to rise."""
    witnesses: int
    """This many skipped items in every row rule a node out; 0 if no number does."""
    least_amount: int = -UNREACHABLE
    """0 to take losses for zeros."""
    settled_first: int = 0
    settled_stop: int = MAX_COUNT
    """The range of baskets that count in a bond's divisor."""


class Projection(NamedTuple):
    """The baskets that hold a node's itemset, cut down to what matters below it."""

    rows: Elements
    items: Indexes
    utilities: Ints
    holders: Indexes
    branches: Elements


class Root(NamedTuple):
    """The whole window, with a row for each basket and a branch for each item. Threads share it."""

    projection: Projection
    codes: Codes
    reach: Indexes
    """How many settled baskets hold each item."""
    category: Codes
    """Of each item, if the criteria ask for itemsets across categories."""


class Scratch(NamedTuple):
    """What is worked out for one node at a time."""

    tallies: Elements
    touched: Indexes
    """The items whose tallies are in use."""
    places: Indexes
    """Where each row has the branch's item."""
    signatures: Ints
    buckets: Indexes
    """A hash table of the new rows, by signature."""
    drafts: Elements
    """For each item, its branch while that is being worked out."""
    holder_masks: Ints
    """For each item, a bit for each row in which it can be a witness."""
    largest: Ints
    """A row's largest gains, descending."""
    keys: Ints
    values: Ints
    """What is being sorted."""


class Grids(NamedTuple):
    """The projections of a dense search, one for each level."""

    levels: Elements
    cells: Ints
    chosen: Ints
    masks: Ints
    prefixes: Ints
    row_bounds: Ints
    """The rows of the present branch: where they are, and their first cells with its item added."""
    sources: Ints
    """For each cell of a new row, the cell of the old row that it comes from."""
    bounds: Ints


class Path(NamedTuple):
    """The way from the root to the present node."""

    nodes: Elements
    items: Indexes
    free: Indexes
    """Items that are in every row of the node: any subset of them extends its itemset."""
    free_utility: Ints
    covered: Indexes
    """For a bond: how many of `items` each basket holds."""


class Shortlist(NamedTuple):
    """The best itemsets so far."""

    found: Candidates
    standing: Bytes
    heap: Ints
    codes: Codes
    """Of the node's free and own items."""
    members: Codes
    """The same in name order."""
    chosen: Indexes
    """1 for each member of the itemset in hand."""
    losses: Ints
    running: Ints
    """The free items' utilities, greatest first: negated, and as a running sum."""
    picks: Ints
    """Which of those are in the itemset in hand."""
    subsets: Ints
    """Masks of members."""


class Workspace:
    """One thread's memory, kept between searches. Its pages cost nothing until they are first used."""

    _local = threading.local()
    _USUAL_SIZE = 1 << 14
    _USUAL_ROOM = 1 << 18

    def __init__(self, size: int, room: int) -> None:
        """`size` exceeds the items, and any item's baskets; `room` is a guess that may be too small."""
        self.size, self.room = size, room

        def indexes(count: int = size) -> Indexes:
            return np.empty(count, np.uint32)

        def ints(count: int = size) -> Ints:
            return np.empty(count, np.int64)

        lines = min(4 * room, 2**32 - 1)
        self.projection = Projection(
            np.empty(room, ROW), indexes(lines), ints(lines), indexes(lines), np.empty(room, BRANCH)
        )
        self.scratch = Scratch(
            tallies=np.empty(size, TALLY),
            touched=indexes(),
            places=indexes(),
            signatures=ints(),
            buckets=indexes(8 * size),
            drafts=np.empty(size, BRANCH),
            holder_masks=ints(),
            largest=ints(),
            keys=ints(),
            values=ints(),
        )
        self.grids = Grids(np.empty(128, GRID), ints(lines), ints(), ints(), ints(), ints(), ints(), ints(64))
        self.path = Path(np.empty(size, NODE), indexes(), indexes(), ints(), indexes(0))
        self.shortlist = Shortlist(
            found=new_candidates(room // 4, 4 * room),
            standing=np.empty(room // 4, np.uint8),
            heap=ints(room // 4),
            codes=np.empty(size, np.int32),
            members=np.empty(size, np.int32),
            chosen=indexes(),
            losses=ints(),
            running=ints(),
            picks=ints(),
            subsets=ints(1 << MOST_LISTED_AT_ONCE),
        )
        self.progress = np.zeros(1, PROGRESS)
        if size <= 16 * self._USUAL_SIZE and room <= 4 * self._USUAL_ROOM:  # a larger one is given back
            self._local.workspace = self

    @classmethod
    def of_size(cls, size: int) -> "Workspace":
        kept: Workspace | None = getattr(cls._local, "workspace", None)
        if kept and kept.size >= size:
            return kept
        return cls(max(size + size // 4, cls._USUAL_SIZE), max(cls._USUAL_ROOM, size))
