"""What the other groups leave out: the time that a new process takes, with its kernels already compiled."""

import subprocess
import sys

from scripts.benchmark.bench import Bench, Table, as_options, best_time, duration
from scripts.benchmark.real_baskets import ROWS, WEEKS


def run(bench: Bench) -> None:
    tiny, output = bench.folder / "tiny.txt", bench.folder / "startup"
    tiny.write_text("1 2:3:1 2\n")
    rows = {
        "--help": (["mine", "--help"], 0.3),
        "mine one transaction": (["mine", tiny, "--set", "mine.top_k=1", "--out", f"{output}.spmf"], None),
    }
    if bench.options.data:
        files = sorted((bench.options.data / "online-retail").glob("*.csv"))
        settings = as_options({**WEEKS, **ROWS["bundles"]})
        rows["mine Online Retail"] = (["mine", *files, *settings, "--out", f"{output}.jsonl"], 3)
    table = Table("whole process", "time", "target")
    for row in filter(bench.wants, rows):
        words, target = rows[row]
        command = [sys.executable, "-m", "mhui_stream", *map(str, words)]
        seconds = best_time(lambda command=command: subprocess.run(command, check=True, capture_output=True))
        table.print(
            row, duration(seconds), f"{target} s {'met' if seconds < target else 'missed'}" if target else ""
        )
