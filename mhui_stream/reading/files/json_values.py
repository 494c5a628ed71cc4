"""A JSON file's transactions or rows, as texts that are not parsed yet."""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from mhui_stream.errors import InputError
from mhui_stream.job import Job
from mhui_stream.reading import paths
from mhui_stream.reading.files.headers import SalesNames
from mhui_stream.reading.files.opening import Block, InputFile, decoded
from mhui_stream.reading.messages.transcoding import parse_json
from mhui_stream.reading.names import OF_A_LINE, SURE_IDS, plain
from mhui_stream.reading.rules import Fault

_LIST = re.compile(rb"\s*\[\s*([{\[]|\]\s*$)")
_SPREAD_OBJECT = re.compile(rb"\s*\{[^\n]*[{\[,]\s*\n|\s*\{\s*\n")
_WRAPPERS = re.compile("data|results|records|rows|value|orders|transactions|sales|receipts|elements")
_SAMPLED = 100
_each_value = msgspec.json.Decoder(msgspec.Raw).decode_lines


class JsonTexts(NamedTuple):
    """Some of a file's JSON values."""

    name: str
    texts: list[bytes]
    numbers: Sequence[int]
    unit: str = "line"

    def place(self, row: int) -> str:
        return f"{self.name}, {self.unit} {self.numbers[row]}"

    def parsed(self, row: int) -> Any:
        try:
            return parse_json(self.texts[row])
        except Fault as fault:
            raise InputError(f"{self.place(row)}: {fault.message}") from None

    def sample(self, count: int = _SAMPLED) -> list[Any]:
        """The first values, but for those that are not valid."""
        values = []
        for text in self.texts[:count]:
            try:
                values.append(parse_json(text))
            except Fault:
                continue
        return values


def json_texts(file: InputFile, job: Job) -> Iterator[JsonTexts]:
    """A value for each line, or each entry of a list that fills the file or that an API's answer holds."""
    read = 0
    for values in _values(file):
        if len(values.texts) == 1 and (rows := _rows_of_frame(values.texts[0], job)):
            yield JsonTexts(file.name, rows, range(1, len(rows) + 1), "entry")
            continue
        if (wrapper := _wrapper(values.texts[0], job) if values.texts else None) is None:
            yield values
            continue
        try:
            pages = (functools.reduce(_field, wrapper, msgspec.Raw(text)) for text in values.texts)
            entries = list(itertools.chain.from_iterable(map(_entries, pages)))
        except (msgspec.MsgspecError, KeyError, RecursionError):
            raise InputError(
                f"{file.name}: only some of its values are objects with a list of {wrapper[-1]}"
            ) from None
        yield JsonTexts(file.name, entries, range(read + 1, read + len(entries) + 1), "entry")
        read += len(entries)


def has_rows(texts: JsonTexts, job: Job) -> bool:
    """Whether the values are a table's rows, with no list of lines in them."""
    if job.input.fields.items or job.input.records != "orders":
        return False
    for value in (sample := texts.sample()):
        if not isinstance(value, dict) or paths.lines_path(value, None):
            return False
        if any(paths.has_objects(inner) for _, inner in paths.walk(value)):
            return False
    return bool(sample)


def _values(file: InputFile) -> Iterator[JsonTexts]:
    is_list = _LIST.match(file.head) and not re.match(rb"[^\n]*\]\s*\n\s*\[", file.head)
    if is_list or _SPREAD_OBJECT.match(file.head):
        whole = decoded(Block(1, b"".join(block.text for block in file.blocks())), file.name)
        try:
            entries = _entries(whole) if is_list else list(map(bytes, _each_value(whole)))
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


def _rows_of_frame(text: bytes, job: Job) -> list[bytes]:
    """The rows of a table that pandas has saved as one object: by column, by index or split."""
    try:
        outer = msgspec.json.decode(text, type=dict[str, list[msgspec.Raw] | dict[str, msgspec.Raw]])
        names, cells = list(outer), list(outer.values())
        by_name = [each for each in cells if isinstance(each, dict)]
        rows: Iterable[Iterable[msgspec.Raw]]
        if outer.keys() - {"index"} == {"columns", "data"}:
            names = [str(msgspec.json.decode(name)) for name in outer["columns"]]
            rows = (msgspec.json.decode(row, type=list[msgspec.Raw]) for row in outer["data"])
        elif not by_name:
            rows = zip(*cells, strict=True)
        elif len(by_name) < len(cells) or any(each.keys() != by_name[0].keys() for each in by_name):
            return []
        elif all(map(str.isdecimal, names)):
            names = list(by_name[0])
            rows = ([each[name] for name in names] for each in by_name)
        else:
            rows = ([each[index] for each in by_name] for index in by_name[0])
        # One order with lists side by side has no id for each of them.
        if not (SalesNames(job).is_header(names) and "id" in SalesNames(job).candidates(names)):
            return []
        return [msgspec.json.encode(dict(zip(names, row, strict=True))) for row in rows]
    except (msgspec.MsgspecError, RecursionError, ValueError):
        return []


def _field(text: msgspec.Raw, name: str) -> msgspec.Raw:
    return msgspec.json.decode(text, type=dict[str, msgspec.Raw])[name]


def _entries(text: str | msgspec.Raw) -> list[bytes]:
    return list(map(bytes, msgspec.json.decode(text, type=list[msgspec.Raw])))


def _wrapper(text: bytes, job: Job) -> list[str] | None:
    """The path of the list of sales, if `text` is an object around them rather than one of them."""
    try:
        value = msgspec.json.decode(text)
    except (msgspec.MsgspecError, RecursionError):
        return None
    stated = job.input.fields.items
    if not isinstance(value, dict) or (stated and paths.lines_path(value, stated)):
        return None
    if own := paths.lines_path(value, None):  # `items` may be a page of orders, each with items of its own
        entry = value[own][0] if paths.has_objects(value[own]) else {}
        is_a_line = any(plain(key) in OF_A_LINE["item"] for key in entry)
        return [own] if paths.lines_path(entry, stated) and not is_a_line else None
    # One with an id is an order, whose shipments and refunds have lines too.
    if any(plain(key) in (*SURE_IDS, "id") for key in value):
        return None
    for name, inner in value.items():
        if paths.has_objects(inner) and (_WRAPPERS.fullmatch(name) or paths.lines_path(inner[0], stated)):
            return [name]
    for path, inner in paths.walk(value):
        if re.fullmatch(r"data\.(orders|\w+\.(edges|nodes))", path) and paths.has_objects(inner):  # GraphQL
            return path.split(".")
    return None
