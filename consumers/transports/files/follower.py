"""Follow a file as it grows, through rotation and truncation."""

import logging
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from consumers.transports.archives import unpack_in_place
from consumers.transports.file_positions import TAIL_BYTES, FilePosition, file_positions
from consumers.transports.files.line_reader import SETTLE_SECONDS, LineReader
from consumers.transports.files.lines import LineBuffer, LineRules, check_start
from consumers.transports.files.rotation import Siblings, fingerprint, locate
from consumers.transports.interface import Record, TransportError
from stream_nb.state import Position

log = logging.getLogger(__name__)

# An editor empties a file and writes it again, so a change is judged only after this long.
_REWRITE_SECONDS = 0.3


class FollowedFile(LineReader):
    """With `refuse_edits`, a file that has changed before its position is an error."""

    def __init__(
        self, name: str, rules: LineRules, batch_size: int, until_idle: bool, refuse_edits: bool = False
    ) -> None:
        super().__init__(name, rules, batch_size, until_idle)
        self._path = Path(name)
        self.key = str(self._path.absolute())
        self._refuse_edits = refuse_edits
        # The file being read, then those that took its name.
        self._files: list[int] = []
        self._earlier: tuple[str, ...] | None = None
        self._start([self._path], 0)

    def resume(self, positions: Mapping[str, Position]) -> str | None:
        """Read on from the position that belongs to this file, and return that position's key."""
        saved, self.caught_up = file_positions(positions), False
        if found := self.find(positions):
            key, files = found
            self._earlier = saved[key].earlier
            self._start(files, saved[key].offset)
            return key
        if self.key in saved:
            self._report_loss(saved[self.key].offset)
        self._start([self._path], 0)
        return None

    def find(self, positions: Mapping[str, Position]) -> tuple[str, list[Path]] | None:
        """Return the key of the position that belongs to this file, and the files to read from there."""
        saved = file_positions(positions)
        for key in [self.key] if self.key in saved else sorted(saved, key=lambda key: -saved[key].offset):
            position = saved[key]
            if Path(key).name == self._path.name:
                files = self._locate(position) if position.offset or key == self.key else []
            else:
                known = self._refuse_edits or position.inode == self._path.stat().st_ino
                files = [self._path] if known and position.offset and position.fits(self._path) else []
            if files:
                return key, files
        return None

    def skip_to_end(self) -> None:
        start = max(self._goal - self._buffer.rules.max_bytes, 0)
        self._start(
            [self._path], start + os.pread(self._files[0], self._goal - start, start).rfind(b"\n") + 1
        )

    def position(self) -> FilePosition:
        """The place just past the last record returned."""
        at = FilePosition.of(self._buffer.offset, self._inode, self._head, self._buffer.tail, self._since)
        at = at._replace(earlier=self._earlier)
        return at.with_last_lines(self._buffer.tail) if self._refuse_edits else at

    def holds(self, position: FilePosition) -> bool:
        """Whether `position` is in the file that the last records came from."""
        with open(self._files[0], "rb", closefd=False) as file:
            return position.is_in(file)

    def lag(self) -> int:
        return max(sum(os.fstat(file).st_size for file in self._files) - self._buffer.offset, 0)

    def read(self) -> list[Record]:
        records = super().read()
        self.caught_up |= len(self._files) == 1 and self._buffer.offset >= self._goal
        return records

    def close(self) -> None:
        while self._files:
            os.close(self._files.pop())

    def _locate(self, position: FilePosition) -> list[Path]:
        files = locate(self._path, position)
        if not (self._refuse_edits and position.offset) or (files and not self._is_backup(files[0])):
            return files
        with self._path.open("rb") as file:
            if position.is_in(file):
                return [self._path]
            same_start = (
                not files and position.read_from(file, position.offset).first_line == position.first_line
            )
            edited = same_start or position.is_edited_in(file)
        if edited:
            raise TransportError(
                f"{self.name} has changed within the {position.offset} bytes that were already learned. "
                "Undo the change and append corrections instead, or give --accept-label-loss to learn it "
                "all again"
            )
        return files

    def _is_backup(self, file: Path) -> bool:
        """An editor may keep the old file as NAME.bak, say. Rotation adds a number or a date."""
        return file != self._path and not any(map(str.isdecimal, file.name.removeprefix(self._path.stem)))

    def _report_loss(self, offset: int) -> None:
        log.warning(
            "%s was truncated or replaced, so it is read from its start. No file beside it continues the "
            "old one from byte %d: anything that was written there is missed",
            self.name,
            offset,
        )

    def _start(self, paths: list[Path], offset: int) -> None:
        files = [os.open(path, os.O_RDONLY) for path in paths]
        self.close()
        self._files = files
        self._goal = os.fstat(files[-1]).st_size
        self._enter(offset)

    def _enter(self, offset: int) -> None:
        file, status, rotated = self._files[0], os.fstat(self._files[0]), len(self._files) > 1
        self._inode = status.st_ino
        if rotated:
            self._since = status.st_mtime_ns - 1
            unpack_in_place(file, self.name)
        else:
            folder = Siblings(self._path)
            self._since, self._earlier = folder.last_rotation(), folder.fingerprints()
        check_start(self.name, os.pread(file, 2, 0))
        count = min(offset, TAIL_BYTES)
        self._head, self._last_read = os.pread(file, count, 0), os.pread(file, count, offset - count)
        self._buffer = LineBuffer(self.name, self._buffer.rules, offset, self._last_read)
        self._read_offset = offset
        self._changed_at: float | None = None
        self._abandoned = False

    def _more(self) -> bytes:
        if self._abandoned:
            return b""
        # Reading the last bytes again, in the same call, shows a file that was truncated and has grown back.
        known = len(self._last_read)
        data = os.pread(self._files[0], known + self._read_size, self._read_offset - known)
        if not data.startswith(self._last_read):
            self._changed_at = self._changed_at or time.monotonic()
            return b""
        # At offset 0, the only sign of a copy-and-truncate rotation is the copy.
        if data and not self._read_offset and len(self._files) == 1:
            with suppress(FileNotFoundError):
                if len(files := locate(self._path, self.position())) > 1:
                    self._start(files, 0)
                    return self._more()
        self._changed_at = None
        self._last_read, data = data[-TAIL_BYTES:], data[known:]
        self._head += data[: TAIL_BYTES - len(self._head)]
        self._read_offset += len(data)
        return data

    def _at_end(self, quiet: float) -> list[Record]:
        # Between a rotation's two steps the name is missing.
        with suppress(FileNotFoundError):
            if self._look_for_successor():
                return []
        superseded = any(os.fstat(file).st_size for file in self._files[1:])
        # A writer may go on with a rotated file for a moment.
        left = self._abandoned or (superseded and max(quiet, self._unmodified_seconds()) > SETTLE_SECONDS)
        # An unfinished JSON object must have more coming, but a log line may just lack its line end.
        settled = self._until_idle and not self._buffer.rules.json and quiet > SETTLE_SECONDS
        if records := self._take_last(quiet, left or settled):
            return records
        if left:
            self._leave()
            return self.read()
        if not (superseded or self.caught_up) and (self._buffer.rules.json or not self._buffer.pending):
            self.caught_up = True
            if self._buffer.pending:
                log.warning("%s ends in half a line, at byte %d: it waits", self.name, self._buffer.offset)
        return []

    def _leave(self) -> None:
        # Looked up afresh, because the next file may itself have been copied away and truncated by now.
        position = self.position()
        if self._earlier is not None and self._head:
            self._earlier += (fingerprint(self._head),)
        with suppress(FileNotFoundError):
            if not self._abandoned and (later := locate(self._path, position)[1:]):
                self._start(later, 0)
                return
        os.close(self._files.pop(0))
        self._enter(0)

    def _unmodified_seconds(self) -> float:
        return time.time() - os.fstat(self._files[0]).st_mtime

    def _look_for_successor(self) -> bool:
        """Notice a rotation or a truncation. Return True if the file must be read again before going on."""
        status = self._path.stat()
        replaced = status.st_ino != os.fstat(self._files[-1]).st_ino
        if self._abandoned or not (replaced or self._changed_at):
            return False
        if self._changed_at and time.monotonic() - self._changed_at < _REWRITE_SECONDS:
            return True
        if files := self._locate(self.position()):
            self._start(files, self._buffer.offset)
            return True
        if status.st_size == 0:
            # Nothing is lost by waiting to see what it becomes.
            self._changed_at = self._changed_at and time.monotonic()
            return False
        self._files.append(os.open(self._path, os.O_RDONLY))
        if self._changed_at:
            self._report_loss(self._read_offset)
            self._abandoned = True
        return True
