"""Cut a mail into its parts, in one pass that no nesting or damage can stop.

A parser that builds a tree refuses deep or broken mail, and that would be a way past the filter.
"""

import re
from collections.abc import Iterator
from itertools import chain, islice

import msgspec

from stream_nb.tokenisers.mail_encodings import from_transfer_encoding
from stream_nb.tokenisers.mail_headers import MAX_LINES, Headers, read_headers

MAX_MAIL_BYTES = 64 * 2**20
# Mails within mails: how deep, and how much of each.
_MAX_FORWARDS, _MAX_FORWARD_BYTES = 8, 2**20
_MAX_DELIMITERS = 100_000
_MAIL_TYPES = (b"message/rfc822", b"message/global")
_NOTHING = memoryview(b"")

_BLANK_LINE = re.compile(rb"\n\r?\n")
_FIRST_DELIMITER, _DELIMITER = (re.compile(start + rb"--([^\r\n]{1,1000}+)") for start in (b"", b"\n"))
_BOUNDARY, _CHARSET = (
    re.compile(rb'[;\s]%b\s*+=\s*+(?:"([^"]*+)|([^;\s]*+))' % name, re.I)
    for name in (b"boundary", b"charset")
)
_MEDIA_TYPE = re.compile(rb"\s*+([\w.+-]{1,40}/[\w.+-]{1,100})")


class Part(msgspec.Struct, gc=False):
    headers: Headers
    # Both in lower case.
    media_type: bytes
    charset: bytes
    encoded: memoryview
    # How many more lines of headers may be read after this part's. It also bounds the number of parts.
    lines_left: int = MAX_LINES

    def content(self, most: int) -> bytes:
        """Decode the first `most` bytes."""
        data = bytes(self.encoded[:most])
        if b"\r" in data and not self.charset.startswith(b"utf-16"):
            data = data.replace(b"\r\n", b"\n")
        return from_transfer_encoding(data, self.headers.transfer_encoding)


def _parameter(pattern: re.Pattern[bytes], header: bytes) -> bytes:
    found = pattern.search(header)
    return (found[1] or found[2] or b"").strip() if found else b""


def _read_part(data: memoryview) -> Part:
    """`data` starts at the first header, or at the line end before it."""
    blank = _BLANK_LINE.search(data)
    head_end, body_start = blank.span() if blank else (len(data), len(data))
    headers = read_headers(bytes(data[:head_end]))
    media_type = _MEDIA_TYPE.match(headers.content_type)
    return Part(
        headers,
        media_type[1].lower() if media_type else b"text/plain",
        _parameter(_CHARSET, headers.content_type).lower().strip(b"'"),
        data[body_start:],
    )


def parts(mail: bytes) -> list[Part]:
    """Return the mail itself, then its parts in order. A part that was cut into others has no content."""
    found = [_read_part(memoryview(mail)[:MAX_MAIL_BYTES])]
    if found[0].media_type.startswith((b"multipart/", b"message/")):
        _open_last(found, _MAX_FORWARDS)
    return found


def _open_last(found: list[Part], forwards: int) -> None:
    """Append what the last part holds."""
    outer = found[-1]
    if outer.media_type.startswith(b"multipart/"):
        for part in _split(outer):
            if _append(found, part) and part.media_type in _MAIL_TYPES:
                _open_last(found, forwards)
            if found[-1].lines_left <= 0:
                break
    elif outer.media_type in _MAIL_TYPES and forwards:
        inner, outer.encoded = _read_part(memoryview(outer.content(_MAX_FORWARD_BYTES))), _NOTHING
        if _append(found, inner):
            _open_last(found, forwards - 1)


def _append(found: list[Part], part: Part) -> bool:
    """Return whether there is room for more."""
    part.lines_left = found[-1].lines_left - max(part.headers.lines, 10)
    found.append(part)
    return part.lines_left > 0


def _delimiters(body: memoryview) -> Iterator[tuple[bytes, int, int]]:
    """Yield the text, start and end of each line that starts with two hyphens, then the body's end."""
    first = _FIRST_DELIMITER.match(body)
    for line in islice(chain([first] if first else [], _DELIMITER.finditer(body)), _MAX_DELIMITERS):
        yield line[1].rstrip(), line.start(), line.end()
    yield b"", len(body), len(body)


def _split(outer: Part) -> Iterator[Part]:
    """Yield the parts at every depth. Any boundary declared so far ends a part, so no stack is needed."""
    body = outer.encoded
    boundaries = {_parameter(_BOUNDARY, outer.headers.content_type)}
    # The part whose end is not yet known, and where it starts. There is none in a preamble or an epilogue.
    part: Part | None = None
    start = -1
    for name, line_start, line_end in _delimiters(body):
        if start >= 0 and part is None:
            part = _read_part(body[start:line_start])
            start = line_start - len(part.encoded)
            if part.media_type.startswith(b"multipart/"):
                boundaries.add(_parameter(_BOUNDARY, part.headers.content_type))
        opens = name in boundaries
        if opens or line_start == len(body) or name.removesuffix(b"--") in boundaries:
            if part is not None:
                outer.encoded = _NOTHING
                is_preamble = opens and part.media_type.startswith(b"multipart/")
                part.encoded = _NOTHING if is_preamble else body[start:line_start]
                yield part
            part, start = None, line_end if opens else -1
