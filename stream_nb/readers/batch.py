"""Messages as the readers hand them over: in columns, so that a batch goes to the model as it is."""

from dataclasses import dataclass, field
from typing import Any

from stream_nb.settings import Kind, Message

BATCH_MESSAGES = 2000
BATCH_BYTES = 2 << 20


@dataclass(slots=True)
class Batch:
    """The lists are of one length. Mail is bytes, text is str, a row with attributes a mapping."""

    # What the first message's file looks like: the kind for a new model, unless the user names one.
    kind: Kind = "text"
    texts: list[Message] = field(default_factory=list)
    # Folded.
    labels: list[str | None] = field(default_factory=list)
    ids: list[str | None] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    # Where each message starts in its file, counted from 1.
    lines: list[int] = field(default_factory=list)
    # The other fields of a JSON record, if it has any, or a row's attributes and timestamp.
    extras: list[dict[str, Any] | None] = field(default_factory=list)
    # Roughly how many bytes all of it holds.
    size: int = 0

    def __len__(self) -> int:
        return len(self.texts)

    def place(self, index: int) -> str:
        return f"{self.files[index]}, line {self.lines[index]}"

    def extend(self, other: "Batch") -> None:
        self.texts += other.texts
        self.labels += other.labels
        self.ids += other.ids
        self.files += other.files
        self.lines += other.lines
        self.extras += other.extras
        self.size += other.size
