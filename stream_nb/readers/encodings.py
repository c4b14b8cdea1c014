"""Guess from a file's first bytes whether it is text, and in which encoding."""

import re
from collections.abc import Sequence

from stream_nb.tokenisers.utf8 import is_mostly_utf8

# What spreadsheets and editors save. Offered every encoding, a detector picks odd ones for short files.
_LATIN = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1250", "cp1252", "cp1254")
_OTHER_SCRIPTS = ("cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "cp949", "gb18030", "big5")
_WORD_OF_ANOTHER_SCRIPT = re.compile(rb"[\x80-\xff].?[\x80-\xff].?[\x80-\xff]")
# Text has only a few different control characters. In compressed data all occur, in a tenth of the bytes.
_CONTROL = re.compile("[\x01-\x08\x0e-\x1a\x1c-\x1f]")
_MOST_KINDS_OF_CONTROL, _MOST_CONTROLS = 12, 0.02


def guess_encoding(head: bytes) -> str:
    # ASCII gives a detector nothing to go on. If NULs alternate with it, it may be UTF-16.
    if b"\0" not in head[:4] and (head.isascii() or is_mostly_utf8(head)):
        return "utf-8"
    import chardet

    offered = _LATIN + _OTHER_SCRIPTS if _WORD_OF_ANOTHER_SCRIPT.search(head) else _LATIN
    return chardet.detect(head, max_bytes=len(head), include_encodings=offered)["encoding"] or "utf-8"


def is_binary(lines: Sequence[str]) -> bool:
    """A log that was emptied while open starts with NULs, and is still text."""
    text = "".join(lines).replace("\0", "")
    controls = _CONTROL.findall(text)
    compressed = len(set(controls)) > _MOST_KINDS_OF_CONTROL and len(controls) > _MOST_CONTROLS * len(text)
    return compressed or any("\0" in line.strip("\0") for line in lines[:1])
