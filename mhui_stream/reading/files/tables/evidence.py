"""What a table's first rows show about its columns. These are facts; `mapping` draws the conclusions."""

from collections.abc import Sequence
from functools import cache, cached_property

import polars as pl

from mhui_stream.reading.files.tables import cells
from mhui_stream.reading.names import A_WORD

SAMPLED_ROWS = 5000
MANY_ORDERS = 15
"""So many orders of several lines show a pattern that speaks against a column's own name."""
TRUE = ("true", "t", "yes", "y", "x")
FALSE = ("false", "f", "no", "n", "?", "nan")
COUNT = r"^(\d+(?:\.\d+)?) ?[xX×] +| +[xX×] ?(\d+(?:\.\d+)?)$"
"""How many of an item a basket's cell has, before its name or after."""
BEFORE_A_COUNT = r"(?: \+ |\n)(\d+(?:\.\d+)? ?[xX×] )"


class Sample:
    """Columns are given by their positions. One that is called `order` holds the ids."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame.head(SAMPLED_ROWS)
        self.cells = cache(self._cells)
        self._telling_orders: list[int | None] = [None, None, None]

    def __len__(self) -> int:
        return len(self._frame)

    def _cells(self, column: int) -> pl.Series:
        """As text, with null for blank."""
        raw = self._frame[str(column)]
        if not cells.is_plain(raw.dtype):
            return pl.Series([None] * len(raw), dtype=pl.String)
        return cells.trimmed(raw, "text")

    def note_orders(self, order: int | None, key: int | None, time: int | None) -> None:
        """Say which columns tell the orders apart."""
        self._telling_orders = [order, key, time]

    @cached_property
    def _orders(self) -> pl.Series:
        """A text for each row's order: its id, with its store and its day, since ids are used again."""
        order, key, time = self._telling_orders
        if order is None:
            return pl.Series([None] * len(self), dtype=pl.String)
        parts = [pl.lit(self.cells(order))]
        for at in (at for at in (key, time) if at is not None):
            text = self.cells(at).str.replace(cells.CLOCK, "") if at == time else self.cells(at)
            parts.append(pl.lit(text.forward_fill().fill_null("")))
        return pl.select(pl.concat_str(parts, separator="/")).to_series()

    def is_plain(self, column: int) -> bool:
        return cells.is_plain(self._frame[str(column)].dtype)

    def table(self, **columns: int) -> pl.DataFrame:
        return pl.DataFrame({name: self.cells(column) for name, column in columns.items()})

    def filled(self, column: int) -> int:
        return self.cells(column).count()

    def distinct(self, *columns: int) -> int:
        """How many different values there are in the rows that have them all."""
        return self.table(**{f"c{at}": column for at, column in enumerate(columns)}).drop_nulls().n_unique()

    def numbers(self, column: int) -> pl.Series:
        """Near enough to compare cells by; null for one that is no number."""
        texts = self.cells(column)
        if texts.str.contains(r"^-?0,|,\d\d?(\D|$)").any():  # a decimal comma
            texts = texts.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
        digits = texts.str.replace_all(r"[\p{Sc},\s%]", "")
        return digits.cast(pl.Float64, strict=False).fill_nan(None)

    def holds_only(self, column: int, words: tuple[str, ...]) -> bool:
        return self.cells(column).drop_nulls().str.to_lowercase().is_in(words).all()

    def holds_flags(self, column: int) -> bool:
        """Whether it is blank, or most of what it has is true and false. Anything else is then a bad cell."""
        is_flag = self.cells(column).drop_nulls().str.to_lowercase().is_in(TRUE + FALSE)
        return 2 * is_flag.sum() > len(is_flag) or is_flag.is_empty()

    def starts_with_one_of(self, column: int, words: tuple[str, ...]) -> bool:
        """Of the first cell that is not null; this spares trimming the whole column."""
        return any(
            str(cell).strip().lower() in words for cell in self._frame[str(column)].drop_nulls().head(1)
        )

    def is_numeric(self, column: int) -> bool:
        return self.numbers(column).count() == self.filled(column)

    def has_cents(self, column: int) -> bool:
        return self.is_numeric(column) and (self.numbers(column) % 1 != 0).any()

    def is_unique(self, column: int) -> bool:
        return self.distinct(column) == self.filled(column) > 1

    def agree(self, first: int, second: int) -> bool:
        """Whether two columns sort the rows into the same groups."""
        both = self.table(first=first, second=second).drop_nulls()
        return both["first"].n_unique() == both["second"].n_unique() == both.n_unique()

    def counts_lines(self, column: int) -> bool:
        """Whether the column goes 1, 2, 3 or 10, 20, 30 within orders, some of which have several lines."""
        rows = pl.DataFrame({"order": self._orders, "number": self.numbers(column)}).drop_nulls()
        run = pl.col("order").rle_id()
        number, nth = pl.col("number"), pl.col("number").cum_count().over(run)
        in_step = ((number == nth * number.min()) | (number == nth - 1)).mean()
        return rows["order"].n_unique() < len(rows) and bool(rows.select(in_step).item() > 0.9)

    def counts_rows(self, column: int) -> bool:
        numbers = self.numbers(column).drop_nulls()
        return (
            len(numbers) > 1
            and self.is_unique(column)
            and (numbers.is_sorted() or numbers.is_sorted(descending=True))
        )

    def long_orders(self) -> int:
        """How many orders have several rows."""
        ids = self._orders.drop_nulls()
        return ids.filter(ids.is_duplicated()).n_unique()

    def is_of_orders(self, column: int, enough: int) -> bool:
        """Whether `enough` orders have several rows, and none has two values of the column."""
        rows = pl.DataFrame({"order": self._orders, "cell": self.cells(column)}).drop_nulls()
        return self.long_orders() >= enough and rows.n_unique() == rows["order"].n_unique()

    def commonest_share(self, column: int, but_for: Sequence[str]) -> float:
        """Of the orders, the share that have the column's commonest value."""
        rows = pl.DataFrame({"order": self._orders, "cell": self.cells(column)}).unique("order")
        named = rows["cell"].filter(~rows["cell"].str.to_lowercase().is_in(but_for))
        return max(named.unique_counts(), default=0) / len(rows) if len(rows) >= MANY_ORDERS else 0

    def is_on_first_rows(self, column: int, order: int) -> bool:
        """Whether orders with several rows have the column on their first row, and never on another."""
        rows = (
            self.table(order=order, cell=column).drop_nulls("order").filter(pl.col("order").is_duplicated())
        )
        is_first = rows["order"].is_first_distinct()
        return len(rows) > 0 and (rows["cell"].is_not_null() == is_first).all()

    def is_same_within(self, column: int, order: int) -> bool:
        """Whether no order has two values of the column."""
        return (
            self.distinct(order, column)
            == self.table(order=order, cell=column).drop_nulls()["order"].n_unique()
        )

    def follows(self, column: int, item: int) -> bool:
        """Whether an item nearly always has the same text in the column, and some item comes twice."""
        rows = self.table(item=item, cell=column).drop_nulls()
        repeats = rows.select(
            (pl.col("cell") == pl.col("cell").first().over("item")).filter(
                ~pl.col("item").is_first_distinct()
            )
        )
        return len(repeats) > 0 and bool(repeats.mean().item() > 0.7)

    def grows_with(self, price: int, quantity: int, item: int) -> bool:
        """Whether an item's price mostly changes in step with the quantity that is sold."""
        paid, count = pl.col("price"), pl.col("quantity")
        rows = self.table(item=item).with_columns(price=self.numbers(price), quantity=self.numbers(quantity))
        rows = rows.drop_nulls().filter((paid > 0) & (count > 0))
        in_step = (paid - (paid / count).first().over("item") * count).abs() < 0.01 * paid + 0.011
        in_step &= paid != paid.first().over("item")
        others = rows.select(in_step.filter(count != count.first().over("item"))).to_series()
        return 2 * others.sum() > len(others)

    def holds_kinds(self, column: int) -> bool:
        """Whether it has only words, such as `sale` and `refund`."""
        return self.filled(column) > 0 and self.cells(column).drop_nulls().str.contains(A_WORD).all()

    def parts(self, column: int) -> pl.Series:
        """Each cell as a list."""
        texts = self.cells(column).str.replace_all(BEFORE_A_COUNT, ",$1").str.strip_chars("[]{}")
        lists = texts.str.extract_all(r"[^,;|\s][^,;|]*")
        return lists.list.eval(pl.element().str.strip_chars(" '\""))

    def has_counts(self, column: int) -> bool:
        """Whether `2 x` is how many, and no part of a name: all parts have it, or an item has two."""
        parts = self.parts(column).explode(empty_as_null=True).drop_nulls().unique()
        is_counted = parts.str.contains(COUNT)
        return is_counted.any() and (is_counted.all() or not parts.str.replace(COUNT, "").is_unique().all())

    def holds_baskets(self, column: int) -> bool:
        """Whether cells are lists: in brackets, with counts, or with parts that come at several positions."""
        texts = self.cells(column).drop_nulls()
        if len(texts) and texts.str.contains(r"^(\[.*\]|\{.*\})$").all():
            return True
        lists = self.parts(column).filter(self.cells(column).is_first_distinct()).drop_nulls()
        counts = lists.list.eval(pl.element().str.contains(COUNT)).list.sum()
        if (counts > 1).any() and self.has_counts(column):
            return True
        parts = lists.to_frame("part").with_columns(at=pl.int_ranges(pl.col("part").list.len()))
        parts = parts.explode("part", "at", empty_as_null=True)
        moving = parts.select(pl.col("at").n_unique().over("part") > 1).to_series()
        return 2 * moving.sum() > len(parts)
