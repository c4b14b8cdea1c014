"""Recognise the file that a position belongs to, by its content, wherever it has been moved or rotated."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from xxhash import xxh3_64_hexdigest

from consumers.files.lines import TAIL_BYTES
from stream_nb.state import Position


class Mark(NamedTuple):
    """A position in a file, with checksums of the file's first line and of what precedes the position."""

    offset: int
    inode: int
    first_line: str
    tail: str

    @classmethod
    def of(cls, offset: int, inode: int, head: bytes, tail: bytes) -> Self:
        first_line = head[:offset].partition(b"\n")[0]
        return cls(offset, inode, xxh3_64_hexdigest(first_line), xxh3_64_hexdigest(tail))

    def position(self) -> Position:
        return Position(self.offset, f"file:{self.inode}:{self.first_line}:{self.tail}")

    def seen_in(self, path: Path) -> "Mark":
        """The mark that `path` has at this offset."""
        with path.open("rb", buffering=0) as file:
            descriptor = file.fileno()
            return self.of(self.offset, os.fstat(descriptor).st_ino, *surroundings(descriptor, self.offset))

    def fits(self, path: Path) -> bool:
        seen = self.seen_in(path)
        return (seen.first_line, seen.tail) == (self.first_line, self.tail)


def surroundings(descriptor: int, offset: int) -> tuple[bytes, bytes]:
    """Return the first and the last bytes before `offset`."""
    count = min(offset, TAIL_BYTES)
    return os.pread(descriptor, count, 0), os.pread(descriptor, count, offset - count)


def file_marks(positions: Mapping[str, Position]) -> dict[str, Mark]:
    """Return those of `positions` that belong to files."""
    return {
        key: Mark(position.offset, int(match[1]), match[2], match[3])
        for key, position in positions.items()
        if (match := re.fullmatch(r"file:(\d+):(\w+):(\w+)", position.identity))
    }


def locate(path: Path, mark: Mark) -> list[Path]:
    """Return the file that holds `mark` and then those rotated after it, ending with `path`; or nothing."""
    same_inode = path.stat().st_ino == mark.inode
    if same_inode and mark.fits(path):
        return [path]
    # A rotated file keeps the name's stem, and adds a number or a date.
    numbered = re.compile(rf"{re.escape(path.stem)}.*\d.*")
    siblings = dict(_siblings(path))
    # An editor's backup, NAME~, has the old inode too.
    renamed = [
        file
        for file, status in siblings.items()
        if status.st_ino == mark.inode
        and (numbered.fullmatch(file.name) or (mark.offset and not file.name.endswith("~")))
    ]
    copied = [file for file in siblings if mark.offset and numbered.fullmatch(file.name)]
    for file in [*renamed, path, *sorted(copied, key=lambda file: -siblings[file].st_mtime_ns)]:
        with suppress(FileNotFoundError, PermissionError):
            if mark.fits(file):
                return [path] if file == path else [file, *_rotated_after(file, path, siblings), path]
    return []


def _siblings(path: Path) -> Iterator[tuple[Path, os.stat_result]]:
    with suppress(PermissionError):
        for file in path.parent.iterdir():
            with suppress(FileNotFoundError):
                if file != path and file.is_file() and not file.is_symlink():
                    yield file, file.stat()


def _rotated_after(found: Path, path: Path, siblings: Mapping[Path, os.stat_result]) -> list[Path]:
    rotated = re.compile(rf"{re.escape(path.name)}[._-](\d[\d._-]*)")

    def age(file: Path) -> tuple[int, int]:
        # Within one tick of the clock, NAME.2 is older than NAME.1.
        number = file.suffix[1:]
        return siblings[file].st_mtime_ns, -int(number) if number.isdecimal() else 0

    return sorted(
        (file for file in siblings if rotated.fullmatch(file.name) and age(file) > age(found)), key=age
    )
