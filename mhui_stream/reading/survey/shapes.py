"""Finds an order's lines and fields in sample messages, wherever they are nested."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from mhui_stream.reading import paths
from mhui_stream.reading.names import A_WORD, KINDS, OF_A_LINE, OF_AN_ORDER, SURE_IDS, plain

# Beyond the usual names. A job that is written down and shown may take names that reading alone would not.
_NAMES = {
    **OF_AN_ORDER,
    **OF_A_LINE,
    "id": (*SURE_IDS, "id", *OF_AN_ORDER["id"]),
    "time": (*OF_AN_ORDER["time"], "placed", "placedat", "timestampmicros", "eventtimestamp", "ts", "at"),
    "customer": (*OF_AN_ORDER["customer"], "userpseudoid", "anonymousid"),
    "item": (*OF_A_LINE["item"], "variantid", "code", "name", "title", "id"),
    "quantity": (*OF_A_LINE["quantity"], "q"),
    "price": (*OF_A_LINE["price"], "pricecents", "unitpricecents", "unitamount", "basepricemoney"),
    "total": (*OF_A_LINE["total"], "amountcents", "totalcents", "totalmoney"),
}
_GENERIC = ("id", "number", "amount", "value", "name", "code")
"""These mean something only with the name of the object that holds them, as in `customer.id`."""
_A_TIME = re.compile(r"[tT]ime|[dD]ate|(_a|[a-z]A)t$|(_o|[a-z]O)n$")


class PathValues:
    """The values that some objects have at each path."""

    def __init__(self, objects: Sequence[Any]) -> None:
        self.count = len(objects)
        self.values: dict[str, list[Any]] = {}
        """With nulls, but with nothing for an object that lacks the path."""
        for each in objects:
            for path, value in paths.walk(each):
                self.values.setdefault(path, []).append(value)

    def plain_values(self, path: str) -> list[Any]:
        return [
            value
            for value in self.values.get(path, ())
            if value not in (None, "") and not isinstance(value, dict | list)
        ]

    def holds_kinds(self, path: str) -> bool:
        """Whether what is named like an id has only words, as `"transaction": "sale"` does."""
        values = self.plain_values(path) if plain(path.rpartition(".")[2]) in KINDS else []
        return bool(values) and all(isinstance(each, str) and re.match(A_WORD, each) for each in values)

    def find(self, field: str, holders: Iterable[str] = ("",), at_least: float = 0.5) -> list[str]:
        """The paths that could be a field, best first. `holders` are the objects to look in, in order."""
        names, found = _NAMES[field], []
        for nearness, holder in enumerate(holders):
            for path in self.values:
                steps = path.removeprefix(holder).split(".")
                if not path.startswith(holder) or any(map(str.isdecimal, steps)):
                    continue
                ranks = [names.index(name) for name in _names_of(steps, field) if name in names]
                if ranks and len(self.plain_values(path)) > max(0, at_least * self.count - 1):
                    found.append((nearness, min(ranks), len(steps), path))
        return list(dict.fromkeys(path for *_, path in sorted(found)))

    def best(self, field: str, holders: Iterable[str], at_least: float = 0.5) -> str | None:
        return next(iter(self.find(field, holders, at_least)), None)

    def directly_in(self, holders: Sequence[str]) -> list[str]:
        return [
            path
            for holder in holders
            for path in self.values
            if path.startswith(holder) and "." not in path.removeprefix(holder)
        ]

    def times(self, holders: Sequence[str]) -> list[str]:
        """Those with a usual name; then any that sound like a time."""
        always = (path for path in self.directly_in(holders) if len(self.plain_values(path)) == self.count)
        alike = [path for path in always if _A_TIME.search(path.rpartition(".")[2])]
        return list(dict.fromkeys([*self.find("time", holders), *alike]))


def _names_of(steps: list[str], field: str) -> list[str]:
    """What a path inside its holder may be called: `product.sku` is a `productsku`, and also a `sku`."""
    *outer, last = map(plain, steps)
    if not outer:
        return [last]
    names = [outer[-1] + last]
    if last in ("amount", "value"):
        names.append(outer[-1])
    elif field in OF_A_LINE and last not in _GENERIC:
        names.append(last)
    return names


def lines_path(messages: Sequence[Any]) -> str | None:
    """The list that most looks like an order's lines. Refunds, taxes and shipments are lists too."""
    lists: dict[str, list[Any]] = {}
    holding = Counter[str]()
    for message in messages:
        for path, value in paths.walk(message):
            if isinstance(value, list) and value:
                lists.setdefault(path, []).extend(value[:5])
                holding[path] += 1

    def score(path: str) -> tuple[bool, int, int, int]:
        steps = [
            plain(step) for step in path.split(".") if step not in ("data", "elements", "edges", "nodes")
        ]
        lines = PathValues(lists[path][:200])
        has_item = any(plain(each) not in _GENERIC for each in lines.find("item"))
        evidence = 2 * has_item + bool(lines.find("quantity")) + bool(lines.find("price"))
        is_named = bool(steps) and steps[-1] in (*OF_AN_ORDER["items"], "cart", "skus")
        return is_named, evidence if evidence > 1 else 0, holding[path], -len(steps)

    # A list that is named for lines wins however little they show, since they may be bare items.
    scores = {path: score(path) for path in lists}
    likely = [path for path, (is_named, evidence, *_) in scores.items() if is_named or evidence]
    return max(
        likely, key=lambda path: (scores[path][0], bool(scores[path][1]), *scores[path][2:]), default=None
    )


def holders_of(lines: str | None, orders: PathValues) -> list[str]:
    """The objects in which an order's fields may be, from the one that has its lines out to the message."""
    if lines is None:  # a line's record may be wrapped too
        items = (path for path in orders.values if plain(path.rpartition(".")[2]) in OF_A_LINE["item"][:-1])
        lines = next(items, "")
    steps = lines.split(".")
    return ["".join(f"{step}." for step in steps[:depth]) for depth in reversed(range(len(steps)))]
