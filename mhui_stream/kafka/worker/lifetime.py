"""A worker's tasks and threads, any of which can end it."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Callable, Coroutine
from typing import Any


class Lifetime:
    """Made on the event loop. It ends when `stop` is set, or at the first failure."""

    def __init__(self, stop: asyncio.Event) -> None:
        self.loop = asyncio.get_running_loop()
        self.error: BaseException | None = None
        self._stop = stop
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def is_ending(self) -> bool:
        return self._stop.is_set()

    def fail(self, error: BaseException) -> None:
        self.error = self.error or error
        self._stop.set()

    def soon(self, action: Callable[..., object], *arguments: object) -> None:
        """Any thread may call this, to have something done on the event loop."""
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self.loop.call_soon_threadsafe(action, *arguments)

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        def on_done(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()) and not self.is_ending:
                self.fail(error)

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(on_done)

    def repeat(self, look: Callable[[], None], interval: float) -> None:
        """Call something that blocks, again and again, in a thread of its own."""

        def keep_looking() -> None:
            try:
                while not self.is_ending:
                    time.sleep(interval)
                    look()
            except Exception as error:
                self.soon(self.fail, error)

        threading.Thread(target=keep_looking, daemon=True).start()
