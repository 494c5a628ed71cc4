"""What a window's top list earned in the period after it, from that period's own transactions.

The period is as long as the window and starts where it ends, so the two share no transaction.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Floats, Ints
from mhui_stream.batch import Batch
from mhui_stream.compiled import lean_kernel
from mhui_stream.job import Job
from mhui_stream.mining.interface import Baskets
from mhui_stream.model import Source, Window
from mhui_stream.windows.intake import Intake
from mhui_stream.windows.rows import SUPERSEDED, WITHDRAWN


class Earnings(NamedTuple):
    """One period's sales, seen through one list of bundles."""

    listed: float
    """The lines that were sold as part of a bundle, each once however many bundles hold it."""
    everything: float
    each: list[float]


class _Archive(Intake):
    """Admits transactions by the engine's own rules for repeats and corrections, and forgets none."""

    def __init__(self, job: Job, weights: Mapping[str, int] | None) -> None:
        super().__init__(job, weights, keep_lines=True)
        self._sales: dict[str | None, tuple[Ints, Baskets]] = {}

    def feed(self, batch: Batch) -> None:
        self._admit(batch)

    def _tidy(self) -> None:
        pass

    def position(self, window: Window) -> int:
        """The position just past a window's last."""
        return self.calendar.unit(window.end) if self.calendar else window.end

    def has_passed(self, key: str | None, position: int) -> bool:
        """Whether every position before this one is over. The last unit of the input may be cut short."""
        if self.calendar:
            return self.stream_time is not None and self.calendar.unit(self.stream_time) >= position
        return key in self.ledger.keys and self.ledger.sources.arrived[self.ledger.keys[key]] >= position

    def earnings(self, key: str | None, start: int, bundles: Sequence[Sequence[str]]) -> Floats:
        """For one window's length from `start`: each bundle's sales, the listed lines' and all."""
        ledger, totals = self.ledger, np.zeros(len(bundles) + 2)
        if key not in ledger.keys:
            return totals
        if key not in self._sales:
            rows = ledger.rows
            stands = rows.flags[: ledger.count] & (SUPERSEDED | WITHDRAWN) == 0
            chosen = np.flatnonzero(stands & (rows.source[: ledger.count] == ledger.keys[key]))
            chosen = chosen[rows.position[chosen].argsort(kind="stable")]
            self._sales = {key: (rows.position[chosen], ledger.baskets(chosen))}  # asked for key by key
        positions, baskets = self._sales[key]
        first, stop = positions.searchsorted([start, start + ledger.span]).tolist()
        names: dict[str, int] = {}
        items = [names.setdefault(item, len(names)) for bundle in bundles for item in bundle]
        codes = ledger.vocabulary.codes(list(names))[items]
        lists = Baskets(np.cumsum([0, *map(len, bundles)]), codes, np.empty(0, np.int64))
        line_of = np.full(len(ledger.vocabulary.names), -1)
        _add_up(baskets, first, stop, lists, line_of, np.full(len(line_of), -1), totals)
        return totals


@lean_kernel
def _add_up(
    baskets: Baskets, first: int, stop: int, bundles: Baskets, line_of: Ints, counted_in: Ints, totals: Floats
) -> None:
    """`line_of` has each item's latest line, and `counted_in` the latest basket where it was listed."""
    for basket in range(first, stop):
        start = baskets.starts[basket]
        for line in range(start, baskets.starts[basket + 1]):
            line_of[baskets.items[line]] = line
            totals[-1] += baskets.utilities[line]
        for bundle in range(len(bundles.starts) - 1):
            at, end = bundles.starts[bundle], bundles.starts[bundle + 1]
            while at < end and line_of[bundles.items[at]] >= start:
                at += 1
            if at < end:
                continue
            for at in range(bundles.starts[bundle], end):
                item = bundles.items[at]
                totals[bundle] += baskets.utilities[line_of[item]]
                if counted_in[item] != basket:
                    counted_in[item] = basket
                    totals[-2] += baskets.utilities[line_of[item]]


class Sales:
    """All of a backtest's input, as one job counts it."""

    def __init__(self, job: Job, weights: Mapping[str, int] | None) -> None:
        self._job = job
        self._weights = weights
        self._archives: dict[tuple[str | None, int | None], _Archive] = {}

    def feed(self, batch: Batch, origin: Source) -> None:
        place = origin.topic, origin.partition
        if place not in self._archives:
            self._archives[place] = _Archive(self._job, self._weights)
        self._archives[place].feed(batch)

    def follow_up(
        self, source: Source, window: Window, bundles: Sequence[Sequence[str]]
    ) -> tuple[Earnings, Earnings] | None:
        """The bundles' earnings in the window and after it; None unless the input covers both in full."""
        archives = [
            archive
            for place, archive in self._archives.items()
            if source.topic is None or place == (source.topic, source.partition)
        ]
        if not (archives and window.full):
            return None
        end, span = archives[0].position(window), archives[0].ledger.span
        if not any(archive.has_passed(source.key, end + span) for archive in archives):
            return None

        def period(start: int) -> Earnings:
            totals = np.sum([archive.earnings(source.key, start, bundles) for archive in archives], axis=0)
            *each, listed, everything = (totals / 10**self._job.input.decimals).tolist()
            return Earnings(listed, everything, each)

        return period(end - span), period(end)
