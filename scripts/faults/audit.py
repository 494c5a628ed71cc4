"""Holds what a job has published against a clean replay of its input."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import chain, zip_longest
from typing import NamedTuple

import msgspec

from mhui_stream.kafka.dead_letters import PREFIX
from mhui_stream.kafka.reader import find_spans, read_spans
from mhui_stream.kafka.replay import Replay
from mhui_stream.kafka.worker.heads import stored_progress
from mhui_stream.reading.catalog import load_catalog
from mhui_stream.results.message import encode_result
from scripts.faults.feed import LATE
from scripts.faults.rig import wait_for


class Audit(NamedTuple):
    records: int
    accepted: int
    repeats: int
    tombstones: int
    dead_letters: int
    finals: int


class _Kind(msgspec.Struct):
    run: int
    final: bool


def read_topic(rig, topic):
    """As any read_committed consumer would: nothing is joined, and no repeat is dropped."""
    return chain.from_iterable(read_spans(rig.job, find_spans(rig.admin, topic)))


def published_finals(rig, run=1):
    finals = defaultdict(list)
    for record in read_topic(rig, rig.job.output.topic):
        if msgspec.msgpack.decode(record.value(), type=_Kind) == _Kind(run, final=True):
            finals[record.key().decode()].append(record.value())
    return finals


def dead_letters(rig):
    """Each with the headers that say why and whence."""
    return [
        (record, {name.removeprefix(PREFIX): text.decode() for name, text in record.headers()})
        for record in read_topic(rig, rig.job.dead_letter_topic)
    ]


def audit(rig):
    """Once the input has ended: let the workers finish, stop them, and assert the promise."""
    job = rig.job
    rig.wait_until_caught_up()
    replay, expected, finals = Replay([job], load_catalog(job), strict=False), defaultdict(list), 0
    for _, result in replay.results():
        if result.final:
            expected[result.source_id] += encode_result(replace(result, run=1), "msgpack")
            finals += 1
    try:
        wait_for(lambda: _count(published_finals(rig)) >= _count(expected), "the last results", 30, 0.5)
    finally:
        for worker in rig.running:
            worker.terminate()
        _compare(published_finals(rig), expected)
    [tally], letters = replay.tallies, [about for _, about in dead_letters(rig)]
    origins = Counter((about["topic"], about["partition"], about["offset"]) for about in letters)
    assert max(origins.values(), default=1) == 1, f"a dead letter is there twice: {origins.most_common(1)}"
    causes = Counter(about["exception"] for about in letters)
    assert causes == tally.rejects, f"the dead letters are {causes}, and a replay rejects {tally.rejects}"
    _check_none_was_made_late(rig)
    records = sum(1 for topic in job.input.topics for _ in read_topic(rig, topic))
    found = Audit(records, tally.accepted, tally.repeats, tally.tombstones, len(letters), finals)
    _check_accounts(job, found)
    return found


def _check_none_was_made_late(rig):
    """A replay would agree with a worker that a wrong clock had misled, so this goes by the feed's word."""
    for record, about in dead_letters(rig):
        if about["exception"] == "TooLate":
            sale = getattr(msgspec, rig.job.input.format).decode(record.value())
            sale = sale.get("after") or sale.get("before") or sale
            assert sale.get(LATE, True), f"a punctual sale is lost: {about}"


def _count(finals):
    return sum(map(len, finals.values()))


def _compare(published, expected):
    for source in sorted({*published, *expected}):
        for number, (got, due) in enumerate(zip_longest(published[source], expected[source])):
            if got != due:
                got, due = (part and str(msgspec.msgpack.decode(part))[:1500] for part in (got, due))
                raise AssertionError(f"record {number} of {source} is\n{got}\nand a replay gives\n{due}")


def _check_accounts(job, found):
    heads, counted = stored_progress(job), Counter()
    for place, head in heads.items():
        outcomes = {name: getattr(head, name) for name in Audit._fields[1:5]}
        assert head.consumed == sum(outcomes.values()) + head.filtered, (
            f"the accounts of {place} do not add up: {head}"
        )
        counted.update(outcomes)
        if place.topic in job.input.topics:
            counted["records"] += head.consumed
        else:  # the merging stage has the last word on what the partitions accepted
            counted["accepted"] -= head.consumed
    relayed = [head.consumed for place, head in heads.items() if place.topic not in job.input.topics]
    accepted = sum(head.accepted for place, head in heads.items() if place.topic in job.input.topics)
    assert relayed in ([], [accepted]), f"the partitions accepted {accepted}, but {relayed} were relayed"
    assert found._replace(**counted) == found, f"the heads count {counted}, and the log holds {found}"
