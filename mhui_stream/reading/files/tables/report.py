"""Tells the user how a table is read, and of what is read rightly but may not be what they want."""

import logging
from collections.abc import Iterator

from mhui_stream.job import Job
from mhui_stream.job.input import Fields
from mhui_stream.reading.choices import spell_setting
from mhui_stream.reading.files.tables.evidence import MANY_ORDERS, Sample
from mhui_stream.reading.files.tables.layout import Layout
from mhui_stream.reading.names import NOBODY, plain

_log = logging.getLogger(__name__)

_UNSOLD = r"(?i)^(wc-)?(cancell?ed|void(ed)?|failed|refund(ed)?|return(ed)?)$"


def report(layout: Layout, sample: Sample, place: str, job: Job) -> None:
    read = []
    for field in layout.columns:
        if field in Fields.__struct_fields__ or (field == "total" and "price" not in layout.columns):
            read.append(f"{field} from {layout.name(field)!r}")
    if layout.matrix or layout.numbered:
        read.append("a basket from each row")
    _log.info("%s: reading %s", place, ", ".join(read))
    for warning in _warnings(layout, sample, job):
        _log.warning("%s: %s", place, warning)


def _warnings(layout: Layout, sample: Sample, job: Job) -> Iterator[str]:
    columns = layout.columns
    is_one_each = "price" in columns and not {"quantity", "utility", "total"} & columns.keys()
    if is_one_each and layout.unread and job.input.fields.quantity is None:
        yield "each row counts as one unit, unless input.fields.quantity names a column"
    if "item" in columns and len(sample) > MANY_ORDERS and not sample.long_orders():
        yield f"{layout.name('id')!r} is new on every row, so nothing is bought together"
    if {"id", "customer"} <= columns.keys() and not sample.is_of_orders(columns["customer"], 0):
        yield f"some orders have two of {layout.name('customer')!r}; input.fields.key can tell tills apart"
    if "customer" in columns and sample.commonest_share(columns["customer"], but_for=NOBODY) > 0.5:
        yield (
            f"most orders have the same {layout.name('customer')!r}, which bundles take for one buyer; "
            'if it stands for guests, set input.fields.customer = ""'
        )
    for at in () if job.input.where or job.input.unless else layout.unread:
        if value := _unsold_value(layout, sample, at):
            setting = spell_setting(f"input.unless.{layout.names[at]}", value)
            yield f"rows that seem not to be sales count too; {setting} leaves them out"


def _unsold_value(layout: Layout, sample: Sample, column: int) -> str | None:
    """What the column holds on rows that were cancelled or refunded, and yet have a positive amount."""
    name = plain(layout.names[column])
    if name in ("cancelledat", "canceledat"):
        return "*" if sample.filled(column) else None
    if not name.endswith(("status", "state", "type", "kind")):
        return None
    is_unsold = sample.cells(column).str.contains(_UNSOLD)
    for field in layout.columns.keys() & {"quantity", "price", "utility", "total"} if is_unsold.any() else ():
        is_unsold &= (sample.numbers(layout.columns[field]) >= 0).fill_null(True)
    return next(iter(sample.cells(column).filter(is_unsold)), None)
