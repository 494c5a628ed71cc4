"""`init`, alone and fitted to events in well-known systems' shapes. The values are invented."""

import json
import re
import tomllib
from pathlib import Path

import pytest

import mhui_stream
from mhui_stream.cli.main import main
from mhui_stream.job import load_job
from mhui_stream.kafka.topics import apply_topics
from mhui_stream.reading.catalog import Catalog
from mhui_stream.reading.messages import MessageDecoder
from tests.kafka.support import send
from tests.reading.exports import AMAZON, GROCERIES, INSTACART
from tests.reading.protobuf_shop import protobuf_shop
from tests.reading.registry import CREDENTIALS, framed, record, serving, written
from tests.reading.support import NOW, baskets

ISO, SECONDS = "2024-03-14T09:00:00Z", 1_710_406_800


def shopify(number, cancelled=None):
    def line(sku, name, quantity, price, *discounts):
        shares = [{"amount": amount, "discount_application_index": 0} for amount in discounts]
        own = {"id": 86, "product_id": 63, "sku": sku, "title": name, "name": name, "quantity": quantity}
        taxes = [{"title": "VAT", "price": "1.00", "rate": 0.2}]
        return own | {
            "price": price,
            "total_discount": "0.00",
            "discount_allocations": shares,
            "tax_lines": taxes,
        }

    lines = [line("mug", "Blue mug", 2, "12.00", "3.00", "1.00"), line(None, "tea", 1, "5.00")]
    return {
        "id": 8200 + number,
        "order_number": 1000 + number,
        "name": f"#{1000 + number}",
        "test": False,
        "created_at": "2024-03-14T05:00:00-04:00",
        "cancelled_at": cancelled,
        "currency": "USD",
        "total_price": "31.00",
        "customer": {"id": 115, "created_at": "2020-01-01T00:00:00Z"},
        "fulfillments": [{"id": 9, "line_items": lines[:1]}] * (number % 2),
        "shipping_lines": [{"id": 27, "title": "Post", "price": "4.00"}],
        "line_items": lines,
    }


def square(number, state="COMPLETED"):
    def line(item, quantity, base, gross, discount):
        amounts = {"base_price": base, "gross_sales": gross, "total_discount": discount, "total_tax": 90}
        amounts["total"] = gross - discount + 90
        money = {f"{name}_money": {"amount": cents, "currency": "USD"} for name, cents in amounts.items()}
        return {"uid": "u1", "catalog_object_id": item, "name": item.title(), "quantity": quantity} | money

    lines = [line("mug", "2", 1000, 2200, 200), line("tea", "1", 500, 500, 0)]  # the mug has a modifier
    order = {"id": f"o{number}", "location_id": "L1", "customer_id": "C1", "created_at": ISO, "state": state}
    return {"order": order | {"line_items": lines, "total_money": {"amount": 2680, "currency": "USD"}}}


def stripe(number, kind, lines):
    sale = {"id": f"s_{number}", "created": SECONDS, "currency": "usd", "customer": "cus_1"}
    sale |= {name: {"object": "list", "data": data} for name, data in lines.items()}
    return {"id": f"evt_{number}{kind}", "created": SECONDS + 9, "type": kind, "data": {"object": sale}}


def stripe_checkout(number, kind="checkout.session.completed"):
    def line(item, quantity, unit, discount):
        amounts = {"amount_subtotal": quantity * unit, "amount_discount": discount, "amount_tax": 90}
        price = {"id": "price_1", "product": item, "unit_amount": unit}
        own = {"id": "li_1", "description": item.title(), "quantity": quantity, "price": price}
        return own | amounts | {"amount_total": quantity * unit - discount + 90}

    return stripe(number, kind, {"line_items": [line("mug", 2, 1100, 200), line("tea", 1, 500, 0)]})


def stripe_invoice(number, kind="invoice.paid"):
    def line(item, quantity, amount, *discounts):
        own = {"id": "il_1", "description": f"{quantity} of {item}", "quantity": quantity, "amount": amount}
        shares = [{"amount": cents, "discount": "di_1"} for cents in discounts]
        return own | {"discount_amounts": shares, "pricing": {"price_details": {"product": item}}}

    return stripe(number, kind, {"lines": [line("mug", 2, 2200, 200), line("tea", 1, 500)]})


def segment(number, event="Order Completed"):
    products = [
        {"product_id": "507", "sku": "mug", "name": "Blue mug", "price": 10, "quantity": 2},
        {"product_id": "505", "sku": "tea", "name": "Loose tea", "price": 5},
    ]
    properties = {"order_id": f"o{number}", "total": 29, "currency": "USD", "products": products}
    return {"type": "track", "event": event, "userId": "u1", "timestamp": ISO, "properties": properties}


