"""Failures that a user can act on. Each message names the cause, the place and the way out."""

import errno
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


OUT_OF_MEMORY = (
    "out of memory. Give the process more, or choose a shorter window.size, or spread the partitions over "
    "more workers."
)


def is_out_of_memory(error: BaseException | None) -> bool:
    """Also where a library has wrapped it, or where it was a thread's stack that did not fit."""
    while error is not None:
        if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
            return True
        if isinstance(error, RuntimeError) and "can't start new thread" in str(error):
            return True
        error = error.__cause__ or error.__context__
    return False


def suggest(word: str, known: Iterable[str]) -> str:
    """The sentence that follows a complaint about an unknown name."""
    choices = list(known)
    nearest = get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"The choices are {', '.join(choices)}."
