"""Cut bytes into records: one for each line, indented JSON object, or log line with its stack trace."""

from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from itertools import accumulate
from typing import NamedTuple

import msgspec

from consumers.transports.archives import GZIP_START
from consumers.transports.file_positions import TAIL_BYTES
from consumers.transports.indented_json import PUNCTUATION, join_objects, may_be_indented
from consumers.transports.interface import FileSource, OversizedRecord, Record, TransportError
from stream_nb.readers.json_text import JSON_ERRORS, parse, split_objects
from stream_nb.readers.traces import join_traces

_OVERSIZED_HEAD_BYTES = 64 << 10
_CHECK_JSON = msgspec.json.Decoder(msgspec.Raw).decode


class LineRules(NamedTuple):
    max_bytes: int
    json: bool = True
    traces: bool = False


def check_start(name: str, start: bytes) -> None:
    """Refuse a file whose first bytes show that it cannot be cut into lines."""
    if start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise TransportError(f"{name} is UTF-16, which cannot be followed: save it as UTF-8")
    if start.startswith(GZIP_START):
        raise TransportError(f"{name} is compressed, so it cannot be followed: unpack it, or pipe it to -")


class LineBuffer:
    """Bytes read that are not yet records. `offset` is where they start, and `tail` precedes them."""

    def __init__(self, name: str, rules: LineRules, offset: int = 0, tail: bytes = b"") -> None:
        self.name, self.rules, self.offset, self.tail = name, rules, offset, tail
        self.pending = bytearray()
        # Bytes cut from the middle of an oversized first line.
        self._dropped = 0
        self._new_lines = False

    def feed(self, data: bytes) -> None:
        self.pending += data
        self._new_lines |= b"\n" in data

    def unfinished(self) -> bool:
        """Whether a last line lacks its line end."""
        return bool(self.pending) and not self.pending.endswith(b"\n")

    def holds_whole_object(self) -> bool:
        """Whether what is pending is whole JSON objects, and so complete even with no line end."""
        if not self.rules.json or not self.pending[-16:].rstrip().endswith((b"}", b"]")):
            return False
        text = self.pending.decode(errors="replace")
        try:
            parse(text, _CHECK_JSON)
        except JSON_ERRORS:
            return bool(PUNCTUATION.fullmatch(self.pending) or split_objects(text))
        return True

    def take(self, limit: int, *, last_line: bool = False, last_trace: bool = False) -> list[Record]:
        """Return up to `limit` records, or none if no whole one is pending. Blank lines are passed over.

        A last line with no line end needs `last_line`; a last log event, which may yet grow, `last_trace`.
        """
        while self.pending and (self._new_lines or last_line or last_trace or self._overfull()):
            start = self.offset
            if records := self._take(limit, last_line, last_trace or last_line):
                return records
            if self.offset == start:
                break
        self._new_lines = False
        return []

    def _overfull(self) -> bool:
        """Whether enough is pending for a line to be longer than `max_bytes`."""
        return self._dropped > 0 or len(self.pending) > self.rules.max_bytes

    def _take(self, limit: int, last_line: bool, last_trace: bool) -> list[Record]:
        data = bytes(self.pending)
        *lines, rest = data.split(b"\n", -1 if self.rules.traces else limit)
        if indented := self.rules.json and may_be_indented(lines or [rest]):
            *lines, rest = data.split(b"\n")
        if last_line and rest and b"\n" not in rest:
            lines.append(rest)
        if self._overfull():
            if self._dropped or len(lines[0] if lines else rest) > self.rules.max_bytes:
                return self._take_oversized(lines[0] if lines else None)
            fitting = next(
                (n for n, line in enumerate(lines) if len(line) > self.rules.max_bytes), len(lines)
            )
            last_trace |= fitting < len(lines) or len(rest) > self.rules.max_bytes
            del lines[fitting:]
        starts = list(accumulate([len(line) + 1 for line in lines], initial=self.offset))
        if b"\r" in data or BOM_UTF8 in data:
            lines = [line.removesuffix(b"\r").removeprefix(BOM_UTF8) for line in lines]
        if self.rules.traces:
            lines, bounds = join_traces(lines, ended=last_trace, limit=limit)
            starts = [starts[at] for at in bounds]
        elif indented:
            lines, bounds = join_objects(lines, ended=last_trace, limit=limit, max_bytes=self.rules.max_bytes)
            starts = [starts[at] for at in bounds]
        self._advance(min(starts[-1] - self.offset, len(data)))
        name = self.name
        return [
            Record(line, FileSource(name, start))
            for line, start in zip(lines, starts, strict=False)
            if line and not line.isspace()
        ]

    def _take_oversized(self, line: bytes | None) -> list[Record]:
        """`line` is None until its end has arrived. Meanwhile only its head and tail are kept."""
        if line is None:
            middle = max(len(self.pending) - _OVERSIZED_HEAD_BYTES - TAIL_BYTES, 0)
            del self.pending[_OVERSIZED_HEAD_BYTES : _OVERSIZED_HEAD_BYTES + middle]
            self._dropped += middle
            return []
        source, size = FileSource(self.name, self.offset), len(line) + self._dropped
        self._advance(min(len(line) + 1, len(self.pending)))
        self.offset += self._dropped
        self._dropped = 0
        return [OversizedRecord(None, source, head=line[:_OVERSIZED_HEAD_BYTES], size=size)]

    def _advance(self, count: int) -> None:
        self.tail = (self.tail + self.pending[max(count - TAIL_BYTES, 0) : count])[-TAIL_BYTES:]
        del self.pending[:count]
        self.offset += count
