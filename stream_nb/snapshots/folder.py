"""A folder of snapshots, which several processes may share."""

import logging
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from msgspec.structs import replace

from stream_nb.errors import SnapshotError
from stream_nb.snapshots.file import DamagedSnapshotError
from stream_nb.snapshots.location import Location, Place, locate
from stream_nb.snapshots.names import Entry, name_for, parse_name
from stream_nb.snapshots.retention import Retention
from stream_nb.snapshots.storage import open_storage
from stream_nb.state import ModelState

log = logging.getLogger(__name__)

# Far longer than any write takes, so another worker's write in progress is left alone.
_STALE_SECONDS = 3600


class SnapshotFolder:
    """Snapshots ordered by generation, then by label position. The first write creates the folder.

    `path` is a local path or an fsspec URL.
    """

    def __init__(
        self,
        path: Place,
        retention: Retention | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.path = locate(path)
        self.storage = open_storage(self.path)
        self._retention = retention or Retention()
        self._clock = clock

    def entries(self) -> list[Entry]:
        """Newest first, from names alone: damaged snapshots are listed too."""
        return sorted(filter(None, map(parse_name, self.storage.names())), reverse=True)

    def newest_generation(self) -> int | None:
        """From names alone. `newest()` gives an earlier generation if all of this one is damaged."""
        entries = self.entries()
        return entries[0].generation if entries else None

    def newest(self) -> ModelState | None:
        """Load the newest sound snapshot, logging each damaged one passed. None if there is no snapshot.

        Raise `SnapshotError` if all are damaged, or on reaching one in a newer format.
        """
        return self.open_newest(self.storage.read)

    def open_newest[T](self, read: Callable[[str], T]) -> T | None:
        """Like `newest`, with the result of `read` on that snapshot's name."""
        damaged: dict[Entry, DamagedSnapshotError] = {}
        # List again after each failure: if a worker has pruned the snapshot, it has written a newer one.
        while entry := next((entry for entry in self.entries() if entry not in damaged), None):
            try:
                found = read(entry.name)
            except DamagedSnapshotError as error:
                damaged[entry] = error
            except FileNotFoundError:
                if entry in self.entries():
                    damaged[entry] = DamagedSnapshotError(self.path / entry.name, "it is a broken link")
            else:
                for reason in damaged.values():
                    log.warning("%s; falling back to %s", reason, entry.name)
                return found
        if damaged:
            raise SnapshotError(
                f"no sound snapshot among the {len(damaged)} in {self.path}: {damaged[max(damaged)]}. "
                "Restore a backup, or move them away to start with an empty model"
            )
        return None

    def write(self, state: ModelState) -> Location:
        """Write durably under the state's own generation and position, then prune."""
        now = self._clock()
        self.storage.delete_unfinished(before=now - _STALE_SECONDS)
        path = self.storage.write(name_for(state.header.progress, now), state)
        try:
            self._prune(path.name)
        except (OSError, SnapshotError) as error:
            log.warning("old snapshots in %s were not pruned: %s", self.path, error)
        return path

    @contextmanager
    def new_generation(self) -> Iterator[Callable[[ModelState], Location]]:
        """Wait for the folder's lock, and yield a function that writes a state as the next generation.

        Load the model to be changed inside the block, so that two commands build on each other's work.
        Running workers take no lock: they adopt the new generation and catch up from its positions.
        """
        with self.storage.lock() as confirm_lock:
            yield partial(self._write_next_generation, confirm_lock)

    def _write_next_generation(self, confirm_lock: Callable[[], None], state: ModelState) -> Location:
        progress = state.header.progress
        generation = max(self.newest_generation() or 0, progress.generation) + 1
        origin = progress.origin if progress.generation or progress.consumed else secrets.token_hex(8)
        header = replace(state.header, progress=replace(progress, generation=generation, origin=origin))
        confirm_lock()
        return self.write(replace(state, header=header))

    def _prune(self, written: str) -> None:
        sizes: dict[Entry, int] = {}
        for entry in self.entries():
            with suppress(FileNotFoundError):
                sizes[entry] = self.storage.size(entry.name)

        def sound(name: str) -> str:
            if name != written:
                self.storage.verify(name)
            return name

        # A snapshot with a newer name may be damaged, so only reading finds the newest sound one.
        protected = {written, self.open_newest(sound)}
        kept = self._retention.keep(sizes, [entry for entry in sizes if entry.name in protected])
        for entry in sizes.keys() - kept:
            self.storage.delete(entry.name)
