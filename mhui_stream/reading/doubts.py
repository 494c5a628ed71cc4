"""Finds input whose money can be read in two ways, and says what each way would give."""

import re
from collections.abc import Callable, Collection

import numpy as np

from mhui_stream.arrays import Floats
from mhui_stream.job import Job
from mhui_stream.reading.amounts import listed_for
from mhui_stream.reading.choices import AmbiguousInput, Choice, field_choice
from mhui_stream.reading.drafts import Lines
from mhui_stream.reading.names import GROSS_TOTALS, plain
from mhui_stream.reading.products import Catalog

RIVALS = ("rebate", "second_total")
"""Numbers that are read only to be compared with the amount."""

_Reading = tuple[dict[str, str], Floats]
"""The fields to state, and the amounts that they give."""


def money_doubt(
    lines: Lines, job: Job, catalog: Catalog, name_of: Callable[[str], str]
) -> AmbiguousInput | None:
    """`name_of` gives a field's column or path as the input spells it."""
    return _reading_doubt(lines, job, catalog, name_of) or _sign_doubt(lines, job, name_of)


def _sign_doubt(lines: Lines, job: Job, name_of: Callable[[str], str]) -> AmbiguousInput | None:
    """Some tills write a return's price negative as well as its quantity, so that the product is a gain."""
    has_chosen = job.input.fields.price or job.input.returns == "ignore"
    if has_chosen or lines.numbers.keys() & {"price", "quantity", "utility"} != {"price", "quantity"}:
        return None
    both = (lines.numbers["price"].floats < 0) & (lines.numbers["quantity"].floats < 0)
    if not (count := np.count_nonzero(both if lines.void is None else both & ~lines.void)):
        return None
    choices = [
        Choice({"input.returns": "ignore"}, "leaves out every return"),
        field_choice("price", name_of("price"), "counts these as gains"),
    ]
    return AmbiguousInput(f"both the quantity and the price are negative on {count:,} of its lines", choices)


def _reading_doubt(
    lines: Lines, job: Job, catalog: Catalog, name_of: Callable[[str], str]
) -> AmbiguousInput | None:
    if not lines.numbers.keys() & {"total", *RIVALS}:
        return None
    money = _Money(lines, catalog, name_of)
    fields = job.input.fields
    has_chosen = fields.price or fields.has_discount
    by_totals = [] if has_chosen else money.other_totals(job.input.scale)
    has_rebates = money.has_rebates()
    by_rebates = money.less_rebates() if has_rebates else []
    if not (by_totals or has_rebates):
        return None
    as_it_is = (money.source() if by_totals else {}) | ({"discount": ""} if has_rebates else {})
    choices = [
        Choice(
            {f"input.fields.{field}": path for field, path in stated.items()},
            f"gives {np.nansum(amounts) * job.input.scale:,.2f}",
        )
        for stated, amounts in [*by_totals, *by_rebates, (as_it_is, money.amounts)]
    ]
    return AmbiguousInput(
        f"the money of these {len(money.amounts):,} lines has more than one reading", choices
    )


class _Money:
    """The amounts of the lines that count and have no utility of their own, near enough to be compared."""

    def __init__(self, lines: Lines, catalog: Catalog, name_of: Callable[[str], str]) -> None:
        self._given, self._name_of = lines.numbers, name_of
        self._counting = np.ones(len(lines.items), np.bool_) if lines.void is None else ~lines.void
        if "utility" in self._given:
            self._counting &= np.isnan(self._given["utility"].floats)
        listed = listed_for(lines, catalog.float_prices)
        prices = self._numbers("price", listed[lines.items[self._counting]] if len(listed) else np.nan)
        self._quantities, self._has_prices = self._numbers("quantity", 1), not np.isnan(prices).all()
        self.amounts: Floats = np.where(
            np.isnan(prices), self._numbers("total", np.nan), self._quantities * prices
        )

    def _numbers(self, field: str, blank: Floats | float) -> Floats:
        if field not in self._given:
            return np.zeros(np.count_nonzero(self._counting)) + blank
        given = self._given[field].nearest()[self._counting]
        return np.where(np.isnan(given), blank, given)

    def source(self) -> dict[str, str]:
        """The fields to state so that `amounts` stand."""
        if "price" in self._given:
            return {"price": self._name_of("price")}
        return {"utility": "" if self._has_prices else self._name_of("total")}

    def other_totals(self, scale: float) -> list[_Reading]:
        # A unit price may have been rounded to the cent, and so may a total.
        slack = 0.00501 * (np.abs(self._quantities) + 1) / scale
        readings: list[_Reading] = []
        for field in ("total", "second_total"):
            totals = self._numbers(field, self.amounts)
            if (np.abs(totals - self.amounts) > slack).any():
                name = self._name_of(field)
                if self._has_prices and "quantity" not in self._given and plain(name) == "amount":
                    readings.append(({"quantity": name}, totals * self.amounts))
                readings.append(({"utility": name}, totals))
        return readings

    def has_rebates(self) -> bool:
        """A total is taken to be net of its discount, unless its name says that it is gross."""
        is_gross = "total" in self._given and plain(self._name_of("total")) in GROSS_TOTALS
        return (self._has_prices or is_gross) and bool(self._numbers("rebate", 0).any())

    def less_rebates(self) -> list[_Reading]:
        name, rebates = self._name_of("rebate"), np.abs(self._numbers("rebate", 0))
        amounts = {
            "discount": self.amounts - np.sign(self.amounts) * rebates,
            "discount_rate": self.amounts * (1 - rebates),
            "discount_percent": self.amounts * (1 - rebates / 100),
        }
        return [({field: name}, amounts[field]) for field in discount_meanings(name, rebates)]


def discount_meanings(name: str, discounts: Floats) -> list[str]:
    """The fields that a discount with this name and these values could be, the likeliest first."""
    largest, are_whole = discounts.max(initial=0), bool((discounts % 1 == 0).all())
    if re.search("amount|total|value", name, re.IGNORECASE) or largest > 100:
        return ["discount"]
    if re.search("rate|percent|pct|%", name, re.IGNORECASE):
        is_percent = largest > 1 or (are_whole and largest)
        return ["discount_percent"] if is_percent else ["discount_rate", "discount_percent"]
    return ["discount", "discount_percent"] if largest > 1 or are_whole else ["discount_rate", "discount"]


def order_total_doubt(field: str, name: str, *likelier: Choice) -> AmbiguousInput:
    """Stating `name` as `field` would take it for a line's money."""
    by_count = Choice({"mine.measure": "weighted_support"}, "ranks by count")
    return AmbiguousInput(
        f"{name!r} is the same on all of an order's lines, and so seems to be its total",
        [*likelier, by_count, field_choice(field, name, "counts it for each line")],
    )


def currency_doubt(currencies: Collection[str], field: str | None) -> AmbiguousInput:
    """`field` names each sale's currency; it is None if the amounts themselves do."""
    listed = sorted(currencies)[:8]
    problem = f"the amounts are in {' and '.join(listed)}, which cannot be added up"
    if field is None:
        return AmbiguousInput(f"{problem}; convert them, or keep one currency's sales with input.where")
    choices = [Choice({f"input.where.{field}": currency}, "keeps those sales") for currency in listed]
    return AmbiguousInput(
        problem, [*choices, Choice({f"input.where.{field}": "*"}, "adds them up all the same")]
    )


def are_several(currencies: Collection[str]) -> bool:
    return len({currency.upper() for currency in currencies}) > 1
