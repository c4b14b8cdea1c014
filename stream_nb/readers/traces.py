"""Where one log event ends: a stack trace belongs to the line before it."""

import re

# Lines that continue whatever came before them. The last form is `java.io.IOException: closed`.
MAY_CONTINUE = (
    r"[ \t]|\r?(?:\n|\Z)|Traceback \(most recent call last\)|Caused by: |\.\.\. \d+ (?:more|common frames)"
    r"|During handling of the above exception|The above exception was the direct cause|at [\w$./<>]++\("
    r"|goroutine \d++ \[|\[signal SIG|stack backtrace:|Stack trace:|#\d++ (?:/|\{main\})"
    r"|[A-Za-z]\w*+\.(?:[\w$]++\.)*+[A-Z][\w$]*+(?:(?<=Error)|(?<=Exception)|(?<=Throwable))(?::|\r?(?:\n|\Z))"
)
_CONTINUES = re.compile(MAY_CONTINUE.encode())
# Python names the exception last, unindented, and its class may be called anything.
_PYTHON_FRAME = re.compile(rb'  File "|    (?!at |\.\.\. \d)|  \[Previous line repeated')
_PYTHON_ENDING = re.compile(
    rb"(?:Exception|\w++(?<=Error)|[A-Z][a-z]++[A-Z]\w*+|[A-Za-z_]\w*+(?:\.[\w<>]++)++)(?:: |\s*$)"
)
# Go alternates unindented calls with their indented places.
_GO_FRAME = re.compile(rb"goroutine \d++ \[|\t\S+\.(?:go|s):\d")
_GO_CALL = re.compile(rb"created by |[A-Za-z][\w./*()\[\]%-]*\([^()]*+\)\r?$")


def continues(previous_line: bytes, line: bytes) -> bool:
    """Whether `line` belongs to the same event as the line before it. Neither has its line end.

    Indented and empty lines do, and so do the unindented parts of stack traces.

    >>> continues(b"ERROR payment failed", b"java.io.IOException: closed")
    True
    >>> continues(b"    charge(card)", b"KeyError: 'cvc'")
    True
    >>> continues(b"KeyError: 'cvc'", b"INFO retrying")
    False
    """
    if _CONTINUES.match(line):
        return True
    if _GO_FRAME.match(previous_line):
        return bool(_GO_CALL.match(line))
    return bool(_PYTHON_FRAME.match(previous_line) and _PYTHON_ENDING.match(line))
