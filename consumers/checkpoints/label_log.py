"""A write-ahead log of learned labels, so that no model depends on reading them again from their stream.

A worker appends each batch. Whoever loads a snapshot in order to change it first replays the batches that
follow that snapshot. The log is a set of files, each written by one worker, of these entries:

    length of the step, length of the labels, checksum of both | the `Step` | the `Labelled` list
"""

import errno
import logging
import os
import secrets
import shutil
import struct
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_64, xxh32_hexdigest

from consumers.checkpoints.learning import Labelled, learn
from consumers.checkpoints.missing_labels import is_adopted
from consumers.checkpoints.steps import Step
from stream_nb.errors import SnapshotError
from stream_nb.inputs.labels import labels_by_folded_name
from stream_nb.settings import settings_from_header, settings_to_header
from stream_nb.snapshots import SnapshotFolder
from stream_nb.snapshots.local import sync_file
from stream_nb.state import ModelState, Progress

if TYPE_CHECKING:
    from stream_nb import StreamNB

log = logging.getLogger(__name__)

_PREFIX = struct.Struct("<QQQ")
_MAX_BYTES = 1 << 30
# The log is trimmed by whole files, so each covers a short time and a small part of the limit.
_FILE_SECONDS, _FILES = 60, 32
# Saved labels are kept this long, for a program that loads the model, changes it and saves it.
_KEEP_SECONDS = 3600

_decode_step = msgspec.msgpack.Decoder(Step).decode
_decode_labels = msgspec.msgpack.Decoder(list[Labelled]).decode


