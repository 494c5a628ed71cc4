import random

import pytest

from tests.mining.streams import check_stream, job_for, random_baskets, random_conditions


@pytest.mark.parametrize("seed", range(10))
def test_random_windows_agree_with_the_oracle(seed):
    rng = random.Random(seed)
    for _ in range(60):
        baskets = random_baskets(rng, 40, rng.randint(3, 12), rng.randint(2, 7), rng.choice([0, 0.1, 0.4]))
        moves = [(rng.randint(1, 20), 0), (10, 1), (10, 10)]
        check_stream(job_for(**random_conditions(rng)), baskets, moves)
