"""128-bit digests of ids and names. Stored state holds them, so the function must never change."""

from collections.abc import Sequence

import numpy as np

from mhui_stream.arrays import Bytes, Ints, Words
from mhui_stream.compiled import inline, kernel


@inline
def scramble(word: np.uint64) -> np.uint64:
    """A one-to-one mix in which every bit of `word` moves every bit of the result (SplitMix64's)."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inline
def absorb(high: np.uint64, low: np.uint64, word: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Fold one word into a digest's two halves."""
    high = scramble(high ^ word) + low
    return high, scramble(low + high + word)


@inline
def digest(text: Bytes, start: int, stop: int) -> tuple[np.uint64, np.uint64]:
    """The two halves of the digest of `text[start:stop]`. The first is never zero."""
    high, low = absorb(np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD1B54A32D192ED03), np.uint64(stop - start))
    for word_start in range(start, stop, 8):
        word = np.uint64(0)
        if word_start + 8 <= stop:
            for step in range(8):  # compiles to one load
                word |= np.uint64(text[np.uint64(word_start + step)]) << np.uint64(56 - 8 * step)
        else:
            for at in range(word_start, stop):
                word = (word << np.uint64(8)) | np.uint64(text[np.uint64(at)])
        high, low = absorb(high, low, word)
    return high | np.uint64(1), low


@kernel
def digests_at(text: Bytes, spans: Ints) -> Words:
    """A row of two words for each span; zeros for an empty one."""
    digests = np.zeros((len(spans), 2), np.uint64)
    for row in range(len(spans)):
        if spans[row, 0] < spans[row, 1]:
            digests[row, 0], digests[row, 1] = digest(text, spans[row, 0], spans[row, 1])
    return digests


def digests_of(texts: Sequence[str | bytes | None]) -> Words:
    """A row of two words for each text's UTF-8 bytes; zeros where it is missing or empty."""
    encoded = [text.encode() if isinstance(text, str) else text or b"" for text in texts]
    spans = np.zeros((len(encoded), 2), np.int64)
    spans[:, 1] = np.fromiter(map(len, encoded), np.int64, len(encoded)).cumsum()
    spans[1:, 0] = spans[:-1, 1]
    return digests_at(np.frombuffer(bytearray().join(encoded), np.uint8), spans)


def short_digests_of(texts: Sequence[str | bytes | None]) -> Words:
    """One word for each text: the first half of its digest, and so 0 only where it is missing or empty."""
    return digests_of(texts)[:, 0].copy()
