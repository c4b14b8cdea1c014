"""Where one log event ends: a stack trace belongs to the line before it."""

import re

# `java.io.IOException`, `ValueError`, `KeyboardInterrupt`; then the end of the line, or its message.
_EXCEPTION = rb"(?:[\w$]++\.)*+[A-Z][\w$]*+(?:(?<=Error)|(?<=Exception)|(?<=Throwable))(?::|\s*$)"
_ALWAYS = re.compile(
    rb"[ \t]|\r?$|Traceback \(most recent call last\)|Caused by: |\.\.\. \d+ (?:more|common frames)"
    rb"|During handling of the above exception|The above exception was the direct cause"
    rb"|at [\w$./<>]++\(|(?=[\w$]++\.)" + _EXCEPTION
)
# Python names the exception last, unindented, and its class may be called anything.
_PYTHON_FRAME = re.compile(rb'  File "|    (?!at |\.\.\. \d)|  \[Previous line repeated')
_PYTHON_ENDING = re.compile(
    _EXCEPTION + rb"|(?:[A-Za-z_][\w<>]*+\.)*+(?:[A-Z][a-z]++[A-Z]\w*+|(?<=\.)\w++)(?:: |\s*$)"
)


def continues(previous_line: bytes, line: bytes) -> bool:
    """Whether `line` belongs to the same event as the line before it. Neither has its line end.

    Indented and empty lines do, and so do the unindented parts of Python and Java stack traces.

    >>> continues(b"ERROR payment failed", b"java.io.IOException: closed")
    True
    >>> continues(b"    charge(card)", b"KeyError: 'cvc'")
    True
    >>> continues(b"KeyError: 'cvc'", b"INFO retrying")
    False
    """
    if _ALWAYS.match(line):
        return True
    return bool(_PYTHON_FRAME.match(previous_line) and _PYTHON_ENDING.match(line))
