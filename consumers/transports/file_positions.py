"""Recognise the file that a position belongs to, by its content, wherever it has been moved or rotated.

It is outside the package `files`, which needs POSIX, because `train` uses it too.
"""

import os
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple, Self

from xxhash import xxh3_64_hexdigest

from consumers.transports.archives import open_unpacked
from stream_nb.state import Position

# How much of what precedes a position is remembered, to recognise the file by.
TAIL_BYTES = 1024
_LAST_LINES = 6
# An edited file is searched this much further than twice the old length.
_SEARCH_BYTES = 1 << 20


class FilePosition(NamedTuple):
    """A position in a file, with checksums of the file's first line and of what precedes the position."""

    offset: int
    inode: int
    first_line: str
    tail: str
    # Only at offset 0, where there is nothing to checksum: rotated files newer than this time are unread.
    since: int = 0
    # A `rotation.fingerprint` of each rotated file that precedes this one. None if that was not recorded.
    earlier: tuple[str, ...] | None = None
    # Only for labels: checksums of the whole lines in the tail, by which an edited file is recognised.
    last_lines: tuple[str, ...] = ()

    @classmethod
    def of(cls, offset: int, inode: int, head: bytes, tail: bytes, since: int = 0) -> Self:
        first_line = head[:offset].partition(b"\n")[0]
        return cls(
            offset, inode, xxh3_64_hexdigest(first_line), xxh3_64_hexdigest(tail), 0 if offset else since
        )

    def stored(self) -> Position:
        identity = f"file:{self.inode}:{self.first_line}:{self.tail}"
        identity += f":{self.since}" if self.since else ""
        identity += "" if self.earlier is None else f";{' '.join(self.earlier)}"
        identity += f"#{' '.join(self.last_lines)}" if self.last_lines else ""
        return Position(self.offset, identity)

    @classmethod
    def read_from(cls, file: BufferedIOBase, offset: int) -> Self:
        """The position that `file` has at `offset`."""
        count = min(offset, TAIL_BYTES)
        file.seek(0)
        head = file.read(count)
        file.seek(offset - count)
        tail = file.read(count)
        return cls.of(offset, os.fstat(file.fileno()).st_ino, head, tail).with_last_lines(tail)

    def with_last_lines(self, tail: bytes) -> Self:
        lines = filter(bytes.strip, tail.split(b"\n")[1:])
        return self._replace(last_lines=tuple(map(_line_checksum, list(lines)[-_LAST_LINES:])))

    def seen_in(self, path: Path) -> FilePosition:
        with open_unpacked(path) as file:
            return self.read_from(file, self.offset)

    def fits(self, path: Path) -> bool:
        with open_unpacked(path) as file:
            return self.is_in(file)

    def is_in(self, file: BufferedIOBase) -> bool:
        # Check the first line first, so as not to unpack the whole of a wrong archive.
        start = self.read_from(file, min(self.offset, TAIL_BYTES))
        return start.first_line == self.first_line and self.read_from(file, self.offset).tail == self.tail

    def starts(self, file: BufferedIOBase) -> bool:
        """Whether `file` has the same first line, and only once: a log repeats its lines in every file."""
        if self.read_from(file, min(self.offset, TAIL_BYTES)).first_line != self.first_line:
            return False
        file.seek(0)
        first = file.readline()
        return all(line != first for line in file)

    def is_edited_in(self, file: BufferedIOBase) -> bool:
        """Whether `file`, which this position is not in, is an edit of its file rather than a new one.

        Only what occurs exactly once is evidence, because a log repeats its lines in every file.
        """
        tail, tails, lines = b"", 0, Counter[str]()
        file.seek(0)
        while file.tell() < 2 * self.offset + _SEARCH_BYTES and (line := file.readline(_SEARCH_BYTES)):
            tail = (tail + line)[-TAIL_BYTES:]
            tails += xxh3_64_hexdigest(tail) == self.tail
            if (checksum := _line_checksum(line)) in self.last_lines:
                lines[checksum] += 1
        kept = sum(lines[checksum] == 1 for checksum in set(self.last_lines))
        return tails == 1 or (kept >= min(len(self.last_lines), 2) > 0 and 2 * file.tell() >= self.offset)


def _line_checksum(line: bytes) -> str:
    return xxh3_64_hexdigest(line.strip())


def file_identities(path: Path) -> frozenset[str]:
    """See `LabelStream.identities`. They outlast rotation, and containers may mount a folder anywhere."""
    path = path.resolve()
    identities = {f"path:{path}"}
    with suppress(OSError):
        folder = path.parent.stat()
        identities.add(f"folder:{folder.st_dev}:{folder.st_ino}:{path.name}")
    return frozenset(identities)


def file_position(position: Position) -> FilePosition:
    """`position` must belong to a file."""
    return file_positions({"": position})[""]


def file_positions(positions: Mapping[str, Position]) -> dict[str, FilePosition]:
    """Return those of `positions` that belong to files."""
    return {
        key: FilePosition(
            position.offset,
            int(match[1]),
            match[2],
            match[3],
            int(match[4] or 0),
            None if match[5] is None else tuple(match[5].split()),
            tuple((match[6] or "").split()),
        )
        for key, position in positions.items()
        if (
            match := re.fullmatch(
                r"file:(\d+):(\w+):(\w+)(?::(-?\d+))?(?:;([^#]*))?(?:#(.*))?", position.identity
            )
        )
    }
