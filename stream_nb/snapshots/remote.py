"""Snapshots behind an fsspec URL. Each passes through an owner-only temporary file."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Literal

from stream_nb.errors import SnapshotError
from stream_nb.snapshots.file import read_file, verify_file, write_file
from stream_nb.snapshots.location import Url
from stream_nb.snapshots.names import LOCK
from stream_nb.state import Header, ModelState

log = logging.getLogger(__name__)

LOCK_WAIT_SECONDS = 60.0


class RemoteStorage:
    """A `Storage` on an object store, where an upload appears whole or not at all."""

    def __init__(self, url: Url) -> None:
        self.url = url
        try:
            from fsspec.core import url_to_fs

            # A cached listing would hide what other workers write.
            self._store, self._root = url_to_fs(str(url), use_listings_cache=False)
        except ImportError as error:
            raise SnapshotError(
                f"cannot open {url}: {error}. The `s3` extra installs what s3:// needs; "
                "other stores need the `remote` extra and their own fsspec package"
            ) from None
        except Exception as error:
            raise SnapshotError(f"cannot open {url}: {error}") from error

    def kind(self) -> Literal["file", "directory"] | None:
        with suppress(FileNotFoundError), _as_snapshot_error(f"read {self.url}"):
            return "file" if self._store.info(self._root)["type"] == "file" else "directory"
        return None

    def names(self) -> list[str]:
        with suppress(FileNotFoundError), _as_snapshot_error(f"list {self.url}"):
            paths = self._store.ls(self._root, detail=False)
            if paths == [self._root]:
                raise NotADirectoryError("it is not a folder: give a folder to keep snapshots in")
            return [PurePosixPath(path).name for path in paths]
        return []

    def size(self, name: str) -> int:
        with _as_snapshot_error(f"read {self.url / name}"):
            return int(self._store.size(self._key(name)))

    def read(self, name: str) -> ModelState:
        with self._downloaded(name) as copy:
            return read_file(copy, self.url / name)

    def verify(self, name: str) -> Header:
        with self._downloaded(name) as copy:
            return verify_file(copy, self.url / name)

    def write(self, name: str, state: ModelState) -> Url:
        with _as_snapshot_error(f"write the snapshot {self.url / name}", expected=()), _scratch() as draft:
            write_file(state, draft)
            self._store.put_file(str(draft), self._key(name))
        return self.url / name

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError), _as_snapshot_error(f"delete {self.url / name}"):
            self._store.rm_file(self._key(name))

    def delete_unfinished(self, before: float) -> None:
        """An unfinished upload is no object: the bucket's lifecycle rule removes its parts."""

    @contextmanager
    def lock(self) -> Iterator[None]:
        """The lock is an object that only one writer can create. It outlives a process that is killed."""
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        if not self._take_lock():
            log.warning("waiting for another command to finish changing the model in %s", self.url)
            while not self._take_lock():
                if time.monotonic() > deadline:
                    raise SnapshotError(
                        f"another command is changing the model in {self.url}: try again when it has "
                        f"finished. If it was killed, delete {self.url / LOCK}"
                    )
                time.sleep(0.5)
        try:
            yield
        finally:
            self.delete(LOCK)

    def is_locked(self) -> bool:
        return LOCK in self.names()

    def _take_lock(self) -> bool:
        with _as_snapshot_error(f"write snapshots in {self.url}", expected=()):
            try:
                self._store.pipe_file(self._key(LOCK), b"locked\n", mode="create")
            except OSError as error:
                # s3fs turns a failed precondition into FileExistsError only in Amazon's own wording.
                answer = getattr(error.__cause__, "response", {}).get("ResponseMetadata", {})
                if isinstance(error, FileExistsError) or answer.get("HTTPStatusCode") in (409, 412):
                    return False
                raise
        return True

    def _key(self, name: str) -> str:
        return f"{self._root}/{name}"

    @contextmanager
    def _downloaded(self, name: str) -> Iterator[Path]:
        with _scratch() as copy:
            with _as_snapshot_error(f"read {self.url / name}"):
                self._store.get_file(self._key(name), str(copy))
            yield copy


@contextmanager
def _scratch() -> Iterator[Path]:
    with TemporaryDirectory(prefix="stream-nb-") as private:
        yield Path(private, "snapshot")


@contextmanager
def _as_snapshot_error(
    action: str, expected: tuple[type[Exception], ...] = (FileNotFoundError,)
) -> Iterator[None]:
    try:
        yield
    except expected:
        raise
    except Exception as error:  # Each store's client has exception classes of its own.
        raise SnapshotError(f"cannot {action}: {error}") from error
