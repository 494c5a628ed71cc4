"""Seeded input, as untidy as a real topic's: disorder, retries, tombstones, aborts, poison, every codec."""

import contextlib
import random
import threading
import time

from confluent_kafka import KafkaException, Producer
from msgspec.msgpack import encode

from mhui_stream.kafka.connection import connect, producer_config
from mhui_stream.kafka.topics import count_partitions
from mhui_stream.kafka.worker.cluster import PROMPT
from mhui_stream.windows.clock import MOST_WITNESSES

START = 1_700_000_000_000
YEAR = 365 * 86_400_000
YEAR_2099 = 4_070_908_800_000
TICK = 10
"""Milliseconds of event time between two sales."""
CODECS = ("none", "gzip", "snappy", "lz4", "zstd")
STORES = 3
FAST_BY = 59 * 60_000
LATE = "late"
"""The field that marks a sale which is meant to be late."""

_BASKET = [{"item": "a", "utility": 1}]
POISON = (
    b"\xc1\xff\x00 not MessagePack",
    b"",
    b"\x91" * 100_000 + b"\x01",
    encode([1, 2, 3]),
    encode({"items": "many"}),
    encode({"items": [{"item": "a", "quantity": "two", "price": {}}]}),
    encode({"items": [{"item": "a", "utility": float("nan")}]}),
    encode({"items": _BASKET})[:-3],
    encode({"items": _BASKET, "time": YEAR_2099}),
)
"""Each of these must become a dead letter."""


class Feed:
    """Sends to every input partition of a job, and keeps one clock for them all."""

    def __init__(self, job, seed=0):
        self.sales = 0
        self._job, self._random = job, random.Random(seed)
        self._producers = [Producer(self._config(compression_type=codec)) for codec in CODECS]
        self._transactional = None
        self.places, self._recent = [], []
        self.fast_share = 0.0
        """Of the sales, those that come from a till whose clock is `FAST_BY` ahead."""
        self._lock = threading.RLock()
        lines = [
            {"item": f"item-{n}", "quantity": q, "price": 1.25 + n % 7} for n in range(60) for q in (1, 2, -1)
        ]
        weights = [(1 if line["quantity"] > 0 else 0.05) / (4 + n) for n, line in enumerate(lines)]
        self._baskets = [
            self._random.choices(lines, weights, k=self._random.randint(1, 8)) for _ in range(5000)
        ]
        self.find_partitions()

    @property
    def now(self):
        return START + self.sales * TICK

    def find_partitions(self):
        """A new partition begins with the year 2099, and then with enough sales to give it a stream time.

        Until it has one, a replay finds none of its sales late, whereas workers have published the past.
        """
        with self._lock:
            admin = connect(self._job)
            counts = {topic: count_partitions(admin, topic) for topic in self._job.input.topics}
            places = [(topic, number) for topic, count in counts.items() for number in range(count)]
            new, self.places = [place for place in places if place not in self.places], places
            for producer in self._producers:
                producer.list_topics(timeout=30)
            self._transactional = None
            self.send([(place, None, POISON[-1]) for place in new])
            self.level(new)

    def level(self, places=None):
        """Bring partitions' stream times to the present. It can take many records to confirm a jump."""
        values = [encode({"time": self.now - back, "items": _BASKET}) for back in range(MOST_WITNESSES)[::-1]]
        places = self.places if places is None else places
        self.send([(place, b"store-0", value) for place in places for value in values])

    def send_wrong_times(self):
        """Twenty records in a row that are days or years ahead, or have no time and so take Kafka's."""
        with self._lock:
            ahead = self._random.choice((3 * 86_400_000, YEAR, None))
            times = [ahead and self.now + ahead + number * TICK for number in range(20)]
            values = [
                encode({"id": f"wrong-{self.sales}-{n}", "time": at, "items": _BASKET})
                for n, at in enumerate(times)
            ]
            place = self._random.choice(self.places)
            on_time = encode({"time": self.now, "items": _BASKET})
            self.send([(place, b"store-0", value) for value in (on_time, *values, on_time)])

    @contextlib.contextmanager
    def open_transaction(self):
        """Hide all that is sent to the first partition from committed readers, for the length of a block."""
        producer = Producer(self._config(transactional_id=f"{self._job.name}-open"))
        producer.init_transactions()
        producer.begin_transaction()
        self.send([(self.places[0], b"gone", None)], producer)
        try:
            yield self.places[0]
        finally:
            producer.abort_transaction()

    def send(self, records, producer=None):
        producer = self._random.choice(self._producers) if producer is None else producer
        for (topic, partition), key, value in records:
            producer.produce(topic, value, key, partition, headers=None if key else {"till": "7"})
        producer.flush()

    def records(self, count):
        return [self._record() for _ in range(count)]

    def burst(self, count):
        with self._lock:
            records, way = self.records(count), self._random.random()
            if way < 0.8:
                self.send(records)
            else:
                self.transact(records, commit=way < 0.92)

    @contextlib.contextmanager
    def flowing(self, rate):
        """Send about `rate` records a second for the length of the block."""
        stop = threading.Event()

        def flow():
            due = time.monotonic()
            while not stop.wait(max(0, due - time.monotonic())):
                self.burst(rate // 10)
                due = max(due + 0.1, time.monotonic() - 1)

        thread = threading.Thread(target=flow, daemon=True)
        thread.start()
        try:
            yield
            assert thread.is_alive(), "the input stopped flowing"
        finally:
            stop.set()
            thread.join(60)

    def _record(self):
        choose, chance = self._random.choice, self._random.random()
        place = choose(self.places)
        if chance < 0.001:
            return place, None, choose(POISON)
        if chance < 0.003:
            return place, b"gone", None
        if chance < 0.01 and self._recent:
            return choose(self._recent)  # a producer's retry
        self.sales += 1
        on_time, items = self.now - int(self._random.random() * 300), choose(self._baskets)
        moment = on_time
        if chance < 0.0102:
            moment += choose((-YEAR, YEAR))
        elif chance < 0.0104:
            items = [{"item": f"bulk-{self.sales}-{n}", "utility": 0.01} for n in range(3000)]
        elif chance < 0.02:
            moment -= self._random.randrange(60_000)
        elif self._random.random() < self.fast_share:
            moment += FAST_BY
        key = b"store-%d" % (self.sales % STORES)
        record = (
            place,
            key,
            encode({"id": self.sales, "time": moment, "items": items, LATE: moment < on_time}),
        )
        self._recent = [*self._recent[-4:], record]
        return record

    def transact(self, records, commit=True):
        try:
            if self._transactional is None:
                self._transactional = Producer(self._config(transactional_id=f"{self._job.name}-feed"))
                self._transactional.init_transactions()
            self._transactional.begin_transaction()
            self.send(records, self._transactional)
            (self._transactional.commit_transaction if commit else self._transactional.abort_transaction)()
        except KafkaException:
            # The log decides what counted. A new producer ends the transaction, if it is still open.
            self._transactional = None
            self.transact([], commit=False)

    def _config(self, **more):
        return PROMPT | producer_config(self._job, retry_backoff_ms=10, **more)
