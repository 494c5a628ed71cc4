"""From a line's numbers to its exact amount.

A line brings in its utility, or else quantity × price, or else its total. The discount and the cost come
off that. Floats settle nearly every line; one that is too near a rounding tie, or that a float cannot
hold, is done again in decimals.
"""

import decimal
import math
from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Bools, Codes, Floats, Ints
from mhui_stream.batch import MAX_TRANSACTION_AMOUNT, NO_TIME, Batch
from mhui_stream.compiled import kernel, lean_kernel
from mhui_stream.job import Job
from mhui_stream.reading.drafts import Headings, Lines
from mhui_stream.reading.labels import labels_of
from mhui_stream.reading.numbers import EXACT, NO_NUMBERS, scaled
from mhui_stream.reading.products import Catalog
from mhui_stream.reading.rules import MAX_LINES, Fault, shown, too_many_lines

_UNSETTLED = -(2**63)


class Priced(NamedTuple):
    """Every transaction, with the lines that count. One that has a line at fault means nothing."""

    batch: Batch
    faults: dict[int, Fault]
    """By the index of the line among those that were written."""
    returns: int
    """How many lines `input.returns` left out."""


def price(lines: Lines, headings: Headings, job: Job, catalog: Catalog) -> Priced:
    """Give each line its amount, and leave out those that do not count."""
    quantities, returns = lines.of("quantity").nearest(), 0
    if job.input.returns == "ignore" and (returned := quantities < 0).any():
        returns = int(np.count_nonzero(returned if lines.void is None else returned & ~lines.void))
        lines = lines.voided(returned)
    has_money = job.mine.measure != "weighted_support"
    faults: dict[int, Fault] = {}
    amounts = _amounts(lines, job, catalog, faults) if has_money else np.zeros(len(lines.items), np.int64)
    if not has_money and catalog.weights is not None:
        _require_weights(lines, catalog.weights, faults)
    starts, counting = lines.starts, slice(None) if lines.void is None else ~lines.void
    if lines.void is not None:
        amounts[lines.void] = 0
        faults = {line: fault for line, fault in faults.items() if not lines.void[line]}
        starts = starts - np.concatenate(([0], np.cumsum(lines.void)))[starts]
    row, counted = -1, amounts[counting]
    while (row := _next_oversized(starts, counted, row + 1)) >= 0:
        is_long = starts[row + 1] - starts[row] > MAX_LINES
        fault = too_many_lines() if is_long else _overflow(job)
        for line in range(*lines.starts[row : row + 2]):
            faults.setdefault(line, fault)
    listed = _from_catalog(lines, job, catalog) if has_money else None
    batch = Batch(
        names=lines.names,
        starts=starts,
        items=lines.items[counting],
        amounts=counted,
        stated=headings.times != NO_TIME,
        quantities=quantities[counting] if len(quantities) else None,
        from_catalog=None if listed is None else listed[counting],
        labels=labels_of(lines, amounts if has_money else None),
        **headings._asdict(),
    )
    return Priced(batch, faults, returns)


def listed_for(lines: Lines, listed: Mapping[str, float]) -> Floats:
    """The catalog's number for each of the lines' names, or NaN; empty if it lists none."""
    if not listed:
        return NO_NUMBERS.floats
    return np.array([listed.get(name, math.nan) for name in lines.names], np.float64)


def _from_catalog(lines: Lines, job: Job, catalog: Catalog) -> Bools | None:
    def lacking(*fields: str) -> Bools:
        given = (np.isnan(lines.numbers[field].floats) for field in fields if field in lines.numbers)
        mask: Bools = np.logical_and.reduce([np.ones(len(lines.items), np.bool_), *given])
        return mask

    if not (catalog.prices or (catalog.costs and job.input.takes_costs)):
        return None
    depends = np.zeros(len(lines.items), np.bool_)
    if catalog.prices:
        depends |= (
            lacking("utility", "price") & ~np.isnan(listed_for(lines, catalog.float_prices))[lines.items]
        )
    if catalog.costs and job.input.takes_costs:
        depends |= lacking("cost")
    return depends if depends.any() else None


def _overflow(job: Job) -> Fault:
    limit = MAX_TRANSACTION_AMOUNT // 10**job.input.decimals
    return Fault(
        "AmountTooLarge",
        f"the transaction's amounts add up to more than {limit:,}; a smaller input.decimals allows more",
    )


def _require_weights(lines: Lines, weights: Mapping[str, int], faults: dict[int, Fault]) -> None:
    unknown = np.array([name not in weights for name in lines.names], np.bool_)
    for line in np.flatnonzero(unknown[lines.items]).tolist():
        name = shown(lines.names[lines.items[line]])
        faults[line] = Fault("MissingWeight", f"item {name} has no weight; add it to input.catalog")


def _amounts(lines: Lines, job: Job, catalog: Catalog, faults: dict[int, Fault]) -> Ints:
    amounts = np.empty(len(lines.items), np.int64)
    values, sizes = _estimates(lines, job, catalog)
    if not _round(values, sizes, job.input.scale * 10.0**job.input.decimals, amounts):
        return amounts
    alike: dict[str, Fault] = {}  # a million lines may lack the same price
    beyond = MAX_TRANSACTION_AMOUNT + 1
    unsettled = amounts == _UNSETTLED
    amounts[unsettled] = 0
    with decimal.localcontext(EXACT):
        for line in np.flatnonzero(unsettled if lines.void is None else unsettled & ~lines.void).tolist():
            try:
                amount = _exact_amount(lines, line, job, catalog) * Decimal(repr(job.input.scale))
                amounts[line] = max(-beyond, min(beyond, scaled(amount, job.input.decimals)))
            except Fault as fault:
                faults[line] = alike.setdefault(fault.message, fault.with_traceback(None))
    return amounts


