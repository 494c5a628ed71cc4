"""Imported once by the server that forks the workers, so that none of them has to load the kernels."""

import scripts.faults.child  # noqa: F401
from mhui_stream.job import load_job
from mhui_stream.warmup import warm_up

warm_up(load_job(None, ["window.size=4s", "window.slide=1s", "window.scope=global", "mine.top_k=5"]))
