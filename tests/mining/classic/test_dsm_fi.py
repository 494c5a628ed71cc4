"""DSM-FI's promise: Lossy Counting's error bound, over a whole history."""

import random
from collections import Counter
from fractions import Fraction
from itertools import combinations, pairwise

import numpy as np
import pytest

from mhui_stream.mining.classic.budget import unlimited
from scripts.experiments.dsm_fi import DsmFi


@pytest.mark.parametrize("seed", range(3))
def test_no_itemset_is_missed_and_counts_are_within_the_error(seed):
    rng, share, error = random.Random(seed), Fraction(6, 100), Fraction(4, 100)
    miner, truth, undercounted = DsmFi(30, error), Counter(), 0
    for _ in range(25):
        fashion = [rng.random() ** 6 * (4 if item < 8 else 1) for item in range(30)]  # items come and go
        block = [
            list(set(rng.choices(range(30), fashion, k=rng.randint(0, 6)))) for _ in range(rng.randint(1, 40))
        ]
        miner.add(
            np.cumsum([0, *map(len, block)]), np.array([item for row in block for item in row], np.int32)
        )
        truth.update(
            part for row in block for size in range(1, 7) for part in combinations(sorted(row), size)
        )

        starts, items, supports = miner.frequent(share, unlimited())
        itemsets = [tuple(sorted(items[start:stop].tolist())) for start, stop in pairwise(starts)]
        found, seen = dict(zip(itemsets, supports.tolist(), strict=True)), miner.transactions
        assert len(found) == len(itemsets)
        assert found.keys() >= {itemset for itemset, count in truth.items() if count >= share * seen}
        for itemset, count in found.items():
            assert (share - error) * seen <= count <= truth[itemset] <= count + error * seen
            undercounted += count < truth[itemset] and len(itemset) > 1
    assert undercounted  # or nothing was ever pruned, and the bound went untried
