"""`dead-letters`: list rejected records by cause, or send them again."""

import argparse
from base64 import b64encode
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from mhui_stream.cli.display import note, show_entry
from mhui_stream.job import load_job
from mhui_stream.kafka.dead_letters import DeadLetter, read_dead_letters, resend
from mhui_stream.results.text import counted

LONGEST_EXCERPT = 200


@dataclass
class Cause:
    cause: str
    count: int = 0
    resent: int = 0
    latest: str = ""
    message: str = ""


def run(arguments: argparse.Namespace) -> None:
    job = load_job(arguments.job, arguments.set)
    if arguments.resend:
        sent, partial = resend(job, arguments.cause)
        note(f"Sent {counted(sent, 'dead letter')} again.")
        if partial:
            note(f"Left {partial:,} that do not hold the whole of their original record.")
        return
    letters = (
        each for each in read_dead_letters(job) if not arguments.cause or each.cause in arguments.cause
    )
    if not (_list_each if arguments.each else _list_causes)(letters):
        note(f"No {'such ' * bool(arguments.cause)}dead letters in {job.dead_letter_topic}.")


def _list_causes(letters: Iterable[DeadLetter]) -> bool:
    causes: dict[str, Cause] = {}
    for letter in letters:
        cause = causes.setdefault(letter.cause, Cause(letter.cause))
        cause.count += 1
        cause.resent += letter.resent
        cause.latest, cause.message = _place(letter), letter.message
    for cause in sorted(causes.values(), key=lambda cause: -cause.count):
        resent = f", {cause.resent:,} sent again" if cause.resent else ""
        show_entry(
            asdict(cause), f"{cause.cause}: {cause.count:,}{resent}", f"{cause.latest}: {cause.message}"
        )
    return bool(causes)


def _list_each(letters: Iterable[DeadLetter]) -> bool:
    listed = False
    for letter in letters:
        fields = letter._asdict()
        del fields["headers"]
        for name in ("key", "value"):
            raw = fields.pop(name)
            fields[f"{name}_base64"] = None if raw is None else b64encode(raw).decode()
        excerpt = (letter.value or b"")[:LONGEST_EXCERPT].decode(errors="backslashreplace")
        show_entry(
            fields,
            f"{letter.cause} at {_place(letter)}{', sent again' if letter.resent else ''}",
            letter.message,
            excerpt,
        )
        listed = True
    return listed


def _place(letter: DeadLetter) -> str:
    return f"{letter.topic}/{letter.partition}, offset {letter.offset}"
