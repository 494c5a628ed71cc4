"""The rules of a transaction, applied to many MessagePack records at once."""

import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from types import MappingProxyType
from typing import Any, TypeVar

import numpy as np

from mhui_stream.arrays import Bools, Codes, Ints, Words
from mhui_stream.batch import NO_TIME
from mhui_stream.digests import digests_of, short_digests_of
from mhui_stream.job import Job
from mhui_stream.reading import filters, rules
from mhui_stream.reading.doubts import currency_doubt
from mhui_stream.reading.drafts import NUMBERS, Headings, Lines
from mhui_stream.reading.messages import columns, scanner
from mhui_stream.reading.messages.debezium import Changes
from mhui_stream.reading.messages.distinct import Distinct, distinct_names, unpack
from mhui_stream.reading.messages.iso_times import readable_times
from mhui_stream.reading.messages.lookup import ABSENT, RANK
from mhui_stream.reading.messages.transcoding import Packed
from mhui_stream.reading.messages.wanted import LATER_DISCOUNTS, SIDE_LIST, UNSTATED_QUANTITY, wanted_fields
from mhui_stream.reading.names import A_QUANTITY, A_WORD, KINDS
from mhui_stream.reading.numbers import EXACT, AmountReader, Numbers, currency_of
from mhui_stream.reading.rules import SIDE_BY_SIDE, Fault, Faults
from mhui_stream.reading.spans import merge_alike
from mhui_stream.reading.spellings import is_tidy, respelled, with_items_respelled
from mhui_stream.reading.times import UNREAD, TimeReader

Value = TypeVar("Value")

_NUMBERS = (*NUMBERS, "rebate")


class MessageReader:
    """Reads records by one job's fields.

    On a topic, what a record becomes depends on that record alone. In a file, as in a table, the other
    records may settle how a date or an amount is spelled.
    """

    def __init__(self, job: Job, on_topic: bool) -> None:
        self.job, self.on_topic = job, on_topic
        self.wanted = {each.field: each for each in wanted_fields(job, on_topic)}
        self.scanner = scanner.Scanner(list(self.wanted.values()))
        self.times = TimeReader(job, job.input.fields.time or "time")
        self.amounts = AmountReader(job.input.decimal_mark)

    def read(self, records: Packed, faults: Faults) -> "Messages":
        """Records that break a rule are added to `faults`."""
        return Messages(self, records, faults, None)

    def read_changes(self, changes: Changes, faults: Faults) -> "Messages":
        """As `read`, for the rows of Debezium's events."""
        messages = Messages(self, changes.packed, faults, changes.removed)
        if not self.job.input.fields.line:
            messages.headings = messages.headings._replace(line_ids=short_digests_of(changes.lines))
        return messages


