"""Small jobs with exact answers, through the `mine` command. An expected line may leave fields out."""

import json
from pathlib import Path

import pytest

from mhui_stream.cli.main import main

CASES = sorted(path.parent for path in Path(__file__).parent.glob("*/job.toml"))


def cut_down(actual, expected):
    """`actual`, with only the fields that `expected` has."""
    if isinstance(expected, dict):
        return {name: cut_down(actual[name], value) for name, value in expected.items()}
    if isinstance(expected, list) and len(actual) == len(expected):
        return list(map(cut_down, actual, expected))
    return actual


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, capfd):
    assert main(["mine", "--job", str(case / "job.toml"), str(case / "input.jsonl")]) == 0
    results = list(map(json.loads, capfd.readouterr().out.splitlines()))
    expected = list(map(json.loads, (case / "expected.jsonl").read_text().splitlines()))
    assert cut_down(results, expected) == expected
