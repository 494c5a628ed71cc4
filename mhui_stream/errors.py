"""Failures that a user can act on. Each message names the cause, the place and the way out."""

from collections.abc import Iterable
from difflib import get_close_matches


class MhuiError(Exception):
    """The base of this package's errors."""

    exit_code = 1


class JobError(MhuiError, ValueError):
    """A job file or an option is wrong."""

    exit_code = 2


class InputError(MhuiError, ValueError):
    """A file or a transaction is wrong."""

    exit_code = 2


class StateError(MhuiError):
    """Stored state cannot be used with this job or this program."""


class DamagedStateError(StateError):
    """Stored state is incomplete or corrupt; another copy of it may be whole."""


class ClusterError(MhuiError):
    """The Kafka cluster cannot be reached, or is not as the job needs it."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The sentence that follows a complaint about an unknown name."""
    choices = list(known)
    nearest = get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"The choices are {', '.join(choices)}."
