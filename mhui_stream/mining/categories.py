"""Adds up each transaction's lines by their items' categories."""

import numpy as np

from mhui_stream.arrays import Bools, Codes, Ints
from mhui_stream.compiled import kernel
from mhui_stream.mining.interface import Baskets, Contents
from mhui_stream.mining.slots import new_slots, slot_of


def by_category(contents: Contents, excluded: Bools) -> Contents:
    """The same transactions, with a line for each category that is not `excluded`.

    A category with both sold and returned items, as in an exchange, is sold if its total is positive.
    """
    baskets, particulars, items, _ = contents
    slots = new_slots(len(baskets.items), len(items.rank))
    starts, codes, utilities, sold = _add_up(baskets, particulars.sold, items.category, excluded, slots)
    return contents._replace(
        baskets=Baskets(starts, codes, utilities), particulars=particulars._replace(sold=sold)
    )


@kernel
def _add_up(
    baskets: Baskets, sold: Bools, category: Codes, excluded: Bools, slots: Codes
) -> tuple[Ints, Codes, Ints, Bools]:
    starts, codes = np.zeros(len(baskets.starts), np.int64), np.empty(len(sold), np.int32)
    utilities, latest_line = np.zeros(len(sold), np.int64), np.full(len(slots), -1)
    has_sale, has_return = np.zeros(len(sold), np.bool_), np.zeros(len(sold), np.bool_)
    end = 0
    for basket in range(len(starts) - 1):
        for line in range(baskets.starts[basket], baskets.starts[basket + 1]):
            code = category[baskets.items[line]]
            if excluded[code]:
                continue
            slot = slot_of(slots, code)
            if latest_line[slot] < starts[basket]:
                slots[slot], codes[end], latest_line[slot] = code, code, end
                end += 1
            utilities[latest_line[slot]] += baskets.utilities[line]
            has_sale[latest_line[slot]] |= sold[line]
            has_return[latest_line[slot]] |= not sold[line]
        starts[basket + 1] = end
    for line in range(end):
        has_sale[line] &= not has_return[line] or utilities[line] > 0
    return starts, codes[:end], utilities[:end], has_sale[:end]
