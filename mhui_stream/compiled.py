"""The decorators that turn a function into a Numba kernel, and the cache that keeps it compiled."""

import contextlib
import functools
import hashlib
import logging
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(rb"^from mhui_stream\b([\w.]*) import (\([^)]*|.*)", re.MULTILINE)
_FOLDER = re.compile(r"mhui_stream[\w.]*-[0-9a-f]{16}")
_KEPT_UNUSED_SECONDS = 30 * 24 * 3600


def kernel(function: Function) -> Function:
    """Compile `function`, cached and without the GIL. It must not be recursive."""
    return _compile(function, cached=True)


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates no array, and so need not count references to the ones it is given."""
    return _compile(function, cached=True, _nrt=False)


def inline(function: Function) -> Function:
    """A small step that allocates no array and is only called from kernels."""
    return _compile(function, cached=False, _nrt=False, forceinline=True, no_cpython_wrapper=True)


def _compile(function: Function, *, cached: bool, **options: bool) -> Function:
    if numba.config.DISABLE_JIT:
        return function
    compiled = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    if cached:
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def source_digest(package: Path) -> str:
    """Identify the machine code by the source of every module that has kernels, and of all that those import.

    Numba's own stamp covers one file, so it would miss a change to a callee or a constant elsewhere.
    """
    sources = {path.relative_to(package).as_posix(): path.read_bytes() for path in package.rglob("*.py")}
    reached = {name for name, source in sources.items() if b"from mhui_stream.compiled import" in source}
    unread = list(reached)
    while unread:
        for module, names in _IMPORT.findall(sources[unread.pop()]):
            for dotted in (module, *(module + b"." + name for name in re.findall(rb"\w+", names))):
                stem = dotted.decode().replace(".", "/")
                imported = {f"{stem}.py"[1:], f"{stem}/__init__.py"[1:]} & (sources.keys() - reached)
                reached |= imported
                unread += imported
    digest = hashlib.sha256(repr(numba.config.BOUNDSCHECK).encode())
    for name in sorted(reached):
        digest.update(name.encode() + sources[name])
    return digest.hexdigest()[:16]


@functools.cache
def _folder() -> Path:
    """Where this version's code is kept. Its time of change says when it was last used."""
    root = Path(numba.config.CACHE_DIR or user_cache_path("mhui-stream") / "kernels")
    folder = root / f"mhui_stream-{source_digest(_PACKAGE)}"
    with contextlib.suppress(OSError):
        os.utime(folder)
    return folder


@functools.cache
def _begin_compiling() -> None:
    """Say why we wait, and make room: by age alone, since other versions may be in use beside this one."""
    logging.getLogger(__name__).warning("Compiling kernels for this machine; later runs start at once.")
    with contextlib.suppress(OSError):
        _folder().mkdir(parents=True, exist_ok=True)
        now = _folder().stat().st_mtime  # by the clock that stamped the others
        for other in _folder().parent.iterdir():
            if _FOLDER.fullmatch(other.name) and now - other.stat().st_mtime > _KEPT_UNUSED_SECONDS:
                shutil.rmtree(other, ignore_errors=True)


class _Locator(caching.UserWideCacheLocator):  # type: ignore[misc]
    """Files code by its digest, not its path, so that every install of one version shares it."""

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> "_Locator":
        locator = cls(function, file)
        locator._cache_path = str(_folder() / function.__module__)
        return locator


class _CacheFormat(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _CacheFormat

    def save_overload(self, signature: object, code: object) -> None:
        with contextlib.suppress(OSError):  # a read-only home only costs the next start some time
            super().save_overload(signature, code)

    def load_overload(self, signature: object, context: object) -> object:
        code = super().load_overload(signature, context)
        if code is None:
            _begin_compiling()
        return code
