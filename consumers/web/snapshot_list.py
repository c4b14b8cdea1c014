"""The snapshots in the model's folder, whichever worker wrote them."""

from consumers.adaptive_cache import AdaptiveCache
from consumers.worker.worker import Worker
from stream_nb.errors import SnapshotError
from stream_nb.snapshots import SnapshotFolder
from stream_nb.snapshots.names import Entry

_CACHE_SECONDS = 2


class SnapshotList:
    def __init__(self, worker: Worker) -> None:
        self._counters, self._folder = worker.counters, SnapshotFolder(worker.settings.model or "")
        self._entries = AdaptiveCache(self._list, list[Entry](), _CACHE_SECONDS)

    def entries(self) -> list[Entry]:
        """Newest first."""
        return self._entries.get()

    def newest_time(self) -> float | None:
        times = [entry.written.timestamp() for entry in self.entries()[:1]]
        return max(filter(None, [*times, self._counters.snapshot_at]), default=None)

    def _list(self) -> list[Entry]:
        try:
            return self._folder.entries()
        except SnapshotError, OSError:
            # `SnapshotWatcher` lists the same folder every second, and logs the failure.
            return []
