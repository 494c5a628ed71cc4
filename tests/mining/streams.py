"""Seeded random streams, and a check of any miner's answers against the oracle."""

import random
from itertools import pairwise

import numpy as np

from mhui_stream.job import build_job
from mhui_stream.mining import new_miner
from mhui_stream.mining.interface import Baskets, Items, Slides
from tests.oracle import CATEGORIES, Expected, mine_window


def job_for(emit="every", **mine):
    return build_job({"input": {"decimals": 0}, "mine": mine, "output": {"emit": emit}})


def random_baskets(rng, count, items=8, longest=6, losses=0.0, largest=9):
    """Baskets with many ties, repeats, zeros and, by the chance `losses`, negative totals."""
    names = [f"i{number}" for number in range(items)]
    baskets = []
    for _ in range(count):
        held = rng.sample(names, rng.randint(0, min(longest, items)))
        if baskets and rng.random() < 0.2:
            held = list(rng.choice(baskets))
        baskets.append(
            {name: rng.randint(0, largest) * (-1 if rng.random() < losses else 1) for name in held}
        )
    return baskets


def random_conditions(rng):
    """A threshold of some kind, and each filter now and then."""
    thresholds = {
        "min_utility": rng.choice([0, 1, 7.5, 20, 45]),
        "min_share": rng.choice([0.01, 0.08, 0.125, 1 / 9]),
        "min_per_transaction": rng.choice([0.28, 1, 2.5]),
        "top_k": rng.choice([1, 3, 10, 40]),
    }
    filters = {
        "min_length": rng.randint(2, 3),
        "max_length": rng.randint(3, 4) if rng.random() < 0.6 else rng.randint(1, 2),
        "min_support": rng.randint(2, 3),
        "min_bond": rng.choice([0.1, 0.25, 1 / 3, 1]),
        "closed": True,
        "across": True,
        "include": rng.sample(["i0", "i1", "i2", "absent"], 2),
        "measure": "average_utility",
    }
    mine = {key: thresholds[key] for key in rng.sample(sorted(thresholds), rng.choice([1, 1, 2]))}
    mine |= {key: value for key, value in filters.items() if rng.random() < 0.25}
    if mine.get("min_length", 1) > mine.get("max_length", 9):
        del mine["min_length"]
    return mine


class Vocabulary:
    """Gives the items codes that are scattered, and in no relation to their names."""

    def __init__(self, baskets, include=(), seed=0, spare=500):
        names = sorted({name for basket in baskets for name in basket})
        size = len(names) + spare
        self.codes = dict(zip(names, random.Random(seed).sample(range(size), len(names)), strict=True))
        self.names = {code: name for name, code in self.codes.items()}
        self.items = Items(
            np.zeros(size, np.int32), np.zeros(size, np.bool_), np.arange(size, dtype=np.int32)
        )
        kinds = {}
        for place, name in enumerate(names):
            self.items.rank[self.codes[name]] = place
            self.items.wanted[self.codes[name]] = name in include
            self.items.category[self.codes[name]] = kinds.setdefault(
                CATEGORIES.get(name, name), self.codes[name]
            )

    def pack(self, baskets):
        return Baskets(
            np.cumsum([0, *map(len, baskets)], dtype=np.int64),
            np.array([self.codes[name] for basket in baskets for name in basket], np.int32),
            np.array([total for basket in baskets for total in basket.values()], np.int64),
        )

    def read(self, ranking):
        names = [self.names[code] for code in ranking.items.tolist()]
        itemsets = [tuple(names[start:stop]) for start, stop in pairwise(ranking.starts.tolist())]
        columns = ranking.value, *(ranking.figures[name] for name in Expected._fields[2:])
        return [Expected(*row) for row in zip(itemsets, *(each.tolist() for each in columns), strict=True)]


def mine_once(baskets, seed=0, spare=500, **mine):
    """The answer for one window of all the baskets, and its itemsets."""
    vocabulary = Vocabulary(baskets, mine.get("include", ()), seed, spare)
    slides = Slides(np.array([len(baskets)]), np.array([0]))
    (answer,) = new_miner(job_for(**mine)).slide(vocabulary.pack(baskets), slides, vocabulary.items)
    return answer, vocabulary.read(answer.ranking)


def count_moves(baskets, size, slide):
    """The (entering, leaving) of a count window over so many baskets."""
    return [(size, 0)] + [(slide, slide)] * ((baskets - size) // slide)


def check_stream(job, baskets, moves, calls=(1, 2, 5, 50), seed=0):
    """Make the moves, as many in each call as a choice from `calls`, and compare each with the oracle."""
    rng, miner = random.Random(seed), new_miner(job)
    vocabulary = Vocabulary(baskets, job.conditions.include, seed)
    first = stop = 0
    before = None
    while moves:
        count = rng.choice(calls)
        now, moves = moves[:count], moves[count:]
        slides = Slides(*(np.array(column, np.int64) for column in zip(*now, strict=True)))
        arriving = vocabulary.pack(baskets[stop : stop + slides.entering.sum()])
        answers = {answer.slide: answer for answer in miner.slide(arriving, slides, vocabulary.items)}
        assert list(answers) == sorted(answers)
        for slide, (entering, leaving) in enumerate(now):
            first, stop = first + leaving, stop + entering
            expected = mine_window(baskets[first:stop], job.conditions, job.input.decimals)
            itemsets = {itemset.items for itemset in expected}
            if itemsets != before:
                assert slide in answers and not answers[slide].unchanged
                assert slide == 0 or slide - 1 in answers
            before = itemsets
            if slide not in answers:
                assert job.output.emit == "changes" and slide < len(now) - 1
                continue
            answer, totals = (
                answers[slide],
                [total for basket in baskets[first:stop] for total in basket.values()],
            )
            columns = 3 if answer.unchanged and job.output.emit == "changes" else 5
            assert [row[:columns] for row in vocabulary.read(answer.ranking)] == [
                row[:columns] for row in expected
            ]
            assert (answer.utility, answer.gross_utility) == (
                sum(totals),
                sum(max(total, 0) for total in totals),
            )
            assert answer.advice is None
    return miner
