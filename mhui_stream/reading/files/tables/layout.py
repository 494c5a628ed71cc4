"""Which of a table's columns is which."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from mhui_stream.errors import InputError
from mhui_stream.reading.choices import AmbiguousInput, Choice
from mhui_stream.reading.files.headers import Names
from mhui_stream.reading.names import plain

_ONLY_ONE = ("id", "time", "key", "item", "items", "quantity", "price", "utility", "cost", "weight")


class Layout(NamedTuple):
    """In most tables a row is a line. It is a basket if there are `items`, `numbered` or `matrix` columns."""

    names: tuple[str, ...]
    columns: Mapping[str, int]
    """The column of each field that is read."""
    numbered: Mapping[str, Mapping[int, int]] = {}
    """For `Item 1`, `Item 2` and so on: each field's column for each number."""
    matrix: Sequence[int] = ()
    """The columns that are each named for an item."""
    on_first_rows: Sequence[str] = ()
    """The fields that are written only on an order's first row."""
    maybe_money: Callable[[], Mapping[str, bool]] = dict
    """The columns that are not read and may be money, each with whether it may be a line's."""
    has_counts: bool = False
    """Whether the cells of `items` are like `2 x tea, 1 x jam`."""
    unsold: Mapping[str, list[str]] = {}
    """As an `Account`'s."""

    @property
    def unread(self) -> list[int]:
        return [at for at in range(len(self.names)) if at not in self.columns.values()]

    def name(self, field: str) -> str:
        return self.names[self.columns[field]] if field in self.columns else field


def require_one_name(layout: Layout, names: Names, place: str) -> None:
    """Refuse a header such as `Price (net), Price (gross)`."""
    for field in (field for field in _ONLY_ONE if field in layout.columns):
        spell = str if layout.name(field) == names.stated.get(field) else plain
        alike = [name for name in layout.names if spell(name) == spell(layout.name(field))]
        if len(alike) > 1:
            problem = f"{place}: {alike[0]!r} and {alike[1]!r} could both be the {field}"
            if alike[0] == alike[1]:
                raise InputError(f"{problem}; rename one")
            raise AmbiguousInput(
                problem, [Choice({f"{names.section}.{field}": name}, "reads it") for name in alike]
            )
