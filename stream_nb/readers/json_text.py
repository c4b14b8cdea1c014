"""JSON as programs write it, which is not always as the standard has it. Files, topics and HTTP use this."""

import json
import math
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import msgspec

JSON_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
# A value of three bytes takes about 70 once it is parsed.
MAX_VALUES = 1_000_000
# In one record or line. An array that is a whole file is read in pieces, and may be of any length.
MAX_OBJECTS = 100_000

# Around a document: a byte-order mark, RFC 7464's record separator, and the NUL that ends a string in C.
_PADDING = " \t\r\n\ufeff\x1e\0"
# Between objects: that, and the punctuation of an array.
_GAP = re.compile(rf"[{_PADDING},\[\]]*+")
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_TO_BRACE = re.compile(rf'(?:[^"{{}}]++|{_STRING})*+([{{}}])', re.DOTALL)
_TO_VALUE = re.compile(rf'(?:[^",\[{{]++|{_STRING})*+[,\[{{]', re.DOTALL)
# nginx and Apache escape bytes as `\x22`, and JavaScript's quoting gives `\'`.
_FOREIGN_ESCAPE = re.compile(r"(?<!\\)((?:\\\\)*+)(?:((?:\\x[0-9A-Fa-f]{2})++)|\\')")
_decode_all = msgspec.json.Decoder().decode


def parse[Value](text: str | bytes, decode: Callable[[Any], Value] = _decode_all) -> Value:
    r"""Decode one document. Raises one of `JSON_ERRORS`.

    >>> parse(r'{"cut": "prize \ud83d", "score": NaN}') == {"cut": "prize \ufffd", "score": None}
    True
    """
    # A decoder with a type skips what it does not need.
    if len(text) > MAX_VALUES and decode is _decode_all:
        _refuse_too_many_values(text)
    try:
        return decode(text)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        _refuse_too_many_values(text)
        try:
            strict = _made_strict(text)
        except ValueError, RecursionError:
            raise error from None
        return decode(strict)


def _refuse_too_many_values(text: str | bytes) -> None:
    marks: Any = ",[{" if isinstance(text, str) else b",[{"
    if sum(map(text.count, marks)) > MAX_VALUES:
        # Most may be inside strings.
        text, position = text if isinstance(text, str) else text.decode("latin-1"), 0
        for _ in range(MAX_VALUES + 1):
            if not (value := _TO_VALUE.match(text, position)):
                return
            position = value.end()
        raise msgspec.DecodeError(f"it holds over {MAX_VALUES:,} values")


def _made_strict(text: str | bytes) -> str:
    """Half a surrogate pair becomes U+FFFD, and a number that is not finite becomes null."""
    text = text if isinstance(text, str) else text.decode(errors="surrogatepass")
    text = _FOREIGN_ESCAPE.sub(_standard_escape, text.strip(_PADDING), count=MAX_VALUES)
    document = json.loads(text, strict=False, parse_float=_finite, parse_constant=_finite)
    return (
        json.dumps(document, ensure_ascii=False).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    )


def _standard_escape(found: re.Match[str]) -> str:
    meant = bytes.fromhex(found[2].replace("\\x", "")).decode(errors="replace") if found[2] else "'"
    return found[1] + json.dumps(meant)[1:-1]


def _finite(number: str) -> float | None:
    return value if math.isfinite(value := float(number)) else None


def object_end(text: str, start: int) -> int | None:
    """Where the object that opens at `start` ends, or None if it does not. Only its braces are checked."""
    depth = 0
    for _ in range(2 * MAX_VALUES):
        if not (brace := _TO_BRACE.match(text, start)):
            break
        start = brace.end()
        depth += 1 if brace[1] == "{" else -1
        if not depth:
            return start
    return None


def gap_end(text: str, start: int = 0) -> int:
    return _GAP.match(text, start).end()  # type: ignore[union-attr]


def _objects_in(text: str) -> Iterator[str]:
    """Yield the objects of an array, of a part of one, or of a run of objects.

    Raises `ValueError` on reaching anything else.

    >>> list(_objects_in('[{"a": "}"}, {"b": {}},'))
    ['{"a": "}"}', '{"b": {}}']
    """
    start = gap_end(text)
    while start < len(text):
        if text[start] != "{" or not (end := object_end(text, start)):
            raise ValueError("not an object")
        yield text[start:end]
        start = gap_end(text, end)


def split_objects(text: str) -> list[str]:
    """Return none if `text` is one bare object or holds anything else. Stops just past `MAX_OBJECTS`."""
    try:
        objects = list(islice(_objects_in(text), MAX_OBJECTS + 1))
    except ValueError:
        return []
    return [] if objects == [text.strip(_PADDING)] else objects
