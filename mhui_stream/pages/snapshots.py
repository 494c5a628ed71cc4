"""What the pages keep of a result: its window and the top of its lists."""

from collections.abc import Mapping
from itertools import chain

import numpy as np
from msgspec import Struct

from mhui_stream.model import Itemset, Itemsets, Mover, Partner, Result, Unconfirmed, Window
from mhui_stream.results.text import why_short

TOP = 50
"""How much of each list is kept."""
_MOST_PARTNERS = 10


class Question(Struct, frozen=True, rename="camel"):
    """What a result answers. Figures are comparable only under one question."""

    conditions: str | None
    measure: str | None
    of_bundles: bool


class Snapshot(Struct, array_like=True, gc=False):
    window: Window
    final: bool
    question: Question
    advice: str | None
    why_short: str | None
    entered: int
    lengths: dict[str, int]
    """Each list's length, before it was cut to `TOP`."""
    itemsets: list[Itemset]
    rising: list[Mover]
    fading: list[Mover]
    unconfirmed: list[Unconfirmed]
    left: list[tuple[str, ...]]
    partners: dict[str, list[Partner]]
    labels: dict[str, str]


RANKED = {"itemsets": Itemset, "rising": Mover, "fading": Mover, "unconfirmed": Unconfirmed}
"""The lists whose rows have figures."""


def snapshot(result: Result, catalog_labels: Mapping[str, str]) -> Snapshot:
    whole = {name: getattr(result, name) or () for name in (*RANKED, "left")}
    tops = {name: list(rows if len(rows) <= TOP else rows[:TOP]) for name, rows in whole.items()}
    items = {item for name in RANKED for row in tops[name] for item in row.items}
    partners = {item: list(result.partners[item][:_MOST_PARTNERS]) for item in items & result.partners.keys()}
    named = chain(items, *tops["left"], (partner.item for each in partners.values() for partner in each))
    return Snapshot(
        window=result.window,
        final=result.final,
        question=Question(result.conditions, result.measure, result.unconfirmed is not None),
        advice=None if result.complete else result.advice or "A limit cut this result short.",
        why_short=why_short(result),
        entered=_entered(result),
        lengths={name: len(rows) for name, rows in whole.items()},
        partners=partners,
        labels={
            item: name for item in named if (name := result.labels.get(item) or catalog_labels.get(item))
        },
        **tops,
    )


def _entered(result: Result) -> int:
    """How many itemsets are new. Columns are counted as they are, since there may be very many."""
    rows = result.itemsets
    if isinstance(rows, Itemsets):
        return len(rows) - int(np.count_nonzero(rows.figures["previous_rank"]))
    return sum(row.previous_rank is None for row in rows)
