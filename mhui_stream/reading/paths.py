"""Paths in one decoded message: slow, and for explaining and sampling rather than for reading."""

from collections.abc import Iterable, Iterator
from typing import Any

from mhui_stream.reading.names import OF_AN_ORDER, plain

_DEEPEST = 6
_MOST_LISTED = 60


def value_at(value: Any, path: str) -> Any:
    """None if there is nothing there."""
    if isinstance(value, dict) and path in value:
        return value[path]
    for step in path.split("."):
        if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def walk(value: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every path and its value, objects and lists included. Only a list's first entry is entered."""
    entries = value.items() if isinstance(value, dict) else [("0", value[0])] if has_objects(value) else []
    for name, inner in entries:
        if isinstance(name, str):
            yield prefix + name, inner
            if prefix.count(".") < _DEEPEST:
                yield from walk(inner, f"{prefix}{name}.")


def has_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def lines_path(message: Any, stated: str | None) -> str | None:
    """Where the message has its list of lines, if it has."""
    if stated or not isinstance(message, dict):
        return stated if stated and isinstance(value_at(message, stated), list) else None
    lists = {plain(str(name)): name for name, value in message.items() if isinstance(value, list)}
    return next((lists[name] for name in OF_AN_ORDER["items"] if name in lists), None)


def paths_of(values: Iterable[Any], within: str | None = None) -> list[str]:
    """The paths that end in a value or a list, but for those inside the list at `within`."""
    found = (path for value in values for path, inner in walk(value) if not isinstance(inner, dict))
    return list(dict.fromkeys(path for path in found if not path.startswith(f"{within}.")))


def listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(repr(name[:60]) for name in names[:_MOST_LISTED]) + more or "none"
