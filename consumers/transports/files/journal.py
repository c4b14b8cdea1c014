"""Move past a batch of input and write its answers: both or neither, whenever the process is killed.

The commit order:

1. The new positions and all the answers go into one journal file, which replaces the last atomically.
2. The answers are appended to their files.
3. The answers are cut from the journal, leaving the positions.

A crash before step 1 is complete leaves the batch unread. After it, the next start appends whatever part of
the answers is missing. So a line, once written, is never taken back or written twice.

The output may be moved before that start, above all when it has filled the disk. So a write that fails notes
in the journal how far it got. A kill notes nothing: then the file is looked for, and must be found.
"""

import fcntl
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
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
from consumers.transports.files.planned_append import PlannedAppend, unwritten_lines
from consumers.transports.interface import TransportError
from stream_nb.state import Position


class PendingLines(NamedTuple):
    """Whole lines for one file, and the mode to create it with."""

    path: Path
    data: bytes
    mode: int


class _Header(msgspec.Struct):
    positions: dict[str, Position]
    appends: list[PlannedAppend]
    # How many bytes of the answers had been written when a write failed. Negative if none is known to have.
    failed_at: int = -1


def _opening(failed_at: int) -> bytes:
    """The header's first field. Its fixed width lets it be overwritten on a full disk."""
    return b'{"failed_at":%20d,' % failed_at


class Journal:
    """Holds the folder's lock until `close`. Opening it completes a commit that a crash interrupted."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._file = folder / "journal"
        # The user's consent to repeat a batch.
        self._repeat = folder / "repeat"
        self.positions: dict[str, Position] = {}
        with reported(f"keep the input's positions in {folder}"):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._descriptor = os.open(folder, os.O_RDONLY)
            try:
                self._lock()
                self._recover()
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        os.close(self._descriptor)

    def commit(self, positions: dict[str, Position], answers: Sequence[PendingLines]) -> None:
        while answers := self._try_commit(positions, answers):
            pass

    def _try_commit(
        self, positions: dict[str, Position], answers: Sequence[PendingLines]
    ) -> Sequence[PendingLines]:
        """Return the answers that must be planned again, because a file was rotated since step 1."""
        plans, parts = [], []
        for path, lines, mode in answers:
            with reported(f"write to {path}"), open_for_append(path, mode) as descriptor:
                relative = os.path.relpath(path.resolve(), self.folder.resolve())
                plan, data = PlannedAppend.at_end(descriptor, relative, mode, lines)
            plans.append(plan)
            parts.append(data)
        header = _opening(-1) + msgspec.json.encode({"positions": positions, "appends": plans})[1:] + b"\n"
        with reported(f"keep the input's positions in {self.folder}"):
            self._replace(b"".join([header, *parts]))
            self.positions = positions
            for index, (plan, data) in enumerate(zip(plans, parts, strict=True)):
                if not self._append(plan, data, sum(map(len, parts[:index]))):
                    return answers[index:]
            os.truncate(self._file, len(header))
        return []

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

    def _path(self, plan: PlannedAppend) -> Path:
        return (self.folder / plan.path).resolve()

    def _append(self, plan: PlannedAppend, data: bytes, preceding: int) -> bool:
        path = self._path(plan)
        written: int | None = 0
        with reported(f"write to {path}"):
            try:
                with open_for_append(path, plan.mode) as descriptor:
                    if plan.was_rotated(descriptor):
                        return False
                    found = os.pread(descriptor, len(data), plan.start)
                    missing = data[len(found) :] if data.startswith(found) else separator(descriptor) + data
                    end, written = os.fstat(descriptor).st_size + len(missing), None
                    try:
                        write_durably(descriptor, missing)
                    except OSError:
                        # With nothing left, it was the sync that failed, and what the disk holds is unknown.
                        if left := end - os.fstat(descriptor).st_size:
                            os.fsync(descriptor)
                            written = max(len(data) - left, 0)
                        raise
            except OSError:
                if written is not None:
                    self._note_failure(preceding + written)
                raise
        return True

    def _note_failure(self, written: int) -> None:
        # A disk that copies on write may refuse even this. The next start is then like one after a kill.
        with suppress(OSError), self._file.open("r+b", buffering=0) as file:
            file.write(_opening(written))
            os.fsync(file)

    def _recover(self) -> None:
        if not self._file.exists():
            return
        line, _, rest = self._file.read_bytes().partition(b"\n")
        try:
            header = msgspec.json.decode(line, type=_Header)
        except ValueError:
            header = None
        if header is None or len(rest) not in (0, sum(plan.size for plan in header.appends)):
            raise TransportError(f"{self._file} is damaged: delete it to score the input from its start")
        self.positions = header.positions
        if rest:
            self.commit(header.positions, list(self._unwritten(header, rest)))
        self._repeat.unlink(missing_ok=True)

    def _unwritten(self, header: _Header, answers: bytes) -> Iterator[PendingLines]:
        offset = 0
        for plan in header.appends:
            path, data = self._path(plan), answers[offset : offset + plan.size]
            if header.failed_at >= 0:
                written = max(header.failed_at - offset, 0)
            else:
                written = self._find_written(plan, data)
            offset += plan.size
            # With no line left, there may still be a line end to add.
            if (lines := unwritten_lines(data, written)) or written < len(data):
                yield PendingLines(path, lines, plan.mode)

    def _find_written(self, plan: PlannedAppend, data: bytes) -> int:
        path = self._path(plan)
        with reported(f"read {path}"):
            written = plan.find_written(path, data, self._file.stat().st_mtime_ns)
        if written is None and not self._repeat.exists():
            raise TransportError(
                f"the last run was cut off while it wrote to {path}, and that file has since been moved or "
                "changed, so it is not known which lines it got. Put it back in its folder, under any name. "
                f"If it is gone for good, create the file {self._repeat} to write the whole batch again"
            )
        return written or 0
