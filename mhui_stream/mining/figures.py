"""An itemset's totals in a window, and the figures that follow from them."""

import numpy as np

from mhui_stream.arrays import Floats, Ints
from mhui_stream.compiled import inline, kernel
from mhui_stream.mining.structured import Element, Elements, structured
from mhui_stream.model import Figures

TOTALS = structured(
    utility=np.int64,
    support=np.int64,
    holding_any=np.int64,  # baskets with any of the items: the bond's divisor
    positive=np.int64,  # the utility from the baskets where it is positive
    largest=np.int64,  # the utility from the best basket, or 0
)


@inline
def with_amount(utility: int, positive: int, largest: int, amount: int) -> tuple[int, int, int]:
    """Those three of the `TOTALS` after a basket in which the itemset has this utility."""
    return utility + amount, positive + max(amount, 0), max(largest, amount)


@inline
def add_basket(totals: Element, amount: int) -> None:
    totals.support += 1
    totals.utility, totals.positive, totals.largest = with_amount(
        totals.utility, totals.positive, totals.largest, amount
    )


def shown_figures(totals: Elements) -> Figures:
    """What a result shows of some `TOTALS`, apart from their utility."""
    support, bond, largest_share = _shown(totals)
    return {"support": support, "bond": bond, "largest_share": largest_share}


@kernel
def _shown(totals: Elements) -> tuple[Ints, Floats, Floats]:
    support, bond, largest_share = (
        np.empty(len(totals), np.int64),
        np.empty(len(totals)),
        np.empty(len(totals)),
    )
    for row, own in enumerate(totals):
        support[row] = own.support
        bond[row] = np.rint(own.support / max(own.holding_any, 1) * 10_000) / 10_000
        largest_share[row] = np.rint(own.largest / max(own.positive, 1) * 10_000) / 10_000
    return support, bond, largest_share
