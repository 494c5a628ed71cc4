"""Values as a person reads them."""

import json
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from mhui_stream.model import Kind, Result, Source, Window

REASONS = {"few_customers": "too few customers", "chance": "not clearly more often than chance"}
"""Why a pair is unconfirmed."""
GAP = "Some sales that may belong in this window were lost before they were read."
_SHORT_LIST = 5


def printable(text: str) -> str:
    """Show control characters as escapes, so that data cannot drive a terminal or start a line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def figure_text(value: float | None, kind: Kind, decimals: int = 2) -> str:
    """`decimals` is the job's, and shows only in a very small amount."""
    if value is None:
        return "-"
    if kind == "amount":
        return f"{value:,.{max(2, decimals) if 0 < abs(value) < 0.1 else 2}f}"
    return {"count": "{:,}", "share": "{:.0%}", "ratio": "{:,.1f}x"}[kind].format(value)


def bundle_name(items: Iterable[str], labels: Mapping[str, str]) -> str:
    return " + ".join(labels.get(item) or item for item in items)


def why_short(result: Result) -> str | None:
    """Why a list is empty, or a list of bundles short. An incomplete result has advice of its own."""
    found, transactions = len(result.itemsets), result.window.transactions
    if not transactions:
        return "No sales in this window."
    if not result.complete:
        return None
    if result.unconfirmed is None:
        return (
            None if found else f"No itemset meets the conditions, in {counted(transactions, 'transaction')}."
        )
    if found >= _SHORT_LIST or (found and not result.unconfirmed):
        return None
    remedies = ["a longer window" if result.window.kind == "time" else "more transactions"]
    remedies += ['mine.level = "category"'] * ('level = "category"' not in (result.conditions or ""))
    remedies += ["the whole chain as one source"] * (result.source != Source())
    return (
        f"{'Nothing else' if found else 'Nothing'} that meets the conditions sold together clearly more "
        f"often than chance, to three customers or more, in {counted(transactions, 'transaction')}. "
        f"Try {' or '.join(remedies)}."
    )


def source_name(source: Source) -> str:
    """Empty for the only source of a file or of the global scope."""
    place = "" if source.topic is None else f"{source.topic}/{source.partition}"
    if source.key is None:
        return place
    return f"{source.key} ({place})" if place else source.key


def window_name(window: Window, timezone: str) -> str:
    """A window's span. One of whole days names its last day, not the midnight after it."""
    if window.kind == "count":
        return f"transactions {window.start + 1:,} to {window.end:,}" if window.end else "no transactions"
    epoch = datetime.fromtimestamp(0, ZoneInfo("UTC"))
    start, end = (
        (epoch + timedelta(milliseconds=time)).astimezone(ZoneInfo(timezone))
        for time in (window.start, window.end)
    )
    if start.time() == end.time() == datetime.min.time():
        first, last = start.date(), end.date() - timedelta(days=1)
        return f"{first}" if first == last else f"{first} to {last}"
    clock = "%H:%M:%S" if start.second or end.second else "%H:%M"
    day = "" if start.date() == end.date() else "%Y-%m-%d "
    return f"{start:%Y-%m-%d {clock}} to {end:{day}{clock} %Z}"


def describe_settings(settings: Mapping[str, object]) -> str:
    """Swept settings, as `--set` would give them."""
    return ", ".join(f"{key}={setting_text(value)}" for key, value in settings.items())


def setting_text(value: object) -> str:
    if value is None:
        return "unset"
    return printable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
