"""Snapshots and standings as the pages' scripts read them; `assets/series.js` is the other half."""

from typing import Any

from msgspec import structs

from mhui_stream.job import Job
from mhui_stream.model import FIGURES, Itemset, Source
from mhui_stream.pages.snapshots import RANKED, TOP, Question, Snapshot
from mhui_stream.pages.standings import Standing, Standings
from mhui_stream.results.text import GAP, REASONS, source_name

DECLARATIONS = {
    "figures": {name: figure._asdict() for name, figure in FIGURES.items()},
    "fields": {name: kind.__struct_fields__ for name, kind in {**RANKED, "standings": Standing}.items()},
    "reasons": REASONS,
    "gap": GAP,
    "top": TOP,
}


def job_summary(job: Job) -> dict[str, Any]:
    """What a page says of a job. It leaves out `[kafka]`, which may hold secrets."""
    window = job.window
    if window.size is None:
        span = "All the input as one window"
    elif window.by_time:
        span = f"A window of {window.size}, moving every {window.slide} ({window.timezone})"
    else:
        span = f"A window of {window.length:,} transactions, moving every {window.step:,}"
    return {
        "name": job.name,
        "window": span,
        "slides": window.size is not None,
        "conditions": job.describe_conditions(),
        "timezone": window.timezone,
    }


def store_name(source: Source, is_alone: bool = True) -> str:
    return source_name(source) or ("All sales" if is_alone else "Sales that name no store")


class PageData:
    """Numbers the items that a page names, so that each one's code and name are sent once."""

    def __init__(self) -> None:
        self.labels: dict[str, str] = {}
        self._numbers: dict[str, int] = {}

    def items(self) -> list[tuple[str, str | None]]:
        return [(item, self.labels.get(item)) for item in self._numbers]

    def window(self, shot: Snapshot, period: int = 0) -> dict[str, Any]:
        self.labels |= shot.labels
        return {
            **structs.asdict(shot.window),
            **{name: list(map(self._row, getattr(shot, name))) for name in RANKED},
            "period": period,
            "final": shot.final,
            "advice": shot.advice,
            "whyShort": shot.why_short,
            "lengths": shot.lengths,
            "left": [list(map(self._number, items)) for items in shot.left],
            "partners": [
                (self._number(item), [(self._number(each.item), each.confidence) for each in partners])
                for item, partners in shot.partners.items()
            ],
        }

    def period(self, question: Question, standings: Standings, most: int) -> dict[str, Any]:
        return {
            "question": question,
            "windows": standings.windows,
            "bundles": len(standings),
            "standings": list(map(self._row, standings.leading(most))),
        }

    def _row(self, row: Itemset | Standing) -> list[Any]:
        items, *cells = structs.astuple(row)
        while cells[-1] is None:
            cells.pop()
        return [list(map(self._number, items)), *cells]

    def _number(self, item: str) -> int:
        return self._numbers.setdefault(item, len(self._numbers))
