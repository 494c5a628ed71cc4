"""Reads the catalog from any kind of table."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import polars as pl

from mhui_stream.batch import MAX_TRANSACTION_AMOUNT
from mhui_stream.errors import InputError
from mhui_stream.job import Job
from mhui_stream.reading.amounts import scaled
from mhui_stream.reading.catalog import Catalog
from mhui_stream.reading.files import cells, sheets
from mhui_stream.reading.files.headers import CatalogColumns
from mhui_stream.reading.files.objects import json_texts
from mhui_stream.reading.files.opening import InputFile, open_file
from mhui_stream.reading.files.sheets import Sheet
from mhui_stream.reading.rules import shown

_UNKNOWN = ("n/a", "#n/a", "na", "nan", "none", "-")


def read_products(path: str, job: Job) -> Catalog:
    found: dict[str, dict[str, Any]] = {}
    with open_file(path, job) as file:
        for sheet in _sheets(file, CatalogColumns(job)):
            _read_sheet(sheet, job, found)
    weights = {item: scaled(weight, job.input.decimals) for item, weight in found.get("weight", {}).items()}
    labels, categories = found.get("label", {}), found.get("category", {})
    return Catalog(found.get("price") or None, weights or None, labels, categories, found.get("cost") or None)


def _sheets(file: InputFile, wanted: CatalogColumns) -> Iterable[Sheet]:
    if file.binary_kind == "workbook":
        return sheets.workbook_sheets(file, wanted)[:1]
    if file.binary_kind == "parquet":
        return sheets.typed_sheet(sheets.parquet_frames(file), file.name, wanted, 1)
    if file.head.lstrip().startswith((b"{", b"[")):
        texts = json_texts(file)
        return [sheets.json_sheet(next(texts), texts, wanted)]
    return [sheets.text_sheet(file, wanted, wanted.find_in_text(file.head))]


def _read_sheet(sheet: Sheet, job: Job, found: dict[str, dict[str, Any]]) -> None:
    """Add the sheet's prices, weights and labels to `found`."""
    reader = cells.NumberReader(job, sheet.separator)
    for frame in sheet.frames:
        rows = cells.tidy(frame, sheet.header)
        if job.mine.measure != "weighted_support":  # a shop's weights may well be "2 kg"
            rows = rows.drop("weight", strict=False)
        for role in {"price", "cost", "weight"} & set(
            rows.columns
        ):  # an error only once a sale needs the number
            unknown = pl.col(role).cast(pl.String).str.to_lowercase().is_in(_UNKNOWN)
            rows = rows.with_columns(pl.when(~unknown).then(role))
        places = [f"{sheet.place} {line}" for line in rows["line"]]
        items = rows["item"].to_list()
        if None in items:
            raise InputError(f"{places[items.index(None)]}: {sheet.header.name('item')} is blank")
        for role, numbers in reader.columns(rows, sheet.header, places.__getitem__).items():
            known = found.setdefault(role, {})
            for row, item in enumerate(items):
                if (number := numbers.exact(row)) is None:
                    continue
                if known.setdefault(item, number) != number:
                    raise InputError(
                        f"{places[row]}: item {shown(item)} already has the {role} {known[item]}"
                    )
                if role == "weight":
                    _check_weight(number, job, places[row])
        for role in {"label", "category"} & set(rows.columns):
            named = rows.drop_nulls(role)
            found.setdefault(role, {}).update(zip(named["item"], named[role], strict=True))


def _check_weight(weight: Decimal, job: Job, place: str) -> None:
    limit = MAX_TRANSACTION_AMOUNT // 10**job.input.decimals
    if not 0 <= weight <= limit:
        raise InputError(f"{place}: the weight {weight} must be between 0 and {limit:,}")
