"""Proposes a job for records or files, and tries it on them."""

import functools
import itertools
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

from mhui_stream.batch import NO_TRANSACTIONS, Batch
from mhui_stream.errors import InputError
from mhui_stream.job import Job
from mhui_stream.reading.catalog import load_catalog
from mhui_stream.reading.choices import AmbiguousInput
from mhui_stream.reading.files import InputTally, Sales, json_values, kinds, read_files
from mhui_stream.reading.files.account import FILTERED
from mhui_stream.reading.files.inputs import input_files
from mhui_stream.reading.files.opening import open_file
from mhui_stream.reading.messages import Decoded, MessageDecoder
from mhui_stream.reading.messages.registry import FORMATS, schema_id, transcoder_for
from mhui_stream.reading.messages.schema_registry import SchemaRegistry
from mhui_stream.reading.messages.transcoding import as_object
from mhui_stream.reading.rules import Fault
from mhui_stream.reading.survey.events import propose_unsold
from mhui_stream.reading.survey.messages import propose_for_messages
from mhui_stream.reading.survey.proposal import Proposal

Outcome = TypeVar("Outcome")

SAMPLED = 1000
_MOST_DOUBTS = 8
_WINDOWED = ("window.size=7d", "window.slide=1d")


class Yield(NamedTuple):
    """What the proposed job makes of the sample."""

    job: Job
    tally: InputTally
    first: Batch
    """Some of the transactions."""
    batches: Iterable[Batch]
    """All of them."""
    unsold: Mapping[str, list[str]] = {}


def survey_records(
    values: Sequence[bytes | None], keys: Sequence[bytes | None], stamps: Sequence[int], proposal: Proposal
) -> Yield:
    records = [value for value in values if value]
    if not proposal.is_stated("input.format"):
        proposal.set("input.format", _format(records, proposal.job()))
    packed = transcoder_for(proposal.job().input)(records, {})
    propose_for_messages([as_object(packed, row) for row in range(len(records))], proposal)
    window = () if proposal.is_stated("window.kind") else _WINDOWED

    def decode(job: Job) -> Decoded:
        return MessageDecoder(job, load_catalog(job), strict=True).decode(values, keys, stamps)

    batch, _, rejects, tombstones, filtered = _settled(decode, proposal, window)
    job = proposal.job(*window)
    tally = InputTally(len(values))
    tally.add(batch, job)
    tally.leave_out(FILTERED, filtered)
    tally.leave_out("with a null value", tombstones)
    for cause, count in Counter(reject.cause for reject in rejects).items():
        tally.leave_out(f"rejected as {cause}", count)
    tally.first_bad_row = f"rejected: {rejects[0].message}" if rejects else None
    return Yield(job, tally, batch, [batch])


def _format(records: Sequence[bytes], job: Job) -> str:
    firsts = Counter(record.removeprefix(b"\xef\xbb\xbf").lstrip()[:1] for record in records)
    [(first, _)] = firsts.most_common(1)
    if first not in (b"\0", b"\1"):
        return "json" if first in (b"{", b"[") else "msgpack"
    if not job.input.registry.url:
        raise InputError("the records carry schema ids, so add --set input.registry.url=URL")
    record = next(record for record in records if record[:1] == first)
    try:
        kind = SchemaRegistry(job.input, "value").look_up(schema_id(record)).kind
    except Fault as fault:
        raise InputError(f"{fault.message}; is input.registry.url this topic's?") from None
    return FORMATS.get(kind, kind)


def survey_files(names: Sequence[str], proposal: Proposal) -> Yield:
    _propose_for_json(input_files(names)[0], proposal)
    window = () if proposal.is_stated("window") else _WINDOWED
    read = functools.partial(_read, names, proposal)
    with _silence():
        try:
            trial = _settled(read, proposal, window)
        except InputError:
            if not window:
                raise
            window = ()
            trial = _settled(read, proposal, window)  # if this fails too, it is not for want of times
            for key in ("kind", "size", "slide", "scope"):
                proposal.set(f"window.{key}", None)
            proposal.offer("window.size", "7d", "with a slide, once input.fields.time names the sales' times")
    propose_unsold(trial.unsold, proposal)
    return read(proposal.job(*window))


def _propose_for_json(name: str, proposal: Proposal) -> None:
    job = proposal.job()
    with open_file(name, job) as file:
        if file.binary_kind or not kinds.is_json(file):
            return
        proposal.set("input.format", "json")
        first = next(json_values.json_texts(file, job), None)
        sample = first.sample(SAMPLED) if first else []
    if any(isinstance(value, dict) for value in sample):
        propose_for_messages(sample, proposal)


def _settled(read: Callable[[Job], Outcome], proposal: Proposal, window: Sequence[str]) -> Outcome:
    """The readers know their own doubts, so each is settled by its likeliest choice as it comes up."""
    attempts = itertools.count(1)
    while True:
        try:
            return read(proposal.job(*window))
        except AmbiguousInput as doubt:
            if not doubt.choices or next(attempts) == _MOST_DOUBTS:
                raise
            proposal.choose(doubt.choices)


def _read(names: Sequence[str], proposal: Proposal, job: Job) -> Yield:
    sales, first = Sales(job, load_catalog(job), may_count=True), NO_TRANSACTIONS
    for batch in sales.from_files(names):
        first = first if len(first) else batch
    if sales.is_counted:
        proposal.set("mine.measure", "weighted_support", "the sales have no prices, so rank by count")
        if job.input.catalog:
            proposal.set("input.catalog_fields.weight", "", "every item counts alike")

    def again() -> Iterator[Batch]:
        with _silence():
            yield from read_files(names, sales.job, load_catalog(sales.job))

    return Yield(sales.job, sales.tally, first, again(), sales.unsold)


@contextmanager
def _silence() -> Iterator[None]:
    """What the readers say of a trial is not true of the job."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
