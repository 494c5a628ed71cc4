"""From paths to blocks of whole lines of UTF-8."""

import codecs
import gzip
import io
import itertools
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, NamedTuple, cast

import numpy as np

from mhui_stream.errors import InputError
from mhui_stream.job import Job

BLOCK_BYTES = 8 * 2**20
MAX_LINE_BYTES = 64 * 2**20
HEAD_BYTES = 2**16
_MAGIC = {b"PAR1\x15": "parquet", b"PK\x03\x04": "workbook", b"\xd0\xcf\x11\xe0": "workbook"}
_FENCE = re.compile(rb"^```\w*\s*?$", re.MULTILINE)
"""Around text that was copied from Markdown."""


class Block(NamedTuple):
    """Whole lines of a file."""

    first_line: int
    text: bytes


class InputFile:
    """An open file, uncompressed. Only one of `blocks` and `whole` may be called, once."""

    def __init__(self, name: str, stream: IO[bytes], encoding: str, on_disk: bool) -> None:
        self.name = name
        self.suffix = os.path.splitext(name.lower().removesuffix(".gz"))[1]
        self._stream, self._encoding, self._on_disk = stream, encoding, on_disk
        self._start = stream.read(HEAD_BYTES)
        self.binary_kind = next(
            (kind for magic, kind in _MAGIC.items() if self._start.startswith(magic)), None
        )
        self._blocks = iter(()) if self.binary_kind else self._read_blocks(encoding)
        self._first = next(self._blocks, Block(1, b""))
        if self._first.text.startswith(b"```"):
            self._first = Block(1, _FENCE.sub(b"", self._first.text))
        if b"\0" in self.head:
            raise not_text(name, "it has zero bytes, as UTF-16 and compressed files other than gzip do")

    @property
    def head(self) -> bytes:
        """The start of the text, to tell its kind by."""
        return self._first.text[:HEAD_BYTES]

    def blank_out(self, lines: int) -> None:
        """Empty the first lines, so that the others keep their numbers."""
        self._first = Block(1, b"\n" * lines + b"".join(self._first.text.split(b"\n", lines)[lines:]))

    def blocks(self) -> Iterator[Block]:
        yield self._first
        with _failures_named(self.name, self._encoding):
            yield from self._blocks

    def whole(self) -> str | bytes:
        """For libraries that seek: the path, or the content if there is no such file."""
        with _failures_named(self.name, self._encoding):
            return self.name if self._on_disk else self._start + self._stream.read()

    def _read_blocks(self, encoding: str) -> Iterator[Block]:
        more = iter(lambda: self._stream.read(BLOCK_BYTES), b"")
        start = self._start
        if self._on_disk:  # reading the start again is quicker than joining it to the rest
            start = b""
            self._stream.seek(0)
        chunks: Iterator[bytes] = itertools.chain([start + next(more, b"")], more)
        if codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig"):
            chunks = map(str.encode, codecs.iterdecode(chunks, encoding))
        text, line = next(chunks, b"").removeprefix(codecs.BOM_UTF8), 1
        ending = b"\r" if b"\n" not in text[:HEAD_BYTES] and b"\r" in text[: HEAD_BYTES - 1] else b"\n"
        for chunk in chunks:
            cut = text.rfind(ending) + 1
            if cut:
                yield Block(line, text[:cut].replace(ending, b"\n") if ending == b"\r" else text[:cut])
                line += count_bytes(text, ending)
            elif len(text) > MAX_LINE_BYTES:
                raise InputError(f"{self.name}, line {line}: a line is over {MAX_LINE_BYTES >> 20} MiB")
            text = text[cut:] + chunk
        yield Block(line, text.replace(ending, b"\n") if ending == b"\r" else text)


def count_bytes(text: bytes, byte: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == byte[0]))  # much faster than `bytes.count`


def not_text(place: str, flaw: str = "it is not UTF-8") -> InputError:
    return InputError(
        f'{place}: {flaw}; save the file as UTF-8, or set input.encoding ("cp1252" for a Windows CSV, '
        '"utf-16" for Excel\'s Unicode text)'
    )


def decoded(block: Block, name: str) -> str:
    try:
        return block.text.decode()
    except UnicodeDecodeError as error:
        line = block.first_line + block.text.count(b"\n", 0, error.start)
        raise not_text(f"{name}, line {line}") from None


@contextmanager
def open_file(path: str, job: Job) -> Iterator[InputFile]:
    """Open a file, or standard input for "-". A failure to read it becomes an `InputError`."""
    name = "standard input" if path == "-" else path
    with ExitStack() as stack:
        with _failures_named(name, job.input.encoding):
            stream = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            if not isinstance(stream, io.BufferedReader):
                stream = io.BufferedReader(cast(io.RawIOBase, stream))
                stack.callback(stream.detach)
            on_disk = path != "-" and stream.seekable()
            if stream.peek(2).startswith(b"\x1f\x8b"):
                stream, on_disk = cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=stream))), False
            file = InputFile(name, stream, job.input.encoding, on_disk)
        yield file


@contextmanager
def _failures_named(name: str, encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise not_text(name, f"it is not {encoding}") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}") from None
