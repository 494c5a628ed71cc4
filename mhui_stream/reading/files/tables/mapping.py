"""Works out which column is which: by name first, then checked against the data.

A name is recognised, but a meaning is never guessed. Where the data allows two readings, the error gives
the setting for each. What the job states is never questioned.
"""

import logging
import re
from typing import NoReturn

import polars as pl

from mhui_stream.errors import InputError
from mhui_stream.job import Job
from mhui_stream.reading.doubts import says_rate, setting
from mhui_stream.reading.files.account import sounds_like_money
from mhui_stream.reading.files.headers import SalesNames, listed, numbered_columns
from mhui_stream.reading.files.tables import wide
from mhui_stream.reading.files.tables.evidence import Sample
from mhui_stream.reading.files.tables.layout import Layout, require_one_name
from mhui_stream.reading.files.tables.sheets import NO_HEADER
from mhui_stream.reading.names import CLOCKS, DATES, GROSS_TOTALS, OF_A_LINE, SURE_IDS, plain
from mhui_stream.reading.needs import needed_fields

_log = logging.getLogger(__name__)

_TILL_WORDS = re.compile(r"store|shop|outlet|branch|location|till|register|terminal|^pos(id|no)?$")
_QUANTITY_WORDS = re.compile(r"qty|quantit")
_CANCELLED = r"(?i)^(cancell?ed|void(ed)?|failed|wc-(cancelled|failed))$"
_ENOUGH_ORDERS = 3
"""So many orders of several lines make a pattern. Fewer may well be chance."""


