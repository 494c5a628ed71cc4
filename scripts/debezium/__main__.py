"""python -m scripts.debezium: needs PostgreSQL's server and Java 17 or later, and takes about a minute.

A shop's order lines are inserted, changed and deleted day by day. Three connectors with different settings
feed a worker each, and every final window must equal what SQL gave at the end of that day.
"""

import argparse
import random
import sys
import tempfile
from contextlib import ExitStack
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path

from mhui_stream.demo.local_broker import LocalBroker
from mhui_stream.job import build_job
from mhui_stream.kafka.reader import read_results
from mhui_stream.kafka.topics import apply_topics
from scripts.debezium.services import DEBEZIUM_VERSION, kafka_connect, postgresql
from tests.kafka.support import records, worker

FIRST_DAY = datetime(2024, 7, 1)
SNAPSHOT_DAYS, DAYS, ORDERS_A_DAY = 2, 6, 300
TABLES = ("lines", "logged_lines")
_JSON = "org.apache.kafka.connect.json.JsonConverter"
_NO_SCHEMAS = {f"{part}.converter": _JSON for part in ("key", "value")} | {
    f"{part}.converter.schemas.enable": "false" for part in ("key", "value")
}
# By name: the table, the connector's properties, the job's [input], and the topic's partitions.
SETUPS = {
    "defaults": ("lines", {}, {}, 1),
    "bare": ("lines", _NO_SCHEMAS, {"decimal_scales": {"price": 2}}, 1),
    "spread": (
        "logged_lines",
        {"message.key.columns": "public.logged_lines:order_id"},
        {"fields": {"line": "id"}},
        3,
    ),
}
SCHEMA = """
CREATE TABLE lines (
    id serial PRIMARY KEY, order_id int NOT NULL, sku text NOT NULL, quantity numeric NOT NULL,
    price numeric(10, 2) NOT NULL, created_at timestamp NOT NULL);
CREATE TABLE logged_lines (LIKE lines INCLUDING INDEXES);
ALTER TABLE logged_lines ALTER id ADD GENERATED ALWAYS AS IDENTITY;
ALTER TABLE logged_lines REPLICA IDENTITY FULL;
"""
UTILITIES = """
WITH sold AS (
    SELECT order_id, sku, sum(quantity * price) AS amount FROM lines
    WHERE created_at >= '{start}' AND created_at < '{end}' GROUP BY order_id, sku)
SELECT sku, sum(amount), count(*) FROM sold GROUP BY sku
UNION ALL
SELECT a.sku || ' ' || b.sku, sum(a.amount + b.amount), count(*)
FROM sold a JOIN sold b ON a.order_id = b.order_id AND a.sku < b.sku GROUP BY a.sku, b.sku
"""


def sales_of(day, chance):
    rows = []
    for number in range(ORDERS_A_DAY):
        time = FIRST_DAY + timedelta(days=day + (number + 0.5) / ORDERS_A_DAY)
        for sku in chance.choices("abcdefgh", k=chance.randint(1, 5)):
            quantity, price = chance.choice(["1", "2", "0.25"]), chance.randint(1, 9999) / 100
            rows.append(f"({day * ORDERS_A_DAY + number + 1}, '{sku}', {quantity}, {price}, '{time}')")
    return [f"INSERT INTO {{table}} (order_id, sku, quantity, price, created_at) VALUES {', '.join(rows)}"]


def changes_on(day, chance):
    """To the lines of this day and the one before."""
    statements = []
    for _ in range(ORDERS_A_DAY // 2):
        order, other = (
            chance.randint((day - 1) * ORDERS_A_DAY + 1, (day + 1) * ORDERS_A_DAY) for _ in range(2)
        )
        line = f"id = (SELECT min(id) FROM {{table}} WHERE order_id = {order})"
        beside = f"FROM (SELECT order_id, created_at FROM {{table}} WHERE order_id = {other} LIMIT 1) other"
        beside += f" WHERE {line}"
        choices = [
            f"UPDATE {{table}} SET price = price + 1.01, quantity = 3 WHERE {line}",
            f"UPDATE {{table}} SET sku = 'i' WHERE {line}",
            f"UPDATE {{table}} SET (order_id, created_at) = (other.order_id, other.created_at) {beside}",
            f"DELETE FROM {{table}} WHERE {line}",
            f"DELETE FROM {{table}} WHERE order_id = {order}",
        ]
        statements.append(chance.choice(choices))
    return statements


def job_for(name, kafka):
    table, _, settings, partitions = SETUPS[name]
    return build_job(
        {
            "name": name,
            "kafka": {"bootstrap.servers": kafka},
            "topics": {"partitions": partitions},
            "input": {
                "topics": [f"{name}.public.{table}"],
                "format": "json",
                "records": "debezium",
                **settings,
            },
            "window": {"size": "2d", "slide": "1d", "timezone": "America/New_York", "scope": "global"},
            "mine": {"min_utility": 0.0001, "max_length": 2},
            "output": {"topic": f"{name}-results"},
        }
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    chance, expected = random.Random(parser.parse_args().seed), []
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mhui-debezium-")))
        kafka, database = stack.enter_context(LocalBroker()).address, stack.enter_context(postgresql())
        database.run(SCHEMA)

        def live_through(day):
            statements = sales_of(day, chance) + (changes_on(day, chance) if day >= SNAPSHOT_DAYS else [])
            database.run("".join(f"{each.format(table=table)};" for table in TABLES for each in statements))
            start, end = (FIRST_DAY + timedelta(days=day + shift) for shift in (-1, 1))
            rows = database.run(UTILITIES.format(start=start, end=end))
            expected.append({items: (Decimal(utility), int(support)) for items, utility, support in rows})

        jobs, workers = [job_for(name, kafka) for name in SETUPS], []
        for job in jobs:
            apply_topics(job)
            (folder / job.name).mkdir()
            workers.append(stack.enter_context(worker(job, folder / job.name)))
        for day in range(SNAPSHOT_DAYS):
            live_through(day)
        connectors = {
            name: {"table.include.list": f"public.{table}", **properties}
            for name, (table, properties, _, _) in SETUPS.items()
        }
        stack.enter_context(kafka_connect(kafka, database, connectors, folder))
        for day in range(SNAPSHOT_DAYS, DAYS + 1):  # the last one only closes the day before
            live_through(day)
        return sum(not agrees(*pair, expected[:DAYS]) for pair in zip(jobs, workers, strict=True))


def agrees(job, process, expected):
    try:
        process.wait_for_finals(job, len(expected))
    except AssertionError:
        print(f"{job.name}: the results did not come.\n{process.log.read_text()[-3000:]}")
    finals = [result for result in read_results(job, True, True) if result.final]
    same = sum(
        by_sql
        == {
            " ".join(sorted(each.items)): (Decimal(str(each.utility)), each.support)
            for each in result.itemsets
        }
        for result, by_sql in zip(finals, expected, strict=False)
    )
    events, rejects = (len(records(job, topic)) for topic in (job.input.topics[0], job.dead_letter_topic))
    print(
        f"{job.name}: {events:,} records from Debezium {DEBEZIUM_VERSION}, {rejects} dead letters; "
        f"{same} of {len(expected)} windows equal SQL in all {sum(map(len, expected))} itemsets"
    )
    return same == len(expected) and not rejects


if __name__ == "__main__":
    sys.exit(main())
