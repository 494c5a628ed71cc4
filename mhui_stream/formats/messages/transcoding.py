"""JSON and Python objects as MessagePack, so that one reader holds the rules for them all."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import msgspec

from mhui_stream.formats.rules import MAX_DEPTH, MAX_RECORD_BYTES, Fault, Faults, too_deep, too_large

_parse = msgspec.json.Decoder().decode
_OPAQUE = msgspec.msgpack.Ext(0, b"")
_BOM = b"\xef\xbb\xbf"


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


def from_json(texts: Sequence[bytes], faults: Faults) -> list[bytes]:
    """A record for each text; an empty one for each that is added to `faults`."""
    records = []
    for row, text in enumerate(texts):
        try:
            records.append(_pack_any(parse_json(text)))
        except Fault as fault:
            records.append(b"")
            faults[row] = fault.with_traceback(None)
    return records


def from_objects(objects: Iterable[object], faults: Faults) -> list[bytes]:
    """A record for each object; an empty one for each that is in `faults`, or is added to it."""
    records = []
    for row, value in enumerate(objects):
        try:
            records.append(_pack_any(value))
        except Fault as fault:
            records.append(b"")
            faults.setdefault(row, fault.with_traceback(None))
    return records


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


def _pack_any(value: object) -> bytes:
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
