"""The Python API: the engine of the worker, on data that is already at hand."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Context, Decimal
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Protocol, Self, TypedDict, Unpack

import msgspec

from mhui_stream.batch import Batch, Reject
from mhui_stream.errors import InputError, JobError
from mhui_stream.job import Job, build_job, load_job
from mhui_stream.job.mine import Algorithm
from mhui_stream.model import Result
from mhui_stream.reading.catalog import load_catalog
from mhui_stream.reading.files import COUNTED, InputTally, Sales
from mhui_stream.reading.files.account import BAD, TOTALS
from mhui_stream.state import Journal
from mhui_stream.windows import Engine

File = str | PathLike[str]

REPEATS, REJECTED = "repeated", "rejected by the window"
_UNASKED = (REPEATS, BAD, TOTALS)
"""The reasons for leaving rows out that a caller may not expect. Rejects have their own warning."""


class InputWarning(UserWarning):
    """Some of the input was left out, it was mined by count, or it lacks an item that the job names."""


class Frame(Protocol):
    """A pandas, Polars or Arrow table with a row for each line."""

    @property
    def columns(self) -> Any: ...


Transactions = Iterable[Mapping[str, Any] | Sequence[Any]] | Frame | File
"""Transactions shaped as messages, or just their lists of items; or a table; or a file."""


class Conditions(TypedDict, total=False):
    """The keys of a job's `[mine]` section."""

    bundles: int | None
    min_utility: float | None
    min_share: float | None
    min_per_transaction: float | None
    top_k: int | None
    min_length: int | None
    max_length: int | None
    min_support: int | None
    min_bond: float | None
    closed: bool
    include: Sequence[str | int]
    exclude: Sequence[str | int]
    level: Literal["item", "category"]
    across: bool
    recent: int | str | None
    measure: Literal["utility", "average_utility", "weighted_support"]
    algorithm: Algorithm
    max_itemsets: int
    max_work: int | None


def mine(
    transactions: Transactions,
    job: Job | File | None = None,
    *,
    input: Mapping[str, Any] | None = None,
    output: Mapping[str, Any] | None = None,
    prices: Mapping[str, float | Decimal] | None = None,
    **conditions: Unpack[Conditions],
) -> Result:
    """Mine all the transactions as one window. The arguments are `Stream`'s.

    >>> best = mine([["tea", "jam"], ["tea"]], prices={"tea": 2, "jam": 3}, top_k=1).itemsets[0]
    >>> best.items, best.utility
    (('jam', 'tea'), 5.0)
    """
    whole = {"kind": "time", "size": None, "slide": None, "grace": None, "scope": None}
    stream = Stream(job, window=whole, input=input, output=output, prices=prices, **conditions)
    (result,) = [*stream.feed(transactions), *stream.finish()]
    stream._sales.check_whole()
    if unmet := stream._sales.unmet:
        warnings.warn(unmet, InputWarning, stacklevel=2)
    return result


