"""One window with negative utilities, against FHN."""

from scripts.benchmark.bench import Bench
from scripts.benchmark.thresholds import compare


def run(bench: Bench) -> None:
    compare(bench, [("chess_negative", 130_000, "FHN"), ("survey_negative", 170_000, "FHN")])
