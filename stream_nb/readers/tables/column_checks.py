"""Check a table's columns before any row is read: refuse a doubtful choice, and warn of each guess."""

import logging

from stream_nb.errors import InputError
from stream_nb.readers.field_names import (
    AMBIGUOUS_NAMES,
    LABEL_NAMES,
    SUBJECT_NAMES,
    TEXT_NAMES,
    find_name,
    fold_name,
)
from stream_nb.readers.open_file import OpenFile
from stream_nb.readers.tables.columns import ColumnRoles
from stream_nb.readers.tables.layout import Layout

log = logging.getLogger(__name__)


def check_columns(file: OpenFile, layout: Layout, columns: ColumnRoles) -> int | None:
    """Return the label's column, or None if labels do not come from the table."""
    if absent := [name for name in file.options.attributes.all if name not in columns.attributes]:
        has = f"its columns are {', '.join(layout.header[:20])}" if layout.header else "it has no header"
        raise InputError(f"{file.name} has no column for the attribute {absent[0]!r}: {has}")
    label = _label_column(file, layout, columns)
    _announce_guesses(file, layout, columns, label)
    subject = find_name(layout.header or [], SUBJECT_NAMES)
    used = (None, label, *columns.texts, *columns.attributes.values())
    if subject is not None and subject not in used and not file.options.text_columns:
        log.warning(
            "%s: %s is not read. Repeat --text-column to join it", file.name, _describe(layout, subject)
        )
    return label


def _label_column(file: OpenFile, layout: Layout, columns: ColumnRoles) -> int | None:
    if file.reads_labels and len(columns.label_candidates) == 1:
        (label,) = columns.label_candidates
        if file.label is None or file.options.label_column or _name(layout, label) in LABEL_NAMES:
            if label in columns.texts:
                raise InputError(
                    f"{file.name}: {_describe(layout, label)} cannot be both the text and the label"
                )
            return label
    if not file.needs_labels:
        return None
    if columns.label_candidates:
        doubtful = " or ".join(_describe(layout, column) for column in columns.label_candidates)
        raise InputError(f"{file.name}: the labels could be {doubtful}: choose with --label-column")
    raise InputError(
        f"{file.name}: no column holds a few repeating values, as labels do: "
        "give --label-column, or --label for the whole file"
    )


def _announce_guesses(file: OpenFile, layout: Layout, columns: ColumnRoles, label: int | None) -> None:
    options, guesses = file.options, []
    set_names = {*map(fold_name, (*options.fields.text, options.fields.label))}

    def is_guess(column: int, known: tuple[str, ...]) -> bool:
        return _name(layout, column) not in set_names and not _is_obvious(layout, column, known)

    if layout.header and not layout.named and options.header is None:
        guesses.append(f"line {layout.start} as the header")
    if not columns.texts:
        if layout.width > len(columns.attributes) + (label is not None) + (columns.id is not None):
            guesses.append("no column as the text")
    elif layout.width > 1 and not options.text_columns and is_guess(columns.texts[0], TEXT_NAMES):
        guesses.append(f"{_describe(layout, columns.texts[0])} as the text")
    if label is not None and not options.label_column and is_guess(label, LABEL_NAMES):
        guesses.append(f"{_describe(layout, label)} as the label")
    if guesses:
        log.warning("%s: taking %s", file.name, ", ".join(guesses))


def _is_obvious(layout: Layout, column: int, known: tuple[str, ...]) -> bool:
    """Whether a column has the first of the `known` names, or is alone in having an unambiguous one."""
    name = _name(layout, column)
    matches = [other for other in map(fold_name, layout.header or []) if other in known]
    return name == known[0] or (matches == [name] and name not in AMBIGUOUS_NAMES)


def _name(layout: Layout, column: int) -> str:
    return fold_name(_header_cell(layout, column))


def _header_cell(layout: Layout, column: int) -> str:
    return layout.header[column] if layout.header and column < len(layout.header) else ""


def _describe(layout: Layout, column: int) -> str:
    name = _header_cell(layout, column)
    return f"column {column + 1}" + (f" ({name})" if name else "")
