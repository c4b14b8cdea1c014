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
# These often name something else: an "email" column may hold addresses.
AMBIGUOUS_NAMES = ("description", "log", "line", "email", "mail", "tag", "type")
SUBJECT_NAMES = ("subject", "title")


def fold_name(name: str) -> str:
    """Make `Is Spam` and `is_spam` compare equal."""
    return "_".join(name.casefold().split())


def find_name(names: Sequence[str], wanted: Iterable[str]) -> int | None:
    """Return the index in `names` of the first of `wanted` that is there, ignoring case and spaces."""
    folded = [fold_name(name) for name in names]
    return next((folded.index(name) for name in map(fold_name, wanted) if name in folded), None)
