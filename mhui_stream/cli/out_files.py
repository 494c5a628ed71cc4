"""`--out`: files that appear whole or not at all, and never in an input's place."""

import contextlib
import os
import pkgutil
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from mhui_stream.errors import InputError, JobError
from mhui_stream.reading.files.inputs import input_files
from mhui_stream.results.exports import Export, ExportPlan

_JSON_LINES = "mhui_stream.results.exports.json_lines:JsonLinesExport"
_SPMF = "mhui_stream.results.exports.spmf:SpmfExport"
# Named, not imported: only the format that is asked for pays for its imports.
_EXPORTS = {
    ".jsonl": _JSON_LINES,
    ".ndjson": _JSON_LINES,
    ".csv": "mhui_stream.results.exports.tables:CsvExport",
    ".parquet": "mhui_stream.results.exports.tables:ParquetExport",
    ".txt": _SPMF,
    ".spmf": _SPMF,
    ".html": "mhui_stream.pages.report:Report",
}


def needs_details(name: str) -> bool:
    """Whether the file's format shows bond and largest share."""
    return _export_name(name) != _SPMF


def export_for(name: str) -> Callable[[BinaryIO, ExportPlan], Export]:
    export: Callable[[BinaryIO, ExportPlan], Export] = pkgutil.resolve_name(_export_name(name))
    return export


def _export_name(name: str) -> str:
    try:
        return _EXPORTS[os.path.splitext(name)[1].lower()]
    except KeyError:
        raise JobError(f"--out {name}: the name must end in one of {', '.join(_EXPORTS)}") from None


def refuse_overwriting(name: str, inputs: Iterable[str]) -> None:
    """Compare files and not names, since a link or `< FILE` reaches the same file by another name."""
    if not os.path.exists(name):
        return
    if not os.path.isfile(name):
        raise JobError(f"--out {name} is not a regular file")
    target = os.stat(name)
    if not target.st_size:  # as a run that found nothing leaves it
        return
    for path in inputs:
        with contextlib.suppress(OSError, InputError):  # its reader reports a missing input
            sources = [path] if os.path.isfile(path) else input_files([path], quiet=True)
            if any(os.path.samestat(target, os.stat(0 if each == "-" else each)) for each in sources):
                raise JobError(f"--out {name} is also an input, and would be overwritten")


@contextlib.contextmanager
def whole_file(name: str) -> Iterator[BinaryIO]:
    """Write beside the target, and take its place only if the block succeeds."""
    target = Path(os.path.realpath(name))
    partial = target.with_name(f".mhui-stream-{os.urandom(6).hex()}.partial")
    try:
        file = partial.open("xb")
    except OSError as error:
        raise JobError(f"--out {name}: {error.strerror}") from None
    try:
        with file:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(target, partial)  # a private file stays private
            yield file
        partial.replace(target)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise
