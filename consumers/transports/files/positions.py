"""Recognise the file that a position belongs to, by its content, wherever it has been moved or rotated."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Self

from xxhash import xxh3_64_hexdigest

from consumers.transports.files.archives import open_unpacked
from consumers.transports.files.lines import TAIL_BYTES
from stream_nb.state import Position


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
        return Position(self.offset, identity)

    def seen_in(self, path: Path) -> FilePosition:
        """The position that `path` has at this offset."""
        count = min(self.offset, TAIL_BYTES)
        with open_unpacked(path) as file:
            head = file.read(count)
            file.seek(self.offset - count)
            return self.of(self.offset, os.fstat(file.fileno()).st_ino, head, file.read(count))

    def fits(self, path: Path) -> bool:
        # Check the first line first, so as not to unpack the whole of a wrong archive.
        start = self._replace(offset=min(self.offset, TAIL_BYTES))
        return start.seen_in(path).first_line == self.first_line and self.seen_in(path).tail == self.tail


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
        )
        for key, position in positions.items()
        if (match := re.fullmatch(r"file:(\d+):(\w+):(\w+)(?::(-?\d+))?(?:;(.*))?", position.identity))
    }
