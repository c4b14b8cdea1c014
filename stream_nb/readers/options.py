"""What a user can say about files, where looking at them is not enough."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from stream_nb.inputs.messages import AttributeNames

Format = Literal["jsonl", "csv", "tsv", "lines", "log", "eml", "mbox", "index", "whole"]
# Whether a message with no label is a bad row, is passed on, or labels are not read at all.
Labels = Literal["required", "required_or_retracted", "optional", "ignored"]


class ReadOptions(NamedTuple):
    """None means: find out from the file. A column is a name, or a number counted from 1."""

    format: Format | None = None
    label: str | None = None
    text_columns: Sequence[str] | None = None
    label_column: str | None = None
    header: bool | None = None
    encoding: str | None = None
    skip_bad_rows: bool = False
    # The model's. A row that has any becomes a mapping, and needs no text.
    attributes: AttributeNames = AttributeNames()
    # Whether a table's `timestamp` column is wanted. Only a model that ages need understand its form.
    timed: bool = False
