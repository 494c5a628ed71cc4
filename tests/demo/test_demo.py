import json
import os
import signal
import subprocess
import sys
from itertools import islice

import psutil

from mhui_stream.cli.main import main
from mhui_stream.demo import shop
from tests.kafka.support import get


def test_bundles_enter_and_leave_and_ctrl_c_leaves_nothing_behind(tmp_path, capsys):
    command = [sys.executable, "-m", "mhui_stream", "demo", "--day=0.2", "--windows=0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}, **pipes) as demo:
        try:
            page = next(line for line in demo.stderr if line.startswith("Live page")).split()[-1]
            results = [json.loads(line) for line in islice(demo.stdout, 12)]
            assert "<html" in get(page)
            [job_file] = tmp_path.glob("*/job.toml")
            assert main(["replay", f"--job={job_file}", "--verify"]) == 0
            assert main(["explain", "Lobster", "Saffron", f"--job={job_file}", "--to=2024-01-09"]) == 0
            told = json.loads(capsys.readouterr().out)
            assert "only 1 customer" in told["verdict"]
            assert sum(each["figures"]["support"] for each in told["stores"]) == 7
            family = psutil.Process(demo.pid).children(recursive=True)
            demo.send_signal(signal.SIGINT)
            assert (demo.communicate(timeout=30)[1], demo.returncode) == ("", 0)
        finally:
            demo.kill()
    assert family and not any(member.is_running() for member in family)
    assert not list(tmp_path.iterdir())

    assert {result["window"]["transactions"] for result in results} == {7 * shop.BASKETS_A_DAY}
    listed, rising, fading = (
        {tuple(each["items"]) for result in results for each in result.get(name, ())}
        for name in ("itemsets", "rising", "fading")
    )
    habits = [set(habit.products) for habit in shop.HABITS + shop.CRAZES]
    assert all(any(habit >= set(items) for habit in habits) for items in rising | fading)
    assert listed >= {tuple(sorted(habit.products)) for habit in shop.HABITS}
    assert ("Cough syrup", "Honey") in rising & fading
    assert tuple(shop.RESTAURANT_ORDER) not in listed
    assert all(each["customers"] >= 3 for result in results for each in result["itemsets"])
