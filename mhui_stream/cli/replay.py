"""`replay`: backtest a job on its input topics, or check what the live job published against them."""

import argparse
import gc
from collections.abc import Iterator
from contextlib import closing
from functools import partial

from mhui_stream.cli.backtest import Backtest
from mhui_stream.cli.display import note, progress, show_entry
from mhui_stream.cli.times import time_option
from mhui_stream.errors import JobError, MhuiError
from mhui_stream.job import Job, load_job
from mhui_stream.kafka.replay import Period, Replay, Tally
from mhui_stream.kafka.verify import Verification
from mhui_stream.reading.catalog import load_catalog
from mhui_stream.results.text import counted


def run(arguments: argparse.Namespace) -> int:
    gc.freeze()
    gc.set_threshold(200_000)  # every record is an object, and none is in a cycle
    if arguments.verify:
        return _verify(arguments)
    with Backtest(arguments) as backtest:
        period = _period(arguments, backtest.jobs[0])
        replay = Replay(backtest.jobs, backtest.catalog, period, backtest.details)
        if cut := [span for span in replay.spans if span.start]:
            topic, partition, start, _ = cut[0]
            others = f" (and likewise in {len(cut) - 1} more)" * (len(cut) > 1)
            note(
                f"The records of {topic}/{partition} before offset {start:,} have been deleted{others}, "
                "so the first windows may lack some transactions."
            )
        with progress("Replaying", _size(replay)) as advance:
            for index, result in replay.results(backtest.observe, advance):
                backtest.add(index, result, partial(replay.contents, index))
        for index, tally in enumerate(replay.tallies):
            for line in _account(tally):
                backtest.note(index, line)
    return 0


def _verify(arguments: argparse.Namespace) -> int:
    if arguments.sweep or arguments.out:
        raise JobError(
            "--verify runs the job as it is and shows only differences: leave out --sweep and --out"
        )
    job = load_job(arguments.job, arguments.set)
    note(f"Conditions: {job.describe_conditions()}")
    with closing(Verification(job, load_catalog(job), _period(arguments, job))) as verification:
        wrong = False
        with progress("Verifying", _size(verification.replay)) as advance:
            for finding in verification.findings(advance):
                if finding.wrong:
                    wrong = True
                    show_entry(finding._asdict(), f"{finding.id}: {finding.verdict}", *finding.details)
    verdicts = verification.verdicts
    summary = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.most_common())
    if not (wrong or verdicts["same"]):
        raise MhuiError(
            f"nothing could be verified: {summary or 'no final window was published or replayed'}"
        )
    note(f"Final windows of run {verification.run}: {summary}.")
    if wrong:
        note("A job file or catalog that has changed since then also makes a difference.")
    return int(wrong)


def _period(arguments: argparse.Namespace, job: Job) -> Period:
    bounds = {}
    for name, option in (("since", "--from"), ("until", "--to")):
        if (text := getattr(arguments, name)) is not None:
            bounds[name] = time_option(option, text, job)
    period = Period(**bounds)
    if bounds and job.window.size is None:
        raise JobError("--from and --to choose among windows, and this job has no [window]")
    if period.since > period.until:
        raise JobError("--from is later than --to")
    return period


def _size(replay: Replay) -> int:
    return sum(span.end - span.start for span in replay.spans)


def _account(tally: Tally) -> Iterator[str]:
    dropped = {
        "repeat": tally.repeats,
        "tombstone": tally.tombstones,
        "filtered record": tally.filtered,
        "reject": tally.rejects.total(),
    }
    others = "".join(f", {counted(count, noun)}" for noun, count in dropped.items() if count)
    yield f"Replayed {counted(tally.accepted, 'transaction')}{others}."
    for cause, count in tally.rejects.most_common():
        yield f"  {count:,} {cause}, first in {tally.examples[cause]}"
    if tally.unfilled:
        yield f"The count window never filled for {counted(tally.unfilled, 'source')}, which gave no result."
