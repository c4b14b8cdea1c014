"""What reading a followed file and reading a pipe have in common, and the pipe itself."""

import os
import select
import time
from abc import ABC, abstractmethod

from consumers.transports.files.lines import LineBuffer, LineRules, check_start
from consumers.transports.interface import Record

# After this long with nothing new, a log line is taken to have no more stack trace coming.
_TRACE_SECONDS = 0.1
# After this long with nothing new, a writer is taken to have finished.
SETTLE_SECONDS = 1.0
# Reads in one call: an endless line must not keep the worker from stopping.
_MAX_READS = 64


class LineReader(ABC):
    """Records as they arrive. Nothing here blocks."""

    def __init__(self, name: str, rules: LineRules, batch_size: int, until_idle: bool) -> None:
        self.name = name
        self.caught_up = False
        self.ended = False
        self._buffer = LineBuffer(name, rules)
        self._batch_size, self._until_idle = batch_size, until_idle
        self._read_size = min(max(batch_size << 10, 64 << 10), 8 << 20)
        self._read_at = time.monotonic()

    def read(self) -> list[Record]:
        for _ in range(_MAX_READS):
            if records := self._buffer.take(self._batch_size):
                return records
            if not (data := self._more()):
                return self._at_end(time.monotonic() - self._read_at)
            if self._buffer.offset == 0:
                check_start(self.name, bytes(self._buffer.pending[:2]) + data[:2])
            self._buffer.feed(data)
            self._read_at = time.monotonic()
        return []

    def _take_last(self, quiet: float, finished: bool) -> list[Record]:
        """Take what was held back in case it grew, as far as `quiet` seconds or a `finished` writer allow."""
        buffer = self._buffer
        return buffer.take(
            self._batch_size,
            last_line=finished or buffer.holds_whole_object(),
            last_trace=buffer.rules.traces
            and quiet > (SETTLE_SECONDS if buffer.unfinished() else _TRACE_SECONDS),
        )

    @abstractmethod
    def _more(self) -> bytes:
        """Return the next bytes, or none if there are none now."""

    @abstractmethod
    def _at_end(self, quiet: float) -> list[Record]:
        """Called when there are no more bytes, `quiet` seconds after the last."""

    @abstractmethod
    def lag(self) -> int | None: ...

    @abstractmethod
    def close(self) -> None: ...


class Pipe(LineReader):
    """Standard input or a named pipe. It has no position: what was read cannot be read again."""

    def __init__(self, name: str, rules: LineRules, batch_size: int, until_idle: bool) -> None:
        super().__init__(name, rules, batch_size, until_idle)
        self.descriptor = os.dup(0) if name == "-" else os.open(name, os.O_RDONLY | os.O_NONBLOCK)
        self._closed_by_writer = False

    def _more(self) -> bytes:
        data = bytearray()
        while len(data) < self._read_size and not self._closed_by_writer:
            if not select.select([self.descriptor], [], [], 0)[0]:
                break
            piece = os.read(self.descriptor, self._read_size)
            self._closed_by_writer = not piece
            data += piece
        return bytes(data)

    def _at_end(self, quiet: float) -> list[Record]:
        records = self._take_last(quiet, self._closed_by_writer)
        self.ended = self._closed_by_writer and not self._buffer.pending
        self.caught_up |= self.ended or (quiet > SETTLE_SECONDS and not self._until_idle)
        return records

    def lag(self) -> None:
        return None

    def close(self) -> None:
        os.close(self.descriptor)
