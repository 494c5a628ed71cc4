"""The limits on a transaction, the rule for names, and the fault that breaking a rule raises."""

import reprlib
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from functools import cache

import numpy as np

from mhui_stream.arrays import Words
from mhui_stream.digests import short_digests_of
from mhui_stream.reading.choices import Choice
from mhui_stream.reading.names import NOBODY

MAX_LINES = 10_000
MAX_NAME_BYTES = 400
"""For an item or a key. With `MAX_LINES`, this keeps one stored transaction under about 4 MB."""
MAX_DEPTH = 64
MAX_RECORD_BYTES = 8 * 2**20
SIDE_BY_SIDE = (
    "the items and their quantities or prices are in separate lists; give each line an object or a row of "
    'its own, or rank by count with mine.measure = "weighted_support"'
)


class Fault(Exception):
    """Why one transaction cannot count. The reader that catches it knows the place."""

    def __init__(self, cause: str, message: str, choices: Sequence[Choice] = ()) -> None:
        super().__init__(message)
        self.cause = cause
        self.message = message
        self.choices = choices
        """If the value is only ambiguous: the settings that the message offers."""


Faults = dict[int, Fault]
"""The first fault of each transaction that has one, by its row."""


def too_many_lines() -> Fault:
    return Fault("TooManyLines", f"the transaction has more than {MAX_LINES:,} lines; split it")


def too_deep() -> Fault:
    return Fault("TooDeep", f"the message is nested more than {MAX_DEPTH} levels deep")


def too_large() -> Fault:
    return Fault("TooLarge", f"the message is larger than {MAX_RECORD_BYTES // 2**20} MiB")


_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 60


def shown(value: object) -> str:
    """A value as a message quotes it: short, and with control characters escaped."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    if isinstance(value, str | bytes | int | float):
        return _brief.repr(value)
    # Another repr may hold an address, and a reject must read the same in every run.
    return str(value) if isinstance(value, Decimal | date) else "of an unknown type"


def text_of(value: object, field: str, cause: str) -> str:
    """An id, item or key as text: a whole number means its decimal digits."""
    if isinstance(value, str):
        return value
    if isinstance(value, float | Decimal) and abs(float(value)) < 2**53 and value == int(value):
        return str(int(value))
    if isinstance(value, int) and not isinstance(value, bool):
        return str(value)
    raise Fault(cause, f"{field} is {shown(value)}; it must be text or a whole number")


def item_of(value: object, field: str) -> str:
    if value is None or value == "":
        raise Fault("MissingItem", f"a line has no {field}; input.fields.item says where its item is")
    return _short(text_of(value, field, "BadItem"), field)


def key_of(value: object, field: str) -> str | None:
    """A key's name. Bytes that are not UTF-8 become `hex:` and their digits."""
    if isinstance(value, bytes):
        try:
            text = value.decode()
        except UnicodeDecodeError:
            text = "hex:"
        # Bytes that spell the prefix are escaped too, so that distinct keys stay distinct.
        value = f"hex:{value.hex()}" if text.startswith("hex:") else text
    return None if value is None else _short(text_of(value, field, "BadKey"), field) or None


def label_of(value: object) -> str | None:
    """A label is never at fault: what cannot be one is none."""
    is_fit = isinstance(value, str) and len(value.encode()) <= MAX_NAME_BYTES
    return (str(value).strip() or None) if is_fit else None


def customers_of(digests: Words) -> Words:
    """The short digests of customers, from their whole ones. A guest is nobody, and not one busy customer."""
    customers: Words = digests[:, 0].copy()
    customers[np.isin(customers, _nobody())] = 0
    return customers


@cache
def _nobody() -> Words:
    return short_digests_of(
        [spell(name) for name in NOBODY for spell in (str, str.upper, str.title, str.capitalize)]
    )


def _short(name: str, field: str) -> str:
    if len(name) > MAX_NAME_BYTES // 4 and len(name.encode()) > MAX_NAME_BYTES:
        raise Fault("NameTooLong", f"{field} {shown(name)} is longer than {MAX_NAME_BYTES} bytes")
    return name
