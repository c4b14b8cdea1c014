"""Objects that show that a process is alive. A store cannot tell, so the holder keeps rewriting its object.

No clocks are compared: a lease has lapsed once an observer has seen it stay the same for long enough.
"""

import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import gettempdir

from stream_nb.errors import SnapshotError
from stream_nb.snapshots.local import file_lock, is_held

RENEW_SECONDS = 5.0
LAPSE_SECONDS = 30.0
POLL_SECONDS = 0.5


def stamped(note: bytes) -> bytes:
    """A lease's content, which is different each time."""
    return secrets.token_hex(8).encode() + b" " + note


def note_in(content: bytes) -> bytes:
    return content.partition(b" ")[2]


@contextmanager
def renewing(renew: Callable[[], None]) -> Iterator[None]:
    """Call `renew` regularly on another thread, through any outage."""

    def repeat() -> None:
        while not done.wait(RENEW_SECONDS):
            with suppress(SnapshotError):
                renew()

    done, thread = threading.Event(), threading.Thread(target=repeat, name="lease", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@contextmanager
def witnessed(name: str) -> Iterator[None]:
    """Lock a local file for the lease `name`, so that a restart on this machine need not watch it lapse."""
    with ExitStack() as stack:
        with suppress(OSError):
            witness = Path(gettempdir(), name)
            stack.callback(_remove, witness)
            stack.enter_context(file_lock(witness))
        yield


def died_here(name: str) -> bool:
    """Whether the lease's holder ran on this machine and was killed. If so, its file is removed."""
    with suppress(OSError):
        witness = Path(gettempdir(), name)
        if witness.exists() and not is_held(witness):
            _remove(witness)
            return True
    return False


def _remove(witness: Path) -> None:
    with suppress(OSError):
        witness.unlink()


class LeaseWatch:
    """Is shown one lease's content again and again."""

    def __init__(self) -> None:
        self._content: bytes | None = None
        self._since = 0.0

    def has_lapsed(self, content: bytes) -> bool:
        if content != self._content:
            self._content, self._since = content, time.monotonic()
        return time.monotonic() - self._since > LAPSE_SECONDS
