"""One pass over MessagePack records that checks their structure and finds the mapped fields."""

from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Bytes, Ints
from mhui_stream.compiled import inline, kernel
from mhui_stream.reading.messages.tokens import ARRAY, INVALID, MAP, NIL, TEXT, token_at
from mhui_stream.reading.rules import MAX_DEPTH, MAX_LINES, MAX_RECORD_BYTES
from mhui_stream.reading.spans import padded, same_bytes, word_at

ABSENT = -1
SOUND, MALFORMED, TRAILING, NOT_A_MAP, NO_ITEMS, NOT_A_LIST, TOO_MANY_LINES, TOO_DEEP, TOO_LARGE = range(9)

# The paths form a tree, with a row for each node. Two roots: the record, and a line of its list of items.
_RECORD, _LINE, _IGNORED = 0, 1, -1
_CHILD, _SIBLING, _WORD, _LENGTH, _NAME, _SLOT = range(6)
# A field's slot is its column in `Scan.records`, or `_FIRST_LINE_SLOT` + its column in `Scan.lines`.
_SLOTS = {"id": 0, "time": 1, "key": 2, "items": 3, "item": 4, "quantity": 5, "price": 6, "utility": 7}
_ITEMS_SLOT, _FIRST_LINE_SLOT = 3, 4


class Scan(NamedTuple):
    """Where the fields' tokens are, or `ABSENT`. An unsound record has no fields and no lines."""

    verdicts: Bytes
    records: Ints
    starts: Ints
    lines: Ints
    seen: int
    """A bit for each slot that some record filled."""


