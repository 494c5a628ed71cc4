"""`[input.where]` and `[input.unless]`: which records and rows are sales."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Bools, Codes
from mhui_stream.job.input import Filter, Input
from mhui_stream.job.spelling import folded, is_code

_FEW = 10
_FRACTION = re.compile(r"(-?\d+)\.0+")


class Verdicts(NamedTuple):
    """The two ways in which a record or row can be left out."""

    unwanted: Bools
    """It fails `where`: it is about something else."""
    cancelled: Bools
    """It passes `where` and matches `unless`: it may take back an order that was counted."""
    unmatched: dict[str, list[str]]
    """For each path of `where` that nothing matched, a few of the values that it has."""


def judge(
    settings: Input, count: int, values_at: Callable[[str, str], tuple[Sequence[object], Codes]]
) -> Verdicts:
    """`values_at` takes a filter's name, such as `where.event`, and its path.

    It gives the distinct values there, and each record's index among them.
    """

    unmatched = {}

    def matches(table: str, conditions: Filter) -> list[Bools]:
        masks = []
        for path, listed in conditions.items():
            wanted = set(map(_spelled, listed if isinstance(listed, tuple) else [listed]))
            values, codes = values_at(f"{table}.{path}", path)
            hits = [text in wanted or (text != "" and "*" in wanted) for text in map(_spelled, values)]
            if table == "where" and not any(hits):
                unmatched[path] = list(map(_text, values[:_FEW]))
            masks.append(np.array(hits, np.bool_)[codes])
        return masks

    passes = np.logical_and.reduce([np.ones(count, np.bool_), *matches("where", settings.where)])
    fails = np.logical_or.reduce([np.zeros(count, np.bool_), *matches("unless", settings.unless)])
    return Verdicts(~passes, passes & fails, unmatched)


def paths(settings: Input) -> dict[str, str]:
    """Each filter's name, such as `where.event`, and its path."""
    return {f"where.{path}": path for path in settings.where} | {
        f"unless.{path}": path for path in settings.unless
    }


def is_filter(field: str) -> bool:
    """Whether a field that is read is one of `paths`, rather than a part of a sale."""
    return field.startswith(("where.", "unless."))


def required_paths(settings: Input) -> dict[str, str]:
    """Those of `paths` whose filter does not provide for their being absent."""
    return {
        f"{table}.{path}": path
        for table, conditions in (("where", settings.where), ("unless", settings.unless))
        for path, listed in conditions.items()
        if "" not in (listed if isinstance(listed, tuple) else [listed])
    }


def _text(value: object) -> str:
    if value is None or (isinstance(value, float | Decimal) and value != value):
        return ""
    return value.decode(errors="replace").strip() if isinstance(value, bytes) else str(value).strip()


def _spelled(value: object) -> str:
    """One text for the ways to write a value: 7, 7.0 and "7"; true and "TRUE"; null and ""."""
    text = _text(value)
    if whole := _FRACTION.fullmatch(text):
        return whole[1]
    return text if is_code(text) else folded(text)
