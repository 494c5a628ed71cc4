from confluent_kafka import Producer
from msgspec.msgpack import encode

from mhui_stream.kafka.connection import producer_config
from mhui_stream.kafka.reader import read_results
from scripts.faults.feed import START
from scripts.faults.rig import wait_for


def sale(second, items="ab", **more):
    lines = [{"item": item, "utility": 2} for item in items]
    return encode({"time": START + int(second * 1000), "items": lines, **more})


def send(rig, values, partition=0, key=None, headers=None, **config):
    job = rig.job
    producer, errors = Producer(producer_config(job, **config)), []
    for value in values:
        producer.produce(
            job.input.topics[0],
            value,
            key,
            partition,
            headers=headers,
            on_delivery=lambda e, _: errors.append(e),
        )
    producer.flush()
    assert not any(errors)


def results(rig):
    return list(read_results(rig.job, from_start=True, until_end=True))


def finals(rig, count=0):
    """The final results, once there are `count` of them."""

    def enough():
        rig.check_workers()
        found = [result for result in results(rig) if result.final]
        return [found] if len(found) >= count else None

    return wait_for(enough, f"{count} final results", 60)[0]


def work_off(rig, values):
    """Send records, and run a worker until it has committed them."""
    send(rig, values)
    worker = rig.workers[0].start() if rig.workers else rig.add_worker()
    rig.wait_until_caught_up()
    worker.terminate()
    return worker


def assert_stops(worker, *phrases, code=1):
    assert worker.wait(60) == code, worker.log
    assert all(phrase in worker.log for phrase in phrases), worker.log
    assert "Traceback" not in worker.log, worker.log
