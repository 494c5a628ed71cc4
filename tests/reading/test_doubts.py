"""Input with two readings is refused, with the setting for each."""

import json

import pytest

from mhui_stream.errors import InputError
from mhui_stream.reading.catalog import Catalog
from mhui_stream.reading.files import opening
from mhui_stream.reading.messages import MessageDecoder
from tests.reading.exports import (
    AMAZON,
    COUNTED,
    GROCERIES,
    LIGHTSPEED,
    ONE,
    TWO_STORES,
    WOOCOMMERCE,
    a_day,
    orders,
)
from tests.reading.support import NOW, PACKERS, decode, fields, job_with, money

REFUSED = {
    "woocommerce": (WOOCOMMERCE, "'Item Cost' may be money. Set one of:\n  input.fields.price = .Item Cost"),
    "amazon": (AMAZON, 'utility = "item-price"  gives 25.00\n.*price = "item-price"  gives 45.00'),
    "lightspeed": (LIGHTSPEED, "line 2: Sku is blank"),
    "groceries": (GROCERIES, 'With input.fields.id = "Member_number", each visit'),
    "a price for the line": (
        "id,sku,qty,price\n" + a_day("{order},{item},{qty},{paid}"),
        "price of a whole line",
    ),
    "an id for each line": (
        "transaction_id,date,transaction_time,sku\n" + a_day("{row},2024-03-14,{time},{item}"),
        'id = "transaction_time"  gives 59 transactions',
    ),
    "only a line's number": (
        "order_id,item,what\n" + a_day("{order},{line},{item}"),
        "'item' numbers each order's",
    ),
    "only an order's total": (
        "order_id,sku,total\n" + a_day("{order},{item},{order}.5"),
        "'total' may be money",
    ),
    "a wholesaler's line prices": ("id,sku,qty,price\n1,a,2,6\n2,a,4,12\n3,b,3,6\n4,b,2,4\n", "gives 28.00"),
    "an order's total as the price": (
        "id,sku,price\n" + a_day("{order},{item},{order}.5"),
        "seems to be its total",
    ),
    "shortened barcodes": ("id,barcode,price\n1,5.01235E+12,2\n", "has lost its digits"),
    "a total under each order": ("id,item,price\n1,a,2\n1,Total,2\n", r'input.unless.item = \["Total"\]'),
    "two prices": ("id,sku,Price,Sale Price\n1,a,5,4\n", '"Price"  gives 5.00\n.*"Sale Price"  gives 4.00'),
    "a discount past the sample": (
        "id,sku,price,discount\n" + "".join(f"{n},a,5,0\n" for n in range(6000)) + "x,a,5,2\n",
        'discount = "discount"  gives 30,003.00',
    ),
    "two minus signs": ("id,sku,qty,price\n1,a,-1,-10\n", "both the quantity and the price are negative"),
    "a discount by another name": ("id,sku,price,Line: Loyalty Discount\n1,a,5,2\n", "gives 3.00"),
    "a percentage": ("id,sku,price,discountPercentage\n1,a,30,10\n", "discount_percent = .*  gives 27.00"),
    "cents": ("id,sku,price_cents\n1,a,500\n", 'price = "price_cents" and input.scale = 0.01'),
    "two locations": ("receipt,Location,sku\n1,York,a\n1,Bath,a\n", 'key = "Location"'),
    "two ids": (
        "order_id,invoice_no,sku\n1,7,a\n1,7,b\n2,7,a\n2,7,b\n",
        '"order_id"  gives 2 .*\n.*"invoice_no"  gives 1 ',
    ),
    "two tills": ("receipt,time,till,sku\n1,2024-03-14 09:00,1,a\n1,2024-03-14 10:00,2,b\n", 'key = "till"'),
    "two totals": (
        "id,sku,revenue,amount\n1,a,5,6\n1,b,2,2\n",
        '"amount"  gives 8.00\n.*"revenue"  gives 7.00',
    ),
    "an amount of things": ("id,sku,price,amount\n1,a,5,2\n1,b,2,1\n", 'quantity = "amount"  gives 12.00'),
    "a discount": (
        "id,sku,price,discount\n1,a,5,2\n1,b,2,0\n",
        ':\n.*discount = "discount"  gives 5.00\n.*\n.*""  gives 7.00',
    ),
    "a quantity by another name": (
        "id,sku,price,qty_shipped\n1,a,5,2\n",
        'quantity = "qty_shipped"',
    ),
    "money by another name": ("id,sku,Preis\n1,a,2.55\n", "'Preis' may be money"),
    "a column of currencies": (
        "id,sku,price,Currency\n1,a,5,USD\n2,a,700,JPY\n",
        'input.where.Currency = "JPY"',
    ),
    "ones and zeros": ("mug,tea,jam\n1,1,0\n0,1,0\n", 'input.file_format = "matrix".$'),
    "numbered ones and zeros": ("Item 1,Item 2,Item 3\n1,1,0\n0,1,0\n", 'input.file_format = "matrix"'),
    "baskets after their ids": ("1,a,b\n2,a\n3,a,b,c\n4,b\n5,a,c\n6,c\n", "no header"),
    "ids on first rows only": ("id,sku,price\n1,a,1\n,b,1\n2,a,1\n,b,1\n", "fill that id down.$"),
    "an id on two unclear dates": ("id,sku,date\n1,a,01/02/2024\n1,b,02/02/2024\n", "input.time_format"),
    "one order's total": ("id,sku,total\n1,a,30\n1,b,30\n2,a,10\n", "seems to be its total"),
    "a few totals as prices": ("id,sku,price\n1,a,30\n1,b,30\n2,a,10\n3,b,20\n3,c,20\n", "be its total"),
    "two customers": (TWO_STORES, "two of 'Customer'. Set one of:\n  input.fields.key = .Filiale"),
    "two customers and no store": ("id,email,sku\n1,a,x\n1,b,x\n", 'input.fields.customer = ""'),
    "only a kind": ("transaction,sku\nsale,a\nsale,b\nrefund,a\n", "no column is known to hold the id"),
    "counts and a total": ('id,items,total\n1,"2 x Tea, 1 x Jam",13\n2,1 x Tea,5\n', "'total' may be money"),
    "lists side by side": ("id,items,quantities\n1,a|b,2|1\n2,a,3\n", "in separate lists"),
    "an order called Total": ("id,sku,price\n#7,,5\n8,a,1\n", "line 2: sku is blank"),
}


