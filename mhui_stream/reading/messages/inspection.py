"""What only several records can show: a stated path that none has, and money with two readings.

Input that has an end is refused for these. A worker only reports them: what a record becomes must not depend
on its batch, and one odd record must not stop a running job.
"""

import functools
import logging
from typing import Any

import numpy as np

from mhui_stream.batch import Batch
from mhui_stream.job import Job
from mhui_stream.reading import doubts, filters, paths
from mhui_stream.reading.choices import AmbiguousInput, spell_setting
from mhui_stream.reading.drafts import MONEY
from mhui_stream.reading.filters import is_filter
from mhui_stream.reading.messages.lookup import ABSENT, RANK
from mhui_stream.reading.messages.reader import MessageReader, Messages
from mhui_stream.reading.messages.transcoding import as_object
from mhui_stream.reading.messages.wanted import LINE_CURRENCY
from mhui_stream.reading.names import OF_AN_ORDER, plain
from mhui_stream.reading.numbers import currency_of
from mhui_stream.reading.products import Catalog
from mhui_stream.reading.rules import Fault, Faults
from mhui_stream.reading.spellings import Spellings

_MISSING = {
    "MissingItems": "items",
    "MissingId": "id",
    "MissingTime": "time",
    "MissingItem": "item",
    "MissingPrice": "price",
    "MissingQuantity": "quantity",
    "MissingCost": "cost",
}
_LARGEST_LISTED = 2**17
"""A larger record's paths are not listed: that would take decoding it whole."""
_SAMPLED = 20
_FIRST_RECORDS = 1000
_BATCHES_APART = 50


class Inspector:
    """Follows one input's records."""

    def __init__(self, reader: MessageReader, catalog: Catalog) -> None:
        self._job, self._catalog = reader.job, catalog
        stated = {
            field: path
            for field, path in self._job.input.fields.given.items()
            if field in reader.wanted and "*" not in path
        }
        self._unseen = stated | filters.required_paths(self._job.input)
        self._sample: list[Any] = []
        self._may_repeat_totals = self._job.input.records != "orders"
        self._currencies: set[str] = set()
        self._named_currencies = {"currency": set[str](), LINE_CURRENCY: set[str]()}

    def note_paths(self, messages: Messages) -> None:
        if not self._unseen:
            return
        for field in self._unseen.keys() & messages.places.keys():
            if field != "item" or (messages.places[field] != ABSENT).any():
                del self._unseen[field]
        if self._unseen and len(self._sample) < _SAMPLED:
            kept = np.arange(messages.count)
            if messages.filtered is not None:
                kept = messages.filtered.argsort(stable=True)
            self._sample += filter(None, (message_at(messages, row) for row in kept[:_SAMPLED].tolist()))

    def unseen_path(self) -> str | None:
        """What to say of a stated path that no record has had, if there have been records."""
        if not (self._unseen and self._sample):
            return None
        field, path = next(iter(self._unseen.items()))
        stated = f"input.{field}" if is_filter(field) else spell_setting(f"input.fields.{field}", path)
        return f"{stated} is a path that no record has; {_paths_found(self._sample, field, self._job)}"

    def doubt(self, messages: Messages) -> AmbiguousInput | None:
        """The error for a file, if the money of these records or their currency is in doubt."""
        signs = self._currencies | _currency_signs(messages)
        for field in (field for field in self._named_currencies if field in messages.places):
            if doubt := self._currency_doubt(messages, field):
                return doubt
        if len(signs) > 1:
            return doubts.currency_doubt(signs, None)
        self._currencies = signs
        if doubt := self._total_doubt(messages):
            return doubt
        spelled = functools.partial(name_of, messages)
        return doubts.money_doubt(messages.lines, self._job, self._catalog, spelled)

    def _total_doubt(self, messages: Messages) -> AmbiguousInput | None:
        """A record for each line may repeat its order's total. The first orders of several lines tell."""
        lines, ids = messages.lines, messages.headings.ids[:, 0]
        if not self._may_repeat_totals or lines.numbers.keys() & set(MONEY) != {"total"}:
            return None
        ids = np.repeat(ids, np.diff(lines.starts))  # a damaged record has no line
        goes_on = (ids[1:] == ids[:-1]) & (ids[1:] != 0) & (lines.items[1:] != lines.items[:-1])
        if goes_on.any() and not np.diff(lines.of("total").floats)[goes_on].any():
            return doubts.order_total_doubt("utility", name_of(messages, "total"))
        self._may_repeat_totals = not goes_on.any()
        return None

    def _currency_doubt(self, messages: Messages, field: str) -> AmbiguousInput | None:
        lines, of_line = messages.lines, messages.reader.wanted[field].of_line
        values, codes = messages.values(field)
        left_out = lines.void if of_line else messages.filtered
        kept = np.unique(codes if left_out is None else codes[~left_out]).tolist()
        named = self._named_currencies[field] | {str(values[code]) for code in kept if values[code]}
        if not doubts.are_several(named):
            self._named_currencies[field] = named
            return None
        path = name_of(messages, field)
        if of_line:
            owners = np.repeat(np.arange(messages.count), np.diff(lines.starts))
            pairs = {
                (row, str(values[code]).upper())
                for row, code in zip(owners, codes, strict=True)
                if values[code]
            }
            if len(pairs) > len(dict(pairs)):
                problem = f"one order's lines are in several of {', '.join(sorted(named)[:8])}"
                return AmbiguousInput(f"{problem}, which cannot be added up; convert them")
            within = paths.lines_path(message_at(messages, owners[0]), self._job.input.fields.items)
            path = f"{within or self._job.input.fields.paths['items']}.0.{path}"
        is_chosen = "currency" not in messages.reader.wanted  # by the job's filter
        return None if is_chosen else doubts.currency_doubt(named, path)


