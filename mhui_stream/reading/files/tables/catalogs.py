"""Reads the catalog from any kind of table."""

import logging
from collections import Counter
from collections.abc import Callable
from decimal import Decimal

import polars as pl

from mhui_stream.batch import MAX_TRANSACTION_AMOUNT
from mhui_stream.errors import InputError
from mhui_stream.job import Job
from mhui_stream.reading.doubts import currency_doubt
from mhui_stream.reading.files.account import Account, sounds_like_money
from mhui_stream.reading.files.headers import CatalogNames, listed
from mhui_stream.reading.files.json_values import json_texts
from mhui_stream.reading.files.opening import InputFile, open_file
from mhui_stream.reading.files.tables import cells, frames, rows, sheets, workbooks
from mhui_stream.reading.files.tables.layout import Layout, require_one_name
from mhui_stream.reading.files.tables.sheets import Sheet
from mhui_stream.reading.numbers import scaled
from mhui_stream.reading.products import Catalog
from mhui_stream.reading.rules import Faults, shown
from mhui_stream.reading.spellings import DoubtfulName, Spellings

_UNKNOWN = ("n/a", "#n/a", "na", "nan", "none", "-")


def read_catalog(path: str, job: Job) -> Catalog:
    names = CatalogNames(job)
    with open_file(path, job) as file:
        sheet = _sheet(file, names, job)
        layout = _layout(sheet, names, job)
        table = pl.concat([rows.tidy(frame, layout)[0] for frame in sheet.frames], how="vertical_relaxed")

    def place(row: int) -> str:
        return f"{sheet.name}, {sheet.unit} {table['@line'][row]}"

    if table["item"].has_nulls():
        raise InputError(f"{place(table['item'].is_null().arg_max() or 0)}: {layout.name('item')} is blank")
    for field in {"item", "category"} & set(table.columns):
        table = table.with_columns(pl.col(field).map_elements(job.input.spelled, pl.String))
    if "category" in table.columns and (job.mine.level == "category" or job.mine.across):
        try:
            Spellings("category", job).check(table["category"].unique(maintain_order=True).to_list())
        except DoubtfulName as doubt:
            raise doubt.at(place(table["category"].index_of(doubt.name) or 0)) from None
    numbers = _numbers(table, layout, cells.NumberColumns(job, sheet.separator), place, job)
    weights = {item: scaled(weight, job.input.decimals) for item, weight in numbers.get("weight", {}).items()}
    unread = [name for at, name in enumerate(sheet.columns) if at not in layout.columns.values()]
    maybe_prices = list(filter(sounds_like_money, unread))
    return Catalog(
        prices=numbers.get("price") or None,
        costs=numbers.get("cost") or None,
        weights=weights or None,
        labels=_commonest(table, "label", sheet.name),
        categories=_commonest(table, "category", sheet.name),
        maybe_prices=maybe_prices if job.input.catalog_fields.price is None else [],
    )


def _sheet(file: InputFile, names: CatalogNames, job: Job) -> Sheet:
    empty = Sheet(file.name, "row", (), [])
    if file.binary_kind == "workbook":
        found = [sheet for _, sheet in workbooks.sheets_of(file, names)]
        # Sales may be in the same workbook, and have items and prices too.
        found.sort(key=lambda sheet: (not names.is_header(sheet.columns), workbooks.has_orders(sheet)))
        return found[0] if found else empty
    if file.binary_kind == "parquet":
        parts = list(frames.parquet_frames(file))
        return frames.typed_sheet(parts[0].columns, iter(parts), file.name, 1) if parts else empty
    if file.head.lstrip().startswith((b"{", b"[")):
        texts = json_texts(file, job)
        return sheets.json_sheet(next(texts), texts)
    return sheets.text_sheet(file, names.find_in_text(file.head), Account(Job(), Catalog(), may_count=False))


def _layout(sheet: Sheet, names: CatalogNames, job: Job) -> Layout:
    needed = ["item", "price", "label", "category"]
    if job.input.margin:
        needed.append("cost")
    if job.mine.measure == "weighted_support":  # a shop's weights may well be "2 kg"
        needed.append("weight")
    names.require_stated(needed, sheet.columns, sheet.name)
    candidates, columns = names.candidates(sheet.columns), dict[str, int]()
    for field in needed:
        for column in candidates.get(field, ()):
            if field in names.stated or column not in columns.values():
                columns[field] = column
                break
    layout = Layout(sheet.columns, columns)
    require_one_name(layout, names, sheet.name)
    lacking = "item" if "item" not in columns else "price" if not names.is_header(sheet.columns) else None
    if job.input.margin and not job.input.fields.cost and "cost" not in columns:
        lacking = lacking or "cost"
    if lacking:
        fix = f"; set input.catalog_fields.{lacking} to one of {listed(sheet.columns)}"
        raise InputError(
            f"{sheet.name}: no column is known to hold the {lacking}. A catalog needs a header with item and "
            f"any of price, cost, weight, label and category{fix if any(sheet.columns) else ''}"
        )
    return layout


def _numbers(
    table: pl.DataFrame, layout: Layout, reader: cells.NumberColumns, place: Callable[[int], str], job: Job
) -> dict[str, dict[str, Decimal]]:
    """Each item's number, by field. An unknown one is an error only once a sale needs it."""
    for field in {"price", "cost", "weight"} & set(table.columns):
        is_unknown = pl.col(field).cast(pl.String).str.to_lowercase().is_in(_UNKNOWN)
        table = table.with_columns(pl.when(~is_unknown).then(field))
    faults: Faults = {}
    columns = reader.read(table, layout.name, faults)
    if faults:
        raise InputError(f"{place(min(faults))}: {faults[min(faults)].message}")
    if len(reader.currencies) > 1:
        raise currency_doubt(reader.currencies, None).at(str(job.input.catalog))
    heaviest = MAX_TRANSACTION_AMOUNT // 10**job.input.decimals
    found: dict[str, dict[str, Decimal]] = {field: {} for field in columns}
    for field, numbers in columns.items():
        for row, item in enumerate(table["item"].to_list()):
            if (number := numbers.exact(row)) is None:
                continue
            if (known := found[field].setdefault(item, number)) != number:
                raise InputError(f"{place(row)}: item {shown(item)} already has the {field} {known}")
            if field == "weight" and not 0 <= number <= heaviest:
                raise InputError(f"{place(row)}: the weight {number} must be between 0 and {heaviest:,}")
    return found


def _commonest(table: pl.DataFrame, field: str, name: str) -> dict[str, str]:
    """Each item's commonest text in a column, or the first of those that tie."""
    if field not in table.columns:
        return {}
    chosen: dict[str, str] = {}
    disputed: dict[str, str] = {}
    for (item, text), _ in Counter(table.select("item", field).drop_nulls().iter_rows()).most_common():
        if chosen.setdefault(item, text) != text:
            disputed.setdefault(item, text)
    if disputed:
        item, text = next(iter(disputed.items()))
        logging.getLogger(__name__).warning(
            "%s: items with more than one %s take the commonest (%d in all); %s takes %s, not %s",
            *(name, field, len(disputed), shown(item), shown(chosen[item]), shown(text)),
        )
    return chosen
