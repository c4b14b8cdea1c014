"""Labels as they come from files and topics."""

import unicodedata
from functools import lru_cache

from stream_nb.errors import InputError

MAX_LABEL_CHARACTERS = 200


@lru_cache(maxsize=4096, typed=True)
def fold_label(value: str | int | float | bool) -> str:
    """Return the one spelling under which a label is learned.

    >>> fold_label(" Not  SPAM "), fold_label(1.0), fold_label(True)
    ('not spam', '1', 'true')
    """
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    label = " ".join(unicodedata.normalize("NFKC", text[: 10 * MAX_LABEL_CHARACTERS]).lower().split())
    if not label:
        raise InputError("the label is empty")
    if len(label) > MAX_LABEL_CHARACTERS:
        raise InputError(
            f"the label is longer than {MAX_LABEL_CHARACTERS} characters: is it the message's text?"
        )
    return label
