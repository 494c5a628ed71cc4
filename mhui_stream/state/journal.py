"""Keeps a table of entries in step with an engine, writing little more than what has changed."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, structs

from mhui_stream.errors import DamagedStateError
from mhui_stream.state.envelope import LARGEST_VALUE, Body, read_envelope, seal, unseal
from mhui_stream.state.head import HEAD, Head, check_settings, meaningful_settings, read_head
from mhui_stream.state.packing import PackedRun
from mhui_stream.windows.rows import Rows
from mhui_stream.windows.snapshot import EngineSnapshot, Extract, Restorable, SourceSnapshot
from mhui_stream.windows.timekeeper import LostSpan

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

    @classmethod
    def of(cls, first_serial: int, extract: Extract) -> "_Chunk":
        starts = extract.columns["starts"]
        return cls(first_serial, len(starts) - 1, len(starts) - 1 + int(starts[-1]))


class _SourceEntry(Struct, omit_defaults=True):
    """A `SourceSnapshot`."""

    key: str | None
    first: int | None = None
    last: int | None = None
    showing: bool = False
    emptied: int | None = None
    gaps: tuple[LostSpan, ...] = ()
    previous: PackedRun | None = None


class Journal:
    """The stored form of one engine or relay.

    Rows go to numbered chunks, which are added at the end and dropped from the front. Each source has an
    entry, and the head has the rest, with a checksum of all that is in force.
    """

    def __init__(self, owner: Restorable, stored: Mapping[bytes, bytes]) -> None:
        """Restore a new `owner` from its `stored` entries. With none, all it holds is yet to be saved."""
        self._owner, self._rows = owner, owner.rows
        self._settings = meaningful_settings(owner.job)
        self._values: dict[str, _Stored] = {}
        self._chunks: list[_Chunk] = []
        self._checksum = self._rows_since_survey = self._saved_serial = self._oldest_serial = 0
        self._changes: dict[bytes, bytes | None] = dict.fromkeys(key for key in stored if key != HEAD)
        self.size = 0
        """Bytes in the chunks and the sources' entries."""
        if HEAD not in stored and stored:
            raise DamagedStateError("the stored state has no head entry")
        head = read_head(stored[HEAD]) if stored else Head({})
        self.progress, self._first_chunk = head.progress, head.first_chunk
        self._is_in_step = bool(head.settings)
        if self._is_in_step:
            self._restore(head, stored)

    def changes(self, progress: Mapping[str, Any]) -> list[tuple[bytes, bytes | None]]:
        """The entries to write, and with None to delete, all or nothing. The head is the last."""
        self._drop_dead_chunks()
        self._save_rows()
        snapshot = self._owner.snapshot(whole=not self._is_in_step)
        for serial, source in sorted(snapshot.sources.items()):
            if source:
                self._write(
                    f"source/{serial}",
                    _SourceEntry(*source[:-1], source.previous and PackedRun.of(source.previous)),
                )
            else:
                self._delete(f"source/{serial}")
        self.progress, self._is_in_step = dict(progress), True
        head = Head(
            progress=self.progress,
            settings=self._settings,
            clock=snapshot.clock,
            first_chunk=self._first_chunk,
            chunks=len(self._chunks),
            next_source=snapshot.next_source,
            checksum=self._checksum,
            standings=snapshot.standings,
        )
        changes, self._changes = self._changes, {}
        return [*changes.items(), (HEAD, seal(head))]

    def _restore(self, head: Head, stored: Mapping[bytes, bytes]) -> None:
        if head.next_source:
            check_settings(head.settings, self._owner.job)
        serials = {int(key.split(b"/")[1]) for key in stored if key.startswith(b"source/")}
        sources: dict[int, SourceSnapshot | None] = {}
        for serial in filter(head.next_source.__gt__, serials):
            *fields, previous = structs.astuple(self._read(stored, f"source/{serial}", _SourceEntry))
            sources[serial] = SourceSnapshot(*fields)._replace(previous=previous and previous.read(Rows))
        snapshot = EngineSnapshot(head.clock, sources, head.next_source, head.standings)
        self._owner.restore(snapshot, self._read_chunks(head, stored))
        self._saved_serial = self._rows.end

    def _read_chunks(self, head: Head, stored: Mapping[bytes, bytes]) -> Iterator[Extract]:
        for number in range(head.first_chunk, head.first_chunk + head.chunks):
            extract = self._read(stored, f"chunk/{number}", PackedRun).read(Rows, source=np.int64)  # a serial
            self._chunks.append(_Chunk.of(self._rows.end, extract))
            yield extract
        if self._checksum != head.checksum:
            raise DamagedStateError("the stored entries are not all from the same checkpoint")

    def _drop_dead_chunks(self) -> None:
        self._oldest_serial = self._rows.first_live(self._oldest_serial)
        while self._chunks and self._end_of_first_chunk() <= self._oldest_serial:
            self._delete(f"chunk/{self._first_chunk}")
            self._first_chunk += 1
            del self._chunks[0]

    def _end_of_first_chunk(self) -> int:
        return self._chunks[1].first_serial if len(self._chunks) > 1 else self._saved_serial

    def _save_rows(self) -> None:
        start = self._saved_serial
        if start == self._rows.end:
            return
        self._rows_since_survey += self._rows.end - start
        cells, afresh = self._rows.cells(start), self._is_mostly_dead()
        while self._chunks and (afresh or self._chunks[-1].cells <= min(2 * cells, SMALL_CHUNK_CELLS)):
            absorbed = self._chunks.pop()
            self._delete(f"chunk/{self._first_chunk + len(self._chunks)}")
            start, cells = absorbed.first_serial, cells + absorbed.cells
        for first_serial, extract in self._rows.extracts(start, CHUNK_CELLS):
            self._write(f"chunk/{self._first_chunk + len(self._chunks)}", PackedRun.of(extract))
            self._chunks.append(_Chunk.of(first_serial, extract))
        self._saved_serial = self._rows.end

    def _is_mostly_dead(self) -> bool:
        """A quiet key, or a time far ahead, keeps the first chunk alive, and with it every dead one after."""
        if self._rows_since_survey < max(SPARE_ROWS, self._rows.held // 4):
            return False
        self._rows_since_survey = 0
        rows = sum(chunk.rows for chunk in self._chunks[1:])  # the first is always dying
        return rows > 2 * self._rows.count_live() + SPARE_ROWS

    def _read(self, stored: Mapping[bytes, bytes], name: str, kind: type[Body]) -> Body:
        try:
            first = stored[_key(name, 0)]
            keys = self._count_in(name, _Stored(*read_envelope(first, name)))
            value = b"".join([first, *(stored[key] for key in keys[1:])])
        except KeyError:
            raise DamagedStateError(f"the stored entry {name} is missing") from None
        for key in keys:
            del self._changes[key]  # what is left there in the end is stray, and gets deleted
        return unseal(value, kind, name)

    def _write(self, name: str, body: Struct) -> None:
        value = seal(body)
        self._delete(name)
        for part, key in enumerate(self._count_in(name, _Stored(*read_envelope(value, name)))):
            self._changes[key] = value[part * LARGEST_VALUE : (part + 1) * LARGEST_VALUE]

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
    return [_key(name, part) for part in range(-(-value.size // LARGEST_VALUE))]
