"""Find the files that rotation has made of a followed one, and put them in order."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from consumers.transports.files.archives import UNREADABLE, open_unpacked
from consumers.transports.files.lines import TAIL_BYTES
from consumers.transports.files.positions import FilePosition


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
        return [*folder.unread(position.since, *renamed[:1]), path]
    copied = [file for file in folder.files if numbered.fullmatch(file.name)]
    for file in [*renamed, path, *sorted(copied, key=folder.age, reverse=True)]:
        with suppress(*UNREADABLE):
            if position.fits(file):
                return [path] if file == path else [file, *folder.rotated_after(file), path]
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
        self._rotated = sorted((file for file in self.files if rotated.fullmatch(file.name)), key=self.age)

    def age(self, file: Path) -> tuple[int, int]:
        # Within one tick of the clock, NAME.2 is older than NAME.1.
        number = file.name.removesuffix(".gz").rpartition(".")[2]
        return self._modified(file), -int(number) if number.isdecimal() else 0

    def rotated_after(self, found: Path) -> list[Path]:
        return [file for file in self._rotated if self.age(file) > self.age(found)]

    def last_rotation(self) -> int:
        """When the newest rotated file was last written, in nanoseconds."""
        return max(map(self._modified, self._rotated), default=0)

    def unread(self, since: int, renamed: Path | None = None) -> list[Path]:
        """Return what was rotated after `since`. With no bytes read, there is only the time to go by."""
        later = [file for file in self._rotated if self._modified(file) > since]
        if renamed:
            before = [file for file in later if self._modified(file) < self._modified(renamed)]
            return [*before, renamed, *self.rotated_after(renamed)]
        # Between a copy and its truncation, both files hold the same lines.
        return later[:-1] if later and _start_of(self._path).startswith(_start_of(later[-1])) else later

    def _modified(self, file: Path) -> int:
        return self.files[file].st_mtime_ns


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
