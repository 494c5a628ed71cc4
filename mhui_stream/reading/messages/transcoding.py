"""JSON and Python objects as MessagePack, so that one reader holds the rules for them all."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec
import numpy as np

from mhui_stream.arrays import Bytes, Ints
from mhui_stream.reading.messages import json_text
from mhui_stream.reading.messages.tokens import STAND_INS
from mhui_stream.reading.rules import MAX_DEPTH, MAX_RECORD_BYTES, Fault, Faults, too_deep, too_large
from mhui_stream.reading.spans import end_to_end, is_utf8, padded

_OPAQUE = msgspec.msgpack.Ext(0, b"")
_STAND_INS = np.frombuffer(STAND_INS, np.uint8)
_BOM = b"\xef\xbb\xbf"


@dataclass(frozen=True, slots=True)
class Packed(Sequence[Any]):
    """Records as spans of one padded buffer that opens with `STAND_INS`. Each reads as bytes, or None."""

    data: Bytes
    spans: Ints
    """Each record's start and stop. One that stops before it starts is null."""

    @classmethod
    def of(cls, records: Sequence[bytes | None]) -> "Packed":
        if isinstance(records, Packed):
            return records
        present = list(filter(None, records))
        if len(present) == len(records):
            return cls(padded([STAND_INS, *present]), end_to_end(_lengths(present), len(STAND_INS)))
        spans = end_to_end(_lengths([record or b"" for record in records]), len(STAND_INS))
        spans[:, 1] -= [record is None for record in records]
        return cls(padded([STAND_INS, *present]), spans)

    @property
    def lengths(self) -> Ints:
        return np.subtract(self.spans[:, 1], self.spans[:, 0])

    def take(self, rows: Ints | slice) -> "Packed":
        return Packed(self.data, self.spans[rows])

    def after(self, length: int) -> "Packed":
        """The records without their first bytes."""
        return Packed(self.data, self.spans + np.array([length, 0]))

    def all_start_with(self, prefix: bytes) -> bool:
        if (self.lengths < len(prefix)).any():
            return False
        return all((self.data[self.spans[:, 0] + step] == byte).all() for step, byte in enumerate(prefix))

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, row: Any) -> Any:
        start, stop = self.spans[row].tolist()
        return self.data[start:stop].tobytes() if start <= stop else None

    def __iter__(self) -> Iterator[Any]:
        data = self.data.data
        return (data[start:stop].tobytes() if start <= stop else None for start, stop in self.spans.tolist())


Transcoder = Callable[[Sequence[bytes], Faults], Packed]


def with_rows(
    packed: Packed, groups: Iterable[tuple[list[int], Transcoder]], records: Sequence[bytes], faults: Faults
) -> Packed:
    """`packed`, with each group of rows rewritten from `records` by its own transcoder."""
    buffers = [packed.data]
    for rows, transcode in groups:
        own: Faults = {}
        rewritten = transcode([records[row] for row in rows], own)
        for index, fault in own.items():
            faults.setdefault(rows[index], fault)
        packed.spans[rows] = rewritten.spans + sum(map(len, buffers))
        buffers.append(rewritten.data)
    return Packed(np.concatenate(buffers), packed.spans)


def _number(text: str) -> float | str:
    """A JSON fraction stays text if a float would lose some of its digits."""
    number = float(text)
    return number if len(text) <= 16 or repr(number) == text else text


def _plain(value: Any) -> object:
    """What msgspec can write in place of a value that it cannot."""
    if isinstance(value, datetime):  # pandas's, whose missing time differs from itself
        return value.isoformat() if value == value else None
    if type(value).__module__ == "numpy":
        if value.ndim:
            return list(value)
        return str(value) if value.dtype.kind == "M" or value.dtype.char in "ef" else value.item()
    for kind in (str, int, float):
        if isinstance(value, kind):
            return kind(value)
    if isinstance(value, Mapping):
        return dict(value)
    # Anything else is an error only if the job reads that field.
    return list(value) if isinstance(value, Iterable) else _OPAQUE


pack = msgspec.msgpack.Encoder(enc_hook=_plain).encode
_parse = msgspec.json.Decoder(float_hook=_number).decode


def from_msgpack(records: Sequence[bytes], faults: Faults | None = None) -> Packed:
    return Packed.of(records)


def from_objects(objects: Iterable[object], faults: Faults) -> Packed:
    """A record for each object; an empty one for each that is added to `faults`."""
    return from_msgpack([_attempt(pack_any, value, row, faults) for row, value in enumerate(objects)])


def from_json(texts: Sequence[bytes], faults: Faults) -> Packed:
    """As `from_objects`. A kernel rewrites the everyday texts, and msgspec the rest."""
    texts = Packed.of(texts)
    data, spans = json_text.rewrite(texts.data, texts.spans, len(STAND_INS))
    data[: len(STAND_INS)] = _STAND_INS
    if not is_utf8(json_text.without_ascii(texts.data, texts.spans)):
        spans[[not is_utf8(text) for text in texts], 1] = json_text.LEFT
    left = (spans[:, 1] == json_text.LEFT).nonzero()[0]
    if len(left):
        records = [_attempt(repack_json, texts[row], row, faults) for row in left.tolist()]
        spans[left] = end_to_end(_lengths(records), len(data))
        data = padded([data.data, *records])
    return Packed(data, spans)


def as_object(records: Packed, row: int) -> Any:
    """One record as Python objects; None if it is damaged."""
    try:
        return msgspec.msgpack.decode(records[row])
    except (msgspec.MsgspecError, ValueError, TypeError, OverflowError, RecursionError):
        return None


def _lengths(records: Sequence[bytes]) -> Ints:
    return np.fromiter(map(len, records), np.int64, len(records))


def _attempt(convert: Callable[[Any], bytes], value: object, row: int, faults: Faults) -> bytes:
    try:
        return convert(value)
    except Fault as fault:
        faults.setdefault(row, fault.with_traceback(None))
        return b""


def repack_json(text: bytes) -> bytes:
    return pack_any(parse_json(text))


def parse_json(text: bytes) -> Any:
    if len(text) > MAX_RECORD_BYTES:
        raise too_large()
    try:
        return _parse(text.removeprefix(_BOM))
    except UnicodeDecodeError:
        raise Fault("BadText", "the message is not valid UTF-8") from None
    except RecursionError:
        raise too_deep() from None
    except msgspec.MsgspecError as error:
        reason = str(error).removeprefix("JSON is malformed: ")[:200]
        raise Fault("Malformed", f"the message is not valid JSON: {reason}") from None


def pack_any(value: object) -> bytes:
    try:
        try:
            return pack(value)
        except OverflowError:
            return pack(_spell_huge_numbers(value, MAX_DEPTH))
    except RecursionError:
        raise too_deep() from None
    except UnicodeEncodeError:
        raise Fault("BadText", "the transaction has text with a lone surrogate") from None
    except (OverflowError, ValueError) as error:
        raise Fault("Malformed", f"the transaction cannot be read: {error}") from None


def _spell_huge_numbers(value: object, depth: int) -> object:
    """MessagePack's whole numbers end at 64 bits; as text, larger ones mean the same."""
    if depth < 0:
        raise too_deep()
    if isinstance(value, dict):
        return {name: _spell_huge_numbers(inner, depth - 1) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_spell_huge_numbers(inner, depth - 1) for inner in value]
    return str(value) if isinstance(value, int) and not -(2**63) <= value < 2**64 else value
