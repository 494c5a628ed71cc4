"""The experiments' machinery, on a stream small enough for a test."""

import subprocess
import sys
from pathlib import Path

SCRIPT = """
import sys
from pathlib import Path
from scripts.experiments.__main__ import run
from scripts.experiments.plan import Experiment
from scripts.experiments.report import plot, table
from scripts.experiments import runs

runs.MAX_WORK = 10_000_000
setting = runs.Setting(data="T4I2D900", window=400, slide=100, percent="2", weighted=True)
points = {"short": {}, "long": {"data": "T30I25D900", "percent": "0.01"}}
small = Experiment("small", "Small", setting, "baskets", points, {"thui": {"method": "thui"}})
small = small._replace(series=small.series | {name: {"method": name} for name in ("wsfi", "dsm-fi")})
outcomes = run(small)
print(table(small, outcomes))
plot(small, outcomes, Path(sys.argv[1]))
"""


def test_a_run_is_measured_or_shown_as_cut_off(tmp_path):
    # In a process of its own, since the script limits its process to one thread.
    command = [sys.executable, "-c", SCRIPT, tmp_path / "small.png"]
    printed = subprocess.run(
        command, cwd=Path(__file__).parents[3], capture_output=True, text=True, check=True
    )
    rows = printed.stdout.splitlines()[2:]
    assert [row.endswith("cut off") for row in rows] == [False, True] * 3
    assert rows[0].split()[-1] == rows[2].split()[-1] != "0"
    assert (tmp_path / "small.png").read_bytes().startswith(b"\x89PNG")
