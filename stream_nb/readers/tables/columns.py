"""Which of a table's columns hold the text, the label and the id."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from stream_nb.errors import InputError
from stream_nb.readers.field_names import (
    AMBIGUOUS_NAMES,
    ID_NAMES,
    LABEL_NAMES,
    SUBJECT_NAMES,
    TEXT_NAMES,
    find_name,
    fold_name,
)
from stream_nb.readers.options import ReadOptions
from stream_nb.readers.tables.layout import ENOUGH_ROWS, Layout, repeats

_MAX_LABEL_LENGTH = 60


class ColumnRoles(NamedTuple):
    """Columns are counted from 0."""

    texts: list[int]
    # More than one means that the user must choose.
    label_candidates: list[int]
    id: int | None
    # Those of the model's attributes that the table has.
    attributes: dict[str, int]


def find_columns(layout: Layout, options: ReadOptions) -> ColumnRoles:
    """Go by the options, then the header, then the values. Raises `InputError` for a column not there."""
    header = layout.header or []
    attributes = {
        name: at for name in options.attributes.all if (at := find_name(header, [name])) is not None
    }
    # An attribute called "type" must not be taken for the label.
    names = ["" if column in attributes.values() else name for column, name in enumerate(header)]
    # The settings describe events. A table uses their names if it has them, and need not.
    fields = options.fields
    identifier = find_name(names, [fields.id, *ID_NAMES])
    texts = [_given_column(layout, name) for name in options.text_columns or ()]
    texts = texts or [at for path in fields.text if (at := find_name(names, [path])) is not None]
    label = find_name(names, [fields.label, *LABEL_NAMES])
    if options.label_column:
        label = _given_column(layout, options.label_column)
    if not options.text_columns and label in texts:
        texts.remove(label)
    # The settings may join a subject to a body, which this table calls something else.
    only_subject = not options.text_columns and len(texts) < len(fields.text)
    only_subject = only_subject and all(fold_name(names[at]) in SUBJECT_NAMES for at in texts)
    if only_subject or not texts:
        texts += _named_text_column(layout, names, label)
    if not (texts or attributes):
        texts = [_wordiest_column(layout, taken=(label, identifier))]
    if label is not None and (options.label_column or not _is_unlikely_label(layout, names, label)):
        return ColumnRoles(texts, [label], identifier, attributes)
    candidates = _label_candidates(layout, taken=(*texts, identifier, *attributes.values()))
    return ColumnRoles(texts, candidates, identifier, attributes)


def _given_column(layout: Layout, name: str) -> int:
    """The column that the user named, or numbered from 1."""
    header = layout.header or []
    if (found := find_name(header, [name])) is not None:
        return found
    if name.isdecimal() and 1 <= int(name) <= layout.width:
        return int(name) - 1
    known = f"{', '.join(filter(None, header))}, or " if header else ""
    raise InputError(f"there is no column {name!r}: the columns are {known}1 to {layout.width}")


def _named_text_column(layout: Layout, names: list[str], label: int | None) -> list[int]:
    """The column whose name says that it is the text, as a list of one or none."""
    column = find_name(names, TEXT_NAMES)
    if column is None or column == label:
        return []
    # With no space in any value, a column called "email" or "line" holds addresses or numbers.
    if fold_name(names[column]) in AMBIGUOUS_NAMES and not any(" " in v for v in layout.values(column)):
        return []
    return [column]


def _wordiest_column(layout: Layout, taken: Collection[int | None]) -> int:
    free = [column for column in range(layout.width) if column not in taken]
    return max(free, key=lambda column: _wordiness(layout.values(column)), default=0)


def _wordiness(values: Sequence[str]) -> int:
    return sum(sum(map(str.isalpha, value[:1000])) + value.count(" ") for value in set(values))


def _is_unlikely_label(layout: Layout, names: list[str], column: int) -> bool:
    """A column called "type" or "tag" that holds a single value is probably not the label."""
    return fold_name(names[column]) in AMBIGUOUS_NAMES and len(set(layout.values(column))) == 1


def _label_candidates(layout: Layout, taken: Collection[int | None]) -> list[int]:
    """The free columns whose values are short and repeat, or are short and too few to tell."""
    values = {column: layout.values(column) for column in range(layout.width) if column not in taken}
    short = [c for c in values if any(values[c]) and max(map(len, values[c])) <= _MAX_LABEL_LENGTH]
    repeating = [column for column in short if repeats(values[column])]
    return repeating or [column for column in short if len(values[column]) < ENOUGH_ROWS]
