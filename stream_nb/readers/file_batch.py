"""Messages read from files, with a list for each field, so that the model takes them without copying."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from stream_nb.settings import Kind, Message

BATCH_MESSAGES = 2000
BATCH_BYTES = 2 << 20


@dataclass(slots=True)
class FileBatch:
    """Each list has one item per message. Mail is bytes, text is str, and with attributes it is a dict."""

    # What the first message's file looks like: the kind for a new model, unless the user names one.
    kind: Kind = "text"
    texts: list[Message] = field(default_factory=list)
    # As `fold_label` returns them.
    labels: list[str | None] = field(default_factory=list)
    # Strings. Where labels are ignored, a number stays a number, because a prediction repeats it.
    ids: list[Any] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    # Where each message starts in its file, counted from 1.
    lines: list[int] = field(default_factory=list)
    # The other fields of a JSON record, if it has any, or a row's attributes and timestamp.
    extras: list[dict[str, Any] | None] = field(default_factory=list)
    # Roughly how many bytes all of it holds.
    size: int = 0
    # As `read_carried` returns them, or None.
    carried: list[Any] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.texts)

    def place(self, index: int) -> str:
        """The file and line of a message, for an error."""
        return f"{self.files[index]}, line {self.lines[index]}"

    def split(self, most: int) -> Iterator[FileBatch]:
        """Yield it in parts of at most `most` messages."""
        lists = {name: value for name in self.__slots__ if isinstance(value := getattr(self, name), list)}
        for start in range(0, len(self), most):
            parts: dict[str, Any] = {name: value[start : start + most] for name, value in lists.items()}
            yield replace(self, **parts, size=self.size * len(parts["texts"]) // len(self))

    def extend(self, other: FileBatch) -> None:
        self.texts += other.texts
        self.labels += other.labels
        self.ids += other.ids
        self.files += other.files
        self.lines += other.lines
        self.extras += other.extras
        self.carried += other.carried
        self.size += other.size
