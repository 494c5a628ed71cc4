"""Gives names the job's spelling, and finds those that may not be what they seem."""

import logging
import re
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from mhui_stream.arrays import Bytes, Codes, Ints
from mhui_stream.compiled import kernel
from mhui_stream.job import Job
from mhui_stream.job.spelling import folded, is_code, tidied
from mhui_stream.reading.choices import AmbiguousInput, Choice
from mhui_stream.reading.drafts import Lines
from mhui_stream.reading.names import TOTAL_WORDS
from mhui_stream.reading.rules import shown
from mhui_stream.reading.spans import merge_alike
from mhui_stream.texts import TextIndex, Texts, take_texts

Name = TypeVar("Name", str, str | None)

_A_TOTAL = re.compile(f"({TOTAL_WORDS}) ?:?")
_FOLDED = Choice({"input.names": "folded"}, "takes such names for one, in lower case")
# The first bytes, in UTF-8, of U+0080 to U+00BF, and of U+0300. Between them are only letters.
_FIRST_OF_SIGNS, _FIRST_OF_ACCENTS = 0xC2, 0xCC


def respelled(names: Sequence[Name], codes: Codes, job: Job) -> tuple[Sequence[Name], Codes]:
    """The distinct names as the job spells them, and the codes for those."""
    if job.input.names != "folded" and is_tidy(Texts.of(names)):
        return names, codes
    return merge_alike([name and job.input.spelled(name) for name in names], codes)


def is_tidy(texts: Texts) -> bool:
    """Whether `tidied` would change none of them. Few have to be looked at one by one."""
    if not len(doubtful := _may_be_untidy(texts.data, texts.spans)):
        return True
    return all(text == tidied(text) for text in texts.take(doubtful))


def with_items_respelled(lines: Lines, job: Job) -> Lines:
    if job.input.names == "folded" and lines.labels is None:  # results still show the usual spelling
        lines = lines._replace(label_texts=list(map(str.strip, lines.names)), labels=lines.items)
    names, items = respelled(lines.names, lines.items, job)
    return lines._replace(names=names, items=items)


class DoubtfulName(AmbiguousInput):
    """Whoever catches it knows where `name` is."""

    def __init__(self, name: str, problem: str, choices: Sequence[Choice]) -> None:
        super().__init__(problem, choices)
        self.name = name


class Spellings:
    """The names of one input's items, or of its stores or categories, which is `what` each is."""

    def __init__(self, what: str, job: Job, remembered: int = 200_000) -> None:
        """Past so many names, it forgets those of earlier batches, since a stream may never end."""
        self._what, self._job, self._remembered, self._has_warned = what, job, remembered, False
        self._seen = TextIndex()
        self._firsts: dict[str, str] = {}
        """The first spelling of each folded name."""

    def check(self, names: Sequence[str | None], leave_out: str | None = None) -> None:
        """Refuse a name that is nearly another. With a setting to `leave_out` items, refuse `Total` too."""
        if self._job.input.names == "exact":
            return
        if len(self._seen.digests) > self._remembered:
            self._seen, self._firsts = TextIndex(), {}
        new = list(filter(None, take_texts(names, self._seen.numbers(Texts.of(names))[1])))
        if not ((joined := "".join(new)).isascii() and joined.isdigit()):
            for name in new:
                self._check(name, leave_out)

    def _check(self, name: str, leave_out: str | None) -> None:
        look = folded(name)
        if leave_out and _A_TOTAL.fullmatch(look) and name not in self._job.mine.exclude:
            left_out = Choice({leave_out: [*_listed_in(leave_out, self._job), name]}, "leaves it out")
            problem = f"an order has an item called {shown(name)}"
            raise DoubtfulName(name, problem, [left_out, _exact("takes it for an item")])
        if (first := self._firsts.setdefault(look, name)) == name:
            return
        both = f"{shown(name)} and {shown(first)}"
        if not (is_code(name) and name.lower() == first.lower()):
            problem = f"{both} may be one {self._what}"
            raise DoubtfulName(name, problem, [_FOLDED, _exact("keeps them apart")])
        if not self._has_warned:
            self._has_warned = True
            logging.getLogger(__name__).warning('The codes %s differ, unless input.names = "folded"', both)


def _listed_in(setting: str, job: Job) -> tuple[object, ...]:
    """What `mine.exclude`, or a filter such as `input.unless.sku`, has already."""
    if setting == "mine.exclude":
        return job.mine.exclude
    values = job.input.unless.get(setting.removeprefix("input.unless."), ())
    return values if isinstance(values, tuple) else (values,)


def _exact(outcome: str) -> Choice:
    return Choice({"input.names": "exact"}, outcome)


@kernel
def _may_be_untidy(data: Bytes, spans: Ints) -> Ints:
    """Those with a space at an end, or with a character that is not Latin and might combine or be a space."""
    doubtful = np.zeros(len(spans), np.bool_)
    for row in range(len(spans)):
        start, stop = spans[row, 0], spans[row, 1]
        doubtful[row] = start < stop and min(data[start], data[stop - 1]) <= ord(" ")
        for at in range(start, stop):
            doubtful[row] |= data[at] == _FIRST_OF_SIGNS or data[at] >= _FIRST_OF_ACCENTS
    return np.flatnonzero(doubtful)
