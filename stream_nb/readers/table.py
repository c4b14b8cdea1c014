"""CSV and TSV, with or without a header."""

import logging
from collections.abc import Iterator

from stream_nb.errors import InputError
from stream_nb.readers.batch import Batch
from stream_nb.readers.columns import Columns, find_columns, repeats
from stream_nb.readers.names import LABEL_NAMES, TEXT_NAMES, find_name
from stream_nb.readers.records import Dialect, find_dialect, read_records, sample_records
from stream_nb.readers.rows import Row, gather
from stream_nb.readers.source import Source

log = logging.getLogger(__name__)

# The comma is last because it is the likeliest to stand in every text by chance.
_SEPARATORS = "\t;|,"


def looks_like_table(source: Source) -> bool:
    """For a file whose name does not tell. Prose has commas too, so they alone prove nothing."""
    dialect = find_dialect(source.sample, _SEPARATORS)
    records = sample_records(source.sample, dialect)
    if not records:
        return False
    columns = _columns(source, dialect)
    if columns.width < 2:
        return False
    if columns.named:
        return True
    rows = [cells for line, cells in records[columns.header is not None :] if line >= columns.start]
    labelled = any(repeats([row[c] for row in rows if c < len(row)]) for c in columns.labels)
    return labelled and (source.needs_labels or (dialect.separator == "\t" and len(rows) > 2))


def read_csv(source: Source) -> Iterator[Batch]:
    return gather(source, "text", _rows(source, find_dialect(source.sample, _SEPARATORS)))


def read_tsv(source: Source) -> Iterator[Batch]:
    # With no tab there is one column, unless labels must be in there too: then the name misleads.
    misnamed = source.needs_labels and not any("\t" in line for line in source.sample)
    return gather(
        source, "text", _rows(source, find_dialect(source.sample, _SEPARATORS if misnamed else "\t"))
    )


def _columns(source: Source, dialect: Dialect) -> Columns:
    records = sample_records(source.sample, dialect) or [(1, [""])]
    try:
        return find_columns(records, source.options)
    except InputError as error:
        raise InputError(f"{source.name}: {error}") from None


def _rows(source: Source, dialect: Dialect) -> Iterator[Row]:
    if not "".join(source.sample).strip():
        return
    columns = _columns(source, dialect)
    _require_attributes(source, columns)
    label = _label_column(source, columns)
    _announce_guesses(source, columns, label)
    width, texts = columns.width, columns.texts
    time = find_name(columns.header or [], ["timestamp"]) if source.options.timed else None
    needed = max(*texts, *columns.attributes.values(), label or 0) + 1
    for line, cells in read_records(source.lines(), dialect, source.reject):
        if line < columns.start:
            log.warning("%s, line %d: skipped as a title above the table", source.name, line)
            continue
        if cells == columns.header:
            continue
        if len(cells) < needed:
            source.reject(line, f"the row has {len(cells)} of the table's {width} columns")
            continue
        if len(cells) > width and "".join(cells[width:]).strip():
            if width - 1 not in texts:
                source.reject(line, f"the row has {len(cells)} columns and the table {width}")
                continue
            # A separator in a text that was not quoted has spilled the rest of it into stray columns.
            while not cells[-1]:
                cells.pop()
            cells[width - 1] = dialect.separator.join(cells[width - 1 :])
        identifier = cells[columns.id] if columns.id is not None and columns.id < len(cells) else None
        text = "\n".join([cells[column] for column in texts])
        row = Row(line, text, None if label is None else cells[label].strip(), identifier or None)
        if columns.attributes:
            try:
                row.extras = row.attributes = source.options.attributes.values(
                    {name: cells[column] for name, column in columns.attributes.items()}.get
                )
            except InputError as error:
                source.reject(line, error)
                continue
        if time is not None and time < len(cells) and cells[time].strip():
            row.extras = (row.extras or {}) | {"timestamp": cells[time].strip()}
        yield row


def _require_attributes(source: Source, columns: Columns) -> None:
    if absent := [name for name in source.options.attributes.all if name not in columns.attributes]:
        has = f"its columns are {', '.join(columns.header[:20])}" if columns.header else "it has no header"
        raise InputError(f"{source.name} has no column for the attribute {absent[0]!r}: {has}")


def _label_column(source: Source, columns: Columns) -> int | None:
    if source.reads_labels and len(columns.labels) == 1 and (source.label is None or _given(source, columns)):
        if columns.labels[0] in columns.texts:
            raise InputError(
                f"{source.name}: {_title(columns, columns.labels[0])} cannot be both the text and the label"
            )
        return columns.labels[0]
    if not source.needs_labels:
        return None
    if columns.labels:
        doubtful = " or ".join(_title(columns, column) for column in columns.labels)
        raise InputError(f"{source.name}: the labels could be {doubtful}: choose with --label-column")
    raise InputError(
        f"{source.name}: no column holds a few repeating values, as labels do: "
        "give --label-column, or --label for the whole file"
    )


def _given(source: Source, columns: Columns) -> bool:
    return bool(source.options.label_column) or find_name(columns.header or [], LABEL_NAMES) is not None


def _announce_guesses(source: Source, columns: Columns, label: int | None) -> None:
    guesses = []
    if columns.header and not columns.named and source.options.header is None:
        guesses.append(f"line {columns.start} as the header")
    text_is_known = source.options.text_columns or find_name(columns.header or [], TEXT_NAMES) is not None
    if not columns.texts:
        if columns.width > len(columns.attributes) + (label is not None) + (columns.id is not None):
            guesses.append("no column as the text")
    elif columns.width > 1 and not text_is_known:
        guesses.append(f"{_title(columns, columns.texts[0])} as the text")
    if label is not None and not _given(source, columns):
        guesses.append(f"{_title(columns, label)} as the label")
    if guesses:
        log.warning("%s: taking %s", source.name, ", ".join(guesses))


def _title(columns: Columns, column: int) -> str:
    name = columns.header[column] if columns.header and column < len(columns.header) else ""
    return f"column {column + 1}" + (f" ({name})" if name else "")
