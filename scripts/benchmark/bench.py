"""What the groups share: the options, a work folder, our own timing and the table of ratios."""

import argparse
import contextlib
import io
import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import numba

from mhui_stream.cli.main import main


class Ours(NamedTuple):
    """Our best times in seconds, and what was written."""

    one_thread: float
    all_cores: float
    output: Path


class Peer(NamedTuple):
    name: str
    seconds: float
    output: Path | None
    """None if it was stopped before it had written it all."""
    is_cut_off: bool = False
    """Whether no run ended, so that it needs more than `seconds`."""


class Bench:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder
        self.differences: list[str] = []

    def wants(self, row: str) -> bool:
        return not self.options.rows or any(name in row for name in self.options.rows)

    def mine(self, files: Sequence[Path], settings: Mapping[str, object], suffix: str = ".spmf") -> Ours:
        """Time the `mine` command, called in this process."""
        output = self.folder / f"ours{suffix}"
        words = ["mine", *map(str, files), "--out", str(output), *as_options(settings)]

        def run() -> None:
            with contextlib.redirect_stderr(io.StringIO()) as notes:
                if main(words):
                    raise SystemExit(notes.getvalue())

        with mining_threads(1):
            one_thread = best_time(run, output)
        return Ours(one_thread, best_time(run, output), output)

    def verdict(self, row: str, peer: Peer | None, are_equal: Callable[[Path], bool]) -> str:
        """Compare a peer's output with ours; a difference fails the run."""
        if not peer or not peer.output:
            return "not checked"
        if are_equal(peer.output):
            return "equal"
        self.differences.append(f"{row}, against {peer.name}")
        return "DIFFERENT"


def as_options(settings: Mapping[str, object]) -> list[str]:
    return [word for key, value in settings.items() for word in ("--set", f"{key}={json.dumps(value)}")]


@contextlib.contextmanager
def mining_threads(count: int) -> Iterator[None]:
    usual, numba.config.NUMBA_NUM_THREADS = numba.config.NUMBA_NUM_THREADS, count
    try:
        yield
    finally:
        numba.config.NUMBA_NUM_THREADS = usual


def best_time(run: Callable[[], object], output: Path | None = None, seconds: float = 1.5) -> float:
    """The best of as many runs as fit in the time, and of two at least, since the first warms up."""
    times: list[float] = []
    while len(times) < 2 or sum(times[1:]) < seconds:
        if output:  # as for the peers: deleting the last run's file is no part of the job
            output.unlink(missing_ok=True)
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def duration(seconds: float) -> str:
    if seconds < 0.001:
        return f"{seconds * 1e6:.1f} µs"
    return f"{seconds * 1e3:.1f} ms" if seconds < 1 else f"{seconds:.2f} s"


class Table:
    """A Markdown table that is printed a row at a time."""

    def __init__(self, *headings: str) -> None:
        self._widths = [max(len(heading), 22 if index == 0 else 10) for index, heading in enumerate(headings)]
        self.print(*headings)
        self.print(*("-" * width for width in self._widths))

    def print(self, *cells: object) -> None:
        padded = (f"{cell!s:{width}}" for cell, width in zip(cells, self._widths, strict=True))
        print(f"| {' | '.join(padded)} |", flush=True)


class Ratios:
    """A table of a peer's time over ours, against a target."""

    def __init__(self, target: float) -> None:
        self._target = target
        self._ratios: list[tuple[float, float]] = []
        headings = "row", "itemsets", "peer", "its time", "1 thread", "all cores", "ratio, 1", "ratio, all"
        self._table = Table(*headings, "target", "answers")

    def add(
        self,
        row: str,
        itemsets: int,
        ours: Ours,
        peer: Peer | None,
        verdict: str,
        target: float | None = None,
    ) -> None:
        times = duration(ours.one_thread), duration(ours.all_cores)
        if not peer:
            self._table.print(row, f"{itemsets:,}", "", "", *times, "", "", "", verdict)
            return
        over, target = ">" if peer.is_cut_off else "", target or self._target
        ratios = peer.seconds / ours.one_thread, peer.seconds / ours.all_cores
        self._ratios.append(ratios)
        shown = (f"{over}{ratio:.1f}×" for ratio in ratios)
        outcome = f"{target:g}× {'met' if ratios[1] >= target else 'missed'}"
        self._table.print(
            row, f"{itemsets:,}", peer.name, over + duration(peer.seconds), *times, *shown, outcome, verdict
        )

    def print_mean(self, target: float) -> None:
        if len(self._ratios) > 1:
            one, every = (geometric_mean(column) for column in zip(*self._ratios, strict=True))
            outcome = f"{target:g}× {'met' if every >= target else 'missed'}"
            self._table.print("geometric mean", *[""] * 5, f"{one:.1f}×", f"{every:.1f}×", outcome, "")
