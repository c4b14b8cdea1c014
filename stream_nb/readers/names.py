"""What people call the columns of a table and the fields of a JSON record. The likeliest come first."""

from collections.abc import Iterable, Sequence

TEXT_NAMES = (
    *("text", "message", "body", "content", "msg", "sms", "comment", "review", "tweet", "sentence"),
    *("description", "log", "line", "email", "mail"),
)
LABEL_NAMES = (
    "label",
    "labels",
    "class",
    "category",
    "target",
    "spam",
    "is_spam",
    "sentiment",
    "tag",
    "type",
)
ID_NAMES = ("id",)
# These name other things about as often.
VAGUE_NAMES = ("description", "log", "line", "email", "mail", "tag", "type")
SUBJECT_NAMES = ("subject", "title")


def fold_name(name: str) -> str:
    return "_".join(name.casefold().split())


def find_name(names: Sequence[str], wanted: Iterable[str]) -> int | None:
    """Return where the first of `wanted` stands among `names`, whatever their case and spaces."""
    folded = [fold_name(name) for name in names]
    return next((folded.index(name) for name in map(fold_name, wanted) if name in folded), None)
