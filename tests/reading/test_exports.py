"""Tables in the shapes that shops' systems and public data sets have. The values are invented."""

import json
import logging
import random
from decimal import Decimal

import pandas as pd
import pytest

from mhui_stream.errors import InputError, JobError
from mhui_stream.job import load_job
from mhui_stream.reading.catalog import load_catalog
from mhui_stream.reading.files import Sales, opening
from mhui_stream.reading.files.tables import sheets
from tests.reading.support import baskets, decode

SHOPIFY = """\
Name,Email,Financial Status,Currency,Subtotal,Total,Discount Amount,Created at,Lineitem quantity,\
Lineitem name,Lineitem price,Lineitem sku,Cancelled at,Id,Lineitem discount,Receipt Number
#1,a@example.com,paid,USD,25.00,29.00,1.00,2024-03-14 09:26:53 -0400,2,Blue mug,10.00,mug,,5001,0.00,
#1,a@example.com,,,,,,2024-03-14 09:26:53 -0400,1,tea,5.00,,,,0.00,
#2,,voided,USD,15.00,15.00,0.00,2024-03-14 10:00:00 -0400,1,Blue mug,10.00,mug,2024-03-15,5002,0.00,
#2,,,,,,,2024-03-14 10:00:00 -0400,1,tea,5.00,,,,0.00,
"""
WOOCOMMERCE = """\
Order Number,Order Status,Order Date,Order Total Amount,SKU,Item #,Item Name,Quantity (- Refund),Item Cost
7,Completed,2024-03-14 09:26,29,mug,1,Blue mug,2,10
7,Completed,2024-03-14 09:26,29,tea,2,Loose tea,1,5
"""
SQUARE = """\
Date,Time,Category,Item,Qty,Price Point Name,SKU,Gross Sales,Discounts,Net Sales,Tax,Transaction ID,Location
2024-03-14,09:26:53,Home,mug,2.0,Regular,,$22.00,-$2.00,$20.00,$1.60,Xk2,Pier
2024-03-14,09:26:53,Drinks,tea,1.0,Regular,,$5.00,$0.00,$5.00,$0.40,Xk2,Pier
"""
AMAZON = """\
amazon-order-id\tpurchase-date\tproduct-name\tsku\tquantity\tcurrency\titem-price\titem-promotion-discount
111-1\t2024-03-14T09:26:53+00:00\tBlue mug\tmug\t2\tUSD\t20.00\t
111-1\t2024-03-14T09:26:53+00:00\tLoose tea\ttea\t1\tUSD\t5.00\t
"""
LIGHTSPEED = """\
Date,Receipt Number,Line Type,Quantity,Subtotal,Sales Tax,Discount,Total,Details,Sku
2024-03-14 09:26:53,41,Sale,3,25,0,0,25,2 X Blue mug + 1 X Loose tea,
2024-03-14 09:26:53,41,Sale Line,2,20,0,0,20,Blue mug,mug
2024-03-14 09:26:53,41,Sale Line,1,5,0,0,5,Loose tea,tea
2024-03-14 09:26:53,41,Payment,,,,,,Cash,
"""
SUPERSTORE = """\
Row ID,Order ID,Order Date,Ship Date,Customer ID,Product ID,Product Name,Sales,Quantity,Discount,Profit
1,CA-1,11/8/2016,11/11/2016,CG-1,mug,"Mug, blue",20,2,0.2,4.19
2,CA-1,11/8/2016,11/11/2016,CG-1,tea,Loose tea,5,1,0,-1.5
"""
DUNNHUMBY = """\
household_key,BASKET_ID,DAY,PRODUCT_ID,QUANTITY,SALES_VALUE,STORE_ID,RETAIL_DISC,TRANS_TIME
23,2698,1,mug,2,20,364,-0.6,1631
23,2698,1,tea,1,5,364,0,1631
"""
OLIST = """\
order_id,order_item_id,product_id,seller_id,shipping_limit_date,price,freight_value
0a,1,mug,48,2017-09-19 09:45:35,20,13.29
0a,2,tea,48,2017-09-19 09:45:35,5,13.29
"""
BAKERY = """\
,date,time,ticket_number,article,Quantity,unit_price
0,2021-01-02,08:38,15.0,mug,2.0,"10,00 €"
1,2021-01-02,08:38,15.0,tea,1.0,"5,00 €"
"""
GROCERIES = "Member_number,Date,itemDescription\n18,21-07-2015,mug\n18,05-01-2015,jam\n18,21-07-2015,tea\n"
INSTACART = "order_id,product_id,add_to_cart_order,reordered\n1,mug,1,1\n1,tea,2,0\n"
COFFEE = """\
transaction_id,transaction_date,transaction_time,sales_outlet_id,customer_id,order,line_item_id,product_id,\
quantity,line_item_amount,unit_price
7,2019-04-01,12:04:43,3,0,1,1,mug,2,20.00,10.00
7,2019-04-01,12:04:43,3,0,1,5,tea,1,5.00,5.00
"""
TWO_STORES = "Receipt,Filiale,Customer,Item,Price\n1,York,c1,mug,20\n1,York,c1,tea,5\n1,Bath,c2,tea,5\n"
ONE = [{"mug": 20, "tea": 5}]
COUNTED = [{"mug": 0, "tea": 0}]


