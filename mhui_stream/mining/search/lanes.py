"""Shares a search out among threads, in a way that does not depend on how many there are."""

from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Codes, Ints
from mhui_stream.mining.criteria import MAX_COUNT, UNREACHABLE
from mhui_stream.mining.ordering import NO_CANDIDATES, Candidates, Pile, best_first, join, take
from mhui_stream.mining.search.descent import descend
from mhui_stream.mining.search.root import Census
from mhui_stream.mining.search.workspace import INHERITED, OUT_OF_ROOM, RUNNING, Query, Root, Workspace
from mhui_stream.mining.threads import run_all

LANES = 16
SOLO_STEPS = 400_000
"""A search that ends within about this many steps is over before other threads could help."""

_BRANCHES_PER_TOP_K_LANE = 32


def search(census: Census, query: Query) -> tuple[Candidates | None, int]:
    """The best `keep` itemsets, and perhaps more, or None if that is too much work; and the steps taken.

    The root's branches are dealt out to lanes. These learn of each other's finds only between rounds, so
    each takes the same steps whether it runs before, after or beside the others. The most common items go
    first: their branches are small, and fill the shortlist for the large ones.
    """
    rank, criteria = census.items.rank, query.criteria
    root, turns = census.root(query)
    size = max(len(root.codes), int(root.projection.branches["support"].max(initial=0))) + 2
    shortlist, finds, steps = NO_CANDIDATES, Pile(), 0
    lanes, quota = 1, SOLO_STEPS
    while len(turns):
        shares = [turns[-1 - lane :: -lanes].copy() for lane in range(min(lanes, len(turns)))]
        meter, left = np.zeros(len(shares), np.int64), query._replace(max_work=query.max_work - steps)
        dones = run_all(
            _Round(root, size, rank, left, shortlist, finds, quota, shares, meter).run, range(len(shares))
        )
        steps += sum(meter.tolist())
        if steps > query.max_work:
            return None, steps
        rests = [share[done:] for share, done in zip(shares, dones, strict=True)]
        turns = rests[0][::-1] if lanes == 1 else np.sort(np.concatenate(rests))
        if len(turns) and finds.count and len(shortlist.utility) + finds.count >= criteria.keep:
            found = join([shortlist, finds.itemsets])
            shortlist, finds = take(found, best_first(found, rank, criteria.average)[: criteria.keep]), Pile()
        if query.is_top_k:
            lanes = min(2 + len(turns) // _BRANCHES_PER_TOP_K_LANE, LANES)
            quota = max(SOLO_STEPS, steps // (2 * lanes))
        else:
            lanes, quota = LANES, UNREACHABLE
    return join([shortlist, finds.itemsets]), steps


class _Round(NamedTuple):
    root: Root
    size: int
    rank: Codes
    query: Query
    shortlist: Candidates
    """The best `keep` itemsets of earlier rounds; none if there were fewer."""
    finds: Pile
    quota: int
    shares: list[Ints]
    meter: Ints
    """Each lane's steps so far in this round."""

    def run(self, lane: int) -> int:
        """Search one lane, and return how many of its branches that covered."""
        space = Workspace.of_size(self.size)
        while (done := self._attempt(lane, space)) is None:
            space = Workspace(space.size, 4 * space.room)
        found, stop = space.shortlist.found, space.progress["stored"].item()
        if stop and space.progress["status"].item() == RUNNING:
            inherited = np.count_nonzero(space.shortlist.standing[:stop] == INHERITED)
            self.finds.add(found, int(inherited), stop)
        return done

    def _attempt(self, lane: int, space: Workspace) -> int | None:
        """None if the workspace proves too small."""
        count = len(self.shortlist.utility)
        if count:
            (starts, items, utility, support), size = space.shortlist.found, len(self.shortlist.items)
            if count > len(utility) or size > len(items):
                return None
            starts[: count + 1], items[:size], utility[:count], support[:count] = self.shortlist
            space.shortlist.standing[:count] = INHERITED
        progress = space.progress[0]
        progress.status, progress.lane, progress.steps, progress.next_check = RUNNING, lane, 0, 0
        progress.stored = progress.listed = count
        progress.worst_utility, progress.worst_length = 0, MAX_COUNT
        path = space.path
        if self.query.criteria.bonded:
            path = path._replace(covered=np.empty(len(self.root.projection.rows), np.uint32))
        done = descend(
            self.root, self.shares[lane], self.quota, self.rank, self.query,
            space.projection, space.scratch, space.grids, path, space.shortlist, space.progress, self.meter,
        )  # fmt: skip
        return None if space.progress["status"].item() == OUT_OF_ROOM else done
