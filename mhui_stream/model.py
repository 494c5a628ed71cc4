"""What a job finds: results and their itemsets.

A figure is declared once, as a field of `Itemset`. Columns, the message, its schema, frames, exports and
`replay --verify` all follow from those fields.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, repeat
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, TypeVar, get_args, overload
from urllib.parse import quote

from msgspec import Meta, Struct, structs
from numpy.typing import NDArray

from mhui_stream.arrays import Codes, Ints

if TYPE_CHECKING:
    import polars


Kind = Literal["amount", "count", "share", "ratio"]


class Figure(NamedTuple):
    """A number that is reported for an itemset."""

    title: str
    kind: Kind
    meaning: str
    by_item: bool
    """Whether it has a value for each of the itemset's items, in their order."""
    of_bundles: bool
    """Whether plain high-utility itemsets lack it."""


def _figure(title: str, kind: Kind, meaning: str, *, by_item: bool = False) -> Meta:
    return Meta(title=title, description=meaning, extra={"kind": kind, "by_item": by_item})


class Itemset(Struct, frozen=True, gc=False, omit_defaults=True):
    """A combination of items, and how it did in one window."""

    items: tuple[str, ...]
    utility: Annotated[
        float, _figure("utility", "amount", "What its items earned together, by the job's measure")
    ]
    support: Annotated[int, _figure("support", "count", "The transactions that hold all its items")]
    bond: Annotated[
        float, _figure("bond", "share", "Its support, over the transactions with any of its items")
    ]
    largest_share: Annotated[
        float,
        _figure("top order", "share", "The part of its positive utility that its best transaction gave"),
    ]
    previous_rank: Annotated[int | None, _figure("was", "count", "Its place in the previous final window")]
    customers: Annotated[
        int | None, _figure("customers", "count", "How many different customers bought it")
    ] = None
    excess: Annotated[
        float | None, _figure("excess", "amount", "What it earned beyond chance, without its best basket")
    ] = None
    lift: Annotated[float | None, _figure("lift", "ratio", "Its support, over what chance would give")] = None
    confidence: Annotated[
        tuple[float, ...] | None,
        _figure("confidence", "share", "How often a sale of the other items has this one too", by_item=True),
    ] = None
    split: Annotated[
        tuple[float, ...] | None, _figure("split", "amount", "Each item's part of its utility", by_item=True)
    ] = None


Reason = Literal["few_customers", "chance"]


class Unconfirmed(Itemset, frozen=True, kw_only=True, omit_defaults=False):
    """A pair that earns much, but is not shown to sell together more often than chance."""

    reason: Reason


class Mover(Itemset, frozen=True, kw_only=True, omit_defaults=False):
    """A linked pair that sells clearly more or less often in the window's recent part than before it."""

    recent: int
    """Its support in the recent part."""
    due: float
    """What that would be at an even pace."""


class Partner(Struct, frozen=True, gc=False):
    """An item that sells with another more often than chance."""

    item: str
    confidence: float
    """The part of the other item's sales that had this one too."""


Row = TypeVar("Row", bound=Itemset)


def _declared(member: structs.FieldInfo) -> Figure:
    meta = member.type.__metadata__[0]
    return Figure(meta.title, meaning=meta.description, of_bundles=not member.required, **meta.extra)


FIGURES: Mapping[str, Figure] = {member.name: _declared(member) for member in structs.fields(Itemset)[1:]}
_PLAIN_FIGURES = [name for name, figure in FIGURES.items() if not figure.of_bundles]
_BY_ITEM = {name for name, figure in FIGURES.items() if figure.by_item}
_OPTIONAL_COUNTS = {each.name for each in structs.fields(Itemset)[1:] if get_args(each.type)[0] == int | None}

Figures = Mapping[str, NDArray[Any]]
"""Figures as columns, with a cell for each itemset, or each item if `by_item`. A count of 0 means None."""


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
        return len(self.items.starts) - 1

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
        if self.kind is Itemset:
            names = FIGURES if "excess" in self.figures else _PLAIN_FIGURES
            return map(self.kind, items, *[self._cells(name, rows) for name in names])
        fields = self.kind.__struct_fields__
        columns = zip(items, *[self._cells(name, rows) for name in fields[1:]], strict=False)
        return (self.kind(**dict(zip(fields, cells, strict=True))) for cells in columns)

    def _cells(self, name: str, rows: slice) -> Iterable[Any]:
        column = self.figures.get(name)
        if column is None:
            return repeat(None)
        if name in _BY_ITEM:
            by_item, starts = tuple(column.tolist()), self.items.starts.tolist()
            return [by_item[start:stop] for start, stop in pairwise(starts)][rows]
        cells: list[Any] = column[rows].tolist()
        return [cell or None for cell in cells] if name in _OPTIONAL_COUNTS and 0 in cells else cells


class Source(Struct, frozen=True):
    """Whose window it is. A file's and the whole cluster's have no topic and no partition."""

    topic: str | None = None
    partition: int | None = None
    key: str | None = None


class Window(Struct, frozen=True, omit_defaults=True):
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
    gap: bool = False
    """True if some input that may belong here was lost before it was read."""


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
    unconfirmed: Sequence[Unconfirmed] | None = None
    """The best pairs that are not linked, to fill a list of bundles up to five. None for plain itemsets."""
    rising: Sequence[Mover] = ()
    fading: Sequence[Mover] = ()
    partners: Mapping[str, Sequence[Partner]] = field(default_factory=dict)
    """Each linked item's best partners, when `output.partners` asks for them."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """The names of this result's items, where the sales or the catalog give one."""
    conditions: str | None = None
    """The settings that made it, as a job file would give them."""
    measure: str | None = None
    """What its itemsets' `utility` is: the job's `mine.measure`."""

    @property
    def source_id(self) -> str:
        """The `id` without the window's end; the key of the result's records."""
        return self.id.rpartition("/")[0]

    def offer(self, basket: Iterable[str | int], count: int = 5) -> list[Partner]:
        """What to offer with a basket: its items' `partners`, by their greatest confidence and then by name.

        The job must set `output.partners`. With `mine.level = "category"`, the basket is one of categories.
        """
        held = {basket} if isinstance(basket, str) else set(map(str, basket))
        partners = (each for item in held for each in self.partners.get(item, ()) if each.item not in held)
        best: dict[str, Partner] = {}
        for partner in sorted(partners, key=lambda each: (-each.confidence, each.item)):
            best.setdefault(partner.item, partner)
        return list(best.values())[:count]

    def to_frame(self) -> "polars.DataFrame":
        """A row for each itemset."""
        from mhui_stream.results.frames import to_frame

        return to_frame([self])


def source_id(job: str, place: str, key: str | None) -> str:
    """Name a source. `place` is `TOPIC/PARTITION`, `global` or `file`."""
    return f"{job}/{place}" if key is None else f"{job}/{place}/{quote(key, safe='')}"
