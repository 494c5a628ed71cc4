"""Whatever moves a batch's transactions moves every column with them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest

from mhui_stream.arrays import Ints
from mhui_stream.batch import Batch, join_batches
from mhui_stream.columns import columns_of


def full_batch(names, keys):
    """Three transactions of 2, 0 and 1 lines, with every column, and cells that differ where they can."""
    columns = {}
    for name, kind in columns_of(Batch).items():
        cells = kind.blanks(3)
        cells.T[...] = [1, 0, 2]
        columns[name] = cells
    return Batch(names=names, key_names=keys, starts=np.array([0, 2, 2, 3]), **columns)


def transactions(batch):
    def cells(name, kind, row):
        found = getattr(batch, name)
        found = found[batch.starts[row] : batch.starts[row + 1]] if kind.of_lines else found[row : row + 1]
        return [getattr(batch, kind.indexes)[code] for code in found] if kind.indexes else found.tolist()

    columns = columns_of(Batch).items()
    return [{name: cells(name, kind, row) for name, kind in columns} for row in range(len(batch))]


def test_taking_trimming_and_joining_keep_each_transaction_whole():
    one, other = full_batch("abc", "xyz"), full_batch("cda", [None, "z", "w"])
    first, _, last = transactions(one)
    assert transactions(one.take(np.array([2, 0])).trimmed()) == [last, first]
    assert transactions(join_batches([one, other])) == transactions(one) + transactions(other)


def test_a_join_fills_an_absent_column_with_blanks():
    one = replace(full_batch("abc", "xyz"), line_ids=None, labels=["Tea", "", ""])
    joined = join_batches([replace(one, quantities=None, customers=None, labels=["", "Jam", ""]), one])
    assert joined.customers.tolist() == [0, 0, 0, 1, 0, 2]
    assert np.isnan(joined.quantities).tolist() == [True] * 3 + [False] * 3
    assert (joined.line_ids, joined.labels_by_name) == (None, {"a": "Tea", "b": "Jam"})


def test_a_column_of_the_wrong_length_is_refused():
    with pytest.raises(ValueError, match="2 customers for 3 transactions"):
        replace(full_batch("abc", "xyz"), customers=np.zeros(2, np.uint64))


def test_an_array_that_is_not_declared_is_refused():
    class Sales(NamedTuple):
        starts: Ints
        tips: Ints | None

    with pytest.raises(TypeError, match=r"Sales\.tips must be declared"):
        columns_of(Sales)
