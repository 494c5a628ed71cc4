"""Finds input whose money can be read in two ways, and says what each way would give."""

from collections.abc import Callable, Collection

import numpy as np

from mhui_stream.arrays import Floats
from mhui_stream.job import Job
from mhui_stream.reading.amounts import listed_for
from mhui_stream.reading.choices import AmbiguousInput, Choice
from mhui_stream.reading.drafts import Lines
from mhui_stream.reading.names import GROSS_TOTALS, plain
from mhui_stream.reading.products import Catalog

RIVALS = ("rebate", "second_total")
"""Numbers that are read only to be compared with the amount."""

_RATE_WORDS = ("rate", "percent", "pct", "%")


def money_doubt(
    lines: Lines, job: Job, catalog: Catalog, name_of: Callable[[str], str]
) -> AmbiguousInput | None:
    """`name_of` gives a field's column or path as the input spells it."""
    if not lines.numbers.keys() & {"total", *RIVALS}:
        return None
    counting = np.ones(len(lines.items), np.bool_) if lines.void is None else ~lines.void
    if "utility" in lines.numbers:
        counting &= np.isnan(lines.numbers["utility"].floats)

    def numbers(field: str, blank: Floats | float) -> Floats:
        given = lines.numbers[field].nearest()[counting] if field in lines.numbers else np.nan
        return np.where(np.isnan(given), blank, given) + np.zeros(np.count_nonzero(counting))

    listed = listed_for(lines, catalog.float_prices)
    quantities = numbers("quantity", 1)
    products = quantities * numbers("price", listed[lines.items[counting]] if len(listed) else np.nan)
    amounts = np.where(np.isnan(products), numbers("total", np.nan), products)
    is_priced, fields = not np.isnan(products).all(), job.input.fields
    readings: list[tuple[dict[str, str], Floats]] = []
    as_it_is: dict[str, str] = {}

    # A unit price may have been rounded to the cent, and so may a total.
    slack = 0.00501 * (np.abs(quantities) + 1) / job.input.scale
    for rival in () if fields.price or fields.discount or fields.discount_rate else ("total", "second_total"):
        if (np.abs((totals := numbers(rival, amounts)) - amounts) > slack).any():
            if is_priced and "quantity" not in lines.numbers and plain(name_of(rival)) == "amount":
                readings.append(({"quantity": name_of(rival)}, totals * amounts))
            readings.append(({"utility": name_of(rival)}, totals))
            if "price" in lines.numbers:
                as_it_is = {"price": name_of("price")}
            else:
                as_it_is = {"utility": "" if is_priced else name_of("total")}

    is_gross = is_priced or ("total" in lines.numbers and plain(name_of("total")) in GROSS_TOTALS)
    if is_gross and (rebates := np.abs(numbers("rebate", 0))).any():
        name = name_of("rebate")
        if rebates.max() <= 1:
            readings.append(({"discount_rate": name}, amounts * (1 - rebates)))
        if not says_rate(name):
            readings.append(({"discount": name}, amounts - np.sign(amounts) * rebates))
        as_it_is["discount"] = ""

    if not as_it_is:
        return None
    choices = [
        Choice(
            {f"input.fields.{field}": path for field, path in stated.items()},
            f"gives {np.nansum(each) * job.input.scale:,.2f}",
        )
        for stated, each in [*readings, (as_it_is, amounts)]
    ]
    return AmbiguousInput(f"the money of these {len(amounts):,} lines has more than one reading", choices)


def says_rate(name: str) -> bool:
    return any(word in name.lower() for word in _RATE_WORDS)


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
