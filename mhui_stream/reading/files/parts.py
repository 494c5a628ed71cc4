"""The last step of reading any kind of file: from what was written to a batch, and to its account."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Bools
from mhui_stream.batch import NO_TIME, Batch
from mhui_stream.reading.amounts import price
from mhui_stream.reading.drafts import Headings, Lines
from mhui_stream.reading.files.account import FILTERED, RETURNS, Account
from mhui_stream.reading.rules import Fault, Faults
from mhui_stream.reading.spellings import DoubtfulName

SKIP = 'input.bad_rows = "skip" leaves out such rows, and counts them.'
_NO_TIME = Fault(
    "MissingTime",
    "there is no time, which a time window needs; input.fields.time says where it is, "
    'and window.kind = "count" needs none',
)


class Draft(NamedTuple):
    """Some of the input's transactions, as they were written. A row is a transaction unless `by_line`."""

    name: str
    lines: Lines
    headings: Headings
    faults: Faults
    place: Callable[[int], str]
    """Says where a row is."""
    messages: Callable[[Lines, Batch], list[bytes]]
    """Writes each transaction as a message, for `produce`."""
    by_line: bool = False
    filtered: Bools | None = None
    """The transactions that are left out."""
    unread: Callable[[], Mapping[str, bool]] = dict
    """The names of what is not read and may be money, each with whether it may be a line's."""
    explain: Callable[[Faults], None] | None = None
    """Adds to the faults' messages."""
    leave_out: str = "mine.exclude"
    """The setting that would leave out a total among the lines."""


class Part(NamedTuple):
    """Some of the input's transactions, ready to be mined or sent."""

    batch: Batch
    messages: Callable[[], list[bytes]]


def assemble(draft: Draft, account: Account) -> Part:
    """Price the lines; refuse or skip the bad rows."""
    lines, headings = draft.lines, draft.headings
    job, catalog = account.terms_for(lines, draft.name, draft.unread)
    priced = price(lines, headings, job, catalog)
    dropped = np.zeros(len(headings.times), np.bool_) if draft.filtered is None else draft.filtered.copy()
    if faults := _faults(draft, priced.faults, dropped, job.window.by_time):
        rows = len(lines.items) if draft.by_line else len(dropped)
        if draft.explain:
            first = {min(faults): faults[min(faults)]}
            draft.explain(first)
            faults |= first
        # Where most rows are bad, it is a setting that is wrong.
        account.refuse(faults, draft.place, SKIP if 2 * len(faults) <= rows else "")
        bad = np.zeros(rows, np.bool_)
        bad[list(faults)] = True
        lines = lines.voided(bad) if draft.by_line else lines.emptied(bad)
        dropped |= np.logical_and.reduceat(bad, lines.starts[:-1]) if draft.by_line else bad
        priced = price(lines, headings, job, catalog)
    batch, kept = priced.batch, np.flatnonzero(~dropped)
    if len(kept) < len(batch):
        batch = batch.take(kept)
    if lines.void is not None:
        batch = batch.trimmed()
    _check_names(batch, draft, account)
    account.tally.leave_out(FILTERED, 0 if draft.filtered is None else int(draft.filtered.sum()))
    account.tally.leave_out(RETURNS, priced.returns)
    account.tally.add(batch, job)

    def messages() -> list[bytes]:
        return list(map(draft.messages(lines, priced.batch).__getitem__, kept.tolist()))

    return Part(batch, messages)


def _check_names(batch: Batch, draft: Draft, account: Account) -> None:
    lines, headings = draft.lines, draft.headings
    try:
        account.items.check(batch.names, draft.leave_out if lines.numbers or draft.by_line else None)
    except DoubtfulName as doubt:
        line = int(np.argmax(lines.items == lines.names.index(doubt.name)))
        raise doubt.at(draft.place(line if draft.by_line else lines.transaction_of(line))) from None
    try:
        account.stores.check(batch.key_names)
    except DoubtfulName as doubt:
        row = int(np.argmax(headings.keys == headings.key_names.index(doubt.name)))
        raise doubt.at(draft.place(int(lines.starts[row]) if draft.by_line else row)) from None


def _faults(draft: Draft, of_lines: Faults, dropped: Bools, needs_times: bool) -> Faults:
    """The first fault of each row that has one and counts."""
    lines, faults = draft.lines, dict(draft.faults)
    for line in sorted(of_lines):
        faults.setdefault(line if draft.by_line else lines.transaction_of(line), of_lines[line])
    untimed = (draft.headings.times == NO_TIME) & needs_times
    if untimed.any():
        rows = np.repeat(untimed, np.diff(lines.starts)) if draft.by_line else untimed
        faults = dict.fromkeys(np.flatnonzero(rows).tolist(), _NO_TIME) | faults
    return faults if draft.by_line else {row: fault for row, fault in faults.items() if not dropped[row]}