class LabelLog:
    """The log of all the workers on one folder. That of a remote folder is in the current directory."""

    def __init__(self, folder: SnapshotFolder) -> None:
        self._folder = folder
        if isinstance(folder.path, Path):
            self._directory, self._stem = folder.path, "labels"
        else:
            self._directory = Path.cwd()
            self._stem = f"stream-nb-{xxh32_hexdigest(str(folder.path).encode())}"
        self._file: Path | None = None
        self._file_ends_at, self._file_room = 0.0, 0
        self._limit = _MAX_BYTES
        self._failing = False
        self._unsynced: set[Path] = set()
        # All that this object has been asked to append.
        self.bytes_appended = 0

    @property
    def share(self) -> int:
        """The bytes that saved labels may take, and so may unsaved ones before a snapshot is due."""
        return self._limit // 4

    @property
    def synced(self) -> bool:
        return not self._unsynced

    def append(self, model: StreamNB, after: Progress, labelled: Sequence[Labelled]) -> None:
        """Record the batch that takes `model.progress` to `after`. A failure is logged, and work goes on."""
        step, settings = Step.between(model.progress, after), model.settings
        if not step.start:
            step = replace(step, settings=settings_to_header(settings))
        if settings.categorical:
            labelled = [
                replace(each, message=_plain(each.message, settings.categorical)) for each in labelled
            ]
        head, body = msgspec.msgpack.encode(step), msgspec.msgpack.encode(labelled)
        size = _PREFIX.size + len(head) + len(body)
        self.bytes_appended += size
        try:
            if self._file is None or self._file_room < size or time.monotonic() > self._file_ends_at:
                self._file = self._next_file(step, size)
            _append(self._file, [_PREFIX.pack(len(head), len(body), _checksum(head, body)), head, body])
        except OSError as error:
            if not self._failing:
                log.error(
                    "cannot write the label log in %s: %s. Work goes on, but until the next snapshot a crash "
                    "loses labels that cannot be read again",
                    self._directory,
                    error.strerror,
                )
            self._failing = True
        else:
            self._failing = False
            self._file_room -= size
            self._unsynced.add(self._file)

    def _next_file(self, step: Step, size: int) -> Path:
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        used = sum(status.st_size for _, status in self._statuses())
        # The log must not take the room that snapshots and predictions need.
        self._limit = min(_MAX_BYTES, (used + shutil.disk_usage(self._directory).free) // 2)
        if used + size > self._limit:
            raise OSError(errno.ENOSPC, f"it may take only {self._limit:,} bytes of this disk")
        self._file_room = min(self._limit // _FILES, self._limit - used)
        self._file_ends_at = time.monotonic() + _FILE_SECONDS
        name = f"{self._stem}-r{step.restored:06d}-p{step.start:015d}-{secrets.token_hex(4)}.wal"
        return self._directory / name

    def sync(self) -> None:
        """Make what was appended outlast a power cut. It may run on another thread."""
        while self._unsynced:
            path = self._unsynced.pop()
            try:
                with suppress(FileNotFoundError):
                    sync_file(path)
            except OSError as error:
                log.warning("the label log %s was not synced: %s", path, error.strerror)

    def start_new_file(self) -> None:
        """Files are read in the order of their first steps, so a model that goes back needs a new one."""
        self._file = None

    def first_state(self) -> ModelState | None:
        """The empty model that a worker began with, if the log goes back that far."""
        for path in self._paths()[:1]:
            for step, _ in _entries(path):
                if step.settings and step.follows(Progress()):
                    from stream_nb import StreamNB

                    return StreamNB(**settings_from_header(step.settings)).state()
        return None

    def replay(self, model: StreamNB) -> None:
        """Learn the batches that follow `model.progress`, and move it past them."""
        for path in self._paths():
            for step, read in _entries(path):
                if step.follows(model.progress) and (labelled := read()) is not None:
                    if until := step.trained_until(model.progress):
                        labelled = [each for each in labelled if not each.is_trained(until)]
                    if refused := learn(model, labelled, labels_by_folded_name(model.classes_.tolist())):
                        reason = next(iter(refused.values()))
                        log.error("the model refuses %d labels in %s: %s", len(refused), path, reason)
                    model.progress = step.taken_from(model.progress)

    def trim(self, saved: Progress, *, stopping: bool = False) -> None:
        """Delete the files that the snapshot at `saved` has made needless. It may run on another thread."""
        try:
            for path in self._needless(saved, stopping):
                path.unlink(missing_ok=True)
        except (OSError, SnapshotError) as error:
            log.warning("the label log in %s was not trimmed: %s", self._directory, error)

    def trim_after_command(self) -> None:
        """Without a running worker, nothing else would delete what a killed one has left."""
        folder = self._folder
        with suppress(SnapshotError):
            if self._paths() and (header := folder.open_newest(folder.storage.verify)):
                self.trim(header.progress, stopping=not folder.storage.is_claimed())

    def _needless(self, saved: Progress, stopping: bool) -> Iterator[Path]:
        total, old = 0, []
        for path, status in reversed(list(self._statuses())):
            total += status.st_size
            if stopping or total > self.share or time.time() - status.st_mtime > _KEEP_SECONDS:
                old.append(path)
        # A command that is at work, or has just finished, may have started from an earlier snapshot.
        folder = self._folder
        if not old or folder.storage.is_locked() or (folder.newest_generation() or 0) != saved.generation:
            return
        # What a worker did not replay when it adopted this generation will never be replayed.
        abandoned = range(saved.generation if is_adopted(folder, saved.generation) else 0)
        for path in old:
            if all(step.is_behind(saved) or step.generation in abandoned for step, _ in _entries(path)):
                yield path

    def _statuses(self) -> Iterator[tuple[Path, os.stat_result]]:
        for path in self._paths():
            with suppress(FileNotFoundError):
                yield path, path.stat()

    def _paths(self) -> list[Path]:
        return sorted(self._directory.glob(f"{self._stem}-r*-p*.wal"))


def newest_model(folder: SnapshotFolder, **settings: Any) -> StreamNB | None:
    """Load all that the folder's model has learned, saved or not. None if there is no model."""
    from stream_nb import StreamNB

    labels = LabelLog(folder)
    if (state := folder.newest() or labels.first_state()) is None:
        return None
    model = StreamNB.from_state(state, **settings)
    labels.replay(model)
    return model


def _append(path: Path, parts: list[bytes]) -> None:
    """All or nothing, because no entry could be read after half of one."""
    size = None
    try:
        with open(path, "ab", opener=partial(os.open, mode=0o600)) as file:
            size = file.tell()
            file.writelines(parts)
    except OSError:
        if size is not None:
            os.truncate(path, size)
        raise


def _entries(path: Path) -> Iterator[tuple[Step, Callable[[], list[Labelled] | None]]]:
    """Yield each step with a function that reads its labels. A crash may have cut the last entry short."""
    try:
        with suppress(FileNotFoundError, struct.error, msgspec.DecodeError), path.open("rb") as file:
            while True:
                head_size, body_size, checksum = _PREFIX.unpack(file.read(_PREFIX.size))
                end = file.tell() + head_size + body_size
                if end > os.fstat(file.fileno()).st_size:
                    return
                head = file.read(head_size)
                yield _decode_step(head), partial(_labels, file, body_size, head, checksum)
                file.seek(end)
    except OSError as error:
        raise SnapshotError(f"cannot read the label log {path}: {error.strerror}") from None


def _labels(file: BinaryIO, size: int, head: bytes, checksum: int) -> list[Labelled] | None:
    if _checksum(head, body := file.read(size)) == checksum:
        return _decode_labels(body)
    log.warning(
        "%s is damaged: the labels from there on are read from their stream, if it has them", file.name
    )
    return None


def _checksum(head: bytes, body: bytes) -> int:
    digest = xxh3_64(head)
    digest.update(body)
    return digest.intdigest()


def _plain(message: Any, categorical: Sequence[str]) -> Any:
    """MessagePack cannot hold every value that can be a category, such as a very long integer."""
    if not isinstance(message, dict):
        return message
    return message | {
        name: str(value)
        for name in categorical
        if not isinstance(value := message.get(name, ""), str | bytes)
    }
