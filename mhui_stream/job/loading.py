"""From a TOML file and `--set` options to a checked `Job`."""

import copy
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from mhui_stream.errors import JobError, suggest
from mhui_stream.job.job import Job

# Tables whose keys have dots of their own, such as `bootstrap.servers` or a path in a message.
_DOTTED = ("kafka", "input.where", "input.unless", "input.decimal_scales")
_FILE_KEY = re.compile(r"input\.catalog|input\.registry\.\w+_location|kafka\..*(ssl|https)\.\w+\.location")


def load_job(path: str | Path | None = None, settings: Iterable[str] = ()) -> Job:
    """Read a job file, then apply settings such as `mine.top_k=10` on top of it."""
    document = _read(Path(path)) if path else {}
    for setting in settings:
        apply_setting(document, setting)
    try:
        return build_job(document)
    except JobError as error:
        raise JobError(f"{path}: {error}" if path else str(error)) from None


def build_job(document: Mapping[str, Any]) -> Job:
    """Check a mapping shaped like a job file."""
    document = copy.deepcopy(dict(document))
    _check_table(document, "")
    try:
        return msgspec.convert(document, Job)
    except msgspec.ValidationError as error:
        raise JobError(_explain(error)) from None


def _read(path: Path) -> dict[str, Any]:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise JobError(f"{path}: {error.strerror}. `mhui-stream init` writes a job file.") from None
    except UnicodeDecodeError as error:
        raise JobError(f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise JobError(f"{path}: not valid TOML: {error}") from None
    _start_paths_at(path.parent, document)
    return document


def _start_paths_at(folder: Path, table: dict[str, Any], prefix: str = "") -> None:
    """Make the files that a job file names relative to it, and not to where the command runs."""
    for name, value in table.items():
        if isinstance(value, dict):
            _start_paths_at(folder, value, f"{prefix}{name}.")
        elif isinstance(value, str) and _FILE_KEY.fullmatch(prefix + name):
            # A variable at the start may hold a whole path, and "probe" asks librdkafka to find one.
            is_relative = value not in ("", "probe") and not value.startswith("${")
            table[name] = str(folder / value) if is_relative else value


def apply_setting(document: dict[str, Any], setting: str) -> list[str]:
    """Set one `section.key=value`, or remove the key if the value is empty. Returns the key's path."""
    key, equals, text = (part.strip() for part in setting.partition("="))
    if not equals or not key:
        raise JobError("--set takes section.key=value, such as mine.top_k=10")
    dotted = next((table for table in _DOTTED if key.startswith(f"{table}.")), None)
    *sections, name = key.replace('"', "").split(".", dotted.count(".") + 1 if dotted else -1)
    table = document
    for section in sections:
        table = table.setdefault(section, {})
        if not isinstance(table, dict):
            raise JobError(f"--set {key}: {section} is not a section")
    if dotted:
        _undo_nesting(table)
    if text:
        unlisted = inspect.IntType() if dotted == "input.decimal_scales" else inspect.StrType()
        table[name] = _parse(text, KEYS.get(key, unlisted))
    elif table.pop(name, None) is None:
        require_known(".".join([*sections, name]))
    return [*sections, name]


def _parse(text: str, kind: inspect.Type) -> object:
    """Read an option's value as TOML, sparing the user the quotes and brackets that a shell would eat."""
    kinds = {type(option) for option in _options(kind)} - {inspect.NoneType}
    if not text.startswith(('"', "'", "[")):
        if kinds == {inspect.StrType}:
            return text
        if kinds == {inspect.VarTupleType}:
            return [part.strip() for part in text.split(",")]
        if kinds == {inspect.TupleType}:
            text = f"[{text}]"
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _undo_nesting(table: dict[str, Any]) -> None:
    """TOML reads an unquoted `bootstrap.servers` as a table in a table."""
    flat = dict(_flatten(table))
    table.clear()
    table.update(flat)


def _flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _options(kind: inspect.Type) -> tuple[inspect.Type, ...]:
    if isinstance(kind, inspect.Metadata):
        return _options(kind.type)
    if isinstance(kind, inspect.UnionType):
        return tuple(option for member in kind.types for option in _options(member))
    return (kind,)


def _keys(kind: inspect.Type, prefix: str = "") -> Iterator[tuple[str, inspect.Type]]:
    if isinstance(kind, inspect.StructType):
        for field in kind.fields:
            yield prefix + field.name, field.type
            yield from _keys(field.type, f"{prefix}{field.name}.")


KEYS = dict(_keys(inspect.type_info(Job)))


def require_known(key: str) -> None:
    if key not in KEYS and not key.startswith(tuple(f"{table}." for table in _DOTTED)):
        raise _unknown(key)


def _unknown(key: str) -> JobError:
    section, _, name = key.rpartition(".")
    elsewhere = [known for known in KEYS if known.rpartition(".")[2] == name.lower()]
    siblings = [known for known in KEYS if known.rpartition(".")[0] == section]
    hint = f"Did you mean {' or '.join(elsewhere)}?" if elsewhere else suggest(key, siblings or KEYS)
    return JobError(f"unknown key {key}. {hint}")


def _check_table(table: dict[str, Any], prefix: str) -> None:
    """Refuse unknown keys and choices with a suggestion, and let one value stand for a list of it."""
    for name, value in table.items():
        key = f"{prefix}{name}"
        kind = KEYS.get(key)
        if kind is None:
            raise _unknown(key)
        if key in _DOTTED and isinstance(value, Mapping):
            table[name] = dict(_flatten(value))
        elif isinstance(kind, inspect.StructType) and isinstance(value, dict):
            _check_table(value, f"{key}.")
        elif isinstance(kind, inspect.VarTupleType) and isinstance(value, str):
            table[name] = [value]
        for option in _options(kind):
            if isinstance(option, inspect.LiteralType) and value is not None and value not in option.values:
                raise JobError(f"{key} cannot be {value!r}. {suggest(str(value), map(str, option.values))}")


def _explain(error: msgspec.ValidationError) -> str:
    problem, _, place = str(error).partition(" - at `$.")
    if error.__cause__ is not None:  # a section's own check, which names its keys
        return problem
    problem = problem.replace(" | null", "").replace("`", "")
    for name, words in _TYPE_NAMES.items():
        problem = re.sub(rf"\b{name}\b", words, problem)
    return f"{place.rstrip('`')}: {problem[0].lower()}{problem[1:]}"


_TYPE_NAMES = {
    "int": "a whole number",
    "float": "a decimal number",
    "str": "text",
    "bool": "true or false",
    "array": "a list",
    "object": "a section",
}
