"""What the sales call their items."""

from collections.abc import Sequence

import numpy as np

from mhui_stream.arrays import Bools, Codes, Floats, Ints
from mhui_stream.compiled import kernel
from mhui_stream.reading.drafts import Lines
from mhui_stream.texts import Texts


def labels_of(lines: Lines, amounts: Ints | None) -> Sequence[str]:
    """Each item's commonest label, or the first of those that tie, unless that is its name.

    Only sold lines with a positive amount have a say: the others carry notes such as "damaged".
    """
    if lines.labels is None:
        return ()
    texts = Texts.of(lines.label_texts)
    has_say = texts.lengths > 0
    silent = np.empty(0, np.bool_) if lines.void is None else lines.void
    quantities = lines.of("quantity").floats
    paid = np.empty(0, np.int64) if amounts is None else amounts
    chosen, disputed = _poll(lines.items, lines.labels, has_say, paid, quantities, silent, len(lines.names))
    if len(disputed):
        pairs = lines.items[disputed].astype(np.int64) * len(texts) + lines.labels[disputed]
        pairs, firsts, counts = np.unique(pairs, return_index=True, return_counts=True)
        for pair in pairs[np.lexsort((-firsts, counts))].tolist():  # the winner comes last
            chosen[pair // len(texts)] = pair % len(texts)
    labels = texts.take(chosen)
    chosen[(labels.digests == Texts.of(lines.names).digests).all(axis=1)] = -1
    return texts.take(chosen) if (chosen >= 0).any() else ()


@kernel
def _poll(
    items: Codes, labels: Codes, has_say: Bools, amounts: Ints, quantities: Floats, void: Bools, count: int
) -> tuple[Codes, Ints]:
    """Each item's last label, or -1; and the lines with a say on an item that has several."""
    chosen, is_disputed = np.full(count, -1, np.int32), np.zeros(count, np.bool_)
    voters, size = np.empty(len(items), np.int64), 0
    for line in range(len(items)):
        is_unsold = (len(amounts) and amounts[line] <= 0) or (len(quantities) and quantities[line] <= 0)
        if has_say[labels[line]] and not is_unsold and not (len(void) and void[line]):
            item = np.uint64(items[line])
            is_disputed[item] |= chosen[item] >= 0 and chosen[item] != labels[line]
            chosen[item], voters[size] = labels[line], line
            size += 1
    kept = 0
    for index in range(size):
        voters[kept] = voters[index]
        kept += is_disputed[np.uint64(items[voters[index]])]
    return chosen, voters[:kept]
