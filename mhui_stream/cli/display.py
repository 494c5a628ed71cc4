"""What commands show: tables on a terminal, JSON Lines in a pipe, and notes on standard error."""

import json
import logging
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from mhui_stream.job import Job
from mhui_stream.model import Result
from mhui_stream.results.message import json_line
from mhui_stream.results.text import printable


def note(message: str) -> None:
    """Tell the user something that is not a result."""
    sys.stdout.flush()  # so that `2>&1` keeps the order, and every line whole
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


def show_entry(fields: Mapping[str, object], *lines: str) -> None:
    """One entry of a listing: its `lines` on a terminal, and its `fields` in a pipe."""
    print("\n  ".join(map(printable, lines)) if sys.stdout.isatty() else json.dumps(fields))


class ResultPrinter:
    """Shows results on standard output, which it leaves to the caller to flush."""

    def __init__(self, job: Job, most_rows: int = 50) -> None:
        self._terminal = None
        if sys.stdout.isatty():
            from mhui_stream.cli.terminal import Terminal  # a pipe does not wait for rich

            self._terminal = Terminal(job, most_rows)

    def show(self, result: Result, swept: Mapping[str, Any] | None = None) -> None:
        if self._terminal:
            self._terminal.show(result, swept or {})
        else:
            sys.stdout.buffer.write(json_line(result, swept))  # JSON is UTF-8, whatever the locale
