"""The live page's memory: each source's recent windows, read from the output topic while someone looks."""

import heapq
import logging
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from threading import Event, Lock, Thread
from typing import Any

import msgspec

from mhui_stream.job import Job
from mhui_stream.model import Result
from mhui_stream.pages.snapshots import Bundles, Snapshot, page_window, snapshot
from mhui_stream.results.text import source_name

MOST_BYTES = 32_000_000
MOST_WINDOWS = 60
_SOURCE_OVERHEAD = 700  # bytes, apart from its windows and its name
_LISTED_SOURCES = 50
_RETRY_SECONDS = 5

Follow = Callable[[Event], Iterator[Result]]
"""Yields the output topic's recent results and then its new ones, until the event is set."""

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _History:
    name: str
    run: int
    gross: float = 0
    version: int = 0
    windows: dict[int, bytes] = field(default_factory=dict)
    """Snapshots, by their window's end."""

    def size(self) -> int:
        return _SOURCE_OVERHEAD + 4 * len(self.name) + sum(map(len, self.windows.values()))

    def trim(self, most_bytes: float) -> None:
        while len(self.windows) > MOST_WINDOWS or (len(self.windows) > 1 and self.size() > most_bytes):
            del self.windows[min(self.windows)]


class Board:
    """Keeps to `most_bytes`: with many sources, histories get shorter, and then the quietest ones go."""

    def __init__(self, job: Job, labels: Mapping[str, str], most_bytes: int = MOST_BYTES) -> None:
        self._job = job
        self._labels = labels
        self._most_bytes = most_bytes
        self._lock = Lock()
        self._sources: OrderedDict[str, _History] = OrderedDict()
        self._watched: _History | None = None
        self._bytes = 0
        self._version = time.time_ns() // 1000  # so that a page cannot confuse two boards

    def add(self, result: Result) -> None:
        if result.job != self._job.name:  # jobs may share an output topic
            return
        packed = msgspec.msgpack.encode(snapshot(result))
        with self._lock:
            history = self._sources.get(result.source_id)
            if history and result.run < history.run:
                return
            self._bytes -= history.size() if history else 0
            if history is None or result.run > history.run:
                history = _History(source_name(result.source) or "All sales", result.run)
            self._sources[result.source_id] = history
            self._sources.move_to_end(result.source_id)
            self._version += 1
            history.windows[result.window.end] = packed
            history.gross, history.version = result.window.gross_utility, self._version
            self._trim(history, self._most_bytes)
            self._bytes += history.size()
            if self._bytes > self._most_bytes:
                self._shrink()

    def view(self, chosen: str | None, search: str = "", known_version: int | None = None) -> dict[str, Any]:
        """The largest sources that match `search`, and one source's windows unless the page has them."""
        with self._lock:
            search = search.casefold()
            matching = [entry for entry in self._sources.items() if search in entry[1].name.casefold()]
            listed = heapq.nsmallest(_LISTED_SOURCES, matching, lambda entry: (-entry[1].gross, entry[0]))
            view: dict[str, Any] = {
                "total": len(self._sources),
                "matching": len(matching),
                "sources": [{"id": id, "name": each.name, "gross": each.gross} for id, each in listed],
            }
            if chosen not in self._sources:
                chosen = listed[0][0] if listed else None
            history = self._watched = self._sources.get(chosen or "")
            if history is None or history.version == known_version:
                return view
            source = {"id": chosen, "name": history.name, "version": history.version}
            packed = sorted(history.windows.items())
        bundles, timezone = Bundles(self._labels), self._job.window.timezone
        shots = [msgspec.msgpack.decode(value, type=Snapshot) for _, value in packed]
        # With emit = "changes", no final may ever come to replace a provisional result.
        last_final = max((index for index, shot in enumerate(shots) if shot.final), default=-1)
        current = [shot for index, shot in enumerate(shots) if shot.final or index > last_final]
        windows = [page_window(shot, bundles, timezone) for shot in current]
        return {**view, "source": {**source, "windows": windows, "bundles": bundles.described()}}

    def _trim(self, history: _History, budget: float) -> None:
        """Sources share the budget equally, except that the one on the page may take a tenth."""
        sharers = len(self._sources)
        history.trim(budget / (min(sharers, 10) if history is self._watched else sharers))

    def _shrink(self) -> None:
        """Go well under the limit, so that this pass over every source is rare."""
        target = 0.8 * self._most_bytes
        for history in self._sources.values():
            self._trim(history, target)
        self._bytes = sum(history.size() for history in self._sources.values())
        while self._bytes > target and len(self._sources) > 1:
            self._bytes -= self._sources.popitem(last=False)[1].size()


class Follower:
    """Fills a new board in a thread of its own, until it is stopped."""

    def __init__(self, job: Job, labels: Mapping[str, str], follow: Follow) -> None:
        self.board = Board(job, labels)
        self.problem: str | None = None
        self._stop = Event()
        self._thread = Thread(target=self._run, args=(follow,), name="live-page", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()

    def join(self, timeout: float) -> None:
        self._thread.join(timeout)

    def _run(self, follow: Follow) -> None:
        while not self._stop.is_set():
            try:
                for result in follow(self._stop):
                    self.problem = None
                    self.board.add(result)
                    if self._stop.is_set():
                        break
            except Exception as error:  # whatever ails the page, the worker goes on
                if self.problem is None:
                    log.warning("The live page cannot read the output topic: %s", error)
                self.problem = "The output topic cannot be read; the worker's log says why."
            self._stop.wait(_RETRY_SECONDS)
