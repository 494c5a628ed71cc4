"""Tells a topic's sales from its other events, and from orders that were cancelled."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from mhui_stream.reading.choices import Choice
from mhui_stream.reading.names import plain
from mhui_stream.reading.survey.proposal import Proposal
from mhui_stream.reading.survey.shapes import PathValues

_KINDS = ("event", "eventname", "eventtype", "type", "kind", "topic", "action")
_SALES = (
    r"^purchase$|order.?completed|checkout.session.completed|invoice.paid",
    r"(order|sale|checkout|payment|invoice)s?.?(paid|completed?|placed|succeeded|confirmed)",
    r"(order|sale)s?.?created?|^(order|sale|purchase)s?$",
)
"""What the event of a sale is called, surest first."""
_UNSOLD = re.compile(r"cancell?ed|void(ed)?|failed|draft|expired|declined", re.IGNORECASE)
_CANCELS = re.compile(r"(order|sale).?(cancell?ed|voided)", re.IGNORECASE)
_FEW = 30


def propose_filters(
    everything: PathValues, orders: PathValues, holders: Sequence[str], proposal: Proposal
) -> None:
    """`orders` are the messages that have lines."""
    if proposal.is_stated("input.where", "input.unless"):
        return
    own = everything.directly_in(holders)
    names = {path: plain(path.rpartition(".")[2]) for path in own}
    kinds = [path for kind in _KINDS for path in own if names[path] == kind]
    kinds += [path for path in own if orders.holds_kinds(path)]
    kinds += [path for path in own if re.fullmatch(r"events\.\d+\.name", path)]
    _propose_kind(kinds, everything, orders, proposal)
    for path, name in names.items():
        values = orders.plain_values(path)
        if name in ("cancelledat", "canceledat"):
            proposal.set(f"input.unless.{path}", "*", "leaves out cancelled orders")
        elif name == "test" and True in values:
            proposal.set(f"input.unless.{path}", "true", "leaves out test orders")
        elif name == "state" and "COMPLETED" in values:
            proposal.set(f"input.where.{path}", "COMPLETED", "an open order may yet change")
        elif name.endswith(("status", "state")) and (
            unsold := set(filter(_UNSOLD.fullmatch, map(str, values)))
        ):
            proposal.set(f"input.unless.{path}", sorted(unsold), "these were not sold")


def propose_unsold(unsold: Mapping[str, list[str]], proposal: Proposal) -> None:
    """For a table's rows. A refund's row may be a sale that came back only in part, so it is left in."""
    if proposal.is_stated("input.where", "input.unless"):
        return
    for column, values in unsold.items():
        key = f"input.unless.{column}"
        never = [value for value in values if not re.search("refund|return", value, re.IGNORECASE)]
        if never:
            proposal.set(key, never, "these were not sold")
        if never != values:
            proposal.offer(key, values, "leaves out refunds too, which now count as sales")


def _propose_kind(
    candidates: Sequence[str], everything: PathValues, orders: PathValues, proposal: Proposal
) -> None:
    counts = {
        path: Counter(value for value in orders.plain_values(path) if isinstance(value, str))
        for path in candidates
    }
    counts = {path: seen for path, seen in counts.items() if 0 < len(seen) <= _FEW}
    sales = (
        (path, kind)
        for words in _SALES
        for path, seen in counts.items()
        for kind, _ in seen.most_common()
        if re.search(words, kind, re.IGNORECASE)
    )
    # Failing a known word, a field by which some messages have lines and others do not.
    telling = (
        (path, seen.most_common(1)[0][0])
        for path, seen in counts.items()
        if set(everything.plain_values(path)) - set(seen)
    )
    if found := next(sales, None) or next(telling, None):
        path, best = found
        cancelling = sorted(
            {str(kind) for kind in everything.plain_values(path) if _CANCELS.search(str(kind))}
        )
        if cancelling:
            proposal.set(f"input.where.{path}", [best, *cancelling], "a sale, and what takes it back")
            proposal.set(f"input.unless.{path}", cancelling, "withdraws the order with its id")
            return
        kinds = [best, *(kind for kind, _ in counts[path].most_common(6) if kind != best)]
        outcome = f"of the {everything.count:,} records sampled"
        proposal.choose(
            [Choice({f"input.where.{path}": kind}, f"{counts[path][kind]:,} {outcome}") for kind in kinds]
        )
        return
    for path, seen in counts.items():
        if len(seen) > 1:
            for kind, count in seen.most_common(6):
                outcome = f"would keep only {count:,} of the {everything.count:,} sampled"
                proposal.offer(f"input.where.{path}", kind, outcome)