class TopicInspector(Inspector):
    """If it `refuses`, it looks at every record. Otherwise it warns of the first, and later of a sample."""

    def __init__(self, reader: MessageReader, catalog: Catalog, refuses: bool) -> None:
        super().__init__(reader, catalog)
        self._refuses, self._has_warned, self._records, self._batches = refuses, False, 0, 0
        remembering = Spellings if refuses else functools.partial(Spellings, remembered=0)
        self._items, self._stores = remembering("item", self._job), remembering("store", self._job)

    def inspect(self, messages: Messages, batch: Batch) -> None:
        self.note_paths(messages)
        is_due = self._records < _FIRST_RECORDS or self._batches % _BATCHES_APART == 0
        self._records, self._batches = self._records + messages.count, self._batches + 1
        if self._refuses:
            self._check(messages, batch)
        elif is_due and not self._has_warned:
            try:
                self._check(messages, batch)
                warning = self.unseen_path() if self._records >= _FIRST_RECORDS else None
            except AmbiguousInput as doubt:
                warning = str(doubt)
            if warning:
                self._has_warned = True
                logging.getLogger(__name__).warning("Check the job: %s", warning)

    def _check(self, messages: Messages, batch: Batch) -> None:
        if doubt := self.doubt(messages):
            raise doubt
        self._items.check(batch.names, "mine.exclude" if messages.lines.numbers else None)
        if "key" in messages.places:  # a record's own key is never respelled
            self._stores.check(batch.key_names)


def _currency_signs(messages: Messages) -> set[str]:
    """Those that the amounts of the lines that count are written with."""
    lines, signs = messages.lines, set[str]()
    if lines.void is None or not messages.currencies:
        return messages.currencies
    for values, codes in map(messages.values, lines.numbers.keys() & messages.places.keys()):
        signs.update(filter(None, (currency_of(values[code]) for code in np.unique(codes[~lines.void]))))
    return signs


def add_paths(messages: Messages, faults: Faults) -> None:
    """Make each fault about something missing list what its record has."""
    for row, fault in faults.items():
        if fault.cause in _MISSING and (message := message_at(messages, row)):
            found = _paths_found([message], _MISSING[fault.cause], messages.reader.job)
            faults[row] = Fault(fault.cause, f"{fault.message}. {found[0].upper()}{found[1:]}")


def message_at(messages: Messages, row: int) -> Any:
    """The record as Python objects, or None."""
    start, stop = messages.records.spans[row].tolist()
    return as_object(messages.records, row) if stop - start < _LARGEST_LISTED else None


def _paths_found(sample: list[Any], field: str, job: Job) -> str:
    found = (paths.lines_path(message, job.input.fields.items) for message in sample)
    within = next(filter(None, found), None) if job.input.records == "orders" else None
    if within is None or field in OF_AN_ORDER or is_filter(field):
        return f"the record's paths are {paths.listed(paths.paths_of(sample, within))}"
    lists = (paths.value_at(message, within) for message in sample)
    lines = (line for each in lists if isinstance(each, list) for line in each[:_SAMPLED])
    return f"the paths of its lines are {paths.listed(paths.paths_of(lines))}"


def name_of(messages: Messages, field: str) -> str:
    """The field's name, as the first record with the best one spells it."""
    wanted, places = messages.reader.wanted[field], messages.places[field]
    index = int(places.argmin())
    if places[index] < RANK:
        return wanted.path or field
    usual = wanted.usual[places[index] // RANK - 1]
    holder = message_at(messages, messages.lines.transaction_of(index) if wanted.of_line else index)
    holders = [holder]
    if wanted.of_line:
        within = paths.lines_path(holder, messages.reader.job.input.fields.items)
        holders = paths.value_at(holder, within) if within else []
    return next((path for path in paths.paths_of(holders) if plain(path) == usual), usual)
