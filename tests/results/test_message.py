import json
import random

import msgpack
import polars as pl
import pytest

from mhui_stream.errors import InputError
from mhui_stream.model import Itemset, Mover, Partner, Unconfirmed
from mhui_stream.results import message as results
from mhui_stream.results.frames import as_columns, to_frame
from mhui_stream.results.message import LARGEST_PART, ResultJoiner, encode_result, json_line
from tests.results.samples import DAY, MONDAY, itemset, result

FORMATS = pytest.mark.parametrize("format", ["msgpack", "json"])


def join(values):
    return list(filter(None, map(ResultJoiner().add, values)))


def large(day=1, count=300, seed=0, **rest):
    rng = random.Random(seed)
    rows = [itemset(*(f"é{rng.random()}" for _ in range(rng.choice([1, 2, 30])))) for _ in range(count)]
    return result(day, itemsets=rows, left=[row.items for row in rows[::-1]], latent=rows[::2], **rest)


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(results, "LARGEST_PART", 5000)


def test_a_plain_decoder_reads_the_documented_message():
    sample = result(itemsets=[itemset("jam", "tea", previous_rank=3)], left=[("a", "b")])
    expected = {
        "schema": 1,
        "id": "shop/sales/0/1704153600000",
        "job": "shop",
        "run": 1,
        "source": {"topic": "sales", "partition": 0, "key": None},
        "window": {
            "kind": "time",
            "start": MONDAY - 6 * DAY,
            "end": MONDAY + DAY,
            "full": True,
            "transactions": 12,
            "utility": 90.0,
            "gross_utility": 100.0,
            "late": 0,
        },
        "final": True,
        "complete": True,
        "part": 1,
        "parts": 1,
        "itemsets": [
            {
                "items": ["jam", "tea"],
                "utility": 10.5,
                "support": 3,
                "bond": 0.5,
                "largest_share": 0.25,
                "previous_rank": 3,
            }
        ],
        "left": [["a", "b"]],
    }
    assert [msgpack.unpackb(value) for value in encode_result(sample, "msgpack")] == [expected]
    assert [json.loads(value) for value in encode_result(sample, "json")] == [expected]


@FORMATS
def test_optional_fields_and_columns_survive(format):
    rows = [itemset("a"), itemset("a", "b", previous_rank=1)]
    extras = {"advice": "raise it", "exact_to_length": 2, "candidates": {"pairs": 4}, "latent": []}
    values = encode_result(result(itemsets=as_columns(rows), **extras), format)
    assert join(values) == [result(itemsets=rows, **extras)]


@FORMATS
def test_a_large_result_is_split_and_nothing_is_cut(format):
    sample = large(count=10_000)
    values = encode_result(sample, format)
    assert sum(map(len, values)) > 6_000_000
    assert max(map(len, values)) + len(sample.source_id) <= LARGEST_PART
    assert join(values) == [sample]
    assert json.loads(json_line(sample))["parts"] == 1


@FORMATS
def test_an_itemset_larger_than_a_record_continues_in_the_next(format, small_parts):
    items = tuple(f"item {number}" for number in range(3000))
    sample = result(itemsets=[itemset("a"), itemset(*items), itemset(*items[1:])], left=[items, ("b",)])
    values = encode_result(sample, format)
    assert max(map(len, values)) <= 5000
    assert join(values) == [sample]


def test_repeats_and_superseded_provisionals_are_dropped():
    draft, redraft = result(2, final=False), result(2, final=False, gross=101.0)
    sent = [result(1), draft, draft, result(1), redraft, result(2), draft, result(2), result(1, key="york")]
    kept = join(encode_result(each, "json")[0] for each in sent)
    assert kept == [result(1), draft, redraft, result(2), result(1, key="york")]


def test_a_new_run_uses_ids_again():
    sent = [result(5), result(1, run=2), result(6)]
    assert join(encode_result(each, "msgpack")[0] for each in sent) == sent[:2]


def test_a_source_that_moved_to_a_new_partition_keeps_its_history():
    joiner = ResultJoiner()
    assert joiner.add(encode_result(result(9), "json")[0], partition=1)
    assert joiner.add(encode_result(result(1), "json")[0], partition=0)


def test_parts_may_be_interleaved_repeated_or_joined_midway(small_parts):
    first, second, other = large(1), large(2, seed=1), large(1, seed=2, key="york")
    a, b, c = (encode_result(each, "msgpack") for each in (first, second, other))
    assert join(a[3:] + b) == [second]
    assert join(a[:5] + a[2:] + a) == [first]
    assert join(a[:5] + c + a[5:]) == [other, first]
    assert join(a[:5] + a[6:]) == []
    assert join(a[:5] + b[5:]) == []


