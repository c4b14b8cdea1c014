"""Where a batch's lines are to go in a file, and how many of them got there before a crash."""

import os
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Self

import msgspec

from consumers.transports.archives import UNREADABLE, open_unpacked
from consumers.transports.file_positions import TAIL_BYTES, FilePosition, file_positions
from consumers.transports.files.rotation import Siblings
from stream_nb.state import Position


class PlannedAppend(msgspec.Struct):
    # Relative to the journal's folder, so that both can be moved together.
    path: str
    mode: int
    start: int
    size: int
    # Recognises the file up to `start`, under any name. Empty if that was not recorded.
    identity: str = ""

    @classmethod
    def at_end(cls, descriptor: int, path: str, mode: int, lines: bytes) -> tuple[Self, bytes]:
        """Return the plan and its data. If the file ends in half of the first line, it starts with that."""
        status = os.fstat(descriptor)
        start = status.st_size
        if unfinished := _before(descriptor, start, lines.find(b"\n") + 2).rpartition(b"\n")[2]:
            if lines.startswith(unfinished):
                start -= len(unfinished)
            else:
                lines = b"\n" + lines
        head = os.pread(descriptor, TAIL_BYTES, 0)
        position = FilePosition.of(start, status.st_ino, head, _before(descriptor, start, TAIL_BYTES))
        return cls(path, mode, start, len(lines), position.stored().identity), lines

    def was_rotated(self, descriptor: int) -> bool:
        """Whether the file that now has the name is not the one that was planned for."""
        status, position = os.fstat(descriptor), self._position()
        return position is None or status.st_ino != position.inode or status.st_size < self.start

    def find_written(self, path: Path, data: bytes, planned_at: int) -> int | None:
        """How much of `data` is in the file, which may have been rotated. None if it is not in its folder."""
        found = []
        with suppress(FileNotFoundError):
            if (written := self._written_to(path, data)) is not None:
                return written
            # An empty file has no content to recognise it by, so it must be untouched.
            if not (self.start or path.stat().st_size) and path.stat().st_mtime_ns <= planned_at:
                found.append(0)
        with suppress(FileNotFoundError):
            for file, status in Siblings(path).files.items():
                with suppress(*UNREADABLE):
                    written = self._written_to(file, data, renamed=True)
                    # The output of an earlier run over the same input has the same lines.
                    if written == 0 or (written and status.st_mtime_ns >= planned_at):
                        found.append(written)
        return max(found, default=None)

    def _written_to(self, file: Path, data: bytes, renamed: bool = False) -> int | None:
        position, status = self._position(), file.stat()
        if position and not position.fits(file):
            return None
        with open_unpacked(file) if renamed else file.open("rb") as stream:
            stream.seek(self.start)
            found = stream.read(len(data))
        written = len(found) if data.startswith(found) else _size_of_shared_lines(data, found)
        if position is None:
            known = not renamed and status.st_size >= self.start
        else:
            known = self.start > 0 or (status.st_ino == position.inode and (renamed or status.st_size > 0))
        return written if written or known else None

    def _position(self) -> FilePosition | None:
        return file_positions({"": Position(self.start, self.identity)}).get("")


def unwritten_lines(data: bytes, written: int) -> bytes:
    """The lines that the first `written` bytes lack, wholly or in part. A missing line end is no loss."""
    return data[data.rfind(b"\n", 0, written + 1) + 1 :]


def _size_of_shared_lines(one: bytes, other: bytes) -> int:
    pairs = zip(one.splitlines(keepends=True), other.splitlines(keepends=True), strict=False)
    return sum(len(line) for line, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _before(descriptor: int, offset: int, most: int) -> bytes:
    count = min(offset, most)
    return os.pread(descriptor, count, offset - count)
