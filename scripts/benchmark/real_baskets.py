"""Weekly windows, a day apart, over the Online Retail data. No peer finishes the plain questions."""

import json

from scripts.benchmark.bench import Bench, Table, duration

WEEKS = {"window.size": "7d", "window.slide": "1d", "window.timezone": "Europe/London"}
NOT_PRODUCTS = ["POST", "DOT", "M", "m", "C2", "D", "S", "BANK CHARGES", "AMAZONFEE", "CRUK", "B"]
ROWS = {
    "bundles": {"mine.exclude": NOT_PRODUCTS},
    "top 20, filtered": {
        "mine.top_k": 20,
        "mine.min_length": 2,
        "mine.max_length": 4,
        "mine.min_support": 10,
        "mine.min_bond": 0.2,
        "mine.exclude": NOT_PRODUCTS,
    },
    "top 20": {"mine.top_k": 20},
    "top 20 closed": {"mine.top_k": 20, "mine.closed": True},
}


def run(bench: Bench) -> None:
    if not bench.options.data:
        print("Needs --data.")
        return
    files = sorted((bench.options.data / "online-retail").glob("*.csv"))
    table = Table("row", "windows", "complete", "1 thread", "all cores")
    for row in filter(bench.wants, ROWS):
        ours = bench.mine(files, {**WEEKS, **ROWS[row]}, ".jsonl")
        complete = [json.loads(line)["complete"] for line in ours.output.read_text().splitlines()]
        table.print(row, len(complete), sum(complete), duration(ours.one_thread), duration(ours.all_cores))
