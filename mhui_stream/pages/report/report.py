"""Gathers a backtest's results on disk, then writes as many of them as a browser handles well."""

import heapq
import struct
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np

from mhui_stream.model import Result, Source
from mhui_stream.pages.html import build_page, job_summary
from mhui_stream.pages.snapshots import TOP, Bundles, Snapshot, page_window, snapshot
from mhui_stream.results.exports import Plan
from mhui_stream.results.text import setting_text, source_name

MOST_WINDOWS = 6000
"""On the whole page, over every source and swept job."""
MOST_IN_SERIES = 1000
MOST_SOURCES = 100
_FEWEST_IN_SERIES = 30

_HEADER = struct.Struct("<IIqq")  # the series' number, the snapshot's size, and the series' `moved`


@dataclass(slots=True)
class _Series:
    """The windows of one source under one swept job."""

    number: int
    variant: int
    source: Source
    windows: int = 0
    gross: float = 0
    moved: tuple[int, int] = (0, 0)
    """How many itemsets have entered and left so far."""
    shown: list[tuple[Snapshot, list[int]]] = field(default_factory=list)
    """The windows for the page, each with `moved` as it then stood."""


class Report:
    """The export for an `.html` file."""

    def __init__(self, file: BinaryIO, plan: Plan) -> None:
        self._file = file
        self._plan = plan
        self._spool = tempfile.TemporaryFile(dir=Path(file.name).parent)  # noqa: SIM115  # closed by `finish`
        self._series: dict[tuple[int, Source], _Series] = {}
        self._tallies: list[Counter[str]] = [Counter() for _ in plan.variants]

    def write(self, variant: int, result: Result) -> None:
        shot, tally = snapshot(result), self._tallies[variant]
        series = self._series.get((variant, result.source))
        if series is None:
            series = self._series[variant, result.source] = _Series(len(self._series), variant, result.source)
        elif result.final:  # everything is new in a source's first window
            tally["compared"] += shot.found
            tally["entered"] += shot.entered
        tally["windows"] += 1
        tally["found"] += shot.found
        tally["empty"] += not shot.found
        tally["incomplete"] += not result.complete
        series.windows += 1
        series.gross += result.window.gross_utility
        if result.final:
            series.moved = series.moved[0] + shot.entered, series.moved[1] + shot.left
        packed = msgspec.msgpack.encode(shot)
        self._spool.write(_HEADER.pack(series.number, len(packed), *series.moved) + packed)

    def finish(self) -> None:
        variants = self._plan.variants
        gross: dict[Source, float] = {}
        for series in self._series.values():
            gross[series.source] = gross.get(series.source, 0) + series.gross
        most = min(MOST_SOURCES, MOST_WINDOWS // (_FEWEST_IN_SERIES * len(variants)) or 1)
        sources = heapq.nlargest(most, gross, gross.__getitem__)
        chosen = [
            self._series[variant, source]
            for source in sources
            for variant in range(len(variants))
            if (variant, source) in self._series
        ]
        with self._spool:
            self._load(chosen)
        bundles = Bundles(self._plan.labels)
        data = {
            "top": TOP,
            "variants": [
                {
                    "job": job_summary(job),
                    "swept": {key: setting_text(value) for key, value in swept.items()},
                    "tally": tally,
                }
                for (job, swept), tally in zip(variants, self._tallies, strict=True)
            ],
            "sources": [source_name(source) or "All sales" for source in sources],
            "allSources": len(gross),
            "series": [
                {
                    "variant": series.variant,
                    "source": sources.index(series.source),
                    "allWindows": series.windows,
                    "windows": list(self._windows(series, bundles)),
                }
                for series in chosen
            ],
            "bundles": bundles.described(),
        }
        self._file.write(build_page("report", f"{variants[0].job.name} · backtest", data).encode())

    def _load(self, chosen: list[_Series]) -> None:
        """Read back evenly spaced windows of each series, with its first and last."""
        wanted: dict[int, tuple[_Series, set[int]]] = {}
        room = MOST_WINDOWS
        for index, series in enumerate(sorted(chosen, key=lambda series: series.windows)):
            count = min(series.windows, MOST_IN_SERIES, room // (len(chosen) - index))
            room -= count
            picks = np.linspace(0, series.windows - 1, count).round().astype(int)
            wanted[series.number] = series, set(picks.tolist())
        seen = [0] * len(self._series)
        self._spool.seek(0)
        while header := self._spool.read(_HEADER.size):
            number, size, *moved = _HEADER.unpack(header)
            packed = self._spool.read(size)
            if number in wanted and seen[number] in wanted[number][1]:
                wanted[number][0].shown.append((msgspec.msgpack.decode(packed, type=Snapshot), moved))
            seen[number] += 1

    def _windows(self, series: _Series, bundles: Bundles) -> Iterator[dict[str, Any]]:
        job = self._plan.variants[series.variant].job
        for shot, moved in series.shown:
            yield page_window(shot, bundles, job.window.timezone) | {"moved": moved}
