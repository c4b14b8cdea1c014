"""CSV and TSV, with or without a header."""

import logging
from collections.abc import Iterator

from stream_nb.errors import InputError
from stream_nb.readers.batching import ParsedMessage, batch_messages
from stream_nb.readers.event_fields import read_carried
from stream_nb.readers.field_names import LABEL_NAMES, find_name
from stream_nb.readers.file_batch import FileBatch
from stream_nb.readers.open_file import OpenFile
from stream_nb.readers.tables.column_checks import check_columns
from stream_nb.readers.tables.columns import ColumnRoles, find_columns
from stream_nb.readers.tables.layout import Layout, are_plainly_labels, find_layout, repeats
from stream_nb.readers.tables.parsing import (
    Dialect,
    EndlessRowsError,
    find_dialect,
    parse_rows,
    sample_rows,
)
from stream_nb.readers.tables.totals import without_totals

log = logging.getLogger(__name__)

# The comma loses a tie, because it is the likeliest to occur in every text by chance.
_SEPARATORS = "\t;|,"
# Excel stops at 16,384.
_MAX_COLUMNS = 20_000


def looks_like_table(file: OpenFile, *, named_tsv: bool = False) -> bool:
    """For a file whose name does not tell. Prose has commas too, so they alone prove nothing."""
    dialect = find_dialect(file.sample, _SEPARATORS)
    layout, columns = _inspect(file, dialect)
    if layout.width < 2:
        return False
    # The sentence `Thanks, message` has a known name in it, and is no header.
    names = layout.header or []
    if layout.named and (
        file.needs_labels or find_name(names, LABEL_NAMES) is not None or names[1][:1] != " "
    ):
        return True
    candidates = [values for values in map(layout.values, columns.label_candidates) if repeats(values)]
    if file.needs_labels or (dialect.separator == "\t" and len(layout.rows) > 2):
        return bool(candidates)
    # What `train` would read as a table is one in every command, if it plainly has labels.
    if named_tsv:
        fits = sum(len(row) >= layout.width for row in layout.rows) >= 0.8 * len(layout.rows)
    else:
        fits = not _may_be_plain_lines(layout, columns)
    return fits and any(map(are_plainly_labels, candidates))


def _may_be_plain_lines(layout: Layout, columns: ColumnRoles) -> bool:
    """A word also recurs in `Hi, how are you` and in `10:02|INFO|started`."""
    width, rows = layout.width, layout.rows
    uneven = any(len(row) < width or (len(row) > width and width - 1 not in columns.texts) for row in rows)
    if uneven or layout.header:
        return uneven
    return width > 2 or 2 * sum(row[1].startswith(" ") for row in rows) > len(rows)


def read_csv(file: OpenFile) -> Iterator[FileBatch]:
    return batch_messages(file, "text", _messages(file, find_dialect(file.sample, _SEPARATORS)))


def read_tsv(file: OpenFile) -> Iterator[FileBatch]:
    # A file with no tabs has one column, unless it is a CSV file named .tsv.
    dialect = find_dialect(file.sample, "\t")
    if 2 * sum("\t" in line for line in file.sample) < len(file.sample):
        other = find_dialect(file.sample, _SEPARATORS)
        if other.separator != "\t" and (file.needs_labels or looks_like_table(file, named_tsv=True)):
            dialect = other
    return batch_messages(file, "text", _messages(file, dialect))


def _inspect(file: OpenFile, dialect: Dialect) -> tuple[Layout, ColumnRoles]:
    sample = sample_rows(file.sample, dialect) or [(1, [""])]
    layout = find_layout(sample, file.options, needs_labels=file.needs_labels)
    try:
        if layout.width > _MAX_COLUMNS:
            raise InputError(f"it has over {_MAX_COLUMNS:,} columns. If it is no table, give --format")
        return layout, find_columns(layout, file.options)
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from None


