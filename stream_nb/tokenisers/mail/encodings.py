"""Undo a mail's transfer encodings, charsets and encoded words. Damage costs only the damaged bytes."""

import binascii
import codecs
import re
from collections.abc import Callable
from contextlib import suppress

import webencodings

from stream_nb.tokenisers.utf8 import is_mostly_utf8

_NOT_BASE64 = re.sub(rb"[A-Za-z0-9+/=]", b"", bytes(range(256)))
_INNER_SPACE = re.compile(rb"\S ++\S")
_PADDED_LINE_END = re.compile(rb"=[ \t]++\n")
_ENCODED_WORD = re.compile(rb"=\?([^?\s]*+)\?([bq])\?([^?]*+)\?=(?:\s++(?==\?))?", re.I)
# Mail uses these, and browsers do not. GB18030 holds GBK.
_MAIL_CODECS = {
    "utf-7": "utf-7",
    "iso-2022-kr": "iso2022_kr",
    "hz-gb-2312": "hz",
    "iso-2022-jp": "iso2022_jp_ext",
    "gbk": "gb18030",
    "cp932": "cp932",
    "cp936": "gb18030",
    "cp949": "cp949",
    "cp950": "cp950",
    "cp874": "cp874",
}
# These write other scripts with ASCII's bytes.
_SEVEN_BIT = (b"iso-2022", b"csiso2022", b"utf-7", b"hz-")


def from_transfer_encoding(data: bytes, encoding: bytes) -> bytes:
    """`encoding` is in lower case. An unknown one leaves the data as it is."""
    if b"base64" in encoding:
        space = _INNER_SPACE.search(data) if b" " in data else None
        if not space:
            return _from_base64(data)
        # From this line on it may never have been encoded, like a list's footer. So it is read both ways.
        cut = data.rfind(b"\n", 0, space.start()) + 1
        encoded, rest = data[:cut].translate(None, _NOT_BASE64), data[cut:]
        pieces = [data] if len(encoded) % 4 else [encoded, rest]
        return b"\n".join([*map(_from_base64, pieces), rest])
    if b"quoted" in encoding:
        return binascii.a2b_qp(_PADDED_LINE_END.sub(b"", data))
    return data


def _from_base64(data: bytes) -> bytes:
    # Pythons differ on padding that is missing or comes early, so they are given neither.
    runs = data.translate(None, _NOT_BASE64).replace(b"=", b" ").split()
    whole = (run[:-1] if len(run) % 4 == 1 else run + b"=" * (-len(run) % 4) for run in runs)
    return b"".join(map(binascii.a2b_base64, whole))


def to_utf8(data: bytes, charset: bytes) -> bytes:
    """Return valid UTF-8. `charset` is in lower case.

    What is UTF-8 already stays, whatever it is declared to be: a mail that came as a `str` is like that.
    """
    if data.isascii():
        if not charset.startswith(_SEVEN_BIT) and not (charset.startswith(b"utf-16") and b"\0" in data):
            return data
    elif b"\0" not in data or not charset.startswith(b"utf-16"):
        with suppress(UnicodeDecodeError):
            # The text may have been cut inside its last character.
            whole = data[: codecs.utf_8_decode(data, "strict", False)[1]]
            if not whole.isascii():
                return whole
    return from_charset(data, charset, doubt_western=True)


def is_standard_charset(charset: bytes) -> bool:
    """Whether `charset` is UTF-7 or one that browsers decode."""
    encoding = webencodings.lookup(charset.decode("latin-1"))
    return encoding.name != "replacement" if encoding else charset == b"utf-7"


def from_charset(data: bytes, charset: bytes, *, doubt_western: bool = False) -> bytes:
    """Return valid UTF-8. For an unknown `charset`, or a doubted one, guess UTF-8 or windows-1252."""
    label = charset.decode("latin-1")
    encoding = webencodings.lookup(label)
    if codec := _MAIL_CODECS.get(label) or (encoding and _MAIL_CODECS.get(encoding.name)):
        return data.decode(codec, "replace").encode(errors="replace")
    if not encoding or encoding.name == "replacement" or (doubt_western and encoding.name == "windows-1252"):
        encoding = webencodings.lookup("utf-8" if is_mostly_utf8(data) else "windows-1252")
    text: str = webencodings.decode(data, encoding)[0]
    return text.encode(errors="replace")


def header_to_utf8(value: bytes, charset: bytes) -> bytes:
    """Decode `=?utf-8?q?words?=`. Raw bytes outside ASCII are taken to be in `charset`."""
    if not value.isascii() or b"\x1b" in value:
        value = to_utf8(value, charset)
    return decode_words(value, to_utf8) if b"=?" in value else value


def decode_words(value: bytes, convert: Callable[[bytes, bytes], bytes]) -> bytes:
    """Decode the encoded words in `value`. `convert` turns their bytes and charset into UTF-8."""
    # Text, then a charset, an encoding and data for each encoded word and the text after it.
    plain, *rest = _ENCODED_WORD.split(value)
    pieces, held = [plain], b""
    for at in range(0, len(rest), 4):
        name, encoding, data, after = rest[at : at + 4]
        held += binascii.a2b_qp(data, header=True) if encoding in b"qQ" else _from_base64(data)
        # Mailers split a character between two words, so neighbours are decoded together.
        if after or rest[at + 4 : at + 5] != [name]:
            pieces += convert(held, name.lower().partition(b"*")[0]), after
            held = b""
    return b"".join(pieces)
