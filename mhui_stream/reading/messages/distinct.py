"""A field's distinct tokens, so that Python reads each value once however many records have it."""

import msgspec
import numpy as np

from mhui_stream.arrays import Bytes, Codes, Ints
from mhui_stream.reading.messages.columns import text_spans, token_spans
from mhui_stream.reading.rules import MAX_NAME_BYTES, Fault
from mhui_stream.reading.spans import end_to_end, gather, intern, is_utf8
from mhui_stream.texts import Texts

_plain_numbers = msgspec.msgpack.Decoder(list[int]).decode
_split = msgspec.msgpack.Decoder(list[msgspec.Raw]).decode
_decode = msgspec.msgpack.Decoder().decode
_EXTENSIONS = b"\xc7\xc8\xc9\xd4\xd5\xd6\xd7\xd8"


class Distinct:
    """Of the tokens at some places. `codes` has each one's index among the distinct ones."""

    def __init__(self, data: Bytes, places: Ints) -> None:
        spans = token_spans(data, places)
        self.codes, firsts = intern(data, spans)
        self._list = b"\xdd" + len(firsts).to_bytes(4) + gather(data, spans, firsts, 0).tobytes()

    def spelled_numbers(self) -> list[str] | None:
        """In one call, if they are all whole numbers."""
        try:
            return list(map(str, _plain_numbers(self._list)))
        except (msgspec.MsgspecError, UnicodeDecodeError):
            return None

    def tokens(self) -> list[msgspec.Raw]:
        return _split(self._list)

    def values(self) -> list[object]:
        """With None for one that is damaged."""
        return list(map(_unpack_or_none, self.tokens()))


def distinct_names(data: Bytes, places: Ints) -> tuple[Texts, Codes] | None:
    """The distinct texts, and each token's index among them; "" stands for whatever cannot be a name.

    None if one is not UTF-8.
    """
    spans = text_spans(data, places, MAX_NAME_BYTES)
    codes, firsts = intern(data, spans)
    joined = gather(data, spans, firsts, 1)  # a copy, so that a batch does not keep its records alive
    own = end_to_end(spans[firsts, 1] - spans[firsts, 0] + 1, 0) - np.array([0, 1])
    return (Texts(joined, own), codes) if is_utf8(joined) else None


def unpack(token: msgspec.Raw, path: str) -> object:
    try:
        value = _decode(token)
    except (msgspec.MsgspecError, ValueError, OverflowError):
        if bytes(token)[0] in _EXTENSIONS:
            raise Fault("BadTime", f"{path} is a damaged MessagePack timestamp") from None
        raise Fault("BadText", f"{path} is not valid UTF-8") from None
    if type(value) is float and len(token) == 5:  # a float32 means the shortest decimal that names it
        return float(str(np.float32(value)))
    return value


def _unpack_or_none(token: msgspec.Raw) -> object:
    try:
        return unpack(token, "")
    except Fault:
        return None
