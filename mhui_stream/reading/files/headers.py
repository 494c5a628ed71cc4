"""Which of a table's columns is which."""

import csv
import io
import itertools
import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import structs

from mhui_stream.errors import InputError
from mhui_stream.job import Job

SEPARATORS = ",;\t|"
ROWS_ABOVE_HEADER = 50

_ITEM = (
    "item sku stockcode lineitemsku itemid itemcode itemno itemnumber productid productcode productno "
    "productsku variantsku articleid articleno article barcode ean upc gtin product lineitemname itemname "
    "productname itemdescription description"
)
_PRICE = "price unitprice lineitemprice itemprice priceeach priceperunit productprice saleprice sellingprice"
_QUANTITY = "quantity qty lineitemquantity itemquantity quantityordered quantitysold qtysold units unitssold"
_TIME = (
    "time timestamp datetime eventtime invoicedate orderdate ordertime transactiondate transactiontime "
    "createdat created orderedat purchasedate saledate date"
)
_CLOCK = "time ordertime transactiontime invoicetime purchasetime saletime"
_SALE = ("transaction", "order", "invoice", "receipt", "basket", "bill", "ticket", "sale", "cart")
_ID = " ".join(noun + ending for noun in _SALE for ending in ("id", "no", "number", "nr"))
_LINE_TOTAL = "linetotal lineamount linevalue revenue sales salesvalue salesamount netsales amount"

# The usual names, best first, as `plain` spells them.
_SALES_NAMES = {
    "id": f"{_ID} transaction order invoice receipt basket tid id",
    "time": _TIME,
    "key": "key storeid store shopid shop branchid branch",
    "item": _ITEM,
    "items": "items basket products",
    "quantity": _QUANTITY,
    "price": _PRICE,
    "utility": "utility",
}
_CATALOG_NAMES = {
    "item": _ITEM.removesuffix(" description") + " id code",
    "price": _PRICE + " unitprofit profit",
    "weight": "weight",
    "cost": "cost unitcost costprice costperitem standardcost",
    "category": "category categoryname productcategory productcategoryname producttype department",
    "label": "label name title productname itemname description",
}


