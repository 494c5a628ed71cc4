"""SPMF, basket and JSON files, and sending any file as messages."""

import gzip
import json
import random

import msgpack
import pytest

from mhui_stream.errors import InputError
from mhui_stream.reading.catalog import Catalog
from mhui_stream.reading.files import Sales, opening, ordering
from tests.reading.support import PACKERS, WEEKLY, WEIGHTED, baskets, decode, job_with, read, transactions


def saved(folder, name, text):
    (folder / name).write_text(text, newline="")
    return folder / name


def test_spmf_with_names_comments_decimals_and_times(tmp_path):
    text = (
        "@CONVERTED_FROM_TEXT\r\n@ITEM=1=Green tea\r\n# a: comment\r\n\r\n"
        "2 1  2 :9: 1.5 -2 1e-4:1700000005\r\n% another\r\n30:1:0.00005000000000000001:2023-11-14 22:13:20"
    )
    found = transactions(*read(saved(tmp_path, "sales.txt", text), job_with(WEEKLY, time_unit="s")))
    assert [(basket, time) for basket, time, *_ in found] == [
        ([("30", 1)], 1_700_000_000_000),
        ([("2", 15_000), ("Green tea", -20_000), ("2", 1)], 1_700_000_005_000),
    ]


def test_spmf_with_many_names_in_many_blocks(tmp_path, monkeypatch):
    rng = random.Random(1)
    rows = [
        [
            (str(rng.randrange(10 ** rng.randint(1, 12))), rng.randint(-9, 10 ** rng.randint(0, 10)))
            for _ in range(5)
        ]
        for _ in range(4000)
    ]
    text = "".join(f"{' '.join(i for i, _ in row)}:0:{' '.join(str(u) for _, u in row)}\n" for row in rows)
    path = saved(tmp_path, "many.txt", text)
    assert baskets(*read(path, job_with(decimals=0))) == rows
    monkeypatch.setattr(opening, "BLOCK_BYTES", 9999)
    assert baskets(*read(path, job_with(decimals=0))) == rows
    with pytest.raises(InputError, match="line 4001: "):
        read(saved(tmp_path, "many.txt", text + "1 2:3:4"))


@pytest.mark.parametrize(
    ("name", "text", "first"),
    [
        ("a.dat", "1 2 3 \n\n2\n2 3\n", "1"),
        ("a.txt", "tea\t2\t3\n2\n2\t3", "tea"),
        ("a.txt", "tea 2 3\n2\n2 3", "tea"),
        ("a.csv", '"tea, green", 2,3\n2,,\n2,3,\n', "tea, green"),
        ("a.jsonl", '["tea", 2, 3]\n[2]\n[2, 3]\n', "tea"),
        ("a.json", '[["tea", 2, 3],\n [2], [2, 3]]', "tea"),
        ("a.json", '[\n {"items": ["tea", 2, 3]},\n {"items": [2]}, {"items": [2, 3]}\n]', "tea"),
    ],
)
def test_bare_baskets(name, text, first, tmp_path):
    found = baskets(*read(saved(tmp_path, name, text), job_with(mine=WEIGHTED)))
    assert [[item for item, _ in basket] for basket in found] == [[first, "2", "3"], ["2"], ["2", "3"]]


@pytest.mark.parametrize(
    ("text", "window", "message"),
    [
        ("1 2:3:1 2\n1 2:3:1 2 3\n", {}, "line 2: .*one utility for each item"),
        ("1 2:3:1 2\n1 2:3\n", {}, "line 2: .*items:total:utilities"),
        ("1 2:3:1 2\n\n1 2:3:1 two\n", {}, "line 3: a utility is 'two'"),
        ("# items only\n1 2\n", {}, "line 2: .*weighted_support"),
        ("1:1:1\n", WEEKLY, "line 1: there is no time"),
        ("1 " * 10_001 + ":0:" + "1 " * 10_001, {}, "line 1: .*10,000 lines"),
        ("1:1:1\n" + "2" * 401 + ":1:1", {}, "line 2: .*400 bytes"),
        ('{"items": []}\n\n{"items": [}\n', {}, "line 3: .*not valid JSON"),
        ('{"time": "2024-01-01", "items": []}\n{"items": []}\n', WEEKLY, "line 2: there is no time"),
        ('{"cart": [{"item": "a"}]}\n', {}, "line 1: .*input.fields.items .*'cart'"),
    ],
)
def test_a_bad_line_is_named(text, window, message, tmp_path):
    with pytest.raises(InputError, match=rf"sales\.txt, {message}"):
        read(saved(tmp_path, "sales.txt", text), job_with(window))