@pytest.fixture
def read(tmp_path):
    def read(text, *settings, name="sales.csv"):
        (tmp_path / name).write_text(text)
        job = load_job(settings=["mine.bundles=5", *settings])
        read.sales = Sales(job, load_catalog(job), may_count=True)
        read.batches = list(read.sales.from_files([tmp_path / name]))
        return money(*read.batches)

    return read


def money(*batches):
    return [{item: amount / 10**4 for item, amount in basket} for basket in baskets(*batches)]


def fields(**stated):
    return [f'input.fields.{field}="{path}"' for field, path in stated.items()]


RIGHT = {
    "shopify": (SHOPIFY, [], [*ONE, {"mug": 10, "tea": 5}]),
    "shopify, paid": (SHOPIFY, ["input.where.Financial Status=paid"], ONE),
    "shopify, not cancelled": (SHOPIFY, ["input.unless.Cancelled at=*"], ONE),
    "woocommerce": (WOOCOMMERCE, fields(price="Item Cost"), ONE),
    "square": (SQUARE, [], ONE),
    "square, gross less discounts": (SQUARE, fields(utility="Gross Sales", discount="Discounts"), ONE),
    "amazon": (AMAZON, fields(utility="item-price"), ONE),
    "lightspeed": (LIGHTSPEED, ["input.where.Line Type=Sale Line"], ONE),
    "superstore": (SUPERSTORE, [], ONE),
    "dunnhumby": (DUNNHUMBY, [], ONE),
    "olist": (OLIST, [], ONE),
    "bakery": (BAKERY, [], ONE),
    "groceries": (GROCERIES, fields(id="Member_number"), [*COUNTED, {"jam": 0}]),
    "instacart": (INSTACART, [], COUNTED),
    "coffee chain": (COFFEE, [], ONE),
    "a line's number": (
        "Order #,Item #,Item Name,Price\n1,1,mug,20\n1,2,tea,5\n2,1,tea,5\n",
        [],
        [*ONE, {"tea": 5}],
    ),
    "a line's id": (
        "order_id,item_id,product_id,price\n1,81,mug,20\n1,82,tea,5\n2,83,tea,5\n",
        [],
        [*ONE, {"tea": 5}],
    ),
    "an order's total": ("order_id,sku,qty,price,total\n1,mug,2,10,27\n1,tea,1,5,27\n", [], ONE),
    "a rounded price": (
        "order_id,sku,qty,price,total\n1,mug,3,3.33,10\n1,tea,1,5,5\n",
        [],
        [{"mug": 9.99, "tea": 5}],
    ),
    "a percentage": (
        "order_id,sku,price,Discount %\n1,mug,25,20\n1,tea,5,\n",
        fields(discount_percent="Discount %"),
        ONE,
    ),
    "a percent sign": (
        "order_id,sku,price,off\n1,mug,25,20%\n1,tea,5,0%\n",
        fields(discount_rate="off"),
        ONE,
    ),
    "cents and costs": (
        "id,sku,qty,price,c\n1,mug,2,1300,300\n1,tea,1,600,100\n",
        ["input.scale=0.01", *fields(cost="c")],
        ONE,
    ),
    "a cost that is not stated": ("id,sku,price,cost\n1,mug,20,3\n1,tea,5,x\n", [], ONE),
    "one percent": (
        "id,sku,price,discount_pct\n1,mug,100,1\n",
        fields(discount_percent="discount_pct"),
        [{"mug": 99}],
    ),
    "totals under orders": (
        "id,item,price\n1,mug,20\n1,tea,5\n1,Total,25\n",
        ["input.unless.item=Total"],
        ONE,
    ),
    "totals of receipts that restart": (
        "id,date,sku,price,total\n1,2024-03-14,mug,20,27\n1,2024-03-14,tea,5,27\n1,2024-03-15,tea,5,6\n",
        [],
        [*ONE, {"tea": 5}],
    ),
    "a bare order beside a line's id": (
        "transaction_id,order,sku,price\n1,7,mug,20\n2,7,tea,5\n3,8,tea,5\n",
        [],
        [*ONE, {"tea": 5}],
    ),
    "no cents": ('id,sku,price\n1,mug,CHF 20.-\n1,tea,"5,-"\n', [], ONE),
    "weighed goods": ("id;sku;qty;price\n1;a;1,250;2,00\n2;a;0,500;2,00\n", [], [{"a": 2.5}, {"a": 1}]),
    "a warehouse": (
        "OrderNumber,StoreKey,ProductKey,Quantity,Net Price\n1,4,mug,2,10\n1,4,tea,1,5\n",
        [],
        ONE,
    ),
    "a database's nulls": ("id,sku,product_name,price\n1,NULL,mug,20\n1,\\N,tea,5\n", [], ONE),
    "a cross table": ("Invoice,mug,tea,Total\n7,2,1,3\nTotal,2,1,3\n", ["input.file_format=matrix"], COUNTED),
    "one currency": ("id,sku,price,currency\n1,mug,20,USD\n1,tea,$5,usd\n", [], ONE),
    "subtotals": (
        "id,sku,price\n1,mug,20\n1,tea,5\n1 Total,,25\nGrand Total,,25\n# by the till\nEnd of report\n",
        [],
        ONE,
    ),
    "numbered columns": (
        "Receipt,Item 1,Qty 1,Price 1,Item 2,Qty 2,Price 2\n1,mug,2,10,tea,1,5\n2,,,,tea,,5\n",
        [],
        [*ONE, {"tea": 5}],
    ),
    "saved lists": ("0,1,2\nmug,tea,\nmug,tea,jam\n", [], [*COUNTED, {"mug": 0, "tea": 0, "jam": 0}]),
    "flags": ("order_id,mug,date,tea\n1,t,,t\n2,,t,\n", [], [*COUNTED, {"date": 0}]),
    "flags and a note": ("mug,tea,jam,note\nTrue,True,False,by phone\n", [], COUNTED),
    "baskets from Excel": ("sep=,\nmug,tea\nmug,tea\njam\n", [], [*COUNTED * 2, {"jam": 0}]),
    "quantities": ("mug,tea,jam\n2,1,0\n0,0,0\n", ["input.file_format=matrix"], [*COUNTED, {}]),
    "baskets in quotes": (
        '"mug,tea"\n"mug,tea"\n"jam,bun,tea"\n"tea"\n',
        [],
        [*COUNTED * 2, {"jam": 0, "bun": 0, "tea": 0}, {"tea": 0}],
    ),
    "a matrix with exponents": ("mug,tea,jam\n2E+00,1E+00,0.0E+00\n", ["input.file_format=matrix"], COUNTED),
    "counts in a cell": ('id,items\n1,"2 x mug, 1 x tea"\n2,1x mug + 3 x tea\n', [], COUNTED * 2),
    "a matrix with notes": ("mug,tea,note\n2,1,by phone\n", ["input.file_format=matrix"], COUNTED),
    "baskets under a title": ("March sales,\n,\nmug,tea\nmug,tea\njam\n", [], [*COUNTED * 2, {"jam": 0}]),
    "both totals": ("id,sku,total,line_amount\n1,mug,30,20\n1,tea,30,5\n", [], ONE),
    "a size in a name": ('id,items\n1,"2 x 4 plank, tea"\n', [], [{"2 x 4 plank": 0, "tea": 0}]),
    "a kind and an id": ("transaction,receipt,sku,price\nsale,1,mug,20\nsale,1,tea,5\n", [], ONE),
    "stores that share an id": (TWO_STORES, fields(key="Filiale"), [*ONE, {"tea": 5}]),
    "a guest who signs in": ("id,email,sku,price\n1,guest,mug,20\n1,a@example.com,tea,5\n", [], ONE),
    "equal totals of lines": ("id,sku,line_total\n1,mug,5\n1,tea,5\n", [], [{"mug": 5, "tea": 5}]),
    "lists with commas": (
        'id,items\n1,"[\'mug, blue\', ""baker\'s tea""]"\n',
        [],
        [{"mug, blue": 0, "baker's tea": 0}],
    ),
}


