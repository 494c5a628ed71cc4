"""Hostile and oversized input, in processes of their own: with bounds checked, or memory and time capped."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import msgpack
import psutil

from mhui_stream.reading.catalog import Catalog
from mhui_stream.reading.messages import MessageDecoder
from tests.reading.support import PACKERS, WEIGHTED, decode, job_with

MIB = 2**20


def run(*arguments, **environment):
    command, root = [sys.executable, *arguments], Path(__file__).parents[2]
    done = subprocess.run(command, cwd=root, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout)


def test_mutated_messages_read_as_a_plain_reading_does():
    tally = run("-m", "tests.reading.fuzz", NUMBA_BOUNDSCHECK="1")
    assert min(tally["accepted"], tally["rejected"]) > 3000 > tally["not compared"]


def nested(depth):
    return [nested(depth - 1)] if depth > 1 else []


def causes_under_caps():
    """With 600 MB more address space and 30 s more CPU time than loading the kernels took."""
    jobs = {format: job_with(mine=WEIGHTED, format=format) for format in PACKERS}
    for job in jobs.values():
        decode([{"id": 1, "items": ["a"]}, b""], job)
    process = psutil.Process()
    resource.setrlimit(resource.RLIMIT_AS, (process.memory_info().vms + 600 * MIB,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (int(sum(process.cpu_times()[:2])) + 30,) * 2)
    messages = [
        {"items": [f"{number:0400}" for number in range(10_000)]},
        {"items": ["a"] * 10_001},
        {"items": [1] * 1_000_000},
        {"items": ["é" * 200 + "a"]},
        {"items": [], "other": nested(63)},
        {"items": [], "other": nested(64)},
        {"items": [], "other": "x" * (8 * MIB - 40)},
        {"items": [], "other": "x" * 8 * MIB},
    ]
    raw = {
        "msgpack": [b"\x91" * MIB, b"\x81\xa1a\xdb\xff\xff\xff\xff", b"\xdf\xff\xff\xff\xff" + b"\0" * MIB],
        "json": [b"[" * MIB, b'{"items": [1%s]}' % (b"0" * MIB), b'["\\n"' + b",{}" * 2 * MIB + b"]"],
    }
    causes = {}
    for format, job in jobs.items():
        rejects = (decode([value], job).rejects for value in [*messages, *raw[format]])
        causes[format] = [found[0].cause if found else None for found in rejects]
    print(json.dumps(causes))


def test_each_limit_under_caps_on_memory_and_time():
    causes = run("-c", "from tests.reading.test_limits import *; causes_under_caps()")
    shared = [None, "TooManyLines", "TooManyLines", "NameTooLong", None, "TooDeep", None, "TooLarge"]
    assert causes["msgpack"] == [*shared, "TooDeep", "Malformed", "Malformed"]
    assert causes["json"] == [*shared, "TooDeep", "Malformed", "NotATransaction"]


def test_the_decoder_keeps_nothing_of_ever_new_names():
    decoder = MessageDecoder(job_with({"scope": "key"}, WEIGHTED), Catalog())

    def blocks_after(rounds):
        for number in rounds:
            names = [f"{number}-{index}" for index in range(5000)]
            value = msgpack.packb({"id": number, "items": names})
            assert list(decoder.decode([value], [b"%d" % number], [0]).batch.names) == names
        return sys.getallocatedblocks()

    before = blocks_after(range(5))
    assert blocks_after(range(5, 60)) < before + 5000
