import csv
import gzip
import io
import json
import random
import sys
from datetime import datetime
from decimal import Decimal

import openpyxl
import pandas as pd
import polars as pl
import pytest

from mhui_stream.digests import digests_of
from mhui_stream.errors import InputError
from mhui_stream.reading.catalog import Catalog, load_catalog
from mhui_stream.reading.files import opening, ordering
from mhui_stream.reading.files.tables import cells, sheets
from tests.reading.support import WEEKLY, WEIGHTED, baskets, batches_from_frame, job_with, read, transactions

LONDON = {**WEEKLY, "timezone": "Europe/London"}
HEADER = ["InvoiceNo", "StockCode", "Description", "Quantity", "InvoiceDate", "UnitPrice"]
ROWS = [
    [2, 22423, 'Stand, 12"', 1, datetime(2024, 7, 15, 13, 0), 1234.5],
    [1, "007", "Thé", 1200, datetime(2024, 3, 1, 8, 27), 0.125],
    [2, "007", "Thé", -3, datetime(2024, 7, 15, 13, 0), 0.1],
    [1, 22423, "Stand", 2, datetime(2024, 3, 1, 8, 26), 12.75],
]
IDS = digests_of(["1", "2"]).tolist()
EXPECTED = [
    ([("007", 1_500_000), ("22423", 255_000)], 1_709_281_560_000, IDS[0], None),
    ([("22423", 12_345_000), ("007", -3000)], 1_721_044_800_000, IDS[1], None),
]


def table(header=HEADER, date="%Y-%m-%d %H:%M:%S", number=str, **dialect):
    text = io.StringIO()
    rows = [[*row[:3], number(row[3]), row[4].strftime(date), number(row[5])] for row in ROWS]
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows([header, *rows])
    return text.getvalue()


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


@pytest.fixture
def save(tmp_path):
    def save(content, name="sales.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


FORMS = {
    "clean": table(),
    "windows": "\ufeff" + table(lineterminator="\r\n"),
    "old mac": table(lineterminator="\r"),
    "tabs": table(delimiter="\t"),
    "quoted": table(quoting=csv.QUOTE_ALL),
    "spaced": table().replace(",", ", ").replace("Stand,  ", "Stand, "),
    "inch mark": table().replace('"Stand, 12"""', 'Stand 12"'),
    "two lines in a cell": table().replace("Stand, ", "Stand,\n"),
    "german": "sep=;\n" + table(delimiter=";", number=german, date="%d.%m.%Y %H:%M"),
    "accounts": table(number=lambda n: f"${n:,}" if n > 0 else f"({-n})", date="%m/%d/%y %I:%M %p"),
    "offsets": table(date="%Y-%m-%dT%H:%M:%S.0009+00:00").replace("13:00:00.0009+00", "14:00:00+02"),
    "some in UTC": table().replace("13:00:00", "12:00:00Z", 1),
    "items by the line": table(["Receipt", "Items", "Note", "Units", "Time", "Price"]),
    "day first": table(date="%d/%m/%Y %H:%M"),
    "month names": table(date="%a, %d %b %Y %H:%M:%S"),
    "other names": table(["ORDER ID", "sku", "name", " Qty ", "created_at", "Price (£)"]),
    "shopify": table(["Name", "Lineitem sku", "Id", "Lineitem quantity", "Created at", "Lineitem price"]),
    "date and time apart": table(date="%Y-%m-%d,%H:%M", quoting=csv.QUOTE_NONE, escapechar="~")
    .replace("InvoiceDate", "Date,Time")
    .replace('~, 12~"', "")
    .replace("~", ""),
    "title and total": "Sales report\nBy:,A. Shop\n\n"
    + table().replace("\n1,", "\n\n,,,,,\n1,")
    + "Total,,,1200,,\n",
    "header twice": table().replace("\n1,", f"\n{','.join(HEADER)}\n1,"),
    "gzip": gzip.compress(table().encode()),
    "flat json": "".join(json.dumps(dict(zip(HEADER, row, strict=True)), default=str) + "\n" for row in ROWS),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_file(form, save):
    assert transactions(*read(save(FORMS[form]), job_with(LONDON))) == EXPECTED


def test_other_encodings_are_stated(save):
    for encoding in ("cp1252", "utf-16"):
        path = save(table().encode(encoding))
        with pytest.raises(InputError, match=r"input\.encoding"):
            read(path)
        assert transactions(*read(path, job_with(LONDON, encoding=encoding))) == EXPECTED


def test_damage_far_into_a_file_is_named(save, monkeypatch):
    monkeypatch.setattr(opening, "BLOCK_BYTES", 9999)
    text = b"id,item,price\n" + b"1,a,1\n" * 20_000
    for content, message in (
        (gzip.compress(text)[:-9], "ended before"),
        (text + b"1,\xe9,1", "line 20002: .*UTF-8"),
    ):
        with pytest.raises(InputError, match=rf"sales\.csv.*{message}"):
            read(save(content))


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FORMS["gzip"])))
    assert transactions(*read("-", job_with(LONDON))) == EXPECTED


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("March")
    for row in [[], ["Sales"], HEADER, *ROWS]:
        sheet.append(row)
    book.save(tmp_path / "sales.xlsx")
    assert transactions(*read(tmp_path / "sales.xlsx", job_with(LONDON))) == EXPECTED
    for bad in ("many", "#DIV/0!"):
        sheet["F5"] = bad
        book.save(tmp_path / "sales.xlsx")
        with pytest.raises(InputError, match="sheet 'March', row 5: "):
            read(tmp_path / "sales.xlsx")
    sheet.cell(4, HEADER.index("Quantity") + 1, "#N/A")
    book.save(tmp_path / "sales.xlsx")
    with pytest.raises(InputError, match="row 4: 'Quantity' is blank or an error value"):
        read(tmp_path / "sales.xlsx")


