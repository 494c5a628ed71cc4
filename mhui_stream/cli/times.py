"""Options that give a time."""

from mhui_stream.errors import JobError
from mhui_stream.job import Job
from mhui_stream.reading.times import parse_time


def time_option(option: str, text: str, job: Job) -> int:
    try:
        return parse_time(text, job)
    except JobError as error:
        raise JobError(f"{option}: {error}") from None
