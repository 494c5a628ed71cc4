"""What a run says of the rows that it has read."""

import logging
from decimal import Decimal

import pytest

from mhui_stream.errors import InputError
from tests.reading.exports import ONE, a_day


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
    assert read("id,status,sku,price\n1,Paid,a,2\n", "input.where.status=settled") == []
    assert "status has 'Paid'" in read.sales.tally.describe(read.sales.job)
