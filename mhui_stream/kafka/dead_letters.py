"""Dead letters: their headers, what they add up to, and sending them again."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mhui_stream.batch import Reject

PREFIX = "__streams.errors."
"""Kafka Streams' own, so that tools made for its dead letters read ours."""
LONGEST_MESSAGE = 2000

Header = tuple[str, bytes | None]


def dead_letter_headers(
    original: Iterable[Header] | None, reject: "Reject", topic: str, partition: int, offset: int
) -> list[Header]:
    """A rejected record's own headers, then why it was rejected and where it was."""
    added = {
        "exception": reject.cause,
        "message": reject.message[:LONGEST_MESSAGE],
        "topic": topic,
        "partition": partition,
        "offset": offset,
    }
    return [
        *(original or ()),
        *((PREFIX + name, str(value).encode(errors="backslashreplace")) for name, value in added.items()),
    ]
