"""Checks a layout as a whole against the table's first rows."""

import re
from collections.abc import Sequence, Set

from mhui_stream.job import Job
from mhui_stream.reading.choices import AmbiguousInput, field_choice
from mhui_stream.reading.doubts import order_total_doubt
from mhui_stream.reading.files.headers import listed
from mhui_stream.reading.files.tables.evidence import MANY_ORDERS, Sample
from mhui_stream.reading.files.tables.layout import Layout
from mhui_stream.reading.names import A_QUANTITY, plain
from mhui_stream.reading.rules import SIDE_BY_SIDE

_TILL = re.compile(r"store|shop|outlet|branch|location|till|register|terminal|^pos(id|no)?$")
_SURE_TILLS = ("location", "till", "register", "terminal")
_OF_A_LINE = re.compile(r"line|row|item|extended|unit|each")
_SOME_SECONDS = r":\d\d:(0[1-9]|[1-5]\d)"
_OF_AMAZON = ("amazonorderid", "quantitypurchased")
"""Columns of its order reports, whose `item-price` is for the whole line."""


def check(layout: Layout, sample: Sample, needed: Set[str], job: Job) -> None:
    """Refuse a layout that the data speaks against, unless the job has stated the field in doubt."""
    columns, stated = layout.columns, job.input.fields.given
    if "items" in columns and needed & {"price", "utility"} and "quantity" not in stated:
        _check_no_side_lists(layout, sample)
    if "item" not in columns:
        return
    is_by_unit = "utility" not in columns and ("price" in columns or bool(job.input.catalog))
    if is_by_unit and "quantity" in needed and "quantity" not in columns:
        _check_no_quantity(layout)
    is_unchecked = "price" not in stated and "total" not in columns
    if is_by_unit and is_unchecked and {"price", "quantity"} <= columns.keys():
        _check_price_is_for_one(layout, sample)
    money = "price" if "price" in columns else "total"
    if money in columns and money not in stated and "utility" not in columns:
        _check_money_is_for_a_line(layout, sample, money, job)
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


def shared_id(layout: Layout, sample: Sample, order: str) -> AmbiguousInput:
    """The error for an id that has two customers. A store's column parts the rows just as they do."""
    telling = [layout.columns[field] for field in ("id", "key") if field in layout.columns]
    customer = layout.columns["customer"]
    visits = sample.distinct(*telling, customer)
    stores = [
        layout.names[at]
        for at in sorted(filter(sample.filled, layout.unread), key=sample.distinct)
        if sample.distinct(*telling, at) == sample.distinct(*telling, at, customer) == visits
        and sample.distinct(at) > 1
    ]
    problem = f"the rows of {layout.name('id')!r} {order!r} have two of {layout.name('customer')!r}"
    joined = field_choice("customer", "", "joins them")
    if not stores:
        advice = f"If stores share ids, input.fields.key names the store's column; {joined}"
        return AmbiguousInput(f"{problem}. {advice}")
    apart = [field_choice("key", name, "keeps them apart") for name in stores[:3]]
    return AmbiguousInput(problem, [*apart, joined])


def _check_no_quantity(layout: Layout) -> None:
    likely = [layout.names[at] for at in layout.unread if A_QUANTITY.search(plain(layout.names[at]))]
    if likely:
        choices = [field_choice("quantity", name, "multiplies the price by it") for name in likely]
        one_each = field_choice("quantity", "", "takes each row as one unit")
        raise AmbiguousInput("no column is known to hold the quantity", [*choices, one_each])


def _check_price_is_for_one(layout: Layout, sample: Sample) -> None:
    name = layout.name("price")
    price, quantity, item = (layout.columns[field] for field in ("price", "quantity", "item"))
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


def _check_money_is_for_a_line(layout: Layout, sample: Sample, field: str, job: Job) -> None:
    name, money, is_total = layout.name(field), layout.columns[field], field == "total"
    says_so = _OF_A_LINE.search(plain(name))
    if not sample.is_of_orders(money, MANY_ORDERS if says_so else 1 if is_total else 2):
        return
    # In some shops all things cost alike.
    if (is_total or sample.distinct(money) > 2) and not sample.follows(money, layout.columns["item"]):
        listed_prices = field_choice("utility", "", "takes the catalog's prices")
        others = [listed_prices] if is_total and job.input.catalog else []
        raise order_total_doubt("utility" if is_total else "price", name, *others)


def _check_no_side_lists(layout: Layout, sample: Sample) -> None:
    lengths = sample.parts(layout.columns["items"]).list.len()
    if not (lengths > 1).any():
        return
    for at in layout.unread:
        is_of_lines = A_QUANTITY.search(name := plain(layout.names[at])) or "price" in name
        if is_of_lines and (sample.parts(at).list.len() == lengths).sum() > 0.9 * lengths.count():
            raise AmbiguousInput(SIDE_BY_SIDE)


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
