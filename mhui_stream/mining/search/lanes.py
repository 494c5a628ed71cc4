"""Shares a search out among threads, in a way that does not depend on how many there are."""

from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Codes, Ints
from mhui_stream.mining.ordering import NO_CANDIDATES, Candidates, best_first, join, take
from mhui_stream.mining.rules import MAX_COUNT, UNREACHABLE
from mhui_stream.mining.search.descent import descend
from mhui_stream.mining.search.root import Census
from mhui_stream.mining.search.tables import OUT_OF_ROOM, RUNNING, Query, Root, Workspace
from mhui_stream.mining.threads import run_all

LANES = 16
SOLO_STEPS = 400_000
"""A search that ends within about this many steps is over before other threads could help."""


class Floor(NamedTuple):
    """The worst of enough itemsets."""

    utility: int = 0
    length: int = MAX_COUNT


def search(census: Census, query: Query) -> tuple[Candidates | None, int]:
    """The best `keep` itemsets, and perhaps more, or None if that is too much work; and the steps taken.

    The root's branches are dealt out to a fixed number of lanes. These learn of each other's finds only
    between rounds, so each takes the same steps whether it runs before, after or beside the others.
    """
    rank = census.items.rank
    root, turns = census.root(query)
    found, floor, steps = NO_CANDIDATES, Floor(), 0
    lanes, quota = 1, SOLO_STEPS
    while len(turns):
        shares = [turns[lane::lanes].copy() for lane in range(min(lanes, len(turns)))]
        meter = np.zeros(len(shares) + 1, np.int64)
        meter[-1] = steps
        outcomes = run_all(_Round(root, rank, query, floor, quota, shares, meter).run, range(len(shares)))
        steps = sum(meter.tolist())
        if steps > query.max_work:
            return None, steps
        found = join([found, *(finds for finds, _ in outcomes)])
        rests = [share[done:] for share, (_, done) in zip(shares, outcomes, strict=True)]
        turns = rests[0] if lanes == 1 else np.sort(np.concatenate(rests))
        if len(turns) and len(found.utility) >= query.rules.keep:
            found = take(found, best_first(found, rank, query.rules.average)[: query.rules.keep])
            floor = Floor(int(found.utility[-1]), int(found.starts[-1] - found.starts[-2]))
        lanes, quota = LANES, max(SOLO_STEPS, steps // LANES) if query.racing else UNREACHABLE
    return found, steps


class _Round(NamedTuple):
    root: Root
    rank: Codes
    query: Query
    floor: Floor
    quota: int
    shares: list[Ints]
    meter: Ints
    """Each lane's steps so far, and last those of earlier rounds."""

    def run(self, lane: int) -> tuple[Candidates, int]:
        """One lane's finds, and how many of its branches it searched."""
        space = Workspace.for_root(self.root)
        while True:
            space.progress[0] = (RUNNING, 0, 0, lane, 0, 0, *self.floor)
            done = descend(
                self.root, self.shares[lane], self.quota, self.rank, self.query,
                space.table, space.scratch, space.path, space.leaders, space.progress, self.meter,
            )  # fmt: skip
            status, _, _, _, count, *_ = space.progress.item()
            if status != OUT_OF_ROOM:
                break
            space = Workspace(space.size, 4 * space.room)
        if status != RUNNING or not count:
            return NO_CANDIDATES, done
        starts, items, utility, support = space.leaders.found
        columns = starts[: count + 1], items[: starts[count]], utility[:count], support[:count]
        return Candidates(*(column.copy() for column in columns)), done
