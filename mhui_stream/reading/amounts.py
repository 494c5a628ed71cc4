"""From a line's quantity, price and utility to its exact amount.

Numbers travel as floats, each standing for the shortest decimal that names it. A float product settles
nearly every line; one that is too near a rounding tie, or that a float cannot hold, is done in decimals.
"""

import decimal
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mhui_stream.arrays import Codes, Floats, Ints
from mhui_stream.batch import MAX_TRANSACTION_AMOUNT
from mhui_stream.compiled import lean_kernel
from mhui_stream.job import Job
from mhui_stream.reading.rules import MAX_LINES, Fault, shown, too_many_lines

if TYPE_CHECKING:
    from mhui_stream.reading.catalog import Catalog

_NUMBER = re.compile(r"[+-]?(\d{1,100}(\.\d{0,100})?|\.\d{1,100})([eE][+-]?\d{1,3})?", re.ASCII)
_EXACT = decimal.Context(prec=500, rounding=decimal.ROUND_HALF_EVEN)
_UNSETTLED = -(2**63)


def decimal_of(value: object, field: str) -> Decimal:
    """The decimal that was written."""
    text = value.strip() if isinstance(value, str) else str(value)
    if not isinstance(value, str | int | float | Decimal) or not _NUMBER.fullmatch(text):
        raise Fault("BadAmount", f"{field} is {shown(value)}; it must be a finite number, such as 2.55")
    return Decimal(text)


def scaled(number: Decimal, decimals: int) -> int:
    """`number` in units of 10^-`decimals`, rounded half-even."""
    return int(_EXACT.to_integral_value(_EXACT.scaleb(number, decimals)))


class Numbers(NamedTuple):
    """One number for each line, or none at all."""

    floats: Floats
    """NaN where the line gives none."""
    long: dict[int, Decimal]
    """By line, the numbers that no float stands for. `floats` has an infinity of their sign."""

    @classmethod
    def coded(cls, distinct: Sequence[Decimal | None], codes: Codes) -> "Numbers":
        """From the distinct numbers, and each line's index among them."""
        floats = np.array([float_for(number) for number in distinct], np.float64)[codes]
        lines = np.flatnonzero(np.isinf(floats)).tolist()
        return cls(floats, {line: distinct[codes[line]] for line in lines})

    def with_exact(self, lines: Ints, distinct: Sequence[Decimal], codes: Codes) -> "Numbers":
        """Fill in, in place, the lines that a kernel left to Python."""
        rare = Numbers.coded(distinct, codes)
        self.floats[lines] = rare.floats
        self.long.update((int(lines[index]), number) for index, number in rare.long.items())
        return self

    def exact(self, line: int) -> Decimal | None:
        if not len(self.floats) or math.isnan(value := self.floats.item(line)):
            return None
        return self.long[line] if math.isinf(value) else Decimal(repr(value))


NO_NUMBERS = Numbers(np.empty(0), {})


def float_for(number: Decimal | None) -> float:
    """What `Numbers.floats` holds for `number`."""
    if number is None:
        return math.nan
    value = float(number)
    return value if Decimal(repr(value)) == number else math.copysign(math.inf, value)


class Lines(NamedTuple):
    """Transactions' lines as they were written."""

    names: Sequence[str]
    starts: Ints
    items: Codes
    quantity: Numbers = NO_NUMBERS
    price: Numbers = NO_NUMBERS
    utility: Numbers = NO_NUMBERS


@dataclass(slots=True)
class Priced:
    """The lines that count, as a `Batch` holds them."""

    starts: Ints
    items: Codes
    amounts: Ints
    faults: dict[int, Fault] = field(default_factory=dict)
    """By the index of the line at fault among those that were written."""


