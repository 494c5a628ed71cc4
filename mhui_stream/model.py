"""What a job finds: results and their itemsets.

A figure is declared once, as a field of `Itemset`. Columns, the message, its schema, frames, exports and
`replay --verify` all follow from those fields.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, repeat
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload
from urllib.parse import quote

from msgspec import Struct
from numpy.typing import NDArray

from mhui_stream.arrays import Codes, Ints

if TYPE_CHECKING:
    import polars


class Itemset(Struct, frozen=True, gc=False):
    """A combination of items, and how it did in one window."""

    items: tuple[str, ...]
    utility: float
    """The value of the job's `measure`."""
    support: int
    """How many transactions hold all the items."""
    bond: float
    """`support`, over the transactions that hold any of the items."""
    largest_share: float
    """The part of its positive utility that its best transaction gave."""
    previous_rank: int | None
    """Its place, from 1, in the source's previous final window."""


Row = TypeVar("Row", bound=Itemset)

FIGURES: Mapping[str, Any] = {name: kind for name, kind in Itemset.__annotations__.items() if name != "items"}
"""Each figure's type."""

OPTIONAL_COUNTS = frozenset(name for name, kind in FIGURES.items() if kind == int | None)

Figures = Mapping[str, NDArray[Any]]
"""Figures as columns, with a cell for each itemset. A count that may be None is 0 there."""


@dataclass(frozen=True, slots=True, eq=False)
class ItemLists(Sequence[tuple[str, ...]]):
    """Many itemsets' items, kept as codes until someone reads them."""

    names: Sequence[str]
    starts: Ints
    codes: Codes

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __iter__(self) -> Iterator[tuple[str, ...]]:
        items = tuple(map(self.names.__getitem__, self.codes.tolist()))
        return (items[start:stop] for start, stop in pairwise(self.starts.tolist()))

    @overload
    def __getitem__(self, index: int) -> tuple[str, ...]: ...
    @overload
    def __getitem__(self, index: slice) -> list[tuple[str, ...]]: ...
    def __getitem__(self, index: int | slice) -> tuple[str, ...] | list[tuple[str, ...]]:
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        row = range(len(self))[index]
        return tuple(self.names[code] for code in self.codes[self.starts[row] : self.starts[row + 1]])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))


@dataclass(frozen=True, slots=True, eq=False)
class Itemsets(Sequence[Row]):
    """Itemsets in rank order, held as columns: an object is made only when someone reads one."""

    items: ItemLists
    figures: Figures
    """Those that it lacks are None in every itemset."""
    kind: type[Row] = Itemset  # type: ignore[assignment]

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Row]:
        return self._read(iter(self.items), slice(None))

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> list[Row]: ...
    def __getitem__(self, index: int | slice) -> Row | list[Row]:
        if isinstance(index, slice):
            return list(self._read(iter(self.items[index]), index))
        row = range(len(self))[index]
        return self[row : row + 1][0]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(self[:20]) + (f" and {len(self) - 20:,} more" if len(self) > 20 else "")

    def _read(self, items: Iterator[tuple[str, ...]], rows: slice) -> Iterator[Row]:
        return map(self.kind, items, *(self._cells(name, rows) for name in self.kind.__struct_fields__[1:]))

    def _cells(self, name: str, rows: slice) -> Iterable[Any]:
        if name not in self.figures:
            return repeat(None)
        cells: list[Any] = self.figures[name][rows].tolist()
        return [cell or None for cell in cells] if name in OPTIONAL_COUNTS else cells


class Source(Struct, frozen=True):
    """Whose window it is. A file's and the whole cluster's have no topic and no partition."""

    topic: str | None = None
    partition: int | None = None
    key: str | None = None


class Window(Struct, frozen=True):
    """The half-open span that was mined: epoch milliseconds, or transactions numbered from 0."""

    kind: Literal["time", "count"]
    start: int
    end: int
    full: bool
    """False until the source has been seen for a whole window."""
    transactions: int
    utility: float
    gross_utility: float
    """The sum of the transactions' positive item totals."""
    late: int
    """Transactions that came after their own unit had closed, and first count here."""


@dataclass(frozen=True, slots=True)
class Result:
    """One window's itemsets."""

    id: str
    job: str
    run: int
    source: Source
    window: Window
    final: bool
    """False while the window is open: a later result with the same `id` supersedes this one."""
    complete: bool
    """False when a limit cut the answer short; `advice` then says what to change."""
    itemsets: Sequence[Itemset]
    left: Sequence[tuple[str, ...]]
    """The itemsets of the source's previous final window that are not in this one."""
    advice: str | None = None
    exact_to_length: int | None = None
    """After a search ran out of work: longer itemsets than this were not looked at."""
    candidates: Mapping[str, int] = field(default_factory=dict)
    """What a classic method counted on its way."""
    latent: Sequence[Itemset] | None = None
    """WSFI-Mine's itemsets that are about to matter, when the job asks for them."""

    @property
    def source_id(self) -> str:
        """The `id` without the window's end; the key of the result's records."""
        return self.id.rpartition("/")[0]

    def to_frame(self) -> "polars.DataFrame":
        """A row for each itemset."""
        from mhui_stream.results.frames import to_frame

        return to_frame([self])


def source_id(job: str, place: str, key: str | None) -> str:
    """Name a source. `place` is `TOPIC/PARTITION`, `global` or `file`."""
    return f"{job}/{place}" if key is None else f"{job}/{place}/{quote(key, safe='')}"
