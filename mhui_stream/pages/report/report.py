"""Gathers a backtest's results on disk. Totals count them all; the page lists what a browser handles well."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from mhui_stream.batch import NO_TIME, Batch
from mhui_stream.mining.interface import Contents
from mhui_stream.model import Result, Source
from mhui_stream.pages.html import build_page
from mhui_stream.pages.page_data import DECLARATIONS, PageData, job_summary, store_name
from mhui_stream.pages.report.follow_up import FollowUp, Judgement
from mhui_stream.pages.report.spool import Spool
from mhui_stream.pages.snapshots import Question, Snapshot, snapshot
from mhui_stream.pages.standings import Standings
from mhui_stream.results.exports import ExportPlan
from mhui_stream.results.text import describe_settings

# These are for the whole page, over every source and swept job.
MOST_BYTES = 24_000_000
MOST_STANDINGS = 100_000
MOST_SERIES = 300

MOST_IN_SERIES = 1000
_MOST_RANKED = 5000
_PEAKS = 10  # this many of the best bundles have their best window on the page


@dataclass(slots=True)
class _Series:
    """The windows of one source under one swept job."""

    number: int
    question: Question
    follow_up: FollowUp
    tally: defaultdict[str, float] = field(default_factory=lambda: defaultdict(int))


class Report:
    """An export that also takes the input's times, through `observe`, and each window, through `judge`."""

    def __init__(self, file: BinaryIO, plan: ExportPlan) -> None:
        self._file = file
        self._plan = plan
        self._snapshots = Spool(Snapshot, Path(file.name).parent)
        self._judgements = Spool(Judgement, Path(file.name).parent)
        self._series: dict[tuple[int, Source], _Series] = {}
        self._last_sale = NO_TIME

    def observe(self, batch: Batch) -> None:
        self._last_sale = int(batch.times.max(initial=self._last_sale))

    def write(self, variant: int, result: Result) -> None:
        shot = snapshot(result, self._plan.labels)
        series = self._series.get((variant, result.source))
        if series is None:
            follow_up = FollowUp(self._plan.variants[variant].job)
            series = self._series[variant, result.source] = _Series(
                len(self._series), shot.question, follow_up
            )
        elif result.final:  # everything is new in a source's first window
            series.tally["compared"] += len(result.itemsets)
            series.tally["entered"] += shot.entered
        tally = series.tally
        tally["windows"] += 1
        tally["found"] += len(result.itemsets)
        tally["empty"] += not len(result.itemsets)
        tally["incomplete"] += not result.complete
        tally["gross"] += result.window.gross_utility
        tally["bytes"] += self._snapshots.add(series.number, shot)

    def judge(self, variant: int, result: Result, contents: Callable[[Result], Contents]) -> None:
        """Take the window of the result that was just written, as the next period of earlier lists."""
        series, window = self._series[variant, result.source], result.window
        if not result.final or (window.kind == "time" and self._last_sale < window.end):
            return  # the input may end part of the way through it
        for judgement in series.follow_up.judge(result, contents):
            self._judgements.add(series.number, judgement)
            series.tally["judged"] += 1
            for figure in ("beyond_chance", "sales", "held", "bundles"):
                series.tally[f"next_{figure}"] += getattr(judgement, figure)

    def finish(self) -> None:
        variants = self._plan.variants
        totals: list[Counter[str]] = [Counter() for _ in variants]
        gross: defaultdict[Source, float] = defaultdict(float)
        for (variant, source), series in self._series.items():
            totals[variant].update(series.tally)
            gross[source] += series.tally["gross"]
        sources = heapq.nlargest(MOST_SERIES // len(variants) or 1, gross, gross.__getitem__)
        chosen = {whose: series for whose, series in self._series.items() if whose[1] in sources}
        data = PageData()
        described = self._describe(list(chosen.values()), data)
        self._snapshots.close()
        self._judgements.close()
        page = {
            **DECLARATIONS,
            "variants": [
                {"job": job_summary(job), "setting": describe_settings(swept), "tally": tally}
                for (job, swept), tally in zip(variants, totals, strict=True)
            ],
            "stores": [store_name(source, is_alone=len(gross) == 1) for source in sources],
            "allStores": len(gross),
            "lastSale": None if self._last_sale == NO_TIME else self._last_sale,
            "series": [
                {"variant": variant, "store": sources.index(source), **described[series.number]}
                for (variant, source), series in chosen.items()
            ],
            "items": data.items(),
        }
        self._file.write(
            build_page(["verdict", "report"], f"{variants[0].job.name} · backtest", page).encode()
        )

    def _describe(self, chosen: Sequence[_Series], data: PageData) -> dict[int, dict[str, Any]]:
        """One pass over the spool finds the best bundles, and a second keeps their best windows."""
        standings = {series.number: Standings() for series in chosen}
        for number, shot in self._snapshots.read(standings):
            standings[number].add(shot)
            data.labels |= shot.labels
        peaks = {
            number: {each.best_window for each in ranked.leading(_PEAKS)}
            for number, ranked in standings.items()
        }
        samples, seen = _samples(chosen), Counter[int]()
        windows: dict[int, list[dict[str, Any]]] = {number: [] for number in standings}
        for number, shot in self._snapshots.read(standings):
            if seen[number] in samples[number] or shot.window.end in peaks[number]:
                windows[number].append(data.window(shot))
            seen[number] += 1
        judgements: dict[int, list[Judgement]] = {number: [] for number in standings}
        for number, judgement in self._judgements.read(standings):
            judgements[number].append(judgement)
        most_standings = min(_MOST_RANKED, MOST_STANDINGS // (len(chosen) or 1))
        return {
            series.number: {
                "tally": series.tally,
                "windows": windows[series.number],
                "judgements": judgements[series.number],
                "periods": [data.period(series.question, standings[series.number], most_standings)],
            }
            for series in chosen
        }


def _samples(chosen: Sequence[_Series]) -> dict[int, set[int]]:
    """Evenly spaced windows of each series, with its first and last. Small ones leave room for the large."""
    room, samples = float(MOST_BYTES), {}
    for index, series in enumerate(sorted(chosen, key=lambda series: series.tally["bytes"])):
        length = int(series.tally["windows"])
        window_bytes, share = series.tally["bytes"] / length, room / (len(chosen) - index)
        count = min(length, MOST_IN_SERIES, max(2, int(share / window_bytes)))
        room -= count * window_bytes
        samples[series.number] = set(np.linspace(0, length - 1, count).round().astype(int).tolist())
    return samples
