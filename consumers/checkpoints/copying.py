"""Copy from the live model and write the copy, both off the loop's thread."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from stream_nb.errors import SnapshotError


class Copier:
    """Runs one job at a time. Until `copied` is set, the loop may score but must not learn.

    Learning would block on the model's lock, and so hold up scoring. It could also change the counts after
    their label positions were copied.
    """

    def __init__(self, name: str) -> None:
        self._thread = ThreadPoolExecutor(1, name)
        self._job: Future[None] | None = None
        self.copied = threading.Event()
        self.copied.set()

    @property
    def busy(self) -> bool:
        return self._job is not None and not self._job.done()

    def start[T](self, copy: Callable[[], T], write: Callable[[T], None]) -> None:
        def job() -> None:
            try:
                made = copy()
            finally:
                self.copied.set()
            write(made)

        self.copied.clear()
        self._job = self._thread.submit(job)

    def failure(self) -> SnapshotError | OSError | None:
        """Wait for the job. If it could not write, return the error, which is reported only this once."""
        job, self._job = self._job, None
        try:
            return job.result() if job else None
        except (SnapshotError, OSError) as error:
            return error

    def close(self) -> None:
        self._thread.shutdown()
