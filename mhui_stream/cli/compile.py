"""`compile`: fill the kernel cache, as when building an image."""

import argparse
import logging
import sys
import time
from typing import get_args

from mhui_stream.job import load_job
from mhui_stream.job.mine import Algorithm
from mhui_stream.kafka.worker import wire
from mhui_stream.reading.messages import avro, protobuf_binary
from mhui_stream.warmup import warm_up, warm_up_files


def run(arguments: argparse.Namespace) -> None:
    logging.getLogger("mhui_stream.reading").setLevel(logging.WARNING)  # its notes would be on our samples
    began = time.monotonic()
    wire.warm_up()
    warm_up(load_job(arguments.job, arguments.set))
    if not arguments.job:  # with a job, only what its worker needs
        warm_up(load_job(None, ["mine.top_k=1"]))
        warm_up_files()
    if arguments.all:
        avro.warm_up()
        protobuf_binary.warm_up()
        warm_up(load_job(None, ["input.records=lines", "input.format=json", "mine.max_length=3"]))
    for algorithm in get_args(Algorithm) if arguments.all else ():
        measure = "weighted_support" if algorithm == "wsfi" else "utility"
        warm_up(
            load_job(None, [f"mine.algorithm={algorithm}", f"mine.measure={measure}", "mine.min_utility=1"])
        )
    print(f"The kernels are ready ({time.monotonic() - began:.1f} s).", file=sys.stderr)
