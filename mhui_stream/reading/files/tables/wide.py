"""Tables with a basket in each row: in one cell, in numbered columns, or in a column for each item."""

from collections.abc import Mapping, Sequence

import polars as pl

from mhui_stream.job import Job
from mhui_stream.reading.files.headers import counted_columns, is_index
from mhui_stream.reading.files.tables import cells
from mhui_stream.reading.files.tables.evidence import BEFORE_A_COUNT, COUNT, FALSE, TRUE, Sample
from mhui_stream.reading.files.tables.layout import Layout
from mhui_stream.reading.filters import is_filter
from mhui_stream.reading.names import plain

_TOTALS = ("total", "grandtotal")
_ZERO = r"^[-+]?0+([.,]0*)?(e[-+]?\d+)?$"
_BRACKETED = r"^(\[.*\]|\{.*\}|\(.*,.*\))$"
_IN_BRACKETS = r"""'[^']*'|"[^"]*"|[^,\s'"][^,]*"""
_BETWEEN_MARKS = r"[^,;|\s][^,;|]*"


def matrix_columns(
    names: Sequence[str], sample: Sample, candidates: Mapping[str, list[int]], job: Job
) -> list[int]:
    """The items' columns, if the job says that there is one for each item or if all hold true and false."""
    is_stated = job.input.file_format == "matrix"
    if not is_stated and (job.input.fields.item or job.input.fields.items):
        return []
    of_orders = {
        at
        for field, each in candidates.items()
        if field in ("id", "time", "key", "customer") or is_filter(field)
        for at in each
    }
    named = [at for at, name in enumerate(names) if not is_index(name) and plain(name) not in _TOTALS]
    if not is_stated and not any(sample.starts_with_one_of(at, TRUE + FALSE) for at in named):
        return []
    # One that is called "date" or "basket" is an item too, if it holds flags.
    flags = [at for at in named if sample.holds_flags(at) and (sample.filled(at) or at not in of_orders)]
    others = [at for at in named if at not in flags and at not in of_orders]
    if is_stated:
        is_note = {at: sample.cells(at).drop_nulls().str.contains(r"\p{L}{4}") for at in others}
        return sorted(flags + [at for at in others if not (is_note[at].any() and is_note[at].all())])
    has_lines = any(at in others for field in ("item", "items") for at in candidates.get(field, ()))
    return flags if len(flags) >= max(2, 3 * len(others)) and not has_lines else []


def listed_columns(names: Sequence[str], sample: Sample) -> dict[str, dict[int, int]]:
    """The items' columns in a data frame that was made from lists of them."""
    if not (columns := counted_columns(names)):
        return {}
    # A table with no header gets the same names, but its rows are all as long, and it has numbers or ids.
    is_ragged = sample.filled(columns[-1]) < len(sample)
    has_baskets = is_ragged or not any(map(sample.is_numeric, columns))
    return {"item": dict(enumerate(columns))} if has_baskets else {}


def holds_ones_and_zeros(sample: Sample, columns: list[int]) -> bool:
    return len(sample) > 0 and all(sample.holds_only(at, ("0", "1")) for at in columns)


def is_mostly_zeros(sample: Sample, columns: list[int]) -> bool:
    """Whether as many cells are 0 or blank as a matrix of baskets has."""
    return 5 * sum((sample.numbers(at).fill_null(0) == 0).sum() for at in columns) > len(columns) * len(
        sample
    )


def split(baskets: pl.Expr) -> pl.Expr:
    """The items in cells such as `tea | jam`, `['tea', 'jam']` and `{tea,jam}`."""
    inside = baskets.str.slice(1).str.head(-1).str.extract_all(_IN_BRACKETS)
    unquoted = inside.list.eval(pl.element().str.replace(r"""^'(.*)'$|^"(.*)"$""", "$1$2"))
    items = (
        pl.when(baskets.str.contains(_BRACKETED))
        .then(unquoted)
        .otherwise(baskets.str.extract_all(_BETWEEN_MARKS))
    )
    return items.list.eval(pl.element().str.strip_chars())


def split_counted(rows: pl.DataFrame) -> pl.DataFrame:
    """The items and quantities in cells such as `2 x tea + 1 x jam` and `tea x2, jam`."""
    parts = split(pl.col("items").str.replace_all(BEFORE_A_COUNT, ",$1"))
    quantity = pl.coalesce(pl.element().str.extract(COUNT, group) for group in (1, 2))
    return rows.with_columns(
        item=parts.list.eval(pl.element().str.replace(COUNT, "")), quantity=parts.list.eval(quantity)
    )


def gather(frame: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """For each row of a matrix or of numbered columns, a list for each of the lines' fields."""

    def cell(field: str, column: int | None) -> pl.Expr:
        text = pl.lit(None if column is None else cells.trimmed(frame[str(column)], field))
        return text.cast(pl.String).alias(field)

    lines, rows = [], frame.lazy().with_row_index("row")
    for column in layout.matrix:
        quantity = pl.col("quantity")
        word = quantity.str.to_lowercase()
        held = rows.select("row", cell("quantity", column)).filter(
            ~word.is_in(FALSE) & ~word.str.contains(_ZERO)
        )
        lines.append(
            held.with_columns(pl.when(~word.is_in(TRUE)).then(quantity), item=pl.lit(layout.names[column]))
        )
    for number in layout.numbered.get("item", ()):
        fields = (cell(field, columns.get(number)) for field, columns in layout.numbered.items())
        lines.append(rows.select("row", *fields).drop_nulls("item"))
    baskets = pl.concat(lines).group_by("row").all()
    return rows.select("row").join(baskets, "row", "left", maintain_order="left").drop("row").collect()
