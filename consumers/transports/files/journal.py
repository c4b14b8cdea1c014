"""Move past a batch of input and write its answers: both or neither, whenever the process is killed.

The commit order:

1. The new positions and all the answers go into one journal file, which replaces the last atomically.
2. The answers are appended to their files.
3. The answers are cut from the journal, leaving the positions.

A crash before step 1 is complete leaves the batch unread. After it, the next start appends whatever part of
the answers is missing. So a line, once written, is never taken back or written twice.
"""

import fcntl
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from consumers.transports.files.appending import (
    OWNER_ONLY,
    open_for_append,
    reported,
    separator,
    write_durably,
)
from consumers.transports.interface import TransportError
from stream_nb.state import Position


class PendingLines(NamedTuple):
    """Whole lines for one file, and the mode to create it with."""

    path: Path
    data: bytes
    mode: int


class _Append(msgspec.Struct):
    # Relative to the journal's folder, so that both can be moved together.
    path: str
    mode: int
    start: int
    size: int


class _Header(msgspec.Struct):
    positions: dict[str, Position]
    appends: list[_Append]


class Journal:
    """Holds the folder's lock until `close`. Opening it completes a commit that a crash interrupted."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._file = folder / "journal"
        with reported(f"keep the input's positions in {folder}"):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._descriptor = os.open(folder, os.O_RDONLY)
            try:
                self._lock()
                self.positions = self._recover()
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        os.close(self._descriptor)

    def commit(self, positions: dict[str, Position], answers: Sequence[PendingLines]) -> None:
        appends, parts = [], []
        for path, lines, mode in answers:
            with reported(f"write to {path}"), open_for_append(path, mode) as descriptor:
                parts.append(separator(descriptor) + lines)
                relative = os.path.relpath(path.resolve(), self.folder.resolve())
                appends.append(_Append(relative, mode, os.fstat(descriptor).st_size, len(parts[-1])))
        header = msgspec.json.encode(_Header(positions, appends)) + b"\n"
        with reported(f"keep the input's positions in {self.folder}"):
            self._replace(b"".join([header, *parts]))
            self.positions = positions
            for append, data in zip(appends, parts, strict=True):
                self._complete(append, data)
            os.truncate(self._file, len(header))

    def _lock(self) -> None:
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise TransportError(
                f"another process is using {self.folder}: stop it, or give this one its own --output"
            ) from None

    def _replace(self, content: bytes) -> None:
        draft = self.folder / "draft"
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, OWNER_ONLY)
        try:
            write_durably(descriptor, content)
        finally:
            os.close(descriptor)
        draft.replace(self._file)
        os.fsync(self._descriptor)

    def _complete(self, append: _Append, data: bytes) -> None:
        path = (self.folder / append.path).resolve()
        with reported(f"write to {path}"), open_for_append(path, append.mode) as descriptor:
            written = os.pread(descriptor, len(data), append.start)
            missing = data[len(written) :] if data.startswith(written) else separator(descriptor) + data
            write_durably(descriptor, missing)

    def _recover(self) -> dict[str, Position]:
        if not self._file.exists():
            return {}
        line, _, rest = self._file.read_bytes().partition(b"\n")
        try:
            header = msgspec.json.decode(line, type=_Header)
        except ValueError:
            header = None
        if header is None or len(rest) not in (0, sum(append.size for append in header.appends)):
            raise TransportError(f"{self._file} is damaged: delete it to score the input from its start")
        if rest:
            for append in header.appends:
                self._complete(append, rest[: append.size])
                rest = rest[append.size :]
            os.truncate(self._file, len(line) + 1)
        return header.positions