def test_the_joiner_forgets_only_sources_that_have_gone_quiet(monkeypatch):
    monkeypatch.setattr(results, "_REMEMBERED_SOURCES", 10)
    joiner, (steady,), (quiet,) = ResultJoiner(), *(encode_result(result(key=key), "json") for key in "ab")
    assert joiner.add(steady) and joiner.add(quiet)
    for number in range(100):
        assert joiner.add(encode_result(result(key=str(number)), "json")[0])
        assert joiner.add(steady) is None
    assert joiner.add(quiet)


@pytest.mark.parametrize("value", [b"", b"\xff\x00", b"{}", b'{"schema": 1}', b'{"x":' + b"[" * 100_000])
def test_a_foreign_record_is_an_input_error(value):
    with pytest.raises(InputError, match="not a result"):
        ResultJoiner().add(value)


def test_a_newer_schema_says_to_upgrade():
    with pytest.raises(InputError, match=r"schema 2.*upgrade"):
        ResultJoiner().add(msgpack.packb({"schema": 2, "shape": "new"}))


def test_a_frame_has_a_row_for_each_itemset():
    two = [itemset("a", "b", utility=7), itemset("c", utility=2.5, previous_rank=1)]
    frame = to_frame([result(1), result(2, itemsets=[]), result(3, itemsets=as_columns(two))], {"a": "Apple"})
    assert frame.select("rank", "items", "labels", "utility", "previous_rank").rows() == [
        (1, ["jam", "tea"], ["jam", "tea"], 10.5, None),
        (1, ["a", "b"], ["Apple", "b"], 7.0, None),
        (2, ["c"], ["c"], 2.5, 1),
    ]
    assert frame["end"].dt.day().to_list() == [2, 4, 4]


def test_an_empty_frame_has_the_same_columns():
    assert result(itemsets=[]).to_frame().schema == result().to_frame().schema
    assert to_frame([]).schema["items"] == pl.List(pl.String)


def bundles(count):
    names = [f"item {number}" for number in range(count)]
    figures = {"utility": 9.5, "support": 4, "bond": 0.5, "largest_share": 0.25, "previous_rank": None}
    figures |= {"excess": 5.25, "lift": 3.5, "confidence": (0.5, 0.8), "split": (4.5, 5.0)}
    return result(
        itemsets=[Itemset((name, "tea"), **figures) for name in names],
        unconfirmed=[Unconfirmed(("a", "b"), **figures, customers=2, reason="few_customers")],
        rising=[Mover((name, "tea"), **figures, recent=3, due=1.25) for name in names],
        partners={name: [Partner("tea", 0.5), Partner("jam", 0.25)] for name in names},
        labels={name: name.upper() for name in names},
    )


@FORMATS
@pytest.mark.parametrize("count", [1, 300])
def test_bundles_survive_whole_and_in_parts(format, count, small_parts):
    values = encode_result(bundles(count), format)
    assert max(map(len, values)) <= 5000
    assert join(values) == [bundles(count)]


def test_a_bundle_with_no_customers_says_null():
    assert json.loads(json_line(bundles(1)))["itemsets"][0]["customers"] is None


def test_every_part_has_the_fields_of_the_first_release_and_its_itemsets_add_up(small_parts):
    parts = [json.loads(value) for value in encode_result(bundles(300), "json")]
    assert all(part["schema"] == 1 and part["left"] == [] and "continues" not in part for part in parts)
    assert [row["items"][0] for part in parts for row in part["itemsets"]] == list(bundles(300).labels)


def test_a_frame_has_the_figures_and_labels_of_bundles():
    frame = to_frame([bundles(1), result()])
    assert frame.select("labels", "customers", "lift", "confidence").rows() == [
        (["ITEM 0", "tea"], None, 3.5, [0.5, 0.8]),
        (["jam", "tea"], None, None, None),
    ]
    assert frame.drop("labels").schema == result().to_frame().schema


def test_an_offer_ranks_what_the_basket_lacks_by_its_best_confidence():
    partners = {
        "1": [Partner("tea", 0.9), Partner("jam", 0.2), Partner("pot", 0.1)],
        "tea": [Partner("jam", 0.6), Partner("cup", 0.6), Partner("1", 0.5)],
    }
    sample = result(partners=partners)
    assert sample.offer([1, "tea", "unknown"]) == [
        Partner("cup", 0.6),
        Partner("jam", 0.6),
        Partner("pot", 0.1),
    ]
    assert sample.offer("tea", 1) == [Partner("cup", 0.6)]
