"""Works out which column is which: by name first, then checked against the data.

A name is recognised, but a meaning is never guessed. Where the data allows two readings, the error gives
the setting for each. What the job states is never questioned.
"""

import functools
import re

import polars as pl

from mhui_stream.job import Job
from mhui_stream.reading import filters
from mhui_stream.reading.choices import AmbiguousInput, Choice, field_choice
from mhui_stream.reading.files.account import sounds_like_money
from mhui_stream.reading.files.headers import SalesNames, listed, numbered_columns
from mhui_stream.reading.files.tables import checks, wide
from mhui_stream.reading.files.tables.evidence import FALSE, MANY_ORDERS, TRUE, Sample
from mhui_stream.reading.files.tables.layout import Layout, require_one_name
from mhui_stream.reading.files.tables.report import report, unsold_values
from mhui_stream.reading.files.tables.sheets import AS_BASKETS, NO_HEADER
from mhui_stream.reading.filters import is_filter
from mhui_stream.reading.names import CLOCKS, DATES, GROSS_TOTALS, KINDS, OF_A_LINE, SURE_IDS, plain
from mhui_stream.reading.needs import needed_fields

_A_DISCOUNT = re.compile(
    r"^(?!order|cart|is|has).*(discount(?!ed|id|code|type|name)|rabatt|remise|descuento)"
)
_ENOUGH_ORDERS = 3
"""So many orders of several lines make a pattern. Fewer may well be chance."""


def map_columns(names: tuple[str, ...], first_rows: pl.DataFrame, place: str, job: Job) -> Layout:
    """Raises an error that starts with `place` if the table lacks a column or has two readings."""
    wanted, sample = SalesNames(job), Sample(first_rows)
    needed = _needed_columns(job)
    wanted.require_stated(needed, names, place)
    try:
        layout = _Mapper(names, sample, wanted, needed, job).layout()
        checks.check(layout, sample, needed, job)
    except AmbiguousInput as doubt:
        raise doubt.at(place) from None
    require_one_name(layout, wanted, place)
    layout = layout._replace(unsold=unsold_values(layout, sample))
    report(layout, sample, place, job)
    return layout


def _needed_columns(job: Job) -> set[str]:
    needed, settings = needed_fields(job) | filters.paths(job.input).keys(), job.input
    if settings.fields.key is None and settings.fields.customer != "":
        needed.add("customer")  # two under one id show that stores share it
    if settings.fields.utility and not settings.fields.price:
        needed.discard("price")
    is_multiplied = "price" in needed or settings.takes_costs
    if not (is_multiplied or job.conditions.bundles or settings.returns == "ignore"):
        needed.discard("quantity")
    return needed


