"""Brings the body of an older format up to date, as it is read. Nothing is rewritten for the sake of it.

A new format raises `FORMAT` and adds one step here, which works on plain values and never changes again.
"""

from collections.abc import Callable
from typing import Any

from mhui_stream.job.values import milliseconds
from mhui_stream.windows.rows import OLD_IDENTITY

FORMAT = 2

Plain = dict[str, Any]

_SETTINGS_OF_1 = {"input.records": "orders", "input.scale": "1", "input.margin": "false"}


def migrate(kind: str, body: Plain, version: int) -> Plain:
    """`kind` is `head`, `chunk`, `source` or `relayed`."""
    for step in _STEPS[version - 1 :]:
        body = step[kind](body)
    return body


def _head_from_1(head: Plain) -> Plain:
    old = head["clock"]
    clock = {"open_from": old["open_from"], "dial": {}}
    if old["stream_time"] is not None:
        # No pace was kept. A record a slide believes what format 1 mostly would, until the real one shows.
        steps = [milliseconds(head["settings"]["window.slide"], "window.slide")] * 20
        clock |= {"now": [old["stream_time"], -1, 0, 0], "steps": steps}
        clock["dial"]["steps"] = len(steps)
    if old["jump"] is not None:
        clock |= {"waiting": [[old["jump"], -1, 0, 0]], "marks": [0]}
        clock["dial"]["heard"] = 1
    settings = head["settings"] and head["settings"] | _SETTINGS_OF_1
    standings = [[source, each | {"newest": each["stream_time"]}] for source, each in head["standings"]]
    return head | {
        "clock": clock,
        "settings": settings,
        "next_source": head["sources"],
        "standings": standings,
    }


def _chunk_from_1(chunk: Plain) -> Plain:
    """A row's identity cannot be worked out afresh, so it is flagged for repeats to be sought both ways."""
    count, least, width, excess = chunk["flags"]
    columns = {name: chunk[name] for name in ("amounts", "source", "position", "enters")}
    columns["flags"] = [count, least + OLD_IDENTITY, width, excess]
    return _run_from_1(chunk["lines"], columns | {"identity": _digests_from_1(chunk["identity"], count)})


def _source_from_1(source: Plain) -> Plain:
    is_empty = source["first"] is not None and not source["showing"]
    previous = source["previous"] and _run_from_1(source["previous"], {})
    return source | {"previous": previous, "emptied": source["last"] if is_empty else None}


def _relayed_from_1(message: Plain) -> Plain:
    count = message["times"][0]
    columns = {name: message[name] for name in ("amounts", "times", "stated")}
    columns |= {"ids": _digests_from_1(message["ids"], count), "keys": [count, 0, 0, b""]}
    batch = _run_from_1(message["lines"], columns)
    return message | {
        "batch": batch,
        "key_names": [None],
        "newest": message["stream_time"],
        "from_format_1": True,
    }


def _run_from_1(lists: Plain, columns: Plain) -> Plain:
    return {
        "names": lists["names"],
        "lengths": lists["lengths"],
        "columns": columns | {"items": lists["items"]},
    }


def _digests_from_1(digests: bytes, count: int) -> list[Any]:
    return [2 * count, 0, 8 if digests else 0, digests]


_STEPS: list[dict[str, Callable[[Plain], Plain]]] = [
    {"head": _head_from_1, "chunk": _chunk_from_1, "source": _source_from_1, "relayed": _relayed_from_1},
]
