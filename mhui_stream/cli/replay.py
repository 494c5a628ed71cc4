"""`replay`: backtest a job on its input topics, or check what the live job published against them."""

from __future__ import annotations

import argparse
import json
import sys
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from mhui_stream.cli.backtest import Backtest, add_backtest_arguments
from mhui_stream.errors import InputError, JobError, MhuiError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from mhui_stream.job import Job
    from mhui_stream.kafka.replay import Period, Replay, Tally
    from mhui_stream.kafka.verify import Finding


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--from", dest="since", metavar="TIME", help="only windows that end at or after it")
    parser.add_argument("--to", dest="until", metavar="TIME", help="only windows that end at or before it")
    add_backtest_arguments(parser)
    parser.add_argument(
        "--verify",
        action="store_true",
        help="compare with the finals that the live job published, and exit 1 if any differs",
    )


def run(arguments: argparse.Namespace) -> int:
    import gc

    from mhui_stream.cli.display import note, progress
    from mhui_stream.kafka.replay import Replay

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
    from mhui_stream.cli.display import note, progress
    from mhui_stream.job import load_job
    from mhui_stream.kafka.verify import Verification
    from mhui_stream.reading.catalog import load_catalog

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
                    _show(finding)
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


def _show(finding: Finding) -> None:
    from mhui_stream.results.text import printable

    lines = f"{finding.id}: {finding.verdict}", *finding.details
    print("\n  ".join(map(printable, lines)) if sys.stdout.isatty() else json.dumps(finding._asdict()))


def _period(arguments: argparse.Namespace, job: Job) -> Period:
    from mhui_stream.kafka.replay import Period
    from mhui_stream.reading.times import parse_time

    bounds = {}
    for name, option in (("since", "--from"), ("until", "--to")):
        if (text := getattr(arguments, name)) is not None:
            try:
                bounds[name] = parse_time(text, job)
            except (InputError, JobError) as error:
                raise JobError(f"{option}: {error}") from None
    period = Period(**bounds)
    if bounds and job.window.size is None:
        raise JobError("--from and --to choose among windows, and this job has no [window]")
    if period.since > period.until:
        raise JobError("--from is later than --to")
    return period


def _size(replay: Replay) -> int:
    return sum(span.end - span.start for span in replay.spans)


def _account(tally: Tally) -> Iterator[str]:
    from mhui_stream.results.text import counted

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
