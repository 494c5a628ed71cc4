"""Transactions that are shaped like messages: JSON values, and Python objects."""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import msgspec
from msgspec import structs

from mhui_stream.errors import InputError
from mhui_stream.reading import paths
from mhui_stream.reading.files.account import Account, sounds_like_money
from mhui_stream.reading.files.json_values import JsonTexts
from mhui_stream.reading.files.parts import Draft, Part, assemble
from mhui_stream.reading.messages.debezium import ChangeEvents
from mhui_stream.reading.messages.inspection import Inspector, add_paths, message_at
from mhui_stream.reading.messages.reader import MessageReader, Messages
from mhui_stream.reading.messages.transcoding import from_json, from_objects, repack_json
from mhui_stream.reading.names import OF_A_LINE, OF_AN_ORDER, plain
from mhui_stream.reading.rules import Faults

_KNOWN = {name for names in (*OF_A_LINE.values(), *OF_AN_ORDER.values()) for name in names}
_PADDING = ("None", "nan", "<NA>", "NaT")


class ObjectReader:
    """Reads those of one input. A bare list stands for a transaction with those items."""

    def __init__(self, account: Account) -> None:
        self._account = account
        self._reader = MessageReader(account.job, on_topic=False)
        self._inspector = Inspector(self._reader, account.catalog)
        self._items = account.job.input.fields.paths["items"]
        self._changes, self._has_noted = None, False
        if account.job.input.records == "debezium":
            as_json = structs.replace(account.job.input, format="json")
            self._changes = ChangeEvents(structs.replace(account.job, input=as_json))

    def read_objects(self, transactions: Iterable[Mapping[str, Any] | Iterable[Any]]) -> Part:
        given, faults = list(transactions), Faults()
        if self._changes:
            return self.read_json(
                JsonTexts("the list", list(map(msgspec.json.encode, given)), range(len(given)), "event")
            )
        shaped = [one if isinstance(one, dict | Mapping) else {self._items: one} for one in given]
        messages = self._reader.read(from_objects(shaped, faults), faults)
        if padded := [row for row in faults if shaped[row] is not given[row] and _is_padded(given[row])]:
            for row in padded:
                shaped[row] = {self._items: [item for item in given[row] if not _is_padding(item)]}
            faults = {}
            messages = self._reader.read(from_objects(shaped, faults), faults)
        return self._part("the list", messages, faults, lambda row: f"transaction {row}", list)

    def read_json(self, texts: JsonTexts) -> Part:
        values, faults = texts.texts, Faults()
        if values and values[0].lstrip().startswith(b"["):
            opening = b"{%b:" % msgspec.json.encode(self._items)
            values = [opening + text + b"}" if text.lstrip().startswith(b"[") else text for text in values]

        def written() -> list[bytes]:
            rewrite = bytes.strip if self._account.job.input.format == "json" else repack_json
            return [b"" if row in faults else rewrite(text) for row, text in enumerate(values)]

        if self._changes:
            messages = self._reader.read_changes(self._changes(values, [None] * len(values), faults), faults)
        else:
            messages = self._reader.read(from_json(values, faults), faults)
        return self._part(texts.name, messages, faults, texts.place, written)

    def check_paths(self) -> None:
        """Refuse a stated path that none of the transactions so far has had."""
        if problem := self._inspector.unseen_path():
            raise InputError(problem)

    def _part(
        self,
        name: str,
        messages: Messages,
        faults: Faults,
        place: Callable[[int], str],
        written: Callable[[], list[bytes]],
    ) -> Part:
        self._inspector.note_paths(messages)
        self._account.note_values(messages.unmatched)
        if doubt := self._inspector.doubt(messages):
            raise doubt.at(name)
        if not faults:
            self._note_no_quantity(name, messages)
        draft = Draft(
            name,
            messages.lines,
            messages.headings,
            faults,
            place,
            lambda *_: written(),
            filtered=messages.filtered,
            unread=lambda: self._maybe_money(messages),
            explain=lambda some: add_paths(messages, some),
        )
        part = assemble(draft, self._account)
        self._account.tally.rows += messages.count
        return part

    def _maybe_money(self, messages: Messages) -> dict[str, bool]:
        return dict.fromkeys(filter(sounds_like_money, self._line_paths(messages)), True)

    def _note_no_quantity(self, name: str, messages: Messages) -> None:
        """Say once that lines have prices and no quantities, if something else on them might be one."""
        if self._has_noted or "price" not in messages.places or not len(messages.lines.items):
            return
        self._has_noted = True
        if "quantity" not in messages.places and self._account.job.input.fields.quantity is None:
            numbers = [path for path, value in self._line_paths(messages).items() if type(value) is int]
            if unread := [
                path for path in numbers if plain(path) not in _KNOWN and not plain(path).endswith("id")
            ]:
                problem = "%s: each line counts as one unit, unless input.fields.quantity names one of %s"
                logging.getLogger(__name__).warning(problem, name, paths.listed(unread))

    def _line_paths(self, messages: Messages) -> dict[str, Any]:
        """What the first transaction's lines have."""
        settings = self._account.job.input
        message = message_at(messages, messages.lines.transaction_of(0))
        within = paths.lines_path(message, settings.fields.items)
        lines = paths.value_at(message, within) if within and settings.records == "orders" else [message]
        return {
            path: value for line in lines for path, value in paths.walk(line) if not isinstance(value, dict)
        }


def _is_padding(item: object) -> bool:
    """What fills the short rows when a table of baskets is made into lists."""
    return item == "" if isinstance(item, str) else str(item) in _PADDING


def _is_padded(items: object) -> bool:
    return (
        isinstance(items, Collection) and not isinstance(items, str | bytes) and any(map(_is_padding, items))
    )
