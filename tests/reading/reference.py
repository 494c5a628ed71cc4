"""A slow, plain reading of one message, to check the decoder against. It shares no code with it."""

import json
import math
import re
import unicodedata
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import msgpack
import numpy as np

from mhui_stream.batch import NO_TIME
from mhui_stream.digests import digests_of
from mhui_stream.reading.names import OF_A_LINE, OF_AN_ORDER

USUAL = {name for names in (*OF_A_LINE.values(), *OF_AN_ORDER.values()) for name in names}


class Refused(Exception):
    pass


class Unsure(Exception):
    """The message uses a spelling that this reading does not know."""


def read(value, format, now):
    """The basket, stated time, id and key, as `support.transactions` gives them."""
    message = _unpack(value) if format == "msgpack" else _load(value)
    _check_names(message, ("id", "time", "items"))
    if not isinstance(message, dict) or not isinstance(message.get("items"), list):
        raise Refused
    basket = [_line(line if isinstance(line, dict) else {"item": line}) for line in message["items"]]
    if sum(abs(amount) for _, amount in basket) > 2**53:
        raise Refused
    name = message.get("id")
    name = name.hex() if isinstance(name, bytes) else None if name is None else _text(name)
    return basket, _time(message.get("time"), now), digests_of([name])[0].tolist(), None


def _pairs(pairs):
    if any(isinstance(name, dict | list) for name, _ in pairs):
        raise Refused
    return dict(pairs)


def _unpack(value):
    options = {"strict_map_key": False, "unicode_errors": "surrogateescape", "object_pairs_hook": _pairs}
    try:
        return msgpack.unpackb(value, **options)
    except ValueError as error:
        # The decoder does not look inside an extension in a field that it skips.
        raise Unsure if re.search("timestamp|code must|nanoseconds", str(error)) else Refused from None


def _refuse(_):
    raise Refused


def _load(value):
    try:
        message = json.loads(value.decode("utf-8-sig"), parse_constant=_refuse, parse_float=_json_fraction)
        json.dumps(message, ensure_ascii=False).encode()
    except ValueError:
        raise Refused from None
    return message


def _json_fraction(text):
    return float(text) if len(text) <= 16 or repr(float(text)) == text else text


def _text(value):
    if type(value) is float and abs(value) < 2**53 and value.is_integer():
        return str(int(_shortest(value)))
    if type(value) not in (str, int) or re.search("[\ud800-\udfff]", str(value)):
        raise Refused
    return str(value)


def _shortest(value):
    if abs(value) < 1e38 and float(np.float32(value)) == value != float(str(np.float32(value))):
        raise Unsure  # once unpacked, a float32 cannot be told from a float64
    return value


def _number(value):
    if type(value) is float and math.isfinite(value):
        return Fraction(repr(_shortest(value)))
    if type(value) is int:
        return Fraction(value)
    if type(value) is str and re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", value.strip(), re.A):
        return Fraction(value.strip())
    if type(value) is str and not re.search("[\ud800-\udfff]", value) and re.search(r"\d|^\s*$", value):
        raise Unsure  # it may be blank, or spelled as in a spreadsheet
    raise Refused


def _check_names(fields, own):
    for name in fields if isinstance(fields, dict) else ():
        if (
            isinstance(name, str)
            and name not in own
            and re.sub(r"[(\[].*|[\W_]", "", name.lower(), flags=re.S) in USUAL
        ):
            raise Unsure


def _line(line):
    _check_names(line, ("item", "quantity", "price", "utility"))
    item = _text(line.get("item"))
    given = {
        name: _number(line[name]) for name in ("quantity", "price", "utility") if line.get(name) is not None
    }
    if not 0 < len(item.encode()) <= 400 or not given.keys() & {"price", "utility"}:
        raise Refused
    utility = given["utility"] if "utility" in given else given.get("quantity", 1) * given["price"]
    return unicodedata.normalize("NFC", item.strip() or item), round(utility * 10_000)


def _time(value, now):
    if value is None:
        return NO_TIME
    if isinstance(value, str):
        if not re.fullmatch(r"20\d\d-0[1-9]-[01][1-9]T[01]\d:[0-5]\d:[0-5]\dZ", value, re.A):
            raise Unsure
        time = (datetime.fromisoformat(value) - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(milliseconds=1)
    elif isinstance(value, msgpack.Timestamp):
        raise Unsure
    elif (time := math.floor(_number(value))) < 10**11:
        raise Refused
    if time > now + 3_600_000:
        raise Refused
    return time