@pytest.mark.parametrize("shape", REFUSED)
def test_what_has_two_readings_is_refused_with_their_settings(shape, read):
    text, message = REFUSED[shape]
    with pytest.raises(InputError, match=message):
        read(text)


def test_two_customers_are_found_past_the_sample_and_without_bundles(read):
    text = "id,email,sku\n" + "".join(f"{n},a{n},x\n" for n in range(6000)) + "7,b,y\n"
    with pytest.raises(InputError, match="'id' '7' have two of 'email'"):
        read(text, "mine.bundles=", "mine.top_k=1")
    assert len(read(text, *fields(customer=""))) == 6000


def priced(currency, item="mug", price=20):
    return {"sku": item, "price": price, "currency": currency}


MISREADABLE = {
    "currencies on lines": (
        orders([priced("USD"), priced("USD", "tea", 5)], [], [priced("JPY")]),
        [],
        'input.where.items.0.currency = "USD"',
        ["input.where.items.0.currency=USD"],
        ONE,
    ),
    "currencies beside prices": (
        orders(*([{"sku": "mug", "cost": {"amount": 20, "currency": each}}] for each in ("USD", "JPY"))),
        fields(price="cost.amount"),
        'input.where.items.0.cost.currency = "JPY"',
        ["input.where.items.0.cost.currency=JPY"],
        [{"mug": 20}],
    ),
    "currencies as signs": (
        orders([{"sku": "mug", "price": "$20"}], [{"sku": "mug", "price": "€18"}]),
        [],
        "in EUR and USD.*input.where",
        ["input.where.id=0"],
        [{"mug": 20}],
    ),
    "currencies in one order": (
        orders([priced("USD"), priced("EUR", "tea", 5)]),
        ["input.where.items.0.currency=USD"],
        "several of EUR, USD",
        ["input.where.items.0.currency=*"],
        ONE,
    ),
    "a quantity in an object": (
        orders([{"sku": "mug", "qty": {"value": 2}, "price": 10}, {"sku": "tea", "price": 5}]),
        [],
        "input.fields.quantity takes the path.*'qty.value'",
        fields(quantity="qty.value"),
        ONE,
    ),
    "a discount in an object": (
        orders([{"sku": "mug", "discount": {"amount": 2}, "price": 22}, {"sku": "tea", "price": 5}]),
        [],
        'discount = "discount.amount"  gives 25.00',
        fields(discount="discount.amount"),
        ONE,
    ),
    "lists side by side": (
        orders(["mug", "tea"], quantities=[2, 1], prices=[10, 5]),
        [],
        "in separate lists.*weighted_support",
        ["mine.measure=weighted_support"],
        COUNTED,
    ),
    "an order's total on its lines": (
        "".join(json.dumps({"order_id": 1, "sku": sku, "total": 25}) + "\n" for sku in ("mug", "tea")),
        ["input.records=lines"],
        "'total' is the same on all.*\n.*weighted_support",
        ["mine.measure=weighted_support"],
        [{"mug": 0}, {"tea": 0}],
    ),
    "a kind for an id": (
        '{"transaction": "sale", "receipt": 1, "sku": "mug", "price": 20}\n',
        ["input.records=lines"],
        "input.fields.id says where.*'receipt'",
        fields(id="receipt"),
        [{"mug": 20}],
    ),
}


