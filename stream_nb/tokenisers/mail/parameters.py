"""The parameters of a Content-Type that say how to read a part."""

import re
from urllib.parse import unquote_to_bytes

# Enough for any parameter that a mail program would read.
_MAX_STRICT_BYTES = 4096
_PLAIN = {
    name: re.compile(rb'[;\s]%b\s*+=\s*+(?:"([^"]*+)|([^;\s]*+))' % name, re.I)
    for name in (b"boundary", b"charset")
}
_STRICT = {
    name: re.compile(
        rb'[;\s)]%b(?:\*(\d{1,3}))?(\*?)\s*+=\s*+(?:\([^()]*+\)\s*+)*+(?:"((?:[^"\\]|\\.)*+)|([^;\s(]*+))'
        % name,
        re.I,
    )
    for name in _PLAIN
}
_UNUSUAL = re.compile(rb"[*(\\]")
_ESCAPE = re.compile(rb"\\(.)")


def _plain(name: bytes, header: bytes) -> bytes:
    found = _PLAIN[name].search(header)
    return (found[1] or found[2] or b"").strip() if found else b""


def _strict(name: bytes, header: bytes) -> bytes:
    """With comments, backslashes and the numbered or percent-encoded pieces of RFC 2231."""
    if not _UNUSUAL.search(header):
        return b""
    pieces: dict[int, bytes] = {}
    for number, encoded, quoted, bare in _STRICT[name].findall(header, 0, _MAX_STRICT_BYTES):
        piece = _ESCAPE.sub(rb"\1", quoted) or bare
        pieces.setdefault(int(number or 0), unquote_to_bytes(piece.split(b"'", 2)[-1]) if encoded else piece)
    return b"".join(pieces[number] for number in sorted(pieces)).strip()


def boundaries_of(content_type: bytes) -> set[bytes]:
    """Mail programs differ on an unusual boundary, so both readings of it cut the mail."""
    return {_plain(b"boundary", content_type), _strict(b"boundary", content_type)} - {b""}


def charset_of(content_type: bytes) -> bytes:
    """In lower case, and empty if none is given."""
    return (_strict(b"charset", content_type) or _plain(b"charset", content_type)).lower().strip(b"'")
