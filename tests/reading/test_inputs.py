"""Small files in the shapes of real exports, each with its right outcome in `inputs/expected.toml`."""

import json
import tomllib
from pathlib import Path

import pytest

from mhui_stream.cli.main import main

INPUTS = Path(__file__).parent / "inputs"
RUNS = tomllib.loads((INPUTS / "expected.toml").read_text())["runs"]


@pytest.mark.parametrize("run", RUNS, ids=lambda run: " ".join([run["file"], *run.get("set", ())]))
def test_an_export_is_read_rightly_or_refused(run, tmp_path, monkeypatch, capsys):
    path, out = INPUTS / run["file"], tmp_path / "out.jsonl"
    monkeypatch.chdir(path.parent)
    words = ["mine", path.name, "--out", str(out), *["--job", "job.toml"] * Path("job.toml").exists()]
    settings = ["mine.top_k=5", "mine.min_length=2", *run.get("set", ())]
    code, said = main([*words, *(f"--set={setting}" for setting in settings)]), capsys.readouterr().err
    if "refused" in run:
        assert code == 2
        assert [word for word in run["refused"] if word not in said] == [], said
        return
    assert code == 0, said
    [result] = map(json.loads, out.read_text().splitlines())
    best = [[each["items"], each["utility"], each["support"]] for each in result["itemsets"]][:1]
    found = result["window"] | {"best": best and best[0]}
    expected = {name: run[name] for name in ("transactions", "utility", "best") if name in run}
    assert {name: found[name] for name in expected} == expected
