"""Many readers or one writer, at a cost that a call on a single message can bear.

Neither Ctrl-C nor a fork can leave the lock held, or a writer's change half made.
"""

import os
import threading
import time
import weakref
from collections.abc import Callable, MutableSet
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from stream_nb.locking.interrupts import held_signals


class ReadWriteLock:
    """Read with `lock.read(...)` and write `with lock:`. A waiting writer holds back new readers.

    A signal that arrives while the main thread writes is handled when it has finished. A reader can be
    interrupted anywhere, and a `with` statement may then skip its exit, so readers use `finally`.
    """

    def __init__(self) -> None:
        self._gate, self._readers = threading.RLock(), set[int]()
        _join(_process.locks, self, _process.gate)

    def read[T](self, function: Callable[[], T]) -> T:
        if (reader := threading.get_ident()) in self._readers:
            # A signal handler, which must not wait for a writer that waits for the code it interrupted.
            return function()
        try:
            _join(self._readers, reader, self._gate)
            return function()
        finally:
            self._readers.discard(reader)

    def __enter__(self) -> None:
        if self._readers and threading.get_ident() in self._readers:
            raise RuntimeError(
                "a signal handler cannot change a model while the code it interrupted reads it"
            )
        held_signals.hold()
        self._gate.acquire()
        while self._readers:
            time.sleep(0.0001)

    def __exit__(self, *_: object) -> None:
        self._gate.release()
        held_signals.release()


def _join[T](members: MutableSet[T], member: T, gate: threading.RLock) -> None:
    try:
        gate.acquire()
        members.add(member)
    finally:
        # Not `suppress`: a signal handler could raise inside it, before the release.
        try:  # noqa: SIM105
            gate.release()
        except RuntimeError:
            pass


class _Process:
    """A fork copies only its own thread, so it first waits until no other is using a model."""

    def __init__(self) -> None:
        self.gate, self.locks = threading.RLock(), weakref.WeakSet[ReadWriteLock]()
        self.inner_locks: list[AbstractContextManager[Any]] = []
        self._held: list[ExitStack] = []

    def before_fork(self) -> None:
        with ExitStack() as held:
            held.enter_context(self.gate)
            for lock in (*self.locks, *self.inner_locks):
                held.enter_context(lock)
            self._held.append(held.pop_all())

    def after_fork(self) -> None:
        self._held.pop().close()

    def after_fork_in_child(self) -> None:
        self.after_fork()
        held_signals.after_fork_in_child()


def hold_across_forks(lock: AbstractContextManager[Any]) -> None:
    """Have a fork wait for this lock too. It is taken after the models' own, as their users take it."""
    _process.inner_locks.append(lock)


_process = _Process()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_process.before_fork,
        after_in_parent=_process.after_fork,
        after_in_child=_process.after_fork_in_child,
    )
