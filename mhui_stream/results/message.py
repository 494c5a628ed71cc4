"""Results on the wire: one message, or several parts when one record cannot hold it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, structs

from mhui_stream.errors import InputError
from mhui_stream.model import Itemset, Mover, Partner, Result, Source, Unconfirmed, Window

SCHEMA = 1
LARGEST_PART = 900_000
"""Bytes of key and value, which leaves room under Kafka's default limit of 1 MB for a record."""

_COPIED = (
    "id", "job", "run", "source", "window", "final", "complete", "advice", "exact_to_length", "conditions",
    "measure",
)  # fmt: skip
"""What a result and its message have alike."""
_LISTS = ("itemsets", "left", "latent", "unconfirmed")
_ADDITIONS = {"rising": list, "fading": list, "partners": dict, "labels": dict}
"""What a message has only if it is not empty."""
_DIVISIBLE = (*_LISTS, *_ADDITIONS)
"""What is shared out between the parts of a large result."""
_SMALLEST_ITEMSET = 70  # bytes; its keys alone take most of them
_SAMPLE = 500
_REMEMBERED_SOURCES = 200_000

Encode = Callable[[Any], bytes]
_ENCODERS: dict[str, Encode] = {"msgpack": msgspec.msgpack.encode, "json": msgspec.json.encode}


class ResultMessage(Struct, omit_defaults=True, gc=False):
    """One window's itemsets, or one part of them."""

    schema: Literal[1]
    id: str
    job: str
    run: int
    source: Source
    window: Window
    final: bool
    complete: bool
    part: Annotated[int, Meta(ge=1)]
    parts: Annotated[int, Meta(ge=1)]
    itemsets: list[Itemset]
    left: list[tuple[str, ...]]
    advice: str | None = None
    exact_to_length: int | None = None
    candidates: dict[str, int] | None = None
    latent: list[Itemset] | None = None
    unconfirmed: list[Unconfirmed] | None = None
    rising: list[Mover] | None = None
    fading: list[Mover] | None = None
    partners: dict[str, list[Partner]] | None = None
    labels: dict[str, str] | None = None
    conditions: str | None = None
    measure: str | None = None
    continues: Annotated[bool, Meta(description="This part has more items of the entry before it.")] = False
    sweep: Annotated[dict[str, Any] | None, Meta(description="In a backtest, the swept settings.")] = None