class Stream:
    """A sliding window that is fed transactions and gives results.

    >>> stream = Stream(window={"kind": "count", "size": 2}, prices={"tea": 2, "jam": 3}, top_k=1)
    >>> [result.itemsets[0].items for result in stream.feed([["tea"], ["tea"], ["jam"]])]
    [('tea',), ('jam',)]
    """

    def __init__(
        self,
        job: Job | File | None = None,
        *,
        window: Mapping[str, Any] | None = None,
        input: Mapping[str, Any] | None = None,
        output: Mapping[str, Any] | None = None,
        prices: Mapping[str, float | Decimal] | None = None,
        on_reject: Callable[[Reject], None] | None = None,
        **conditions: Unpack[Conditions],
    ) -> None:
        """`window`, `input`, `output` and `conditions` override those sections of `job`.

        `prices` stands in for a catalog's. `on_reject` hears of each transaction that is too late for
        every window to come; by default it is a warning.
        """
        sections = {"window": window, "input": input, "output": output, "mine": conditions}
        self.job = _overridden(job, sections)
        self._catalog = load_catalog(self.job)
        if prices is not None:
            listed = {self.job.input.spelled(item): price for item, price in map(_price, prices.items())}
            self._catalog = replace(self._catalog, prices=listed)
        self._sales = Sales(self.job, self._catalog, may_count=True)
        self._engine = self._new_engine()
        self._on_reject = on_reject or _warn

    @property
    def tally(self) -> InputTally:
        """What has become of the rows that were fed so far."""
        return self._sales.tally

    def feed(self, transactions: Transactions) -> list[Result]:
        """Add transactions, and return the final results that they make due."""
        return list(self.iterate(transactions))

    def iterate(self, transactions: Transactions) -> Iterator[Result]:
        """`feed`, a result at a time, for input with more results than memory would hold."""
        fed, before = 0, self.tally.left_out.copy()
        for batch in self._batches(transactions):
            if self._sales.job is not self.job:
                self._mine_by_count()
            admission = self._engine.feed(batch)
            self.tally.leave_out(REPEATS, admission.repeats)
            self.tally.leave_out(REJECTED, len(admission.rejects))
            for reject in admission.rejects:
                self._on_reject(reject._replace(row=fed + reject.row))
            fed += len(batch)
            yield from self._engine.results()
        if any(self.tally.left_out[reason] > before[reason] for reason in _UNASKED):
            warnings.warn(self.tally.describe(self.job), InputWarning, stacklevel=3)

    def preview(self) -> list[Result]:
        """The open time windows that have changed since the last call, with `final` false."""
        return list(self._engine.previews())

    def finish(self) -> list[Result]:
        """Close every time unit that has data, and return the last results."""
        return list(self._engine.finish())

    def save(self) -> bytes:
        """The window, in the format that a worker stores."""
        return msgspec.msgpack.encode(dict(Journal(self._engine, {}).changes({})))

    def restore(self, saved: bytes) -> Self:
        """Go on from what `save` returned. The window settings must be the same; the conditions need not."""
        try:
            records = msgspec.msgpack.decode(saved, type=dict[bytes, bytes])
        except msgspec.DecodeError:
            raise InputError("these bytes are not a whole saved stream") from None
        engine = self._new_engine()
        Journal(engine, records)
        self._engine = engine
        self._sales = Sales(self.job, self._catalog)  # a window that has money cannot go on without
        return self

    def _new_engine(self) -> Engine:
        return Engine(self.job, facts=self._catalog)

    def _mine_by_count(self) -> None:
        """The first lines have come, and have no money."""
        warnings.warn(f'{COUNTED}; measure="weighted_support" asks for that', InputWarning, stacklevel=4)
        self.job, self._catalog = self._sales.job, replace(self._catalog, weights=None)
        self._engine = self._new_engine()

    def _batches(self, transactions: Transactions) -> Iterable[Batch]:
        if isinstance(transactions, str | PathLike):
            return self._sales.from_files([Path(transactions)])
        if hasattr(transactions, "columns"):
            return self._sales.from_frame(transactions)
        if isinstance(transactions, Mapping):
            raise InputError("give a list of transactions, even if there is only one")
        return [self._sales.from_objects(transactions)]


def _overridden(job: Job | File | None, sections: Mapping[str, Mapping[str, Any] | None]) -> Job:
    document = (
        {} if job is None else msgspec.to_builtins(job if isinstance(job, Job) else load_job(Path(job)))
    )
    for name, settings in sections.items():
        try:
            stated = msgspec.to_builtins(dict(settings or {}), enc_hook=_plain)
        except TypeError as error:
            raise JobError(f"{name}: {error}") from None
        document[name] = document.get(name, {}) | stated
    return build_job(document)


def _plain(value: object) -> object:
    """Let a setting be a path, or a NumPy number or array."""
    if isinstance(value, PathLike):
        return str(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a setting cannot be of type {type(value).__name__}")


def _price(entry: tuple[str, float | Decimal]) -> tuple[str, Decimal]:
    item, price = entry
    written = Decimal(str(price), Context(traps=[]))
    if not written.is_finite():
        raise InputError(f"the price of {item!r} is {price!r}, which is not a number")
    return str(item), written


def _warn(reject: Reject) -> None:
    warnings.warn(f"transaction {reject.row} was dropped: {reject.message}", InputWarning, stacklevel=4)
