"""Stream processors that only unpack each record: `python peers.py quix|faust ADDRESS TOPIC RECORDS FOLDER`.

Each prints its records a second, counted from its first record. This file imports nothing of ours, so
that it can run in another environment.
"""

import os
import sys
import time
import uuid

import msgpack


def counter(records):
    seen, started = 0, 0.0

    def unpack(value):
        nonlocal seen, started
        msgpack.unpackb(value)
        seen, started = seen + 1, started or time.perf_counter()
        if seen == records:
            print("\n", records / (time.perf_counter() - started), flush=True)  # after Faust's spinner
            os._exit(0)

    return unpack


def quix(address, topic, unpack, folder):
    from quixstreams import Application

    app = Application(
        address,
        consumer_group=uuid.uuid4().hex,
        auto_offset_reset="earliest",
        state_dir=folder,
        loglevel="ERROR",
    )
    app.dataframe(app.topic(topic, value_deserializer="bytes")).update(unpack)
    app.run()


def faust(address, topic, unpack, folder):
    import faust

    app = faust.App(uuid.uuid4().hex, broker=f"kafka://{address}", datadir=folder, web_enabled=False)

    @app.agent(app.topic(topic, value_serializer="raw"))
    async def records(stream):
        async for value in stream:
            unpack(value)

    faust.Worker(app, quiet=True, loglevel="error", redirect_stdouts=False).execute_from_commandline()


if __name__ == "__main__":
    peer, address, topic, records, folder = sys.argv[1:]
    {"quix": quix, "faust": faust}[peer](address, topic, counter(int(records)), folder)
