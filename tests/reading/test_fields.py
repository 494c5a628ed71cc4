"""Usual names, filters, discounts, costs and line records, in messages and in every other form."""

import json
import random
from fractions import Fraction

import msgpack
import polars as pl
import pytest

from mhui_stream.digests import short_digests_of
from mhui_stream.errors import InputError
from mhui_stream.reading.catalog import Catalog, load_catalog
from mhui_stream.reading.files import Sales
from mhui_stream.reading.messages import MessageDecoder
from tests.reading.support import NOW, WEEKLY, baskets, decode, job_with, read, transactions

NOON = 1_719_835_200_000
TEA = {"item": "tea", "price": 5}


def saved(folder, values, name="sales.jsonl"):
    (folder / name).write_text("".join(json.dumps(value) + "\n" for value in values))
    return folder / name


def test_the_same_sales_give_the_same_batch_in_every_form(tmp_path):
    order = {"Order #": 7, "createdAt": "1 Jul 2024 12:00", "store_id": "N", "CustomerID": 17850.0}
    lines = [
        {"SKU": "mug", "Item Name": "Blue mug", "Qty": "2", "Unit Price (€)": "1.000,50 €"},
        {"SKU": None, "Item Name": "tea", "Qty": 1, "Unit Price (€)": "(5)"},
    ]
    job, nested, rows = job_with(WEEKLY), order | {"line_items": lines}, [order | line for line in lines]
    frame = pl.DataFrame(rows, strict=False)
    frame.write_csv(tmp_path / "sales.csv")
    batches = [
        *read(tmp_path / "sales.csv", job),
        *read(saved(tmp_path, [nested]), job),
        *read(saved(tmp_path, rows), job),
        *Sales(job, Catalog()).from_frame(frame),
        Sales(job, Catalog()).from_objects([nested]),
        decode([nested], job).batch,
    ]
    for batch in batches:
        [(basket, time, _, key)] = transactions(batch)
        assert (basket, time, key) == ([("mug", 20_010_000), ("tea", -50_000)], NOON, "N")
        assert (batch.ids == batches[0].ids).all()
        assert (batch.labels_by_name, batch.quantities.tolist()) == ({"mug": "Blue mug"}, [2, 1])
        assert batch.customers.tolist() == short_digests_of(["17850"]).tolist()


def test_the_best_name_wins_wherever_it_stands():
    line = {"product_id": 1, "sku": "a", "barcode": 2, "amount": 99, "unit_price": 7, "price": 3}
    message = {"products": [TEA, TEA], "order_id": 5, "items": [line], "id": 6, "lines": [TEA]}
    plain = {"id": 6, "items": [{"item": "a", "price": 3}]}
    assert transactions(decode([message]).batch) == transactions(decode([plain]).batch)


@pytest.mark.parametrize(
    "more",
    [
        {"customer": {"name": "A"}, "order": [], "store": 1.5, "order_id": True, "currency": 7},
        {"customer": True, "created": 1_700_000_000, "basket": "large"},
        {"date": "2190-01-01"},
        {"created_at": "yesterday"},
    ],
)
def test_a_usual_name_with_another_meaning_rejects_nothing(more):
    line = TEA | {"label": {"en": "Tea"}, "name": 7.5, "units": "kg", "discount": "none", "total": "x"}
    decoded = decode([more | {"items": [line]}], job_with(WEEKLY))
    assert (baskets(decoded.batch), decoded.batch.times.tolist()) == ([[("tea", 50_000)]], [NOW])


def test_a_customer_is_read_only_for_bundles_and_a_guest_is_nobody():
    messages = [{"customer": who, "items": [TEA]} for who in ({"id": 7}, "7", "Guest", 0, None)]
    assert decode(messages).batch.customers.tolist() == [*short_digests_of(["7"] * 2).tolist(), 0, 0, 0]
    assert decode(messages, job_with(mine={"top_k": 1})).batch.customers is None


