"""The head entry: the small part of the state, and the list of what else belongs to it."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct, field

from mhui_stream.errors import StateError
from mhui_stream.job import Job
from mhui_stream.job.values import spell_duration
from mhui_stream.model import Source
from mhui_stream.state.envelope import seal, unseal
from mhui_stream.windows.snapshot import LastHeard
from mhui_stream.windows.timekeeper import ClockSnapshot

HEAD = b"head"
_WEIGHTED = "weighted_support"


class Head(Struct):
    progress: dict[str, Any]
    """The caller's own, such as its place in the input."""
    settings: dict[str, str | int] = {}
    clock: ClockSnapshot = field(default_factory=ClockSnapshot)
    first_chunk: int = 0
    chunks: int = 0
    next_source: int = 0
    checksum: int = 0
    """The sum of the chunks' and sources' checksums, which shows an entry from another moment."""
    standings: list[tuple[Source, LastHeard]] = []


def read_head(value: bytes) -> Head:
    return unseal(value, Head, HEAD.decode())


def read_progress(head: bytes) -> dict[str, Any]:
    """What the caller stored in a head entry."""
    return read_head(head).progress


def blank_head(progress: Mapping[str, Any]) -> bytes:
    """A head that covers no other entry, so that loading it starts the windows over."""
    return seal(Head(dict(progress)))


def meaningful_settings(job: Job) -> dict[str, str | int]:
    """The settings that give stored rows their meaning. Any other can change between runs."""
    window = job.window
    spell = spell_duration if window.by_time else int
    return {
        "window.kind": window.kind,
        "window.size": spell(window.length),
        "window.slide": spell(window.step),
        "window.timezone": window.timezone if window.by_time else "",
        "window.scope": window.scope or "partition",
        "input.decimals": job.input.decimals,
        "input.scale": f"{job.input.scale:g}",
        "input.margin": "true" if job.input.takes_costs else "false",
        "input.same_id": job.input.same_id,
        "input.records": job.input.records,
        "input.returns": job.input.returns,
        "mine.measure": job.mine.measure,
    }


def check_settings(stored: Mapping[str, str | int], job: Job) -> None:
    current = meaningful_settings(job)
    if stored["mine.measure"] != _WEIGHTED:  # only that measure lets lines in without a price
        del current["mine.measure"]
    if current["window.kind"] != stored["window.kind"]:
        current = {"window.kind": current["window.kind"]}
    changes = [
        f"{key} was {stored[key]}, and is now {now}" for key, now in current.items() if stored[key] != now
    ]
    if changes:
        raise StateError(
            f"the stored windows were made under other settings: {'; '.join(changes)}. Put the old value "
            "back, give the job a new name, or start it over with `mhui-stream reset`."
        )
