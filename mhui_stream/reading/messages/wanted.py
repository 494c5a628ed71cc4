"""Which fields a job needs of a message, and under which names."""

import functools
from collections.abc import Iterator

from mhui_stream.job import Job
from mhui_stream.job.input import Fields, Input
from mhui_stream.reading import filters
from mhui_stream.reading.drafts import MONEY
from mhui_stream.reading.messages.lookup import Wanted
from mhui_stream.reading.names import OF_A_LINE, OF_AN_ORDER, SURE_IDS, plain
from mhui_stream.reading.needs import needed_fields

_OWN_NAMES = ("id", "time", "key", "items", "item", "quantity", "price", "utility")
"""Under exactly these names, as at a stated path, a bad value is always a fault."""

UNSTATED_QUANTITY = "unstated quantity"
"""A quantity that is not where the job looks: under a usual name if it states another, or in an object."""
SIDE_LIST = "side list"
"""A list of quantities or prices beside that of the items."""
LINE_CURRENCY = "line currency"
LATER_DISCOUNTS = tuple(f"discount {index}" for index in range(1, 17))
"""The entries after the first of a list such as `discounts.*.amount`. The last is one too many."""


def wanted_fields(job: Job, on_topic: bool) -> tuple[Wanted, ...]:
    """A filter's field is named by its setting, such as `where.event`."""
    needed = needed_fields(job)
    if on_topic and job.window.scope == "key" and not job.input.fields.key:
        needed.discard("key")  # it is the record's
    of_sales = _of_sales(job.input.fields, frozenset(needed), job.input.records != "orders", on_topic)
    tested = (_of_filter(name, path, job.input) for name, path in filters.paths(job.input).items())
    return *of_sales, *tested, *_only_checked(job.input, needed)


def _of_filter(name: str, path: str, settings: Input) -> Wanted:
    """The scanner takes all lines alike, so a path into the first is looked for in each."""
    within, _, inner = path.rpartition(".0.")
    stated = settings.fields.items
    is_of_line = within == stated if stated else plain(within) in OF_AN_ORDER["items"]
    return (
        Wanted(name, True, inner)
        if is_of_line and settings.records == "orders"
        else Wanted(name, False, path)
    )


def _only_checked(settings: Input, needed: set[str]) -> Iterator[Wanted]:
    """What would make the money wrong if it were passed over."""
    fields, has_lines = settings.fields, settings.records == "orders"
    if not needed & set(MONEY):
        return
    if fields.quantity is None and not fields.utility:
        yield Wanted(UNSTATED_QUANTITY, has_lines, "qty", ("Qty.value", "Quantity.value", "units.value"))
        if has_lines:
            lists = ("quantities", "prices", "quantity", "qty", "price")
            yield Wanted(SIDE_LIST, False, None, tuple(f"{name}.0" for name in lists))
    if not any("currency" in path.lower() and value == "*" for path, value in settings.where.items()):
        holder = (fields.utility or fields.price or "").rpartition(".")[0]
        beside = [f"{holder}.{name}" for name in ("currency", "currency_code", "currencyCode") if holder]
        if names := (*beside, *(OF_AN_ORDER["currency"] if has_lines else ())):
            yield Wanted(LINE_CURRENCY, has_lines, None, names)


@functools.lru_cache(16)  # the Python API may come with a new job for every few transactions
def _of_sales(paths: Fields, needed: frozenset[str], is_flat: bool, on_topic: bool) -> list[Wanted]:
    stated = paths.given
    taken = {plain(path) for path in stated.values()}
    usual = {**OF_AN_ORDER, **OF_A_LINE, UNSTATED_QUANTITY: OF_A_LINE["quantity"]}
    usual["customer"] += ("customer.id",)
    usual["rebate"] += ("discount.amount", "discount.value")
    own = set(_OWN_NAMES)
    if is_flat:  # where `id` and `name` may be the line's, the order's or the buyer's
        own.remove("id")
        usual["label"] = tuple(name for name in usual["label"] if name != "name")
    else:
        usual["id"] = ("id", *SURE_IDS)  # a `transaction` may be a kind, and would make sales seem repeats
    fields = set(needed - {"items"} if is_flat else needed | {"items"})
    if on_topic:  # where a field called `key` could be anything
        own.remove("key")
        usual["key"] = usual["key"][1:]
    if stated.get("utility"):  # a price is then only a fallback
        own.remove("price")
    if stated.get("quantity"):
        fields.add(UNSTATED_QUANTITY)
    wanted = []
    for field in sorted(fields):
        of_line = not is_flat and field not in OF_AN_ORDER
        if field == "discount" and "*" in (steps := stated[field].split(".")):
            for index, name in enumerate((field, *LATER_DISCOUNTS)):
                wanted.append(
                    Wanted(name, of_line, ".".join(str(index) if step == "*" else step for step in steps))
                )
        elif path := stated.get(field):
            wanted.append(Wanted(field, of_line, path))
        else:
            names = tuple(name for name in usual.get(field, ()) if name not in taken or field == "customer")
            wanted.append(Wanted(field, of_line, field if field in own - taken else None, names))
    return wanted
