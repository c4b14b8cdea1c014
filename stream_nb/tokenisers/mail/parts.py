"""Cut a mail into its parts, in one pass that no nesting or damage can stop.

A parser that builds a tree refuses deep or broken mail, and that would be a way past the filter.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice

import msgspec

from stream_nb.tokenisers.mail.encodings import from_transfer_encoding
from stream_nb.tokenisers.mail.headers import Headers, read_headers
from stream_nb.tokenisers.mail.parameters import boundaries_of, charset_of

MAX_MAIL_BYTES, MAX_HEAD_BYTES = 64 * 2**20, 8 * 2**20
MAX_PARTS = 25_000
# Mails within mails: how deep, and how much of each.
_MAX_FORWARDS, _MAX_FORWARD_BYTES = 8, 2**20
_MAX_DELIMITERS = 100_000
MAIL_TYPES = (b"message/rfc822", b"message/global")
_NOTHING = memoryview(b"")

# What a file puts before a mail: a byte-order mark, or an mbox's first line.
_FILE_PREFIX = re.compile(rb"(?:\xef\xbb\xbf)?(?:>?From [^:\n][^\n]*+\n(?=[\w-]++:))?")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_FIRST_DELIMITER, _DELIMITER = (re.compile(start + rb"--([^\r\n]{1,1000}+)") for start in (b"", b"\n"))
_MEDIA_TYPE = re.compile(rb"\s*+([\w.+-]{1,40}/[\w.+-]{1,100})")


class Part(msgspec.Struct, gc=False, eq=False):
    headers: Headers
    # Both in lower case.
    media_type: bytes
    charset: bytes
    encoded: memoryview
    # How many parts hold this one. With their order, that gives the tree.
    depth: int = 0
    # The boundary that it follows. Empty if there is none, or if it is not clear whose that is.
    boundary: bytes = b""
    # Whether it follows the closing boundary of its multipart, where mail programs stop.
    in_epilogue: bool = False

    def content(self, most: int) -> bytes:
        """Decode the first `most` bytes."""
        data = bytes(self.encoded[:most])
        if b"\r" in data and not self.charset.startswith(b"utf-16"):
            data = data.replace(b"\r\n", b"\n")
        return from_transfer_encoding(data, self.headers.transfer_encoding.lower())


def _type_and_charset(content_type: bytes) -> tuple[bytes, bytes]:
    media_type = _MEDIA_TYPE.match(content_type)
    return media_type[1].lower() if media_type else b"text/plain", charset_of(content_type)


_common_type_and_charset = lru_cache(256)(_type_and_charset)


def _read_parts(entities: list[memoryview]) -> Iterator[Part]:
    """Each starts at its first header, or at the line end before that."""
    heads, bodies = [], []
    for data in entities:
        prefix, blank = _FILE_PREFIX.match(data), _BLANK_LINE.search(data)
        head_end, body_start = blank.span() if blank else (len(data), len(data))
        heads.append(data[prefix.end() if prefix else 0 : min(head_end, MAX_HEAD_BYTES)])
        bodies.append(data[body_start:])
    for headers, body in zip(read_headers(heads), bodies, strict=True):
        read = _common_type_and_charset if len(headers.content_type) < 60 else _type_and_charset
        yield Part(headers, *read(headers.content_type), body)


def parts(mails: list[bytes]) -> Iterator[list[Part]]:
    """Yield each mail itself, then its parts in order. A part that was cut into others has no content."""
    for top in _read_parts([memoryview(mail)[:MAX_MAIL_BYTES] for mail in mails]):
        found = [top]
        if top.media_type.startswith((b"multipart/", b"message/")):
            _open_last(found, _MAX_FORWARDS)
        yield found


def _open_last(found: list[Part], forwards: int) -> None:
    """Append the parts inside `found[-1]`. Mails within mails are opened to a depth of `forwards`."""
    outer = found[-1]
    if outer.media_type.startswith(b"multipart/"):
        for part in _split(outer):
            if len(found) >= MAX_PARTS:
                break
            found.append(part)
            if part.media_type in MAIL_TYPES:
                _open_last(found, forwards)
    elif outer.media_type in MAIL_TYPES and forwards:
        found += _read_parts([memoryview(outer.content(_MAX_FORWARD_BYTES))])
        found[-1].depth, outer.encoded = outer.depth + 1, _NOTHING
        _open_last(found, forwards - 1)


def _delimiters(body: memoryview) -> Iterator[tuple[bytes, int, int]]:
    """Yield the text, start and end of each line that starts with two hyphens, then the body's end."""
    first = _FIRST_DELIMITER.match(body)
    for line in islice(chain([first] if first else [], _DELIMITER.finditer(body)), _MAX_DELIMITERS):
        yield line[1].rstrip(), line.start(), line.end()
    yield b"", len(body), len(body)


class _Nesting:
    """The multiparts that are open at a line, outermost first. A boundary may have two readings."""

    def __init__(self) -> None:
        self._stack: list[set[bytes]] = []
        # For each open boundary, the places in the stack that have it.
        self.levels: dict[bytes, list[int]] = {}

    def __len__(self) -> int:
        return len(self._stack)

    def enter(self, boundaries: set[bytes]) -> None:
        for boundary in boundaries:
            self.levels.setdefault(boundary, []).append(len(self._stack))
        self._stack.append(set(boundaries))

    def return_to(self, boundary: bytes) -> None:
        """Close all that is open inside the multipart with this boundary."""
        level = self.levels[boundary][-1]
        while len(self._stack) > level + 1:
            for inner in list(self._stack[-1]):
                self.close(inner)
            self._stack.pop()

    def close(self, boundary: bytes) -> None:
        self._stack[self.levels[boundary].pop()].remove(boundary)
        if not self.levels[boundary]:
            del self.levels[boundary]


def _split(outer: Part) -> Iterator[Part]:
    """Yield the parts at every depth. In an epilogue, any boundary declared so far starts one."""
    body, nesting = outer.encoded, _Nesting()
    declared = boundaries_of(outer.headers.content_type)
    nesting.enter(declared)
    # The part whose end is not yet known, and where it starts. There is none in a preamble or an epilogue.
    part: Part | None = None
    start, boundary, in_epilogue = -1, b"", True
    for name, line_start, line_end in _delimiters(body):
        if start >= 0 and part is None:
            (part,) = _read_parts([body[start:line_start]])
            part.depth, part.boundary, part.in_epilogue = outer.depth + len(nesting), boundary, in_epilogue
            start = line_start - len(part.encoded)
            if part.media_type.startswith(b"multipart/"):
                declared |= (inner := boundaries_of(part.headers.content_type))
                if not in_epilogue:
                    nesting.enter(inner)
        # Inside a part, a boundary that has been closed is only text.
        known = declared if in_epilogue else nesting.levels
        opens = name in known
        if opens or line_start == len(body) or (name := name.removesuffix(b"--")) in known:
            if part is not None:
                outer.encoded = _NOTHING
                is_preamble = opens and part.media_type.startswith(b"multipart/")
                part.encoded = _NOTHING if is_preamble else body[start:line_start]
                yield part
            part, start, in_epilogue = None, line_end if opens else -1, True
            if name in nesting.levels:
                nesting.return_to(name)
                boundary, in_epilogue = name if len(nesting.levels[name]) == 1 else b"", not opens
                if not opens:
                    nesting.close(name)
