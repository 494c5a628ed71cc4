"""Checks a layout as a whole against the table's first rows."""

import re
from collections.abc import Collection, Sequence

from mhui_stream.job import Job
from mhui_stream.reading.choices import AmbiguousInput, Choice, field_choice
from mhui_stream.reading.files.headers import listed
from mhui_stream.reading.files.tables.evidence import MANY_ORDERS, Sample
from mhui_stream.reading.files.tables.layout import Layout
from mhui_stream.reading.names import plain

_TILL = re.compile(r"store|shop|outlet|branch|location|till|register|terminal|^pos(id|no)?$")
_SURE_TILLS = ("location", "till", "register", "terminal")
_QUANTITY = re.compile(r"qty|quantit")
_SOME_SECONDS = r":\d\d:(0[1-9]|[1-5]\d)"
_OF_AMAZON = ("amazonorderid", "quantitypurchased")
"""Columns of its order reports, whose `item-price` is for the whole line."""


def check(layout: Layout, sample: Sample, needed: Collection[str], job: Job) -> None:
    """Refuse a layout that the data speaks against, unless the job has stated the field in doubt."""
    columns, stated = layout.columns, job.input.fields.given
    if "item" not in columns:
        return
    is_by_unit = "utility" not in columns and ("price" in columns or bool(job.input.catalog))
    if is_by_unit and "quantity" in needed and "quantity" not in columns:
        _check_no_quantity(layout)
    if (
        is_by_unit
        and {"price", "quantity"} <= columns.keys()
        and "price" not in stated
        and "total" not in columns
    ):
        _check_price_is_for_one(layout, sample)
    if "price" in columns and "price" not in stated:
        _check_price_is_for_a_line(layout, sample)
    if "time" in columns and "id" not in stated:
        _check_id_groups(layout, sample)
    if "key" not in columns and "key" not in stated:
        _check_one_till(layout, sample)


def check_prices_agree(names: Sequence[str], prices: list[int], quantity: int | None, sample: Sample) -> None:
    """Of the columns that have a price's usual names, such as `Price` and `Sale Price`."""
    first = sample.numbers(prices[0])
    if rivals := [
        at for at in prices[1:] if names[at] != names[prices[0]] and (sample.numbers(at) != first).any()
    ]:
        units = 1 if quantity is None else sample.numbers(quantity).fill_null(1)
        sums = {names[at]: (sample.numbers(at) * units).sum() for at in (prices[0], *rivals)}
        choices = [field_choice("price", name, f"gives {money:,.2f}") for name, money in sums.items()]
        raise AmbiguousInput(
            f"in its first {len(sample):,} rows, {listed(list(sums))} could each be the price", choices
        )


def _check_no_quantity(layout: Layout) -> None:
    likely = [layout.names[at] for at in layout.unread if _QUANTITY.search(plain(layout.names[at]))]
    if likely:
        choices = [field_choice("quantity", name, "multiplies the price by it") for name in likely]
        one_each = field_choice("quantity", "", "takes each row as one unit")
        raise AmbiguousInput("no column is known to hold the quantity", [*choices, one_each])


def _check_price_is_for_one(layout: Layout, sample: Sample) -> None:
    name, (price, quantity, item) = (
        layout.name("price"),
        map(layout.columns.__getitem__, ("price", "quantity", "item")),
    )
    if re.search("unit|each", plain(name)) or not (sample.numbers(quantity) > 1).any():
        return
    if any(plain(each) in _OF_AMAZON for each in layout.names) or sample.grows_with(price, quantity, item):
        paid = sample.numbers(price)
        choices = [
            field_choice("utility", name, f"gives {paid.sum():,.2f}"),
            field_choice("price", name, f"gives {(paid * sample.numbers(quantity)).sum():,.2f}"),
        ]
        raise AmbiguousInput(
            f"in its first {len(sample):,} rows, {name!r} seems to be the price of a whole line", choices
        )


def _check_price_is_for_a_line(layout: Layout, sample: Sample) -> None:
    name, price = layout.name("price"), layout.columns["price"]
    if not sample.is_of_orders(price, MANY_ORDERS):
        return
    if sample.distinct(price) > 2 and not sample.follows(price, layout.columns["item"]):  # or all cost alike
        by_count = Choice({"mine.measure": "weighted_support"}, "ranks by count")
        choices = [by_count, field_choice("price", name, "counts it for each line")]
        raise AmbiguousInput(
            f"{name!r} is the same on all of an order's lines, and so seems to be its total", choices
        )


def _check_id_groups(layout: Layout, sample: Sample) -> None:
    """Some tills give each line an id of its own. The lines of a sale then share only their second."""
    moment = layout.columns.get("clock", layout.columns["time"])
    if len(sample) <= 20 or not sample.is_unique(layout.columns["id"]):
        return
    visits = sample.distinct(
        *(at for field, at in layout.columns.items() if field in ("time", "clock", "key"))
    )
    if visits < 0.85 * len(sample) and sample.cells(moment).str.contains(_SOME_SECONDS).any():
        choices = [
            field_choice("id", layout.names[moment], f"gives {visits:,} transactions"),
            field_choice("id", layout.name("id"), f"gives {len(sample):,}, of one line each"),
        ]
        problem = f"{layout.name('id')!r} is new on each of its first {len(sample):,} rows"
        raise AmbiguousInput(f"{problem}, though many share a second", choices)


def _check_one_till(layout: Layout, sample: Sample) -> None:
    order, moment = layout.columns["id"], layout.columns.get("clock", layout.columns.get("time"))
    for till in (at for at in layout.unread if _TILL.search(plain(layout.names[at]))):
        name = layout.names[till]
        is_likely = plain(name) in _SURE_TILLS or (
            moment is not None and not sample.is_same_within(moment, order)
        )
        if is_likely and not sample.is_same_within(till, order):
            choices = [field_choice("key", name, "keeps them apart"), field_choice("key", "", "joins them")]
            raise AmbiguousInput(f"rows with one {layout.name('id')!r} differ in {name!r}", choices)
