"""What the sales call their items."""

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.reading.drafts import Lines


def labels_of(lines: Lines, amounts: Ints | None) -> dict[str, str]:
    """Each item's commonest label, or the first of those that tie.

    Only sold lines with a positive amount have a say: the others carry notes such as "damaged".
    """
    if lines.labels is None:
        return {}
    texts = lines.label_texts
    has_say = np.array([text is not None for text in texts], np.bool_)[lines.labels]
    if amounts is not None:
        has_say &= amounts > 0
    if "quantity" in lines.numbers:
        has_say &= ~(lines.numbers["quantity"].floats <= 0)
    if lines.void is not None:
        has_say &= ~lines.void
    items, labels = lines.items[has_say], lines.labels[has_say]
    chosen = np.full(len(lines.names), -1, np.int64)
    chosen[items] = labels
    disputed = np.zeros(len(lines.names), np.bool_)
    disputed[items[chosen[items] != labels]] = True
    if disputed.any():
        pairs = (items.astype(np.int64) * len(texts) + labels)[disputed[items]]
        pairs, firsts, counts = np.unique(pairs, return_index=True, return_counts=True)
        for pair in pairs[np.lexsort((-firsts, counts))].tolist():  # the winner comes last
            chosen[pair // len(texts)] = pair % len(texts)
    named = zip(lines.names, chosen.tolist(), strict=True)
    return {name: text for name, code in named if code >= 0 and (text := texts[code]) and text != name}
