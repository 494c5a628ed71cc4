"""The benchmark's input files, in SPMF's format: public ones, or generated ones."""

import random
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from pathlib import Path

from mhui_stream.demo.quest import Quest
from scripts.benchmark.bench import Bench

Basket = list[tuple[int, int]]

_PUBLIC = {
    "foodmart": "foodmart.txt",
    "chess": "chess_utility.txt",
    "chess_negative": "chess_negative.txt",
    "mushroom": "mushroom_utility.txt",
    "bms": "bms_utility.txt",
    "t10": "T10I4D100K.dat",
    "retail": "retail.dat",
}


def is_available(bench: Bench, name: str) -> bool:
    """With a data folder the public sets are used, and without one the generated sets."""
    return (name in _PUBLIC) == bool(bench.options.data)


def dataset(bench: Bench, name: str, first: int = 0, stop: int | None = None) -> Path:
    """The file of a data set, or of a run of its transactions."""
    path = bench.folder / f"{name}.txt"
    if name in _PUBLIC and _PUBLIC[name].endswith(".txt"):
        path = bench.options.data / "spmf" / _PUBLIC[name]
    elif not path.exists():
        _write(path, _baskets(bench, name))
    if stop is None:
        return path
    part = bench.folder / f"{name}-{first}-{stop}.txt"
    with path.open() as lines:
        part.write_text("".join(islice(lines, first, stop)))
    return part


def _baskets(bench: Bench, name: str) -> Iterator[Basket]:
    if name in _PUBLIC:
        lines = (bench.options.data / "spmf" / _PUBLIC[name]).read_text().splitlines()
        return _priced([int(word) + 1 for word in line.split()] for line in lines)  # EFIM skips item 0
    if name == "quest":
        sales = next(Quest.named("T10I4D100K").sales(100_000))
        items = (sales.items + 1).tolist()
        return _priced(items[start:stop] for start, stop in pairwise(sales.starts.tolist()))
    return _survey(losses=name == "survey_negative")


def _priced(baskets: Iterable[list[int]]) -> Iterator[Basket]:
    """Give each item a log-normal price of 1 to 1,000, and each line a quantity of 1 to 5."""
    chance, prices = random.Random(1), dict[int, int]()
    for items in baskets:
        basket = []
        for item in items:
            drawn = min(max(round(chance.lognormvariate(4, 1)), 1), 1000)
            basket.append((item, prices.setdefault(item, drawn) * chance.randint(1, 5)))
        yield basket


def _survey(losses: bool) -> Iterator[Basket]:
    """Dense data: 4,000 answers to 30 questions, each of which has a usual answer and two others."""
    chance = random.Random(1)
    usual = [chance.uniform(0.6, 0.99) for _ in range(30)]
    prices = [chance.randint(1, 10) * (-1 if losses and chance.random() < 0.3 else 1) for _ in range(91)]
    for _ in range(4000):
        answers = (0 if chance.random() < share else chance.randint(1, 2) for share in usual)
        items = [1 + 3 * question + answer for question, answer in enumerate(answers)]
        yield [(item, prices[item] * chance.randint(1, 5)) for item in items]


def _write(path: Path, baskets: Iterable[Basket]) -> None:
    with path.open("w") as file:
        for basket in filter(None, baskets):
            items, utilities = (" ".join(map(str, column)) for column in zip(*basket, strict=True))
            print(items, sum(max(utility, 0) for _, utility in basket), utilities, sep=":", file=file)
