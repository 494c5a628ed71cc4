"""Finds what a line brought in: after its discounts, before tax, and in whole units of its currency."""

import contextlib
import statistics
from collections import Counter
from decimal import Decimal

import numpy as np

from mhui_stream.job.input import DISCOUNTS
from mhui_stream.reading.choices import Choice, field_choice
from mhui_stream.reading.doubts import discount_meanings
from mhui_stream.reading.files.account import CENTS, money_choices, sounds_like_money
from mhui_stream.reading.names import plain
from mhui_stream.reading.numbers import AmountReader
from mhui_stream.reading.rules import Fault
from mhui_stream.reading.survey.proposal import Proposal
from mhui_stream.reading.survey.shapes import PathValues

_IN_CENTS = (
    ("gross_sales_money.amount", "total_discount_money.amount"),  # Square
    ("amount_subtotal", "amount_discount"),  # Stripe's checkout sessions
    ("amount", "discount_amounts.*.amount"),  # Stripe's invoices
)
"""A line's total and its discount, as some well-known systems write them."""
_NO_CENTS = ("JPY", "KRW", "VND", "CLP")


def propose_money(lines: PathValues, prefix: str, currencies: Counter[str], proposal: Proposal) -> None:
    """`prefix` is where a line's fields start."""
    stated = (f"input.fields.{field}" for field in ("price", "utility", *DISCOUNTS))
    if proposal.is_stated(*stated, "mine.measure"):
        return
    has_cents = not any(currency in _NO_CENTS for currency, _ in currencies.most_common(1))
    for total, discount in _IN_CENTS:
        if lines.plain_values(total) and discount.partition(".*")[0] in lines.values:
            proposal.set("input.fields.utility", total, "the line's total, before discounts and tax")
            proposal.set("input.fields.discount", discount)
            if has_cents:
                proposal.set("input.scale", 0.01, "the amounts are in cents")
            return
    if (path := _propose_amount(lines, prefix, proposal)) is None:
        return
    amounts = lines.plain_values(path)
    are_whole = bool(amounts) and all(type(amount) is int for amount in amounts)
    if has_cents and CENTS.search(path):
        proposal.set("input.scale", 0.01, "the amounts are in cents")
    elif has_cents and are_whole and statistics.median(amounts) >= 100:
        proposal.offer("input.scale", 0.01, "if the amounts, which are all whole, are in cents")


def _propose_amount(lines: PathValues, prefix: str, proposal: Proposal) -> str | None:
    """Returns the path of the money, if there is any."""
    prices, totals, utilities = (lines.find(field, [prefix]) for field in ("price", "total", "utility"))
    if utilities:
        proposal.set("input.fields.utility", utilities[0])
        return utilities[0]
    if prices and totals and _is_lower(lines, totals[0], prices[0], prefix):
        net = field_choice("utility", totals[0], "the line's total, which is below quantity times price")
        proposal.choose([net, field_choice("price", prices[0], "for one unit")])
        return totals[0]
    if prices:
        proposal.set("input.fields.price", prices[0], "for one unit")
        for total in totals[:2]:
            proposal.offer("input.fields.utility", total, "if this is what the line brought in")
        _propose_discount(lines, prefix, proposal)
        return prices[0]
    if totals:
        proposal.choose([field_choice("utility", total, "the line's total") for total in totals[:3]])
        return totals[0]
    if alike := [path for path in lines.values if sounds_like_money(path) and _numbers(lines, path)]:
        proposal.choose(money_choices(alike))
        return alike[0]
    if not proposal.is_stated("input.catalog"):
        proposal.set("mine.measure", "weighted_support", "the sales have no prices, so rank by count")
    return None


def _is_lower(lines: PathValues, total: str, price: str, prefix: str) -> bool:
    """Whether the totals have had a discount taken off. Higher ones have had tax added."""
    totals, prices = _numbers(lines, total), _numbers(lines, price)
    counts = next(
        (_numbers(lines, path) for path in lines.find("quantity", [prefix])), [Decimal(1)] * len(prices)
    )
    if not len(totals) == len(prices) == len(counts) or plain(total) == "amount":
        return False
    return sum(totals) < Decimal("0.999") * sum(
        each * count for each, count in zip(prices, counts, strict=True)
    )


def _propose_discount(lines: PathValues, prefix: str, proposal: Proposal) -> None:
    found = lines.find("rebate", [prefix], at_least=0)
    numbers = _numbers(lines, found[0]) if found else []
    if "discount_allocations" in lines.values and (
        any(lines.values["discount_allocations"]) or not any(numbers)
    ):
        # Shopify's own total_discount leaves out a line's share of a discount on the whole order.
        proposal.set(
            "input.fields.discount", "discount_allocations.*.amount", "with its share of the order's"
        )
    elif found == ["discount"] and "item_id" in lines.values and "sku" not in lines.values:
        choices = [field_choice("discount", "", "Google Analytics has taken it off the price already")]
        proposal.choose(
            [*choices, field_choice("discount", "discount", "if it is still to come off the line")]
        )
    elif found:
        meanings = {
            "discount": "an amount",
            "discount_rate": "a fraction",
            "discount_percent": "a percentage",
        }
        fields = discount_meanings(found[0], np.abs(np.array(numbers, np.float64)))
        choices = [field_choice(field, found[0], f"{meanings[field]} off the line") for field in fields]
        proposal.choose([*choices, field_choice("discount", "", "if the price is already net")])


def propose_currency(path: str, values: list[object], proposal: Proposal) -> Counter[str]:
    """Keep the commonest, if there are several. Returns how often each comes."""
    currencies = Counter(str(value).upper() for value in values)
    if len(currencies) > 1:
        reason = "sampled; currencies cannot be added up"
        counts = currencies.most_common(6)
        proposal.choose([Choice({f"input.where.{path}": name}, f"{n:,} {reason}") for name, n in counts])
    return currencies


def _numbers(lines: PathValues, path: str) -> list[Decimal]:
    numbers = []
    for value in lines.plain_values(path):
        with contextlib.suppress(Fault):
            numbers.append(AmountReader(None).read_rate(value, path))
    return numbers
