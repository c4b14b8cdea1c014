"""Labels as they come from files and topics."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from stream_nb.errors import InputError
from stream_nb.settings import Label

MAX_LABEL_CHARACTERS = 200


@lru_cache(maxsize=4096, typed=True)
def fold_label(value: Label) -> str:
    """Return the one spelling under which a label is learned.

    >>> fold_label(" Not  SPAM "), fold_label(1.0), fold_label("1.0"), fold_label(True)
    ('not spam', '1', '1', 'true')
    """
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    label = " ".join(unicodedata.normalize("NFKC", text[: 10 * MAX_LABEL_CHARACTERS]).lower().split())
    # A data frame writes whole numbers like this once their column has a gap.
    if label.endswith(".0") and label[:-2].removeprefix("-").isdigit():
        label = label[:-2]
    if not label:
        raise InputError("the label is empty")
    if len(label) > MAX_LABEL_CHARACTERS:
        raise InputError(
            f"the label is longer than {MAX_LABEL_CHARACTERS} characters: is it the message's text?"
        )
    return label


def spellings(classes: Sequence[Label]) -> dict[Label | None, Label]:
    """A model trained in Python may call a class "Spam" or 1, where files and events say "spam" and "1".

    >>> spellings(["Spam", "Ham", "ham"])
    {'spam': 'Spam'}
    """
    found: dict[Label | None, Label] = {}
    known = set(classes)
    for label in classes:
        with suppress(InputError):
            if (folded := fold_label(label)) not in known:
                found[folded] = label
    return found
