"""The experiments of the two papers: `python -m scripts.experiments`."""

import os

os.environ["NUMBA_NUM_THREADS"] = "1"  # the papers' methods have one thread, so `auto` gets one too
