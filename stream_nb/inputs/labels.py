"""Labels as they come from files and topics."""

import unicodedata
from collections.abc import Sequence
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
    # Padding counts too, past a point, because the cache keeps the value.
    if len(label) > MAX_LABEL_CHARACTERS or len(text) > 10 * MAX_LABEL_CHARACTERS:
        raise InputError(
            f"the label is longer than {MAX_LABEL_CHARACTERS} characters: is it the message's text?"
        )
    return label


def folded_or_same(label: Label) -> Label:
    """A label from Python may be empty or very long. It then has no other spelling."""
    try:
        return fold_label(label)
    except InputError:
        return label


def labels_by_folded_name(labels: Sequence[Label]) -> dict[Label | None, Label]:
    """A model trained in Python may call a class "Spam" or 1, where files and settings say "spam" and "1".

    Of several labels that fold alike, the one that is folded already wins, and otherwise the last.

    >>> labels_by_folded_name(["Spam", "ham", "Ham"])
    {'spam': 'Spam', 'ham': 'ham'}
    """
    known = set(labels)
    names = zip(map(folded_or_same, labels), labels, strict=True)
    return {name: name if name in known else label for name, label in names}
