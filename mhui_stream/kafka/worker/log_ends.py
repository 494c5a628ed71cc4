"""Where partitions end, as the brokers say. Fetches cannot tell: they may be late, or not come at all."""

import time
from collections.abc import Collection
from typing import NamedTuple

from mhui_stream.kafka.worker.cluster import Cluster
from mhui_stream.kafka.worker.fetch import Place


class LogEnd(NamedTuple):
    end: int
    stable: int
    """Where committed readers stop: the start of the first open transaction, or else `end`."""
    grew_at: float
    """When `end` was first seen to be there."""
    open_since: float | None
    """When the transaction at `stable` was first seen to be open."""

    def blocked_for(self, now: float) -> float:
        return 0.0 if self.open_since is None else now - self.open_since


class LogEnds:
    """One thread looks, and any may read."""

    def __init__(self) -> None:
        self.of: dict[Place, LogEnd] = {}

    def stable(self) -> dict[Place, int]:
        return {place: seen.stable for place, seen in self.of.items()}

    def look(self, cluster: Cluster, places: Collection[Place]) -> None:
        """Partitions with no answer keep their last ends, but do not count as blocked."""
        ends = cluster.ends(places)
        stable, now = cluster.ends(ends, committed=True), time.monotonic()
        seen = {place: last._replace(open_since=None) for place, last in self.of.items() if place in places}
        for place, offset in stable.items():
            last = self.of.get(place)
            grew_at = last.grew_at if last and last.end == ends[place] else now
            open_since = last.open_since if last and last.stable == offset else None
            is_open = offset < ends[place]
            seen[place] = LogEnd(ends[place], offset, grew_at, (open_since or now) if is_open else None)
        self.of = seen
