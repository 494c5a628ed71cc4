"""Cuts a window down to the items of a few baskets."""

import numpy as np

from mhui_stream.arrays import Codes, Ints
from mhui_stream.compiled import lean_kernel
from mhui_stream.mining.interface import Baskets
from mhui_stream.mining.slots import VACANT, new_slots, slot_of


def narrowed_to(baskets: Baskets, few: Baskets, settled: range, vocabulary: int) -> tuple[Baskets, range]:
    """The baskets that share items with the `few`, with only those items; and which of them are `settled`."""
    codes = few.items[few.starts[0] : few.starts[-1]]
    slots = new_slots(64 * len(codes), vocabulary)  # roomy, so that most other codes miss at once
    starts, origins = np.empty((2, len(baskets.starts)), np.int64)
    lines = baskets.starts[-1] - baskets.starts[0]
    kept = Baskets(starts, np.empty(lines, np.int32), np.empty(lines, np.int64))
    count = _narrow(baskets, codes, slots, kept, origins)
    first, stop = origins[:count].searchsorted((settled.start, settled.stop))
    return kept._replace(starts=starts[: count + 1]), range(first, stop)


@lean_kernel
def _narrow(baskets: Baskets, codes: Codes, slots: Codes, kept: Baskets, origins: Ints) -> int:
    for code in codes:
        slots[slot_of(slots, code)] = code
    count = end = passed = 0
    for line in range(baskets.starts[0], baskets.starts[-1]):
        code = baskets.items[np.uint64(line)]
        if slots[slot_of(slots, code)] == VACANT:
            continue
        if baskets.starts[np.uint64(passed)] <= line:
            while baskets.starts[np.uint64(passed)] <= line:
                passed += 1
            kept.starts[count], origins[count] = end, passed - 1
            count += 1
        kept.items[end], kept.utilities[end] = code, baskets.utilities[line]
        end += 1
    kept.starts[count] = end
    return count
