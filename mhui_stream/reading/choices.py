"""Input that can be read in more than one way, with the settings for each."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mhui_stream.errors import InputError


class Choice(NamedTuple):
    """One way to read the input."""

    settings: Mapping[str, object]
    """By their whole keys, such as `input.fields.price`."""
    outcome: str = ""
    """What it gives. A choice without one is offered by the words of the problem itself."""

    def __str__(self) -> str:
        stated = " and ".join(spell_setting(key, value) for key, value in self.settings.items())
        return f"{stated}  {self.outcome}".rstrip()


class AmbiguousInput(InputError):
    """The input has several readings. `choices` has them, the likeliest first."""

    def __init__(self, problem: str, choices: Sequence[Choice] = ()) -> None:
        listed = "".join(f"\n  {choice}" for choice in choices if choice.outcome)
        super().__init__(f"{problem}. Set one of:{listed}" if listed else problem)
        self.problem, self.choices = problem, choices

    def at(self, place: str) -> "AmbiguousInput":
        return AmbiguousInput(f"{place}: {self.problem}", self.choices)


def field_choice(field: str, path: str, outcome: str) -> Choice:
    return Choice({f"input.fields.{field}": path}, outcome)


def spell_setting(key: str, value: object) -> str:
    """As a line of a job file. A filter's path is quoted if TOML needs that."""
    key = re.sub(
        r"^(input\.(?:where|unless)\.)(.*[^\w.-].*)",
        lambda parts: parts[1] + _toml(parts[2]),
        key,
        flags=re.A,
    )
    return f"{key} = {_toml(value)}"


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