def ga4(number, name="purchase"):
    items = [
        {"item_id": "mug", "item_name": "Blue mug", "price": 10, "discount": 2, "quantity": 2},
        {"item_id": "tea", "item_name": "Loose tea", "price": 5, "quantity": 1},
    ]
    params = {"transaction_id": f"T{number}", "currency": "USD", "value": 25, "items": items}
    return {
        "client_id": "1.2",
        "timestamp_micros": SECONDS * 10**6,
        "events": [{"name": name, "params": params}],
    }


def own(number):
    lines = [{"product": {"code": "mug"}, "count": 2, "unitPriceCents": 1000}]
    lines.append({"product": {"code": "tea"}, "count": 1, "unitPriceCents": 500})
    return {"kind": "sold", "order": {"number": number, "bookedAt": "14/03/2024 09:00", "cart": lines}}


EVENTS = {
    "shopify": [shopify(1), shopify(2), shopify(3), shopify(3, cancelled=ISO)],
    "square": [square(1, "OPEN"), square(1), square(2), square(3, "CANCELED")],
    "stripe checkout": [
        stripe_checkout(3, "checkout.session.expired"),
        stripe_checkout(1),
        stripe_checkout(2),
    ],
    "stripe invoice": [
        stripe_invoice(1, "invoice.created"),
        stripe_invoice(1),
        stripe_invoice(2),
        stripe(4, "charge.succeeded", {}),
    ],
    "segment": [
        *[segment(3, "Checkout Started")] * 3,
        segment(1),
        segment(2),
        {"type": "page", "name": "Home"},
    ],
    "ga4": [ga4(1, "begin_checkout"), ga4(1), ga4(2), ga4(2, "refund")],
    "a shop's own": [{"kind": "viewed", "page": 7}, own(1), own(2)],
}


@pytest.fixture
def started(tmp_path, capsys):
    def start(text, *options, name="sales.jsonl"):
        (tmp_path / name).write_text(text)
        path = tmp_path / "job.toml"
        assert main(["init", str(path), "--from", str(tmp_path / name), *options]) == 0, (
            capsys.readouterr().err
        )
        start.said = capsys.readouterr().err
        return path, tmp_path / name

    return start


def as_lines(events):
    return "".join(json.dumps(event) + "\n" for event in events)


@pytest.mark.parametrize("system", EVENTS)
def test_order_events_give_the_right_money(system, started, mine):
    path, sales = started(as_lines(EVENTS[system]))
    assert " 20.00 + " in started.said
    assert ": 2 transactions worth 50.00" in started.said
    [result] = mine("--job", path, sales, "--set=mine.bundles=", "--set=mine.top_k=1").results
    [best] = result["itemsets"]
    assert (result["window"]["transactions"], best["items"], best["utility"]) == (2, ["mug", "tea"], 50)
    values = [json.dumps(event).encode() for event in EVENTS[system]]
    decoded = MessageDecoder(load_job(path), Catalog()).decode(values, None, [NOW] * len(values))
    assert (decoded.rejects, set(decoded.batch.times.tolist())) == ([], {SECONDS * 1000})
    assert baskets(decoded.batch)[0] == [("mug", 200_000), ("tea", 50_000)]
    assert system == "a shop's own" or decoded.batch.customers.all()


@pytest.mark.parametrize("system", ["Shopify", "Square", "Stripe", "Segment", "GA4"])
def test_the_manuals_recipes_give_the_same(system):
    page = (Path(__file__).parents[2] / "docs/recipes.md").read_text()
    recipe = tomllib.loads(re.search(rf"### {system}\n.*?```toml\n(.*?)```", page, re.DOTALL)[1])
    events = next(EVENTS[name] for name in EVENTS if name.startswith(system.lower()))
    result = mhui_stream.mine(events, input=recipe["input"], top_k=1)
    assert (result.window.transactions, result.itemsets[0].items, result.window.utility) == (
        2,
        ("mug", "tea"),
        50,
    )