class Mapper:
    """Maps one table. `layout` is the answer."""

    def __init__(self, names: tuple[str, ...], first_rows: pl.DataFrame, place: str, job: Job) -> None:
        self._names, self._place, self._job = names, place, job
        self._plain, self._sample, self._wanted = list(map(plain, names)), Sample(first_rows), SalesNames(job)
        needed = needed_fields(job) | {field for field in self._wanted.stated if "." in field}
        if job.input.fields.utility and not job.input.fields.price:
            needed.discard("price")
        if not (
            needed & {"price", "cost"}
            or job.input.margin
            or job.conditions.bundles
            or job.input.returns == "ignore"
        ):
            needed.discard("quantity")
        self._needed = needed
        self._wanted.require_stated(needed, names, place)
        self._candidates = {
            field: each for field, each in self._wanted.candidates(names).items() if field in needed
        }
        self._columns = {
            field: each[0] for field, each in self._candidates.items() if field in self._wanted.stated
        }
        # Shopify writes an order's own fields, its Id among them, on its first row only.
        self._is_shopify = "lineitemquantity" in self._plain
        self.layout = self._map()

    def maybe_money(self) -> list[str]:
        """The columns that are not read and may be money."""
        if self.layout.matrix or self.layout.numbered:
            return []
        unread = (at for at in self._unread() if self._sample.filled(at))
        return [
            self._names[at]
            for at in unread
            if sounds_like_money(self._names[at]) or self._sample.has_cents(at)
        ]

    def _map(self) -> Layout:
        matrix = wide.matrix_columns(self._names, self._sample, self._candidates, self._job)
        numbered = {} if matrix or self._columns.keys() & {"item", "items"} else self._numbered()
        of_baskets = {*matrix, *(at for each in numbered.values() for at in each.values())}
        for field, each in self._candidates.items():
            if (of_baskets and field in (*OF_A_LINE, "items")) or (self._is_shopify and field in OF_A_LINE):
                each[:] = [at for at in each if self._plain[at].startswith("lineitem")]
            each[:] = [at for at in each if at not in of_baskets]
        self._choose_id(a_row_is_a_basket=bool(of_baskets))
        self._choose_time()
        for field in ("key", "customer", "currency"):
            self._take(field, self._open(field))
        if not of_baskets:
            self._choose_item()
        if "item" in self._columns:
            self._choose_line_fields()
        for field, is_needed in (
            ("time", self._job.window.by_time),
            ("key", self._job.window.scope == "key"),
        ):
            if is_needed and field not in self._columns:
                self._refuse_missing(field)
        layout = Layout(
            self._names, self._columns, numbered, matrix, self._on_first_rows(), self._percentages()
        )
        require_one_name(layout, self._wanted, self._place)
        for field, column in self._columns.items():
            if not self._sample.is_plain(column):
                hint = "; input.fields.items names a column of lists" * (field == "item")
                self._refuse(
                    f"{self._names[column]!r} needs one plain value in each row to be the {field}{hint}"
                )
        self._report(layout)
        return layout

    def _open(self, field: str) -> list[int]:
        """The field's candidates that are still free, blank ones last; none if it is stated."""
        if field in self._columns:
            return []
        taken = {at for other, at in self._columns.items() if "." not in other and field != "customer"}
        free = [at for at in self._candidates.get(field, ()) if at not in taken]
        if field not in ("item", "id"):
            free = list(filter(self._sample.is_plain, free))
        return sorted(free, key=lambda at: not self._sample.filled(at)) if len(free) > 1 else free

    def _take(self, field: str, columns: list[int]) -> None:
        if columns:
            self._columns[field] = columns[0]

    def _unread(self) -> list[int]:
        return [at for at in range(len(self._names)) if at not in self._columns.values()]

    def _numbered(self) -> dict[str, dict[int, int]]:
        found = numbered_columns(self._names) or wide.counted_columns(self._names, self._sample)
        if "item" not in found or any(self._plain[at] != "item" for at in self._candidates.get("item", ())):
            return {}
        if wide.holds_ones_and_zeros(self._sample, list(found["item"].values())):
            self._refuse_missing("item")
        return {field: columns for field, columns in found.items() if field in self._needed}

    def _choose_id(self, a_row_is_a_basket: bool) -> None:
        sample, ids = self._sample, self._open("id")
        if self._is_shopify and "name" in self._plain and "id" in self._wanted.usual:
            ids = [self._plain.index("name")]
        elif len(ids) > 1 and not a_row_is_a_basket:
            most = max(map(sample.filled, ids))
            ids = [at for at in ids if 2 * sample.filled(at) >= most]
            sure = [at for at in ids if self._plain[at] in SURE_IDS]
            # An id that is new on every row numbers the lines, if another one groups them.
            grouping = [at for at in sure if not sample.is_unique(at)]
            for other in grouping[1:]:
                if not sample.agree(grouping[0], other):
                    counts = {setting("id", self._names[at]): sample.distinct(at) for at in grouping}
                    choices = "".join(
                        f"\n  {choice}  gives {count:,} transactions" for choice, count in counts.items()
                    )
                    self._refuse(
                        f"its first {len(sample):,} rows have more than one id. Set one of:{choices}"
                    )
            ids = grouping or ids
        self._take("id", ids)

    def _choose_time(self) -> None:
        times = self._open("time")
        dates, clocks = ([at for at in times if self._plain[at] in names] for names in (DATES, CLOCKS))
        self._take("time", dates if dates and clocks else times)
        if dates and clocks:
            self._take("clock", clocks)

    def _choose_item(self) -> None:
        sample, order, items = self._sample, self._columns.get("id"), self._open("item")
        while order is not None and len(items) > 1 and self._numbers_lines(items[0], order, items[1]):
            items.pop(0)
        if "items" in self._columns or ("item" in self._columns and order is not None):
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
            self._refuse_missing("item")
        if items and (order is None or not sample.long_orders(order)) and sample.holds_baskets(items[0]):
            name = self._names[items[0]]
            self._refuse(
                f"each cell of {name!r} seems to hold a whole basket. Set one of:"
                f"\n  {setting('items', name)}  splits it\n  {setting('item', name)}  takes it as one item"
            )
        if order is None:
            self._refuse_missing("id")
        if items and sample.long_orders(order) >= 5 * _ENOUGH_ORDERS and sample.counts_lines(items[0], order):
            self._refuse_missing("item", f"{self._names[items[0]]!r} numbers each order's lines, so ")
        self._take("item", items)

    def _numbers_lines(self, column: int, order: int, other: int) -> bool:
        """Whether a column counts the lines, while the `other` tells the items apart in another way."""
        sample = self._sample
        is_count = sample.counts_rows(column) or sample.counts_lines(column, order)
        return is_count and sample.filled(other) > 0 and not sample.agree(column, other)

    def _choose_line_fields(self) -> None:
        sample, order, item = self._sample, self._columns["id"], self._columns["item"]
        for field in ("quantity", "price", "utility"):
            self._take(field, self._open(field))
        # A bare `name` is as often the buyer's, so it must be seen to go with the item.
        labels = {at: sample.follows(at, item) for at in self._open("label")}
        self._take("label", [at for at, fits in labels.items() if fits or self._is_label_by_name(at, fits)])
        self._choose_totals(order)
        rebates = [at for at in self._open("rebate") if (sample.numbers(at) != 0).any()]
        self._take("rebate", [at for at in rebates if not sample.is_on_first_rows(at, order)])
        self._check_price(item)
        self._check_id(order)

    def _is_label_by_name(self, column: int, fits: bool | None) -> bool:
        name = self._plain[column]
        return name not in ("name", "title") and (fits is None or name != "description")

    def _choose_totals(self, order: int) -> None:
        """A line's total, and another that disagrees with it. An order's total is neither."""
        sample, has_price = self._sample, "price" in self._columns
        is_clear = sample.long_orders(order) >= (1 if has_price else _ENOUGH_ORDERS)
        totals = [
            at
            for at in self._open("total")
            if sample.filled(at) and not (is_clear and sample.is_same_within(at, order))
        ]
        if has_price:
            totals = [at for at in totals if sample.numbers(at).count()]
        totals = [at for at in totals if self._plain[at] not in GROSS_TOTALS] or totals
        self._take("total", totals)
        self._take(
            "second_total",
            [at for at in totals[1:] if (sample.numbers(at) != sample.numbers(totals[0])).any()],
        )

    def _check_price(self, item: int) -> None:
        price, quantity = self._columns.get("price"), self._columns.get("quantity")
        if quantity is None and "quantity" in self._needed & self._wanted.usual.keys():
            likely = [self._names[at] for at in self._unread() if _QUANTITY_WORDS.search(self._plain[at])]
            if likely and "utility" not in self._columns and (price is not None or self._job.input.catalog):
                self._refuse(
                    "no column is known to hold the quantity; set input.fields.quantity to "
                    f'{listed(likely)}, or to "" if each row is one unit'
                )
        if (
            price is None
            or quantity is None
            or "price" in self._wanted.stated
            or {"utility", "total"} & self._columns.keys()
        ):
            return
        name, sample = self._names[price], self._sample
        if re.search("unit|each", self._plain[price]) or not (sample.numbers(quantity) > 1).any():
            return
        if (
            "amazonorderid" in self._plain
            or "quantitypurchased" in self._plain
            or sample.grows_with(price, quantity, item)
        ):
            paid = sample.numbers(price)
            self._refuse(
                f"{name!r} seems to be the price of a whole line. For its first {len(sample):,} rows:"
                f"\n  {setting('utility', name)}  gives {paid.sum():,.2f}"
                f"\n  {setting('price', name)}  gives {(paid * sample.numbers(quantity)).sum():,.2f}"
            )

    def _check_id(self, order: int) -> None:
        """Refuse an id that splits orders into their lines, or that joins those of several tills."""
        sample, moment = self._sample, self._columns.get("clock", self._columns.get("time"))
        if moment is None:
            return
        when = [at for field, at in self._columns.items() if field in ("time", "clock", "key")]
        if "id" not in self._wanted.stated and len(sample) > 20 and sample.is_unique(order):
            visits, has_seconds = (
                sample.distinct(*when),
                sample.cells(moment).str.contains(r":\d\d:(0[1-9]|[1-5]\d)").any(),
            )
            if has_seconds and visits < 0.85 * len(sample):
                self._refuse(
                    f"{self._names[order]!r} is new on every row, though many rows share a second. For its "
                    f"first {len(sample):,} rows:"
                    f"\n  {setting('id', self._names[moment])}  gives {visits:,} transactions"
                    f"\n  {setting('id', self._names[order])}  gives {len(sample):,}, of one line each"
                )
        if (
            "key" in self._wanted.usual
            and "key" not in self._columns
            and not sample.is_same_within(moment, order)
        ):
            for till in (at for at in self._unread() if _TILL_WORDS.search(self._plain[at])):
                if not sample.is_same_within(till, order):
                    self._refuse(
                        f"rows with one {self._names[order]!r} differ in their time and in "
                        f"{self._names[till]!r}. Set one of:"
                        f"\n  {setting('key', self._names[till])}  keeps them apart"
                        f"\n  {setting('key', '')}  joins them"
                    )

    def _on_first_rows(self) -> list[str]:
        order = self._columns.get("id")
        return [
            field
            for field, at in self._columns.items()
            if order is not None
            and (field == "key" or "." in field)
            and not self._plain[at].startswith("lineitem")
            if self._is_shopify or self._sample.is_on_first_rows(at, order)
        ]

    def _percentages(self) -> list[str]:
        rates = {field: at for field, at in self._columns.items() if field in ("discount_rate", "rebate")}
        return [
            field
            for field, at in rates.items()
            if says_rate(self._names[at]) and (self._sample.numbers(at) > 1).any()
        ]

    def _report(self, layout: Layout) -> None:
        read = [
            f"{field} from {layout.name(field)!r}"
            for field in layout.columns
            if field in self._job.input.fields.__struct_fields__
            or (field == "total" and "price" not in layout.columns)
        ]
        if layout.matrix or layout.numbered:
            read.append("a basket from each row")
        _log.info("%s: reading %s", self._place, ", ".join(read))
        if (
            "price" in layout.columns
            and "quantity" in self._wanted.usual
            and not {"quantity", "utility"} & layout.columns.keys()
            and self._unread()
        ):
            _log.warning(
                "%s: each row counts as one unit, unless input.fields.quantity names a column", self._place
            )
        if self._job.input.where or self._job.input.unless:
            return
        for at in self._unread():
            if self._plain[at] in ("cancelledat", "canceledat") and self._sample.filled(at):
                value = "*"
            elif (
                "status" in self._plain[at]
                and (hits := self._sample.cells(at).str.contains(_CANCELLED)).any()
            ):
                value = self._sample.cells(at).filter(hits)[0]
            else:
                continue
            _log.warning(
                '%s: cancelled orders count, unless input.unless."%s" = "%s"',
                self._place,
                self._names[at],
                value,
            )

    def _refuse_missing(self, field: str, reason: str = "") -> NoReturn:
        problem = f"{reason}no column is known to hold the {field}; "
        problem += f"set input.fields.{field} to one of {listed(self._names)}"
        flags = [at for at in range(len(self._names)) if self._names[at] and self._sample.is_numeric(at)]
        if field == "id" and {"customer", "time"} <= self._columns.keys():
            buyer = setting("id", self._names[self._columns["customer"]])
            problem += f".\nWith {buyer}, each visit of a customer is a transaction."
        elif (
            field == "item"
            and len(flags) > 2
            and len(flags) >= len(self._names) - 3
            and wide.is_mostly_zeros(self._sample, flags)
        ):
            problem += '.\nIf each column is an item, set input.file_format = "matrix".'
        elif field == "item" and not self._columns:
            is_bare = not any(map(self._sample.is_numeric, range(len(self._names))))
            problem += f".\n{NO_HEADER if is_bare else NO_HEADER.partition('. ')[0] + '.'}"
        self._refuse(problem)

    def _refuse(self, problem: str) -> NoReturn:
        raise InputError(f"{self._place}: {problem}")
