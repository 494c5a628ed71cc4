"""A table that gives each of a window's item codes a slot, at no cost for the codes that it lacks."""

import numpy as np

from mhui_stream.arrays import Codes
from mhui_stream.compiled import inline

VACANT = -1


def new_slots(most: int, vocabulary: int) -> Codes:
    """An empty table for at most `most` distinct codes, all below `vocabulary`."""
    slots = np.empty(1 << min(2 * most, vocabulary).bit_length(), np.int32)
    slots.fill(VACANT)
    return slots


@inline
def slot_of(slots: Codes, code: int) -> int:
    """Where `code` is, or else the vacant slot for it. Codes below the table's size never collide."""
    mask = len(slots) - 1
    slot = (np.int64(code) * 0x3779B1) & mask
    while (slots[np.uint32(slot)] != code) & (slots[np.uint32(slot)] != VACANT):  # one predictable branch
        slot = (slot + 1) & mask
    return np.uint32(slot)  # type: ignore[return-value]
