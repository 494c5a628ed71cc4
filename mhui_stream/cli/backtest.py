"""What `mine` and `replay` share: the swept jobs, where their results go, and what is said about them."""

import argparse
import sys
from collections.abc import Callable
from contextlib import ExitStack
from types import TracebackType
from typing import Self

from mhui_stream.batch import Batch
from mhui_stream.cli.display import ResultPrinter, note
from mhui_stream.cli.out_files import export_for, needs_details, refuse_overwriting, whole_file
from mhui_stream.cli.sweep import load_variants
from mhui_stream.errors import MhuiError
from mhui_stream.mining.interface import Contents
from mhui_stream.model import Result, Source
from mhui_stream.pages.report import Report
from mhui_stream.reading.catalog import load_catalog
from mhui_stream.results.exports import Export, ExportPlan
from mhui_stream.results.text import counted, describe_settings


class Backtest:
    """Takes the results of each swept job to standard output or to the `--out` files."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.variants = load_variants(arguments.job, arguments.set, arguments.sweep)
        self.jobs = [variant.job for variant in self.variants]
        self._names: list[str] = list(dict.fromkeys(arguments.out))
        self._formats = {name: export_for(name) for name in self._names}
        self.details = not self._names or any(map(needs_details, self._names))
        """Whether any output shows bond and largest share, which cost time to work out."""
        self.in_tables = not self._names and sys.stdout.isatty()
        inputs = [*getattr(arguments, "files", ()), arguments.job, self.jobs[0].input.catalog]
        for name in self._names:
            refuse_overwriting(name, filter(None, inputs))
        self.catalog = load_catalog(self.jobs[0])
        self._results = [0] * len(self.jobs)
        self._itemsets = 0
        self._incomplete = [0] * len(self.jobs)
        self._advice: dict[int, str] = {}
        self._exports: list[Export] = []
        self._reports: list[Report] = []
        """The exports that need the input's times and the windows' contents too."""
        self._printer = ResultPrinter(self.jobs[0])

    def __enter__(self) -> Self:
        by_item = all(job.mine.level == "item" for job in self.jobs)  # a category may have an item's code
        plan = ExportPlan(self.variants, self.catalog.labels if by_item else {})
        with ExitStack() as files:
            for name, export in self._formats.items():
                self._exports.append(export(files.enter_context(whole_file(name)), plan))
            self._files = files.pop_all()
        self._reports = [export for export in self._exports if isinstance(export, Report)]
        for index, job in enumerate(self.jobs):
            self.note(index, f"Conditions: {job.describe_conditions()}")
        return self

    def observe(self, batch: Batch, source: Source | None = None) -> None:
        """Take each input batch before its results. A report marks windows that the input covers in part."""
        for report in self._reports:
            report.observe(batch)

    def add(self, index: int, result: Result, contents: Callable[[Result], Contents]) -> None:
        """Take a result of `jobs[index]`. A report asks `contents` for its window, to judge earlier lists."""
        self._results[index] += 1
        self._itemsets += len(result.itemsets)
        if not result.complete:
            self._incomplete[index] += 1
            self._advice.setdefault(index, f"{result.id}: {result.advice}")
        if not self._exports:
            self._printer.show(result, self.variants[index].swept)
        try:
            for export in self._exports:
                export.write(index, result)
            for report in self._reports:
                report.judge(index, result, contents)
        except OSError as error:
            raise self._write_error(error) from None

    def note(self, index: int, message: str) -> None:
        """Say something about `jobs[index]` on standard error."""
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
            raise self._write_error(failure) from None
        self._summarise()

    def _write_error(self, error: OSError) -> MhuiError:
        return MhuiError(f"cannot write {', '.join(self._names)}: {error.strerror or error}")

    def _summarise(self) -> None:
        for index, advice in sorted(self._advice.items()):
            share = f"{self._incomplete[index]:,} of {counted(self._results[index], 'result')}"
            self.note(index, f"Incomplete: {share}. The first is {advice}")
        if self._names:
            found = f"{counted(sum(self._results), 'result')} with {counted(self._itemsets, 'itemset')}"
            note(f"Wrote {found} to {', '.join(self._names)}")
