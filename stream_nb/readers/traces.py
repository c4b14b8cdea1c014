"""Join the lines of a log into events: a stack trace belongs to the line before it."""

import re
import sys
from collections.abc import Iterator, Sequence
from itertools import islice

# A longer trace goes on as a second event, so that an endless one cannot fill the memory.
MAX_EVENT_BYTES = 1 << 20

# Lines that continue whatever came before them. The last form is `java.io.IOException: closed`.
_CONTINUATION = (
    rb"[ \t]|\r?(?:\n|\Z)|Traceback \(most recent call last\)|Caused by: |\.\.\. \d+ (?:more|common frames)"
    rb"|During handling of the above exception|The above exception was the direct cause|at [\w$./<>]++\("
    rb"|goroutine \d++ \[|\[signal SIG|stack backtrace:|Stack trace:|#\d++ (?:/|\{main\})"
    rb"|[A-Za-z]\w*+\.(?:[\w$]++\.)*+[A-Z][\w$]*+(?:(?<=Error)|(?<=Exception)|(?<=Throwable))(?::|\r?(?:\n|\Z))"
)
_CONTINUES = re.compile(_CONTINUATION)
_ANY_CONTINUES = re.compile(rb"\n(?:%b)" % _CONTINUATION)
# Python names the exception last, unindented, and its class may be called anything.
_PYTHON_FRAME = re.compile(rb'  File "|    (?!at |\.\.\. \d)|  \[Previous line repeated')
_PYTHON_ENDING = re.compile(
    rb"(?:Exception|\w++(?<=Error)|[A-Z][a-z]++[A-Z]\w*+|[A-Za-z_]\w*+(?:\.[\w<>]++)++)(?:: |\s*$)"
)
# Go alternates unindented calls with their indented places.
_GO_FRAME = re.compile(rb"goroutine \d++ \[|\t\S+\.(?:go|s):\d")
_GO_CALL = re.compile(rb"created by |[A-Za-z][\w./*()\[\]%-]*\([^()]*+\)\r?$")


def join_traces(
    lines: list[bytes], *, ended: bool, limit: int = sys.maxsize
) -> tuple[list[bytes], Sequence[int]]:
    r"""Return up to `limit` events, and their bounds: event `i` is `lines[bounds[i]:bounds[i + 1]]`.

    `lines` have no line ends. Unless the log has `ended`, its last event may still grow and is left out:
    pass `lines[bounds[-1]:]` again with the lines that follow. An event may be blank.

    >>> join_traces([b"ERROR", b"  at pay()", b"", b"INFO"], ended=False)
    ([b'ERROR\n  at pay()'], [0, 3])
    """
    # Every trace has a line that this finds. Most logs have none, and one search spares a call per line.
    if not _ANY_CONTINUES.search(b"\n".join([b"", *lines[: limit + 1]])):
        events = lines[:limit] if ended else lines[:-1][:limit]
        return events, range(len(events) + 1)
    events, bounds = [], [0]
    for end in islice(_event_ends(lines, ended), limit):
        events.append(b"\n".join(lines[bounds[-1] : end]).strip(b"\n"))
        bounds.append(end)
    return events, bounds


def _event_ends(lines: list[bytes], ended: bool) -> Iterator[int]:
    """Yield the index that follows each event's last line."""
    # `trace_line` is the line before, if that matched `_CONTINUES`, as every frame of a trace does.
    size, trace_line = 0, b""
    for index, line in enumerate(lines):
        continues = _CONTINUES.match(line)
        joins = continues or (trace_line and _follows_frame(trace_line, line))
        if index and (size > MAX_EVENT_BYTES or not joins):
            yield index
            size = 0
        size += len(line) + 1
        trace_line = line if continues else b""
    if ended:
        yield len(lines)


def _follows_frame(previous_line: bytes, line: bytes) -> bool:
    """Whether `line` is an unindented part of a Go or Python trace, which only the line before it shows.

    >>> _follows_frame(b"    charge(card)", b"KeyError: 'cvc'")
    True
    >>> _follows_frame(b"    charge(card)", b"INFO retrying")
    False
    """
    if _GO_FRAME.match(previous_line):
        return bool(_GO_CALL.match(line))
    return bool(_PYTHON_FRAME.match(previous_line) and _PYTHON_ENDING.match(line))
