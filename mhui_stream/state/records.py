"""The engine's rows, series and clock as stored records, and back.

Time units are stored as the times at which they begin: their numbers depend on the zone database.
"""

import numpy as np
from msgspec import Struct

from mhui_stream.arrays import Ints
from mhui_stream.columns import own_names
from mhui_stream.state.head import Clock
from mhui_stream.state.packing import Column, pack_digests, read_digests
from mhui_stream.windows.admission import JUMP, JUMP_OPEN, NEWEST, OPEN, STREAM_TIME
from mhui_stream.windows.engine import Engine
from mhui_stream.windows.intake import Intake
from mhui_stream.windows.ledger import Extract
from mhui_stream.windows.movement import Listing
from mhui_stream.windows.rows import BEFORE_ALL


class Lists(Struct):
    """Lists of items: the lines of transactions, or itemsets."""

    names: list[str]
    lengths: Column
    items: Column


class Chunk(Struct):
    """A run of rows."""

    lines: Lists
    amounts: Column
    source: Column
    position: Column
    enters: Column
    flags: Column
    identity: bytes


class SourceRecord(Struct):
    """A source's key, and how far its windows have been published."""

    key: str | None
    first: int | None = None
    last: int | None = None
    showing: bool = False
    previous: Lists | None = None


def save_rows(intake: Intake, chosen: Ints) -> Chunk:
    rows = intake.ledger.extract(chosen)
    position, enters = rows.position, rows.enters
    if intake.calendar:
        position, enters = intake.calendar.starts(position), intake.calendar.starts(enters)
    return Chunk(
        Lists(rows.names, Column.of(np.diff(rows.starts)), Column.of(rows.items)),
        Column.of(rows.amounts),
        Column.of(rows.source),
        Column.of(position),
        Column.of(enters),
        Column.of(rows.flags),
        pack_digests(rows.identity),
    )


def restore_rows(intake: Intake, chunk: Chunk) -> None:
    position, enters = chunk.position.read(), chunk.enters.read()
    if intake.calendar:
        position, enters = intake.calendar.units(position), intake.calendar.units(enters)
    intake.ledger.restore(
        Extract(
            chunk.lines.names,
            chunk.source.read(np.int32),
            position,
            enters,
            chunk.flags.read(np.uint8),
            read_digests(chunk.identity, len(position)),
            chunk.lines.lengths.read_starts(),
            chunk.lines.items.read(np.int32),
            chunk.amounts.read(),
        )
    )


def save_source(engine: Engine, number: int) -> SourceRecord:
    series = engine.series[number]
    previous = None
    if series.previous:
        names, items = own_names(engine.ledger.vocabulary.names, series.previous.items)
        previous = Lists(names, Column.of(np.diff(series.previous.starts)), Column.of(items))
    first, last = _stored(engine, series.first), _stored(engine, series.last)
    return SourceRecord(series.source.key, first, last, series.showing, previous)


def restore_source(engine: Engine, number: int, record: SourceRecord) -> None:
    series = engine.series[number]
    series.first = None if record.first is None else _position(engine, record.first)
    series.last, series.showing = _position(engine, record.last), record.showing
    if record.previous:
        codes = engine.ledger.vocabulary.codes(record.previous.names)
        series.previous = Listing(record.previous.lengths.read_starts(), codes[record.previous.items.read()])


def save_clock(intake: Intake) -> Clock:
    times = [None if cell == BEFORE_ALL else cell for cell in intake.clock.tolist()]
    return Clock(times[STREAM_TIME], _stored(intake, times[OPEN]), times[JUMP], times[NEWEST])


def restore_clock(intake: Intake, stored: Clock) -> None:
    clock = intake.clock
    for cell, time in ((STREAM_TIME, stored.stream_time), (JUMP, stored.jump), (NEWEST, stored.newest)):
        clock[cell] = BEFORE_ALL if time is None else time
    clock[OPEN] = _position(intake, stored.open_from)
    if intake.calendar:
        clock[JUMP_OPEN] = intake.first_open(clock[[JUMP]])[0]


def _stored(intake: Intake, position: int | None) -> int | None:
    if position is None or position == BEFORE_ALL:
        return None
    return intake.calendar.start(position) if intake.calendar else position


def _position(intake: Intake, stored: int | None) -> int:
    if stored is None:
        return BEFORE_ALL
    return intake.calendar.unit(stored) if intake.calendar else stored
