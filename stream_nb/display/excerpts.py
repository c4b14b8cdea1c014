"""A message for people to read, as the model reads it."""

import re

from stream_nb.inputs.messages import written_out
from stream_nb.settings import Message, Settings
from stream_nb.tokenisers.kinds import TokenScheme, tokeniser_for
from stream_nb.tokenisers.text import FIELD

# A mail's routing headers alone would fill an excerpt.
TELLING_FIELDS = ("", "from", "subject")
_BLANK_LINES = re.compile(r"\n\s*\n")


def fields_of(message: Message, settings: Settings, characters: int) -> list[tuple[str, str]]:
    """Return names and texts, which may be cut somewhere past so many characters. The body has no name."""
    message = written_out(message)
    data = message.encode(errors="replace") if isinstance(message, str) else message
    if settings.kind != "mail":
        return [("", data[: 4 * characters + 1].decode(errors="replace"))]
    (rewritten,) = tokeniser_for(TokenScheme("mail")).rewrite([data])
    parts = [part.decode(errors="replace").partition(" ") for part in rewritten.split(FIELD)[1:]]
    return [(name, _BLANK_LINES.sub("\n\n", text.strip())) for name, _, text in parts]


def excerpt(message: Message, settings: Settings, characters: int) -> str:
    """The start of a message. Of a mail: its subject, its sender and its visible text."""
    parts = [
        (name, text) for name, text in fields_of(message, settings, characters) if name in TELLING_FIELDS
    ]
    text = "\n".join(f"{name}: {text}" if name else text for name, text in parts)
    return text if len(text) <= characters else f"{text[:characters]}…"
