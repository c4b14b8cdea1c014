"""An open file or pipe, unzipped and decoded."""

import gzip
import io
import logging
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import Any, BinaryIO

from stream_nb.errors import InputError
from stream_nb.readers.encodings import guess_encoding, is_binary
from stream_nb.readers.options import LabelPolicy, ReadOptions

log = logging.getLogger(__name__)

HEAD_BYTES = 1 << 18
# Mail servers stop at 25 to 50 MB.
MAX_MESSAGE_BYTES = 128 << 20
TOO_LARGE = f"the message is larger than {MAX_MESSAGE_BYTES >> 20} MB"
TAKE_IT_OUT = "Take it out, or give --format if the file is misread"

_UNDECODED = re.compile("[\udc80-\udcff]")
_UNDECODED_AS_FFFD = dict.fromkeys(range(0xDC80, 0xDD00), 0xFFFD)
_BLOCK_CHARACTERS = 1 << 18


class OpenFile:
    """`head` and `sample` hold the file's start, for finding its format. They do not use up `stream`.

    `stream` can be read once. `label` is for the messages that have no label of their own.
    """

    def __init__(
        self, name: str, stream: BinaryIO, options: ReadOptions, label_policy: LabelPolicy, label: str | None
    ) -> None:
        self.name, self.options, self.label_policy, self.label = name, options, label_policy, label
        self.head, self.stream = _peek(stream)
        if self.head.startswith(b"\x1f\x8b"):
            self.head, self.stream = _peek(gzip.GzipFile(fileobj=self.stream))

    @cached_property
    def reads_labels(self) -> bool:
        return self.label_policy != "ignored" and self.options.label is None

    @property
    def needs_labels(self) -> bool:
        return self.label_policy.startswith("required") and self.label is None

    def reject(self, line: int, reason: object) -> None:
        """Raise `InputError` for a bad row, or report it if the user chose to go on."""
        if not self.options.skip_bad_rows:
            raise InputError(f"{self.name}, line {line}: {reason}. Mend it, or pass --skip-bad-rows")
        log.warning("%s, line %d: %s; skipped", self.name, line, reason)

    @cached_property
    def encoding(self) -> str:
        if self.options.encoding:
            return self.options.encoding
        found = guess_encoding(self.head)
        if not found.lower().startswith("utf"):
            log.warning("%s is not UTF-8: reading it as %s (--encoding overrides)", self.name, found)
        return found

    @cached_property
    def _first_lines(self) -> list[str]:
        text = _without_boms(self._decode(io.BytesIO(self.head), "replace").read())
        return io.StringIO(text, newline="\n").readlines()

    @cached_property
    def is_binary(self) -> bool:
        return is_binary(self._first_lines)

    @cached_property
    def sample(self) -> list[str]:
        """The whole lines among the first bytes, with their line ends."""
        lines = self._first_lines
        if self.is_binary:
            raise InputError(
                f"{self.name} is not a text file: unpack an archive, and save a spreadsheet as CSV"
            )
        return lines[:-1] if len(self.head) == HEAD_BYTES and len(lines) > 1 else lines

    def blocks(self, *, lenient: bool = False, whole_lines: bool = True) -> Iterator[tuple[int, str]]:
        """Yield runs of text, each with its first line's number.

        Bytes that do not decode raise `InputError`, or if `lenient` are reported and read as U+FFFD.
        """
        number, reported = 1, False
        text = self._decode(self.stream, "surrogateescape")
        while self.sample and (block := text.read(_BLOCK_CHARACTERS)):
            if whole_lines:
                block = self._to_line_end(number, block, text)
            block = _without_boms(block)
            if not block.isascii() and (stray := _UNDECODED.search(block)):
                line = number + block.count("\n", 0, stray.start())
                problem = f"{self.name}, line {line}: not valid {self.encoding}; --encoding names another"
                if not lenient:
                    raise InputError(problem)
                if not reported:
                    log.warning("%s. Such bytes are read as U+FFFD", problem)
                block, reported = block.translate(_UNDECODED_AS_FFFD), True
            yield number, block
            number += block.count("\n")

    def _to_line_end(self, number: int, block: str, text: io.TextIOWrapper) -> str:
        """Return `block` with the rest of its last line."""
        pieces, size = [block], 0
        while piece := text.readline(_BLOCK_CHARACTERS):
            pieces.append(piece)
            if (size := size + utf8_size(piece)) >= MAX_MESSAGE_BYTES:
                raise InputError(
                    f"{self.name}, line {number + block.count('\n')}: {TOO_LARGE}. {TAKE_IT_OUT}"
                )
            if piece.endswith("\n"):
                break
        return "".join(pieces)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line's number and text, with its line end."""
        for number, block in self.blocks(lenient=self.options.skip_bad_rows):
            # StringIO takes four bytes for a character, and only a block's last line can be long.
            last = block.rfind("\n", 0, -1) + 1
            yield from enumerate(chain(io.StringIO(block[:last], newline="\n"), [block[last:]]), number)

    def _decode(self, stream: BinaryIO, errors: str) -> io.TextIOWrapper:
        try:
            return io.TextIOWrapper(stream, self.encoding, errors)
        except LookupError:
            raise InputError(f"unknown encoding {self.encoding!r}: try utf-8, utf-16 or cp1252") from None


def utf8_size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def _without_boms(lines: str) -> str:
    """Files joined with `cat` keep their byte-order marks."""
    return lines.removeprefix("\ufeff").replace("\n\ufeff", "\n")


def _peek(stream: BinaryIO | gzip.GzipFile) -> tuple[bytes, BinaryIO]:
    head = stream.read(HEAD_BYTES)
    if len(head) < HEAD_BYTES:
        return head, io.BytesIO(head)
    return head, io.BufferedReader(_HeadThenRest(head, stream))


class _HeadThenRest(io.RawIOBase):
    """A pipe cannot seek back, so its head is put in front of it again."""

    def __init__(self, head: bytes, rest: BinaryIO | gzip.GzipFile) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
