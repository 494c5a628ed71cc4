"""Keeps a table of records in step with an engine, writing little more than what has changed."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from mhui_stream.arrays import Ints
from mhui_stream.errors import DamagedStateError
from mhui_stream.state import records
from mhui_stream.state.head import HEAD, Head, check_settings, meaningful_settings, read_head
from mhui_stream.state.packing import LARGEST_RECORD, Body, read_envelope, seal, unseal
from mhui_stream.windows.engine import Engine
from mhui_stream.windows.intake import Intake
from mhui_stream.windows.merging import GlobalEngine

CHUNK_CELLS = 100_000
"""About how many rows and lines make a full chunk."""
SMALL_CHUNK_CELLS = 4_000
"""A smaller chunk is written again with the rows after it, once they are half its size."""
SPARE_ROWS = 2_000
"""Stored rows may be twice the live ones, and this many more, before all are written afresh."""


class _Stored(NamedTuple):
    checksum: int
    size: int


class _Chunk(NamedTuple):
    first_serial: int
    rows: int
    cells: int


class Journal:
    """The stored form of one engine or relay.

    Rows go to numbered chunks, which are added at the end and dropped from the front. Each source has a
    record, and the head says which of both are in force.
    """

    def __init__(self, intake: Intake, stored: Mapping[bytes, bytes]) -> None:
        """Restore a new `intake` from its `stored` records. With none, all it holds is yet to be saved."""
        self._intake = intake
        self._engine = intake if isinstance(intake, Engine) else None
        self._settings = meaningful_settings(intake.job)
        self._values: dict[str, _Stored] = {}
        self._chunks: list[_Chunk] = []
        self._checksum = self._rows_since_survey = self._saved_serial = self._oldest_serial = 0
        self._changes: dict[bytes, bytes | None] = dict.fromkeys(key for key in stored if key != HEAD)
        self.size = 0
        """Bytes in the chunks and the sources' records."""
        if HEAD not in stored and stored:
            raise DamagedStateError("the stored state has no head record")
        head = read_head(stored[HEAD]) if stored else Head({})
        self.progress = head.progress
        self._first_chunk, self._sources = head.first_chunk, head.sources
        if head.sources:
            check_settings(head.settings, intake.job)
            self._restore(head, stored)
        if isinstance(intake, GlobalEngine):
            topics = {source.topic for source in intake.standings}  # the job may since have dropped one
            intake.standings.update(entry for entry in head.standings if entry[0].topic in topics)

    def changes(self, progress: Mapping[str, Any]) -> list[tuple[bytes, bytes | None]]:
        """The records to write, and with None to delete, all or nothing. The head is the last."""
        self._drop_dead_chunks()
        self._save_rows()
        self._save_sources()
        self.progress = dict(progress)
        standings = self._engine.standings if isinstance(self._engine, GlobalEngine) else {}
        head = Head(
            progress=self.progress,
            settings=self._settings,
            clock=records.save_clock(self._intake),
            first_chunk=self._first_chunk,
            chunks=len(self._chunks),
            sources=self._sources,
            checksum=self._checksum,
            standings=list(standings.items()),
        )
        changes, self._changes = self._changes, {}
        return [*changes.items(), (HEAD, seal(head))]

    def _restore(self, head: Head, stored: Mapping[bytes, bytes]) -> None:
        intake, ledger = self._intake, self._intake.ledger
        sources = [self._read(stored, f"source/{n}", records.SourceRecord) for n in range(head.sources)]
        ledger.source_numbers([source.key for source in sources])
        for number in range(head.first_chunk, head.first_chunk + head.chunks):
            chunk = self._read(stored, f"chunk/{number}", records.Chunk)
            rows = chunk.source.count
            self._chunks.append(_Chunk(ledger.next_serial, rows, rows + chunk.amounts.count))
            records.restore_rows(intake, chunk)
        if self._checksum != head.checksum:
            raise DamagedStateError("the stored records are not all from the same checkpoint")
        ledger.relink()
        self._saved_serial = ledger.next_serial
        records.restore_clock(intake, head.clock)
        if self._engine:
            self._engine.name_series()
            for number, source in enumerate(sources):
                records.restore_source(self._engine, number, source)
            self._engine.resume()

    def _drop_dead_chunks(self) -> None:
        ledger = self._intake.ledger
        oldest = self._intake.live_rows(ledger.row_of(self._oldest_serial), most=1)
        self._oldest_serial = int(ledger.rows.serial[oldest[0]]) if len(oldest) else ledger.next_serial
        while self._chunks and self._end_of_first_chunk() <= self._oldest_serial:
            self._delete(f"chunk/{self._first_chunk}")
            self._first_chunk += 1
            del self._chunks[0]

    def _end_of_first_chunk(self) -> int:
        return self._chunks[1].first_serial if len(self._chunks) > 1 else self._saved_serial

    def _save_rows(self) -> None:
        ledger, start = self._intake.ledger, self._saved_serial
        if start == ledger.next_serial:
            return
        self._rows_since_survey += ledger.next_serial - start
        first_row = ledger.row_of(start)
        cells = ledger.count - first_row + ledger.lines - int(ledger.rows.starts[first_row])
        afresh = self._is_mostly_dead()
        while self._chunks and (afresh or self._chunks[-1].cells <= min(2 * cells, SMALL_CHUNK_CELLS)):
            absorbed = self._chunks.pop()
            self._delete(f"chunk/{self._first_chunk + len(self._chunks)}")
            start, cells = absorbed.first_serial, cells + absorbed.cells
        live = self._intake.live_rows(ledger.row_of(start))
        for rows in _pieces(live, ledger.rows.starts, CHUNK_CELLS):
            chunk = records.save_rows(self._intake, rows)
            self._write(f"chunk/{self._first_chunk + len(self._chunks)}", chunk)
            self._chunks.append(
                _Chunk(int(ledger.rows.serial[rows[0]]), len(rows), len(rows) + chunk.amounts.count)
            )
        self._saved_serial = ledger.next_serial

    def _is_mostly_dead(self) -> bool:
        """A quiet key, or a time far ahead, keeps the first chunk alive, and with it every dead one after."""
        if self._rows_since_survey < max(SPARE_ROWS, self._intake.held // 4):
            return False
        self._rows_since_survey = 0
        rows = sum(chunk.rows for chunk in self._chunks[1:])  # the first is always dying
        return rows > 2 * len(self._intake.live_rows()) + SPARE_ROWS

    def _save_sources(self) -> None:
        known, self._sources = self._sources, len(self._intake.ledger.keys)
        if self._engine:
            self._engine.name_series()
            for number in sorted(self._engine.unsaved.union(range(known, self._sources))):
                self._write(f"source/{number}", records.save_source(self._engine, number))
            self._engine.unsaved.clear()
        elif known < self._sources:
            self._write("source/0", records.SourceRecord(key=None))

    def _read(self, stored: Mapping[bytes, bytes], name: str, kind: type[Body]) -> Body:
        try:
            first = stored[_key(name, 0)]
            keys = self._count_in(name, _Stored(*read_envelope(first, name)))
            value = b"".join([first, *(stored[key] for key in keys[1:])])
        except KeyError:
            raise DamagedStateError(f"the stored record {name} is missing") from None
        for key in keys:
            del self._changes[key]  # what is left there in the end is stray, and gets deleted
        return unseal(value, kind, name)

    def _write(self, name: str, body: Struct) -> None:
        value = seal(body)
        self._delete(name)
        for part, key in enumerate(self._count_in(name, _Stored(*read_envelope(value, name)))):
            self._changes[key] = value[part * LARGEST_RECORD : (part + 1) * LARGEST_RECORD]

    def _delete(self, name: str) -> None:
        if value := self._values.pop(name, None):
            self._checksum -= value.checksum
            self.size -= value.size
            self._changes.update(dict.fromkeys(_keys(name, value)))

    def _count_in(self, name: str, value: _Stored) -> list[bytes]:
        self._values[name] = value
        self._checksum += value.checksum
        self.size += value.size
        return _keys(name, value)


def _key(name: str, part: int) -> bytes:
    return f"{name}/{part}".encode()


def _keys(name: str, value: _Stored) -> list[bytes]:
    return [_key(name, part) for part in range(-(-value.size // LARGEST_RECORD))]


def _pieces(rows: Ints, starts: Ints, cells: int) -> Iterator[Ints]:
    """Cut `rows` into runs of about that many rows and lines."""
    if len(rows):
        piece = np.cumsum(starts[rows + 1] - starts[rows] + 1) // cells
        yield from np.split(rows, np.flatnonzero(np.diff(piece)) + 1) if piece[-1] else [rows]