def test_an_endless_line_is_refused_before_it_is_all_read(tmp_path):
    (tmp_path / "endless.gz").write_bytes(gzip.compress(b"1" * 2**24) * 1000)
    with pytest.raises(InputError, match="line 1: a line is over 64 MiB"):
        read(tmp_path / "endless.gz")


def test_what_is_not_there(tmp_path):
    for path, message in ((tmp_path / "none.csv", "no such file"), (tmp_path, "the folder has no file")):
        with pytest.raises(InputError, match=message):
            read(path)
    assert read(saved(tmp_path, "empty.csv", "")) == read(saved(tmp_path, "bare.csv", "id,item,price")) == []


@pytest.mark.parametrize("held", [0, 2**20])
def test_files_are_one_input_sorted_stably(held, tmp_path, monkeypatch):
    monkeypatch.setattr(ordering, "HELD_BYTES", held)
    rng = random.Random(2)
    sales = [(10**12 + rng.randrange(4) + n // 25 % 3, str(n)) for n in range(100)]
    lines = [json.dumps({"time": time, "key": item[-1], "items": [item]}) for time, item in sales]
    paths = [saved(tmp_path, f"{n}.jsonl", "\n".join(lines[n : n + 25])) for n in range(0, 100, 25)]
    job, expected = job_with(WEEKLY, WEIGHTED), sorted(sales, key=lambda sale: sale[0])
    found = transactions(*read(paths, job))
    assert [(time, basket[0][0], key) for basket, time, _, key in found] == [
        (*sale, sale[1][-1]) for sale in expected
    ]
    sent = [
        msgpack.unpackb(value) for records in Sales(job, Catalog()).as_records(paths) for _, value in records
    ]
    assert [(message["time"], message["items"][0]) for message in sent] == expected


SALES = (
    "No.,When,Shop,Code,Qty,Unit.Price\n"
    "2,1971-03-02T10:00,N,007,-3,0.1\n"
    "1,2024-03-01T09:00,,b,1,90071992547.409250001\n"
    "2,1971-03-02T10:01,N,b,0.455,2.55\n"
)
COLUMNS = {
    "id": "No.",
    "time": "When",
    "key": "Shop",
    "item": "Code",
    "quantity": "Qty",
    "price": "Unit.Price",
}


@pytest.mark.parametrize("format", PACKERS)
@pytest.mark.parametrize(
    ("text", "settings"),
    [
        (SALES, {"fields": COLUMNS}),
        (SALES, {"fields": COLUMNS, "returns": "ignore", "time_unit": "s"}),
        ("order_id,store,sku,price\n1,N,a,2\n1,S,a,3\n", {}),
        ("order_id,key,sku,price,qty\n1,N,a,2,9\n", {"fields": {"quantity": ""}}),
        ("id,store,sku,price\n1,N,a,2\n", {"fields": {"utility": "price"}}),
        ('{"id": 1, "key": "N", "items": [{"item": "a", "price": 0.1}]}\n', {}),
    ],
)
def test_the_same_job_reads_back_what_is_sent(format, text, settings, tmp_path):
    path, job = saved(tmp_path, "sales", text), job_with({"scope": "key"}, format=format, **settings)
    keys, values = zip(
        *(record for records in Sales(job, Catalog()).as_records([path]) for record in records), strict=True
    )
    expected = transactions(*read(path, job))
    assert transactions(decode(values, job, keys).batch) == expected
    assert list(keys) == [key and key.encode() for *_, key in expected]
    assert b"N" in keys


def test_json_lines_keep_their_own_fields_and_gain_no_time(tmp_path):
    sale = {"till": {"number": 4}, "items": [{"item": "a", "price": 0.1 + 0.2, "colour": "red"}]}
    [[(key, value)]] = Sales(job_with(), Catalog()).as_records([saved(tmp_path, "a.jsonl", json.dumps(sale))])
    assert (key, msgpack.unpackb(value)) == (None, sale)