class Messages:
    """Some records as transactions, one for each. That of a faulty or filtered record means nothing."""

    lines: Lines
    headings: Headings
    filtered: Bools | None = None
    unmatched: Mapping[str, list[str]] = MappingProxyType({})
    """As in `filters.Verdicts`."""
    currencies: set[str]
    """Those that amounts are written with."""

    def __init__(self, reader: MessageReader, records: Packed, faults: Faults, deleted: Bools | None) -> None:
        self.reader, self.records, self.count = reader, records, len(records.spans)
        self._faults, self._data = faults, records.data
        self._verdicts, self._starts, self.places = reader.scanner.scan(records.data, records.spans)
        self.currencies = set()
        self._emptied = self._filter(deleted)
        if np.count_nonzero(self._verdicts):
            for row in np.flatnonzero(self._verdicts).tolist():
                is_whole = self._verdicts[row] < scanner.NOT_A_MAP
                self._refuse(
                    row,
                    scanner.explain(self._verdicts[row], reader.job.input.fields.items or "items"),
                    of_lines=is_whole,
                )
        self.lines = self._lines()
        if self._emptied is not None:
            self.lines = self.lines.emptied(self._emptied)
        self.headings = self._headings(deleted)

    def guessed(self, field: str) -> Bools:
        """Where the field is absent, or was found under one of its usual names."""
        return self.places[field] >= RANK

    def values(self, field: str) -> tuple[list[object], Codes]:
        """The field's distinct values, with None for blank, and each record's or line's index among them."""
        if (places := self.places.get(field)) is None:
            return [None], np.zeros(self.count, np.int32)
        if filters.is_filter(field) and self.reader.wanted[field].of_line:  # it tests the first line
            places = np.where(np.diff(self._starts), np.append(places, ABSENT)[self._starts[:-1]], ABSENT)
        distinct = Distinct(self._data, np.where(columns.blanks(self._data, places), ABSENT, places))
        return distinct.values(), distinct.codes

    def _filter(self, deleted: Bools | None) -> Bools | None:
        """Set `filtered`, and return the records whose lines do not count."""
        settings = self.reader.job.input
        if not (settings.where or settings.unless):
            return deleted
        unwanted, cancelled, self.unmatched = filters.judge(
            settings, self.count, lambda name, _: self.values(name)
        )
        judged = self._verdicts < scanner.NOT_A_MAP
        if deleted is not None:
            judged &= ~deleted
        # One that may take back an order or a line stays, with no lines.
        if settings.records == "debezium":
            withdraws = judged
        elif settings.records == "lines":
            withdraws = cancelled & self._has("line") & self._has("id")
        else:
            withdraws = cancelled & self._has("id") & (settings.same_id == "replace")
        left_out = (unwanted | cancelled) & judged
        self.filtered = left_out & ~withdraws
        return left_out if deleted is None else left_out | deleted

    def _has(self, field: str) -> Bools:
        places = self.places.get(field)
        return np.zeros(self.count, np.bool_) if places is None else ~columns.blanks(self._data, places)

    def _refuse(self, row: int, fault: Fault, of_lines: bool) -> None:
        excused = self._emptied if of_lines else self.filtered
        if excused is None or not excused[row]:
            self._faults.setdefault(row, fault)

    def _refuse_lines(self, lines: Ints, fault: Fault) -> None:
        for row in np.unique(self._starts.searchsorted(lines, "right") - 1).tolist():
            self._refuse(row, fault, of_lines=True)

    def _lines(self) -> Lines:
        names, items = self._items()
        label_texts, labels = self._labels(items, len(names))
        numbers = {field: self._numbers(field) for field in _NUMBERS if field in self.places}
        self._add_up_discounts(numbers)
        self._refuse_unread_numbers(numbers)
        lines = Lines(names, self._starts, items, numbers, label_texts, labels)
        return with_items_respelled(lines, self.reader.job)

    def _refuse_unread_numbers(self, numbers: dict[str, Numbers]) -> None:
        if UNSTATED_QUANTITY in self.places:
            elsewhere = ~columns.blanks(self._data, self.places[UNSTATED_QUANTITY])
            lines = np.flatnonzero(elsewhere & (self.places.get("quantity", ABSENT) == ABSENT))
            message = "a line's quantity is not a plain number; input.fields.quantity takes the path of one"
            if stated := self.reader.job.input.fields.quantity:
                message = f'a line has a quantity, but not at input.fields.quantity = "{stated}"'
            self._refuse_lines(lines, Fault("MissingQuantity", message))
        if SIDE_LIST in self.places:
            bare = np.repeat(self._has(SIDE_LIST), np.diff(self._starts))
            for each in numbers.values():
                bare &= np.isnan(each.floats)
            self._refuse_lines(np.flatnonzero(bare), Fault("BadItems", SIDE_BY_SIDE))

    def _add_up_discounts(self, numbers: dict[str, Numbers]) -> None:
        """Add those of a list's later entries to that of its first."""
        for field in (field for field in LATER_DISCOUNTS if field in self.places):
            later = self._numbers(field)
            lines = np.flatnonzero(~np.isnan(later.floats))
            if field == LATER_DISCOUNTS[-1]:
                problem = f"a line has more than {len(LATER_DISCOUNTS)} discounts"
                self._refuse_lines(lines, Fault("BadAmount", problem))
            total = numbers.setdefault("discount", Numbers(np.full(len(later.floats), np.nan), {}))
            sums = [EXACT.add(total.exact(line) or 0, later.exact(line) or 0) for line in lines.tolist()]
            total.with_exact(lines, sums, np.arange(len(lines), dtype=np.int32))

    def _items(self) -> tuple[Sequence[str], Codes]:
        places, fields = self.places["item"], self.reader.job.input.fields
        if "label" in self.places:
            unnamed = columns.blanks(self._data, places) & ~columns.blanks(self._data, self.places["label"])
            if fields.item and not fields.label:  # a mistaken path must not pass for a blank item
                unnamed &= places != ABSENT
            places = np.where(unnamed, self.places["label"], places)
        if (named := distinct_names(self._data, places)) and named[0].lengths.all():
            return named
        distinct = Distinct(self._data, places)
        if (numbers := distinct.spelled_numbers()) is not None:
            return merge_alike(numbers, distinct.codes)
        return merge_alike(*self._read_each("item", places, None, rules.item_of, ""))

    def _labels(self, items: Codes, count: int) -> tuple[Sequence[str | None], Codes | None]:
        if "label" not in self.places:
            return [], None
        places, indexes = columns.changes(self._data, self.places["label"], items, count)
        if named := distinct_names(self._data, places):
            texts, codes = named
            return texts if is_tidy(texts) else list(map(str.strip, texts)), codes[indexes]
        distinct = Distinct(self._data, places)
        return list(map(rules.label_of, distinct.values())), distinct.codes[indexes]

    def _numbers(self, field: str) -> Numbers:
        places, amounts = self.places[field], self.reader.amounts
        floats = np.empty(len(places))
        if not columns.read_numbers(self._data, places, self.reader.job.input.decimal_mark != ",", floats):
            return Numbers(floats, {})
        marked, signs = np.flatnonzero(np.isinf(floats)), list[str | None]()
        read = amounts.reader_of(field)

        def number_of(value: object, path: str) -> Decimal | None:
            if isinstance(value, dict):
                raise Fault("BadAmount", f"{path} is an object; input.fields.{field} takes a number's path")
            signs.append(currency_of(value))
            return None if isinstance(value, str) and not value.strip() else read(value, path)

        distinct, codes = self._read_each(field, places, marked, number_of, None, amounts.learn)
        self.currencies.update(filter(None, signs))
        if len(self.currencies) > 1:
            self._refuse_two_currencies(field, marked)
        return Numbers(floats, {}).with_exact(marked, distinct, codes)

    def _refuse_two_currencies(self, field: str, marked: Ints) -> None:
        signs, codes = self._read_each(
            field, self.places[field], marked, lambda text, _: currency_of(text), None
        )
        firsts: dict[int, str] = {}
        for row, code in zip((self._starts.searchsorted(marked, "right") - 1).tolist(), codes, strict=True):
            if (sign := signs[code]) and firsts.setdefault(row, sign) != sign:
                self._refuse(
                    row, Fault("BadAmount", str(currency_doubt({firsts[row], sign}, None))), of_lines=True
                )

    def _headings(self, deleted: Bools | None) -> Headings:
        if deleted is not None and "time" in self.places:  # a deleted row's columns may hold placeholders
            self.places["time"][deleted] = ABSENT
        key_names: Sequence[str | None]
        key_names, keys = [None], np.zeros(self.count, np.int32)
        if "key" in self.places:
            written = merge_alike(*self._read_each("key", self.places["key"], None, rules.key_of, None))
            key_names, keys = respelled(*written, self.reader.job)
        ids, customers, line_ids = (self._digests(field) for field in ("id", "customer", "line"))
        if ids is None:
            ids = np.zeros((self.count, 2), np.uint64)
        if self.reader.job.input.records != "orders":
            ids[self._kinds_for_ids()] = 0
            fault = Fault(
                "MissingId", "the line names no order; input.fields.id says where its order's id is"
            )
            for row in np.flatnonzero(ids[:, 0] == 0).tolist():
                self._refuse(row, fault, of_lines=True)
        return Headings(
            self._times(),
            ids,
            key_names,
            keys,
            None if customers is None else rules.customers_of(customers),
            None if line_ids is None else line_ids[:, 0].copy(),
        )

    def _kinds_for_ids(self) -> Ints:
        """The records in which a usual name of the id holds a word, as `"transaction": "sale"` does."""
        usual = self.reader.wanted["id"].usual if "id" in self.places else ()
        ranks = [rank for rank, name in enumerate(usual, 1) if name in KINDS]
        rows = np.flatnonzero(np.isin(self.places.get("id", ABSENT) // RANK, ranks))
        if not len(rows):
            return rows
        values, codes = self.values("id")
        is_word = np.array([isinstance(each, str) and bool(re.match(A_WORD, each)) for each in values])
        return np.compress(is_word[codes[rows]], rows)

    def _times(self) -> Ints:
        times, reader = np.empty(self.count, np.int64), self.reader.times
        if (places := self.places.get("time")) is None:
            times.fill(NO_TIME)
        elif columns.read_times(self._data, places, reader.scale, readable_times(self.reader.job), times):
            marked = np.flatnonzero(times == UNREAD)
            distinct, codes = self._read_each(
                "time", places, marked, lambda time, _: reader.read(time), NO_TIME, reader.learn
            )
            times[marked] = np.array(distinct, np.int64)[codes]
        return times

    def _digests(self, field: str) -> Words | None:
        if (places := self.places.get(field)) is None:
            return None
        digests = np.zeros((self.count, 2), np.uint64)
        if columns.read_ids(self._data, places, digests):
            marked = np.flatnonzero((digests[:, 0] == 0) & (digests[:, 1] != 0))
            distinct, codes = self._read_each(field, places, marked, _id_of, "")
            digests[marked] = digests_of(distinct)[codes]
        return digests

    def _read_each(
        self,
        field: str,
        places: Ints,
        marked: Ints | None,
        read: Callable[[Any, str], Value],
        spare: Value,
        learn: Callable[[list[str]], None] | None = None,
    ) -> tuple[list[Value], Codes]:
        """Read each distinct token among the marked ones in Python; one that is refused becomes `spare`."""
        indexes = np.arange(len(places)) if marked is None else marked
        distinct = Distinct(self._data, places[indexes])
        codes, path = distinct.codes, self.reader.wanted[field].path or field
        if learn and not self.reader.on_topic:
            learn([value for value in distinct.values() if isinstance(value, str)])
        values: list[Value] = []
        refusals = {}
        for code, token in enumerate(distinct.tokens()):
            value = None
            try:
                values.append(read(value := unpack(token, path), path))
            except Fault as fault:
                values.append(spare)
                refusals[code] = fault.with_traceback(None), self._is_surely(field, value)
        of_lines = field in ("item", *_NUMBERS, *LATER_DISCOUNTS)
        for at in np.flatnonzero(np.isin(codes, list(refusals))).tolist() if refusals else ():
            index, (refusal, is_sure) = int(indexes[at]), refusals[codes[at]]
            rank = places[index] // RANK
            if is_sure or not rank or A_QUANTITY.search(self.reader.wanted[field].usual[rank - 1]):
                row = int(self._starts.searchsorted(index, "right")) - 1 if of_lines else index
                self._refuse(row, refusal, of_lines)
        return values, codes

    def _is_surely(self, field: str, value: object) -> bool:
        """Whether a bad value under a usual name is a fault. If not, the name meant something else."""
        if field in ("quantity", "price"):  # `"units": "kg"` is no quantity, but "1,234" is meant as one
            text = value if isinstance(value, str) else ""
            return any(map(str.isdigit, text)) and not (self.reader.on_topic and any(map(str.isalpha, text)))
        if field == "time":  # on a topic, the record's timestamp stands in
            return not self.reader.on_topic and self.reader.job.window.by_time
        return field == "item"


def _id_of(value: object, path: str) -> str:
    return value.hex() if isinstance(value, bytes) else rules.text_of(value, path, "BadId")
