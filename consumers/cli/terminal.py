"""Print users' text so that it cannot control the terminal."""

import re
from decimal import ROUND_DOWN, Decimal

from stream_nb.inputs.messages import written_out
from stream_nb.settings import Message

_PREVIEW_CHARACTERS = 300
_SUBJECT = re.compile(rb"^subject:(.*(?:\n[ \t].*)*)", re.IGNORECASE | re.MULTILINE)


def harmless(text: str) -> str:
    r"""Spell out line ends, escape sequences, direction overrides and all else that does not print.

    >>> print(harmless("caf\xe9 \x1b[2J\n"))
    café \x1b[2J\n
    """
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def fitted(text: str, width: int) -> str:
    """Pad or cut to `width` columns of the terminal, where some characters take two."""
    from rich.cells import cell_len, set_cell_size

    return set_cell_size(text, width) if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"


def preview(message: Message) -> str:
    r"""One harmless line to recognise a message by: a mail's subject, or the start of any other.

    >>> preview(b"To: a@example.com\nSubject: =?utf-8?q?caf=C3=A9?=\n\nHello")
    'café'
    >>> preview(b"Subject: =?windows-874?q?=A1?= and half a character: =?utf-7?q?+2AA-?=")
    'ก and half a character: ?'
    """
    message = written_out(message)
    if isinstance(message, bytes):
        message = _subject(message) or message[: 4 * _PREVIEW_CHARACTERS].decode(errors="replace")
    return harmless(" ".join(message[:_PREVIEW_CHARACTERS].split()))


def _subject(mail: bytes) -> str | None:
    from stream_nb.tokenisers.mail.encodings import header_to_utf8

    found = _SUBJECT.search(mail.partition(b"\n\n")[0])
    return found and header_to_utf8(found[1][:1000], b"").decode(errors="replace")


def decimals(probability: float) -> str:
    """Rounded down, so that it never seems to reach a threshold that it missed.

    >>> decimals(0.5), decimals(0.9499999), decimals(0.99968), decimals(0.999999999), decimals(1.0)
    ('0.50000', '0.94999', '0.99968', '0.99999', '1.00000')
    """
    return str(Decimal(str(probability)).quantize(Decimal("0.00001"), ROUND_DOWN))