def price_lines(lines: Lines, job: Job, catalog: "Catalog") -> Priced:
    """Give each line its amount, and drop the returns if the job ignores them."""
    priced = Priced(lines.starts, lines.items, np.zeros(len(lines.items), np.int64))
    returned = lines.quantity.floats < 0 if job.input.returns == "ignore" else None
    if job.mine.measure != "weighted_support":
        _settle(lines, job.input.decimals, catalog, priced)
    elif catalog.weights is not None:
        _require_weights(lines, catalog, priced)
    if returned is not None and returned.any():
        priced.amounts[returned] = 0
        priced.faults = {line: fault for line, fault in priced.faults.items() if not returned[line]}
    else:
        returned = None
    row = -1
    while (row := _next_oversized(lines.starts, priced.amounts, row + 1)) >= 0:
        first, stop = lines.starts[row : row + 2].tolist()
        priced.faults.setdefault(first, too_many_lines() if stop - first > MAX_LINES else _overflow(job))
    if returned is not None:
        priced.starts = lines.starts - np.concatenate(([0], np.cumsum(returned)))[lines.starts]
        priced.items, priced.amounts = lines.items[~returned], priced.amounts[~returned]
    return priced


def _overflow(job: Job) -> Fault:
    limit = MAX_TRANSACTION_AMOUNT // 10**job.input.decimals
    return Fault(
        "AmountTooLarge",
        f"the transaction's amounts add up to more than {limit:,}; a smaller input.decimals allows more",
    )


def _require_weights(lines: Lines, catalog: "Catalog", priced: Priced) -> None:
    weights = catalog.weights or {}
    unknown = np.array([name not in weights for name in lines.names], np.bool_)
    for line in np.flatnonzero(unknown[lines.items]).tolist():
        name = shown(lines.names[lines.items[line]])
        priced.faults[line] = Fault("MissingWeight", f"item {name} has no weight; add it to input.catalog")


def _settle(lines: Lines, decimals: int, catalog: "Catalog", priced: Priced) -> None:
    listed = NO_NUMBERS.floats
    if floats := catalog.float_prices:
        listed = np.array([floats.get(name, math.nan) for name in lines.names], np.float64)
    quantities, prices, utilities = lines.quantity.floats, lines.price.floats, lines.utility.floats
    if not _multiply(lines.items, quantities, prices, utilities, listed, 10.0**decimals, priced.amounts):
        return
    unpriced: dict[str, Fault] = {}
    for line in np.flatnonzero(priced.amounts == _UNSETTLED).tolist():
        name = lines.names[lines.items[line]]
        amount = _exact_amount(lines, line, (catalog.prices or {}).get(name))
        if amount is None:
            priced.faults[line] = unpriced[name] = unpriced.get(name) or _missing_price(name)
        beyond = MAX_TRANSACTION_AMOUNT + 1
        priced.amounts[line] = max(-beyond, min(beyond, scaled(amount, decimals))) if amount else 0


def _exact_amount(lines: Lines, line: int, listed: Decimal | None) -> Decimal | None:
    if (utility := lines.utility.exact(line)) is not None:
        return utility
    quantity, price = lines.quantity.exact(line), lines.price.exact(line)
    price = listed if price is None else price
    return price if price is None or quantity is None else _EXACT.multiply(quantity, price)


def _missing_price(name: str) -> Fault:
    return Fault(
        "MissingPrice",
        f"item {shown(name)} has no price or utility; say where it is with input.fields.price, list it in "
        'input.catalog, or count without prices by mine.measure = "weighted_support"',
    )


@lean_kernel
def _multiply(
    items: Codes,
    quantities: Floats,
    prices: Floats,
    utilities: Floats,
    listed: Floats,
    scale: float,
    amounts: Ints,
) -> int:
    """Fill `amounts`, and count those left unsettled."""
    unsettled = 0
    for line in range(len(items)):
        value = utilities[line] if len(utilities) else np.nan
        if np.isnan(value):
            value = prices[line] if len(prices) else np.nan
            if np.isnan(value) and len(listed):
                value = listed[items[line]]
            if len(quantities) and not np.isnan(quantities[line]):
                value *= quantities[line]
        value *= scale
        nearest = np.rint(value)
        # Two conversions and two products are each off by at most 2^-53 of the value: under 1e-15 in all.
        if abs(value - nearest) < 0.5 - abs(value) * 1e-15:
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