def test_frames_and_parquet(tmp_path):
    mixed = pd.DataFrame(ROWS, columns=HEADER).astype({"InvoiceNo": float})
    typed = pl.from_pandas(mixed.astype({"StockCode": str}))
    narrow = typed.cast({"UnitPrice": pl.Float32, "StockCode": pl.Categorical, "Quantity": pl.Decimal(9, 2)})
    zoned = typed.with_columns(
        pl.col("InvoiceDate").dt.replace_time_zone("Europe/London").dt.convert_time_zone("Asia/Tokyo")
    )
    for frame in (mixed, typed, narrow, zoned.lazy(), typed.to_arrow()):
        assert transactions(*batches_from_frame(frame, job_with(LONDON), Catalog())) == EXPECTED
    narrow.write_parquet(tmp_path / "sales.parquet")
    assert transactions(*read(tmp_path / "sales.parquet", job_with(LONDON))) == EXPECTED


def test_a_row_may_be_a_whole_transaction(save):
    job, expected = job_with(mine=WEIGHTED), [[("a b", 0), ("c", 0)], [("c", 0)]]
    assert baskets(*read(save('id,items\n1,"a b, c"\n2,c\n'), job)) == expected
    assert (
        baskets(*batches_from_frame(pd.DataFrame({"items": [["a b", "c"], ["c"]]}), job, Catalog()))
        == expected
    )
    lines = pl.List(pl.Struct({"item": pl.String, "price": pl.Float32}))
    nested = pl.DataFrame({"items": [[{"item": "a", "price": 1234.56}]]}, schema={"items": lines})
    assert baskets(*batches_from_frame(nested, job_with(), Catalog())) == [[("a", 12_345_600)]]


def test_an_id_is_one_transaction_within_a_file_a_key_and_gaps_of_six_hours(save, tmp_path):
    rows = [
        "1,N,2024-03-01 09:00,a",
        "1,S,2024-03-01 09:00,b",
        "1,N,,c",
        "1,N,2024-03-01 21:01,d",
        "1,N,2024-03-01 15:00,e",
    ]
    save("\n".join(["receipt,store,time,item", *rows]), "1.csv")
    save("receipt,store,time,item\n1,N,2024-03-01 09:00,f", "2.csv")
    for path in (tmp_path, tmp_path / "*.csv"):
        found = transactions(*read(path, job_with(mine=WEIGHTED)))
        assert [("".join(dict(basket)), key) for basket, *_, key in found] == [
            ("ace", "N"),
            ("b", "S"),
            ("d", "N"),
            ("f", "N"),
        ]