def test_a_record_for_each_line(started, mine):
    rows = [
        {"id": n, "order_id": 1, "sku": sku, "price": 5, "ts": ISO} for n, sku in enumerate(["mug", "tea"])
    ]
    path, sales = started(as_lines({"row": row} for row in rows))
    assert load_job(path).input.records == "lines"
    assert '# line = "row.id"' in path.read_text()
    assert mine("--job", path, sales).results[0]["window"]["transactions"] == 1
    path.unlink()
    path, sales = started(as_lines({"before": None, "after": row | {"ts": ISO}, "op": "c"} for row in rows))
    assert load_job(path).input.records == "debezium"
    assert mine("--job", path, sales).results[0]["window"]["utility"] == 10


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (AMAZON, ['utility = "item-price" .* gives 25.00', '# price = "item-price" .* gives 45.00']),
        (GROCERIES, ['id = "Member_number"', 'measure = "weighted_support"', 'size = "7d"']),
        (INSTACART, ['# size = "7d"']),
        ("id,sku,price,date\n1,a,2,01/02/2024\n", ['time_format = "%d/%m/%Y"', '# time_format = "%m/%d/%Y"']),
    ],
)
def test_a_table_gets_its_likeliest_reading_and_the_others_as_comments(text, lines, started, mine):
    path, sales = started(text, name="sales.csv")
    assert [line for line in lines if not re.search(f"^{line}", path.read_text(), re.MULTILINE)] == []
    assert mine("--job", path, sales).code == 0


def test_a_cancelling_event_withdraws_its_order_and_a_lower_total_is_net(started, mine):
    placed = {"type": "OrderPlaced", "time": ISO, "lines": [{"sku": "a", "qty": 2, "price": 50, "total": 90}]}
    events = [placed | {"id": 1}, placed | {"id": 2}, {"type": "OrderCancelled", "id": 2, "time": ISO}]
    path, sales = started(as_lines(events))
    assert mine("--job", path, sales).results[0]["window"]["utility"] == 90


def test_a_tables_cancelled_rows_are_left_out_and_its_refunds_offered(started, mine):
    rows = "1,Paid,a,2,no\n2,Cancelled,a,3,no\n3,Failed,a,5,no\n4,Refunded,a,7,no\n5,Paid,a,11,yes\n"
    path, sales = started("id,Order Status,sku,price,Void?\n" + rows, name="sales.csv")
    assert '# "Order Status" = ["Cancelled", "Failed", "Refunded"]' in path.read_text()
    assert "2 transactions worth 9.00" in started.said
    assert mine("--job", path, sales).results[0]["window"]["utility"] == 9


def test_a_kind_is_no_id_and_a_lines_currency_is_a_filter(started, mine):
    sales = [("sale", "USD"), ("sale", "USD"), ("sale", "JPY"), ("quote", "USD")]
    path, file = started(
        as_lines(
            {"transaction": kind, "time": ISO, "items": [{"sku": "a", "price": 2, "currency": currency}]}
            for kind, currency in sales
        )
    )
    window = mine("--job", path, file).results[0]["window"]
    assert (window["transactions"], window["utility"]) == (2, 4)


def test_an_orders_total_on_its_line_records_is_not_their_money(started):
    path, _ = started(as_lines({"order_id": 1, "sku": sku, "total": 30} for sku in "ab"))
    assert load_job(path).mine.measure == "weighted_support"
    assert '# utility = "total"' in path.read_text()


def test_several_orders_in_a_record_are_not_cut_to_the_first(tmp_path, capsys):
    (tmp_path / "a.jsonl").write_text(as_lines([ga4(1) | {"events": ga4(1)["events"] + ga4(2)["events"]}]))
    assert main(["init", "-", "--from", str(tmp_path / "a.jsonl")]) == 2
    assert "several orders, in events" in capsys.readouterr().err


def test_what_is_stated_wins(started):
    path, _ = started(
        as_lines(EVENTS["segment"]),
        "--set=input.where.event=Checkout Started",
        "--set=input.fields.item=product_id",
    )
    job = load_job(path)
    assert (job.input.where, job.input.fields.item) == ({"event": "Checkout Started"}, "product_id")


def test_records_with_no_lines_give_their_paths_and_no_job(tmp_path, capsys):
    (tmp_path / "a.jsonl").write_text('{"sensor": {"heat": 20}}')
    assert main(["init", str(tmp_path / "job.toml"), "--from", str(tmp_path / "a.jsonl")]) == 2
    assert "'sensor.heat'" in capsys.readouterr().err
    assert not (tmp_path / "job.toml").exists()


