"""The tables in which the scanner looks up a name, to learn which fields its value fills.

A field is found at a path, or under any of its usual names, however those are cased or punctuated. If a
record has it more than once, the best rank wins: 0 for the path, then the usual names in their order.
"""

import functools
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Bytes, Ints
from mhui_stream.compiled import inline
from mhui_stream.reading.names import plain
from mhui_stream.reading.spans import byte_at, padded, same_bytes, word_at

RANK = 1 << 48
"""A place is a token's offset in the buffer, plus this times the rank of its name."""
ABSENT = 255 * RANK
"""The worst rank, at the null that opens every buffer."""

NONE = -1
# The paths form a tree, with a row for each node. Two roots: the record, and a line of its list of items.
RECORD, LINE = 0, 1
_CHILD, _SIBLING, _WORD, _LENGTH, _NAME, _INDEX, FIRST_USE = range(7)
# What a name is used for is a linked list, with a row for each use. Each field has a slot.
SLOT, USE_RANK, OF_LINE, NEXT_USE = range(4)
ITEMS_SLOT, ITEM_SLOT = 0, 1
_BUCKETS = 2048
_LONGEST_USUAL = 40
RECENT_SHAPE = (64, 4)
"""Rows of a name, its parent and length, its node and its first use."""

Tables = tuple[Ints, Ints, Ints, Bytes]
"""The tree, the uses, a hash table of the usual names, and the text of the tree's names."""


class Wanted(NamedTuple):
    """Where to look for one field."""

    field: str
    of_line: bool
    path: str | None
    usual: tuple[str, ...] = ()
    """As `plain` spells them. One with a dot is a path."""


@functools.lru_cache(16)  # the Python API may come with a new job for every few transactions
def lookup_for(wanted: tuple[Wanted, ...]) -> tuple[dict[str, int], Tables]:
    """Each field's slot, and the tables."""
    slots = {"items": ITEMS_SLOT, "item": ITEM_SLOT}
    tree, uses = _Tree(), list[list[int]]()

    def use(each: Wanted, rank: int, following: int) -> int:
        slot = slots.setdefault(each.field, len(slots))
        if following != NONE and uses[following][SLOT] == slot:
            following = uses[following][NEXT_USE]  # the path is also one of the field's usual names
        uses.append([slot, rank * RANK, each.of_line, following])
        return len(uses) - 1

    usual: dict[tuple[int, str], int] = {}
    paths = [(each, 0, each.path) for each in wanted if each.path]
    for each in wanted:
        for rank, name in enumerate(each.usual, 1):
            if "." in name:
                paths.append((each, rank, name))
            else:
                usual[each.of_line, name] = use(each, rank, usual.get((each.of_line, name), NONE))
    ends = [
        (each, rank, tree.walk(int(each.of_line), steps))
        for each, rank, path in paths
        for steps in dict.fromkeys([tuple(path.split(".")), (path,)])  # a name may itself hold a dot
    ]
    for (parent, step), node in tree.children.items():  # a name that is in the tree is not looked up again
        tree.nodes[node][FIRST_USE] = usual.get((parent, plain(step)), NONE)
    for each, rank, node in ends:
        tree.nodes[node][FIRST_USE] = use(each, rank, tree.nodes[node][FIRST_USE])
    nodes = np.array(tree.nodes, np.int64)
    return slots, (nodes, np.array(uses, np.int64), _hash_table(usual), padded([tree.names]))


class _Tree:
    def __init__(self) -> None:
        self.nodes = [[NONE, NONE, 0, 0, 0, NONE, NONE] for _ in (RECORD, LINE)]
        self.names = b""
        self.children: dict[tuple[int, str], int] = {}

    def walk(self, node: int, steps: tuple[str, ...]) -> int:
        """The node at the end of the steps, made if need be."""
        for step in steps:
            if (node, step) not in self.children:
                name = step.encode()
                word = int.from_bytes(name[:8].ljust(8, b"\0"), "little", signed=True)
                index = int(name) if name.isdigit() and len(name) < 10 else NONE
                sibling = self.nodes[node][_CHILD]
                self.nodes.append([NONE, sibling, word, len(name), len(self.names), index, NONE])
                self.nodes[node][_CHILD] = self.children[node, step] = len(self.nodes) - 1
                self.names += name
            node = self.children[node, step]
        return node


def _hash_table(usual: dict[tuple[int, str], int]) -> Ints:
    """Rows of a name's hash and its first use, for `_usual_use`."""
    table = [(0, NONE)] * _BUCKETS
    for (root, name), use in usual.items():
        code = root + 1
        for byte in name.encode():
            code = (code * 131 + byte) & (2**55 - 1)
        bucket = code % _BUCKETS
        while table[bucket][1] != NONE:
            bucket = (bucket + 1) % _BUCKETS
        table[bucket] = code, use
    return np.array(table, np.int64)


@inline
def look_up(tables: Tables, recent: Ints, parent: int, data: Bytes, at: int, length: int) -> tuple[int, int]:
    """The node and the first use of the name at `at`. Short names are remembered in `recent`."""
    word, whose = np.int64(word_at(data, at, length)), parent << 32 | length
    row = np.uint64(word + whose) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(58)
    if recent[row, 0] == word and recent[row, 1] == whose:
        return recent[row, 2], recent[row, 3]
    nodes, _, usual, names = tables
    node, use = _child(nodes, names, parent, data, at, length), NONE
    if node != NONE:
        use = nodes[np.uint64(node), FIRST_USE]
    elif parent <= LINE:
        use = _usual_use(usual, parent, data, at, length)
    if length <= 8:
        recent[row, 0], recent[row, 1], recent[row, 2], recent[row, 3] = word, whose, node, use
    return node, use


@inline
def _child(nodes: Ints, names: Bytes, parent: int, data: Bytes, at: int, length: int) -> int:
    """The child of `parent` whose name is at `at`."""
    word = np.int64(word_at(data, at, length))
    node: int = nodes[np.uint64(parent), _CHILD]
    while node != NONE:
        row = np.uint64(node)
        alike = nodes[row, _WORD] == word and nodes[row, _LENGTH] == length
        if alike and (length <= 8 or same_bytes(data, at, names, nodes[row, _NAME], length)):
            break
        node = nodes[row, _SIBLING]
    return node


@inline
def entry(nodes: Ints, parent: int, index: int) -> int:
    """The child of `parent` that stands for a list's entry."""
    node: int = NONE if parent == NONE else nodes[parent, _CHILD]
    while node != NONE and nodes[node, _INDEX] != index:
        node = nodes[node, _SIBLING]
    return node


@inline
def _usual_use(usual: Ints, root: int, data: Bytes, at: int, length: int) -> int:
    """The first use of the name at `at`, if it is a usual one once it is plain."""
    if length > _LONGEST_USUAL:
        return NONE
    code = root + 1
    for step in range(length):
        byte = byte_at(data, at + step)
        if byte == ord("(") or byte == ord("["):  # a unit follows
            break
        if byte == ord("#"):
            code = (((code * 131 + ord("n")) & (2**55 - 1)) * 131 + ord("o")) & (2**55 - 1)
        elif ord("a") <= byte | 0x20 <= ord("z") or ord("0") <= byte <= ord("9") or byte > 0x7F:
            code = (code * 131 + (byte | 0x20)) & (2**55 - 1)
    bucket = code % _BUCKETS
    while usual[bucket, 1] != NONE and usual[bucket, 0] != code:
        bucket = (bucket + 1) % _BUCKETS
    use: int = usual[bucket, 1]
    return use