@pytest.mark.parametrize("shape", MISREADABLE)
def test_json_is_refused_with_advice_that_gives_its_sales(shape, read):
    text, settings, message, advised, expected = MISREADABLE[shape]
    with pytest.raises(InputError, match=message):
        read(text, *settings, name="sales.jsonl")
    assert read(text, *settings, *advised, name="sales.jsonl") == expected


def test_a_strict_decoder_doubts_an_orders_total_as_a_file_does():
    records = [PACKERS["msgpack"]({"order_id": 1, "sku": sku, "total": 25}) for sku in ("mug", "tea")]
    decoder = MessageDecoder(job_with(records="lines"), Catalog(), strict=True)
    with pytest.raises(InputError, match="'total' is the same on all"):
        decoder.decode([b"", *records], [None] * 3, [NOW] * 3)


def test_a_quantity_that_only_late_json_rows_have_is_not_passed_over(read, monkeypatch):
    monkeypatch.setattr(opening, "BLOCK_BYTES", 300)
    rows = [{"id": n, "sku": "a", "price": 2} | ({"qty": 3} if n == 99 else {}) for n in range(100)]
    with pytest.raises(InputError, match="'qty' first appears after line"):
        read("\n".join(map(json.dumps, rows)), name="sales.jsonl")
    rows[0]["qty"] = None
    assert read("\n".join(map(json.dumps, rows)), name="sales.jsonl")[-1] == {"a": 6}


def test_on_a_topic_a_number_that_is_not_read_costs_only_its_own_record():
    line = {"sku": "mug", "price": 10}
    messages = [
        {"items": [line | {"qty": {"value": 2}}]},
        {"items": [line | {"qty": "2 pcs"}]},
        {"items": ["mug"], "quantities": [2]},
        {"items": [line | {"qty": 2, "units": "500 g"}], "quantities": [2]},
    ]
    together = decode(messages)
    assert [reject.cause for reject in together.rejects] == ["MissingQuantity", "BadAmount", "BadItems"]
    assert money(together.batch) == [{"mug": 20}]
    alone = [reject[1:] for message in messages for reject in decode([message]).rejects]
    assert alone == [reject[1:] for reject in together.rejects]