def test_from_an_unknown_topic_to_its_sales(new_job, tmp_path, capfd):
    job, path = (
        new_job(
            topics={"partitions": 2},
            input={"format": "json"},
            window={"size": "1d", "slide": "1d", "scope": "global"},
        ),
        tmp_path / "job.toml",
    )
    apply_topics(job)
    words = [
        "init",
        str(path),
        "--topic",
        job.input.topics[0],
        f"--set=kafka.bootstrap.servers={job.kafka['bootstrap.servers']}",
    ]
    assert main(words) == 2
    assert "no records" in capfd.readouterr().err
    send(job, EVENTS["segment"][:4], partition=0)
    send(job, EVENTS["segment"][4:], partition=1)
    assert main(words) == 0
    assert "2 transactions worth 50.00" in capfd.readouterr().err
    assert main(["replay", "--job", str(path)]) == 0
    [result] = map(json.loads, capfd.readouterr().out.splitlines())
    assert (result["window"]["transactions"], result["window"]["utility"]) == (2, 50)
    assert main(["replay", "--job", str(path), "--set=input.fields.discount=rebate"]) == 2
    assert "is a path that no record has" in capfd.readouterr().err


def test_replay_refuses_what_mine_would_and_init_settles_it(new_job, tmp_path, capfd):
    job, path = new_job(input={"format": "json"}, window={"size": "1d", "slide": "1d"}), tmp_path / "job.toml"
    apply_topics(job)
    sales = [("Tea", "USD"), ("TEA", "usd"), ("Tea", "JPY")]
    send(job, [{"time": ISO, "currency": each, "items": [{"sku": sku, "price": 2}]} for sku, each in sales])
    servers = f"--set=kafka.bootstrap.servers={job.kafka['bootstrap.servers']}"
    assert main(["init", str(path), "--topic", job.input.topics[0], servers]) == 0
    assert main(["replay", "--job", str(path)]) == 0
    assert json.loads(capfd.readouterr().out)["window"]["utility"] == 4
    for unset, problem in (("names", "'TEA' and 'Tea' may be one item"), ("where", "are in JPY and USD")):
        assert main(["replay", "--job", str(path), f"--set=input.{unset}="]) == 2
        assert re.search(f"/0, offsets 0 to 2: .*{problem}", capfd.readouterr().err)


@pytest.mark.parametrize("format", ["avro", "protobuf"])
def test_a_topic_with_a_registry(format, new_job, tmp_path, capfd):
    job, path = new_job(topics={"partitions": 1}, window={"size": "1d", "slide": "1d"}), tmp_path / "job.toml"
    apply_topics(job)
    line = record("Line", sku="string", qty="int", unit_price="double")
    schema = record("Sale", order_id="string", lines={"type": "array", "items": line})
    with serving({"/schemas/ids/1": {"schema": json.dumps(schema)}}) as server, protobuf_shop() as shop:
        if format == "avro":
            registry, lines = (
                {"url": server.url, **CREDENTIALS},
                [{"sku": "mug", "qty": 2, "unit_price": 12.5}],
            )
            send(job, [framed(1, written(schema, {"order_id": each, "lines": lines})) for each in "ab"])
        else:
            registry, write = shop
            lines = [{"item": "mug", "quantity": {"value": 2}, "price": {"units": 12, "nanos": 500_000_000}}]
            send(job, [write("shop.Till.Sale", id=each, items=lines) for each in "ab"])
        options = [f"--set=input.registry.{key}={value}" for key, value in registry.items()]
        options.append(f"--set=kafka.bootstrap.servers={job.kafka['bootstrap.servers']}")
        assert main(["init", str(path), "--topic", job.input.topics[0], *options]) == 0
        assert "2 transactions worth 50.00" in capfd.readouterr().err
        assert load_job(path).input.format == format
        assert main(["replay", "--job", str(path)]) == 0
    assert json.loads(capfd.readouterr().out)["window"]["utility"] == 50


def test_init_writes_out_the_defaults_and_the_options_and_replaces_nothing(tmp_path, capsys):
    path = tmp_path / "shop.toml"
    settings = ["input.fields.item=sku", "kafka.client.id=till", "topics.partitions=3", "name=shop"]
    assert main(["init", str(path), *(f"--set={setting}" for setting in settings)]) == 0
    job = load_job(path)
    assert job.mine == load_job().conditions
    assert (job.name, job.input.fields.item, job.topics.partitions) == ("shop", "sku", 3)
    assert (job.window.scope, job.kafka["client.id"]) == ("global", "till")
    assert main(["init", str(path)]) == 2
    assert "--force" in capsys.readouterr().err
    assert load_job(path) == job
    assert main(["init", "-", '--set=input.fields={item="sku"}']) == 2


def test_every_commented_line_of_the_template_is_valid_too(tmp_path, capsys):
    main(["init", "-"])
    text = re.sub(r"^# ", "", capsys.readouterr().out, flags=re.MULTILINE)
    (tmp_path / "job.toml").write_text(text)
    assert (
        load_job(tmp_path / "job.toml").input.same_id == tomllib.loads(text)["input"]["same_id"] == "replace"
    )
