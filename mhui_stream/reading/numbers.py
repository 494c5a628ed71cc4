"""Numbers as people write them, and columns of them that lose no digit.

Numbers travel as floats, each standing for the shortest decimal that names it. The rare decimal that no
float stands for is kept beside them.
"""

import decimal
import math
import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Codes, Floats, Ints
from mhui_stream.reading.choices import Choice
from mhui_stream.reading.rules import Fault, shown

EXACT = decimal.Context(prec=1000, rounding=decimal.ROUND_HALF_EVEN)

_NUMBER = re.compile(r"[+-]?(\d{1,100}(\.\d{0,100})?|\.\d{1,100})([eE][+-]?\d{1,3})?", re.ASCII)
_CURRENCY = r"[A-Z]{0,2}[$£€¥₹₩₽₺₪₫₱฿]|[A-Z]{3}|kr\.?|Fr\.|Rs\.?|zł|Kč|Ft|円|元"
_SYMBOLS = {"$": "USD", "US$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "円": "JPY", "₹": "INR"}
_AMOUNT = re.compile(
    rf"'?(?P<open>\()?(?P<before>[-+−]?)\s*(?P<prefix>{_CURRENCY})?\s*(?P<after>[-+−]?)"
    r"(?P<body>[.,]?\d[\d.,\s'\u2019]*?)(?P<power>[eE][-+]?\d+)?"
    rf"(?P<last>-?)\s*(?P<suffix>{_CURRENCY})?(?(open)\))",
)
_PLAIN = re.compile(r"-?\d+(\.\d\d?)?")
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"\d*|[1-9]\d{0,2}(\D)(\d{2,3}\1)*\d{3}")


def decimal_of(value: object, field: str) -> Decimal:
    """The decimal that a program wrote."""
    text = value.strip() if isinstance(value, str) else str(value)
    if not isinstance(value, str | int | float | Decimal) or not _NUMBER.fullmatch(text):
        raise Fault("BadAmount", f"{field} is {shown(value)}; it must be a finite number, such as 2.55")
    return Decimal(text)


def unscaled_decimal(unscaled: bytes, scale: int) -> Decimal | bytes:
    """Java's BigDecimal. One too long to be an amount stays bytes, which no amount can be."""
    if max(len(unscaled), abs(scale)) > 64:
        return unscaled
    return Decimal(f"{int.from_bytes(unscaled, signed=True)}e{-scale}")


def scaled(number: Decimal, decimals: int) -> int:
    """`number` in units of 10^-`decimals`, rounded half-even."""
    return int(EXACT.to_integral_value(EXACT.scaleb(number, decimals)))


def float_for(number: Decimal | None) -> float:
    """What `Numbers.floats` holds for `number`."""
    if number is None:
        return math.nan
    value = float(number)
    return value if Decimal(repr(value)) == number else math.copysign(math.inf, value)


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

    def with_exact(self, lines: Ints, distinct: Sequence[Decimal | None], codes: Codes) -> "Numbers":
        """Fill in, in place, the lines that a kernel left to Python."""
        rare = Numbers.coded(distinct, codes)
        self.floats[lines] = rare.floats
        self.long.update((int(lines[index]), number) for index, number in rare.long.items())
        return self

    def exact(self, line: int) -> Decimal | None:
        if not len(self.floats) or math.isnan(value := self.floats.item(line)):
            return None
        return self.long[line] if math.isinf(value) else Decimal(repr(value))

    def nearest(self) -> Floats:
        """The nearest float to every number."""
        if not self.long:
            return self.floats
        floats = self.floats.copy()
        floats[list(self.long)] = list(map(float, self.long.values()))
        return floats


NO_NUMBERS = Numbers(np.empty(0), {})


class AmountReader:
    """Reads amounts as spreadsheets write them: `1.234,50 €`, `$1,234.50`, `(3.00)`."""

    def __init__(self, decimal_mark: str | None, point_is_usual: bool = True) -> None:
        self._stated, self._point_is_usual = decimal_mark, point_is_usual
        self._seen: set[str] = set()

    def learn(self, texts: Iterable[str]) -> None:
        """Note the decimal mark, from a table's numbers that can be read in only one way."""
        for text in texts:
            if ("," in text or ("." in text and self._seen != {"."})) and (parts := _match(text)):
                self._seen.update(_evident_mark(parts["body"]) or "")

    def read(self, value: object, field: str) -> Decimal:
        if not isinstance(value, str) or _PLAIN.fullmatch(value) or not (parts := _match(value.strip())):
            return decimal_of(value, field)
        body = parts["body"]
        whole, _, fraction = body.partition(_evident_mark(body) or self._settle(body, field))
        last = "" if body.endswith((".", ",")) else parts["last"]  # 12.- is twelve and no cents
        signs = [sign for sign in (*parts.group("open", "before", "after"), last) if sign]
        if len(signs) > 1 or not _GROUPED.fullmatch(whole) or (fraction and not fraction.isdigit()):
            return decimal_of(value, field)
        sign = "-" if signs and signs != ["+"] else ""
        return decimal_of(f"{sign}{re.sub(r'[^0-9]', '', whole)}.{fraction}{parts['power'] or ''}", field)

    def read_rate(self, value: object, field: str) -> Decimal:
        """A fraction, which may be written as `25%`."""
        if isinstance(value, str) and value.rstrip().endswith("%"):
            return self.read(value.rstrip().removesuffix("%").rstrip(), field).scaleb(-2, EXACT)
        return self.read(value, field)

    def read_percent(self, value: object, field: str) -> Decimal:
        return self.read(value.rstrip(" %") if isinstance(value, str) else value, field)

    def reader_of(self, field: str) -> Callable[[object, str], Decimal]:
        """The method that reads one of a line's numbers."""
        if field in ("discount_rate", "rebate"):
            return self.read_rate
        return self.read_percent if field == "discount_percent" else self.read

    def _settle(self, body: str, field: str) -> str:
        """The decimal mark of a number that does not show it."""
        if not _EITHER_WAY.fullmatch(body):
            return "."  # it has no mark at all
        if self._stated or len(self._seen) == 1:
            return self._stated or min(self._seen)
        if not self._seen and "." in body and self._point_is_usual:
            return "."
        raise Fault(
            "AmbiguousAmount",
            f"{field} {shown(body)} may have a decimal mark or a thousands separator; "
            'set input.decimal_mark to "." or ","',
            [Choice({"input.decimal_mark": mark}) for mark in ".,"],
        )


def currency_of(value: object) -> str | None:
    """The currency that an amount is written with, as its code if the sign has a usual one."""
    if not isinstance(value, str) or _PLAIN.fullmatch(value) or not (parts := _match(value.strip())):
        return None
    sign = parts["suffix"] or parts["prefix"]
    return sign and _SYMBOLS.get(sign, sign.rstrip("."))


def _match(text: str) -> re.Match[str] | None:
    return _AMOUNT.fullmatch(text) if len(text) < 100 else None


def _evident_mark(body: str) -> str | None:
    """The decimal mark, if the number can be read in only one way and has a point or a comma."""
    last = max(body.rfind("."), body.rfind(","))
    if last < 0 or _EITHER_WAY.fullmatch(body):
        return None
    mark = body[last]
    return mark if body.count(mark) == 1 else {".": ",", ",": "."}[mark]
