"""Find the files that rotation has made of a followed one, and put them in order.

A clock can step back, so times do not say which files are unread. A position lists the rotated files that
precede it, and any other is unread.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path

from xxhash import xxh32_hexdigest

from consumers.transports.archives import UNREADABLE, open_unpacked
from consumers.transports.file_positions import TAIL_BYTES, FilePosition
from consumers.transports.interface import TransportError

# A clock that was set by the wrong time zone is out by less than this.
_CLOCK_STEP_NANOSECONDS = 24 * 3600 * 10**9


def fingerprint(start: bytes) -> str:
    """Names a file by its first `TAIL_BYTES`. With their number, a short file is known after it has grown."""
    return f"{len(start)}-{xxh32_hexdigest(start)}"


def locate(path: Path, position: FilePosition) -> list[Path]:
    """Return the file that holds `position`, then those rotated after it, then `path`. Empty if none does."""
    if position.offset and path.stat().st_ino == position.inode and position.fits(path):
        return [path]
    folder = Siblings(path)
    # A rotated file keeps the name's stem, and adds a number or a date.
    numbered = re.compile(rf"{re.escape(path.stem)}.*\d.*")
    # An editor's backup, NAME~, has the old inode too.
    renamed = [
        file
        for file, status in folder.files.items()
        if status.st_ino == position.inode
        and (numbered.fullmatch(file.name) or (position.offset and not file.name.endswith("~")))
    ]
    if not position.offset:
        return [*folder.unread_from_start(position, *renamed[:1]), path]
    copied = [file for file in folder.files if numbered.fullmatch(file.name)]
    for file in [*renamed, path, *sorted(copied, key=folder.age, reverse=True)]:
        with suppress(*UNREADABLE):
            if position.fits(file):
                return [path] if file == path else [file, *folder.rotated_after(file, position), path]
    return []


class Siblings:
    """The other files in the folder of `path`, as they are now."""

    def __init__(self, path: Path) -> None:
        self._path = path
        found = dict(_beside(path))
        # While the original still exists, gzip may not have finished the archive.
        self.files = {
            file: status
            for file, status in found.items()
            if not (file.suffix == ".gz" and file.with_suffix("") in found)
        }
        rotated = re.compile(rf"{re.escape(path.name)}[._-]\d[\d._-]*(\.gz)?")
        self._rotated = self._oldest_first([file for file in self.files if rotated.fullmatch(file.name)])
        self._start_of = cache(_start_of)

    def age(self, file: Path) -> tuple[int, int]:
        # Within one tick of the clock, NAME.2 is older than NAME.1.
        return self._modified(file), -(_number(file) or 0)

    def last_rotation(self) -> int:
        """When the newest rotated file was last written, in nanoseconds."""
        return max(map(self._modified, self._rotated), default=0)

    def fingerprints(self) -> tuple[str, ...]:
        return tuple(fingerprint(start) for file in self._rotated if (start := self._start_of(file)))

    def rotated_after(self, found: Path, position: FilePosition) -> list[Path]:
        """Return the unread files besides `found`, which holds `position`."""
        if found in self._rotated:
            later = self._rotated[self._rotated.index(found) + 1 :]
        else:
            later = [file for file in self._rotated if self.age(file) > self.age(found)]
        return self._unread(position, set(later), found)

    def unread_from_start(self, position: FilePosition, renamed: Path | None = None) -> list[Path]:
        """Return the unread files if no byte was read, so that no content shows which holds `position`."""
        later = {file for file in self._rotated if self._modified(file) > position.since}
        # The inode of a file that was compressed or deleted can pass to a later one.
        if renamed:
            return self._oldest_first([*self._unread(position, later, renamed), renamed])
        unread = self._unread(position, later)
        # Between a copy and its truncation, both files hold the same lines.
        copying = unread and _start_of(self._path).startswith(self._start_of(unread[-1]))
        return unread[:-1] if copying else unread

    def _unread(self, position: FilePosition, later: set[Path], found: Path | None = None) -> list[Path]:
        """A file is unread if `position` does not list it. `later` decides only where content cannot."""
        others = [file for file in self._rotated if file != found]
        if position.earlier is None:
            return [file for file in others if file in later]
        earlier = Counter(position.earlier)
        sizes = {int(each.partition("-")[0]) for each in earlier}
        listed = {
            file: {fingerprint(self._start_of(file)[:size]) for size in sizes} & earlier.keys()
            for file in others
        }
        holders = Counter(chain.from_iterable(listed.values()))

        def is_unread(file: Path) -> bool:
            if listed[file]:
                # Among files that start alike, one may be new: there are more, or it replaced a deleted one.
                more = all(holders[each] > earlier[each] for each in listed[file])
                alike = found and self._start_of(found) == self._start_of(file)
                return file in later and (more or bool(alike and not _shifted_later(found, file)))
            if file in later or _shifted_later(file, found):
                return True
            start = self._start_of(file)
            # It is empty or unreadable, or a backup of `found`.
            if not start or (found and self._start_of(found).startswith(start)):
                return False
            self._refuse_if_old(file, self._modified(found) if found else position.since)
            return True

        return list(filter(is_unread, others))

    def _refuse_if_old(self, file: Path, expected: int) -> None:
        if self._modified(file) < expected - _CLOCK_STEP_NANOSECONDS:
            raise TransportError(
                f"{file} is new in its folder, but over a day older than what was last read of "
                f"{self._path}. If it is an old file that was put back, move it to another folder. If the "
                "clock was set back, touch it to have it read"
            )

    def _oldest_first(self, files: list[Path]) -> list[Path]:
        """Numbers outrank times, unless every time says that this rotation counts upwards."""
        by_time = sorted(files, key=self.age)
        numbers = [number for file in by_time if (number := _number(file)) is not None]
        if len(numbers) < len(files) or numbers == sorted(numbers):
            return by_time
        return sorted(by_time, key=lambda file: -(_number(file) or 0))

    def _modified(self, file: Path) -> int:
        return self.files[file].st_mtime_ns


def _number(file: Path) -> int | None:
    """The 2 of NAME.2 or NAME.2.gz. A longer number is a date."""
    match = re.search(r"\.(\d{1,4})(\.gz)?$", file.name)
    return int(match[1]) if match else None


def _shifted_later(file: Path | None, other: Path | None) -> bool:
    """Whether `file` is the newer by the rule of logrotate, under which NAME.1 is the newest."""
    ours, theirs = (_number(each) if each else None for each in (file, other))
    return ours is not None and theirs is not None and ours < theirs


def _beside(path: Path) -> Iterator[tuple[Path, os.stat_result]]:
    with suppress(PermissionError):
        for file in path.parent.iterdir():
            with suppress(FileNotFoundError):
                if file != path and file.is_file() and not file.is_symlink():
                    yield file, file.stat()


def _start_of(path: Path) -> bytes:
    with suppress(*UNREADABLE), open_unpacked(path) as file:
        return file.read(TAIL_BYTES)
    return b""
