"""A worker's log: one brief line an event on standard error, as text or as JSON."""

import json
import logging
from datetime import UTC, datetime

from mhui_stream.errors import is_out_of_memory
from mhui_stream.results.text import printable

_OURS = "mhui_stream"
_FETCHER = "mhui_stream.kafka.worker.group.fetcher"
_ROUTINE = ("because it is rebalancing", "Missing sensor state", "GroupCoordinatorNotAvailableError")
"""What the libraries warn of in any rebalance, or while a new cluster creates its offsets topic."""


def configure_logging(json: bool = False, level: int | str = logging.INFO) -> None:
    """Log at `level`. Libraries add only their warnings: below that they log settings and records."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter() if json else _TextFormatter())
    handler.addFilter(_OncePerMinute())
    # Running out of memory stops the worker, which then says so itself.
    handler.addFilter(lambda record: not (record.exc_info and is_out_of_memory(record.exc_info[1])))
    ours = logging.getLogger(_OURS)
    ours.setLevel(level.upper() if isinstance(level, str) else level)
    logging.basicConfig(handlers=[handler], level=max(ours.level, logging.WARNING), force=True)
    logging.captureWarnings(True)


class _OncePerMinute(logging.Filter):
    """The clients log each attempt to reach a broker. Lets each message and error through once a minute."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: set[tuple[object, ...]] = set()
        self._since = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        is_our_news = record.name.startswith(_OURS) and record.name != _FETCHER
        if is_our_news or logging.getLogger(_OURS).isEnabledFor(logging.DEBUG):
            return True
        if any(words in record.getMessage() for words in _ROUTINE):
            return False
        if record.created > self._since + 60:
            self._seen, self._since = set(), record.created
        details = record.args if isinstance(record.args, tuple) else ()
        errors = [
            type(each)
            for each in (*details, record.exc_info and record.exc_info[1])
            if isinstance(each, Exception)
        ]
        message = record.name, str(record.msg), *errors
        is_new = message not in self._seen
        self._seen.add(message)
        return is_new


class _TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        origin = "" if record.name.startswith(_OURS) else f"{record.name}: "
        # Later lines are indented, so that a line end in someone's data cannot pass for an event.
        message = "\n    ".join(map(printable, super().format(record).split("\n")))
        return f"{_time(record, 'seconds')} {record.levelname:<7} {origin}{message}"


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        event = {
            "time": _time(record, "milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            event["exception"] = self.formatException(record.exc_info)
        return json.dumps(event)


def _time(record: logging.LogRecord, precision: str) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec=precision).replace("+00:00", "Z")
