"""Stored models: one checksummed file each, alone or in a folder that orders and prunes them."""

import os

from stream_nb.errors import SnapshotError
from stream_nb.snapshots.file import DamagedSnapshotError, NewerFormatError
from stream_nb.snapshots.folder import SnapshotFolder
from stream_nb.snapshots.location import Location, Place, locate
from stream_nb.snapshots.retention import Retention
from stream_nb.snapshots.storage import open_storage
from stream_nb.state import ModelState

__all__ = [
    "DamagedSnapshotError",
    "Location",
    "NewerFormatError",
    "Retention",
    "SnapshotFolder",
    "load_state",
    "save_state",
]


def save_state(state: ModelState, path: Place) -> Location:
    """Write the file `path`, or a new generation if `path` is a folder or ends in a slash."""
    target = locate(path)
    if str(path).endswith(("/", os.sep)) or open_storage(target).kind() == "directory":
        with SnapshotFolder(target).new_generation() as write:
            return write(state)
    return open_storage(target.parent).write(target.name, state)


def load_state(path: Place) -> ModelState:
    """Read a snapshot, or a folder's newest sound one. Raise `SnapshotError` if there is none."""
    source = locate(path)
    kind = open_storage(source).kind()
    if kind == "file":
        return open_storage(source.parent).read(source.name)
    state = SnapshotFolder(source).newest()
    if state is None:
        reason = "the folder holds no snapshot" if kind else "no such file or folder"
        raise SnapshotError(f"no model at {source}: {reason}. Check the path, or train a model first")
    return state
