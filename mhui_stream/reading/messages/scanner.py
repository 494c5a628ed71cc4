"""One pass over MessagePack records that checks their structure and finds the wanted fields."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Bools, Bytes, Ints
from mhui_stream.compiled import inline, kernel
from mhui_stream.reading.messages.lookup import (
    ABSENT,
    FIRST_USE,
    ITEM_SLOT,
    ITEMS_SLOT,
    LINE,
    NEXT_USE,
    NONE,
    OF_LINE,
    RANK,
    RECENT_SHAPE,
    RECORD,
    SLOT,
    USE_RANK,
    Tables,
    Wanted,
    entry,
    look_up,
    lookup_for,
)
from mhui_stream.reading.messages.tokens import ARRAY, INVALID, MAP, NIL, TEXT, token_at
from mhui_stream.reading.rules import (
    MAX_DEPTH,
    MAX_LINES,
    MAX_RECORD_BYTES,
    Fault,
    too_deep,
    too_large,
    too_many_lines,
)

# The first four are the verdicts on a well-formed object, whose other fields can be read.
SOUND, NO_ITEMS, NOT_A_LIST, TOO_MANY_LINES, NOT_A_MAP, MALFORMED, TRAILING, TOO_DEEP, TOO_LARGE = range(9)

# How the entries of an open container find their nodes.
_BY_NAME, _BY_INDEX, _ALL_ALIKE = range(3)


class Scan(NamedTuple):
    """What one pass found. A record that is not sound has no lines."""

    verdicts: Bytes
    starts: Ints
    places: dict[str, Ints]
    """For each field that some record has: its place in every record, or in every line."""


class Scanner:
    """Looks for one job's fields. If "items" is not among them, each record is one line."""

    def __init__(self, wanted: Sequence[Wanted]) -> None:
        self._slots, self._tables = lookup_for(tuple(wanted))
        self._of_lines = {each.field for each in wanted if each.of_line}
        self._is_flat = all(each.field != "items" for each in wanted)
        self._lines_per_byte = 1 / 16

    def scan(self, data: Bytes, spans: Ints) -> Scan:
        room = min(int(len(data) * self._lines_per_byte), len(spans) * MAX_LINES) + 64
        while True:
            # A slot's row is filled in when it is first used, so the memory of the others is never touched.
            places = np.empty((len(self._slots), max(room, len(spans))), np.int64)
            used = np.zeros(len(self._slots), np.bool_)
            verdicts, starts = _scan(data, spans, self._tables, self._is_flat, places, used)
            if starts[-1] >= 0:
                break
            room *= 2
        self._lines_per_byte = 1.5 * starts[-1] / len(data)
        found = {
            field: places[slot, : starts[-1] if field in self._of_lines else len(spans)]
            for (field, slot), is_used in zip(self._slots.items(), used.tolist(), strict=True)
            if is_used
        }
        if (
            np.count_nonzero(verdicts) and verdicts.max() >= NOT_A_MAP
        ):  # such a record's tokens may run past the buffer
            for field in found.keys() - self._of_lines:
                found[field][verdicts >= NOT_A_MAP] = ABSENT
        return Scan(verdicts, np.arange(len(spans) + 1) if self._is_flat else starts, found)


def explain(verdict: int, items: str) -> Fault:
    """Why a record is not sound. `items` is where its lines should be."""
    if verdict in (MALFORMED, TRAILING):
        is_cut = verdict == MALFORMED
        flaw = "is not valid MessagePack" if is_cut else "goes on after its first value"
        return Fault("Malformed", f'the message {flaw}; is input.format = "msgpack" right for this topic?')
    if verdict == NOT_A_MAP:
        return Fault("NotATransaction", f"the message is not an object with {items} in it")
    if verdict == NO_ITEMS:
        return Fault(
            "MissingItems",
            f"there is no {items}; input.fields.items says where the lines are, input.where leaves out "
            'other events, and input.records = "lines" takes a record for each line',
        )
    if verdict == NOT_A_LIST:
        return Fault("BadItems", f"{items} must be a list of lines")
    if verdict == TOO_MANY_LINES:
        return too_many_lines()
    if verdict == TOO_DEEP:
        return too_deep()
    return too_large()


@kernel
def _scan(
    data: Bytes, spans: Ints, tables: Tables, is_flat: bool, places: Ints, used: Bools
) -> tuple[Bytes, Ints]:
    """The verdicts, and where each record's lines start; the last is negative if `places` is too short."""
    verdicts = np.empty(len(spans), np.uint8)
    starts = np.zeros(len(spans) + 1, np.int64)
    stack = np.empty((MAX_DEPTH, 4), np.int64)
    recent = np.full(RECENT_SHAPE, NONE, np.int64)
    _open_slot(places, used, ITEM_SLOT, places.shape[1])
    for row in range(len(spans)):
        first = starts[row]
        verdict, stop = _scan_record(
            data, spans[row, 0], spans[row, 1], tables, stack, recent, places, used, len(spans), row, first
        )
        if stop > places.shape[1]:
            starts[-1] = -1
            break
        if is_flat and verdict == NO_ITEMS:
            verdict = SOUND
        if verdict != SOUND:
            _forget_lines(tables[1], places, used, first, stop)
            stop = first
        verdicts[row], starts[row + 1] = verdict, stop
    return verdicts, starts