@pytest.mark.parametrize("discount", ["discount", "discount_rate"])
def test_discounts_costs_and_scale_agree_with_fractions(discount):
    rng = random.Random(3)
    ranges = {"quantity": (-600, 600), "price": (0, 10**6), "off": (0, 200), "cost": (0, 10**6)}
    lines = [
        {"item": "a"} | {name: rng.randint(*span) / 200 for name, span in ranges.items()} for _ in range(3000)
    ]
    job = job_with(scale=0.01, decimals=6, fields={discount: "off", "cost": "cost"})
    expected = []
    for line in lines:
        quantity, price, off, cost = (Fraction(str(line[name])) for name in ranges)
        gross = quantity * price
        net = gross * (1 - off) if discount == "discount_rate" else gross - (-off if gross < 0 else off)
        expected.append(round((net - quantity * cost) * 10**4))
    assert decode([{"items": lines}], job).batch.amounts.tolist() == expected


def test_a_lines_discounts_add_up_and_a_rate_is_a_fraction():
    job = job_with(fields={"discount": "off.*.amount"})
    lines = [TEA | {"off": [{"amount": "0.10"}] * count} for count in (0, 1, 16, 17)]
    decoded = decode([{"items": [line]} for line in lines], job)
    assert (decoded.batch.amounts.tolist(), decoded.rejects[0].row) == ([50_000, 49_000, 34_000], 3)
    [reject] = decode([{"items": [TEA | {"off": 25}]}], job_with(fields={"discount_rate": "off"})).rejects
    assert "fraction" in reject.message


def test_amounts_from_the_catalog_are_marked(tmp_path):
    (tmp_path / "catalog.csv").write_text("item,price\ntea,2\n")
    batch = decode([{"items": [TEA, "tea"]}], job_with(catalog=str(tmp_path / "catalog.csv"))).batch
    assert batch.from_catalog.tolist() == [False, True]


def test_filtered_records_are_counted_and_are_no_rejects():
    job = job_with(where={"at.kind": ["sale", 2], "note": ""}, unless={"refunds": "*", "test": True})
    sale = {"at": {"kind": "sale"}, "items": [TEA]}
    kept = [sale, sale | {"at": {"kind": 2.0}, "note": " ", "refunds": [], "test": False}]
    others = [{"at": {"kind": "view"}}, {"items": 7}, sale | {"note": 0}, sale | {"refunds": [1]}]
    decoded = decode([*kept, *others, sale | {"test": "TRUE", "time": "never"}, None, b"\xc1"], job)
    assert (decoded.rows.tolist(), decoded.filtered, decoded.tombstones) == ([0, 1], 5, 1)
    assert [(reject.row, reject.cause) for reject in decoded.rejects] == [(8, "Malformed")]


def test_a_cancelled_order_is_withdrawn_under_replace(tmp_path):
    job = job_with(same_id="replace", unless={"state": "cancelled"}, where={"kind": "order"})
    cancelled = {"id": 1, "kind": "order", "state": "cancelled"}
    decoded = decode(
        [cancelled | {"items": [{}]}, cancelled | {"id": None}, cancelled | {"kind": "mail"}], job
    )
    assert (baskets(decoded.batch), decoded.filtered, decoded.rejects) == ([[]], 2, [])
    (tmp_path / "sales.csv").write_text("id,kind,state,sku,price\n1,order,cancelled,tea,\n")
    assert transactions(*read(tmp_path / "sales.csv", job)) == transactions(decoded.batch)


def test_a_record_for_each_line(tmp_path):
    job = job_with(records="lines", fields={"line": "id"}, unless={"void": True})
    line = {"id": 4, "order_id": 1, "name": "A. Buyer"} | TEA
    decoded = decode([line, line | {"void": True}, TEA], job, keys=[b"1", b"1", None])
    batch = decoded.batch
    assert (baskets(batch), batch.labels_by_name, decoded.rejects[0].cause) == (
        [[("tea", 50_000)], []],
        {},
        "MissingId",
    )
    assert batch.line_ids.tolist() == short_digests_of(["4", "4"]).tolist()
    assert batch.record_keys.tolist() == batch.ids[:, 0].tolist() == short_digests_of(["1", "1"]).tolist()
    (tmp_path / "sales.csv").write_text("order_id,id,void,sku,price\n1,4,,tea,5\n1,5,,jam,2\n")
    [records] = Sales(job, Catalog()).as_records([tmp_path / "sales.csv"])
    keys, values = zip(*records, strict=True)
    assert keys[0] == keys[1] is not None
    assert transactions(decode(values, job, keys).batch) == transactions(*read(tmp_path / "sales.csv", job))


