"""Results as tables on a terminal. Data reaches rich only as printable `Text`, so it is never markup."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.segment import Segment
from rich.text import Text

from mhui_stream.job import Job
from mhui_stream.model import FIGURES, Itemset, Mover, Result
from mhui_stream.results.text import (
    GAP,
    REASONS,
    bundle_name,
    counted,
    describe_settings,
    figure_text,
    printable,
    source_name,
    why_short,
    window_name,
)

_MOST_ITEMS = 40
_MOST_MOVERS = 5
_MOST_LEFT = 3
_NARROWEST_NAME = 20

Columns = list[tuple[str, list[Text]]]
"""Each column's title and cells."""


class Terminal:
    """Shows the results of one job."""

    def __init__(self, job: Job, most_rows: int) -> None:
        self._most_rows = most_rows
        self._job = job
        self._console = Console()

    def show(self, result: Result, swept: Mapping[str, Any]) -> None:
        write(self._console, [self._heading(result, swept), *self._body(result), ""])

    def _heading(self, result: Result, swept: Mapping[str, Any]) -> Text:
        window = result.window
        facts = [counted(window.transactions, "transaction")] * (window.kind == "time")
        facts += [f"gross {window.gross_utility:,.2f}"]
        facts += ["not yet full"] * (not window.full) + [f"{window.late:,} late"] * (window.late > 0)
        parts = [
            plain(source_name(result.source), "bold"),
            plain(window_name(window, self._job.window.timezone), "bold"),
            plain(describe_settings(swept), "cyan"),
            plain("" if result.final else "provisional", "yellow"),
            plain(", ".join(facts), "dim"),
        ]
        return Text("  ").join(filter(None, parts))

    def _body(self, result: Result) -> Iterator[RenderableType]:
        yield from self._ranking(result, result.itemsets)
        if why := why_short(result):
            yield plain(why, "dim")
        if unconfirmed := result.unconfirmed:
            yield plain("Unconfirmed: these earned the most, but may be chance", "bold")
            names = [f"{self._name(result, row.items)} ({REASONS[row.reason]})" for row in unconfirmed]
            yield FigureTable(self._figures(result, unconfirmed), "pair", names)
        yield from self._movers(result, result.rising, "Rising", "green")
        yield from self._movers(result, result.fading, "Fading", "red")
        if result.latent:
            yield plain("About to matter", "bold")
            yield from self._ranking(result, result.latent)
        if result.left:
            names = [self._name(result, items) for items in result.left[:_MOST_LEFT]]
            names += [f"and {len(result.left) - _MOST_LEFT:,} more"] * (len(result.left) > _MOST_LEFT)
            yield plain(f"Left: {'; '.join(names)}", "dim")
        if result.window.gap:
            yield plain(GAP, "yellow")
        if not result.complete:
            yield plain(f"Incomplete: {result.advice}", "yellow")

    def _ranking(self, result: Result, itemsets: Sequence[Itemset]) -> Iterator[RenderableType]:
        if not (shown := itemsets[: self._most_rows]):
            return
        columns: Columns = [("#", [Text(str(rank)) for rank in range(1, len(shown) + 1)])]
        if self._job.window.size or any(row.previous_rank for row in shown):  # a lone window cannot move
            columns.append(("", [_move(rank, row.previous_rank) for rank, row in enumerate(shown, 1)]))
        names = [self._name(result, row.items) for row in shown]
        yield FigureTable(columns + self._figures(result, shown), "bundle", names)
        yield from rest(len(itemsets) - len(shown))

    def _movers(
        self, result: Result, movers: Sequence[Mover], title: str, style: str
    ) -> Iterator[RenderableType]:
        if not (shown := movers[: min(_MOST_MOVERS, self._most_rows // 5)]):
            return
        columns = [
            (title, [Text(f"{row.recent / row.due - 1:+.0%}" if row.due else "new", style) for row in shown]),
            ("sold lately", [Text(f"{row.recent:,}") for row in shown]),
            ("due", [Text(f"{row.due:,.1f}") for row in shown]),
        ]
        yield FigureTable(columns, "", [self._name(result, row.items) for row in shown])
        yield from rest(len(movers) - len(shown))

    def _figures(self, result: Result, itemsets: Sequence[Itemset]) -> Columns:
        return figure_columns(itemsets, result.measure or self._job.mine.measure, self._job.input.decimals)

    def _name(self, result: Result, items: Sequence[str]) -> str:
        more = f" + {len(items) - _MOST_ITEMS:,} more" if len(items) > _MOST_ITEMS else ""
        return bundle_name(items[:_MOST_ITEMS], result.labels) + more


def write(console: Console, parts: Iterable[RenderableType]) -> None:
    """Through `sys.stdout` as it is now, so that a progress bar can keep below. Rich would bypass it."""
    with console.capture() as captured:
        console.print(Group(*parts), crop=False)
    sys.stdout.write(captured.get())


def plain(text: str, style: str = "") -> Text:
    encoding = sys.stdout.encoding or "utf-8"
    return Text(printable(text).encode(encoding, "replace").decode(encoding), style)


def figure_columns(itemsets: Sequence[Itemset | None], measure: str, decimals: int) -> Columns:
    """The declared figures that these itemsets have. Bundles go without shares, to leave room for names."""
    cells = {name: [getattr(row, name, None) for row in itemsets] for name in FIGURES}
    present = {name: FIGURES[name] for name in FIGURES if any(cell is not None for cell in cells[name])}
    of_bundles = any(figure.of_bundles for figure in present.values())
    return [
        (
            measure.replace("_", " ") if name == "utility" else figure.title,
            [Text(figure_text(cell, figure.kind, decimals)) for cell in cells[name]],
        )
        for name, figure in present.items()
        if not (figure.by_item or name == "previous_rank" or (of_bundles and figure.kind == "share"))
    ]


class FigureTable(NamedTuple):
    """Figures first, and then a name that may wrap. Rich's `Table` doubles the time of a long backtest."""

    columns: Columns
    title: str
    names: Sequence[str]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        widths = [max(len(heading), *map(len, cells)) for heading, cells in self.columns]
        headings = "".join(
            f"{heading:>{width}}  " for (heading, _), width in zip(self.columns, widths, strict=True)
        )
        yield Segment(f"{headings}{self.title}".rstrip(), console.get_style("dim"))
        room = max(_NARROWEST_NAME, options.max_width - len(headings))
        for row, name in enumerate(map(plain, self.names)):
            yield Segment.line()
            for (_, cells), width in zip(self.columns, widths, strict=True):
                cell = cells[row]
                yield Segment(
                    f"{cell.plain:>{width}}  ", console.get_style(cell.style) if cell.style else None
                )
            lines = [name] if name.cell_len <= room else name.wrap(console, room)
            yield Segment(f"\n{'':{len(headings)}}".join(line.plain.rstrip() for line in lines))
        yield Segment.line()


def rest(count: int, which: str = "more") -> Iterator[Text]:
    if count:
        yield plain(f"and {count:,} {which}; a pipe gets them all", "dim")


def _move(rank: int, previous: int | None) -> Text:
    if previous is None:
        return Text("new", "cyan")
    if previous == rank:
        return Text("=", "dim")
    return Text(f"{previous - rank:+}", "green" if previous > rank else "red")
