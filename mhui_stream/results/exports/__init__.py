"""Files that a backtest writes: one module a format."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from mhui_stream.job import Job
from mhui_stream.model import Result


class Variant(NamedTuple):
    """One job of a backtest."""

    job: Job
    swept: Mapping[str, Any]
    """The settings that make it differ from the others; empty with no sweep."""


class ExportPlan(NamedTuple):
    """What an export may know before the first result."""

    variants: Sequence[Variant]
    labels: Mapping[str, str]


class Export(Protocol):
    """Is made from an open binary file and an `ExportPlan`, and writes results to the file as they come."""

    def write(self, variant: int, result: Result) -> None: ...

    def finish(self) -> None:
        """Write what is left. It is not called after a failure."""
