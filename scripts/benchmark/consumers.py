"""Peers that only unpack a topic's records: `consumers.py bare|quix|faust ADDRESS TOPIC COUNT`.

Each prints its records a second, from the first record on. Quix Streams pins an older confluent-kafka than
ours, so this file imports nothing of the project and runs in any Python that has the peer.
"""

import os
import sys
import time

import msgpack


def counter(count):
    seen, began = 0, 0.0

    def unpack(value):
        nonlocal seen, began
        msgpack.unpackb(value)
        seen += 1
        if seen == 1:
            began = time.perf_counter()
        elif seen == count:
            print("", count / (time.perf_counter() - began), flush=True)
            os._exit(0)

    return unpack


def bare(address, topic, count):
    from confluent_kafka import Consumer, TopicPartition

    # By default librdkafka rests for a second whenever its queue has filled.
    consumer = Consumer({"bootstrap.servers": address, "group.id": "bare", "fetch.queue.backoff.ms": 10})
    consumer.assign([TopicPartition(topic, 0, 0)])
    consumer.poll()
    seen, began = 1, time.perf_counter()
    while seen < count:
        records = consumer.consume(min(10_000, count - seen), 1)
        for record in records:
            msgpack.unpackb(record.value())
        seen += len(records)
    print(count / (time.perf_counter() - began))


def quix(address, topic, count):
    from quixstreams import Application

    app = Application(
        address,
        consumer_group=f"quix-{os.getpid()}",
        auto_offset_reset="earliest",
        consumer_extra_config={"fetch.queue.backoff.ms": 10},
        loglevel="ERROR",
    )
    app.dataframe(app.topic(topic, value_deserializer="bytes")).update(counter(count))
    app.run()


def faust(address, topic, count):
    import faust

    app = faust.App(f"faust-{os.getpid()}", broker=f"kafka://{address}", web_enabled=False)
    unpack = counter(count)

    @app.agent(app.topic(topic, value_serializer="raw"))
    async def read(stream):
        async for value in stream:
            unpack(value)

    faust.Worker(app, loglevel="ERROR", redirect_stdouts=False, quiet=True).execute_from_commandline()


if __name__ == "__main__":
    peer, address, topic, count = sys.argv[1:]
    {"bare": bare, "quix": quix, "faust": faust}[peer](address, topic, int(count))
