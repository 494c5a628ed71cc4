"""What `mine` and `replay` share: the swept jobs, where their results go, and what is said about them."""

from __future__ import annotations

import argparse
import sys
from contextlib import ExitStack
from types import TracebackType
from typing import TYPE_CHECKING, Self

from mhui_stream.errors import MhuiError

if TYPE_CHECKING:
    from collections.abc import Callable

    from mhui_stream.batch import Batch
    from mhui_stream.mining.interface import Contents
    from mhui_stream.model import Result, Source
    from mhui_stream.results.exports import Export


def add_backtest_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        metavar="FILE",
        action="append",
        default=[],
        help="write the results to a .jsonl, .csv, .parquet, .spmf or .txt file, or a report to an .html "
        "file; may be repeated",
    )
    parser.add_argument(
        "--sweep",
        metavar="KEY=VALUES",
        action="append",
        default=[],
        help="try several values in one pass, such as mine.min_bond=0.1,0.2,0.3; may be repeated",
    )


class Backtest:
    """Takes the results of each swept job to standard output or to the `--out` files."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        from mhui_stream.cli import out_files
        from mhui_stream.cli.sweep import load_variants
        from mhui_stream.reading.catalog import load_catalog

        self.variants = load_variants(arguments.job, arguments.set, arguments.sweep)
        self.jobs = [variant.job for variant in self.variants]
        self._names: list[str] = list(dict.fromkeys(arguments.out))
        self.details = not self._names or any([*map(out_files.needs_details, self._names)])
        """Whether any output shows bond and largest share, which cost time to work out."""
        self.in_tables = not self._names and sys.stdout.isatty()
        inputs = [*getattr(arguments, "files", ()), arguments.job, self.jobs[0].input.catalog]
        for name in self._names:
            out_files.refuse_overwriting(name, filter(None, inputs))
        self.catalog = load_catalog(self.jobs[0])
        self.results = [0] * len(self.jobs)
        self.itemsets = [0] * len(self.jobs)
        self._incomplete = [0] * len(self.jobs)
        self._advice: dict[int, str] = {}
        self._exports: list[Export] = []

    def __enter__(self) -> Self:
        from mhui_stream.cli.display import ResultPrinter
        from mhui_stream.cli.out_files import export_for, whole_file
        from mhui_stream.results.exports import ExportPlan

        plan = ExportPlan(self.variants, self.catalog.labels)
        with ExitStack() as files:
            self._exports = [
                export_for(name)(files.enter_context(whole_file(name)), plan) for name in self._names
            ]
            self._printer = files.enter_context(ResultPrinter(self.jobs[0], plan.labels, buffered=True))
            self._files = files.pop_all()
        for index, job in enumerate(self.jobs):
            self.note(index, f"Conditions: {job.describe_conditions()}")
        return self

    def observe(self, batch: Batch, source: Source | None = None) -> None:
        """Take each input batch before its results. A report marks windows that the input covers in part."""
        for export in self._exports:
            if observe := getattr(export, "observe", None):
                observe(batch)

    def add(self, index: int, result: Result, contents: Callable[[Result], Contents]) -> None:
        """Take a result of `jobs[index]`. A report asks `contents` for its window, to judge earlier lists."""
        self.results[index] += 1
        self.itemsets[index] += len(result.itemsets)
        if not result.complete:
            self._incomplete[index] += 1
            self._advice.setdefault(index, f"{result.id}: {result.advice}")
        if not self._exports:
            self._printer.show(result, self.variants[index].swept)
        try:
            for export in self._exports:
                export.write(index, result)
                if judge := getattr(export, "judge", None):
                    judge(index, result, contents)
        except OSError as error:
            raise self._write_error(error) from None

    def note(self, index: int, message: str) -> None:
        """Say something about `jobs[index]` on standard error."""
        from mhui_stream.cli.display import note
        from mhui_stream.results.text import describe_settings

        swept = self.variants[index].swept
        note(f"[{describe_settings(swept)}] {message}" if swept else message)

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if error is not None:
            self._exports.clear()
            self._files.__exit__(kind, error, trace)
            return
        try:
            with self._files:
                for export in self._exports:
                    export.finish()
        except OSError as failure:
            if not self._names:
                raise
            raise self._write_error(failure) from None
        self._summarise()

    def _write_error(self, error: OSError) -> MhuiError:
        return MhuiError(f"cannot write {', '.join(self._names)}: {error.strerror or error}")

    def _summarise(self) -> None:
        from mhui_stream.cli.display import note
        from mhui_stream.results.text import counted

        for index, advice in sorted(self._advice.items()):
            share = f"{self._incomplete[index]:,} of {counted(self.results[index], 'result')}"
            self.note(index, f"Incomplete: {share}. The first is {advice}")
        if self._names:
            found = f"{counted(sum(self.results), 'result')} with {counted(sum(self.itemsets), 'itemset')}"
            note(f"Wrote {found} to {', '.join(self._names)}")
