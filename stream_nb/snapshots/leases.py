"""Objects that show that a process is alive. A store cannot tell, so the holder keeps rewriting its object.

No clocks are compared: a lease has lapsed once an observer has seen it stay the same for long enough.
"""

import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from stream_nb.errors import SnapshotError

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


class LeaseWatch:
    """Is shown one lease's content again and again."""

    def __init__(self) -> None:
        self._content: bytes | None = None
        self._since = 0.0

    def has_lapsed(self, content: bytes) -> bool:
        if content != self._content:
            self._content, self._since = content, time.monotonic()
        return time.monotonic() - self._since > LAPSE_SECONDS
