import doctest
from decimal import Decimal

import numpy as np
import pandas
import polars
import pyarrow
import pytest
from msgspec import structs

import mhui_stream
from mhui_stream import InputError, JobError, Stream, api, mine
from mhui_stream.job.mine import Mining

LINES = {"order_id": [1, 1, 2], "sku": ["tea", "jam", "tea"], "quantity": [1, 2, 3], "price": [0.1, 4, 0.1]}
ORDERS = [
    {"items": [{"item": "tea", "price": 0.1}, {"item": "jam", "quantity": 2, "price": Decimal(4)}]},
    {"items": [{"item": "tea", "quantity": np.int64(3), "price": np.float64(0.1)}]},
]
ANSWER = [(("jam", "tea"), 8.1, 1), (("jam",), 8.0, 1), (("tea",), 0.4, 2)]


def found(result):
    return [(each.items, each.utility, each.support) for each in result.itemsets]


@pytest.mark.parametrize(
    "data",
    [ORDERS, iter(ORDERS), pandas.DataFrame(LINES), polars.DataFrame(LINES), pyarrow.table(LINES)],
    ids=lambda data: type(data).__module__,
)
def test_every_kind_of_input_gives_the_same_answer(data):
    assert found(mine(data, top_k=np.int64(5))) == ANSWER


def test_a_file_and_a_job_file(tmp_path):
    polars.DataFrame(LINES).write_csv(tmp_path / "sales.csv")
    (tmp_path / "job.toml").write_text(
        '[window]\nkind = "count"\nsize = 9\n[mine]\ntop_k = 1\nmax_length = 1'
    )
    assert found(mine(tmp_path / "sales.csv", tmp_path / "job.toml", top_k=2)) == ANSWER[1:]


def test_no_input_is_one_empty_window():
    result = mine([], top_k=1)
    assert (result.window.transactions, list(result.itemsets), len(result.to_frame())) == (0, [], 0)


def test_itemsets_are_a_sequence():
    itemsets = mine(ORDERS, top_k=5).itemsets
    assert [itemsets[0], *itemsets[1:-1], itemsets[-1]] == list(itemsets) == itemsets
    with pytest.raises(IndexError):
        itemsets[3]


@pytest.mark.parametrize(
    ("error", "message", "data", "arguments"),
    [
        (JobError, "Did you mean mine.top_k", ORDERS, {"topk": 1}),
        (JobError, "cannot be of type object", ORDERS, {"top_k": object()}),
        (InputError, "price", [[{"item": "jam", "price": 2}, "tea"]], {}),
        (InputError, "not a number", [["tea"]], {"prices": {"tea": "free"}}),
        (InputError, "a list of transactions", ORDERS[0], {}),
    ],
)
def test_mistakes_are_named(error, message, data, arguments):
    with pytest.raises(error, match=message):
        mine(data, **arguments)


def test_a_refused_list_leaves_the_window_as_it_was():
    stream = Stream(window={"kind": "count", "size": 2}, top_k=5)
    with pytest.raises(InputError):
        stream.feed([ORDERS[1], {"items": 7}])
    assert [found(result) for result in stream.feed(ORDERS)] == [ANSWER]


def test_a_transaction_that_is_too_late_is_never_dropped_in_silence():
    sales = [
        {"time": f"2026-03-02T{hour}:30", "items": [{"item": "a", "utility": 1}]} for hour in (11, 12, 13, 10)
    ]
    window, rejects = {"size": "1h", "slide": "1h"}, []
    with pytest.warns(UserWarning, match="transaction 3 was dropped"):
        Stream(window=window).feed(sales)
    Stream(window=window, on_reject=rejects.append).feed(sales)
    assert [(reject.row, reject.cause) for reject in rejects] == [(3, "TooLate")]


def test_a_saved_stream_goes_on_under_new_conditions():
    stream = Stream(window={"kind": "count", "size": 2}, top_k=1)
    stream.feed(ORDERS[:1])
    stream.save()
    assert found(*Stream(stream.job, top_k=5).restore(stream.save()).feed(ORDERS[1:])) == ANSWER
    with pytest.raises(InputError):
        stream.restore(stream.save()[:-1])


def test_the_typed_conditions_are_the_job_s():
    assert list(api.Conditions.__annotations__) == [field.name for field in structs.fields(Mining)]


def test_every_public_name_exists():
    assert all(getattr(mhui_stream, name).__name__ == name for name in mhui_stream.__all__)


def test_the_docstrings_run():
    outcome = doctest.testmod(api)
    assert outcome.attempted > 0
    assert outcome.failed == 0


@pytest.mark.parametrize("padding", [None, float("nan"), ""])
def test_padded_lists_with_no_money_are_mined_by_count(padding):
    with pytest.warns(mhui_stream.InputWarning, match="no prices"):
        result = mine([["tea", "jam"], ["tea", padding]], top_k=2)
    assert [(each.items, each.utility) for each in result.itemsets] == [(("tea",), 2), (("jam",), 1)]


def test_a_stream_that_began_with_no_money_takes_none_later():
    stream = Stream(window={"kind": "count", "size": 2}, top_k=1)
    with pytest.warns(mhui_stream.InputWarning):
        stream.feed([["tea"]])
    with pytest.raises(InputError, match="has prices"):
        stream.feed([[{"item": "tea", "price": 2}]])


def test_what_is_dropped_is_reported():
    stream = Stream(input={"bad_rows": "skip", "unless": {"test": True}}, top_k=1)
    sale = {"id": 1, "test": False, "items": [{"item": "tea", "price": 2}]}
    with pytest.warns(mhui_stream.InputWarning, match="1 bad, .*1 repeated"):
        stream.feed([sale, sale, sale | {"test": True}, {"items": [{"price": 1}]}])
    assert (stream.tally.rows, sum(stream.tally.left_out.values())) == (4, 3)


def test_an_item_to_exclude_that_no_sale_has_is_pointed_out():
    with pytest.warns(mhui_stream.InputWarning, match=r"No sale has 'Postage'\."):
        mhui_stream.mine([["tea", "POST"]], prices={"tea": 2, "POST": 9}, exclude=["POST", "Postage"])
