"""From what was measured of some itemsets to what a result shows."""

import numpy as np
from numpy.typing import NDArray

from mhui_stream.job import Job
from mhui_stream.mining.bundles.chance import LEAST_CUSTOMERS
from mhui_stream.mining.bundles.index import NO_ITEM, Index
from mhui_stream.mining.bundles.weighing import Measured
from mhui_stream.mining.interface import Ranking
from mhui_stream.mining.ordering import Candidates
from mhui_stream.mining.ranking import describe
from mhui_stream.mining.structured import Elements
from mhui_stream.model import Figures

_TINY = 1e-300
"""Chance gives no support only to an itemset that has none, whose lift is then 0."""


def describe_bundles(
    job: Job, index: Index, measured: Measured, has_customers: bool, more: Figures
) -> Ranking:
    """Under a measure that is an average, every amount is divided by the itemset's length."""
    itemsets, measures, split, holding_rest = measured
    is_item, support, scale = itemsets != NO_ITEM, measures["support"], 10**job.input.decimals
    lengths, starts = is_item.sum(axis=1), np.zeros(len(itemsets) + 1, np.int64)
    lengths.cumsum(out=starts[1:])
    found = Candidates(starts, index.codes[itemsets[is_item]], measures["utility"].copy(), support.copy())
    average, excess = job.mine.measure != "utility", measures["excess"]
    if average:
        excess, split = excess / lengths, (split / lengths[:, None]).round()
    ranking = describe(found, measures, average)
    figures = {
        **ranking.figures,
        "customers": measures["customers"] * has_customers,
        "excess": excess.round() / scale + 0.0,  # the sum turns -0.0 into 0.0
        "lift": (support / measures["expected"].clip(_TINY)).round(4),
        "confidence": (support[:, None] / holding_rest.clip(1))[is_item].round(4),
        "split": split[is_item] / scale,
        **more,
    }
    return ranking._replace(figures=figures)


def reasons(measures: Elements) -> NDArray[np.str_]:
    """Why each of some itemsets is not linked. Customers are too few if one for each basket would do."""
    customers = measures["customers"]
    would_pass = measures["evidence"] * measures["support"] >= measures["needed"] * customers
    return np.where((customers < LEAST_CUSTOMERS) | would_pass, "few_customers", "chance")
