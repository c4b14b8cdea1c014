"""The user's options for reading files."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from stream_nb.inputs.messages import AttributeNames
from stream_nb.readers.event_fields import DEFAULT_FIELDS, EventFields

Format = Literal["jsonl", "csv", "tsv", "lines", "log", "eml", "mbox", "index", "whole"]
# "required": a message with no label is a bad row. "required_or_retracted": unless it takes a label back.
# "optional": it is passed on. "ignored": labels are not read at all.
LabelPolicy = Literal["required", "required_or_retracted", "optional", "ignored"]


class ReadOptions(NamedTuple):
    """None means: find out from the file. A column is a name, or a number counted from 1."""

    format: Format | None = None
    label: str | None = None
    text_columns: Sequence[str] | None = None
    label_column: str | None = None
    header: bool | None = None
    encoding: str | None = None
    skip_bad_rows: bool = False
    # The model's attributes. A row that has any of them becomes a mapping, and needs no text.
    attributes: AttributeNames = AttributeNames()
    # Whether to read a table's `timestamp` column. Only a model with a `half_life` needs it.
    timed: bool = False
    # Where the settings say that an event's parts are. `text_columns` and `label_column` outrank them.
    fields: EventFields = DEFAULT_FIELDS

    @property
    def array_is_record(self) -> bool:
        """Fluent Bit writes `[time, {...}]`, whose text is at a path such as "1.log"."""
        return any(path.partition(".")[0].isdecimal() for path in self.text_columns or self.fields.text)
