"""What a folder of snapshots needs from the place that keeps it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal, Protocol

from stream_nb.snapshots.local import LocalStorage
from stream_nb.snapshots.location import Location
from stream_nb.snapshots.remote import RemoteStorage
from stream_nb.state import Header, ModelState


class Storage(Protocol):
    """One folder. Another process may delete a name at any time: then `FileNotFoundError` is raised."""

    def kind(self) -> Literal["file", "directory"] | None:
        """What lies at the folder's own location, if anything."""

    def names(self) -> list[str]: ...

    def size(self, name: str) -> int: ...

    def read(self, name: str) -> ModelState: ...

    def verify(self, name: str) -> Header: ...

    def write(self, name: str, state: ModelState) -> Location:
        """Block until the snapshot is stored. A failure or crash leaves what was there before."""

    def delete(self, name: str) -> None: ...

    def delete_unfinished(self, before: float) -> None:
        """Remove what writers that crashed before that time left behind."""

    def lock(self) -> AbstractContextManager[Callable[[], None]]:
        """Wait for the folder's lock. Yield a function that raises `SnapshotError` if it has been lost."""

    def is_locked(self) -> bool: ...

    def is_claimed(self) -> bool: ...

    def claim(self, note: bytes, conflicts: Callable[[bytes], bool]) -> AbstractContextManager[bytes | None]:
        """Show `note` to other processes, and yield the note of a living one that `conflicts`, if any."""


def open_storage(folder: Location) -> Storage:
    return LocalStorage(folder) if isinstance(folder, Path) else RemoteStorage(folder)
