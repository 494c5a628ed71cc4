"""Finds input whose money can be read in two ways, and says what each way would give."""

import json
from collections.abc import Callable, Collection

import numpy as np

from mhui_stream.arrays import Floats
from mhui_stream.job import Job
from mhui_stream.reading.amounts import listed_for
from mhui_stream.reading.drafts import Lines
from mhui_stream.reading.names import GROSS_TOTALS, plain
from mhui_stream.reading.products import Catalog

RIVALS = ("rebate", "second_total")
"""Numbers that are read only to be compared with the amount."""

_RATE_WORDS = ("rate", "percent", "pct", "%")


def setting(field: str, value: str) -> str:
    return f"input.fields.{field} = {json.dumps(value, ensure_ascii=False)}"


def money_readings(
    lines: Lines, job: Job, catalog: Catalog, name_of: Callable[[str], str]
) -> dict[str, float]:
    """The settings that would each settle a doubt, with the money that each gives; empty if there is none.

    `name_of` gives a field's column or path as the input spells it.
    """
    if not lines.numbers.keys() & {"total", *RIVALS}:
        return {}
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
    readings: dict[str, Floats] = {}
    as_it_is = []

    # A unit price may have been rounded to the cent, and so may a total.
    slack = 0.00501 * (np.abs(quantities) + 1) / job.input.scale
    if not (fields.price or fields.discount or fields.discount_rate):
        for rival in ("total", "second_total"):
            if (np.abs((totals := numbers(rival, amounts)) - amounts) > slack).any():
                readings[setting("utility", name_of(rival))] = totals
                if "price" in lines.numbers:
                    as_it_is = [setting("price", name_of("price"))]
                else:
                    as_it_is = [setting("utility", "" if is_priced else name_of("total"))]
                if is_priced and "quantity" not in lines.numbers and plain(name_of(rival)) == "amount":
                    readings[setting("quantity", name_of(rival))] = totals * amounts

    is_gross = is_priced or ("total" in lines.numbers and plain(name_of("total")) in GROSS_TOTALS)
    if is_gross and (rebates := np.abs(numbers("rebate", 0))).any():
        name = name_of("rebate")
        if rebates.max() <= 1:
            readings[setting("discount_rate", name)] = amounts * (1 - rebates)
        if not says_rate(name):
            readings[setting("discount", name)] = amounts - np.sign(amounts) * rebates
        as_it_is.append(setting("discount", ""))

    if as_it_is:
        readings[" and ".join(as_it_is)] = amounts
    return {choice: float(np.nansum(each)) * job.input.scale for choice, each in readings.items()}


def says_rate(name: str) -> bool:
    return any(word in name.lower() for word in _RATE_WORDS)


def choose_money(readings: dict[str, float], lines: int) -> str:
    choices = [f"\n  {choice}  gives {money:,.2f}" for choice, money in readings.items()]
    return (
        f"the money of these {lines:,} lines can be read in more than one way. Set one of:{''.join(choices)}"
    )


def choose_currency(currencies: Collection[str], field: str | None) -> str:
    """`field` names each sale's currency; it is None if the amounts themselves do."""
    listed = sorted(currencies)
    problem = f"the amounts are in {' and '.join(listed[:8])}, which cannot be added up"
    if field is None:
        return f"{problem}; convert them to one currency, or keep one currency's sales with input.where"
    key = f"input.where.{field if field.isidentifier() else json.dumps(field, ensure_ascii=False)}"
    return f'{problem}. Keep one with {key} = "{listed[0]}"; if all are converted already, set it to "*"'
