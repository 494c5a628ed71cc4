"""Which rows make one transaction.

They are one file's rows with the same id and key. Tills use a number again, so a gap of more than six hours
between such rows starts another transaction.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from mhui_stream.arrays import Ints
from mhui_stream.batch import NO_TIME
from mhui_stream.job.values import HOUR
from mhui_stream.reading.files.ordering import NEVER, with_horizons

GAP = 6 * HOUR


def whole_transactions(pieces: Iterable[pl.DataFrame], have_times: bool) -> Iterator[pl.DataFrame]:
    """The rows again, each transaction's together, with its time and with its number as `@owner`.

    A transaction is given out once no later row can be within `GAP` of it.
    """
    filled = (rows for rows in pieces if len(rows))
    sized = ((rows, _earliest(rows), int(rows.estimated_size()) + 64 * len(rows)) for rows in filled)
    # With no times, any row may belong to any transaction, so all must be in hand at once.
    timed = with_horizons(sized) if have_times else _as_one(list(filled))
    held: list[pl.DataFrame] = []
    oldest = NEVER
    for piece, horizon in timed:
        held.append(piece)
        oldest = min(oldest, _earliest(piece))
        if horizon < NEVER and oldest + GAP >= horizon:
            continue  # a later row may belong to any transaction in hand
        rows = pl.concat(held, rechunk=True)
        owners, times = _owners(rows)
        # The last row's transaction may go on in rows that leave their time blank.
        unsettled = (times >= horizon - GAP) | (times == NO_TIME) | (owners == owners[-1])
        done = owners < (len(rows) if horizon == NEVER else owners[unsettled].min())
        held, oldest = [rows.filter(~done)], int(times[~done].min(initial=NEVER))
        if done.any():
            rows = rows.with_columns(
                pl.Series("@owner", owners), time=_least(owners, times) if have_times else times
            )
            in_order = done.all() and (owners[1:] >= owners[:-1]).all()
            yield rows if in_order else rows[np.flatnonzero(done)[np.argsort(owners[done], kind="stable")]]


def _as_one(pieces: list[pl.DataFrame]) -> Iterator[tuple[pl.DataFrame, int]]:
    if pieces:
        yield pl.concat(pieces), NEVER


def _earliest(rows: pl.DataFrame) -> int:
    """The earliest time that the rows state; `NO_TIME` if they state none."""
    times = rows["time"].to_numpy()
    stated = times[times != NO_TIME]
    return int(stated.min()) if len(stated) else NO_TIME


def _owners(rows: pl.DataFrame) -> tuple[Ints, Ints]:
    """For each row: the index of its transaction's first row, and its time or else a neighbour's."""
    index, times = np.arange(len(rows)), rows["time"].to_numpy()
    if "id" not in rows.columns:
        return index, times
    alike = [name for name in ("@file", "id", "key") if name in rows.columns]
    groups = _first_alike(rows.select(alike))
    if (untimed := times == NO_TIME).all():
        return groups, times
    if untimed.any():  # some exports give the time on an order's first row only
        stated = pl.when(pl.col("time") != NO_TIME).then("time")
        filled = stated.forward_fill().backward_fill().over(alike).fill_null(NO_TIME)
        times = rows.select(filled).to_series().to_numpy()
    if (times - _least(groups, times) <= GAP).all():
        return groups, times
    order = np.lexsort((times, groups))
    starts_anew = (np.diff(groups[order], prepend=-1) != 0) | (np.diff(times[order], prepend=0) > GAP)
    transactions = np.empty(len(rows), np.int64)
    transactions[order] = np.cumsum(starts_anew) - 1
    return _least(transactions, index), times


def _first_alike(rows: pl.DataFrame) -> Ints:
    """For each row, the index of the first that equals it. Runs of equal rows are looked up as one."""
    changes = pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))
    runs = rows.select(changes.arg_true().cast(pl.Int64)).to_series()
    firsts = (
        rows[runs]
        .with_columns(runs.alias("@row"))
        .select(pl.col("@row").min().over(rows.columns))
        .to_series()
    )
    return np.repeat(firsts.to_numpy(), np.diff(runs.to_numpy(), append=len(rows)))


def _least(groups: Ints, values: Ints) -> Ints:
    """For each row, the least value in its group. Groups have numbers below the number of rows."""
    least = np.full(len(groups), NEVER)
    np.minimum.at(least, groups, values)
    return least[groups]
