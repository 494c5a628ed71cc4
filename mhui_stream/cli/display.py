"""What commands show: tables on a terminal, JSON Lines in a pipe, and notes on standard error."""

import logging
import os
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Self

from mhui_stream.job import Job
from mhui_stream.model import Itemset, Result
from mhui_stream.results.message import json_line
from mhui_stream.results.text import (
    bundle_name,
    counted,
    describe_settings,
    printable,
    source_name,
    window_name,
)

_MOST_ROWS = 50
_MOST_ITEMS = 40
_MOST_LEFT = 3
_NARROWEST_BUNDLE = 24
_BOLD, _DIM, _RED, _GREEN, _YELLOW, _CYAN = 1, 2, 31, 32, 33, 36


def note(message: str) -> None:
    """Tell the user something that is not a result."""
    print(printable(message), file=sys.stderr)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Give a function that adds to the work done, which is shown only if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich import progress as bars
    from rich.console import Console

    handlers = [
        handler
        for handler in logging.root.handlers
        if isinstance(handler, logging.StreamHandler) and handler.stream is sys.stderr
    ]
    with (
        ExitStack() as restore,
        bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.TextColumn("{task.completed:,.0f}") if total is None else bars.TaskProgressColumn(),
            bars.TimeElapsedColumn() if total is None else bars.TimeRemainingColumn(),
            console=Console(stderr=True, soft_wrap=True),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),  # tables go above the bar, but a pipe keeps its results
        ) as display,
    ):
        for handler in handlers:  # standard error now prints above the bar, and logs must too
            restore.callback(handler.setStream, handler.stream)
            handler.setStream(sys.stderr)
        task = display.add_task(printable(description), total=total)
        yield lambda done: display.advance(task, done)


class ResultPrinter:
    """Shows results on standard output. Unless `buffered`, each is handed on as soon as it is shown."""

    def __init__(self, job: Job, labels: Mapping[str, str], buffered: bool = False) -> None:
        self._job = job
        self._labels = labels
        self._buffered = buffered
        self._terminal = sys.stdout.isatty()
        self._colours = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        sys.stdout.flush()

    def show(self, result: Result, swept: Mapping[str, Any] | None = None) -> None:
        if self._terminal:
            encoding = sys.stdout.encoding or "utf-8"
            text = "\n".join(self._lines(result, swept or {})) + "\n\n"
            sys.stdout.write(text.encode(encoding, "replace").decode(encoding))
        elif hasattr(sys.stdout, "buffer"):  # JSON is UTF-8, whatever the locale
            sys.stdout.buffer.write(json_line(result, swept))
        else:
            sys.stdout.write(json_line(result, swept).decode())
        if not self._buffered:
            sys.stdout.flush()

    def _lines(self, result: Result, swept: Mapping[str, Any]) -> Iterator[str]:
        window, measure = result.window, swept.get("mine.measure", self._job.mine.measure)
        title = [source_name(result.source), window_name(window, self._job.window.timezone)]
        facts = [counted(window.transactions, "transaction")] * (window.kind == "time")
        facts += [f"gross {window.gross_utility:,.2f}"]
        facts += ["not yet full"] * (not window.full) + [f"{window.late:,} late"] * (window.late > 0)
        heading = [
            self._paint(printable("  ".join(filter(None, title))), _BOLD),
            self._paint(describe_settings(swept), _CYAN),
            self._paint("" if result.final else "provisional", _YELLOW),
            self._paint(", ".join(facts), _DIM),
        ]
        yield "  ".join(filter(None, heading))
        yield from self._table(result.itemsets, measure)
        if result.latent:
            yield self._paint("About to matter", _BOLD)
            yield from self._table(result.latent, measure)
        if result.left:
            names = [self._name(items) for items in result.left[:_MOST_LEFT]]
            names += [f"and {len(result.left) - _MOST_LEFT:,} more"] * (len(result.left) > _MOST_LEFT)
            yield self._paint(f"Left: {'; '.join(names)}", _DIM)
        if not result.complete:
            yield self._paint(printable(f"Incomplete: {result.advice}"), _YELLOW)

    def _table(self, itemsets: Sequence[Itemset], measure: str) -> Iterator[str]:
        """Figures come first and names last, so that wide characters and long names move no column."""
        if not itemsets:
            yield self._paint("No itemset meets the conditions.", _DIM)
            return
        shown = itemsets[:_MOST_ROWS]
        places = 2 if shown[-1].utility >= 1 else max(2, self._job.input.decimals)
        moves = [_move(rank, itemset.previous_rank) for rank, itemset in enumerate(shown, 1)]
        columns = [
            ["#", *map(str, range(1, len(shown) + 1))],
            ["", *(move for move, _ in moves)],
            [measure.replace("_", " "), *(f"{row.utility:,.{places}f}" for row in shown)],
            ["support", *(f"{row.support:,}" for row in shown)],
            ["bond", *(f"{row.bond:.2f}" for row in shown)],
            ["top order", *(f"{row.largest_share:.0%}" for row in shown)],
        ]
        if not self._job.window.size and not any(row.previous_rank for row in shown):
            del columns[1]  # a lone window has nothing to move from
            moves = []
        widths = [max(map(len, column)) for column in columns]
        header, *rows = (list(map(str.rjust, row, widths)) for row in zip(*columns, strict=True))
        indent = sum(widths) + 2 * len(widths)
        room = max(_NARROWEST_BUNDLE, shutil.get_terminal_size().columns - indent)
        yield self._paint("  ".join([*header, "bundle"]), _DIM)
        for index, (cells, itemset) in enumerate(zip(rows, shown, strict=True)):
            if moves:
                cells[1] = self._paint(cells[1], moves[index][1])
            name = self._name(itemset.items)
            lines = [name] if len(name) <= room else textwrap.wrap(name, room)
            yield "  ".join([*cells, f"\n{'':{indent}}".join(lines)])
        if len(itemsets) > len(shown):
            yield self._paint(f"and {len(itemsets) - len(shown):,} more; a pipe gets them all", _DIM)

    def _name(self, items: Sequence[str]) -> str:
        more = f" + {len(items) - _MOST_ITEMS:,} more" if len(items) > _MOST_ITEMS else ""
        return printable(bundle_name(items[:_MOST_ITEMS], self._labels)) + more

    def _paint(self, text: str, style: int) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if text and self._colours else text


def _move(rank: int, previous: int | None) -> tuple[str, int]:
    if previous is None:
        return "new", _CYAN
    if previous == rank:
        return "=", _DIM
    return f"{previous - rank:+}", _GREEN if previous > rank else _RED
