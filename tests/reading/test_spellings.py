"""Names that are written in several ways, and lines at a file's ends that are no sales."""

import pytest

import mhui_stream
from mhui_stream.errors import InputError
from mhui_stream.job.spelling import folded
from mhui_stream.reading.catalog import Catalog
from mhui_stream.reading.messages import MessageDecoder
from tests.reading.exports import ONE, orders
from tests.reading.support import NOW, PACKERS, decode, job_with, money

FOLDED, EXACT = "input.names=folded", "input.names=exact"
BASKETS = "mug,tea\njam,mug,tea\ntea\n" * 4


def as_each_kind(first, second):
    """Two sales of one item each, with the name of their file and the line of the second."""
    return [
        (f"id,sku\n1,{first}\n2,{second}\n", "sales.csv", 3),
        (orders([first], [second]), "sales.jsonl", 2),
        (f"{first},,\n{second},,\n", "baskets.txt", 2),
    ]


def names(read, text, name, *settings):
    kind = ["input.file_format=baskets"] * name.startswith("baskets")
    return [item for basket in read(text, *kind, *settings, name=name) for item in basket]


@pytest.mark.parametrize("second", [" café ", "cafe\u0301"])
def test_spaces_at_the_ends_and_the_form_of_an_accent_never_count(second, read):
    for text, name, _ in as_each_kind("café", second):
        assert names(read, text, name) == ["café", "café"]
    batch = decode([{"store": second, "items": [{"sku": second, "price": 1}]}]).batch
    assert (list(batch.names), batch.key_names) == (["café"], ["café"])


@pytest.mark.parametrize(
    "second", ["BAKER'S TEA", "baker's tea.", "baker\u2019s tea", "baker's\xa0tea", "baker's \uff54ea"]
)
def test_names_that_look_alike_are_refused_with_a_setting_for_each_reading(second, read):
    for text, name, line in as_each_kind("baker's tea", second):
        with pytest.raises(InputError, match=rf"line {line}: .* may be one item.*\n.*folded.*\n.*exact"):
            names(read, text, name)
        assert names(read, text, name, FOLDED) == ["baker's tea"] * 2
        assert names(read, text, name, EXACT) == ["baker's tea", second]


def test_folding_twice_changes_nothing():
    """So that what `produce` sends reads back the same."""
    once = [folded(f"a{chr(code)}") for code in range(0xD800)]
    assert list(map(folded, once)) == once


def test_codes_keep_their_case(read, caplog):
    assert read("id,sku,price\n1,85123A,1\n1,85123a,2\n1,M,3\n1,m,4\n") == [
        {"85123A": 1, "85123a": 2, "M": 3, "m": 4}
    ]
    assert "'85123a' and '85123A' differ" in caplog.text


def test_a_stores_spelling_does_not_split_its_order(read):
    text = "id,store,sku,price\n1,North,mug,20\n1,NORTH,tea,5\n"
    with pytest.raises(InputError, match="line 3: 'NORTH' and 'North' may be one store"):
        read(text)
    assert read(text, FOLDED) == ONE


def test_folding_reaches_the_catalog_and_the_question_and_keeps_the_usual_spelling(tmp_path):
    (tmp_path / "products.csv").write_text("item,price,category\nTEA,5,Drinks\nPost,3,DRINKS\n")
    sales, settings = [["Tea", "POST"], ["tea"], ["Tea"]], {"catalog": str(tmp_path / "products.csv")}
    with pytest.raises(InputError, match="line 3: 'DRINKS' and 'Drinks' may be one category"):
        mhui_stream.mine(sales, input=settings, level="category", top_k=5)
    for prices in (None, {"TEA": 5, "Post": 3}):
        result = mhui_stream.mine(
            sales, input=settings | {"names": "folded"}, prices=prices, exclude=["POST"], top_k=5
        )
        assert [(each.items, each.utility) for each in result.itemsets] == [(("tea",), 15)]
        assert result.labels == {"tea": "Tea"}


