"""The inner values of the thesis's worked examples."""

import numpy as np
import pytest

from mhui_stream.mining.classic.budget import unlimited
from mhui_stream.mining.classic.method import gross_utilities
from mhui_stream.mining.classic.pairs import as_level
from tests.mining.classic.examples import THESIS, Stepper

TRANS_SW = ({"min_utility": 120}, [(9, 0), (1, 1)])
TIME_SW = ({"min_per_transaction": 13.3333}, [(2, 0), (3, 0), (1, 0), (5, 2)])

TABLE_3_4 = [
    {"a": "001001011", "b": "010101111", "c": "100010011", "d": "011100010", "e": "100011111"},
    {"a": "010010110", "b": "101011111", "c": "000100111", "d": "111000100", "e": "000111110"},
]
TABLE_3_4_LISTS = [
    {
        "a": [3, 6, 8, 9],
        "b": [2, 4, 6, 7, 8, 9],
        "c": [1, 5, 8, 9],
        "d": [2, 3, 4, 8],
        "e": [1, 5, 6, 7, 8, 9],
    },
    {
        "a": [2, 5, 7, 8],
        "b": [1, 3, 5, 6, 7, 8, 9],
        "c": [4, 7, 8, 9],
        "d": [1, 2, 3, 7],
        "e": [4, 5, 6, 7, 8],
    },
]
TABLE_3_8 = [
    {"a": "001001", "b": "010101", "c": "100010", "d": "011100", "e": "100011"},
    {"a": "100101100", "b": "010111111", "c": "001001110", "d": "110001001", "e": "001111100"},
]
TABLE_3_8_LISTS = [
    {"a": [3, 6], "b": [2, 4, 6], "c": [1, 5], "d": [2, 3, 4], "e": [1, 5, 6]},
    {
        "a": [1, 4, 6, 7],
        "b": [2, 4, 5, 6, 7, 8, 9],
        "c": [3, 6, 7, 8],
        "d": [1, 2, 6, 9],
        "e": [3, 4, 5, 6, 7],
    },
]
TABLE_3_6 = [("a b c d e ab ae bd be ce abe", "b be bd"), ("a b c d e ab ae bc bd be abe", "b be bd")]
TABLE_3_9 = [("a b d e bd", "bd b"), ("a b c d e ab ae bc bd be abe", "b be bd")]


def last_two_windows(method, example, look):
    threshold, moves = example
    stepper = Stepper(THESIS, mine={"algorithm": method, **threshold})
    return [look(stepper, stepper.slide(*move)) for move in moves][-2:]


def tid_lists(stepper, _):
    lists = stepper.miner.information.lists
    tids = np.split(lists.baskets + 1, lists.starts[1:-1])
    return {stepper.spell([code]): held.tolist() for code, held in zip(lists.codes, tids, strict=True)}


def bit_vectors(stepper, _):
    information, size = stepper.miner.information, len(stepper.miner.window)
    rows = zip(information.codes, information.vectors, strict=True)
    return {stepper.spell([code]): f"{int(word):0{size}b}"[::-1] for code, (word,) in rows}


def both_scans(stepper, answer):
    miner, spelled = stepper.miner, []
    for level in miner.first_scan(
        miner.moving_threshold.at(len(miner.window), answer.gross_utility), 5, unlimited()
    ):
        if not len(level):
            break
        spelled += map(stepper.spell, level)
    lengths = [min(len(itemset), 3) for itemset in spelled]
    assert answer.candidates == {
        "items": lengths.count(1),
        "pairs": lengths.count(2),
        "longer": lengths.count(3),
    }
    return " ".join(spelled), " ".join(stepper.values(answer.ranking))


def test_figure_3_2_transaction_utilities():
    baskets = Stepper(THESIS).vocabulary.pack(THESIS)
    assert gross_utilities(baskets).tolist() == [31, 66, 42, 52, 22, 48, 105, 37, 53, 62, 42, 21]


def test_tables_3_4_and_3_8_item_information():
    assert last_two_windows("mhui-tid", TRANS_SW, tid_lists) == TABLE_3_4_LISTS
    assert last_two_windows("mhui-bit", TRANS_SW, bit_vectors) == TABLE_3_4
    assert last_two_windows("mhui-tid", TIME_SW, tid_lists) == TABLE_3_8_LISTS
    assert last_two_windows("mhui-bit", TIME_SW, bit_vectors) == TABLE_3_8


@pytest.mark.parametrize("method", ["mhui-tid", "mhui-bit", "two-phase"])
def test_tables_3_6_and_3_9_first_and_second_scan(method):
    assert last_two_windows(method, TRANS_SW, both_scans) == TABLE_3_6
    assert last_two_windows(method, TIME_SW, both_scans) == TABLE_3_9


def test_a_slide_weighs_only_the_subtrees_of_the_items_that_came_or_went(monkeypatch):
    stepper = Stepper(THESIS, mine={"algorithm": "mhui-tid", "min_utility": 120})
    stepper.slide(9)
    information, regrown = stepper.miner.information, []
    pairs = information.pairs
    monkeypatch.setattr(
        information, "pairs", lambda heads, *rest: regrown.extend(heads) or pairs(heads, *rest)
    )
    stepper.slide(1, 1)
    assert stepper.spell(regrown) == "bc"


def potential_candidates(stepper):
    """Each pair's start, counted in partitions from 1, and its TWU in each partition."""
    carried, pairs = stepper.miner.carried, {}
    for pair, first, twu in zip(as_level(carried.keys), carried.partition // 3 + 1, carried.twu, strict=True):
        pairs.setdefault(stepper.spell(pair), (first, []))[1].append(twu)
    return pairs


FIGURE_3_5 = {
    "bd": (1, [66, 52, 37]),
    "ab": (2, [48, 90]),
    "ae": (2, [48, 90]),
    "be": (2, [48, 195]),
    "ac": (3, [90]),
    "bc": (3, [90]),
    "ce": (3, [90]),
}


def test_figures_3_3_to_3_5_thui_preprocessing():
    stepper = Stepper(THESIS, mine={"algorithm": "thui", "min_per_transaction": 13.3333})
    stepper.slide(3)
    assert potential_candidates(stepper) == {"ad": (1, [42]), "bd": (1, [66])}
    stepper.slide(3)
    assert potential_candidates(stepper) == {
        "bd": (1, [66, 52]),
        "ab": (2, [48]),
        "ae": (2, [48]),
        "be": (2, [48]),
    }
    stepper.slide(3)
    assert potential_candidates(stepper) == FIGURE_3_5


def test_figures_3_6_and_3_7_and_tables_3_2_and_3_3_thui_increment(monkeypatch):
    window = {"kind": "count", "size": 9, "slide": 3}
    stepper = Stepper(THESIS, window=window, mine={"algorithm": "thui", "min_utility": 120})
    candidates = "a b c d e ab ac ae bc bd be ce abc abe ace bce abce"
    assert both_scans(stepper, stepper.slide(9)) == (candidates, "b be bd")
    assert potential_candidates(stepper) == FIGURE_3_5

    pruned, search = [], stepper.miner.search
    monkeypatch.setattr(
        stepper.miner, "search", lambda *given: pruned.append(potential_candidates(stepper)) or search(*given)
    )
    answer = stepper.slide(3, 3)
    assert pruned == [FIGURE_3_5 | {"bd": (2, [52, 37])}]
    assert potential_candidates(stepper) == FIGURE_3_5 | {"bd": (2, [52, 37, 42]), "bc": (3, [90, 83])}
    assert both_scans(stepper, answer) == (candidates, "b be bc bd")  # the thesis overlooks bc, at 131