@pytest.mark.parametrize("shape", RIGHT)
def test_an_export_gives_its_sales_from_the_file_and_from_a_topic(shape, read, tmp_path):
    text, settings, expected = RIGHT[shape]
    assert read(text, *settings) == expected
    tally, job = read.sales.tally, read.sales.job
    assert float(tally.money) == pytest.approx(sum(sum(basket.values()) for basket in expected))
    records = [
        record for run in Sales(job, load_catalog(job)).as_records([tmp_path / "sales.csv"]) for record in run
    ]
    decoded = decode([value for _, value in records], job)
    assert (money(decoded.batch), decoded.batch.labels) == (expected, read.batches[0].labels)


def a_day(row, count=60):
    """Rows of orders of two or three lines, each order in a second of its own."""
    rng, rows = random.Random(1), []
    for order in range(1, count):
        for line, item in enumerate(rng.sample(["mug", "tea", "jam", "bun"], 2 + order % 2), 1):
            values = {"order": order, "line": line, "item": item, "qty": rng.randint(1, 3), "row": len(rows)}
            rows.append(row.format(**values, time=f"09:{order:02}:17", paid=values["qty"] * 4) + "\n")
    return "".join(rows)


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


def test_counts_in_a_cell_are_quantities(read, tmp_path):
    (tmp_path / "prices.csv").write_text("item,price\nmug,10\ntea,5\n")
    text = 'id,items\n1,"2 x mug, 1 x tea"\n2,mug x2 | tea\n3,2× mug + 1× tea\n'
    assert read(text, f"input.catalog={tmp_path / 'prices.csv'}") == ONE * 3


