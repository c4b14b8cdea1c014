"""Write snapshots and look for newer ones, both off the loop's thread."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from typing import TYPE_CHECKING

from consumers.checkpoints.copying import Copier
from consumers.checkpoints.label_log import LabelLog
from consumers.monitoring.alarm_state import AlarmState
from consumers.monitoring.counters import Counters
from consumers.settings import WorkerSettings
from stream_nb.errors import StreamNBError
from stream_nb.snapshots import SnapshotFolder
from stream_nb.state import ModelState, Progress

if TYPE_CHECKING:
    from stream_nb import StreamNB

log = logging.getLogger(__name__)

_POLL_SECONDS = 1.0
_RETRY_SECONDS = 10.0
_TRIM_SECONDS = 60.0
_SYNC_SECONDS = 1.0


def _rank(progress: Progress) -> tuple[int, int]:
    return progress.generation, progress.consumed


class SnapshotWriter:
    """Writes when enough seconds or labels have passed. A failure is logged and tried again."""

    def __init__(
        self,
        folder: SnapshotFolder,
        label_log: LabelLog,
        saved: Progress,
        alarms: Callable[[], AlarmState],
        settings: WorkerSettings,
        counters: Counters,
    ) -> None:
        self._folder, self._settings, self._counters = folder, settings, counters
        self.saved, self._alarms = saved, alarms
        self.copier = Copier("snapshot-writer")
        self._started_at, self._labels = time.monotonic(), 0
        self._label_log, self._logged = label_log, 0
        self._trimmed_at = self._synced_at = self._started_at
        self._failing = False

    def write_if_due(self, model: StreamNB) -> None:
        if self.copier.busy:
            return
        self._collect()
        settings, waited = self._settings, time.monotonic() - self._started_at
        if self._failing:
            due = waited >= min(settings.snapshot_seconds, _RETRY_SECONDS)
        else:
            learned = self._counters.labels - self._labels
            due = waited >= settings.snapshot_seconds or learned >= settings.snapshot_labels
            # A backlog of large messages must be saved before the label log reaches its limit.
            due |= self._label_log.bytes_appended - self._logged > self._label_log.share
        if due and self._unsaved(model):
            self._logged = self._label_log.bytes_appended
            self._started_at, self._labels = time.monotonic(), self._counters.labels
            self.copier.start(model.state, partial(self._write, self._alarms()))
        elif time.monotonic() - self._trimmed_at >= _TRIM_SECONDS:
            self._trimmed_at = time.monotonic()
            self.copier.start(lambda: self.saved, self._label_log.trim)
        elif not self._label_log.synced and time.monotonic() - self._synced_at >= _SYNC_SECONDS:
            self._synced_at = time.monotonic()
            self.copier.start(lambda: self._label_log, LabelLog.sync)

    def close(self, model: StreamNB | None) -> None:
        """Finish any write, then save what is new in `model`. Raises `SnapshotError` if that fails."""
        self.copier.close()
        self._collect()
        if model is not None and self._unsaved(model):
            self._write(self._alarms(), model.state())
        self._label_log.trim(self.saved, stopping=True)
        self._label_log.sync()

    def _unsaved(self, model: StreamNB) -> bool:
        return _rank(model.progress) > _rank(self.saved)

    def _write(self, alarms: AlarmState, state: ModelState) -> None:
        written = self._folder.write(alarms.added_to(state))
        self.saved = max(self.saved, state.header.progress, key=_rank)
        self._failing = False
        self._counters.snapshots += 1
        self._counters.snapshot_at = time.time()
        log.info("wrote the snapshot %s", written)
        self._label_log.trim(self.saved)

    def _collect(self) -> None:
        if error := self.copier.failure():
            self._failing = True
            self._counters.snapshot_failures += 1
            log.error("%s. Work goes on; a restart would learn again from the last good snapshot", error)


class SnapshotWatcher:
    """Loads a snapshot that should replace the model: a new generation or, with no labels, any later one."""

    def __init__(self, folder: SnapshotFolder, settings: WorkerSettings) -> None:
        self._folder, self._settings = folder, settings
        self._thread = ThreadPoolExecutor(1, "snapshot-watcher")
        self._loading: Future[StreamNB | None] | None = None
        self._next_poll = time.monotonic() + _POLL_SECONDS
        self._tried = ""

    def newer(self, running: Progress | None) -> StreamNB | None:
        """Never blocks. `running` is None while there has been no snapshot to score with."""
        if self._loading is None:
            if time.monotonic() >= self._next_poll:
                self._loading = self._thread.submit(self._load, running)
            return None
        if not self._loading.done():
            return None
        loading, self._loading = self._loading, None
        self._next_poll = time.monotonic() + _POLL_SECONDS
        try:
            return loading.result()
        except (StreamNBError, OSError) as error:
            self._next_poll += _RETRY_SECONDS
            log.error("the running model stays, because the newest snapshot cannot be used: %s", error)
            return None

    def newer_now(self, running: Progress) -> StreamNB | None:
        """Like `newer`, but looks at once and waits for the answer."""
        earlier, self._loading = self._loading, self._thread.submit(self._load, running)
        wait([self._loading])
        return self.newer(running) or (earlier.result() if earlier and not earlier.exception() else None)

    def close(self) -> None:
        self._thread.shutdown()

    def _load(self, running: Progress | None) -> StreamNB | None:
        from stream_nb import StreamNB

        entries = self._folder.entries()
        if not entries or entries[0].name == self._tried or not self._outranks(entries[0][:2], running):
            return None
        state = self._folder.newest()
        # If that one is damaged or contradicts the settings, it is not read again every second.
        self._tried = entries[0].name
        if state is None or not self._outranks(_rank(state.header.progress), running):
            return None
        return StreamNB.from_state(state, **self._settings.classifier)

    def _outranks(self, rank: tuple[int, int], running: Progress | None) -> bool:
        if running is None:
            return True
        return rank[0] > running.generation if self._settings.labels else rank > _rank(running)
