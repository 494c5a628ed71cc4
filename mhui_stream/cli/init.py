"""`init`: write a commented job file, fitted to a topic or to files if it is shown any."""

from __future__ import annotations

import argparse
import os
import shlex
import sys
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

from mhui_stream.errors import InputError, JobError

if TYPE_CHECKING:
    from mhui_stream.reading.survey import Proposal, Yield

_SHOWN_BASKETS = 2
_SHOWN_LINES = 6


def run(arguments: argparse.Namespace) -> None:
    from mhui_stream.cli.display import note
    from mhui_stream.cli.job_text import job_text
    from mhui_stream.reading.survey import Proposal

    target = arguments.file or arguments.job or "job.toml"
    if target != "-" and os.path.lexists(target):
        if arguments.sales and os.path.exists(arguments.sales) and os.path.samefile(target, arguments.sales):
            raise JobError(f"{target} is also the input, and would be overwritten")
        if not arguments.force:
            raise JobError(f"{target} exists already; name another file, or replace it with --force")
    proposal, job = Proposal(arguments.set), shlex.quote("job.toml" if target == "-" else target)
    following = f"Edit it, then run: mhui-stream topics apply --job {job}"
    if arguments.topic:
        _show(_survey_topic(arguments.topic, proposal), proposal, is_topic=True)
        following = f"Try it: mhui-stream replay --job {job}"
    elif arguments.sales:
        _show(_survey_files(arguments.sales, proposal), proposal, is_topic=False)
        following = f"Try it: mhui-stream mine --job {job} {shlex.quote(arguments.sales)}"
    options = proposal.options()
    if (arguments.topic or arguments.sales) and (catalog := proposal.job().input.catalog) and target != "-":
        # It was read from here, and the job's paths start at its own folder.
        moved = catalog if os.path.isabs(catalog) else os.path.relpath(catalog, Path(target).parent)
        options.append(f"input.catalog={moved}")
    text = job_text(options, proposal.reasons, proposal.others)
    if target == "-":
        sys.stdout.write(text)
        return
    try:
        Path(target).write_text(text, encoding="utf-8")
    except OSError as error:
        raise JobError(f"{target}: {error.strerror}") from None
    note(f"Wrote {target}. {following}")


def _survey_files(name: str, proposal: Proposal) -> Yield:
    from mhui_stream.reading.survey import survey_files

    if name == "-" or (os.path.exists(name) and not (os.path.isfile(name) or os.path.isdir(name))):
        raise JobError("--from reads its input more than once, so it needs a file and not a pipe")
    return survey_files([name], proposal)


def _survey_topic(topic: str, proposal: Proposal) -> Yield:
    from mhui_stream.kafka.connection import connect
    from mhui_stream.kafka.reader import find_spans, read_spans
    from mhui_stream.reading.survey import SAMPLED, survey_records

    proposal.set("input.topics", [topic])
    job = proposal.job()
    spans = find_spans(connect(job), topic)
    filled = [span for span in spans if span.start < span.end]
    share = -(-SAMPLED // max(len(filled), 1))
    latest = [span._replace(start=max(span.start, span.end - share)) for span in filled]
    records = [record for some in read_spans(job, latest) for record in some] if latest else []
    if not any(record.value() for record in records):
        raise InputError(f"topic {topic} has no records to learn from; `init --from FILE` takes a sample")
    values, keys = [record.value() for record in records], [record.key() for record in records]
    found = survey_records(values, keys, [record.timestamp()[1] for record in records], proposal)
    if len(spans) == 1:
        proposal.set("window.scope", "partition", 'the topic has only one; with more, use "global"')
    if not found.job.input.fields.key and 1 < len(set(keys)) <= len(keys) // 20:
        proposal.offer(
            "window.scope", "key", f"an answer for each record key; the sample has {len(set(keys))}"
        )
    return found


def _count_what_stands(found: Yield) -> None:
    """Correct the tally for repeats, corrections and cancellations, which only a window can tell."""
    from msgspec import structs

    from mhui_stream.job.mine import Mining
    from mhui_stream.job.window import Windowing
    from mhui_stream.windows import Engine

    cheap = Mining(top_k=1, max_length=1, measure="utility")
    engine, tally = Engine(structs.replace(found.job, window=Windowing(), mine=cheap)), found.tally
    for batch in found.batches:
        engine.feed(batch)
    for result in engine.finish():
        tally.money = Decimal(str(result.window.utility))
        if found.job.input.records == "orders":
            tally.leave_out(
                "repeated, replaced or withdrawn", tally.transactions - result.window.transactions
            )
            tally.transactions = result.window.transactions


def _show(found: Yield, proposal: Proposal, is_topic: bool) -> None:
    """Say what the job makes of the sample, so that a wrong reading is seen before it is used."""
    from mhui_stream.cli.display import note

    job, tally, batch = found.job, found.tally, found.first
    if not tally.transactions:
        raise InputError(f"no job was found that reads any sales. {tally.describe(job)}")
    if is_topic or job.input.same_id == "replace" or job.input.records != "orders":
        _count_what_stands(found)
    note(tally.describe(job))
    spans = list(zip(batch.starts[:-1].tolist(), batch.starts[1:].tolist(), strict=True))
    has_money = job.mine.measure != "weighted_support"
    for start, stop in sorted(spans[:100], key=lambda span: span[1] - span[0] < 2)[:_SHOWN_BASKETS]:
        lines = []
        for line in range(start, min(stop, start + _SHOWN_LINES)):
            item = batch.names[batch.items[line]]
            name, amount = batch.labels_by_name.get(item, item), batch.amounts[line] / 10**job.input.decimals
            lines.append(f"{name} {amount:,.2f}" if has_money else name)
        if stop - start > _SHOWN_LINES:
            lines.append("...")
        if lines:
            note("  " + " + ".join(lines))
    if proposal.others:
        note(
            "The job has these as comments. If one is right, put it in place of the line that it contradicts:"
        )
        for choice in proposal.others:
            note(f"  {choice}")
