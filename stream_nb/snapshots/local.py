"""Snapshots in a folder on this machine: owner-only, atomic and durable."""

import logging
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Literal

from stream_nb.errors import SnapshotError
from stream_nb.snapshots.file import read_file, verify_file, write_file
from stream_nb.snapshots.names import CLAIM, LOCK
from stream_nb.state import Header, ModelState

if TYPE_CHECKING:
    from filelock import BaseFileLock

log = logging.getLogger(__name__)

_UNFINISHED = ".stream-nb-unfinished-"


class LocalStorage:
    """A `Storage` in a local folder."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def kind(self) -> Literal["file", "directory"] | None:
        return "directory" if self.path.is_dir() else "file" if self.path.is_file() else None

    def names(self) -> list[str]:
        try:
            return [entry.name for entry in self.path.iterdir()]
        except FileNotFoundError:
            return []
        except NotADirectoryError:
            raise SnapshotError(f"{self.path} is not a folder: give a folder to keep snapshots in") from None
        except OSError as error:
            raise SnapshotError(f"cannot list {self.path}: {error.strerror}") from error

    def size(self, name: str) -> int:
        return (self.path / name).stat().st_size

    def read(self, name: str) -> ModelState:
        return read_file(self.path / name)

    def verify(self, name: str) -> Header:
        return verify_file(self.path / name)

    def write(self, name: str, state: ModelState) -> Path:
        target = self.path / name
        if target.exists() and not target.is_file():
            raise SnapshotError(f"cannot write the snapshot {target}: it is not a regular file")
        try:
            _create(self.path)
            # An owner-only folder also hides the temporary file that safetensors makes for itself.
            with TemporaryDirectory(prefix=_UNFINISHED, dir=self.path) as private:
                draft = Path(private, "snapshot")
                write_file(state, draft)
                draft.chmod(0o600)
                # Windows syncs only a file that is open for writing.
                _sync(draft, os.O_RDWR)
                draft.replace(target)
            _sync_folder(self.path)
        except OSError as error:
            raise SnapshotError(f"cannot write the snapshot {target}: {error.strerror or error}") from error
        return target

    def delete(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)

    def delete_unfinished(self, before: float) -> None:
        for leftover in self.path.glob(f"{_UNFINISHED}*"):
            with suppress(FileNotFoundError):
                if leftover.stat().st_mtime < before:
                    shutil.rmtree(leftover, ignore_errors=True)

    @contextmanager
    def lock(self) -> Iterator[Callable[[], None]]:
        """The system releases the lock if the process dies. On Unix it is a `flock` on the file."""
        lock = file_lock(self.path / LOCK)
        try:
            _create(self.path)
            if not _try(lock):
                log.warning("waiting for another command to finish changing the model in %s", self.path)
                lock.acquire()
        except OSError as error:
            raise SnapshotError(f"cannot write snapshots in {self.path}: {error.strerror}") from error
        try:
            yield lambda: None
        finally:
            lock.release()

    def is_locked(self) -> bool:
        return is_held(self.path / LOCK)

    def is_claimed(self) -> bool:
        return any(map(is_held, self.path.glob(f"{CLAIM}*.lock")))

    @contextmanager
    def claim(self, note: bytes, conflicts: Callable[[bytes], bool]) -> Iterator[bytes | None]:
        """A claim is a file with the note. It stands while the file beside it is locked."""
        ours, rival = self.path / f"{CLAIM}{secrets.token_hex(8)}.note", None
        with ExitStack() as stack:
            try:
                _create(self.path)
                stack.callback(_withdraw, ours)
                stack.enter_context(file_lock(ours.with_suffix(".lock")))
                ours.with_suffix(".draft").write_bytes(note)
                ours.with_suffix(".draft").replace(ours)
                for other in set(self.path.glob(f"{CLAIM}*.note")) - {ours}:
                    with suppress(FileNotFoundError):
                        if not is_held(other.with_suffix(".lock")):
                            _withdraw(other)
                        elif conflicts(theirs := other.read_bytes()):
                            rival = theirs
            except OSError as error:
                raise SnapshotError(f"cannot write in {self.path}: {error.strerror}") from error
            yield rival


def _withdraw(claim: Path) -> None:
    for suffix in ".note", ".draft", ".lock":
        with suppress(OSError):
            claim.with_suffix(suffix).unlink()


def file_lock(path: Path) -> BaseFileLock:
    # Imported late, so that loading a model does not pay for it.
    from filelock import FileLock

    # A soft lock is a plain file, which a killed process would leave behind.
    return FileLock(path, mode=0o600, fallback_to_soft=False)


def _try(lock: BaseFileLock) -> bool:
    with suppress(TimeoutError):
        lock.acquire(blocking=False)
    return lock.is_locked


def is_held(path: Path) -> bool:
    lock = file_lock(path)
    try:
        return path.exists() and not _try(lock)
    finally:
        lock.release()


def _create(folder: Path) -> None:
    if not folder.exists():
        # A Windows drive that does not exist is its own parent.
        if folder.parent != folder:
            _create(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        _sync_folder(folder.parent)


def sync_file(path: Path) -> None:
    """Make a file's content and its name durable."""
    _sync(path, os.O_RDWR)
    _sync_folder(path.parent)


def _sync_folder(folder: Path) -> None:
    """Make a new name in `folder` durable. Windows cannot open a folder, so there this does nothing."""
    if hasattr(os, "O_DIRECTORY"):
        _sync(folder, os.O_RDONLY)


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