@inline
def _scan_record(
    data: Bytes,
    at: int,
    end: int,
    tables: Tables,
    stack: Ints,
    recent: Ints,
    places: Ints,
    used: Bools,
    records: int,
    row: int,
    first_line: int,
) -> tuple[int, int]:
    """Returns the verdict, and where the record's lines end."""
    nodes, uses, _, _ = tables
    line, items_rank = first_line, ABSENT
    if end - at > MAX_RECORD_BYTES:
        return TOO_LARGE, line
    verdict = NO_ITEMS if token_at(data, at)[0] == MAP else NOT_A_MAP
    # The open container: how many entries it has and has left, how they find their nodes, and its own node.
    depth, entries, left, finding, parent = 0, 1, 1, _ALL_ALIKE, RECORD
    while True:
        left -= 1
        node, use = parent, NONE
        if finding == _BY_NAME and at < end:
            kind, size, body = token_at(data, at)
            at = body + size
            if kind >= ARRAY or at > end:
                return MALFORMED, line
            node = NONE
            if kind == TEXT and parent != NONE:
                node, use = look_up(tables, recent, parent, data, body, size)
        elif finding == _BY_INDEX:
            node = entry(nodes, parent, entries - left - 1)
            use = NONE if node == NONE else nodes[node, FIRST_USE]
        if at >= end:
            return MALFORMED, line
        kind, size, body = token_at(data, at)
        inner = node
        if node == LINE:
            if line == places.shape[1]:
                return MALFORMED, line + 1
            if kind != MAP:  # a bare item
                places[ITEM_SLOT, np.uint64(line)], inner = at, NONE
            line += 1
        holds_lines = False
        while use != NONE:
            slot, rank = uses[np.uint64(use), SLOT], uses[np.uint64(use), USE_RANK]
            # A usual name counts only if it holds the right kind of thing.
            if slot != ITEMS_SLOT and (rank == 0 or kind < ARRAY):
                of_line = uses[np.uint64(use), OF_LINE]
                if not used[np.uint64(slot)]:
                    _open_slot(places, used, slot, places.shape[1] if of_line else records)
                index = np.uint64(line - 1 if of_line else row)
                if rank == 0 or rank <= places[np.uint64(slot), index]:
                    places[np.uint64(slot), index] = rank + at
            elif slot == ITEMS_SLOT and rank <= items_rank and (rank == 0 or kind == ARRAY):
                _forget_lines(uses, places, used, first_line, line)
                items_rank, line, used[ITEMS_SLOT] = rank, first_line, True
                holds_lines = kind == ARRAY and size <= MAX_LINES
                if kind == ARRAY:
                    verdict = SOUND if holds_lines else TOO_MANY_LINES
                else:
                    verdict = NO_ITEMS if kind == NIL else NOT_A_LIST
            use = uses[np.uint64(use), NEXT_USE]
        if kind < ARRAY:
            at = body + size
        elif kind == INVALID:
            return MALFORMED, line
        elif depth == MAX_DEPTH:
            return TOO_DEEP, line
        else:
            stack[depth, 0], stack[depth, 1], stack[depth, 2], stack[depth, 3] = (
                entries,
                left,
                finding,
                parent,
            )
            at, depth, entries, left = body, depth + 1, size, size
            finding = _BY_NAME if kind == MAP else _ALL_ALIKE if holds_lines else _BY_INDEX
            parent = LINE if holds_lines else inner
        while left == 0:
            if depth == 0:
                return verdict if at == end else TRAILING if at < end else MALFORMED, line
            depth -= 1
            entries, left, finding, parent = (
                stack[depth, 0],
                stack[depth, 1],
                stack[depth, 2],
                stack[depth, 3],
            )


@inline
def _open_slot(places: Ints, used: Bools, slot: int, count: int) -> None:
    used[slot] = True
    for index in range(count):
        places[np.uint64(slot), np.uint64(index)] = ABSENT


@inline
def _forget_lines(uses: Ints, places: Ints, used: Bools, first: int, stop: int) -> None:
    if stop > first:
        for use in range(len(uses)):
            if uses[use, OF_LINE] and uses[use, USE_RANK] <= RANK and used[uses[use, SLOT]]:
                for line in range(first, stop):
                    places[uses[use, SLOT], line] = ABSENT
