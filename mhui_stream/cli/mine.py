"""`mine`: run a job on files, with no broker."""

import argparse
import itertools

from mhui_stream.cli.backtest import Backtest
from mhui_stream.cli.display import note, progress
from mhui_stream.cli.empty_runs import EmptyRuns
from mhui_stream.errors import InputError
from mhui_stream.model import Source
from mhui_stream.reading.files import COUNTED, Sales
from mhui_stream.results.text import counted
from mhui_stream.windows import Engine


def run(arguments: argparse.Namespace) -> None:
    backtest = Backtest(arguments)
    may_count = all(job.mine.measure == "utility" for job in backtest.jobs)
    sales = Sales(backtest.jobs[0], backtest.catalog, may_count)
    for job in backtest.jobs:
        sales.expect_items_of(job)
    batches = sales.from_files(arguments.files)
    with progress("Reading"):
        first = list(itertools.islice(batches, 1))  # which shows whether there is any money
    if sales.is_counted:
        note(f"{COUNTED}.")
        arguments.set = [*arguments.set, "mine.measure=weighted_support", 'input.catalog_fields.weight=""']
        backtest = Backtest(arguments)

    with backtest, progress("Mining transactions") as advance:
        jobs = backtest.jobs
        engines = [Engine(job, Source(), facts=backtest.catalog, details=backtest.details) for job in jobs]
        empty_runs = EmptyRuns(jobs, backtest.catalog, backtest.in_tables)
        repeats = [0] * len(jobs)
        read = 0
        for batch in itertools.chain(first, batches):
            backtest.observe(batch)
            empty_runs.observe(batch)
            for index, engine in enumerate(engines):
                admission = engine.feed(batch)
                for reject in admission.rejects:
                    raise InputError(f"transaction {read + reject.row + 1:,} of the input: {reject.message}")
                repeats[index] += admission.repeats
                for result in engine.results():
                    backtest.add(index, result, engine.contents)
                    empty_runs.add(index, result)
            read += len(batch)
            advance(len(batch))
        for index, engine in enumerate(engines):
            for result in engine.finish():
                backtest.add(index, result, engine.contents)
                empty_runs.add(index, result)

        for index, (job, engine) in enumerate(zip(jobs, engines, strict=True)):
            if repeats[index] and job.input.same_id == "distinct":
                backtest.note(
                    index,
                    f"Dropped {counted(repeats[index], 'repeat')}, with the id, time and lines of an "
                    'earlier transaction. input.same_id = "keep" would count them.',
                )
            if engine.key_warning:
                backtest.note(index, engine.key_warning)
            if engine.unfilled:
                counting = read - repeats[index]
                whose = f" for {counted(engine.unfilled, 'key')}" if job.window.scope == "key" else ""
                backtest.note(
                    index,
                    f"The count window never filled{whose}, and so gave no result: window.size is "
                    f"{job.window.length:,}, and the input has {counted(counting, 'transaction')}.",
                )
            if reason := empty_runs.explain(index):
                backtest.note(index, reason)
    if sales.unmet:
        note(sales.unmet)
    note(sales.tally.describe(sales.job))
    if sales.job.input.same_id == "replace":
        note("That is before any order replaces or withdraws an earlier one.")
