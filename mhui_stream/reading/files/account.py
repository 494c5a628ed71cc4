"""What holds for a whole input, whichever files it comes in: every row is accounted for, in one currency."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

import numpy as np
from msgspec import structs

from mhui_stream.arrays import Ints
from mhui_stream.batch import Batch
from mhui_stream.compiled import lean_kernel
from mhui_stream.errors import InputError
from mhui_stream.job import Job
from mhui_stream.reading import paths
from mhui_stream.reading.choices import AmbiguousInput, Choice
from mhui_stream.reading.drafts import MONEY, Lines
from mhui_stream.reading.products import Catalog
from mhui_stream.reading.rules import Faults
from mhui_stream.reading.spellings import Spellings
from mhui_stream.results.text import counted

FILTERED = "filtered by input.where or input.unless"
BAD = "bad"
TOTALS = "with totals or notes"
RETURNS = "returned"

COUNTED = "The sales have no prices, so itemsets are ranked by how many transactions hold them"
COUNTING = 'mine.measure = "weighted_support"'
CENTS = re.compile(r"cents|centamount|pence|minor|_money\b|unit_amount", re.IGNORECASE)
_MONEY_WORDS = re.compile(
    r"price|cost|amount|total|sales?$|revenue|value|money|profit|paid|spend|margin", re.I
)
_COUNT_WORDS = re.compile(r"items|units|qty|quantity|count$|(id|ID|Id)$|[cC]urrency")


@dataclass
class InputTally:
    """What became of the rows that were read."""

    rows: int = 0
    transactions: int = 0
    money: Decimal = Decimal(0)
    left_out: Counter[str] = field(default_factory=Counter)
    """How many for each reason."""
    first_bad_row: str | None = None
    """Its place and its fault, if `input.bad_rows` skipped any."""
    unmatched: str | None = None
    """The values that some path of `input.where` has, if they were not those wanted."""

    def add(self, batch: Batch, job: Job) -> None:
        self.transactions += len(batch)
        high, low = map(int, _sum_in_halves(batch.amounts))
        self.money += Decimal((high << 32) + low).scaleb(-job.input.decimals)

    def leave_out(self, reason: str, count: int) -> None:
        if count:
            self.left_out[reason] += int(count)

    def describe(self, job: Job) -> str:
        """One or two sentences, for the end of a run."""
        made = counted(self.transactions, "transaction" if job.input.records == "orders" else "line")
        worth = "" if job.mine.measure == "weighted_support" else f" worth {self.money:,.2f}"
        text = f"Read {counted(self.rows, 'row')}: {made}{worth}."
        if reasons := [f"{count:,} {why}" for why, count in self.left_out.most_common()]:
            text += f" Left out: {', '.join(reasons)}."
        if self.unmatched and not self.transactions:
            text += f" Nothing matches input.where: {self.unmatched}."
        return f"{text} The first bad row is {self.first_bad_row}" if self.first_bad_row else text


@lean_kernel
def _sum_in_halves(amounts: Ints) -> tuple[int, int]:
    """The amounts of many transactions may add up to more than 64 bits."""
    high = low = 0
    for line in range(len(amounts)):
        high += amounts[line] >> 32
        low += amounts[line] & 0xFFFFFFFF
    return high, low


def sounds_like_money(name: str) -> bool:
    return bool(_MONEY_WORDS.search(name)) and not _COUNT_WORDS.search(name.replace("_Items", "items"))


class Account:
    """One input, as it is read. If `may_count`, one that has no money at all is read without any."""

    def __init__(self, job: Job, catalog: Catalog, may_count: bool) -> None:
        self.job, self.catalog, self.tally = job, catalog, InputTally()
        self.counted_as: tuple[Job, Catalog] | None = None
        """The job and the catalog to mine by, once the input has turned out to have no money."""
        self.unsold: dict[str, list[str]] = {}
        """For a column such as a status, the values that it has on rows that seem not to be sales."""
        self.items, self.stores = Spellings("item", job), Spellings("store", job)
        stated = any(job.input.fields.given.get(field) for field in MONEY)
        has_money = stated or job.input.fields.has_discount or catalog.prices or job.input.takes_costs
        self._may_count = (
            may_count and (job.mine.measure, job.mine.algorithm) == ("utility", "auto") and not has_money
        )

    def refuse(self, faults: Faults, place: Callable[[int], str], advice: str = "") -> None:
        """Stop at the first bad row, unless the job skips them. One that is only ambiguous is not bad."""
        doubtful = [row for row, fault in faults.items() if fault.choices]
        first = min(doubtful or faults)
        problem = f"{place(first)}: {faults[first].message}"
        if doubtful:
            raise AmbiguousInput(problem, faults[first].choices)
        if self.job.input.bad_rows == "stop":
            raise InputError(f"{problem}. {advice}" if advice else problem)
        self.tally.leave_out(BAD, len(faults))
        self.tally.first_bad_row = self.tally.first_bad_row or problem

    def skip_notes(self, count: int) -> None:
        """Count rows that never reach a reader."""
        self.tally.rows += count
        self.tally.leave_out(TOTALS, count)

    def note_values(self, unmatched: Mapping[str, list[str]]) -> None:
        """Remember what a filter met in place of its value, in case it keeps nothing at all."""
        for path, values in unmatched.items():
            self.tally.unmatched = self.tally.unmatched or f"{path} has {paths.listed(values)}"

    def terms_for(
        self, lines: Lines, place: str, unread: Callable[[], Mapping[str, bool]]
    ) -> tuple[Job, Catalog]:
        """The job and the catalog by which to price `lines`. The first lines decide.

        `unread` is a `Draft`'s.
        """
        if self.tally.transactions and not self.counted_as:  # a window has been fed already
            self._may_count = False
        if not (self._may_count and len(lines.items)) or (lines.void is not None and lines.void.all()):
            return self.counted_as or (self.job, self.catalog)
        if not all(np.isnan(lines.of(field).floats).all() for field in MONEY):
            if self.counted_as:
                raise InputError(
                    f"{place} has prices, but what came before it had none; {COUNTING} reads none"
                )
            self._may_count = False
            return self.job, self.catalog
        if self.counted_as is None:
            self._refuse_unread_money(place, unread())
            self.counted_as = _counting(self.job), replace(self.catalog, weights=None)
        return self.counted_as

    def _refuse_unread_money(self, place: str, names: Mapping[str, bool]) -> None:
        by_count = Choice({"mine.measure": "weighted_support"}, "ranks by count")
        if listed := self.catalog.maybe_prices:
            choices = [Choice({"input.catalog_fields.price": name}, "if it is a unit's") for name in listed]
            problem = f"{place} has no prices, and no column of the catalog is known to hold them"
            raise AmbiguousInput(problem, [*choices, by_count])
        if names and self.job.input.fields.price is None:
            choices = money_choices([name for name, is_of_line in names.items() if is_of_line])
            problem = f"{place}: nothing is known to be a price, but {paths.listed(list(names))} may be money"
            raise AmbiguousInput(problem, [*choices, by_count])


def money_choices(names: Sequence[str]) -> list[Choice]:
    """The ways to read columns or paths that may be a line's money."""
    meanings = {"price": "if it is for one unit", "utility": "if it is for the whole line"}
    return [
        Choice(
            {f"input.fields.{field}": name} | ({"input.scale": 0.01} if CENTS.search(name) else {}), meaning
        )
        for name in names[:4]
        for field, meaning in meanings.items()
    ]


def _counting(job: Job) -> Job:
    """Every item weighs 1, whatever the catalog says that it weighs on the scales."""
    columns = structs.replace(job.input.catalog_fields, weight="")
    mine = structs.replace(job.mine, measure="weighted_support")
    return structs.replace(job, mine=mine, input=structs.replace(job.input, catalog_fields=columns))