def _estimates(lines: Lines, job: Job, catalog: Catalog) -> tuple[Floats, Floats]:
    """`_exact_amount` in floats, or NaN; and the size of its terms, which bounds its error."""
    quantities, utilities = lines.of("quantity").floats, lines.of("utility").floats
    listed = listed_for(lines, catalog.float_prices)
    if len(utilities) and len(lines.numbers) == 1 and not (len(listed) or job.input.takes_costs):
        return utilities, utilities
    values = _takings(
        lines.items, utilities, quantities, lines.of("price").floats, listed, lines.of("total").floats
    )
    rates, discounts = lines.of("discount_rate").floats, lines.of("discount").floats
    if "discount_percent" in lines.numbers:
        rates = lines.numbers["discount_percent"].floats / 100
    if not (len(rates) or len(discounts) or job.input.takes_costs):
        return values, values
    with np.errstate(all="ignore"):
        sizes, off = np.abs(values), np.zeros(len(values))
        if len(rates):
            off = np.where(np.isnan(rates), 0, np.where((rates < 0) | (rates > 1), np.nan, values * rates))
        elif len(discounts):
            off = np.where(np.isnan(discounts), 0, np.where(values < 0, -1, 1) * np.abs(discounts))
        if len(utilities) and not job.input.fields.utility:
            off[~np.isnan(utilities)] = 0
        values, sizes = values - off, sizes + np.abs(off)
        if job.input.takes_costs:
            none, listed = NO_NUMBERS.floats, listed_for(lines, catalog.float_costs)
            costs = _takings(lines.items, none, quantities, lines.of("cost").floats, listed, none)
            values, sizes = values - costs, sizes + np.abs(costs)
    return values, sizes


def _exact_amount(lines: Lines, line: int, job: Job, catalog: Catalog) -> Decimal:
    name = lines.names[lines.items[line]]
    given = {
        field: number for field, each in lines.numbers.items() if (number := each.exact(line)) is not None
    }
    quantity = given.get("quantity", 1)
    unit_price = given.get("price", (catalog.prices or {}).get(name))
    amount = given.get("utility", given.get("total") if unit_price is None else quantity * unit_price)
    if amount is None:
        raise Fault(
            "MissingPrice",
            f"item {shown(name)} has no price or utility; say where it is with input.fields.price, list it "
            'in input.catalog, or count without prices by mine.measure = "weighted_support"',
        )
    if "utility" not in given or job.input.fields.utility:  # a message's own utility is already net
        rate = given.get("discount_rate", given.get("discount_percent", Decimal(0)) / 100)
        if not 0 <= rate <= 1:
            raise Fault(
                "BadAmount",
                f"the discount is {rate:%}; input.fields.discount_rate takes a fraction, such as 0.25, and "
                "input.fields.discount_percent a percentage",
            )
        # Exports write a discount with either sign. On a refund it makes the refund smaller.
        amount -= amount * rate + abs(given.get("discount", Decimal(0))) * (-1 if amount < 0 else 1)
    if job.input.takes_costs:
        if (cost := given.get("cost", (catalog.costs or {}).get(name))) is None:
            raise Fault(
                "MissingCost",
                f"item {shown(name)} has no cost; say where it is with input.fields.cost, or list it in "
                "input.catalog and set input.margin = true",
            )
        amount -= quantity * cost
    return amount


@kernel
def _takings(
    items: Codes, utilities: Floats, quantities: Floats, prices: Floats, listed: Floats, totals: Floats
) -> Floats:
    """Each line's utility, or quantity × its own or its item's listed price, or total. Any may be empty."""
    values = np.empty(len(items))
    for line in range(len(items)):
        value = utilities[line] if len(utilities) else np.nan
        if np.isnan(value):
            value = prices[line] if len(prices) else np.nan
            if np.isnan(value) and len(listed):
                value = listed[items[line]]
            if np.isnan(value):
                value = totals[line] if len(totals) else np.nan
            elif len(quantities) and not np.isnan(quantities[line]):
                value *= quantities[line]
        values[line] = value
    return values


@lean_kernel
def _round(values: Floats, sizes: Floats, scale: float, amounts: Ints) -> int:
    """Fill `amounts`, and count those left unsettled."""
    unsettled = 0
    for line in range(len(values)):
        value = values[line] * scale
        nearest = np.rint(value)
        # At most 15 conversions and operations are each off by 2^-53 of the size: under 2e-15 in all.
        if abs(value - nearest) < 0.5 - abs(sizes[line]) * scale * 2e-15:
            amounts[line] = np.int64(nearest)
        else:
            amounts[line] = _UNSETTLED
            unsettled += 1
    return unsettled


@lean_kernel
def _next_oversized(starts: Ints, amounts: Ints, first: int) -> int:
    """The first transaction from `first` on with too many lines or too much money, or -1."""
    if first == 0:  # two flat passes usually clear them all
        largest = longest = 0
        for line in range(len(amounts)):
            largest = max(largest, abs(amounts[line]))
        for row in range(len(starts) - 1):
            longest = max(longest, starts[row + 1] - starts[row])
        if longest <= MAX_LINES and largest <= MAX_TRANSACTION_AMOUNT // MAX_LINES:
            return -1
    for row in range(first, len(starts) - 1):
        total = 0
        for line in range(starts[row], starts[row + 1]):
            total += abs(amounts[np.uint64(line)])
            if total > MAX_TRANSACTION_AMOUNT:
                return row
        if starts[row + 1] - starts[row] > MAX_LINES:
            return row
    return -1
