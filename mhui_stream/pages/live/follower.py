"""The thread that fills the board, which runs only while someone has the page open."""

import logging
import time
from collections.abc import Callable
from threading import Event, Thread

from mhui_stream.pages.live.board import Board

IDLE_SECONDS = 60.0
"""How long after the page's last request the output topic is still followed."""
RETRY_SECONDS = 5.0

Fill = Callable[[Board, Callable[[], bool]], None]
"""Reads the output topic into a board, for as long as its second argument gives True."""

log = logging.getLogger(__name__)


class Follower:
    def __init__(self, board: Board, fill: Fill) -> None:
        self.problem: str | None = None
        self._board = board
        self._fill = fill
        self._wanted_until = 0.0
        self._closed = Event()
        self._thread: Thread | None = None

    def follow(self) -> None:
        """Someone is looking."""
        self._wanted_until = time.monotonic() + IDLE_SECONDS
        if not (self._thread and self._thread.is_alive()):
            self._board.start_reading()
            self._thread = Thread(target=self._run, name="live-page", daemon=True)
            self._thread.start()

    def close(self) -> None:
        self._closed.set()
        if self._thread:
            self._thread.join(3)

    def _is_wanted(self) -> bool:
        return time.monotonic() < self._wanted_until and not self._closed.is_set()

    def _reading(self) -> bool:
        self.problem = None
        return self._is_wanted()

    def _run(self) -> None:
        while self._is_wanted():
            try:
                self._fill(self._board, self._reading)
            except Exception as error:  # whatever ails the page, the worker goes on
                if self.problem is None:
                    log.warning("The live page cannot read the output topic: %s", error)
                self.problem = "The output topic cannot be read; the worker's log says why."
                self._closed.wait(RETRY_SECONDS)
