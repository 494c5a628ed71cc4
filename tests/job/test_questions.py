import pytest

from mhui_stream.job import build_job


@pytest.mark.parametrize(
    ("stated", "in_force"),
    [
        ({}, "bundles = 20, max_length = 2"),
        ({"bundles": 5, "min_length": 3}, "bundles = 5, min_length = 3, max_length = 3"),
        ({"measure": "weighted_support"}, 'bundles = 20, max_length = 2, measure = "weighted_support"'),
        ({"max_length": 1}, "top_k = 20, max_length = 1"),
        ({"min_length": 5}, "top_k = 20, min_length = 5"),
        ({"closed": True}, "top_k = 20, closed = true"),
        ({"algorithm": "thui"}, 'top_k = 20, algorithm = "thui"'),
        ({"top_k": 3}, "top_k = 3"),
        ({"min_utility": 0}, "min_utility = 0"),
    ],
)
def test_a_job_that_asks_no_question_gets_bundles_if_it_can(stated, in_force):
    assert build_job({"mine": stated}).describe_conditions() == in_force
