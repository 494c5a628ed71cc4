"""`init`: write a commented job file."""

import argparse
import json
import re
import sys
from functools import reduce
from pathlib import Path

from mhui_stream.errors import JobError

TEMPLATE = """\
name = "weekly-bundles"          # names the consumer group, the internal topics and every result

[kafka]                          # librdkafka's property names; "${NAME}" reads an environment variable
"bootstrap.servers" = "localhost:9092"

[input]
topics = ["transactions"]
format = "msgpack"               # or "json"
# catalog = "products.csv"       # columns: item, and any of price, weight and label
# same_id = "replace"            # a repeated id amends the order; by default only exact retries are dropped

[input.fields]                   # only where your messages or files use other names
# id = "order.number"
# time = "created_at"
# items = "lines"
# item = "sku"
# quantity = "qty"
# price = "unit_price"

[window]
kind = "time"                    # or "count", with whole numbers for size and slide
size = "7d"
slide = "1d"                     # a final result is published this often
# grace = "5m"                   # how long a finished unit waits for stragglers
timezone = "UTC"                 # where a day begins
scope = "global"                 # one answer for all partitions; "key": one for each store; or "partition"

[mine]
top_k = 20
min_length = 2
max_length = 4
min_support = 10                 # bought together at least this often, so that one giant order cannot win
min_bond = 0.2                   # of the baskets with any of the items, this share has them all
# exclude = ["POSTAGE"]

[output]
topic = "itemsets"
format = "msgpack"               # or "json"
# emit = "changes"               # only when the set of itemsets differs from the last
# preview = "10s"                # how often the open window is published, or "off"
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", nargs="?", help="where to write it (default: --job, or job.toml; - prints it)"
    )
    parser.add_argument("--force", action="store_true", help="replace the file if it exists")


def run(arguments: argparse.Namespace) -> None:
    text = _job_text(arguments.set)
    target = arguments.file or arguments.job or "job.toml"
    if target == "-":
        sys.stdout.write(text)
        return
    try:
        with Path(target).open("w" if arguments.force else "x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise JobError(f"{target} exists already; name another file, or replace it with --force") from None
    except OSError as error:
        raise JobError(f"{target}: {error.strerror}") from None
    print(f"Wrote {target}. Edit it, then run: mhui-stream topics apply --job {target}", file=sys.stderr)


def _job_text(settings: list[str]) -> str:
    """The template with `settings` written into it, checked as any job file would be."""
    import tomllib

    from mhui_stream.job.loading import apply_setting, build_job

    document = tomllib.loads(TEMPLATE)
    if "window.kind=count" in settings:
        settings = ["window.size=10000", "window.slide=1000", "window.scope=partition", *settings]
    text = TEMPLATE
    for setting in settings:
        *sections, name = apply_setting(document, setting)
        value = reduce(lambda table, section: table[section], sections, document).get(name)
        text = _with_line(text, ".".join(sections), json.dumps(name) if "." in name else name, value)
    build_job(document)
    return text


def _with_line(text: str, section: str, name: str, value: object) -> str:
    """Put one key in its section, in place of the line that has it, commented out or not."""
    header = re.search(rf"^\[{re.escape(section)}\].*\n", text, re.MULTILINE)
    if section and not header:
        return _with_line(f"{text}\n[{section}]\n", section, name, value)
    start = header.end() if header else 0
    body, gap, rest = text[start:].partition("\n\n")
    line = "" if value is None else f"{name} = {json.dumps(value, ensure_ascii=False)}"
    old = re.search(rf"^(?:# )?{re.escape(name)} = .*?(?:  +(# .*))?$\n?", f"{body.rstrip()}\n", re.MULTILINE)
    if line and old and old[1]:
        line = f"{line:31}  {old[1]}"
    before, after = (body[: old.start()], body[old.end() :]) if old else (body, "")
    body = "\n".join(part for part in (before.rstrip(), line, after.rstrip()) if part)
    return f"{text[:start]}{body}{gap or chr(10)}{rest}"