class _Mapper:
    """Chooses each field's column in turn, from its candidates."""

    def __init__(
        self, names: tuple[str, ...], sample: Sample, wanted: SalesNames, needed: set[str], job: Job
    ) -> None:
        self._names, self._plain, self._sample = names, list(map(plain, names)), sample
        self._wanted, self._needed, self._job = wanted, needed, job
        self._candidates = {
            field: each for field, each in wanted.candidates(names).items() if field in needed
        }
        self._columns = {field: each[0] for field, each in self._candidates.items() if field in wanted.stated}
        # Shopify writes an order's own fields, its Id among them, on its first row only.
        self._is_shopify = "lineitemquantity" in self._plain

    def layout(self) -> Layout:
        matrix = wide.matrix_columns(self._names, self._sample, self._candidates, self._job)
        numbered = {} if matrix or self._columns.keys() & {"item", "items"} else self._numbered()
        of_baskets = {*matrix, *(at for each in numbered.values() for at in each.values())}
        for field, each in self._candidates.items():
            if of_baskets:
                each[:] = [at for at in each if at not in of_baskets and field not in (*OF_A_LINE, "items")]
            elif self._is_shopify and field in OF_A_LINE:
                each[:] = [at for at in each if self._plain[at].startswith("lineitem")]
        self._choose_id(a_row_is_a_basket=bool(of_baskets))
        self._choose_time()
        for field in ("key", "customer", "currency"):
            self._take(field, self._open(field))
        self._sample.note_orders(*map(self._columns.get, ("id", "key", "time")))
        if not of_baskets:
            self._choose_item()
        if "item" in self._columns:
            self._choose_line_fields()
        self._require_columns()
        layout = Layout(self._names, self._columns, numbered, matrix, self._on_first_rows())
        has_counts = "items" in self._columns and self._sample.has_counts(self._columns["items"])
        return layout._replace(
            maybe_money=functools.partial(self._maybe_money, layout), has_counts=has_counts
        )

    def _require_columns(self) -> None:
        if self._job.window.by_time and "time" not in self._columns:
            raise self._missing("time")
        if self._job.window.scope == "key" and "key" not in self._columns:
            raise self._missing("key")
        for field, column in self._columns.items():
            if not self._sample.is_plain(column):
                problem = f"{self._names[column]!r} needs one plain value in each row to be the {field}"
                lists = [field_choice("items", self._names[column], "takes lists")] if field == "item" else []
                raise AmbiguousInput(problem, lists)

    def _maybe_money(self, layout: Layout) -> dict[str, bool]:
        sample = self._sample
        unread = [] if layout.matrix or layout.numbered else filter(sample.filled, layout.unread)
        return {
            self._names[at]: "item" in layout.columns and not sample.is_of_orders(at, 1)
            for at in unread
            if sounds_like_money(self._names[at]) or sample.has_cents(at)
        }

    def _open(self, field: str) -> list[int]:
        """The field's candidates that are still free, blank ones last; none if it is stated."""
        if field in self._columns:
            return []
        taken = {at for other, at in self._columns.items() if not is_filter(other) and field != "customer"}
        free = [at for at in self._candidates.get(field, ()) if at not in taken]
        if field not in ("item", "id"):
            free = list(filter(self._sample.is_plain, free))
        return sorted(free, key=lambda at: not self._sample.filled(at)) if len(free) > 1 else free

    def _take(self, field: str, columns: list[int]) -> None:
        if columns:
            self._columns[field] = columns[0]

    def _numbered(self) -> dict[str, dict[int, int]]:
        found = numbered_columns(self._names) or wide.listed_columns(self._names, self._sample)
        if "item" not in found or any(self._plain[at] != "item" for at in self._candidates.get("item", ())):
            return {}
        if wide.holds_ones_and_zeros(self._sample, list(found["item"].values())):
            raise self._missing("item")
        return {field: columns for field, columns in found.items() if field in self._needed}

    def _choose_id(self, a_row_is_a_basket: bool) -> None:
        sample, ids = self._sample, self._open("id")
        ids = [at for at in ids if not (self._plain[at] in KINDS and sample.holds_kinds(at))]
        if self._is_shopify and "name" in self._plain and "id" in self._wanted.usual:
            ids = [self._plain.index("name")]
        elif len(ids) > 1 and not a_row_is_a_basket:
            most = max(map(sample.filled, ids))
            ids = [at for at in ids if 2 * sample.filled(at) >= most]
            sure = [at for at in ids if self._plain[at] in SURE_IDS]
            # An id that is new on every row numbers the lines, if another one groups them.
            grouping = [at for at in sure if not sample.is_unique(at)]
            if not all(sample.agree(grouping[0], other) for other in grouping[1:]):
                outcomes = {self._names[at]: f"gives {sample.distinct(at):,} transactions" for at in grouping}
                choices = [field_choice("id", name, outcome) for name, outcome in outcomes.items()]
                raise AmbiguousInput(f"its first {len(sample):,} rows have more than one id", choices)
            # A bare `order` that has only a few values may be anything.
            others = [
                at
                for at in ids
                if not sample.is_unique(at) and 20 * sample.distinct(at) > max(20, len(sample))
            ]
            ids = grouping or others or ids
        self._take("id", ids)

    def _choose_time(self) -> None:
        times = self._open("time")
        dates, clocks = ([at for at in times if self._plain[at] in names] for names in (DATES, CLOCKS))
        self._take("time", dates if dates and clocks else times)
        if dates and clocks:
            self._take("clock", clocks)

    def _choose_item(self) -> None:
        sample, has_id, items = self._sample, "id" in self._columns, self._open("item")
        while has_id and len(items) > 1 and self._numbers_lines(items[0], items[1]):
            items.pop(0)
        if "items" in self._columns or ("item" in self._columns and has_id):
            return
        if not items and (lists := self._open("items")):
            has_numbers = any(
                self._open(field) or field in self._columns
                for field in ("quantity", "price", "utility", "total")
            )
            if not has_numbers or sample.holds_baskets(lists[0]):
                self._take("items", lists)
                return
            items = lists  # a row with an amount is one line, whatever commas it has
        if not items and "item" not in self._columns:
            raise self._missing("item")
        if items and not sample.long_orders() and sample.holds_baskets(items[0]):
            name = self._names[items[0]]
            choices = [field_choice("items", name, "splits it"), field_choice("item", name, "does not")]
            raise AmbiguousInput(f"each cell of {name!r} seems to hold a whole basket", choices)
        if not has_id:
            raise self._missing("id")
        if items and sample.long_orders() >= MANY_ORDERS and sample.counts_lines(items[0]):
            raise self._missing("item", f"{self._names[items[0]]!r} numbers each order's lines, so ")
        self._take("item", items)

    def _numbers_lines(self, column: int, other: int) -> bool:
        """Whether a column counts the lines, while the `other` tells the items apart in another way."""
        sample = self._sample
        is_count = sample.counts_rows(column) or sample.counts_lines(column)
        return is_count and sample.filled(other) > 0 and not sample.agree(column, other)

    def _choose_line_fields(self) -> None:
        sample, order, item = self._sample, self._columns["id"], self._columns["item"]
        prices = self._open("price")
        for field in ("quantity", "price", "utility"):
            self._take(field, self._open(field))
        if len(prices) > 1 and "utility" not in self._columns:
            checks.check_prices_agree(self._names, prices, self._columns.get("quantity"), sample)
        # A bare `name` is as often the buyer's, so it must be seen to go with the item.
        labels = self._open("label")
        labels = [at for at in labels if self._plain[at] not in ("name", "title") or sample.follows(at, item)]
        self._take("label", labels)
        self._choose_totals()
        self._choose_rebate(order)

    def _choose_rebate(self, order: int) -> None:
        """Any column that sounds like a line's discount. One that has none so far may have some later."""
        if "rebate" not in self._needed:
            return
        sample, prefix = self._sample, "lineitem" if self._is_shopify else ""
        alike = [
            at for at, name in enumerate(self._plain) if _A_DISCOUNT.search(name) and name.startswith(prefix)
        ]
        free = (at for at in [*self._open("rebate"), *alike] if at not in self._columns.values())
        of_lines = [at for at in free if sample.is_plain(at) and not sample.is_on_first_rows(at, order)]
        self._take("rebate", [at for at in of_lines if (sample.numbers(at) != 0).any()] or of_lines)

    def _choose_totals(self) -> None:
        """A line's total, and another that disagrees with it. An order's total is neither."""
        sample, has_price = self._sample, "price" in self._columns
        enough = 1 if has_price else _ENOUGH_ORDERS
        totals = [
            at for at in self._open("total") if sample.filled(at) and not sample.is_of_orders(at, enough)
        ]
        totals = [at for at in totals if not sample.is_of_orders(at, 1)] or totals
        if has_price:
            totals = [at for at in totals if sample.numbers(at).count()]
        totals = [at for at in totals if self._plain[at] not in GROSS_TOTALS] or totals
        self._take("total", totals)
        rivals = [at for at in totals[1:] if (sample.numbers(at) != sample.numbers(totals[0])).any()]
        self._take("second_total", rivals)

    def _on_first_rows(self) -> list[str]:
        if (order := self._columns.get("id")) is None:
            return []
        return [
            field
            for field, at in self._columns.items()
            if (field == "key" or is_filter(field)) and not self._plain[at].startswith("lineitem")
            if self._is_shopify or self._sample.is_on_first_rows(at, order)
        ]

    def _missing(self, field: str, reason: str = "") -> AmbiguousInput:
        """Advice is given only where the data shows that it would lead to the right sales."""
        sample, everything = self._sample, range(len(self._names))
        problem = f"{reason}no column is known to hold the {field}; "
        problem += f"set input.fields.{field} to one of {listed(self._names)}"
        numeric = [at for at in everything if self._names[at] and sample.is_numeric(at)]
        buyers = self._wanted.candidates(self._names).get("customer")
        if field == "id" and buyers and "time" in self._columns:
            visits = field_choice("id", self._names[buyers[0]], "")
            advice = f"With {visits}, each visit of a customer is a transaction"
            return AmbiguousInput(f"no column is known to hold the id. {advice}", [visits])
        if field == "id" and buyers:
            problem += ". The customer's will do, if input.fields.time names the dates that part their visits"
        is_numeric = len(numeric) >= max(3, len(everything) - 3)
        if field == "item" and is_numeric and wide.is_mostly_zeros(sample, numeric):
            matrix = Choice({"input.file_format": "matrix"})
            return AmbiguousInput(f"{problem}.\nIf each column is an item, set {matrix}.", [matrix])
        if field == "item" and not self._columns:
            is_bare = not numeric and not any(
                sample.starts_with_one_of(at, TRUE + FALSE) for at in everything
            )
            problem += f".\n{NO_HEADER} {AS_BASKETS}" if is_bare else f".\n{NO_HEADER}"
        return AmbiguousInput(problem)
