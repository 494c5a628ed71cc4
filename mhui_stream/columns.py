"""Declares the columns of a run of transactions, so that whatever moves them moves them all.

A class says of each array whether it has a cell for each transaction or for each line:

    class Sales(NamedTuple):
        starts: Ints
        times: Annotated[Ints, per_transaction(np.int64)]
        amounts: Annotated[Ints, per_line(np.int64)]

Taking, joining, growing, storing and relaying go by `columns_of(Sales)`, which refuses an array that is
not declared. `starts` ties the two kinds together: transaction `t` has the lines from `starts[t]` up to
`starts[t + 1]`. A column may be absent, and then stands for its `blank` in every cell.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, get_type_hints

import numpy as np
from numpy.typing import NDArray

from mhui_stream.arrays import Bools, Codes, Ints
from mhui_stream.compiled import kernel, lean_kernel
from mhui_stream.texts import take_texts

Cells = NDArray[Any]


class ColumnKind(NamedTuple):
    of_lines: bool
    dtype: type[np.generic]
    blank: float
    cell_shape: tuple[int, ...]
    indexes: str | None
    """The field that holds the names of which the cells are codes."""

    def blanks(self, count: int) -> Cells:
        return np.full((count, *self.cell_shape), self.blank, self.dtype)


def per_transaction(dtype: type[np.generic], *, words: int = 1, indexes: str | None = None) -> ColumnKind:
    return ColumnKind(False, dtype, 0, (words,) if words > 1 else (), indexes)


def per_line(dtype: type[np.generic], *, blank: float = 0, indexes: str | None = None) -> ColumnKind:
    return ColumnKind(True, dtype, blank, (), indexes)


@functools.cache
def columns_of(declaring: type) -> dict[str, ColumnKind]:
    """The columns that a class declares, by name."""
    columns = {}
    for name, hint in get_type_hints(declaring, include_extras=True).items():
        if hasattr(hint, "__metadata__"):
            (columns[name],) = hint.__metadata__
        elif "ndarray" in repr(hint).lower() and name != "starts":
            raise TypeError(f"{declaring.__name__}.{name} must be declared per_transaction or per_line")
    return columns


def take_columns(table: Any, rows: Ints) -> dict[str, Cells]:
    """`starts` and every column that `table` has, for the transactions at `rows`."""
    present = {
        name: cells for name in columns_of(table.__class__) if (cells := getattr(table, name)) is not None
    }
    return take_cells(table.__class__, table.starts, present, rows)


def take_cells(declaring: type, starts: Ints, columns: Mapping[str, Cells], rows: Ints) -> dict[str, Cells]:
    """The same for some of a class's columns, by name."""
    kinds, (starts, lines) = columns_of(declaring), select_lines(starts, rows)
    taken = {
        name: cells.take(lines if kinds[name].of_lines else rows, axis=0) for name, cells in columns.items()
    }
    return taken | {"starts": starts}


def join_columns(tables: Sequence[Any]) -> dict[str, Any]:
    """`starts`, every column that any of the tables has, and the names that they index, end to end."""
    joined: dict[str, Any] = {"starts": starts_of(np.concatenate([np.diff(each.starts) for each in tables]))}
    sizes = [(len(each.starts) - 1, int(each.starts[-1])) for each in tables]
    for name, kind in columns_of(tables[0].__class__).items():
        parts = [getattr(each, name) for each in tables]
        if all(part is None for part in parts):
            continue
        if kind.indexes:
            joined[kind.indexes], parts = _share_names(
                [getattr(each, kind.indexes) for each in tables], parts
            )
        joined[name] = np.concatenate(
            [
                kind.blanks(lines if kind.of_lines else transactions) if part is None else part
                for part, (transactions, lines) in zip(parts, sizes, strict=True)
            ]
        )
    return joined


def starts_of(lengths: Ints) -> Ints:
    """The `starts` of transactions with that many lines each."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


@kernel
def select_lines(starts: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """For a selection of rows: their new `starts`, and where each of their lines was."""
    selected = np.zeros(len(rows) + 1, np.int64)
    for index, row in enumerate(rows):
        selected[index + 1] = selected[index] + starts[row + 1] - starts[row]
    lines = np.empty(selected[-1], np.int64)
    for index, row in enumerate(rows):
        for step in range(starts[row + 1] - starts[row]):
            lines[selected[index] + step] = starts[row] + step
    return selected, lines


def own_names(names: Sequence[Any], codes: Codes) -> tuple[Sequence[Any], Codes]:
    """The names that `codes` uses, and the codes as indexes into those."""
    used, local = renumbered(codes, len(names))
    return names if len(used) == len(names) else take_texts(names, used), local


def renumbered(codes: Codes, count: int) -> tuple[Ints, Codes]:
    """Which of `count` codes are used, and the codes as indexes into those."""
    if len(codes) * 16 < count:  # sorting a few codes is quicker than a pass over them all
        used, local = np.unique(codes, return_inverse=True)
        return used.astype(np.int64), local.astype(np.int32)
    seen = np.zeros(count, np.bool_)
    _mark(seen, codes)
    return np.flatnonzero(seen), codes if seen.all() else (np.cumsum(seen, dtype=np.int32) - 1).take(codes)


@lean_kernel
def _mark(seen: Bools, codes: Codes) -> None:
    for code in codes:
        seen[code] = True


def _share_names(names: list[Sequence[Any]], codes: list[Codes]) -> tuple[Sequence[Any], list[Codes]]:
    """One list of names for several columns of codes, and each column as indexes into it."""
    if all(each is names[0] for each in names):
        return names[0], codes
    shared: dict[Any, int] = {}
    recoded = [
        np.array([shared.setdefault(name, len(shared)) for name in own], np.int32)[column]
        for own, column in zip(names, codes, strict=True)
    ]
    return list(shared), recoded
