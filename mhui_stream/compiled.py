"""The decorators that turn a function into a Numba kernel, and the cache that keeps it compiled."""

import contextlib
import functools
import hashlib
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])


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
    _digest(function.__module__)  # now, while the module holds little more than its imports
    if cached:
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


@functools.cache
def _digest(module_name: str) -> str:
    """Identify a module's machine code: its source, and the kernels and constants that it imports.

    Numba's own stamp covers one file, so it would serve stale code after a callee elsewhere changed.
    """
    module = sys.modules[module_name]
    parts: list[object] = [Path(str(module.__file__)).read_bytes(), numba.config.BOUNDSCHECK]
    for name, value in vars(module).items():
        origin = getattr(value, "__module__", None) or ""
        if isinstance(value, int | float) and not name.startswith("__"):
            parts.append(value)
        elif isinstance(value, type):
            parts.append(getattr(value, "_fields", ()) if issubclass(value, tuple) else ())
        elif origin.startswith(f"{__package__}.") and origin != module_name and _is_compiled(value):
            parts.append(_digest(origin))
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _is_compiled(value: object) -> bool:
    return type(value).__module__.startswith("numba.")


@functools.cache
def _say_why_we_wait() -> None:
    logging.getLogger(__name__).warning("Compiling kernels for this machine; later runs start at once.")


class _Locator(caching.UserWideCacheLocator):  # type: ignore[misc]
    """Files code by its digest, not its path, so that every install of one version shares it."""

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> "_Locator":
        locator = cls(function, file)
        root = Path(numba.config.CACHE_DIR or user_cache_path("mhui-stream") / "kernels")
        locator._cache_path = str(root / f"{function.__module__}-{_digest(function.__module__)}")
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
            _say_why_we_wait()
        return code
