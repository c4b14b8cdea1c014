"""Snapshots behind an fsspec URL. Each passes through an owner-only temporary file."""

import logging
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, Literal

from stream_nb.errors import SnapshotError
from stream_nb.snapshots import leases
from stream_nb.snapshots.file import read_file, verify_file, write_file
from stream_nb.snapshots.location import Url
from stream_nb.snapshots.names import CLAIM, LOCK
from stream_nb.state import Header, ModelState

log = logging.getLogger(__name__)

LOCK_WAIT_SECONDS = 60.0
# For all but uploads and downloads of snapshots. With its retries, s3fs alone would wait for minutes.
ANSWER_SECONDS = 20.0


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
        # fsspec can cancel the calls of asynchronous stores only.
        self._promptly = {"timeout": ANSWER_SECONDS} if self._store.async_impl else {}
        self._lock_watch = leases.LeaseWatch()

    def kind(self) -> Literal["file", "directory"] | None:
        with suppress(FileNotFoundError), _as_snapshot_error(f"read {self.url}"):
            return "file" if self._store.info(self._root, **self._promptly)["type"] == "file" else "directory"
        return None

    def names(self) -> list[str]:
        with suppress(FileNotFoundError), _as_snapshot_error(f"list {self.url}"):
            paths = self._store.ls(self._root, detail=False, **self._promptly)
            if paths == [self._root]:
                raise NotADirectoryError("it is not a folder: give a folder to keep snapshots in")
            return [PurePosixPath(path).name for path in paths]
        return []

    def size(self, name: str) -> int:
        with _as_snapshot_error(f"read {self.url / name}"):
            return int(self._store.info(self._key(name), **self._promptly)["size"])

    def read(self, name: str) -> ModelState:
        with self._downloaded(name) as copy:
            return read_file(copy, self.url / name)

    def verify(self, name: str) -> Header:
        with self._downloaded(name) as copy:
            return verify_file(copy, self.url / name)

    def write(self, name: str, state: ModelState) -> Url:
        with _as_snapshot_error(f"write the snapshot {self.url / name}", expected=()), _scratch() as draft:
            self._probe(name)
            write_file(state, draft)
            self._store.put_file(str(draft), self._key(name))
        return self.url / name

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError), _as_snapshot_error(f"delete {self.url / name}"):
            self._store.rm_file(self._key(name), **self._promptly)

    def delete_unfinished(self, before: float) -> None:
        """An unfinished upload is no object: the bucket's lifecycle rule removes its parts."""

    @contextmanager
    def lock(self) -> Iterator[Callable[[], None]]:
        """The lock is a lease that only one writer can create."""
        token = secrets.token_hex(8).encode()

        def is_ours() -> bool:
            return leases.note_in(self._fetch(LOCK) or b"") == token

        def renew() -> None:
            if not is_ours():
                raise SnapshotError(
                    f"another command took over the lock on {self.url} while this one was stalled. "
                    "Nothing was saved: run it again"
                )
            self._put(LOCK, token)

        self._wait_for_lock(token)
        try:
            with leases.renewing(renew):
                yield renew
        finally:
            # If the store is down, the lock lapses.
            with suppress(SnapshotError):
                if is_ours():
                    self.delete(LOCK)

    def is_locked(self) -> bool:
        """A lock whose holder was killed counts until this object has seen it lapse."""
        held = self._fetch(LOCK)
        return held is not None and not self._lock_watch.has_lapsed(held)

    def is_claimed(self) -> bool:
        """The claim of a killed worker counts too."""
        return any(name.startswith(CLAIM) for name in self.names())

    @contextmanager
    def claim(self, note: bytes, conflicts: Callable[[bytes], bool]) -> Iterator[bytes | None]:
        """A claim is a lease. One that conflicts is watched until it is renewed or has lapsed."""
        ours = CLAIM + secrets.token_hex(8)
        try:
            with leases.witnessed(ours):
                self._put(ours, note)
                with leases.renewing(partial(self._put, ours, note)):
                    yield self._living_rival(ours, conflicts)
        finally:
            with suppress(SnapshotError):
                self.delete(ours)

    def _living_rival(self, ours: str, conflicts: Callable[[bytes], bool]) -> bytes | None:
        first, deadline = self._rivals(ours, conflicts), time.monotonic() + leases.LAPSE_SECONDS
        if rivals := first:
            log.warning("checking whether the worker that last learned into %s is still running", self.url)
        while rivals and time.monotonic() < deadline:
            time.sleep(leases.POLL_SECONDS)
            rivals = self._rivals(ours, conflicts)
            for _, renewed in rivals.items() - first.items():
                return leases.note_in(renewed)
        for name in rivals:
            self.delete(name)
        return None

    def _rivals(self, ours: str, conflicts: Callable[[bytes], bool]) -> dict[str, bytes]:
        rivals = {}
        for name in self.names():
            if name.startswith(CLAIM) and name != ours and (content := self._fetch(name)):
                if not leases.died_here(name) and conflicts(leases.note_in(content)):
                    rivals[name] = content
                else:
                    # A living holder writes it again, and a dead one would leave it.
                    self.delete(name)
        return rivals

    def _wait_for_lock(self, token: bytes) -> None:
        deadline, watch, warned = time.monotonic() + LOCK_WAIT_SECONDS, leases.LeaseWatch(), False
        while (held := self._fetch(LOCK)) is not None or not self._create_lock(token):
            if held is not None and watch.has_lapsed(held):
                log.warning("taking over the lock on %s, whose holder has stopped", self.url)
                self.delete(LOCK)
                continue
            if time.monotonic() > deadline:
                raise SnapshotError(
                    f"another command is changing the model in {self.url}: try again when it has finished"
                )
            if not warned:
                log.warning("waiting for another command to finish changing the model in %s", self.url)
                warned = True
            time.sleep(leases.POLL_SECONDS)

    def _create_lock(self, token: bytes) -> bool:
        with _as_snapshot_error(f"write snapshots in {self.url}", expected=()):
            try:
                self._store.pipe_file(self._key(LOCK), leases.stamped(token), mode="create", **self._promptly)
            except OSError as error:
                # s3fs turns a failed precondition into FileExistsError only in Amazon's own wording.
                status = _answer(error).get("ResponseMetadata", {}).get("HTTPStatusCode")
                if isinstance(error, FileExistsError) or status in (409, 412):
                    return False
                raise
        return True

    def _fetch(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError), _as_snapshot_error(f"read {self.url / name}"):
            return bytes(self._store.cat_file(self._key(name), **self._promptly))
        return None

    def _put(self, name: str, note: bytes) -> None:
        with _as_snapshot_error(f"write {self.url / name}", expected=()):
            self._store.pipe_file(self._key(name), leases.stamped(note), **self._promptly)

    def _probe(self, name: str) -> None:
        """A transfer may take any time, so first see that the store answers and has the bucket."""
        try:
            self._store.info(self._key(name), **self._promptly)
        except (FileNotFoundError, PermissionError) as error:
            if _lacks_bucket(error):
                raise

    def _key(self, name: str) -> str:
        return f"{self._root}/{name}"

    @contextmanager
    def _downloaded(self, name: str) -> Iterator[Path]:
        with _scratch() as copy:
            with _as_snapshot_error(f"read {self.url / name}"):
                self._probe(name)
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
    except Exception as error:  # Each store's client has exception classes of its own.
        if _lacks_bucket(error):
            reason = "the bucket does not exist. Check its name, or create it"
        elif isinstance(error, expected):
            raise
        elif isinstance(error, TimeoutError):
            reason = "the store did not answer in time. Check its address and the network"
        else:
            reason = str(error)
        raise SnapshotError(f"cannot {action}: {reason}") from error


def _lacks_bucket(error: Exception) -> bool:
    return bool(_answer(error).get("Error", {}).get("Code") == "NoSuchBucket")


def _answer(error: Exception) -> dict[str, Any]:
    """What S3 answered, if that is what `error` came from."""
    answer = getattr(error.__cause__, "response", None)
    return answer if isinstance(answer, dict) else {}
