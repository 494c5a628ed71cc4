"""Holds the finals of a replay against those that the live job published."""

import pickle
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec import structs

from mhui_stream.job import Job
from mhui_stream.kafka.connection import connect
from mhui_stream.kafka.reader import find_spans, results_in
from mhui_stream.kafka.replay import Period, Replay
from mhui_stream.kafka.worker.heads import stored_progress
from mhui_stream.model import Itemset, Result, Source
from mhui_stream.reading.catalog import Catalog

Verdict = Literal["same", "different", "missing", "extra", "not published yet", "not comparable"]
MOST_DETAILS = 5


class Finding(NamedTuple):
    """What became of one window."""

    id: str
    verdict: Verdict
    details: Sequence[str] = ()

    @property
    def wrong(self) -> bool:
        return self.verdict in ("different", "missing", "extra")


class Published:
    """The finals of the job's latest run, in a temporary database: history may be larger than memory."""

    def __init__(self, results: Iterable[Result], run: int) -> None:
        self.run = run
        self._store = sqlite3.connect("")
        self._store.execute("CREATE TABLE finals (id TEXT PRIMARY KEY, result BLOB)")
        self._ends: dict[Source, tuple[int, int]] = {}
        for result in results:
            if result.run > self.run:
                self.run = result.run
                self._store.execute("DELETE FROM finals")
                self._ends.clear()
            if result.final and result.run == self.run:
                self._store.execute("REPLACE INTO finals VALUES (?, ?)", (result.id, pickle.dumps(result)))
                end = result.window.end
                first, last = self._ends.get(_pace_setter(result), (end, end))
                self._ends[_pace_setter(result)] = min(first, end), max(last, end)

    def take(self, id: str) -> Result | None:
        row = self._store.execute("SELECT result FROM finals WHERE id = ?", (id,)).fetchone()
        self._store.execute("DELETE FROM finals WHERE id = ?", (id,))
        return pickle.loads(row[0]) if row else None

    def rest(self) -> Iterator[Result]:
        return (
            pickle.loads(row[0]) for row in self._store.execute("SELECT result FROM finals ORDER BY rowid")
        )

    def ends(self, result: Result) -> tuple[int, int] | None:
        """The first and last window ends that were published in step with this result."""
        return self._ends.get(_pace_setter(result))

    def close(self) -> None:
        self._store.close()


def _pace_setter(result: Result) -> Source:
    """A partition's time windows close together; each key's count windows go at their own pace."""
    return structs.replace(result.source, key=None) if result.window.kind == "time" else result.source


