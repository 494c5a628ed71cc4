"""The entry point: finds the command, runs it, and turns errors into messages and exit codes."""

import argparse
import atexit
import functools
import gc
import importlib
import logging
import os
import sys
from collections.abc import Sequence

from mhui_stream.errors import OUT_OF_MEMORY, MhuiError

COMMANDS = {
    "demo": "start a local Kafka, a worker and a sample shop, and watch its bundles",
    "init": "write a commented job file",
    "mine": "mine files, with no broker",
    "topics": "create the job's topics, check them, or export their definitions",
    "worker": "run the job",
    "produce": "send a file's transactions to the input topic",
    "tail": "follow the job's results",
    "replay": "backtest the job on the input topic",
    "explain": "show one bundle's figures, and why it is or is not listed",
    "dead-letters": "list rejected records by cause, or send them again",
    "reset": "start the job over from a time or from the beginning",
    "skip-gaps": "let the job go on without input that was deleted before it was read",
    "generate": "write IBM Quest streams, such as T10I6D100K",
    "compile": "compile the kernels now, so that no later run waits",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    if argv is None:  # the process is ours; a tenth of a short run would go on collecting nothing
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    words = list(sys.argv[1:] if argv is None else argv)
    parser = parser_for(words[0] if words else None)
    arguments = parser.parse_args(words)
    if arguments.command is None:
        parser.print_help()
        return 2
    logging.basicConfig(format="%(message)s")
    logging.getLogger("mhui_stream.reading").setLevel(logging.INFO)
    try:
        code: int | None = arguments.run(arguments)
        sys.stdout.flush()
    except MhuiError as error:
        from mhui_stream.results.text import printable

        print("mhui-stream:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        return error.exit_code
    except MemoryError:
        print("mhui-stream:", OUT_OF_MEMORY, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has gone, as `head` does; keep the flush at exit from complaining too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return code or 0


@functools.cache
def parser_for(chosen: str | None) -> argparse.ArgumentParser:
    """Only the chosen command's module is imported, which keeps `--help` quick."""
    parser = argparse.ArgumentParser(
        prog="mhui-stream", description="Find the product combinations that earn the most, right now."
    )
    if chosen == "--version":
        from importlib.metadata import version

        parser.add_argument("--version", action="version", version=version("mhui-stream"))
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name == chosen:
            module = importlib.import_module(f"mhui_stream.cli.{name.replace('-', '_')}")
            command.add_argument("--job", metavar="FILE", help="the job file")
            command.add_argument(
                "--set",
                metavar="KEY=VALUE",
                action="append",
                default=[],
                help="override a setting, such as mine.top_k=10; an empty value removes it",
            )
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser
