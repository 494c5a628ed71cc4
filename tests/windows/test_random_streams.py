"""The engine against the plain reference and the brute-force oracle, on seeded random streams."""

import random
from collections import Counter

import pytest

from mhui_stream.model import Source
from mhui_stream.reading.catalog import Catalog
from mhui_stream.state import Journal, decode_relayed, encode_relayed
from mhui_stream.windows import Engine, GlobalEngine, Relay, publishing, roster
from tests.windows.reference import Reference
from tests.windows.streams import (
    WEIGHTS,
    batch_of,
    by_source,
    expected_results,
    particulars,
    random_cuts,
    random_job,
    random_stream,
    summary,
    write,
)

pytestmark = pytest.mark.usefixtures("tight_memory")

RECORDS = ["orders", "orders", "orders", "lines", "debezium"]


class Restarting:
    """An engine or relay that is often saved, and often thrown away and restored."""

    def __init__(self, rng, make):
        self.rng, self.make, self.table, self.rate = rng, make, {}, rng.choice([0, 0.1, 0.6])
        self.restore()

    def restore(self):
        self.it = self.make()
        self.journal = Journal(self.it, self.table)

    def maybe_restart(self):
        if self.rng.random() < self.rate:
            write(self.table, self.journal.changes({}))
            if self.rng.random() < 0.5:
                self.restore()
                return True
        return False

    def summary(self, result):
        return summary(result) | {"particulars": particulars(self.it.contents(result))}

    def finish(self):
        return map(self.summary, self.it.finish())

    def drain(self):
        self.maybe_restart()
        results = self.it.results()
        while result := next(results, None):
            yield self.summary(result)
            if self.maybe_restart() or self.rng.random() < 0.05:
                results = self.it.results()
            elif self.rng.random() < 0.02:
                list(self.it.previews())
        if self.rng.random() < 0.2:
            assert not any(result.final for result in self.it.previews())


@pytest.mark.parametrize("kind", ["time", "count"])
@pytest.mark.parametrize("seed", range(250))
def test_any_batching_and_any_restart_give_the_reference_results(seed, kind, monkeypatch):
    rng = random.Random(f"{kind}{seed}")
    job = random_job(rng, kind, records=RECORDS[seed % 5])
    monkeypatch.setattr(roster, "MOST_RESTING", rng.choice([1, 2, 1000]))
    monkeypatch.setattr(publishing, "LARGE_WINDOW", [3, 1000, 1000][seed % 3])
    records = random_stream(rng, job, 90)
    reference = Reference(job, roster.MOST_RESTING)
    for record in records:
        reference.feed(record)
    reference.finish()

    engine = Restarting(rng, lambda: Engine(job, Source("sales", 3), facts=Catalog(weights=WEIGHTS)))
    results, verdicts, too_late, fed = [], Counter(), [], 0
    for cut in random_cuts(rng, records):
        admission = engine.it.feed(batch_of(cut))
        verdicts.update({"accepted": admission.accepted, "repeat": admission.repeats})
        too_late += [fed + reject.row for reject in admission.rejects]
        fed += len(cut)
        if rng.random() < 0.8:  # admission may run ahead of mining
            results += engine.drain()
    results += engine.finish()

    assert by_source(results) == by_source(expected_results(job, reference.windows))
    assert too_late == [row for row, verdict in enumerate(reference.verdicts) if verdict == "too late"]
    assert +verdicts == Counter(verdict for verdict in reference.verdicts if verdict != "too late")


def merged_results(rng, job, partitions):
    sources = [Source("sales", number) for number in range(len(partitions))]
    engine = Restarting(rng, lambda: GlobalEngine(job, sources, facts=Catalog(weights=WEIGHTS)))
    relays = [Restarting(rng, lambda source=source: Relay(job, source)) for source in sources]
    unread = {number: random_cuts(rng, records) for number, records in enumerate(partitions)}
    results = []
    while unread:
        number = rng.choice(list(unread))
        relays[number].maybe_restart()
        if cut := next(unread[number], None):
            _, relayed = relays[number].it.feed(batch_of(cut))
        else:
            relayed = relays[number].it.ended()
            del unread[number]
        for message in encode_relayed(relayed):
            assert engine.it.merge(decode_relayed(message)).rejects == []
        results += engine.drain()
    return [*results, *engine.finish()]


@pytest.mark.parametrize("seed", range(40))
def test_the_global_scope_of_one_partition_is_that_partition(seed):
    rng = random.Random(seed)
    job = random_job(rng, "time", "global", RECORDS[seed % 5])
    records = random_stream(rng, job, 90)
    reference = Reference(job)
    for record in records:
        reference.feed(record)
    reference.finish()
    assert merged_results(rng, job, [records]) == list(expected_results(job, reference.windows))


@pytest.mark.parametrize("seed", range(40))
def test_global_results_do_not_depend_on_which_partition_is_ahead(seed):
    rng = random.Random(seed)
    job = random_job(rng, "time", "global", RECORDS[seed % 4])
    records = random_stream(rng, job, 120)
    partitions = [
        [record for record in records if record.key == key] for key in ("north", "south/east", None)
    ]
    first = merged_results(rng, job, partitions)
    assert first
    assert merged_results(rng, job, partitions) == first