def test_what_a_record_becomes_does_not_depend_on_its_neighbours():
    job = job_with(fields={"quantity": "n"})
    messages = [
        {"time": "13/02/2024", "items": [TEA | {"price": "1,50 €"}]},
        {"time": "01/02/2024", "items": [TEA]},
        {"items": [TEA | {"price": "1,500"}]},
        {"items": [TEA | {"price": "$2", "discount": 1}]},
        {"items": [TEA | {"price": "$2"}, TEA | {"price": "2 €"}]},
        {"items": [TEA | {"qty": 2}]},
        {"items": ["tea"]},
    ]
    together, apart = decode(messages, job), [decode([message], job) for message in messages]
    assert baskets(together.batch) == baskets(*(each.batch for each in apart)) == [[("tea", 20_000)]]
    assert [reject[1:] for reject in together.rejects] == [
        reject[1:] for each in apart for reject in each.rejects
    ]
    assert "'qty'" in together.rejects[-2].message


def test_a_path_that_no_record_has_is_refused_in_a_file_and_reported_on_a_topic(tmp_path, caplog):
    job, sales = job_with(fields={"time": "paid"}), [{"paid_at": NOON, "items": [TEA]}] * 1000
    with pytest.raises(InputError, match=r'input\.fields\.time = "paid" is a path that no .*\'paid_at\''):
        read(saved(tmp_path, sales), job)
    decoder, values = MessageDecoder(job, load_catalog(job)), list(map(msgpack.packb, sales))
    for _ in range(2):
        assert len(decoder.decode(values, None, [NOW] * 1000).batch) == 1000
    assert caplog.text.count("'paid_at'") == 1
    decoder.decode([msgpack.packb({"paid": None, "items": []})], None, [NOW])
    assert decoder.unseen_path() is None


@pytest.mark.parametrize(
    ("sales", "message"),
    [
        ([{"items": [TEA | {"totalDiscount": "1.00"}]}], 'discount = "totalDiscount"  gives 4.00'),
        ([{"items": [TEA | {"line_total": 6}]}], 'utility = "line_total"  gives 6.00'),
        ([{"currency": code, "items": [TEA]} for code in ("usd", "eur")], 'input.where.currency = "usd"'),
    ],
)
def test_json_is_refused_for_the_doubts_of_a_table(sales, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path, sales))


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"items": [TEA]}, indent=1) * 2,
        '{"data": [{"id": 1, "sku": "tea", "price": 5}, {"id": 2, "sku": "tea", "price": 5}], "next": null}',
        json.dumps({"data": {"orders": {"nodes": [{"lineItems": [TEA]}] * 2}}}),
        (json.dumps({"orders": [{"items": [TEA]}]}) + "\n") * 2,
        json.dumps({"items": [{"entity_id": 1, "items": [TEA]}] * 2}),
        (json.dumps({"shipments": [{"items": [TEA, TEA]}], "items": [TEA]}) + "\n") * 2,
    ],
)
def test_json_as_an_api_or_a_formatter_writes_it(text, tmp_path):
    (tmp_path / "orders.json").write_text(text)
    assert baskets(*read(tmp_path / "orders.json")) == [[("tea", 50_000)]] * 2


def test_a_timestamp_in_its_long_form():
    value = b"\x82\xa5items\x90\xa4time\xc7\x0c\xff" + (5_999_999).to_bytes(4) + (NOON // 1000).to_bytes(8)
    assert decode([value]).batch.times.tolist() == [NOON + 5]


def test_a_number_that_may_be_the_quantity_is_pointed_out(tmp_path, caplog):
    read(saved(tmp_path, [{"items": [TEA | {"variant_id": 7, "how_many": 3}]}]))
    assert "input.fields.quantity names one of 'how_many'\n" in caplog.text
