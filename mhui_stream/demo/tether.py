"""Child processes that cannot outlive their owner, however it ends.

Between the two stands a keeper, this file run as a script. It reads a pipe from the owner, which the
system closes even after SIGKILL; it then kills the child and removes the folder that it was left.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path


class Tethered:
    """A running command. It has a session of its own, so Ctrl-C reaches only its owner."""

    def __init__(self, command: Sequence[str | Path], log: Path, leftovers: Path) -> None:
        with log.open("ab") as output:
            self._keeper = subprocess.Popen(
                [sys.executable, "-I", "-S", __file__, leftovers, *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
                bufsize=0,
                start_new_session=True,
            )

    @property
    def running(self) -> bool:
        return self._keeper.poll() is None

    def send(self, how: signal.Signals) -> None:
        assert self._keeper.stdin is not None
        if self.running:
            with contextlib.suppress(BrokenPipeError):
                self._keeper.stdin.write(bytes([how]))

    def end(self, how: signal.Signals = signal.SIGKILL) -> None:
        """Send a signal and wait for the command to exit. The folder stays."""
        self.send(how)
        self._keeper.wait()
        assert self._keeper.stdin is not None
        self._keeper.stdin.close()


def _keep(leftovers: str, *command: str) -> int:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    orphaned = threading.Event()

    def obey() -> None:
        while order := os.read(0, 1):
            child.send_signal(order[0])
        orphaned.set()
        child.kill()

    signal.signal(signal.SIGTERM, lambda *_: child.kill())
    threading.Thread(target=obey, daemon=True).start()
    code = child.wait()
    if orphaned.is_set():
        shutil.rmtree(leftovers, ignore_errors=True)
    return code


if __name__ == "__main__":
    sys.exit(_keep(*sys.argv[1:]))
