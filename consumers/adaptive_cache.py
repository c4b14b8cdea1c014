"""Keep a costly answer, so that asking often costs no more than asking rarely."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")

# An answer is kept this many times as long as it took, so it takes at most half a percent of the time.
_PATIENCE = 200


class AdaptiveCache(Generic[T]):
    def __init__(
        self,
        compute: Callable[[], T],
        initial: T,
        seconds: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._compute, self._value, self._seconds, self._clock = compute, initial, seconds, clock
        self._lock, self._due, self._took = threading.Lock(), clock(), 0.0

    def get(self) -> T:
        """Blocks only the one caller that finds the answer too old. The others get the old one."""
        if self._clock() >= self._due and self._lock.acquire(blocking=False):
            started = self._clock()
            try:
                self._value = self._compute()
            finally:
                now = self._clock()
                # One slow answer, which compiled a kernel or waited for the model, is not its cost.
                cost, self._took = min(self._took, now - started), now - started
                self._due = now + max(self._seconds, _PATIENCE * cost)
                self._lock.release()
        return self._value
