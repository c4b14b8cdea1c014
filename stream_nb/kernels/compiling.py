"""The decorators that compile kernels, and the cache that keeps the result."""

import logging
import zlib
from annotationlib import get_annotations
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from pathlib import Path
from typing import Any, cast, get_args, get_origin

import numba
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from stream_nb.locking import hold_across_forks
from stream_nb.locking.interrupts import held_signals

log = logging.getLogger(__name__)

# numba's cache watches only a kernel's own file, so the files that kernels share go into the cache's name.
_SHARED = ("compiling.py", "intrinsics.py", "cells.py")
_STAMP = zlib.crc32(b"".join(Path(__file__).with_name(name).read_bytes() for name in _SHARED))
_PLAIN = (None, bool, int, float)
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls, on first use. It runs without the GIL."""
    function.__qualname__ += f"_{_STAMP:08x}"
    compiled = numba.njit(**_OPTIONS)(function)
    # With no writable folder at all, each process compiles for itself.
    with suppress(RuntimeError):
        compiled.enable_caching()
    compiled.compile = partial(_compile_whole, compiled.compile)
    if not _has_array(get_annotations(function)["return"]):
        return cast(F, compiled)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        try:
            return compiled(*arguments)
        except SystemError as error:
            # numba runs Python code to return an array, and reports what a signal handler raises there so.
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
        raise cause

    return cast(F, call)


def _has_array(result: Any) -> bool:
    """Whether a kernel with this return annotation may return an array."""
    return any(map(_has_array, get_args(result))) if get_origin(result) is tuple else result not in _PLAIN


def _compile_whole(compile_or_load: Callable[[Any], Any], signature: Any) -> Any:
    """Interrupted while it sets itself up, numba stays broken for the rest of the process."""
    held_signals.hold()
    try:
        return compile_or_load(signature)
    finally:
        held_signals.release()


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels call, into each of them."""
    return cast(F, numba.njit(**_OPTIONS, forceinline=True, no_cpython_wrapper=True)(function))


def inlined_sum[F: Callable[..., Any]](function: F) -> F:
    """Like `inlined`, but floats may be added in any fixed order, which lets a sum use vector registers."""
    options = {**_OPTIONS, "fastmath": {"reassoc", "nsz"}}
    return cast(F, numba.njit(**options, forceinline=True, no_cpython_wrapper=True)(function))


class _Announcer(event.Listener):  # type: ignore[misc]
    announced = False

    def on_start(self, started: Any) -> None:
        if not self.announced and started.data["dispatcher"].py_func.__module__.startswith(__package__):
            self.announced = True
            log.warning("compiling kernels that this machine has not yet cached: this takes some seconds")

    def on_end(self, ended: Any) -> None:
        """Nothing to say."""


event.register("numba:compile", _Announcer())
hold_across_forks(global_compiler_lock)