def test_two_customers_are_found_past_the_sample_and_without_bundles(read):
    text = "id,email,sku\n" + "".join(f"{n},a{n},x\n" for n in range(6000)) + "7,b,y\n"
    with pytest.raises(InputError, match="'id' '7' have two of 'email'"):
        read(text, "mine.bundles=", "mine.top_k=1")
    assert len(read(text, *fields(customer=""))) == 6000


@pytest.mark.parametrize("orient", ["columns", "index", "split", "records", "lists"])
def test_a_frame_saved_as_json(orient, read):
    columns = {"order_id": [1, 1], "sku": ["mug", "tea"], "qty": [2, 1], "price": [10.0, 5.0]}
    text = json.dumps(columns) if orient == "lists" else pd.DataFrame(columns).to_json(orient=orient)
    assert read(text, name="sales.json") == ONE


def orders(*lines, **own):
    return "".join(json.dumps({"id": n, "items": each} | own) + "\n" for n, each in enumerate(lines))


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


def test_every_row_is_accounted_for(read):
    text = (
        "id,sku,qty,price,kind\n1,mug,2,10,sale\n1,tea,1,5,sale\n\n1,jam,-1,3,sale\nid,sku,qty,price,kind\n"
        "2,mug,1,10,test\n3,mug,1,ten,sale\n,mug,1,10,sale\n4,mug,1,10,sale,surplus\nTotal,,4,42,\n"
    )
    assert read(text, "input.unless.kind=test", "input.bad_rows=skip", "input.returns=ignore") == ONE
    tally = read.sales.tally
    assert (tally.rows, tally.transactions, tally.money) == (10, 1, Decimal(25))
    assert sorted(tally.left_out.values()) == [1, 1, 1, 1, 1, 3]
    assert "3 bad" in tally.describe(read.sales.job)
    with pytest.raises(InputError, match="every row is bad"):
        read("id,sku,price\n1,a,x\n", "input.bad_rows=skip")
    with pytest.raises(InputError, match="decimal_mark"):
        read('id,sku,price\n1,a,2\n1,b,"1,234"\n', "input.bad_rows=skip")
    assert (
        read("a b:3:1 2\na b:3:1\n:1:1\nmug tea:0:20 5\na:x:x\n", "input.bad_rows=skip", name="s.txt")[1:]
        == ONE
    )


def test_customers_and_labels_need_no_setting(read, caplog):
    read(SHOPIFY)
    [batch] = read.batches
    assert (batch.labels, (batch.customers != 0).tolist()) == ({"mug": "Blue mug"}, [True, False])
    assert 'input.unless."Cancelled at" = "*"' in caplog.text
    read(COFFEE)
    assert read.batches[0].customers.tolist() == [0]
    read(
        "id,sku,description,qty,price\n1,a,Lamp,1,2\n2,a,damaged,-1,2\n3,a,lost,1,0\n4,a,lost,1,0\n5,b,Pot,1,2\n"
        + "6,b,Pan,1,2\n" * 2
    )
    assert read.batches[0].labels == {"a": "Lamp", "b": "Pan"}
    read("id,name,sku,price\n1,A. Buyer,a,2\n2,B. Buyer,a,2\n")
    assert read.batches[0].labels == {}


