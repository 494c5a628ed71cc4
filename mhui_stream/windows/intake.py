"""What an engine and a relay both have: a ledger, its clock, and the rules for what gets in."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Codes, Ints, Words
from mhui_stream.batch import Batch, Reject
from mhui_stream.columns import Cells, columns_of, own_names, select_lines, starts_of
from mhui_stream.errors import InputError
from mhui_stream.job import Job
from mhui_stream.model import Source
from mhui_stream.texts import Texts
from mhui_stream.windows import identity
from mhui_stream.windows.admission import REPEAT, TOO_LATE, Arrivals, Policy, Rulings, admit
from mhui_stream.windows.baskets import NO_QUANTITIES, ItemTotals, add_up
from mhui_stream.windows.kinds import kind_of
from mhui_stream.windows.ledger import Ledger
from mhui_stream.windows.line_records import admit_lines, first_stray
from mhui_stream.windows.rows import AFTER_ALL, BEFORE_ALL, NO_LINE, OLD_IDENTITY, Rows, live_rows
from mhui_stream.windows.timekeeper import Timekeeper
from mhui_stream.windows.vocabulary import ItemFacts

_NO_IDS = np.empty((0, 2), np.uint64)
_NO_OFFSETS = np.empty(0, np.int64)
_NO_MARKS = np.empty(0, np.uint64)
_COPIED = [name for name, kind in columns_of(Batch).items() if name in columns_of(Rows) and not kind.of_lines]


class Admission(NamedTuple):
    """What became of a batch: every transaction is accepted, a dropped repeat or a reject."""

    accepted: int
    repeats: int
    rejects: list[Reject]


class _Items(NamedTuple):
    """The code of each of a batch's names, and the digest of each code's name."""

    codes: Codes
    digests: Words


class Intake:
    """Admits transactions to a ledger, and knows which of its rows are still needed."""

    def __init__(
        self, job: Job, origin: Source, facts: ItemFacts | None, *, for_mining: bool, partitions: int
    ) -> None:
        """Unless it is `for_mining`, it keeps only what later records are judged by."""
        self.kind = kind = kind_of(job.window)
        self.ledger = Ledger(job, kind, facts)
        self.timekeeper = Timekeeper(job.window, kind)
        self._job, self._origin, self._for_mining, self._partitions = job, origin, for_mining, partitions
        self._policy = Policy(kind.span, kind.by_count, job.input.same_id == "replace", kind.by_time, flags=0)

    def live_rows(self, start: int = 0, most: int = AFTER_ALL) -> Ints:
        """The first `most` rows from `start` on that are still needed."""
        ledger = self.ledger
        horizons = self.kind.needed_from(ledger.sources, self.timekeeper.first_open)
        if self._for_mining:
            horizons = np.minimum(horizons, ledger.sources.due)
        return live_rows(ledger.rows, start, ledger.count, most, horizons, ledger.span)

    def admit(
        self, batch: Batch, offsets: Ints | None, stream_times: Ints | None = None, flags: int = 0
    ) -> tuple[Admission, Rulings]:
        """Admit by our own clock, or by the `stream_times` that the records met in their partition."""
        ledger, size = self.ledger, len(batch)
        policy = self._policy if stream_times is None else self._policy._replace(ticks=False, flags=flags)
        ledger.has_old_identities |= bool(flags & OLD_IDENTITY)
        if self._for_mining:
            items = _Items(ledger.vocabulary.codes(batch.names, batch.labels), ledger.vocabulary.digests)
        else:  # no line is kept, so the batch's own codes will do
            items = _Items(np.arange(len(batch.names), dtype=np.int32), Texts.of(batch.names).digests)
        told_apart = self._job.window.scope == "key" and not ledger.by_line
        ids = batch.ids if told_apart else identity.keyed(batch)
        new = Arrivals(
            starts=batch.starts,
            sources=self._sources(batch),
            times=batch.times,
            positions=self.kind.positions(batch.times),
            first_open=self.kind.first_open(batch.times if stream_times is None else stream_times),
            offsets=_NO_OFFSETS if offsets is None else offsets,
            marks=identity.marks(ids, batch, by_id_alone=ledger.by_line) if policy.ticks else _NO_MARKS,
            identities=ids,
            old_identities=_NO_IDS,
        )
        stream_time, moved_by = np.empty((2, size), np.int64)
        out = Rulings(np.zeros(size, np.uint8), stream_time, moved_by, np.empty(2 * size, np.int64))
        (self._admit_lines if ledger.by_line else self._admit_orders)(batch, items, new, policy, out)
        if not out.verdict.any():
            return Admission(size, 0, []), out
        repeats = int(np.count_nonzero(out.verdict == REPEAT))
        rejects = [_too_late(batch, row, out) for row in np.flatnonzero(out.verdict == TOO_LATE).tolist()]
        return Admission(size - repeats - len(rejects), repeats, rejects), out

    def _sources(self, batch: Batch) -> Codes:
        if self._job.window.scope != "key":
            return self.ledger.source_numbers([None]).repeat(len(batch))
        used, keys = own_names(batch.key_names, batch.keys)
        return self.ledger.source_numbers(used)[keys]

    def _admit_orders(self, batch: Batch, items: _Items, new: Arrivals, policy: Policy, out: Rulings) -> None:
        ledger, clock = self.ledger, self.timekeeper.clock
        quantities = NO_QUANTITIES if batch.quantities is None else batch.quantities
        with_ids = self._job.input.same_id != "keep" and bool(batch.ids.any())
        ledger.reserve(len(batch), len(batch.items), with_ids=with_ids)
        totals = add_up(batch.starts, batch.items, batch.amounts, quantities, items.codes, ledger.room())
        new = self._identified(new, batch, items, totals) if with_ids else new._replace(identities=_NO_IDS)
        added = admit(new, policy, clock, ledger.rows, ledger.count, ledger.slots, ledger.sources, out)
        admitted = out.transaction[:added]
        starts, lines = (
            (totals.starts, slice(None)) if added == len(batch) else select_lines(totals.starts, admitted)
        )
        columns: dict[str, Cells] = {
            "items": totals.items,
            "amounts": totals.amounts,
            "contrary": totals.contrary,
        }
        self._append(
            batch, admitted, starts, {name: each[lines] for name, each in columns.items() if len(each)}
        )

    def _identified(self, new: Arrivals, batch: Batch, items: _Items, totals: ItemTotals) -> Arrivals:
        """A correction shares its original's id, and a retry its contents too."""
        ledger = self.ledger
        old = batch.ids if ledger.has_old_identities else _NO_IDS
        if self._policy.replace:
            return new._replace(old_identities=old)
        codes, digests = items
        return new._replace(
            identities=identity.with_statement(new.identities, batch, codes, totals, digests),
            old_identities=identity.with_amounts(old, batch, totals, digests) if len(old) else old,
        )

    def _admit_lines(self, batch: Batch, items: _Items, new: Arrivals, policy: Policy, out: Rulings) -> None:
        ledger, clock, source = self.ledger, self.timekeeper.clock, self._job.input
        if (np.diff(batch.starts) > 1).any():
            raise ValueError("a line record holds one line at the most")
        within_order = source.records == "lines" or bool(source.fields.line)
        orders, line_ids = identity.of_lines(batch, new.identities, within_order=within_order)
        ledger.reserve(2 * len(batch), len(batch.items), with_ids=True)
        new, first, slots = new._replace(identities=orders), ledger.count, (ledger.slots, ledger.line_slots)
        added = admit_lines(new, line_ids, policy, clock, ledger.rows, first, *slots, ledger.sources, out)
        admitted, has_line = (
            out.transaction[:added],
            (ledger.rows.flags[first : first + added] & NO_LINE) == 0,
        )
        lines = batch.starts[admitted[has_line]]
        columns: dict[str, Cells] = {
            "items": items.codes[batch.items[lines]],
            "amounts": batch.amounts[lines],
        }
        if batch.quantities is not None:
            columns["quantities"] = batch.quantities[lines]
        self._append(batch, admitted, starts_of(has_line.astype(np.int64)), columns)
        if self._partitions > 1 and batch.record_keys is not None:
            stray = first_stray(ledger.rows, np.arange(first, ledger.count))
            if stray is not None:
                offset = new.offsets[admitted[stray]] if len(new.offsets) else admitted[stray]
                raise _split_order(self._origin, int(offset), source.records)

    def _append(self, batch: Batch, admitted: Ints, starts: Ints, lines: dict[str, Cells]) -> None:
        """Give the rows that admission has settled their lines, and what else their transactions have."""
        wanted = _COPIED if self._for_mining else ["record_keys"]
        columns = {name: each[admitted] for name in wanted if (each := getattr(batch, name)) is not None}
        if self._for_mining:
            self.ledger.append(starts, columns | lines)
        else:
            self.ledger.append(np.zeros_like(starts), columns)


def _too_late(batch: Batch, row: int, out: Rulings) -> Reject:
    reached = "the input has ended"
    if out.stream_time[row] != BEFORE_ALL:
        reached = f"the stream has reached {_spell(out.stream_time[row])}"
        reached += f" (by the record at offset {out.moved_by[row]})" if out.moved_by[row] >= 0 else ""
    return Reject(
        row,
        "TooLate",
        f"its time is {_spell(batch.times[row])}, but {reached} and every window that covers it is final; "
        "a longer window.grace waits for such records",
    )


def _split_order(origin: Source, offset: int, records: str) -> InputError:
    fix = "Key the records by their order's id."
    if records == "debezium":
        fix = (
            "Set the connector's message.key.columns to the order's id, and input.fields.line to the line's "
            "own id."
        )
    return InputError(
        f"{origin.topic}/{origin.partition}, offset {offset}: this line and an earlier one of its order have "
        f"different record keys, so an order's lines are spread over the topic's partitions. {fix}"
    )


def _spell(time: int) -> str:
    return f"{datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=int(time)):%Y-%m-%dT%H:%M:%SZ}"
