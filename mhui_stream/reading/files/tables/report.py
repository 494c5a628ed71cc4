"""Tells the user how a table is read, and of what is read rightly but may not be what they want."""

import logging
import re
from collections.abc import Iterator

from mhui_stream.job import Job
from mhui_stream.job.input import Fields
from mhui_stream.reading.choices import spell_setting
from mhui_stream.reading.files.tables.evidence import MANY_ORDERS, Sample
from mhui_stream.reading.files.tables.layout import Layout
from mhui_stream.reading.names import KINDS, NOBODY, plain

_log = logging.getLogger(__name__)

_UNSOLD = r"(?i)^(wc-)?(cancell?ed|void(ed)?|failed|refund(ed)?|return(ed)?)$"
_FLAG = r"(is)?(cancell?ed|void(ed)?)"


def report(layout: Layout, sample: Sample, place: str, job: Job) -> None:
    read = []
    for field in (field for field in layout.columns if field != "customer" or job.conditions.bundles):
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
    has_buyers = "customer" in columns and job.conditions.bundles
    if has_buyers and sample.commonest_share(columns["customer"], but_for=NOBODY) > 0.5:
        yield (
            f"most orders have the same {layout.name('customer')!r}, which bundles take for one buyer; "
            'if it stands for guests, set input.fields.customer = ""'
        )
    if job.input.where or job.input.unless:
        return
    for name, values in layout.unsold.items():
        setting = spell_setting(f"input.unless.{name}", values if len(values) > 1 else values[0])
        yield f"rows that seem not to be sales count too; {setting} leaves them out"


def unsold_values(layout: Layout, sample: Sample) -> dict[str, list[str]]:
    """What columns hold on rows that were cancelled or refunded, and yet have a positive amount."""
    return {layout.names[at]: values for at in layout.unread if (values := _unsold_in(layout, sample, at))}


def _unsold_in(layout: Layout, sample: Sample, column: int) -> list[str]:
    name = plain(layout.names[column])
    if name in ("cancelledat", "canceledat"):
        return ["*"] if sample.filled(column) else []
    is_flag = bool(re.fullmatch(_FLAG, name))
    if not (is_flag or name.endswith(("status", "state", "type", "kind")) or name in KINDS):
        return []
    is_unsold = sample.cells(column).str.contains(r"(?i)^(true|yes|y|1)$" if is_flag else _UNSOLD)
    for field in layout.columns.keys() & {"quantity", "price", "utility", "total"}:
        is_unsold &= (sample.numbers(layout.columns[field]) >= 0).fill_null(True)
    return sample.cells(column).filter(is_unsold).unique().sort().to_list()
