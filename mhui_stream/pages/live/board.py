"""The live page's memory: every source's recent windows, in a bounded size.

The output topic is read newest part first. So a source is *settled*, and may be shown, only once a whole
part with one of its results has been read: until then its latest window may be yet to come.
"""

import heapq
import time
from collections.abc import Mapping
from threading import Lock
from typing import Any

from msgspec import Struct

from mhui_stream.model import Result
from mhui_stream.pages.live.history import History, Kept, Position, series_data
from mhui_stream.pages.page_data import store_name
from mhui_stream.pages.snapshots import snapshot

MOST_BYTES = 64_000_000


class Request(Struct):
    """What a page is showing."""

    store: str | None = None
    window: int | None = None
    search: str = ""
    listed: int = 50
    version: int | None = None
    """Of the windows that it has already."""


class Board:
    """Keeps to `most_bytes`: with many sources, histories get shorter, and then the quietest ones go."""

    def __init__(self, labels: Mapping[str, str], most_bytes: int = MOST_BYTES) -> None:
        self._labels = labels
        self._most_bytes = most_bytes
        self._lock = Lock()
        self._sources: dict[str, History] = {}
        self._settled: set[str] = set()
        self._touched: set[str] = set()
        self._watched: History | None = None
        self._bytes = 0
        self._overflowed = False
        self._unread: int | None = None
        self._version = time.time_ns() // 1000  # so that a page cannot confuse two boards

    def start_reading(self) -> None:
        """Whatever is held may have grown stale since the topic was last read."""
        with self._lock:
            self._settled.clear()
            self._touched.clear()
            self._unread = None

    def finish_part(self, unread: int) -> None:
        """A part of the topic has been read, and all that came after it; `unread` offsets are left."""
        with self._lock:
            self._settled |= self._sources.keys() & self._touched if unread else self._sources.keys()
            self._touched.clear()
            self._unread = unread

    def lacks(self, source_id: str, run: int, end: int, final: bool, position: Position) -> bool:
        """Whether a result is worth decoding."""
        with self._lock:
            history = self._sources.get(source_id)
            if history is None or run != history.run:
                return history is None or run > history.run
            return history.lacks(end, final, position)

    def add(self, result: Result, position: Position, *, new: bool) -> None:
        """Take a result that the board `lacks`: a `new` one, or one from the topic's past."""
        kept, source_id = Kept.of(snapshot(result, self._labels), position), result.source_id
        with self._lock:
            history = self._sources.get(source_id)
            if history is None and self._overflowed and not new:
                return  # it is quieter than those that were dropped, or is one of them
            self._bytes -= history.size() if history else 0
            if history is None or result.run > history.run:
                history = self._sources[source_id] = History(store_name(result.source), result.run)
            (self._settled if new else self._touched).add(source_id)
            history.add(result.window.end, kept)
            self._trim(history, self._most_bytes)
            self._bytes += history.size()
            if self._bytes > self._most_bytes:
                self._shrink()

    def view(self, request: Request) -> dict[str, Any]:
        """The largest stores that match the search, and one store's windows unless the page has them."""
        with self._lock:
            settled = {source_id: self._sources[source_id] for source_id in self._settled}
            stores = [(-each.latest.gross, source_id, each.name) for source_id, each in settled.items()]
            matching = [store for store in stores if request.search.casefold() in store[2].casefold()]
            view: dict[str, Any] = {
                "total": len(stores),
                "matching": len(matching),
                "stores": [
                    {"id": source_id, "name": name, "gross": -gross}
                    for gross, source_id, name in heapq.nsmallest(request.listed, matching)
                ],
                "loading": self._unread != 0,
                "unread": self._unread,
                "overflowed": self._overflowed,
                "newestFinal": max((each.last_final for each in settled.values()), default=None),
            }
            chosen = request.store or (min(stores)[1] if stores else "")
            history = self._watched = settled.get(chosen)
            if history is None:
                return view
            if request.window is not None and request.window not in history.held:
                history.held.append(request.window)
            view["store"] = {
                "id": chosen,
                "name": history.name,
                "version": history.version,
                "trimmed": history.dropped_to > float("-inf"),
            }
            windows = [kept for _, kept in sorted(history.windows.items())]
        if view["store"]["version"] != request.version:
            view["series"] = series_data(windows)
        return view

    def _trim(self, history: History, budget: float) -> None:
        """Sources share the budget equally, except that the one on the page may take a tenth."""
        sharers = len(self._sources)
        history.trim(budget / (min(sharers, 10) if history is self._watched else sharers))
        history.version = self._version = self._version + 1

    def _shrink(self) -> None:
        """Go well under the limit, so that this pass over every source is rare."""
        target = 0.8 * self._most_bytes
        for history in self._sources.values():
            self._trim(history, target)
        self._bytes = sum(history.size() for history in self._sources.values())
        quietest_first = sorted(self._sources.items(), key=lambda source: source[1].latest.position.offset)
        for source_id, history in quietest_first[:-1]:
            if self._bytes > target and history is not self._watched:
                self._bytes -= self._sources.pop(source_id).size()
                self._settled.discard(source_id)
                self._overflowed = True