def test_times_around_a_change_of_the_clocks(save):
    times = ["2024-03-31 00:59:00", "2024-03-31 02:00:00", "2024-10-27 01:30:00", "2024-10-27 02:00:00"]
    path = save("id,item,price,time\n" + "".join(f"{n},a,1,{time}\n" for n, time in enumerate(times)))
    [batch] = read(path, job_with(LONDON))
    assert (batch.times // 1000).tolist() == [1_711_846_740, 1_711_846_800, 1_729_989_000, 1_729_994_400]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Bon,Artikel,Preis\n1,a,2.50", r"input.fields.item .* 'Bon', 'Artikel', 'Preis'"),
        ("Report\nBon,Artikel\n1,a\n1,b\n2,a", r"input.fields.item .* 'Bon', 'Artikel'"),
        ("item,price\na,1", "input.fields.id"),
        ("id,item,Price (net),Price (gross)\n1,a,1,2", "could each be the price"),
        ('id,item,price\n1,"a\nb",1\n\n1,c,x', "line 5: price is 'x'"),
        ("id,item,price\n1,a,1\n1,b,c,1", "line 3: the row has 4 cells"),
        ('id,item,price\n1,"a,1\n1,b,1\n1,"c",1', "line 2: .*quote"),
        ("id,item,price\n1,a,1\n,b,1", "line 3: id is blank"),
        ("id,item,price\n1,a,1\n1,,1", "line 3: .* no item"),
        ("id,item,price\n1,a,1\n1,b,", "line 3: item 'b' has no price"),
        ("id,item,price,qty\n1,a,1,NaN", "line 2: qty is 'NaN'"),
        ("id,item,price\n1,a,1.2.3", "line 2: price is '1.2.3'"),
        ('id,item,price\n1,a,"1,234"', "line 2: .*input.decimal_mark"),
        ("id;item;price\n1;a;1.234", "line 2: .*input.decimal_mark"),
        ("id,item,price,date\n1,a,1,01/02/2024", 'line 2: .*input.time_format to "%d/%m/%Y" or "%m/%d/%Y"'),
        ("id,item,price,date\n1,a,1,13/02/2024\n2,a,1,02/13/2024", "input.time_format"),
        ("id,item,price,date\n1,a,1,2024-01-01\n2,a,1,soon", "line 3: date is 'soon'"),
        (gzip.compress(table().encode())[:-9], "ended before"),
        (b"PK\x03\x04 and no more", "not a readable workbook"),
        (b"PAR1\x15 and no more", "not readable as Parquet"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(text, message, save):
    with pytest.raises(InputError, match=rf"sales\.csv.*{message}"):
        read(save(text), job_with(WEEKLY if "date" in str(text)[:20] else {}))


def test_settings_settle_what_is_ambiguous(save):
    fields = {"id": "Bon", "item": "artikel", "price": "Preis", "time": "Tag"}
    job = job_with(decimal_mark=",", time_format="%m/%d/%Y", fields=fields)
    [(basket, time, *_)] = transactions(*read(save("Bon;Artikel;Preis;Tag\n1;a;1.234;01/02/2024"), job))
    assert (basket, time) == ([("a", 12_340_000)], 1_704_153_600_000)


@pytest.mark.parametrize("window", [WEEKLY, {}])
@pytest.mark.parametrize("disorder", [0, 30, 3000])
def test_small_pieces_and_a_temporary_file_change_nothing(window, disorder, save, monkeypatch):
    rng = random.Random(disorder)
    rows = [f'{n // 4 % 40},"i\n{n}",1,{1_700_000_000_000 + n // 2 * 3_600_000}\n' for n in range(600)]
    rows = [rows[n] for n in sorted(range(600), key=lambda n: n + rng.random() * disorder)]
    path, job = save("id,item,price,time\n" + "".join(rows)), job_with(window)
    whole = transactions(*read(path, job))
    monkeypatch.setattr(opening, "BLOCK_BYTES", 500)
    monkeypatch.setattr(sheets, "FRAME_ROWS", 40)
    monkeypatch.setattr(ordering, "HELD_BYTES", 5000)
    pieces = read(path, job)
    assert transactions(*pieces) == whole
    assert len(whole) == 150
    assert disorder > 30 or max(map(len, pieces)) < 50


@pytest.mark.parametrize(
    "text",
    [
        "item,price,weight,label\n007,1234.5,0.25,Tea\n8,,1,\n",
        "Products\n\nSKU;Name;Unit Price;Weight\r\n007;Tea;1.234,50 €;0,25\r\n;;;\r\n8;;n/a;1\r\n",
        '[{"item": "007", "price": 1234.5, "weight": 0.25, "label": "Tea"}, {"item": 8, "weight": 1}]',
    ],
)
def test_forms_of_the_catalog(text, save):
    catalog = load_catalog(job_with(mine=WEIGHTED, catalog=str(save(text))))
    assert catalog == Catalog({"007": Decimal("1234.5")}, {"007": 2500, "8": 10_000}, {"007": "Tea"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,price\na,1\na,2", "line 3: item 'a' already has the price 1"),
        ("item,weight\na,-1", "line 2: the weight"),
        ("item,cena\na,1", "input.catalog_fields.price to one of 'item', 'cena'"),
        ("a,1\nb,2", "needs a header"),
        ("[]", "needs a header"),
    ],
)
def test_a_bad_catalog(text, message, save):
    with pytest.raises(InputError, match=message):
        load_catalog(job_with(mine=WEIGHTED, catalog=str(save(text))))


@pytest.mark.parametrize("last", ["b", " b", "b\t", "\u00a0b", "b\u3000"])
def test_the_last_of_many_bare_cells_is_trimmed_too(last):
    trimmed = cells.trimmed(pl.Series(["a"] * 20_000 + [None, last]), "item")
    assert trimmed.tail(3).to_list() == ["a", None, "b"]
