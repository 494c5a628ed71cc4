"""The text of a new job file: a commented template, with settings written into it."""

import json
import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import reduce

from mhui_stream.errors import JobError
from mhui_stream.job.loading import apply_setting, build_job
from mhui_stream.reading.choices import Choice

TEMPLATE = """\
name = "weekly-bundles"          # names the consumer group, the internal topics and every result

[kafka]                          # librdkafka's property names; "${NAME}" reads an environment variable
"bootstrap.servers" = "localhost:9092"

[input]
topics = ["transactions"]
format = "msgpack"               # msgpack, json, avro, json-schema or protobuf
# catalog = "products.csv"       # columns: item, and any of price, cost, label and category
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
bundles = 20                     # what sells together more than by chance, and earns the most by it
max_length = 2                   # items in a bundle, up to 4
# level = "item"                 # "category" adds lines up by the catalog's categories first
# exclude = ["POSTAGE"]

[output]
topic = "itemsets"
format = "msgpack"               # or "json"
# emit = "changes"               # only when the set of itemsets differs from the last
# preview = "10s"                # how often the open window is published, or "off"
"""
_EXAMPLE_FIELDS = re.compile(r"(?<=names\n)(# \w+ = .*\n)+")


def job_text(settings: Sequence[str], reasons: Mapping[str, str], others: Sequence[Choice]) -> str:
    """The template with `settings`, checked as any job file would be. `others` become comments."""
    text = _EXAMPLE_FIELDS.sub("", TEMPLATE) if reasons else TEMPLATE
    document = tomllib.loads(text)
    if "window.kind=count" in settings:
        settings = ["window.size=10000", "window.slide=1000", "window.scope=partition", *settings]
    for setting in settings:
        *sections, name = apply_setting(document, setting)
        value = reduce(lambda table, section: table[section], sections, document).get(name)
        if isinstance(value, dict):
            raise JobError(f"init takes one key in each --set, and not a table such as {name}")
        text = _with_line(text, ".".join(sections), name, value, reasons.get(setting.partition("=")[0], ""))
    build_job(document)
    for choice in others:
        for index, (key, value) in enumerate(choice.settings.items()):
            *sections, name = apply_setting({}, f"{key}=")
            note = "with the line above" if index else f"or this: {choice.outcome}".removesuffix(": ")
            text = _with_other(text, ".".join(sections), name, _line(name, value, note, "# "))
    return text


def _line(name: str, value: object, note: str, prefix: str = "") -> str:
    line = f"{prefix}{_key(name)} = {json.dumps(value, ensure_ascii=False)}"
    return f"{line:31}  # {' '.join(note.split())}\n" if note else f"{line}\n"


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name, ensure_ascii=False)


def _section(text: str, section: str) -> tuple[str, str, str]:
    """The text up to a section's lines, those lines, and the rest. A missing section is added."""
    header = re.search(rf"^\[{re.escape(section)}\].*\n", text, re.MULTILINE)
    if section and not header:
        at = text.index("[window]") if section.startswith("input.") else len(text)
        added = f"[{section}]\n\n" if at < len(text) else f"\n[{section}]\n"
        return _section(text[:at] + added + text[at:], section)
    start = header.end() if header else 0
    body = re.match(r"(.+\n)*", text[start:])
    stop = start + (body.end() if body else 0)
    return text[:start], text[start:stop], text[stop:]


def _with_line(text: str, section: str, name: str, value: object, note: str) -> str:
    """Put one key in its section, in place of the line that has it, commented out or not."""
    before, body, after = _section(text, section)
    old = re.search(rf"^(?:# )?{re.escape(_key(name))} = .*?(?:  +# (.*))?\n", body, re.MULTILINE)
    line = "" if value is None else _line(name, value, note or (old and old[1]) or "")
    return before + (body[: old.start()] + line + body[old.end() :] if old else body + line) + after


def _with_other(text: str, section: str, name: str, line: str) -> str:
    """Put a comment after the last line that has its key, or else at the end of its section."""
    before, body, after = _section(text, section)
    alike = list(re.finditer(rf"^(?:# )?{re.escape(_key(name))} = .*\n", body, re.MULTILINE))
    at = alike[-1].end() if alike else len(body)
    return before + body[:at] + line + body[at:] + after
