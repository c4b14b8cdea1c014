"""Cache a value for a time that grows with the cost of computing it."""

import threading
import time
from collections.abc import Callable

# A value is kept this many times as long as it took to compute, which caps the cost at 0.5% of the time.
_KEEP_FACTOR = 200


class AdaptiveCache[T]:
    """Keeps the value of `compute` for at least `seconds`. Safe from any thread."""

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
        """Blocks only the one caller that finds the value too old. The others get the old one."""
        if self._clock() >= self._due and self._lock.acquire(blocking=False):
            started = self._clock()
            try:
                self._value = self._compute()
            finally:
                now = self._clock()
                # The quicker of the last two runs: one may have compiled a kernel or waited for a lock.
                cost, self._took = min(self._took, now - started), now - started
                self._due = now + max(self._seconds, _KEEP_FACTOR * cost)
                self._lock.release()
        return self._value