class Verification:
    """Replays the input from where the job's latest run began, and judges every final window."""

    def __init__(self, job: Job, catalog: Catalog, period: Period) -> None:
        # The output's end is taken before the input's, so the replay sees all that led to that output.
        output = find_spans(connect(job), job.output.topic)
        progress = stored_progress(job)
        self.run = max((each.run for each in progress.values()), default=0)
        self._period, self._by_time = period, job.window.by_time
        if self._by_time:  # after `reset --from`, earlier windows are not published
            starts = (each.since for each in progress.values() if each.since is not None)
            self._period = period._replace(since=max([period.since, *starts]))
        self._bounded = period != Period()
        finals_only = structs.replace(job, output=structs.replace(job.output, preview="off"))
        self.replay = Replay([finals_only], catalog, self._period, strict=False)
        self._cut = self.replay.start_from({place: each.start for place, each in progress.items()})
        """The input partitions that have lost records which the live job read."""
        self._output_cut = any(span.start for span in output)
        self._published = Published(results_in(job, output), self.run)
        self.run = self._published.run
        self._comparable_from: dict[Source, int] = {}
        self._continuing: set[Source] = set()
        """The sources whose last window was the same, in full."""
        self.verdicts: Counter[Verdict] = Counter()

    def findings(self, advance: Callable[[int], None] = lambda records: None) -> Iterator[Finding]:
        for _, replayed in self.replay.results(advance=advance):
            yield self._check(replayed)
        if self._bounded and not self._by_time:
            return  # a published count window does not say when it ended
        for live in self._published.rest():
            if not self._by_time or self._period.since <= live.window.end <= self._period.until:
                yield self._found(live.id, "not comparable" if self._lacks_history(live, False) else "extra")

    def close(self) -> None:
        self._published.close()

    def _check(self, replayed: Result) -> Finding:
        live, source = self._published.take(replayed.id), replayed.source
        follows = source in self._continuing
        self._continuing.discard(source)
        if self._lacks_history(replayed) or replayed.window.gap or (live and live.window.gap):
            return self._found(replayed.id, "not comparable")
        if live is None:
            ends = self._published.ends(replayed)
            if ends is None or replayed.window.end >= ends[1]:
                return self._found(replayed.id, "not published yet")
            expired = self._output_cut and replayed.window.end <= ends[0]
            return self._found(replayed.id, "not comparable" if expired else "missing")
        if details := list(differences(live, replayed, movement=follows, whole_history=not self._cut)):
            more = [f"and {len(details) - MOST_DETAILS:,} more"] * (len(details) > MOST_DETAILS)
            return self._found(replayed.id, "different", details[:MOST_DETAILS] + more)
        if live.complete and replayed.complete:
            self._continuing.add(source)
        return self._found(replayed.id, "same")

    def _lacks_history(self, result: Result, replayed: bool = True) -> bool:
        partition = structs.replace(result.source, key=None)
        if not (partition in self._cut or (self._cut and partition == Source())):
            return False
        if result.window.kind == "count":
            return True  # the transactions are numbered from one that is gone
        if replayed:
            # The first unit may have lost records, so only windows that start after it are whole.
            self._comparable_from.setdefault(partition, result.window.end)
        return result.window.start < self._comparable_from.get(partition, result.window.end)

    def _found(self, id: str, verdict: Verdict, details: Sequence[str] = ()) -> Finding:
        self.verdicts[verdict] += 1
        return Finding(id, verdict, details)


def differences(live: Result, replayed: Result, movement: bool, whole_history: bool) -> Iterator[str]:
    """How two results for one window differ. Ranks and leavers count only with `movement`."""
    for name, value in structs.asdict(live.window).items():
        if value != getattr(replayed.window, name) and (whole_history or name != "full"):
            yield f"{name}: published {value}, replayed {getattr(replayed.window, name)}"
    ours, theirs = list(replayed.itemsets), list(live.itemsets)
    if not (live.complete and replayed.complete):
        # Each is exact up to its own length, and a limit on their number may have cut either list short.
        length = min(each.exact_to_length or 2**62 for each in (live, replayed))
        ours, theirs = ([each for each in side if len(each.items) <= length] for side in (ours, theirs))
        ours, theirs, movement = ours[: len(theirs)], theirs[: len(ours)], False
    yield from _itemset_differences(theirs, ours, movement)
    if movement and list(live.left) != list(replayed.left):
        yield "the itemsets that left differ"
    if live.complete and replayed.complete:
        # Movers need a full window, which a replay of part of the history may not know that it has.
        movers = ("rising", "fading") if live.window.full == replayed.window.full else ()
        for name in ("unconfirmed", *movers):
            found = _itemset_differences(getattr(live, name) or (), getattr(replayed, name) or (), False)
            yield from (f"{name}: {difference}" for difference in found)
        if live.partners != replayed.partners:
            yield "the partners differ"


def _itemset_differences(
    live: Sequence[Itemset], replayed: Sequence[Itemset], movement: bool
) -> Iterator[str]:
    published = {itemset.items: itemset for itemset in live}
    order = [each.items for each in replayed]
    if published.keys() == set(order) and list(published) != order:
        yield "the itemsets are in another order"
    for itemset in replayed:
        name, other = " + ".join(itemset.items), published.pop(itemset.items, None)
        if other is None:
            yield f"{name}: replayed, but not published"
        elif other != itemset:
            for figure, now in structs.asdict(itemset).items():
                if (then := getattr(other, figure)) != now and (movement or figure != "previous_rank"):
                    yield f"{name}: {figure} published {then}, replayed {now}"
    for items in published:
        yield f"{' + '.join(items)}: published, but not replayed"
