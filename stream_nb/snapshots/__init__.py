"""Models on disk: one checksummed file each, alone or in a folder that orders and prunes them."""

import os
from pathlib import Path

from stream_nb.errors import SnapshotError
from stream_nb.snapshots.file import DamagedSnapshotError, NewerFormatError
from stream_nb.snapshots.folder import SnapshotFolder
from stream_nb.snapshots.retention import Retention
from stream_nb.snapshots.storage import Storage
from stream_nb.state import ModelState

__all__ = [
    "DamagedSnapshotError",
    "NewerFormatError",
    "Retention",
    "SnapshotFolder",
    "load_state",
    "save_state",
]


def save_state(state: ModelState, path: str | os.PathLike[str]) -> Path:
    """Write the file `path`, or a new generation if `path` is a folder or ends in a slash."""
    target = Path(path)
    if target.is_dir() or os.fspath(path).endswith(os.sep):
        with SnapshotFolder(target).new_generation() as write:
            return write(state)
    return Storage(target.parent).write(target.name, state)


def load_state(path: str | os.PathLike[str]) -> ModelState:
    """Read a snapshot, or a folder's newest sound one. Raise `SnapshotError` if there is none."""
    source = Path(path)
    if source.is_file():
        return Storage(source.parent).read(source.name)
    state = SnapshotFolder(source).newest()
    if state is None:
        reason = "the folder holds no snapshot" if source.exists() else "no such file or folder"
        raise SnapshotError(f"no model at {source}: {reason}. Check the path, or train a model first")
    return state
