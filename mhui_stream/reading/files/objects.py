"""Transactions that are shaped like messages: JSON Lines, a JSON list, and Python objects."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from mhui_stream.batch import Batch
from mhui_stream.errors import InputError
from mhui_stream.job import Job
from mhui_stream.reading.catalog import Catalog
from mhui_stream.reading.files.opening import Block, InputFile, decoded
from mhui_stream.reading.files.parts import Part, missing_time, record_keys
from mhui_stream.reading.messages.encoder import Record
from mhui_stream.reading.messages.reader import TransactionReader
from mhui_stream.reading.messages.transcoding import Packed, from_json, from_objects, parse_json, repack_json
from mhui_stream.reading.rules import Fault, Faults

_JSON_LIST = re.compile(rb"\s*\[\s*([{\[]|\]\s*$)")
_latest: list[TransactionReader] = []


def batch_from_objects(
    transactions: Iterable[Mapping[str, Any] | Iterable[Any]], job: Job, catalog: Catalog, first: int = 0
) -> Batch:
    """Each object is a transaction, or else its list of items. Errors count them from `first`."""
    reader = _reader(job, catalog)
    items = reader.paths["items"]
    faults: Faults = {}
    shaped = (one if isinstance(one, dict | Mapping) else {items: one} for one in transactions)
    return _read(reader, from_objects(shaped, faults), faults, lambda row: f"transaction {first + row}")


def _reader(job: Job, catalog: Catalog) -> TransactionReader:
    """A reader for the job; the last is kept, since the Python API may come with one transaction a call."""
    for reader in _latest:
        if reader.job is job and reader.catalog is catalog:
            return reader
    reader = TransactionReader(job, catalog, job.input.fields.paths.get("key"))
    _latest[:] = [reader]
    return reader


def _read(reader: TransactionReader, records: Packed, faults: Faults, place: Callable[[int], str]) -> Batch:
    batch = reader.read(records, faults)
    if faults:
        raise InputError(f"{place(min(faults))}: {faults[min(faults)].message}")
    if reader.job.window.by_time and not batch.stated.all():
        raise missing_time(place(int(batch.stated.argmin())))
    return batch


class JsonTexts:
    """Some of a file's JSON values, unparsed."""

    def __init__(self, name: str, texts: list[bytes], numbers: Sequence[int], unit: str = "line") -> None:
        self.name, self.texts, self.numbers, self.unit = name, texts, numbers, unit

    def place(self, row: int) -> str:
        return f"{self.name}, {self.unit} {self.numbers[row]}"

    def parsed(self, row: int) -> Any:
        try:
            return parse_json(self.texts[row])
        except Fault as fault:
            raise InputError(f"{self.place(row)}: {fault.message}") from None


def json_texts(file: InputFile) -> Iterator[JsonTexts]:
    """A value for each line that is not blank, or each entry of one list that fills the file."""
    if _JSON_LIST.match(file.head) and not re.match(rb"[^\n]*\]\s*\n\s*\[", file.head):
        whole = decoded(Block(1, b"".join(block.text for block in file.blocks())), file.name)
        try:
            entries = list(map(bytes, msgspec.json.decode(whole, type=list[msgspec.Raw])))
        except (msgspec.MsgspecError, RecursionError) as error:
            raise InputError(f"{file.name}: {error}") from None
        yield JsonTexts(file.name, entries, range(1, len(entries) + 1), "entry")
        return
    for block in file.blocks():
        if not block.text.isascii():
            decoded(block, file.name)
        texts = block.text.rstrip().split(b"\n")
        numbers: Sequence[int] = range(block.first_line, block.first_line + len(texts))
        if not all(texts) or any(map(bytes.isspace, texts)):
            numbers = [number for number, text in zip(numbers, texts, strict=True) if text.strip()]
            texts = [texts[number - block.first_line] for number in numbers]
        if texts:
            yield JsonTexts(file.name, texts, numbers)


def is_flat(texts: JsonTexts, job: Job) -> bool:
    """Whether the values are a table's rows, with no list of lines in them."""
    first = texts.parsed(0) if texts.texts else None
    if not isinstance(first, dict) or job.input.fields.items or "items" in first:
        return False
    return not any(
        isinstance(value, list) and value and isinstance(value[0], dict) for value in first.values()
    )


def read_json(texts: JsonTexts, job: Job, catalog: Catalog) -> Part:
    reader, faults = _reader(job, catalog), Faults()
    values = texts.texts
    if values and values[0].lstrip().startswith(b"["):  # a bare list of items on each line
        opening = b"{%b:" % msgspec.json.encode(reader.paths["items"])
        values = [opening + text + b"}" if text.lstrip().startswith(b"[") else text for text in values]
    packed = from_json(values, faults)
    batch = _read(reader, packed, faults, texts.place)
    return Part(batch, functools.partial(_records, batch, values, job))


def _records(batch: Batch, texts: list[bytes], job: Job) -> list[Record]:
    values = [text.strip() for text in texts] if job.input.format == "json" else list(map(repack_json, texts))
    return list(zip(record_keys(batch), values, strict=True))
