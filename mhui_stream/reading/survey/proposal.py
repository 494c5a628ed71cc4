"""The settings that a survey arrives at."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from mhui_stream.job import Job, load_job
from mhui_stream.reading.choices import Choice


@dataclass
class Proposal:
    """Settings by their whole keys. What the user states is never overruled."""

    stated: Sequence[str]
    """As `--set` takes them."""
    settings: dict[str, object] = field(default_factory=dict)
    """None removes a key."""
    reasons: dict[str, str] = field(default_factory=dict)
    others: list[Choice] = field(default_factory=list)
    """What else the sample would allow. The job file has these as comments."""

    def is_stated(self, *keys: str) -> bool:
        """Whether the user has set any of the keys, or anything in one of those tables."""
        stated = (setting.partition("=")[0].strip() for setting in self.stated)
        return any(each == key or each.startswith(f"{key}.") for each in stated for key in keys)

    def set(self, key: str, value: object, reason: str = "") -> None:
        if not self.is_stated(key):
            self.settings[key] = value
            self.reasons[key] = reason

    def set_field(self, name: str, path: str | None, reason: str = "") -> None:
        """Say where a field is, if it was found."""
        if path:
            self.set(f"input.fields.{name}", path, reason)

    def choose(self, choices: Sequence[Choice]) -> None:
        """Take the first, and offer the others."""
        for key, value in choices[0].settings.items():
            self.set(key, value, choices[0].outcome)
        self.others += choices[1:]

    def offer(self, key: str, value: object, outcome: str) -> None:
        if not self.is_stated(key):
            self.others.append(Choice({key: value}, outcome))

    def options(self) -> list[str]:
        """All the settings, as `--set` takes them."""
        spelled = {
            key: "" if value is None else json.dumps(value, ensure_ascii=False)
            for key, value in self.settings.items()
        }
        return [*(f"{key}={text}" for key, text in spelled.items()), *self.stated]

    def job(self, *base: str) -> Job:
        return load_job(None, [*base, *self.options()])
