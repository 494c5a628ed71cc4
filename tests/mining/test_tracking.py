import random

import pytest

from mhui_stream.mining import auto
from tests.mining.streams import check_stream, count_moves, job_for, random_baskets, random_conditions


@pytest.mark.parametrize("seed", range(8))
def test_small_slides_agree_with_the_oracle(seed, monkeypatch):
    monkeypatch.setattr(auto, "_FEW_SLIDES", 1)
    rng = random.Random(seed)
    for _ in range(12):
        baskets = random_baskets(rng, 120, rng.randint(4, 14), 4, rng.choice([0, 0.05, 0.3]))
        job = job_for(rng.choice(["every", "changes"]), **random_conditions(rng))
        check_stream(
            job, baskets, count_moves(120, rng.choice([8, 40]), 1), rng.choice([(1,), (1, 2, 5, 50)])
        )
