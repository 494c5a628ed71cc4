"""The rules of a transaction, applied to many MessagePack records at once."""

from collections.abc import Callable
from decimal import Decimal
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np

from mhui_stream.arrays import Codes, Ints, Words
from mhui_stream.batch import NO_TIME, Batch
from mhui_stream.digests import digests_of
from mhui_stream.job import Job
from mhui_stream.reading import rules
from mhui_stream.reading.amounts import NO_NUMBERS, Lines, Numbers, decimal_of, price_lines
from mhui_stream.reading.catalog import Catalog
from mhui_stream.reading.messages import columns, scanner
from mhui_stream.reading.messages.transcoding import Packed
from mhui_stream.reading.rules import Fault, Faults
from mhui_stream.reading.spans import gather, intern
from mhui_stream.reading.times import UNREAD, TimeReader

Value = TypeVar("Value")
Column = tuple[Ints, int]

_SurelyShort = Annotated[str, msgspec.Meta(min_length=1, max_length=rules.MAX_NAME_BYTES // 4)]
_plain_names = msgspec.msgpack.Decoder(list[_SurelyShort]).decode
_plain_numbers = msgspec.msgpack.Decoder(list[int]).decode
_split = msgspec.msgpack.Decoder(list[msgspec.Raw]).decode
_decode = msgspec.msgpack.Decoder().decode
_READ = ("id", "time", "items", "item", "quantity", "price", "utility")
_EXTENSIONS = b"\xc7\xc8\xc9\xd4\xd5\xd6\xd7\xd8"


class TransactionReader:
    """Reads records by one job's field mapping. `key_path` says where their key is, if it is wanted."""

    def __init__(self, job: Job, catalog: Catalog, key_path: str | None) -> None:
        self.job, self.catalog = job, catalog
        self.paths = {field: path for field, path in job.input.fields.paths.items() if field in _READ}
        if key_path:
            self.paths["key"] = key_path
        if job.mine.measure == "weighted_support":
            self.paths.pop("price", None)
            self.paths.pop("utility", None)
        self.scanner = scanner.Scanner(self.paths)
        self.times = TimeReader(job, self.paths.get("time", "time"))

    def read(self, records: Packed, faults: Faults) -> Batch:
        """A row for every record. Those that break a rule are added to `faults`; their rows mean nothing."""
        return _Reading(self, records, faults).batch()


class _Reading:
    """One call's records, and where their fields are."""

    def __init__(self, reader: TransactionReader, records: Packed, faults: Faults) -> None:
        self._reader, self._faults, self._count = reader, faults, len(records.spans)
        self._data = records.data
        self._scan = reader.scanner.scan(*records)
        if np.count_nonzero(self._scan.verdicts):
            for row in np.flatnonzero(self._scan.verdicts).tolist():
                faults.setdefault(row, _explain(self._scan.verdicts[row], reader.paths["items"]))

    def batch(self) -> Batch:
        names, items = self._items()
        numbers = self._numbers("quantity"), self._numbers("price"), self._numbers("utility")
        lines = Lines(names, self._scan.starts, items, *numbers)
        priced = price_lines(lines, self._reader.job, self._reader.catalog)
        for line in sorted(priced.faults):
            self._faults.setdefault(self._row_of(line), priced.faults[line])
        times = self._times()
        ids, keys = self._ids(), self._keys()
        return Batch(names, priced.starts, priced.items, priced.amounts, times, times != NO_TIME, ids, *keys)

    def _column(self, field: str) -> Column | None:
        return self._reader.scanner.column(self._scan, field)

    def _row_of(self, line: int) -> int:
        return int(self._scan.starts.searchsorted(line, "right")) - 1

    def _items(self) -> tuple[list[str], Codes]:
        column = self._scan.lines, 0
        codes, tokens = self._distinct(column)
        try:
            names = _plain_names(tokens)
        except (msgspec.MsgspecError, UnicodeDecodeError):
            try:
                names = list(map(str, _plain_numbers(tokens)))
            except (msgspec.MsgspecError, UnicodeDecodeError):
                names, codes = self._read_each("item", column, None, rules.item_of, "")
        return _merged(names, codes)

    def _keys(self) -> tuple[list[str | None], Codes]:
        if (column := self._column("key")) is None:
            return [None], np.zeros(self._count, np.int32)
        return _merged(*self._read_each("key", column, None, rules.key_of, None))

    def _numbers(self, field: str) -> Numbers:
        if (column := self._column(field)) is None:
            return NO_NUMBERS
        floats = np.empty(len(self._scan.lines))
        if not columns.read_numbers(self._data, *column, floats):
            return Numbers(floats, {})
        marked = np.flatnonzero(np.isinf(floats))
        return Numbers(floats, {}).with_exact(
            marked, *self._read_each(field, column, marked, decimal_of, Decimal(0))
        )

    def _times(self) -> Ints:
        times, reader = np.empty(self._count, np.int64), self._reader.times
        if (column := self._column("time")) is None:
            times.fill(NO_TIME)
        elif columns.read_times(self._data, *column, reader.scale, times):
            marked = np.flatnonzero(times == UNREAD)
            distinct, codes = self._read_each(
                "time", column, marked, lambda time, _: reader.read(time), NO_TIME
            )
            times[marked] = np.array(distinct, np.int64)[codes]
        return times

    def _ids(self) -> Words:
        ids = np.zeros((self._count, 2), np.uint64)
        if (column := self._column("id")) is not None and columns.read_ids(self._data, *column, ids):
            marked = np.flatnonzero((ids[:, 0] == 0) & (ids[:, 1] != 0))
            distinct, codes = self._read_each("id", column, marked, _id_of, "")
            ids[marked] = digests_of(distinct)[codes]
        return ids

    def _distinct(self, column: Column) -> tuple[Codes, bytes]:
        """Each token's code, and the distinct tokens as one MessagePack list."""
        spans = columns.token_spans(self._data, *column)
        codes, firsts = intern(self._data, spans)
        return codes, b"\xdd" + len(firsts).to_bytes(4) + gather(self._data, spans, firsts, 0).tobytes()

    def _read_each(
        self, field: str, column: Column, marked: Ints | None, read: Callable[[Any, str], Value], spare: Value
    ) -> tuple[list[Value], Codes]:
        """Read each distinct token among the marked ones in Python; one that is refused becomes `spare`."""
        places, index = column
        codes, tokens = self._distinct((places if marked is None else places[marked], index))
        path, refusals = self._reader.paths[field], {}
        values: list[Value] = []
        for code, token in enumerate(_split(tokens)):
            try:
                values.append(read(_unpack(token, path), path))
            except Fault as fault:
                values.append(spare)
                refusals[code] = fault.with_traceback(None)
        if refusals:
            for at in np.flatnonzero(np.isin(codes, list(refusals))).tolist():
                place = at if marked is None else int(marked[at])
                row = self._row_of(place) if places is self._scan.lines else place
                self._faults.setdefault(row, refusals[codes[at]])
        return values, codes


def _unpack(token: msgspec.Raw, path: str) -> object:
    try:
        value = _decode(token)
    except (msgspec.MsgspecError, ValueError, OverflowError):
        if bytes(token)[0] in _EXTENSIONS:
            raise Fault("BadTime", f"{path} is a damaged MessagePack timestamp") from None
        raise Fault("BadText", f"{path} is not valid UTF-8") from None
    if type(value) is float and len(token) == 5:  # a float32 means the shortest decimal that names it
        return float(str(np.float32(value)))
    return value


def _id_of(value: object, path: str) -> str:
    return value.hex() if isinstance(value, bytes) else rules.text_of(value, path, "BadId")


def _merged(names: list[Value], codes: Codes) -> tuple[list[Value], Codes]:
    """Give one code to the tokens that spell one name, such as 7 and "7"."""
    if len(set(names)) == len(names):
        return names, codes
    known: dict[Value, int] = {}
    recoded = np.array([known.setdefault(name, len(known)) for name in names], np.int32)
    return list(known), recoded[codes]


def _explain(verdict: int, items: str) -> Fault:
    match verdict:
        case scanner.MALFORMED | scanner.TRAILING:
            flaw = (
                "is not valid MessagePack"
                if verdict == scanner.MALFORMED
                else "goes on after its first value"
            )
            return Fault(
                "Malformed", f'the message {flaw}; is input.format = "msgpack" right for this topic?'
            )
        case scanner.NOT_A_MAP:
            return Fault("NotATransaction", f"the message is not an object with {items} in it")
        case scanner.NO_ITEMS:
            return Fault("MissingItems", f"there is no {items}; input.fields.items says where the lines are")
        case scanner.NOT_A_LIST:
            return Fault("BadItems", f"{items} must be a list of lines")
        case scanner.TOO_MANY_LINES:
            return rules.too_many_lines()
        case scanner.TOO_DEEP:
            return rules.too_deep()
    return rules.too_large()
