"""The sheets of an Excel or OpenDocument workbook."""

import logging
from collections.abc import Iterator

import fastexcel

from mhui_stream.errors import InputError
from mhui_stream.job import Job
from mhui_stream.reading.choices import AmbiguousInput, Choice
from mhui_stream.reading.files.headers import Names, SalesNames, listed
from mhui_stream.reading.files.opening import InputFile
from mhui_stream.reading.files.tables.sheets import Sheet, numbered
from mhui_stream.reading.names import SURE_IDS, plain
from mhui_stream.reading.rules import shown

WORKBOOK = "workbook"
"""Stands for the separator of a sheet in which an error value cannot be told from a blank."""


def sales_sheets(file: InputFile, job: Job) -> list[Sheet]:
    """The stated sheet, or every visible one that has sales. Those must have the same columns."""
    names = SalesNames(job)
    every = dict(sheets_of(file, names, job.input.sheet))
    chosen = {title: sheet for title, sheet in every.items() if names.is_header(sheet.columns)}
    # A sheet of products has items too, but no orders.
    chosen = (
        {title: sheet for title, sheet in chosen.items() if "id" in names.candidates(sheet.columns)}
        or chosen
        or every
    )
    if len({frozenset(map(plain, sheet.columns)) - {""} for sheet in chosen.values()}) > 1:
        choices = [Choice({"input.sheet": title}, f"has {listed(chosen[title].columns)}") for title in chosen]
        raise AmbiguousInput(f"{file.name}: its sheets have different columns", choices)
    if others := [title for title in every if title not in chosen]:
        logging.getLogger(__name__).info(
            "%s: no sales are read from the sheets %s", file.name, listed(others)
        )
    return list(chosen.values())


def has_orders(sheet: Sheet) -> bool:
    return any(plain(name) in SURE_IDS for name in sheet.columns)


def sheets_of(file: InputFile, names: Names, stated: str | None = None) -> Iterator[tuple[str, Sheet]]:
    """Each visible sheet that is not empty, or only the stated one, with its title."""
    try:
        book = fastexcel.read_excel(file.whole())
        if stated and stated not in book.sheet_names:
            raise InputError(
                f'{file.name}: input.sheet = "{stated}" is not a sheet; found {listed(book.sheet_names)}'
            )
        for title in [stated] if stated else book.sheet_names:
            tab = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            if tab.width and (stated or tab.visible == "visible"):
                cells = tab.to_polars()
                header = names.find(cells.iter_rows())
                rows = numbered(cells[header.rows :], header.rows + 1)
                yield (
                    title,
                    Sheet(f"{file.name}, sheet {shown(title)}", "row", header.names, [rows], WORKBOOK),
                )
    except fastexcel.FastExcelError as error:
        raise InputError(f"{file.name}: not a readable workbook: {str(error).splitlines()[0]}") from None
