"""One input, from any mix of files, frames and lists."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from mhui_stream.batch import Batch, join_batches
from mhui_stream.errors import InputError, JobError
from mhui_stream.job import Job
from mhui_stream.reading.files import kinds
from mhui_stream.reading.files.account import Account, InputTally
from mhui_stream.reading.files.json_values import JsonTexts
from mhui_stream.reading.files.objects import ObjectReader
from mhui_stream.reading.files.ordering import TimedList, batch_size, by_time
from mhui_stream.reading.files.parts import Part
from mhui_stream.reading.files.writing import record_keys
from mhui_stream.reading.messages.encoder import serialise
from mhui_stream.reading.products import Catalog

KeyAndValue = tuple[bytes | None, bytes]


class Sales:
    """Reads a job's transactions, and keeps a `tally` of them.

    If `may_count`, sales that have no money at all are read all the same. From the first batch on, `job` is
    then the one that mines them by count, with no weights.
    """

    def __init__(self, job: Job, catalog: Catalog, may_count: bool = False) -> None:
        self._account = Account(job, catalog, may_count)
        self._unmet = set[str]()
        self.expect_items_of(job)

    def expect_items_of(self, job: Job) -> None:
        """Look out for what the job includes and excludes."""
        named = {str(item) for item in (*job.mine.include, *job.mine.exclude)}
        self._unmet |= named.difference(self._account.catalog.categories.values()) if named else named

    @property
    def unmet(self) -> str | None:
        """What to say of those that no sale so far has had."""
        missing = ", ".join(map(repr, sorted(self._unmet)))
        advice = "mine.include and mine.exclude take items, and not their labels."
        return f"No sale has {missing}. {advice}" if missing else None

    @property
    def unsold(self) -> Mapping[str, list[str]]:
        """For a table's column such as a status, its values on rows that seem not to be sales."""
        return self._account.unsold

    @property
    def tally(self) -> InputTally:
        return self._account.tally

    @property
    def is_counted(self) -> bool:
        return self._account.counted_as is not None

    @property
    def job(self) -> Job:
        return self._account.counted_as[0] if self._account.counted_as else self._account.job

    def from_files(self, paths: Iterable[str | Path]) -> Iterator[Batch]:
        """Of files, folders, patterns and "-"; sorted by time for a time window."""
        return self._batches(kinds.contents_of(paths, self._account))

    def from_frame(self, frame: Any) -> Iterator[Batch]:
        """Of a pandas, Polars or Arrow table, read as a file of it would be."""
        from mhui_stream.reading.files.tables.frames import polars_frames, typed_contents

        return self._batches(typed_contents(polars_frames(frame), "the data frame", 0, self.job))

    def from_objects(self, transactions: Iterable[Mapping[str, Any] | Iterable[Any]]) -> Batch:
        """Each object is a transaction, or else its list of items."""
        return self._noted(self._objects.read_objects(transactions)).batch

    def as_records(self, paths: Iterable[str | Path]) -> Iterator[list[KeyAndValue]]:
        """The transactions of `from_files`, as keys and messages that the same job reads back."""
        job = self.job
        serialise({}, job)  # refuse a format that we cannot write before reading anything
        if job.input.records == "debezium":
            raise JobError('input.records = "debezium" can be read but not written; use its connector')
        runs: Iterator[TimedList[KeyAndValue]] = (
            TimedList(batch.times, list(zip(record_keys(batch, job), messages(), strict=True)))
            for batch, messages in self._parts(kinds.contents_of(paths, self._account))
        )
        if job.window.by_time:
            runs = by_time(
                runs, TimedList.join, lambda run: sum(len(value) + 100 for _, value in run.objects)
            )
        return (run.objects for run in runs)

    def check_whole(self) -> None:
        """Refuse what only the whole input shows: a stated path that nothing has, or no good row at all."""
        if self.tally.first_bad_row and not self.tally.transactions:
            raise InputError(f"every row is bad. The first is {self.tally.first_bad_row}")
        if "_objects" in vars(self):
            self._objects.check_paths()

    @cached_property
    def _objects(self) -> ObjectReader:
        return ObjectReader(self._account)

    def _noted(self, part: Part) -> Part:
        if self._unmet:
            self._unmet.difference_update(part.batch.names)
        return part

    def _batches(self, contents: "Iterator[kinds.Content]") -> Iterator[Batch]:
        batches = (part.batch for part in self._parts(contents))
        return by_time(batches, join_batches, batch_size) if self.job.window.by_time else batches

    def _parts(self, contents: "Iterator[kinds.Content]") -> Iterator[Part]:
        for kind, run in itertools.groupby(contents, type):
            parts: Any = run
            if kind is JsonTexts:
                parts = map(self._objects.read_json, parts)
            elif kind is not Part:
                from mhui_stream.reading.files.tables.table import read_sheets

                parts = read_sheets(parts, self._account)
            yield from (self._noted(part) for part in parts if len(part.batch))
        self.check_whole()


def read_files(paths: Iterable[str | Path], job: Job, catalog: Catalog) -> Iterator[Batch]:
    """`Sales.from_files`, for a caller that needs no tally."""
    return Sales(job, catalog).from_files(paths)