def plain(name: str) -> str:
    """A column's name without its case, spacing, punctuation or a unit in brackets."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name.casefold())


class Header(NamedTuple):
    names: tuple[str, ...]
    roles: Mapping[str, int]
    """The column of each field that was found."""

    def name(self, role: str) -> str:
        return self.names[self.roles[role]]


class Wanted:
    """The columns to look for: those that the job names, and otherwise the usual names."""

    def __init__(self, usual: Mapping[str, str], stated: Mapping[str, str], needed: Sequence[str]) -> None:
        self._usual = {role: names.split() for role, names in usual.items() if role not in stated}
        self._stated = {role: name for role, name in stated.items() if name}
        self._needed = needed
        self._checked: set[tuple[str, ...]] = set()

    def match(self, cells: Iterable[str | None]) -> Header:
        names = tuple((cell or "").strip() for cell in cells)
        plains = [plain(name) for name in names]
        roles = {}
        for role, name in self._stated.items():
            if name in names or (plain(name) and plain(name) in plains):
                roles[role] = names.index(name) if name in names else plains.index(plain(name))
        for role, usual in self._usual.items():
            if (column := _first(usual, plains, roles)) is not None:
                roles[role] = column
        return self._refined(Header(names, roles), plains)

    def _refined(self, header: Header, plains: list[str]) -> Header:
        return header

    def accepts(self, header: Header) -> bool:
        """Whether a row is surely the header, rather than a title or data."""
        return len(header.roles) > 1 and ("item" in header.roles or "items" in header.roles)

    def find(self, rows: Iterable[Sequence[str | None]]) -> tuple[int, Header]:
        """The header and its index among the first rows; failing that, the likeliest row."""
        best, rank = (0, Header((), {})), (-1, -1)
        for index, row in enumerate(itertools.islice(rows, ROWS_ABOVE_HEADER)):
            header = self.match(row)
            if self.accepts(header):
                return index, header
            if (score := (len(header.roles), sum(map(bool, header.names)))) > rank:
                best, rank = (index, header), score
        return best

    def find_in_text(self, head: bytes) -> tuple[str, int, Header]:
        """The separator, how many lines the header and what is above it take, and the header."""
        text, found = head.decode(errors="replace"), []
        for separator in SEPARATORS:
            ends: list[int] = []
            index, header = self.find(_rows(text, separator, ends))
            found.append((separator, ends[index] if ends else 0, header))
            if self.accepts(header):
                return found[-1]
        return max(found, key=lambda entry: (len(entry[2].roles), len(entry[2].names)))

    def check(self, header: Header, place: str) -> None:
        """Refuse a header that lacks a column or has it twice."""
        if header.names in self._checked:
            return
        found = ", ".join(repr(name[:40]) for name in header.names[:60] if name) or "none"
        for role, name in self._stated.items():
            if role not in header.roles:
                raise InputError(f'{place}: input.fields.{role} = "{name}" is not a column; found {found}')
        for role in self._needed:
            if role not in header.roles and not (role in ("id", "item") and "items" in header.roles):
                raise InputError(f"{place}: no column is known to hold the {role}; {self._fix(role)} {found}")
        for role in header.roles:
            spell = str if role in self._stated else plain
            alike = [name for name in header.names if spell(name) == spell(header.name(role))]
            if len(alike) > 1:
                raise InputError(
                    f"{place}: {alike[0]!r} and {alike[1]!r} could both be the {role}; rename one"
                )
        self._checked.add(header.names)
        self._accepted(header, place)

    def _fix(self, role: str) -> str:
        return "a catalog needs a header with item and any of price, weight and label; found"

    def _accepted(self, header: Header, place: str) -> None:
        if len(header.roles) < 2:
            raise InputError(f"{place}: {self._fix('price')} {', '.join(map(repr, header.names[:60]))}")


class CatalogColumns(Wanted):
    def __init__(self, job: Job) -> None:
        # The catalog may call its items what the sales call them.
        names = dict(
            _CATALOG_NAMES, item=f"item {plain(job.input.fields.item or '')} {_CATALOG_NAMES['item']}"
        )
        stated = {
            role: name for role, name in structs.asdict(job.input.catalog_fields).items() if name is not None
        }
        super().__init__(names, stated if job.input.margin else stated | {"cost": ""}, ["item"])


class SalesColumns(Wanted):
    def __init__(self, job: Job) -> None:
        stated = {role: name for role, name in structs.asdict(job.input.fields).items() if name is not None}
        if "item" in stated:
            stated["items"] = ""  # it is the path in this job's messages
        needed = ["item", "id", *["time"] * job.window.by_time, *["key"] * (job.window.scope == "key")]
        super().__init__(_SALES_NAMES, stated, needed)
        self._has_catalog = job.input.catalog is not None

    def _refined(self, header: Header, plains: list[str]) -> Header:
        roles = dict(header.roles)
        if "item" in roles and "items" in self._stated:
            del roles["item"]
        elif "item" in roles:
            roles.pop("items", None)
        shopify = "lineitemquantity" in plains and "name" in plains
        if shopify and "id" in self._usual:  # whose Id is on an order's first row only
            roles["id"] = plains.index("name")
        unpriced = (
            "utility" in self._usual and not {"price", "utility"} & set(roles) and not self._has_catalog
        )
        if unpriced and (total := _first(_LINE_TOTAL.split(), plains, roles)) is not None:
            roles["utility"] = total
        if "items" in roles and "items" in self._usual and {"quantity", "price", "utility"} & set(roles):
            roles["item"] = roles.pop("items")  # a row with an amount is one line, whatever commas it has
        if "time" in roles and "time" in self._usual:  # the date and the time of day may be apart
            dates = [name for name in _TIME.split() if name.endswith("date")]
            date, clock = _first(dates, plains, {}), _first(_CLOCK.split(), plains, {})
            if date is not None and clock is not None:
                roles["time"], roles["clock"] = date, clock
        return Header(header.names, roles)

    def _fix(self, role: str) -> str:
        other = ' (or input.file_format = "baskets" for a basket on each line)' * (role in ("item", "id"))
        return f"set input.fields.{role}{other} to one of"

    def _accepted(self, header: Header, place: str) -> None:
        logger = logging.getLogger(__name__)
        logger.info(
            "%s: reading %s", place, ", ".join(f"{role} from {header.name(role)!r}" for role in header.roles)
        )
        spare = len(header.names) > len(header.roles) and "quantity" in self._usual
        if spare and "price" in header.roles and not {"quantity", "utility"} & set(header.roles):
            logger.warning(
                "%s: each row counts as one unit, unless input.fields.quantity names a column", place
            )


def _first(usual: Sequence[str], plains: list[str], taken: Mapping[str, int]) -> int | None:
    columns = (plains.index(name) for name in usual if name in plains)
    return next((column for column in columns if column not in taken.values()), None)


def _rows(text: str, separator: str, ends: list[int]) -> Iterator[list[str]]:
    """The text's rows. The number of the line on which each ends is added to `ends`."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            ends.append(reader.line_num)
            yield row
    except csv.Error:
        return
