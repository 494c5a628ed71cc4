"""The entry point: finds the command, runs it, and turns errors into messages and exit codes."""

import atexit
import errno
import gc
import importlib
import logging
import os
import sys
from collections.abc import Sequence

from mhui_stream.cli.options import build_parser
from mhui_stream.errors import OUT_OF_MEMORY, MhuiError


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    if argv is None:  # the process is ours; a tenth of a short run would go on collecting nothing
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    parser = build_parser()
    arguments = parser.parse_args(argv)
    if arguments.version:
        from importlib.metadata import version

        print(version("mhui-stream"))
        return 0
    if arguments.command is None:
        parser.print_help()
        return 2
    logging.basicConfig(format="%(message)s")
    logging.getLogger("mhui_stream.reading").setLevel(logging.INFO)
    try:
        command = importlib.import_module(f"mhui_stream.cli.{arguments.command.replace('-', '_')}")
        code: int | None = command.run(arguments)
        sys.stdout.flush()
    except MhuiError as error:
        return _fail(str(error), error.exit_code)
    except MemoryError:
        return _fail(OUT_OF_MEMORY, 1)
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.ENOSPC):
            raise
        # Keep the flush at exit from failing too. A reader that has gone, as `head` does, is no fault.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141 if error.errno == errno.EPIPE else _fail(f"cannot write: {error}", 1)
    return code or 0


def _fail(message: str, code: int) -> int:
    from mhui_stream.results.text import printable

    print("mhui-stream:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    return code
