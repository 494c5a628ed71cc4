"""Tells a table's sales from its other rows."""

from collections import Counter

import polars as pl

from mhui_stream.reading.files.account import TOTALS
from mhui_stream.reading.files.tables import cells, wide
from mhui_stream.reading.files.tables.layout import Layout
from mhui_stream.reading.names import TOTAL_WORDS

_STARTS_A_TOTAL = rf"(?i)^\s*(#|({TOTAL_WORDS})\b)"
_IS_A_TOTAL = rf"(?i)^\s*({TOTAL_WORDS})\s*:?\s*$"
_NO_ID = rf"(?i)^(#\s|({TOTAL_WORDS})\b)|\s({TOTAL_WORDS})$"
"""What may stand in the column of ids and not be one."""


def tidy(frame: pl.DataFrame, layout: Layout) -> tuple[pl.DataFrame, Counter[str]]:
    """The rows that hold data, with a trimmed column for each field; and how many others, by their kind.

    Where a row is a basket, the fields of its lines are lists.
    """
    fields = (cells.trimmed(frame[str(at)], field) for field, at in layout.columns.items())
    rows = frame.select(pl.col("^(file|line)$").name.prefix("@"), *fields)
    if layout.matrix or layout.numbered:
        rows = rows.hstack(wide.gather(frame, layout))
    others = Counter[str]()
    kinds = _other_rows(frame, rows, layout)
    if kinds is not None:
        others.update(kinds.drop_nulls().to_list())
        rows = rows.filter(kinds.is_null())
    if "items" in rows.columns:
        items = wide.split(pl.col("items"))
        rows = (wide.split_counted(rows) if layout.has_counts else rows.with_columns(item=items)).drop(
            "items"
        )
    return rows, others


def _other_rows(frame: pl.DataFrame, rows: pl.DataFrame, layout: Layout) -> pl.Series | None:
    """What each row is, if it is not data; None if they all are. A row with an order's id is always data."""
    naming = [field for field in ("id", "item", "items") if field in rows.columns]
    own = [field for field in naming if field in layout.columns]
    may_repeat = any(rows[field].str.ends_with(layout.name(field)).any() for field in own[:1])
    may_sum = bool(layout.matrix) and "id" in rows.columns  # a cross table's last row
    if not (may_repeat or may_sum) and not any(rows[field].has_nulls() for field in naming):
        return None
    texts = [frame[name].str.strip_chars() for name, kind in frame.schema.items() if kind == pl.String]
    typed = [frame[name] for name, kind in frame.schema.items() if kind != pl.String and name.isdigit()]
    filled = pl.sum_horizontal(
        pl.lit(0), *(text != "" for text in texts), *(each.is_not_null() for each in typed)
    )

    def says(pattern: str) -> pl.Expr:
        hits = (text.str.contains(pattern).fill_null(False) for text in texts)
        return pl.any_horizontal(pl.lit(False), *hits)

    no_item = pl.col("items" if "items" in rows.columns else "item").is_null()
    order = pl.col("id") if "id" in rows.columns else pl.lit(None, pl.String)
    a_remark = no_item & (filled == 1) & says(r"\s")  # End of report
    a_total = no_item & order.is_null() & says(_STARTS_A_TOTAL)  # ,,Total sales,42
    a_subtotal = (no_item | may_sum) & order.str.contains(_NO_ID)  # 1001 Total,,,42
    a_total_among_items = order.is_null() & says(_IS_A_TOTAL) & ("id" in rows.columns)  # ,Total,,42
    kinds = (
        pl.when(_is_header(layout)).then(pl.lit("with the header again"))
        .when(filled == 0).then(pl.lit("empty"))
        .when(a_remark | a_total | a_subtotal | a_total_among_items).then(pl.lit(TOTALS))
    )  # fmt: skip
    return rows.select(kinds).to_series()


def _is_header(layout: Layout) -> pl.Expr:
    """Files that are joined end to end repeat it."""
    naming = layout.columns.keys() & {"id", "item", "items"}
    if len(layout.columns) < 2 or not naming:
        return pl.lit(False)
    fields = naming | (layout.columns.keys() & {"quantity", "price", "utility", "weight"})
    texts = {field: pl.col(field).cast(pl.String).str.strip_prefix("\ufeff") for field in fields}
    return pl.all_horizontal(text.eq_missing(layout.name(field)) for field, text in texts.items())