def test_an_orders_first_row_speaks_for_rows_in_the_next_block(read, monkeypatch):
    monkeypatch.setattr(opening, "BLOCK_BYTES", 300)
    monkeypatch.setattr(opening, "HEAD_BYTES", 300)
    monkeypatch.setattr(sheets, "FRAME_ROWS", 1)
    header, *rows = SHOPIFY.splitlines(keepends=True)
    text = header + "".join(row.replace("#", f"#{number}-") for number in range(20) for row in rows)
    assert read(text, "input.where.Financial Status=paid") == ONE * 20


def test_the_catalog_gives_costs_categories_and_its_commonest_names(read, tmp_path, caplog):
    path = tmp_path / "products.csv"
    path.write_text("sku,name,cost,aisle\nmug,damages,3,home\nmug,Mug,3,home\nmug,Mug,3,home\ntea,Tea,1,\n")
    settings = f"input.catalog={path}", "input.catalog_fields.category=aisle", "input.margin=true"
    with caplog.at_level(logging.WARNING):
        assert read("id,sku,qty,price\n1,mug,2,13\n1,tea,1,6\n", *settings) == ONE
    catalog = load_catalog(read.sales.job)
    assert (catalog.labels, catalog.categories) == ({"mug": "Mug", "tea": "Tea"}, {"mug": "home"})
    assert "'mug' takes 'Mug', not 'damages'" in caplog.text
    with pytest.raises(InputError, match="'jam' has no cost"):
        read("id,sku,price\n1,jam,2\n", *settings)
    with pytest.raises(InputError, match=r"input\.catalog_fields\.price = .cost"):
        read("id,sku\n1,mug\n", settings[0])


def test_frames_with_a_basket_in_each_row():
    lists = [["mug", "tea"], ["tea", None]]
    matrix = pd.DataFrame({"mug": [True, False], "tea": [True, True]})
    indexed = pd.DataFrame({"order_id": [1, 1, 2], "sku": ["mug", "tea", "tea"]}).set_index("order_id")
    for frame in (matrix, pd.DataFrame(lists), pd.DataFrame({"products": lists}), indexed):
        job = load_job()
        assert money(*Sales(job, load_catalog(job), may_count=True).from_frame(frame)) == [
            *COUNTED,
            {"tea": 0},
        ]


def test_names_that_look_alike_are_pointed_out(read, caplog):
    assert len(read("id,store,sku,price\n1,North,Tea,1\n1,north,tea,1\n")) == 2
    assert "'Tea' and 'tea' count as two items" in caplog.text
    assert "'North' and 'north' count as two stores" in caplog.text
    read(orders(["jam"], ["jam "]), name="sales.jsonl")
    assert "'jam' and 'jam ' count as two items" in caplog.text


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("id,type,sku,amount\n1,Sale,a,2\n2,Refund,a,2\n", 'input.unless.type = "Refund"'),
        (
            "id,customer_id,sku,price\n" + a_day("{order},999,{item},2"),
            "most orders have the same 'customer_id'",
        ),
        ("id,sku,price\n" + a_day("{row},{item},2"), "nothing is bought together"),
        ("id,type,customer_id,sku,qty,price\n" + a_day("{order},Refund,-1,{item},-1,2"), None),
    ],
    ids=["refunds", "one customer", "one line each", "neither"],
)
def test_what_may_not_be_wanted_is_pointed_out(text, warning, read, caplog):
    read(text)
    warnings = [record.message for record in caplog.records if record.levelno == logging.WARNING]
    assert [warning in each for each in warnings] == ([True] if warning else [])


def test_a_filter_that_keeps_nothing_shows_the_values_that_it_met(read):
    assert read("id,status,sku,price\n1,Paid,a,2\n", "input.where.status=paid") == []
    assert "status has 'Paid'" in read.sales.tally.describe(read.sales.job)


def test_categories_come_from_a_catalog_which_the_sales_may_be(read, tmp_path):
    text, level = "id,sku,category,price\n1,a,Tea,2\n2,a,Tea,3\n", "mine.level=category"
    with pytest.raises(JobError, match=r"input\.catalog"):
        read(text, level)
    read(text, level, f"input.catalog={tmp_path / 'sales.csv'}", 'input.catalog_fields.price=""')
    assert load_catalog(read.sales.job).categories == {"a": "Tea"}


def test_comments_at_the_top_do_not_make_a_file_results(read):
    assert read("# shop/2024/1\n# http://example.org/x\nmug tea:25:20 5\n", name="sales.txt") == ONE
