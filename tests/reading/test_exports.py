"""Tables in the shapes that shops' systems have give their sales."""

import json

import pandas as pd
import pytest

from mhui_stream.job import load_job
from mhui_stream.reading.catalog import load_catalog
from mhui_stream.reading.files import Sales, opening
from mhui_stream.reading.files.tables import sheets
from tests.reading.exports import (
    AMAZON,
    BAKERY,
    COFFEE,
    COUNTED,
    DUNNHUMBY,
    GROCERIES,
    INSTACART,
    LIGHTSPEED,
    OLIST,
    ONE,
    SHOPIFY,
    SQUARE,
    SUPERSTORE,
    TWO_STORES,
    WOOCOMMERCE,
)
from tests.reading.support import decode, fields, money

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
    assert (money(decoded.batch), decoded.batch.labels_by_name) == (expected, read.batches[0].labels_by_name)


def test_counts_in_a_cell_are_quantities(read, tmp_path):
    (tmp_path / "prices.csv").write_text("item,price\nmug,10\ntea,5\n")
    text = 'id,items\n1,"2 x mug, 1 x tea"\n2,mug x2 | tea\n3,2× mug + 1× tea\n'
    assert read(text, f"input.catalog={tmp_path / 'prices.csv'}") == ONE * 3


@pytest.mark.parametrize("orient", ["columns", "index", "split", "records", "lists"])
def test_a_frame_saved_as_json(orient, read):
    columns = {"order_id": [1, 1], "sku": ["mug", "tea"], "qty": [2, 1], "price": [10.0, 5.0]}
    text = json.dumps(columns) if orient == "lists" else pd.DataFrame(columns).to_json(orient=orient)
    assert read(text, name="sales.json") == ONE


def test_customers_and_labels_need_no_setting(read, caplog):
    read(SHOPIFY)
    [batch] = read.batches
    assert (batch.labels_by_name, (batch.customers != 0).tolist()) == ({"mug": "Blue mug"}, [True, False])
    assert 'input.unless."Cancelled at" = "*"' in caplog.text
    read(COFFEE)
    assert read.batches[0].customers.tolist() == [0]
    read(
        "id,sku,description,qty,price\n1,a,Lamp,1,2\n2,a,damaged,-1,2\n3,a,lost,1,0\n4,a,lost,1,0\n5,b,Pot,1,2\n"
        + "6,b,Pan,1,2\n" * 2
    )
    assert read.batches[0].labels_by_name == {"a": "Lamp", "b": "Pan"}
    read("id,name,sku,price\n1,A. Buyer,a,2\n2,B. Buyer,a,2\n")
    assert read.batches[0].labels_by_name == {}


def test_an_orders_first_row_speaks_for_rows_in_the_next_block(read, monkeypatch):
    monkeypatch.setattr(opening, "BLOCK_BYTES", 300)
    monkeypatch.setattr(opening, "HEAD_BYTES", 300)
    monkeypatch.setattr(sheets, "FRAME_ROWS", 1)
    header, *rows = SHOPIFY.splitlines(keepends=True)
    text = header + "".join(row.replace("#", f"#{number}-") for number in range(20) for row in rows)
    assert read(text, "input.where.Financial Status=paid") == ONE * 20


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


def test_comments_at_the_top_do_not_make_a_file_results(read):
    assert read("# shop/2024/1\n# http://example.org/x\nmug tea:25:20 5\n", name="sales.txt") == ONE