class Scanner:
    """Follows one field mapping."""

    def __init__(self, paths: dict[str, str]) -> None:
        self._nodes = [[_IGNORED, _IGNORED, 0, 0, 0, ABSENT] for _ in (_RECORD, _LINE)]
        self._names = b""
        self._children: dict[tuple[int, str], int] = {}
        self._slots: dict[str, int] = {}
        for field, path in paths.items():
            root = _LINE if _SLOTS[field] >= _FIRST_LINE_SLOT else _RECORD
            for steps in (path.split("."), [path]):  # a name may itself hold a dot
                node = self._nodes[self._walk(root, steps)]
                if node[_SLOT] == ABSENT:
                    node[_SLOT] = _SLOTS[field]
                self._slots[field] = node[_SLOT]  # two fields may share a path
        self._tree = np.array(self._nodes, np.int64), padded([self._names])
        self._bytes_per_line = 16

    def _walk(self, node: int, steps: list[str]) -> int:
        for step in steps:
            if (node, step) not in self._children:
                name = step.encode()
                word = int.from_bytes(name[:8].ljust(8, b"\0"), "little", signed=True)
                self._nodes.append(
                    [_IGNORED, self._nodes[node][_CHILD], word, len(name), len(self._names), ABSENT]
                )
                self._nodes[node][_CHILD] = self._children[node, step] = len(self._nodes) - 1
                self._names += name
            node = self._children[node, step]
        return node

    def scan(self, data: Bytes, spans: Ints) -> Scan:
        while True:
            room = len(data) // self._bytes_per_line + 64
            scan = Scan(*_scan(data, spans, *self._tree, room))
            if scan.seen >= 0:
                return scan
            self._bytes_per_line = max(1, self._bytes_per_line // 2)

    def column(self, scan: Scan, field: str) -> tuple[Ints, int] | None:
        """The table and the column that hold a field's places; None if no record has the field."""
        slot = self._slots.get(field)
        if slot is None or not scan.seen >> slot & 1:
            return None
        return (scan.records, slot) if slot < _FIRST_LINE_SLOT else (scan.lines, slot - _FIRST_LINE_SLOT)


@kernel
def _scan(
    data: Bytes, spans: Ints, nodes: Ints, names: Bytes, room: int
) -> tuple[Bytes, Ints, Ints, Ints, int]:
    """The parts of a `Scan`; `seen` is negative if there are more than `room` lines."""
    verdicts = np.empty(len(spans), np.uint8)
    records = np.empty((len(spans), _FIRST_LINE_SLOT), np.int64)
    starts = np.empty(len(spans) + 1, np.int64)
    lines = np.empty((room, 4), np.int64)
    stack = np.empty((MAX_DEPTH, 3), np.int64)
    seen, starts[0] = 1 << _FIRST_LINE_SLOT, 0
    for row in range(len(spans)):
        for slot in range(_FIRST_LINE_SLOT):
            records[row, slot] = ABSENT
        at, end = spans[row, 0], spans[row, 1]
        verdict, stop, filled = _scan_record(
            data, at, end, nodes, names, stack, records, row, lines, starts[row]
        )
        if stop > room:
            return verdicts, records, starts, lines, -1
        if verdict != SOUND:
            stop = starts[row]
            for slot in range(_FIRST_LINE_SLOT):
                records[row, slot] = ABSENT
        verdicts[row], starts[row + 1] = verdict, stop
        seen |= filled
    return verdicts, records, starts, lines[: starts[len(spans)]], seen


@inline
def _scan_record(
    data: Bytes,
    at: int,
    end: int,
    nodes: Ints,
    names: Bytes,
    stack: Ints,
    records: Ints,
    row: int,
    lines: Ints,
    first_line: int,
) -> tuple[int, int, int]:
    """Returns the verdict, where the record's lines end, and the slots that it filled."""
    if end - at > MAX_RECORD_BYTES:
        return TOO_LARGE, 0, 0
    line, filled, verdict = first_line, 0, NO_ITEMS if token_at(data, at)[0] == MAP else NOT_A_MAP
    # The open container: how many entries it has left, whether they have names, and its node.
    depth, left, named, parent = 0, 1, 0, _RECORD
    while True:
        left -= 1
        node = parent
        if named and at < end:
            kind, size, body = token_at(data, at)
            at = body + size
            if kind >= ARRAY or at > end:
                return MALFORMED, 0, 0
            node = _child(nodes, names, parent, data, body, size) if kind == TEXT else _IGNORED
        if at >= end:
            return MALFORMED, 0, 0
        kind, size, body = token_at(data, at)
        inner = node if kind == MAP else _IGNORED
        slot = ABSENT if node == _IGNORED else nodes[np.uint64(node), _SLOT]
        if node == _LINE:
            if line == len(lines):
                return MALFORMED, line + 1, 0
            lines[line, 0] = ABSENT if kind == MAP else at
            lines[line, 1] = lines[line, 2] = lines[line, 3] = ABSENT
            line += 1
        elif slot != ABSENT:
            filled |= 1 << slot
            if slot >= _FIRST_LINE_SLOT:
                lines[np.uint64(line - 1), np.uint64(slot - _FIRST_LINE_SLOT)] = at
            elif slot != _ITEMS_SLOT:
                records[row, slot] = at
            elif kind != ARRAY:
                verdict = NO_ITEMS if kind == NIL else NOT_A_LIST
            elif size > MAX_LINES:
                verdict = TOO_MANY_LINES
            else:
                verdict, line, inner = SOUND, first_line, _LINE
        if kind < ARRAY:
            at = body + size
        elif kind == INVALID:
            return MALFORMED, 0, 0
        elif depth == MAX_DEPTH:
            return TOO_DEEP, 0, 0
        else:
            stack[depth, 0], stack[depth, 1], stack[depth, 2] = left, named, parent
            at, depth, left, named, parent = body, depth + 1, size, int(kind == MAP), inner
        while left == 0:
            if depth == 0:
                return verdict if at == end else TRAILING if at < end else MALFORMED, line, filled
            depth -= 1
            left, named, parent = stack[depth, 0], stack[depth, 1], stack[depth, 2]


@inline
def _child(nodes: Ints, names: Bytes, parent: int, data: Bytes, at: int, length: int) -> int:
    """The child of `parent` whose name is at `at`."""
    if parent == _IGNORED:
        return _IGNORED
    word = np.int64(word_at(data, at, length))
    node: int = nodes[np.uint64(parent), _CHILD]
    while node != _IGNORED:
        row = np.uint64(node)
        alike = nodes[row, _WORD] == word and nodes[row, _LENGTH] == length
        if alike and (length <= 8 or same_bytes(data, at, names, nodes[row, _NAME], length)):
            break
        node = nodes[row, _SIBLING]
    return node