def test_a_filter_matches_any_spelling_of_a_word_but_not_of_a_code(read):
    text = "id,status,sku,price\n1,PAID,mug,20\n1,Paid.,tea,5\n1,paid,a1,7\n1,Void,jam,3\n1,Paid,A1,0\n"
    assert read(text, "input.where.status=Paid", "input.unless.sku=a1") == [ONE[0] | {"A1": 0}]


def test_a_total_among_an_orders_lines(read):
    text = orders([{"sku": "tea", "price": 5}], [{"sku": "tea", "price": 5}, {"sku": "Total", "price": 5}])
    with pytest.raises(InputError, match=r'line 2: .*\n  mine.exclude = \["Total"\].*\n.*"exact"'):
        read(text, name="sales.jsonl")
    assert read(text, EXACT, name="sales.jsonl")[1] == {"tea": 5, "Total": 5}
    lines = [{"item": "tea", "price": 5}, {"item": "Total", "price": 5}]
    assert mhui_stream.mine([lines], exclude=["Total"], top_k=1).window.utility == 5


def test_advice_on_a_second_total_keeps_the_first(read):
    with pytest.raises(InputError, match=r'input.unless.sku = \["Total", "Subtotal"\]'):
        read("id,sku,price\n1,tea,5\n1,Subtotal,5\n1,Total,6\n", "input.unless.sku=Total", "mine.exclude=bag")


def test_a_worker_goes_on_and_warns_even_of_what_comes_late(caplog):
    def sale(currency):
        return [PACKERS["msgpack"]({"currency": currency, "items": [{"sku": "tea", "price": 5}]})]

    decoder = MessageDecoder(job_with(), Catalog())
    decoder.decode(sale("USD") * 2000, None, [NOW] * 2000)
    for _ in range(200):
        assert money(decoder.decode(sale("JPY"), None, [NOW]).batch) == [{"tea": 5}]
    assert caplog.text.count("the amounts are in JPY and USD") == 1


@pytest.mark.parametrize(
    "text",
    [BASKETS, "mug,tea\ntrue,true\nfalse,true\n", "id,items\n1,mug|tea\n", orders(["mug"]), "1 2:3:1 2\n"],
)
def test_a_markdown_fence_is_no_data(text, read):
    assert read(f"```csv\r\n{text}```\r\n", name="sales") == read(text, name="sales")


@pytest.mark.parametrize(
    ("title", "body"),
    [("V1,V2,V3", BASKETS), ("Sales\nMarch 2024", BASKETS), ("Sales in March", "1 2 3\n2 3\n" * 6)],
)
def test_a_first_line_like_no_other_may_be_a_title(title, body, read):
    count, text = title.count("\n") + 1, f"{title}\n{body}"
    with pytest.raises(InputError, match=rf"line {count} may be a title.*\n  input.title_lines = {count}"):
        read(text, name="sales.txt")
    assert len(read(text, "input.title_lines=0", name="sales.txt")) == 12 + count
    assert read(body, name="sales.txt") == read(text, f"input.title_lines={count}", name="sales.txt")
    assert read.sales.tally.rows == 12 + count


def test_notes_and_a_title_above_an_empty_row_are_left_out(read):
    assert read(f"# Exported: 2024-03-01\ntea\nMarch report,,\n,,\n{BASKETS}") == read(f"tea\n{BASKETS}")


def test_a_first_basket_may_be_rare_where_others_are(read):
    assert len(read(f"fig,oat\n{BASKETS}kale\n# by the till\n")) == 14


def test_one_bad_cell_does_not_drop_its_column_from_a_matrix(read):
    with pytest.raises(InputError, match=r"line 4: .*'#N/A'"):
        read("mug,tea,jam,bun\n" + "true,true,false,false\n" * 2 + "true,#N/A,false,true\n")
