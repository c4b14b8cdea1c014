"""Keep Ctrl-C, and other signals whose handlers may raise, out of a change that must not stop half-way.

Python runs handlers only in the main thread. Blocking the signal there is not enough: another thread would
receive it, and the main thread would still run the handler. So the handlers are swapped for the while.
"""

# The wrappers in `signal` turn each result into an enum, which takes longer than learning a short message.
import _signal  # type: ignore[import-not-found]
import ctypes
import os
import signal
from collections.abc import Callable
from threading import get_ident, main_thread
from types import FrameType
from typing import Any

type _Handler = Callable[[int, FrameType | None], Any]

# Those with which programs are stopped, timed out or told to save. Windows has only the first two.
_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGALRM", "SIGVTALRM", "SIGUSR1", "SIGUSR2")
_NUMBERS = [int(getattr(signal, name)) for name in _NAMES if hasattr(signal, name)]


# Setting a handler also replaces what a library such as polars has put before Python's, so that is put back.
_sigaction = ctypes.PyDLL(None).sigaction if os.name == "posix" else lambda *_: 0
_SIGACTION_BYTES = 256


class _HeldSignals:
    """In any thread but the main one, its methods do nothing."""

    def __init__(self) -> None:
        self._main_thread, self._depth = main_thread().ident, 0
        self._handlers: dict[int, _Handler] = {}
        self._native = {number: ctypes.create_string_buffer(_SIGACTION_BYTES) for number in _NUMBERS}
        self._arrived: dict[int, FrameType | None] = {}
        self._stand_in = self._hold_or_pass_on

    def hold(self) -> None:
        """If a handler raises in here, nothing is held, and the handlers already swapped still get theirs."""
        if get_ident() != self._main_thread:
            return
        if not self._depth:
            # Signals with no handler written in Python are mostly at their default, which is zero.
            for number in filter(_signal.getsignal, _NUMBERS):
                if callable(handler := _signal.getsignal(number)) and handler is not self._stand_in:
                    self._handlers[number] = handler
                    _sigaction(number, None, self._native[number])
                    _signal.signal(number, self._stand_in)
        self._depth += 1

    def release(self) -> None:
        """Run the handlers of the signals that arrived, and let what they raise pass."""
        if get_ident() != self._main_thread:
            return
        self._depth -= 1
        if self._depth:
            return
        for number, handler in self._handlers.items():
            if _signal.getsignal(number) is self._stand_in:
                try:
                    _signal.signal(number, handler)
                finally:
                    _sigaction(number, self._native[number], None)
        if self._arrived:
            self._deliver()

    def after_fork_in_child(self) -> None:
        """The thread that held the signals may not have been copied."""
        self._arrived.clear()
        self._main_thread, self._depth = get_ident(), 1
        self.release()

    def _deliver(self) -> None:
        number, frame = self._arrived.popitem()
        try:
            self._handlers[number](number, frame)
        finally:
            if self._arrived:
                self._deliver()

    def _hold_or_pass_on(self, number: int, frame: FrameType | None) -> None:
        if self._depth:
            self._arrived[number] = frame
        else:
            self._arrived.pop(number, None)
            self._handlers[number](number, frame)


held_signals = _HeldSignals()
