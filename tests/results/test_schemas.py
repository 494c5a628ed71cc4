import json
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from mhui_stream.cli.main import main
from mhui_stream.job import build_job
from mhui_stream.reading.catalog import load_catalog
from mhui_stream.reading.messages import MessageDecoder
from mhui_stream.results.schemas import json_schema
from tests.kafka.support import MONDAY

ROOT = Path(__file__).parents[2]


def validator(name):
    schema = json.loads((ROOT / "topics" / f"{name}.schema.json").read_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


@pytest.mark.parametrize("name", ["transaction", "result", "job"])
def test_the_stored_schema_is_current(name):
    generated = json.loads(json.dumps(json_schema(name)))
    assert validator(name).schema == generated, "run `python scripts/update_schemas.py`"


@pytest.mark.parametrize(
    ("transaction", "valid"),
    [
        ({"items": []}, True),
        ({"id": 7, "time": MONDAY, "items": [{"item": 12, "utility": -1.5}], "other": 1}, True),
        (
            {
                "id": None,
                "time": "2024-01-01T00:00Z",
                "items": [{"item": "a", "quantity": 2, "price": "1.25"}],
            },
            True,
        ),
        ({"items": ["a", 12]}, True),
        ({}, False),
        ({"items": "a"}, False),
        ({"items": [""]}, False),
        ({"items": [{"utility": 1}]}, False),
        ({"items": [{"item": "a", "price": "free"}]}, False),
        ({"items": [{"item": "a", "price": True}]}, False),
        ({"id": [], "items": []}, False),
        ({"time": {}, "items": []}, False),
    ],
)
def test_the_transaction_schema_agrees_with_the_decoder(transaction, valid, tmp_path):
    (catalog := tmp_path / "catalog.csv").write_text("item,price\na,1\n12,1\n")
    job = build_job({"input": {"format": "json", "catalog": str(catalog)}})
    decoded = MessageDecoder(job, load_catalog(job)).decode(
        [json.dumps(transaction).encode()], None, [MONDAY]
    )
    assert validator("transaction").is_valid(transaction) == (not decoded.rejects) == valid


def test_job_files_validate_and_a_misspelt_one_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["init"]) == 0
    files = [*tmp_path.glob("*.toml"), *ROOT.glob("deploy/*/job.toml")]
    assert len(files) == 3
    for text in [*(file.read_text() for file in files), 'kafka.bootstrap.servers = "a"\ninput.topics = "b"']:
        validator("job").validate(tomllib.loads(text))
    assert not validator("job").is_valid({"mine": {"topk": 3}})