def _messages(file: OpenFile, dialect: Dialect) -> Iterator[ParsedMessage]:
    if not "".join(file.sample).strip():
        return
    layout, columns = _inspect(file, dialect)
    convert = _RowConverter(file, dialect.separator, layout, columns).convert
    rows = without_totals(parse_rows(file.lines(), dialect, file.reject), file.name, layout, columns)
    try:
        for line, cells in rows:
            if line < layout.start:
                log.warning("%s, line %d: skipped as a title above the table", file.name, line)
            elif cells != layout.header:
                try:
                    yield convert(line, cells)
                except InputError as error:
                    file.reject(line, error)
    except EndlessRowsError as error:
        raise InputError(f"{file.name}, {error}") from None


class _RowConverter:
    """Turns the rows of one table into messages."""

    def __init__(self, file: OpenFile, separator: str, layout: Layout, columns: ColumnRoles) -> None:
        self._file, self._separator, self._width = file, separator, layout.width
        self._texts, self._id, self._attributes = columns.texts, columns.id, columns.attributes
        self._label = label = check_columns(file, layout, columns)
        self._sampled_labels = {row[label] for row in layout.rows if label is not None and label < len(row)}
        header, fields = layout.header or [], file.options.fields
        self._time = find_name(header, [fields.timestamp, "timestamp"]) if file.options.timed else None
        self._carried = {path: at for path in fields.carry if (at := find_name(header, [path])) is not None}
        self._fewest_cells = max(*columns.texts, *columns.attributes.values(), label or 0) + 1

    def convert(self, line: int, cells: list[str]) -> ParsedMessage:
        """Raises `InputError` for a bad row."""
        if not self._fewest_cells <= len(cells) <= self._width:
            self._fit_to_width(cells)
        texts = self._texts
        text = cells[texts[0]] if len(texts) == 1 else "\n".join([cells[column] for column in texts])
        if "\n" in text and self._has_swallowed_rows(cells):
            log.warning("%s, line %d: the quoted text holds lines that read like rows", self._file.name, line)
        label = None if self._label is None else cells[self._label].strip()
        identifier = cells[self._id] if self._id is not None and self._id < len(cells) else None
        message = ParsedMessage(line, text, label, identifier or None)
        if identifier:
            message.size = len(text) + len(identifier)
        if self._attributes or self._time is not None:
            self._add_attributes_and_time(message, cells)
        if self._carried:
            found = {path: cells[at] for path, at in self._carried.items() if at < len(cells)}
            message.carried = read_carried(self._file.options.fields.carry, found.get)
            message.size = sum(map(len, cells))
        return message

    def _fit_to_width(self, cells: list[str]) -> None:
        """Refuse a row of the wrong width, unless separators in an unquoted last text explain it."""
        width = self._width
        if len(cells) < self._fewest_cells:
            raise InputError(f"the row has {len(cells)} of the table's {width} columns")
        if not "".join(cells[width:]).strip():
            return
        if width - 1 not in self._texts:
            raise InputError(f"the row has {len(cells)} columns and the table {width}")
        while not cells[-1]:
            cells.pop()
        cells[width - 1] = self._separator.join(cells[width - 1 :])

    def _has_swallowed_rows(self, cells: list[str]) -> bool:
        """A stray quote in one row and another in a later row make one cell of all the rows between."""
        label, known = self._label, self._sampled_labels
        if label is None:
            return False
        labelled = 0
        for line in filter(None, self._separator.join(cells).split("\n")):
            parts = line.split(self._separator)
            if len(parts) < len(cells):
                return False
            labelled += parts[label] in known or parts[label - len(cells)] in known
        return labelled > 1

    def _add_attributes_and_time(self, message: ParsedMessage, cells: list[str]) -> None:
        message.size = sum(map(len, cells))
        if self._attributes:
            named = {name: cells[column] for name, column in self._attributes.items()}
            message.extras = message.attributes = self._file.options.attributes.values(named.get)
        if self._time is not None and self._time < len(cells) and (time := cells[self._time].strip()):
            message.extras = (message.extras or {}) | {self._file.options.fields.timestamp: time}
