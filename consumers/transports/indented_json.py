"""Join the lines of indented JSON, as `jq` and `json.dump(indent=2)` write it, into one record per object."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

# No line that opens an object, or holds only an array's punctuation, is longer.
_SHORT_BYTES = 12
PUNCTUATION = re.compile(rb"[\s\[\],]*+")
_OPENING = re.compile(rb"([ \t]*+)[\s\[,]*+\{\s*+")


def may_be_indented(lines: Sequence[bytes]) -> bool:
    return min(map(len, lines)) <= _SHORT_BYTES


def join_objects(
    lines: list[bytes], *, ended: bool, limit: int, max_bytes: int
) -> tuple[list[bytes], Sequence[int]]:
    r"""Return records and their bounds, as `join_traces` does. An array's brackets become blank records.

    >>> join_objects([b"[", b" {", b'  "a": 1', b" },", b" {"], ended=False, limit=9, max_bytes=99)
    ([b'', b' {\n  "a": 1\n },'], [0, 1, 4])
    """
    records, bounds = [], [0]
    for end in islice(_record_ends(lines, ended, max_bytes), limit):
        record = b"\n".join(lines[bounds[-1] : end])
        records.append(b"" if PUNCTUATION.fullmatch(record) else record)
        bounds.append(end)
    return records, bounds


def skip_object(line: bytes, following: Iterator[bytes]) -> None:
    """If `line` opens an indented object, use up the rest of it from `following`."""
    if line.rstrip().endswith(b"{"):
        opening = line[: len(line) - len(line.lstrip())] + b"{"
        next(_record_ends(chain([opening], following), True, sys.maxsize))


def _record_ends(lines: Iterable[bytes], ended: bool, max_bytes: int) -> Iterator[int]:
    # `indent` is that of the line which opened the current object, if one is open.
    indent, size = None, 0
    for index, line in enumerate(lines):
        if indent is not None:
            first = line[: indent + 1].lstrip()[:1]
            size += len(line) + 1
            if first == b"}" and not line.rstrip().endswith(b"{"):
                indent = None
                yield index + 1
                continue
            if first not in (b"{", b"[") and size <= max_bytes:
                continue
            # The object was never closed, and must not swallow the records after it.
            yield index
        opening = len(line) <= _SHORT_BYTES and _OPENING.fullmatch(line)
        indent, size = len(opening[1]) if opening else None, len(line)
        if not opening:
            yield index + 1
    if indent is not None and ended:
        yield index + 1
