"""`demo`: a local Kafka, a real worker and an invented shop, with the results as they come."""

import argparse
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice

from msgspec import structs
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from mhui_stream.cli.display import ResultPrinter, note
from mhui_stream.cli.options import PIPED_WINDOWS
from mhui_stream.demo import shop
from mhui_stream.demo.services import Demo, running_demo
from mhui_stream.errors import JobError
from mhui_stream.job import load_job
from mhui_stream.job.values import DAY
from mhui_stream.model import Result

_OTHER_LINES = 21  # of the screen, besides the list of bundles
_OWN_SCREEN, _USERS_SCREEN, _CLEAR = "\x1b[?1049h\x1b[?25l", "\x1b[?25h\x1b[?1049l", "\x1b[H\x1b[J"

_FOOTER = """\
utility: what they earned together; support: in how many baskets;
excess: how much of that is beyond chance; lift: how many times as often as chance.
Live page: {page}   Ctrl-C stops.
Also try:  mhui-stream explain Lobster Saffron --job {job}"""


def run(arguments: argparse.Namespace) -> None:
    terminal = sys.stdout.isatty()
    windows = arguments.windows
    if windows is None:
        windows = 0 if terminal else PIPED_WINDOWS
    if windows < 0 or not 0 < arguments.day <= 86_400:
        raise JobError("--windows cannot be negative, and --day must be above 0 and at most 86400")
    if not 0 <= (arguments.port or 0) <= 65_535:
        raise JobError("--port can be 65535 at the most, and cannot be negative")
    stated = structs.asdict(load_job(arguments.job).mine) if arguments.job else {}
    conditions = {key: value for key, value in stated.items() if value is not None}
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        running_demo(conditions, arguments.set, arguments.day, arguments.port, _step) as demo,
    ):
        printer = ResultPrinter(demo.job, max(5, shutil.get_terminal_size().lines - _OTHER_LINES))
        note(f"Conditions: {demo.job.describe_conditions()}")
        note(f"Live page: {demo.page}")
        finals = islice((each for each in demo.results if each.final and each.window.full), windows or None)
        if not terminal:
            for result in finals:
                printer.show(result)
                sys.stdout.flush()
            return
        last = None
        try:
            for result in finals:
                print(f"{_OWN_SCREEN * (last is None)}{_CLEAR}{_heading(demo, result, arguments.day)}")
                printer.show(last := result)
                print(_FOOTER.format(page=demo.page, job=demo.job_file), end="", flush=True)
        finally:
            if last is not None:
                print(_USERS_SCREEN)
                printer.show(last)


def _heading(demo: Demo, result: Result, day_seconds: float) -> str:
    heading = f"What sells together at an invented grocer's, where a day takes {day_seconds:g} s.\n"
    if result.window.kind == "time":
        craze, age = next(shop.crazes((result.window.end - 1 - shop.OPENING_DAY) // DAY))
        heading += f"{('Today', 'Yesterday', f'{age} days ago')[min(age, 2)]}: {craze.news}.\n"
    return heading


@contextmanager
def _step(doing: str) -> Iterator[None]:
    """Say what we are waiting for, and on a terminal show that time is passing."""
    console = Console(stderr=True, highlight=False)
    if not sys.stderr.isatty():
        print(doing, file=sys.stderr)
        yield
        return
    started = time.monotonic()
    columns = SpinnerColumn(), TextColumn(doing), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as spinner:
        spinner.add_task(doing, total=None)
        yield
    console.print(f"[green]✓[/] {doing} [dim]{time.monotonic() - started:.0f} s[/]")
