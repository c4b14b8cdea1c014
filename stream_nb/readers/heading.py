"""Settle a table's columns before any row is read: refuse what is in doubt, and announce each guess."""

import logging

from stream_nb.errors import InputError
from stream_nb.readers.columns import Columns, find_columns
from stream_nb.readers.layout import Layout, find_layout
from stream_nb.readers.names import LABEL_NAMES, SUBJECT_NAMES, TEXT_NAMES, VAGUE_NAMES, find_name, fold_name
from stream_nb.readers.records import Dialect, sample_records
from stream_nb.readers.source import Source

log = logging.getLogger(__name__)


def survey(source: Source, dialect: Dialect) -> tuple[Layout, Columns]:
    records = sample_records(source.sample, dialect) or [(1, [""])]
    layout = find_layout(records, source.options, needs_labels=source.needs_labels)
    try:
        return layout, find_columns(layout, source.options)
    except InputError as error:
        raise InputError(f"{source.name}: {error}") from None


def settle(source: Source, layout: Layout, columns: Columns) -> int | None:
    """Return the label's column, if one is read."""
    if absent := [name for name in source.options.attributes.all if name not in columns.attributes]:
        has = f"its columns are {', '.join(layout.header[:20])}" if layout.header else "it has no header"
        raise InputError(f"{source.name} has no column for the attribute {absent[0]!r}: {has}")
    label = _label_column(source, layout, columns)
    _announce_guesses(source, layout, columns, label)
    subject = find_name(layout.header or [], SUBJECT_NAMES)
    used = (None, label, *columns.texts, *columns.attributes.values())
    if subject is not None and subject not in used and not source.options.text_columns:
        log.warning(
            "%s: %s is not read. Repeat --text-column to join it", source.name, _title(layout, subject)
        )
    return label


def _label_column(source: Source, layout: Layout, columns: Columns) -> int | None:
    if source.reads_labels and len(columns.labels) == 1:
        (label,) = columns.labels
        if source.label is None or source.options.label_column or _name(layout, label) in LABEL_NAMES:
            if label in columns.texts:
                raise InputError(
                    f"{source.name}: {_title(layout, label)} cannot be both the text and the label"
                )
            return label
    if not source.needs_labels:
        return None
    if columns.labels:
        doubtful = " or ".join(_title(layout, column) for column in columns.labels)
        raise InputError(f"{source.name}: the labels could be {doubtful}: choose with --label-column")
    raise InputError(
        f"{source.name}: no column holds a few repeating values, as labels do: "
        "give --label-column, or --label for the whole file"
    )


def _announce_guesses(source: Source, layout: Layout, columns: Columns, label: int | None) -> None:
    options, guesses = source.options, []
    if layout.header and not layout.named and options.header is None:
        guesses.append(f"line {layout.start} as the header")
    if not columns.texts:
        if layout.width > len(columns.attributes) + (label is not None) + (columns.id is not None):
            guesses.append("no column as the text")
    elif layout.width > 1 and not (options.text_columns or _evident(layout, columns.texts[0], TEXT_NAMES)):
        guesses.append(f"{_title(layout, columns.texts[0])} as the text")
    if label is not None and not (options.label_column or _evident(layout, label, LABEL_NAMES)):
        guesses.append(f"{_title(layout, label)} as the label")
    if guesses:
        log.warning("%s: taking %s", source.name, ", ".join(guesses))


def _evident(layout: Layout, column: int, known: tuple[str, ...]) -> bool:
    """Whether a column has the role's own name, or a clear one that no other column rivals."""
    name = _name(layout, column)
    rivals = [other for other in map(fold_name, layout.header or []) if other in known]
    return name == known[0] or (rivals == [name] and name not in VAGUE_NAMES)


def _name(layout: Layout, column: int) -> str:
    return fold_name(_spelling(layout, column))


def _spelling(layout: Layout, column: int) -> str:
    return layout.header[column] if layout.header and column < len(layout.header) else ""


def _title(layout: Layout, column: int) -> str:
    name = _spelling(layout, column)
    return f"column {column + 1}" + (f" ({name})" if name else "")