def encode_result(result: Result, format: Literal["msgpack", "json"]) -> list[bytes]:
    """The values of a result's records, in order. Their key is `result.source_id`."""
    encode = _ENCODERS[format]
    message = _message(result)
    if len(message.itemsets) * _SMALLEST_ITEMSET < LARGEST_PART:
        whole = encode(message)
        if len(whole) + len(result.id) <= LARGEST_PART:
            return [whole]
    bare = structs.replace(message, itemsets=[], left=[], **dict.fromkeys(_ADDITIONS))
    bare.latent = None if result.latent is None else []
    bare.unconfirmed = None if result.unconfirmed is None else []
    # The margin is for the part numbers and `continues`.
    room = max(LARGEST_PART - len(encode(bare)) - len(result.id) - 64, LARGEST_PART // 10)
    pieces = [
        {name: rows, "continues": continues}
        for name in _DIVISIBLE
        for rows, continues in _divide(getattr(message, name) or [], encode, room)
    ]
    return [
        encode(structs.replace(bare, part=part, parts=len(pieces), **piece))
        for part, piece in enumerate(pieces, 1)
    ] or [encode(bare)]


def json_line(result: Result, sweep: Mapping[str, Any] | None = None) -> bytes:
    """A whole result, however large, as one line of JSON."""
    message = _message(result)
    if sweep:
        message.sweep = dict(sweep)
    return msgspec.json.encode(message) + b"\n"


def _message(result: Result) -> ResultMessage:
    message = ResultMessage(
        schema=1,
        part=1,
        parts=1,
        itemsets=_spelt_out(list(result.itemsets)),
        left=list(result.left),
        latent=None if result.latent is None else list(result.latent),
        candidates=dict(result.candidates) if result.candidates else None,
        unconfirmed=None if result.unconfirmed is None else list(result.unconfirmed),
        **{name: getattr(result, name) for name in _COPIED},
    )
    for name, collection in _ADDITIONS.items():
        if entries := getattr(result, name):
            setattr(message, name, collection(entries))
    return message


class _Bundle(Itemset, frozen=True, omit_defaults=False):
    """Is sent with every figure, so that `customers` is null and not missing."""


def _spelt_out(itemsets: list[Itemset]) -> list[Itemset]:
    if itemsets and itemsets[0].excess is not None:
        return [_Bundle(*structs.astuple(itemset)) for itemset in itemsets]
    return itemsets


def _divide(
    entries: list[Any] | dict[str, Any], encode: Encode, room: int
) -> Iterator[tuple[msgspec.Raw, bool]]:
    if isinstance(entries, dict):
        return _split(list(map(list, entries.items())), lambda pairs: encode(dict(pairs)), room)
    return _split(entries, encode, room)


def _split(rows: Sequence[Any], encode: Encode, room: int) -> Iterator[tuple[msgspec.Raw, bool]]:
    """Encoded runs of `rows` that fit in `room`, each with whether it continues the row before it."""
    if not rows:
        return
    sample = rows[:: len(rows) // _SAMPLE or 1]
    size = len(encode(sample)) * len(rows) // len(sample)
    count = max(1, int(0.9 * len(rows) * room / size))  # a little under, so that few runs are split again
    for start in range(0, len(rows), count):
        run = rows[start : start + count]
        if len(encoded := encode(run)) <= room:
            yield msgspec.Raw(encoded), False
        elif len(run) > 1:
            yield from _split(run[: len(run) // 2], encode, room)
            yield from _split(run[len(run) // 2 :], encode, room)
        else:
            for index, piece in enumerate(_split_row(run[0], encode, room)):
                yield msgspec.Raw(piece), index > 0


def _split_row(row: Any, encode: Encode, room: int) -> Iterator[bytes]:
    """One giant basket can make a single itemset larger than a record. A mapping's entry is never split."""
    items = row.items if isinstance(row, Itemset) else row
    encoded = encode([row])
    if len(encoded) <= room or len(items) == 1 or isinstance(row, list):
        yield encoded
        return
    for half in (items[: len(items) // 2], items[len(items) // 2 :]):
        yield from _split_row(
            structs.replace(row, items=half) if isinstance(row, Itemset) else half, encode, room
        )


class _Version(Struct):
    schema: int


class _Progress(Struct, gc=False):
    """How far one source has been read."""

    final: tuple[int, float] = (0, float("-inf"))
    """The run and the end of its last final window."""
    provisional: int | None = None
    """A hash of its last provisional result."""


class ResultJoiner:
    """Turns the output topic's records back into results, each whole and each once."""

    def __init__(self) -> None:
        self._json = msgspec.json.Decoder(ResultMessage)
        self._msgpack = msgspec.msgpack.Decoder(ResultMessage)
        self._progress: dict[tuple[str, int], _Progress] = {}
        self._forgetting: dict[tuple[str, int], _Progress] = {}
        self._parts: dict[tuple[str, int], list[ResultMessage]] = {}

    def add(self, value: bytes, partition: int = 0) -> Result | None:
        """Take a record's value, in either format, and return the result that it completes, if any.

        Repeats, and provisional results that a final has superseded, give None. Pass the record's
        `partition` if the topic may have grown: a source's results are in order only within one.
        """
        message = self._decode(value)
        source = message.id.rpartition("/")[0], partition
        progress = self._progress.get(source) or self._remember(source)
        position = message.run, message.window.end
        if position <= progress.final:
            return None
        if message.parts > 1:
            if not self._join(source, message):
                return None
            value = msgspec.msgpack.encode(message) if not message.final else value
        if message.final:
            progress.final = position
        elif progress.provisional == hash(value):
            return None
        else:
            progress.provisional = hash(value)
        return Result(
            **{name: getattr(message, name) for name in (*_COPIED, *_LISTS)},
            **{name: entries for name in (*_ADDITIONS, "candidates") if (entries := getattr(message, name))},
        )

    def _decode(self, value: bytes) -> ResultMessage:
        is_json = value[:1] in b"{ \t\r\n"
        try:
            return self._json.decode(value) if is_json else self._msgpack.decode(value)
        except (ValueError, RecursionError) as error:
            problem = f"not a result of mhui-stream ({error})"
        try:
            schema = (msgspec.json if is_json else msgspec.msgpack).decode(value, type=_Version).schema
        except (ValueError, RecursionError):
            schema = SCHEMA
        if schema > SCHEMA:
            problem = f"a result of schema {schema}, and this version reads {SCHEMA}: upgrade mhui-stream"
        raise InputError(f"the record is {problem}")

    def _remember(self, source: tuple[str, int]) -> _Progress:
        """Two generations bound the memory when keys come and go, at no cost to those that stay."""
        if len(self._progress) >= _REMEMBERED_SOURCES:
            self._forgetting, self._progress = self._progress, {}
        progress = self._progress[source] = self._forgetting.pop(source, _Progress())
        return progress

    def _join(self, source: tuple[str, int], message: ResultMessage) -> bool:
        """Keep a part. If it is the last, give it the rows of them all and return True."""
        if message.part == 1:
            self._parts[source] = []
        parts = self._parts.get(source)
        if parts is None or message.part > len(parts) + 1 or (parts and _differ(parts[0], message)):
            self._parts.pop(source, None)  # reading began, or went on, in the middle of a result
            return False
        parts[message.part - 1 :] = [message]
        if message.part < message.parts:
            return False
        del self._parts[source]
        for name in _DIVISIBLE:
            if _ADDITIONS.get(name) is dict:
                setattr(
                    message, name, {k: v for part in parts for k, v in (getattr(part, name) or {}).items()}
                )
            elif any(getattr(part, name) is not None for part in parts):
                setattr(message, name, _join_rows(parts, name))
        return True


def _differ(first: ResultMessage, later: ResultMessage) -> bool:
    return any(getattr(first, name) != getattr(later, name) for name in ("run", "window", "final", "parts"))


def _join_rows(parts: list[ResultMessage], name: str) -> list[Any]:
    rows: list[Any] = []
    for part in parts:
        more = getattr(part, name) or []
        if not (more and rows and part.continues):
            rows += more
        elif name == "left":
            rows[-1] += more[0]
        else:
            rows[-1] = structs.replace(rows[-1], items=rows[-1].items + more[0].items)
    return rows
