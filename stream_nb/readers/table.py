"""CSV and TSV, with or without a header."""

import logging
from collections.abc import Iterator

from stream_nb.errors import InputError
from stream_nb.readers.batch import Batch
from stream_nb.readers.heading import settle, survey
from stream_nb.readers.layout import repeats
from stream_nb.readers.names import LABEL_NAMES, find_name
from stream_nb.readers.records import Dialect, find_dialect, read_records
from stream_nb.readers.rows import Row, gather
from stream_nb.readers.source import Source

log = logging.getLogger(__name__)

# The comma is last because it is the likeliest to stand in every text by chance.
_SEPARATORS = "\t;|,"


def looks_like_table(source: Source) -> bool:
    """For a file whose name does not tell. Prose has commas too, so they alone prove nothing."""
    dialect = find_dialect(source.sample, _SEPARATORS)
    layout, columns = survey(source, dialect)
    if layout.width < 2:
        return False
    # The sentence `Thanks, message` has a known name in it, and is no header.
    names = layout.header or []
    if layout.named and (
        source.needs_labels or find_name(names, LABEL_NAMES) is not None or names[1][:1] != " "
    ):
        return True
    rows = layout.rows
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


def _rows(source: Source, dialect: Dialect) -> Iterator[Row]:
    if not "".join(source.sample).strip():
        return
    layout, columns = survey(source, dialect)
    label = settle(source, layout, columns)
    width, texts = layout.width, columns.texts
    labels = {row[label] for row in layout.rows if label is not None and label < len(row)}
    time = find_name(layout.header or [], ["timestamp"]) if source.options.timed else None
    needed = max(*texts, *columns.attributes.values(), label or 0) + 1
    for line, cells in read_records(source.lines(), dialect, source.reject):
        if line < layout.start:
            log.warning("%s, line %d: skipped as a title above the table", source.name, line)
            continue
        if cells == layout.header:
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
        if label is not None and "\n" in text and _holds_rows(cells, dialect.separator, label, labels):
            log.warning("%s, line %d: the quoted text holds lines that read like rows", source.name, line)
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


def _holds_rows(cells: list[str], separator: str, label: int, labels: set[str]) -> bool:
    """A quote that opens a text and another that ends a later one make one row of all between them."""
    labelled = 0
    for line in filter(None, separator.join(cells).split("\n")):
        parts = line.split(separator)
        if len(parts) < len(cells):
            return False
        labelled += parts[label] in labels or parts[label - len(cells)] in labels
    return labelled > 1
