"""Many readers or one writer, at a cost that a call on a single message can bear."""

import threading
import time


class _Reading:
    def __init__(self, gate: threading.Lock, readers: list[None]) -> None:
        self._gate, self._readers = gate, readers

    def __enter__(self) -> None:
        with self._gate:
            self._readers.append(None)

    def __exit__(self, *_: object) -> None:
        self._readers.pop()


class _Writing(_Reading):
    def __enter__(self) -> None:
        self._gate.acquire()
        try:
            while self._readers:
                time.sleep(0.0001)
        except BaseException:
            self._gate.release()
            raise

    def __exit__(self, *_: object) -> None:
        self._gate.release()


def read_write_lock() -> tuple[_Reading, _Writing]:
    """Return the two sides. Neither is re-entrant, and a waiting writer holds back new readers."""
    shared: tuple[threading.Lock, list[None]] = (threading.Lock(), [])
    return _Reading(*shared), _Writing(*shared)
