import subprocess
import sys

EVERY_DIGEST = """
import importlib, pkgutil, mhui_stream
from mhui_stream import compiled
for module in pkgutil.walk_packages(mhui_stream.__path__, "mhui_stream."):
    if not module.name.endswith("__main__"):
        names = vars(importlib.import_module(module.name))
        if {"kernel", "lean_kernel"} & names.keys():
            print(module.name, compiled._digest(module.name))
"""


def test_every_process_looks_for_compiled_code_in_the_same_place():
    first, second = (
        subprocess.check_output([sys.executable, "-c", EVERY_DIGEST], text=True) for _ in range(2)
    )
    assert "mhui_stream.reading.files.spmf" in first
    assert first == second
