"""Finds a table's header, and the columns that could be each field by their names alone."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import structs

from mhui_stream.errors import InputError
from mhui_stream.job import Job
from mhui_stream.reading import filters, paths
from mhui_stream.reading.filters import is_filter
from mhui_stream.reading.names import OF_A_CATALOG, OF_A_LINE, OF_AN_ORDER, plain

SEPARATORS = ",;\t|"
ROWS_ABOVE_HEADER = 50

_NUMBERED = re.compile(r"(\D+?)(\d{1,4})")
_VALUE = re.compile(r"[-+\d.,:/ ]*|true|false", re.IGNORECASE)


class FoundHeader(NamedTuple):
    names: tuple[str, ...]
    rows: int
    """How many rows the header and what is above it take; in text, how many lines."""
    is_sure: bool
    """If not, this is only the likeliest row."""
    separator: str = ""


class Names:
    """The columns to look for: those that the job states in `section`, and otherwise the usual names."""

    def __init__(self, usual: Mapping[str, Sequence[str]], stated: Mapping[str, str], section: str) -> None:
        self.usual = {field: names for field, names in usual.items() if field not in stated}
        self.stated = {field: name for field, name in stated.items() if name}
        self.section = section

    def candidates(self, names: Sequence[str]) -> dict[str, list[int]]:
        """The columns that could be each field, best first. A stated column is no other field's."""
        columns: dict[str, list[int]] = {}
        for index, name in enumerate(names):
            columns.setdefault(plain(name), []).append(index)
        found = {
            field: [at for at, name in enumerate(names) if name == stated]
            or columns.get(plain(stated) or "?", [])
            for field, stated in self.stated.items()
        }
        taken = {at for field, each in found.items() if not is_filter(field) for at in each}
        for field, usual in self.usual.items():
            alike = (at for name in usual for at in columns.get(name, ()))
            found[field] = [at for at in alike if at not in taken or field == "customer"]
        return {field: each for field, each in found.items() if each}

    def require_stated(self, fields: Iterable[str], names: Sequence[str], place: str) -> None:
        for field in sorted(set(fields) & self.stated.keys() - self.candidates(names).keys()):
            stated = (
                f"input.{field}" if is_filter(field) else f'{self.section}.{field} = "{self.stated[field]}"'
            )
            raise InputError(f"{place}: {stated} is not a column; found {listed(names)}")

    def is_header(self, names: Sequence[str]) -> bool:
        """Whether a row is surely the header, rather than a title or data."""
        found = self.candidates(names)
        return bool(found.keys() & {"item", "items"}) and len({each[0] for each in found.values()}) > 1

    def find(self, rows: Iterable[Sequence[str | None]]) -> FoundHeader:
        best, best_score = FoundHeader((), 0, False), (-1, -1)
        first: tuple[str, ...] = ()
        for count, row in enumerate(itertools.islice(rows, ROWS_ABOVE_HEADER), 1):
            names = tuple((cell or "").strip() for cell in row)
            first = names if count == 1 else first
            if self.is_header(names):
                return FoundHeader(names, count, True)
            if (score := self._score(names)) > best_score:
                best, best_score = FoundHeader(names, count, False), score
        has_words = best_score[1] > 0  # in a file of numbers, 0, 1, 2 is as good a basket as any
        return FoundHeader(first, 1, True) if has_words and counted_columns(first) else best

    def find_in_text(self, head: bytes) -> FoundHeader:
        text, found = head.decode(errors="replace"), []
        for separator in SEPARATORS:
            ends = [0]
            header = self.find(_rows(text, separator, ends))
            found.append(header._replace(rows=ends[header.rows], separator=separator))
            if header.is_sure:
                return found[-1]
        return max(found, key=lambda header: (self._score(header.names)[0], len(header.names)))

    def _score(self, names: Sequence[str]) -> tuple[int, int]:
        words = {name for name in names if not _VALUE.fullmatch(name)}
        return len({each[0] for each in self.candidates(names).values()}), len(words)


class CatalogNames(Names):
    def __init__(self, job: Job) -> None:
        stated = {
            field: name
            for field, name in structs.asdict(job.input.catalog_fields).items()
            if name is not None
        }
        # The catalog may call its items what the sales call them.
        items = dict.fromkeys(("item", plain(job.input.fields.item or "item"), *OF_A_CATALOG["item"]))
        super().__init__(OF_A_CATALOG | {"item": tuple(items)}, stated, "input.catalog_fields")


class SalesNames(Names):
    """A filter's field is named by its setting, such as `where.status`."""

    def __init__(self, job: Job) -> None:
        stated = job.input.fields.given
        if "item" in stated:
            stated["items"] = ""  # it is the path in this job's messages
        elif stated.get("items"):
            stated["item"] = ""
        stated |= filters.paths(job.input)
        super().__init__(OF_AN_ORDER | OF_A_LINE, stated, "input.fields")

    def is_header(self, names: Sequence[str]) -> bool:
        is_one_cell = len(names) == 1 and "items" in self.candidates(names)
        return super().is_header(names) or is_one_cell or "item" in numbered_columns(names)


def counted_columns(names: Sequence[str]) -> list[int]:
    """The columns of a data frame that was made from lists, if they are called 0, 1, 2 and so on."""
    columns = [at for at, name in enumerate(names) if not is_index(name)]
    is_counted = len(columns) > 1 and [names[at] for at in columns] == list(map(str, range(len(columns))))
    return columns if is_counted else []


def is_index(name: str) -> bool:
    """Whether a data frame's index is saved under this name."""
    return bool(re.fullmatch(r"|index|unnamed\d+", plain(name)))


def numbered_columns(names: Sequence[str]) -> dict[str, dict[int, int]]:
    """For headers such as `Item 1, Qty 1, Item 2, Qty 2`: each field's column for each number."""
    stems: dict[str, dict[int, int]] = {}
    for index, name in enumerate(names):
        if parts := _NUMBERED.fullmatch(plain(name)):
            stems.setdefault(parts[1], {})[int(parts[2])] = index
    found = {}
    for field in ("item", "quantity", "price", "utility", "total"):
        for stem in OF_A_LINE[field]:
            if len(numbers := stems.get(stem, {})) > 1 and sorted(numbers)[:2] in ([0, 1], [1, 2]):
                found[field] = numbers
                break
    return found


def listed(names: Sequence[str]) -> str:
    return paths.listed([name for name in names if name])


def _rows(text: str, separator: str, ends: list[int]) -> Iterator[list[str]]:
    """The text's rows. The number of the line on which each ends is added to `ends`."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            ends.append(reader.line_num)
            yield row
    except csv.Error:
        return
