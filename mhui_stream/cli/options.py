"""Every command's options. They are apart from the commands, so that `--help` waits for no library."""

from argparse import ArgumentParser
from pathlib import Path

PIPED_WINDOWS = 10
LOOPBACK, PORT = "127.0.0.1", 8480


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="mhui-stream", description="Find the product combinations that earn the most, right now."
    )
    parser.add_argument("--version", action="store_true", help="show the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, (add_options, summary) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        command.add_argument("--job", metavar="FILE", help="the job file")
        command.add_argument(
            "--set",
            metavar="KEY=VALUE",
            action="append",
            default=[],
            help="override a setting, such as mine.top_k=10; an empty value removes it",
        )
        add_options(command)
    return parser


def _demo(parser: ArgumentParser) -> None:
    parser.epilog = "Of a job file, the demo takes only [mine]."
    parser.add_argument(
        "--windows",
        type=int,
        metavar="N",
        help=f"end after N results; 0 for never (default: never on a terminal, {PIPED_WINDOWS} in a pipe)",
    )
    parser.add_argument(
        "--day", type=float, default=3, metavar="SECONDS", help="a shop day's length (default: 3)"
    )
    parser.add_argument("--port", type=int, help="of the live page (default: any that is free)")


def _init(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file", nargs="?", help="where to write it (default: --job, or job.toml; - prints it)"
    )
    sample = parser.add_mutually_exclusive_group()
    sample.add_argument("--from", dest="sales", metavar="FILE", help="fit it to this file or folder of sales")
    sample.add_argument(
        "--topic",
        metavar="NAME",
        help="fit it to this topic's latest records; --set kafka.bootstrap.servers=HOST:PORT says where",
    )
    parser.add_argument("--force", action="store_true", help="replace the file if it exists")


def _mine(parser: ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", nargs="+", help="transactions; - is standard input")
    _backtest(parser)


def _topics(parser: ArgumentParser) -> None:
    parser.add_argument(
        "action",
        choices=("apply", "check", "export", "acls", "schema"),
        help="apply: create what is missing; check: report what differs, and exit 1 if anything does; "
        "export: print Strimzi resources; acls: print the least ACLs; schema: print a JSON Schema",
    )
    export = parser.add_argument_group("export")
    export.add_argument("--cluster", default="kafka", help="the Strimzi cluster's name (default: kafka)")
    export.add_argument("--with-input", action="store_true", help="include the input topics")
    export.add_argument(
        "--look-up",
        action="store_true",
        help="ask Kafka for the input's partitions and the number of brokers, instead of taking [topics]",
    )
    acls = parser.add_argument_group("acls")
    users = ("worker", "topics", "produce", "tail", "replay", "dead-letters")
    acls.add_argument("--for", dest="user", choices=users, default="worker", help="default: worker")
    acls.add_argument("--principal", help="default: User: and the job's name")
    schema = parser.add_argument_group("schema")
    schema.add_argument(
        "--of", choices=("transaction", "result", "job"), default="result", help="default: result"
    )


def _worker(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--data-dir", metavar="DIR", type=Path, help="this worker's own RocksDB state (default: NAME-data)"
    )
    parser.add_argument(
        "--http",
        metavar="HOST:PORT",
        help=f"where to serve the live page, probes and metrics, or off (default: {LOOPBACK}:{PORT}, "
        "or a free port if that is taken)",
    )
    parser.add_argument(
        "--share-page",
        action="store_true",
        help="serve the live page, with its sales figures, to all who can reach --http",
    )
    parser.add_argument(
        "--patience",
        metavar="DURATION",
        default="5m",
        help="how long to wait for a cluster that is away or takes no writes (default: %(default)s)",
    )
    parser.add_argument("--log-format", choices=("text", "json"), default="text")
    parser.add_argument("--log-level", choices=("debug", "info", "warning"), default="info")


def _produce(parser: ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", nargs="+", help="transactions; - is standard input")
    parser.add_argument("--topic", help="which input topic, if the job has several (default: the first)")


def _tail(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--from-start", action="store_true", help="begin with the oldest result, not the next"
    )
    parser.add_argument("--until-end", action="store_true", help="stop at the topic's present end")
    parser.add_argument("--final", action="store_true", help="leave out provisional results")


def _replay(parser: ArgumentParser) -> None:
    parser.add_argument("--from", dest="since", metavar="TIME", help="only windows that end at or after it")
    parser.add_argument("--to", dest="until", metavar="TIME", help="only windows that end at or before it")
    _backtest(parser)
    parser.add_argument(
        "--verify",
        action="store_true",
        help="compare with the finals that the live job published, and exit 1 if any differs",
    )


def _explain(parser: ArgumentParser) -> None:
    parser.add_argument("items", metavar="ITEM", nargs="+", help="two or more, each by its code or its name")
    parser.add_argument(
        "--files", metavar="FILE", nargs="+", default=[], help="read these, and not the input topic"
    )
    parser.add_argument(
        "--store", metavar="NAME", help="whose windows (default: where the bundle earned the most)"
    )
    parser.add_argument(
        "--to", metavar="TIME", help="explain the last window that ends by then (default: the latest)"
    )


def _dead_letters(parser: ArgumentParser) -> None:
    parser.add_argument("--cause", action="append", default=[], help="only this cause; may be repeated")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--each", action="store_true", help="list every record, not a total for each cause")
    mode.add_argument(
        "--resend", action="store_true", help="send those not yet sent again to their input partitions"
    )


def _reset(parser: ArgumentParser) -> None:
    parser.epilog = "To pass over input that has expired, and keep the windows, use skip-gaps."
    parser.add_argument(
        "--from",
        dest="since",
        metavar="TIME",
        help="publish the time windows that end at or after this; for count windows, begin with the first "
        "record stamped then (default: the oldest record that the input still has)",
    )
    parser.add_argument("--dry-run", action="store_true", help="show what would happen, and change nothing")


def _skip_gaps(parser: ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="show the gaps, and change nothing")


def _generate(parser: ArgumentParser) -> None:
    parser.add_argument(
        "name",
        help="such as T10I6D100K: T items in a basket and I in a pattern on average, D transactions; "
        "add N5000 for 5,000 items instead of 1,000",
    )
    target = parser.add_mutually_exclusive_group()
    target.add_argument("--out", metavar="FILE", help="a .jsonl, .csv or .txt (SPMF) file; default: print")
    target.add_argument("--to-topic", action="store_true", help="send it to the job's input topic")
    parser.add_argument("--format", choices=["jsonl", "csv", "spmf"], help="default: by --out, or jsonl")
    parser.add_argument("--catalog", metavar="FILE", help="also write the items' prices and weights, as CSV")
    parser.add_argument("--seed", type=int, default=1, help="default: 1")
    parser.add_argument("--patterns", type=int, default=2000, metavar="L", help="default: 2000")
    parser.add_argument("--start", default="2024-01-01", metavar="TIME", help="default: 2024-01-01")
    parser.add_argument(
        "--rate", type=float, default=1, help="transactions in a second of event time; default: 1"
    )


def _compile(parser: ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="every format and method, not just the job's own")


def _backtest(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        metavar="FILE",
        action="append",
        default=[],
        help="write the results to a .jsonl, .csv, .parquet, .spmf or .txt file, or a report to an .html "
        "file; may be repeated",
    )
    parser.add_argument(
        "--sweep",
        metavar="KEY=VALUES",
        action="append",
        default=[],
        help="try several values in one pass, such as mine.min_bond=0.1,0.2,0.3; may be repeated",
    )


_COMMANDS = {
    "demo": (_demo, "start a local Kafka, a worker and a sample shop, and watch its bundles"),
    "init": (_init, "write a commented job file"),
    "mine": (_mine, "mine files, with no broker"),
    "topics": (_topics, "create the job's topics, check them, or export their definitions"),
    "worker": (_worker, "run the job"),
    "produce": (_produce, "send a file's transactions to the input topic"),
    "tail": (_tail, "follow the job's results"),
    "replay": (_replay, "backtest the job on the input topic"),
    "explain": (_explain, "show one bundle's figures, and why it is or is not listed"),
    "dead-letters": (_dead_letters, "list rejected records by cause, or send them again"),
    "reset": (_reset, "start the job over from a time or from the beginning"),
    "skip-gaps": (_skip_gaps, "let the job go on without input that was deleted before it was read"),
    "generate": (_generate, "write IBM Quest streams, such as T10I6D100K"),
    "compile": (_compile, "compile the kernels now, so that no later run waits"),
}
