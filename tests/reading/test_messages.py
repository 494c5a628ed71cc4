import contextlib
import random
from datetime import UTC, datetime
from fractions import Fraction

import msgpack
import numpy as np
import pytest

from mhui_stream.digests import digests_of
from mhui_stream.errors import InputError, JobError
from mhui_stream.reading.catalog import Catalog
from mhui_stream.reading.messages import pack_message
from mhui_stream.reading.messages.transcoding import from_json
from mhui_stream.reading.times import parse_time
from tests.reading.support import (
    NOW,
    PACKERS,
    WEEKLY,
    WEIGHTED,
    baskets,
    batch_from_objects,
    decode,
    job_with,
    transactions,
)

NOON = 1_719_835_200_000  # 2024-07-01T12:00Z
both_formats = pytest.mark.parametrize("format", PACKERS)


def line(**fields):
    return {"items": [{"item": "a", **fields}]}


@both_formats
@pytest.mark.parametrize(
    ("fields", "amount"),
    [
        ({"quantity": 3, "price": 0.1}, 3000),
        ({"quantity": 0.455, "price": 2.55}, 11602),  # 1.16025, a tie
        ({"quantity": 0.445, "price": 2.55}, 11348),  # 1.13475
        ({"utility": -0.00015}, -2),
        ({"utility": 0, "price": 7}, 0),
        ({"utility": None, "quantity": None, "price": "19.99"}, 199_900),
        ({"utility": "0.000050000000000000000001"}, 1),
        ({"quantity": 10**19, "price": 1e-19}, 10_000),
        ({"utility": "900719925474.0992"}, 2**53),
        ({"quantity": -200, "price": 70_000}, -14 * 10**10),
    ],
)
def test_amounts_are_exact(format, fields, amount):
    assert baskets(decode([line(**fields)], job_with(format=format)).batch) == [[("a", amount)]]


@pytest.mark.parametrize("decimals", [0, 2, 4, 9])
def test_products_agree_with_fractions(decimals):
    rng = random.Random(decimals)
    pairs = [
        (rng.randint(-3000, 3000) / 200, rng.randint(0, 10 ** rng.randint(1, 7)) / 200) for _ in range(5000)
    ]
    batch = decode([line(quantity=q, price=p) for q, p in pairs], job_with(decimals=decimals)).batch
    assert batch.amounts.tolist() == [
        round(Fraction(str(q)) * Fraction(str(p)) * 10**decimals) for q, p in pairs
    ]


def test_a_float32_means_its_shortest_decimal():
    value = msgpack.packb(line(quantity=1000, price=1234.56), use_single_float=True)
    assert decode([value]).batch.amounts.tolist() == [12_345_600_000]


def test_kernels_read_floats_as_their_decimals():
    rng = random.Random(1)
    singles = np.array(
        [rng.random() * 10 ** rng.randint(-6, 6) for _ in range(3000)] + [2.0**n for n in range(-30, 22)],
        "f4",
    )
    values = [msgpack.packb(line(utility=float(single)), use_single_float=True) for single in singles]
    assert decode(values, job_with(decimals=9)).batch.amounts.tolist() == [
        round(Fraction(str(single)) * 10**9) for single in singles
    ]
    seconds = [round(rng.random() * 1.7e9, rng.choice([0, 3, 3, 6, 9])) for _ in range(3000)]
    batch = decode([{"time": time, "items": []} for time in seconds], job_with(time_unit="s")).batch
    assert batch.times.tolist() == [int(Fraction(repr(time)) * 1000) for time in seconds]


def test_a_long_json_number_keeps_its_digits():
    text = b'{"n": 1%s, "items": [{"item": "a", "utility": 0.00005000000000000000001}]}' % (b"0" * 40)
    assert decode([text], job_with(format="json")).batch.amounts.tolist() == [1]


@both_formats
def test_a_whole_number_means_its_digits(format):
    ids = [7, "7", -3, 2**64 - 1, "é", 7.0, "", None]
    messages = [{"id": name, "items": [7, "7", {"item": 7.0}, "007", -1]} for name in ids]
    batch = decode(messages, job_with(mine=WEIGHTED, format=format)).batch
    assert [name for name, _ in baskets(batch)[0]] == ["7", "7", "7", "007", "-1"]
    assert (batch.ids == digests_of(["7", "7", "-3", str(2**64 - 1), "é", "7", None, None])).all()


@both_formats
def test_fields_are_found_by_their_paths(format):
    fields = {"id": "order.number", "key": "order.number", "time": "at.utc", "items": "order.lines"}
    fields |= {"item": "product.a_long_name_1", "utility": "price"}
    job = job_with({"scope": "key"}, format=format, fields=fields)
    product = {"a_long_name_2": "no", "a_long_name_1": "tea", "price": 9}
    lines = [{"price": 2, "quantity": 5, "tags": [{"price": []}], "product": product}]
    message = {"items": 1, "order": {"lines": lines, "number": 12}, "at.utc": NOON, "id": []}
    assert transactions(decode([message], job).batch) == [
        ([("tea", 20_000)], NOON, digests_of(["12"])[0].tolist(), "12")
    ]
    plain = {"id": 12, "time": NOON, "items": [{"item": "tea", "utility": 2}]}
    assert transactions(decode([pack_message(plain, job)], job).batch) == transactions(
        decode([message], job).batch
    )


@pytest.mark.parametrize(
    ("time", "settings"),
    [
        (NOON, {}),
        (str(NOON), {}),
        (NOON + 0.9, {}),
        ("2024-07-01T12:00:00Z", {}),
        ("2024-07-01 13:00", {}),
        ("2024-07-01T14:00:00.0004+02:00", {}),
        ("1 Jul 2024 1:00 PM", {}),
        ("01.07.2024 13:00", {}),
        ("2024-07-01 08:00:00 -0400", {}),
        (msgpack.Timestamp(NOON // 1000, 5), {}),
        (NOON // 1000, {"time_unit": "s"}),
        (NOON * 10**6 + 999_999, {"time_unit": "ns"}),
        (45474.5416666667, {"time_unit": "excel"}),
        ("07/01/2024 13h", {"time_format": "%m/%d/%Y %Hh"}),
        (2024070113, {"time_format": "%Y%m%d%H"}),
    ],
)
def test_spellings_of_one_time(time, settings):
    job = job_with({"timezone": "Europe/London"}, **settings)
    batch = decode([{"time": time, "items": []}], job).batch
    assert (batch.times.tolist(), batch.stated.tolist()) == ([NOON], [True])


def test_a_message_with_no_time_takes_its_records():
    batch = decode([{"items": []}], job_with(WEEKLY)).batch
    assert (batch.times.tolist(), batch.stated.tolist()) == ([NOW], [False])
    assert decode([{"items": []}], job_with(WEEKLY), stamp=-1).rejects[0].cause == "MissingTime"
    assert len(decode([{"items": []}], stamp=-1).batch) == 1


def test_options_are_read_in_the_jobs_zone():
    assert parse_time("2024-07-01T21:00", job_with({"timezone": "Asia/Tokyo"})) == NOON
    with pytest.raises(JobError, match="not a time"):
        parse_time("yesterday", job_with())


@pytest.mark.parametrize(
    ("value", "cause", "named"),
    [
        (b"", "Malformed", "input.format"),
        (b'{"items": []}', "Malformed", "input.format"),
        (msgpack.packb({"items": []}) + b"\0", "Malformed", "goes on"),
        (b"\x81\xa5items\xdd\xff\xff\xff\xff", "Malformed", "MessagePack"),
        (msgpack.packb([1]), "NotATransaction", "items"),
        ({"cart": []}, "MissingItems", "input.fields.items"),
        ({"items": "a"}, "BadItems", "list"),
        ({"items": [{"ref": "a", "price": 1}]}, "MissingItem", "lines are 'ref', 'price'"),
        ({"items": [["a"]]}, "BadItem", "a list"),
        ({"items": [True]}, "BadItem", "true"),
        ({"items": [msgpack.ExtType(5, b"")]}, "BadItem", "item is of an unknown type;"),
        (b"\x81\xa5items\x91\xa3\xed\xa0\x80", "BadText", "UTF-8"),
        (b"\x82\xa2id\xa1\xff\xa5items\x90", "BadText", "id"),
        (line(), "MissingPrice", "input.catalog"),
        (line(price=float("nan")), "BadAmount", "price"),
        (line(price=1, quantity=True), "BadAmount", "quantity"),
        (line(utility=float("-inf")), "BadAmount", "utility"),
        (line(price="1,5,"), "BadAmount", "'1,5,'"),
        (line(price="1,234"), "AmbiguousAmount", "input.decimal_mark"),
        (line(price=1e300, quantity=1e300), "AmountTooLarge", "input.decimals"),
        ({"items": [{"item": "a", "utility": sign * 5e11} for sign in (1, -1)]}, "AmountTooLarge", "add up"),
        ({"id": {}, "items": []}, "BadId", "id"),
        ({"time": NOON // 1000, "items": []}, "AmbiguousTime", "input.time_unit"),
        ({"time": "01/07/2024", "items": []}, "AmbiguousTime", "input.time_format"),
        ({"time": "2024-02-30", "items": []}, "BadTime", "2024-02-30"),
        ({"time": NOON * 1000, "items": []}, "TimeOutOfRange", "input.time_unit"),
        ({"time": "0001-01-01", "items": []}, "TimeOutOfRange", "1900"),
        ({"time": NOW + 3_600_001, "items": []}, "TooFarAhead", "input.max_future"),
    ],
)
def test_a_bad_record_is_rejected_alone(value, cause, named):
    good = {"time": NOW + 3_600_000, "items": [{"item": "good", "price": 1}]}
    decoded = decode([good, None, value, good])
    [reject] = decoded.rejects
    assert (reject.row, reject.cause) == (2, cause)
    assert named in reject.message
    assert (decoded.rows.tolist(), decoded.tombstones, list(decoded.batch.names)) == ([0, 3], 1, ["good"])
    assert baskets(decoded.batch) == [[("good", 10_000)]] * 2


@both_formats
def test_no_records(format):
    assert [len(decode(values, job_with(format=format)).batch) for values in ([], [None], [b"x"])] == [
        0,
        0,
        0,
    ]


def test_distinct_record_keys_stay_distinct():
    keys = [b"\xff", b"hex:ff", b"north", None, b"k" * 401, b"north"]
    decoded = decode([{"items": []}] * 6, job_with({"scope": "key"}), keys)
    assert [key for *_, key in transactions(decoded.batch)] == [
        "hex:ff",
        "hex:6865783a6666",
        "north",
        None,
        "north",
    ]
    assert [(reject.row, reject.cause) for reject in decoded.rejects] == [(4, "NameTooLong")]


def test_ignored_returns_need_no_price():
    message = {"items": [{"item": "a", "quantity": -1}, {"item": "b", "utility": -2}]}
    batch = decode([message, line(quantity=-1, price=1), message], job_with(returns="ignore")).batch
    assert baskets(batch) == [[("b", -20_000)], [], [("b", -20_000)]]


def test_the_catalog_gives_prices_and_requires_weights(tmp_path):
    path = tmp_path / "catalog.csv"
    path.write_text("item,price,weight\na,0.00005,0.5\nb,1,\n")
    batch = decode([line(quantity=1000), line(price=2), line(quantity=3)], job_with(catalog=str(path))).batch
    assert batch.amounts.tolist() == [500, 20_000, 2]
    decoded = decode([line(price="free"), {"items": ["b"]}], job_with(mine=WEIGHTED, catalog=str(path)))
    assert (baskets(decoded.batch), decoded.rejects[0].cause) == ([[("a", 0)]], "MissingWeight")


def test_python_objects():
    lines = ({"item": np.int64(7), "quantity": np.int8(2), "price": np.float32(1234.56)},)
    sale = {"time": datetime(2024, 7, 1, 12, tzinfo=UTC), "key": "north", "items": lines, "other": object()}
    [(basket, time, _, key)] = transactions(batch_from_objects([sale], job_with(), Catalog()))
    assert (basket, time, key) == ([("7", 24_691_200)], NOON, "north")
    job = job_with(mine=WEIGHTED)
    assert baskets(batch_from_objects([["a"], {"b"}, np.array([3])], job, Catalog())) == [
        [("a", 0)],
        [("b", 0)],
        [("3", 0)],
    ]
    for bad, problem in (("ab", "must be a list"), (["\ud800"], "surrogate"), ([object()], "whole number")):
        with pytest.raises(InputError, match=f"transaction 1: .*{problem}"):
            batch_from_objects([["a"], bad], job, Catalog())


@pytest.mark.parametrize("zone", ["UTC", "Europe/London"])
def test_the_kernel_reads_iso_times_as_python_does(zone):
    rng, job = random.Random(4), job_with({"timezone": zone})
    texts = []
    for _ in range(4000):
        parts = [rng.randint(0, most) for most in (13, 32, 24, 60, 60)]
        text = "{}-{:02}-{:02}T{:02}:{:02}:{:02}".format(
            rng.choice([1969, 1970, 2000, 2023, 2024, 2100]), *parts
        )
        text += rng.choice(["", ".", ".5", ".0129", ".123456789"]) + rng.choice(
            ["", "Z", "+01:00", "-11:30", "+24:00"]
        )
        at = rng.randrange(8 * len(text))
        texts.append(text[:at] + rng.choice("x 0-:") * (at < len(text)) + text[at + 1 :])
    expected = {}
    for row, text in enumerate(texts):
        with contextlib.suppress(JobError):
            expected[row] = parse_time(text, job)
    decoded = decode([{"time": text, "items": []} for text in texts], job, stamp=-1)
    assert dict(zip(decoded.rows.tolist(), decoded.batch.times.tolist(), strict=True)) == expected
    assert len(expected) > 1000


def test_json_is_refused_exactly_where_it_is_not_utf8():
    chance, pieces = (
        random.Random(3),
        [b"a", b"bcdefghij", "é".encode(), "€".encode(), b"\xc3", b"\xa9", b"\xe2\x82"],
    )
    for _ in range(2000):
        names = [b"".join(chance.choices(pieces, [3, 9, 3, 3, 1, 1, 1], k=5)) for _ in range(2)]
        faults = {}
        from_json([b'"%s"' % name for name in names], faults)
        assert list(faults) == [
            row for row, name in enumerate(names) if name.decode(errors="ignore").encode() != name
        ]
