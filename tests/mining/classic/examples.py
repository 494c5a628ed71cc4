"""The two papers' worked examples, and a way to step a miner through a stream and look inside it."""

import numpy as np

from mhui_stream.job import build_job
from mhui_stream.mining import new_miner
from mhui_stream.mining.interface import Slides
from tests.mining.streams import Vocabulary

TWU_METHODS = ["mhui-tid", "mhui-bit", "thui", "two-phase"]
METHODS = [*TWU_METHODS, "wsfi"]

PRICES = {"a": 3, "b": 10, "c": 1, "d": 6, "e": 5}
QUANTITIES = [
    {"c": 26, "e": 1},
    {"b": 6, "d": 1},
    {"a": 12, "d": 1},
    {"b": 1, "d": 7},
    {"c": 12, "e": 2},
    {"a": 1, "b": 4, "e": 1},
    {"b": 10, "e": 1},
    {"a": 1, "b": 1, "c": 1, "d": 3, "e": 1},
    {"a": 2, "b": 1, "c": 27, "e": 2},
    {"b": 6, "c": 2},
    {"b": 3, "d": 2},
    {"b": 2, "c": 1},
]
THESIS = [{item: PRICES[item] * quantity for item, quantity in basket.items()} for basket in QUANTITIES]

WEIGHTS = {"a": 3000, "b": 6000, "c": 2000, "d": 8000, "e": 4000, "f": 2000, "g": 9000}
WSFI = [{item: WEIGHTS[item] for item in basket} for basket in ["acd", "bce", "abce", "be", "abcf", "acdg"]]


def measure_for(method):
    return {"measure": "weighted_support"} if method == "wsfi" else {}


class Stepper:
    """Codes follow the names' order, as the papers' trees do."""

    def __init__(self, baskets, decimals=0, **sections):
        self.job = build_job({"input": {"decimals": decimals}, **sections})
        self.miner = new_miner(self.job)
        self.vocabulary = Vocabulary(baskets, spare=0)
        names = sorted(self.vocabulary.codes)
        self.vocabulary.codes = {name: code for code, name in enumerate(names)}
        self.vocabulary.names = dict(enumerate(names))
        self.vocabulary.items.rank[:] = np.arange(len(names))
        self.waiting = list(baskets)

    def slide(self, entering, leaving=0):
        arriving, self.waiting = self.waiting[:entering], self.waiting[entering:]
        slides = Slides(np.array([entering]), np.array([leaving]))
        (answer,) = self.miner.slide(self.vocabulary.pack(arriving), slides, self.vocabulary.items)
        return answer

    def spell(self, codes):
        return "".join(self.vocabulary.names[code] for code in codes)

    def values(self, ranking):
        return {"".join(row.items): row.value for row in self.vocabulary.read(ranking)}
