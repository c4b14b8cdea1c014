"""Which of a table's columns hold the text, the label and the id."""

from collections.abc import Sequence
from typing import NamedTuple

from stream_nb.errors import InputError
from stream_nb.readers.layout import ENOUGH_ROWS, Layout, repeats
from stream_nb.readers.names import ID_NAMES, LABEL_NAMES, TEXT_NAMES, VAGUE_NAMES, find_name, fold_name
from stream_nb.readers.options import ReadOptions

_MAX_LABEL_LENGTH = 60


class Columns(NamedTuple):
    """Columns are counted from 0."""

    texts: list[int]
    # More than one means that the label's column is in doubt.
    labels: list[int]
    id: int | None
    # Those of the model's attributes that the table has.
    attributes: dict[str, int]


def find_columns(layout: Layout, options: ReadOptions) -> Columns:
    """Raises `InputError` for a column that is named and not there."""
    names, width = layout.header or [], layout.width
    values = [[row[column].strip() for row in layout.rows if column < len(row)] for column in range(width)]

    def chosen(column: str) -> int:
        if (found := find_name(names, [column])) is not None:
            return found
        if column.isdecimal() and 1 <= int(column) <= width:
            return int(column) - 1
        known = f"{', '.join(filter(None, names))}, or " if names else ""
        raise InputError(f"there is no column {column!r}: the columns are {known}1 to {width}")

    def vague(column: int) -> bool:
        return fold_name(names[column]) in VAGUE_NAMES

    attributes = {name: at for name in options.attributes.all if (at := find_name(names, [name])) is not None}
    # An attribute called "type" is not taken for the label.
    unclaimed = ["" if column in attributes.values() else name for column, name in enumerate(names)]
    identifier = find_name(unclaimed, ID_NAMES)
    texts = [chosen(column) for column in options.text_columns or ()]
    label = chosen(options.label_column) if options.label_column else find_name(unclaimed, LABEL_NAMES)
    if not texts:
        text = find_name(unclaimed, TEXT_NAMES)
        # A column called "email" or "line" that holds no sentence has addresses or numbers.
        misnamed = text is not None and vague(text) and not any(" " in value for value in values[text])
        if text not in (None, label) and not misnamed:
            texts = [text]
        elif not attributes:
            free = [column for column in range(width) if column not in (label, identifier)] or [0]
            texts = [max(free, key=lambda column: _wordiness(values[column]))]
    others = [column for column in range(width) if column not in (*texts, identifier, *attributes.values())]
    # A column called "type" that holds one value is no likelier than any other.
    if label is None or (not options.label_column and vague(label) and len(set(values[label])) == 1):
        return Columns(texts, _label_candidates(values, others), identifier, attributes)
    return Columns(texts, [label], identifier, attributes)


def _wordiness(values: Sequence[str]) -> int:
    return sum(sum(map(str.isalpha, value[:1000])) + value.count(" ") for value in set(values))


def _label_candidates(values: list[list[str]], columns: list[int]) -> list[int]:
    short = [c for c in columns if any(values[c]) and max(map(len, values[c])) <= _MAX_LABEL_LENGTH]
    repeating = [column for column in short if repeats(values[column])]
    return repeating or [column for column in short if len(values[column]) < ENOUGH_ROWS]
