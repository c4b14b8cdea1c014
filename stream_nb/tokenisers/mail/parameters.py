"""A part's boundary, charset, root and file name, from the parameters in its headers."""

import re
from itertools import count
from urllib.parse import unquote_to_bytes

from stream_nb.tokenisers.mail.encodings import (
    decode_words,
    from_charset,
    header_to_utf8,
    is_standard_charset,
    to_utf8,
)

# Enough for any parameter that a mail program would read.
_MAX_HEADER_BYTES = 4096
# The end of a longer name is kept, because the extension says most.
_MAX_NAME_BYTES = 400
_PLAIN = {
    name: re.compile(rb'[;\s]%b\s*+=\s*+(?:"([^"]*+)|([^;\s]*+))' % name, re.I)
    for name in (b"boundary", b"charset", b"start")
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
_QUOTED = re.compile(rb'"[^"]*+"')


def _plain(name: bytes, header: bytes) -> bytes:
    found = _PLAIN[name].search(header)
    return (found[1] or found[2] or b"").strip() if found else b""


def _strict(name: bytes, header: bytes) -> bytes:
    """With comments, backslashes and the numbered or percent-encoded pieces of RFC 2231."""
    if not _UNUSUAL.search(header):
        return b""
    pieces: dict[int, bytes] = {}
    for number, encoded, quoted, bare in _STRICT[name].findall(header, 0, _MAX_HEADER_BYTES):
        piece = _ESCAPE.sub(rb"\1", quoted) or bare
        pieces.setdefault(int(number or 0), unquote_to_bytes(piece.split(b"'", 2)[-1]) if encoded else piece)
    return b"".join(pieces[number] for number in sorted(pieces)).strip()


def boundaries_of(content_type: bytes) -> set[bytes]:
    """Mail programs differ on an unusual boundary, so both readings of it cut the mail."""
    return {_plain(b"boundary", content_type), _strict(b"boundary", content_type)} - {b""}


def charset_of(content_type: bytes) -> bytes:
    """In lower case, and empty if none is given."""
    return (_strict(b"charset", content_type) or _plain(b"charset", content_type)).lower().strip(b"'")


def start_of(content_type: bytes) -> bytes:
    """The Content-ID of a multipart/related's root, with no angle brackets. Empty if none is given."""
    return _plain(b"start", content_type).strip(b"<>")


def file_name_of(content_type: bytes, disposition: bytes, charset: bytes) -> bytes:
    """As UTF-8, and empty if none is given. Raw bytes outside ASCII are taken to be in `charset`.

    Names become tokens, so the rules here are part of the snapshot format. They are looser than `_strict`'s:
    real names hold spaces and brackets with no quotes, and backslashes that escape nothing.
    """
    both = b"%b\n%b" % (content_type[:_MAX_HEADER_BYTES].partition(b";")[2], disposition[:_MAX_HEADER_BYTES])
    if b"name" not in both.lower():
        return b""
    # A semicolon between quotes separates nothing.
    both = _QUOTED.sub(lambda quoted: quoted[0].replace(b";", b" "), to_utf8(both, charset))
    content_type, _, disposition = both.partition(b"\n")
    name = _text_value(b"filename", _parameters(disposition.partition(b";")[2]))
    if name is None:
        name = _text_value(b"name", _parameters(content_type)) or b""
    return header_to_utf8(name[-_MAX_NAME_BYTES:], b"")


def _parameters(listed: bytes) -> dict[bytes, bytes]:
    """Values by their keys in lower case, with no quotes. The last of a repeated key wins."""
    listed = _QUOTED.sub(_with_words_decoded, listed)
    pairs = (parameter.partition(b"=") for parameter in listed.split(b";"))
    return {key.strip().lower(): _unquoted(value.strip()) for key, equals, value in pairs if equals}


def _with_words_decoded(quoted: re.Match[bytes]) -> bytes:
    """Encoded words in any other than a standard charset are left for `header_to_utf8` to guess at."""
    charset = quoted[0].partition(b"=?")[2].partition(b"?")[0].lower()
    return decode_words(quoted[0], from_charset) if is_standard_charset(charset) else quoted[0]


def _unquoted(value: bytes) -> bytes:
    return value[1:-1] if len(value) > 1 and value[:1] == value[-1:] == b'"' else value


def _text_value(key: bytes, parameters: dict[bytes, bytes]) -> bytes | None:
    """Read `key=`, or else RFC 2231's `key*=utf-8''a%20b`, or else its numbered pieces."""
    if key in parameters:
        return parameters[key]
    charset, text = _charset_and_text(parameters.get(key + b"*", b""))
    return _percent_decoded(text, charset) if charset else _joined_pieces(key, parameters)


def _joined_pieces(key: bytes, parameters: dict[bytes, bytes]) -> bytes | None:
    """Join `key*0`, `key*1` and so on. A piece is percent-encoded if its key ends in another `*`."""
    charset, first = _charset_and_text(parameters.get(key + b"*0*", b""))
    pieces = []
    for number in count():
        numbered = b"%b*%d" % (key, number)
        if numbered in parameters:
            pieces.append(parameters[numbered])
        elif charset and numbered + b"*" in parameters:
            pieces.append(_percent_decoded(parameters[numbered + b"*"] if number else first, charset))
        else:
            break
    return b"".join(pieces) if pieces else None


def _charset_and_text(value: bytes) -> tuple[bytes, bytes]:
    """Split `charset'language'text`. Both are empty unless the charset is there and is a standard one."""
    charset, *rest = value.split(b"'", 2)
    return (
        (charset.lower(), rest[1]) if len(rest) == 2 and is_standard_charset(charset.lower()) else (b"", b"")
    )


def _percent_decoded(text: bytes, charset: bytes) -> bytes:
    return from_charset(unquote_to_bytes(text), charset)
