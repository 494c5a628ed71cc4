"""Which files a command's paths stand for."""

import contextlib
import glob
import logging
import os
import re
from collections.abc import Iterable
from pathlib import Path

from mhui_stream.errors import InputError

_SUFFIXES = ".csv .tsv .txt .dat .spmf .json .jsonl .ndjson .parquet .xlsx .xlsm .xlsb .xls .ods"
# How each of `--out`'s formats starts. A Parquet file names its columns at its end.
_RESULTS = re.compile(
    rb'\{"schema":\d+,"id":[^\n]*"job":|(\xef\xbb\xbf)?([^\n]*,)?id,run,topic,partition,key,'
    rb"|(#[^\n]*\n)*[^\n]* #UTIL: |(# [\w.-]+/[^\n]*?/-?\d+\b[^\n]*\n)++(#[^\n]*)?\Z"
)
_RESULT_COLUMNS = (b"gross_utility", b"largest_share", b"previous_rank")
_LOOKED_AT = 2**16


def input_files(paths: Iterable[str | Path], catalog: str | None = None, quiet: bool = False) -> list[str]:
    """Each folder and pattern is replaced by its files, by name, but for the catalog and for results."""
    files = []
    for path in map(str, [paths] if isinstance(paths, str | Path) else paths):
        if path == "-" or (os.path.exists(path) and not os.path.isdir(path)):
            found, is_named = [path], True
        else:
            found, is_named = sorted(_matches(path)), False
        for name in found:
            is_catalog = (
                not is_named and catalog and os.path.exists(catalog) and os.path.samefile(name, catalog)
            )
            if not (is_catalog or holds_results(name)):
                files.append(name)
            elif not quiet:
                what = "is the catalog" if is_catalog else "holds results"
                logging.getLogger(__name__).warning("%s %s, and is not read as sales", name, what)
    if not files and not quiet:
        raise InputError("there is no file of sales to read")
    return files


def holds_results(path: str) -> bool:
    """Whether `--out` wrote the file."""
    if not os.path.isfile(path):
        return False  # reading a pipe would use it up
    with contextlib.suppress(OSError), open(path, "rb") as file:  # its reader reports a failure
        if not (start := file.read(_LOOKED_AT)).startswith(b"PAR1"):
            return bool(_RESULTS.match(start))
        file.seek(max(0, os.path.getsize(path) - _LOOKED_AT))
        end = file.read()
        return all(column in end for column in _RESULT_COLUMNS)
    return False


def _matches(path: str) -> list[str]:
    if not os.path.isdir(path):
        if found := list(filter(os.path.isfile, glob.glob(path, recursive=True))):
            return found
        raise InputError(f"{path}: no such file")
    if found := list(filter(_is_data, glob.glob(f"{glob.escape(path)}/**", recursive=True))):
        return found
    raise InputError(f"{path}: the folder has no file that ends in one of {_SUFFIXES}")


def _is_data(path: str) -> bool:
    name = os.path.basename(path).lower().removesuffix(".gz")
    # Excel keeps a "~$" file beside an open workbook.
    return name.endswith(tuple(_SUFFIXES.split())) and not name.startswith("~$") and os.path.isfile(path)
