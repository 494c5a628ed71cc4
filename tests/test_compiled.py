import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mhui_stream import compiled

KERNEL = """
from mhui_stream.compiled import kernel
from mhui_stream.tables import (
    primes,
)
PRIMES = primes.PRIMES

@kernel
def first():
    return PRIMES[0]
"""


@pytest.fixture
def package(tmp_path):
    """A package with one kernel, which reads an array from two imports away."""
    files = {
        "__init__.py": "",
        "first.py": KERNEL,
        "tables/__init__.py": "",
        "tables/primes.py": "from mhui_stream.tables.values import PRIMES",
        "tables/values.py": "import numpy; PRIMES = numpy.array([2])",
        "command.py": "from mhui_stream.first import first; print(first())",
    }
    (tmp_path / "mhui_stream/tables").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / "mhui_stream" / name).write_text(text)
    return Path(shutil.copy(compiled.__file__, tmp_path / "mhui_stream")).parent


def run(package):
    """What the kernel returns, and whether it had to be compiled."""
    settings = {"NUMBA_CACHE_DIR": str(package.parent / "cache"), "NUMBA_DISABLE_JIT": "0"}
    command = [sys.executable, "-B", "-m", "mhui_stream.command"]
    done = subprocess.run(
        command, cwd=package.parent, env=os.environ | settings, check=True, capture_output=True, text=True
    )
    return int(done.stdout), "Compiling" in done.stderr


def test_only_a_change_that_a_kernel_can_see_compiles_it_again(package):
    assert run(package) == (2, True)
    (package / "command.py").write_text("from mhui_stream.first import first; print(first() + 10)")
    assert run(package) == (12, False)
    (package / "tables/values.py").write_text("import numpy; PRIMES = numpy.array([3])")
    assert run(package) == (13, True)


def test_only_our_own_long_unused_folders_are_removed(package):
    old = [f"mhui_stream-{'a' * 16}", f"mhui_stream.mining.small-{'b' * 16}"]
    foreign, recent = f"other-{'c' * 16}", f"mhui_stream-{'d' * 16}"
    cache = package.parent / "cache"
    for name in (*old, foreign, recent):
        (cache / name / "code").mkdir(parents=True)
        if name != recent:
            os.utime(cache / name, (0, 0))
    run(package)
    own = f"mhui_stream-{compiled.source_digest(package)}"
    assert {folder.name for folder in cache.iterdir()} == {foreign, recent, own}


def test_the_package_imports_itself_only_as_the_digest_expects():
    for path in Path(compiled.__file__).parent.rglob("*.py"):
        lines = path.read_text().splitlines()
        assert not any(line.startswith(("from .", "import mhui_stream")) for line in lines), path
