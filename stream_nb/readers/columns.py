"""Where a table starts, and which of its columns hold the text, the label and the id."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from stream_nb.errors import InputError
from stream_nb.readers.names import ID_NAMES, LABEL_NAMES, TEXT_NAMES, find_name, fold_name
from stream_nb.readers.options import ReadOptions
from stream_nb.readers.records import Record

_MAX_TITLE_ROWS = 10
_MAX_LABEL_LENGTH = 60
# Fewer rows say nothing about whether a column's values repeat.
_ENOUGH_ROWS = 20
_WORD = re.compile(r"[^\W\d][\w.-]{0,30}|")
_FEW_WORDS = re.compile(r"[^\W\d][\w.:-]{0,30}(?: [\w.-]{1,20}){0,2}|")


class Columns(NamedTuple):
    """Columns are counted from 0."""

    # The line of the header, or else of the first row. What stands above it is a title.
    start: int
    header: list[str] | None
    # Whether the header has names that are known or that the user gave.
    named: bool
    width: int
    texts: list[int]
    # More than one means that the label's column is in doubt.
    labels: list[int]
    id: int | None
    # Those of the model's attributes that the table has.
    attributes: dict[str, int]


def find_columns(records: Sequence[Record], options: ReadOptions) -> Columns:
    """Judge from a table's first records. Raises `InputError` for a column that is named and not there."""
    named_at = None if options.header is False else _named_header(records, options)
    width = _usual_width(records)
    first = _first_row(records, width) if named_at is None else named_at
    start, top = records[first]
    rows = [cells for _, cells in records[first + 1 :]]
    has_header = named_at is not None or options.header
    if has_header is None:
        has_header = _unlike_the_rest(top, rows, width)
    if has_header:
        width = max(_filled_width(top), 1 if named_at is not None else width)
    else:
        rows.insert(0, top)
    names = top if has_header else []
    values = [[row[column].strip() for row in rows if column < len(row)] for column in range(width)]

    def chosen(column: str) -> int:
        if (found := find_name(names, [column])) is not None:
            return found
        if column.isdecimal() and 1 <= int(column) <= width:
            return int(column) - 1
        known = f"{', '.join(filter(None, names))}, or " if names else ""
        raise InputError(f"there is no column {column!r}: the columns are {known}1 to {width}")

    attributes = {name: at for name in options.attributes.all if (at := find_name(names, [name])) is not None}
    # An attribute called "type" is not taken for the label.
    unclaimed = ["" if column in attributes.values() else name for column, name in enumerate(names)]
    identifier = find_name(unclaimed, ID_NAMES)
    texts = [chosen(column) for column in options.text_columns or ()]
    label = chosen(options.label_column) if options.label_column else find_name(unclaimed, LABEL_NAMES)
    if not texts:
        text = find_name(unclaimed, TEXT_NAMES)
        if text is not None and text != label:
            texts = [text]
        elif not attributes:
            free = [column for column in range(width) if column not in (label, identifier)] or [0]
            texts = [max(free, key=lambda column: _wordiness(values[column]))]
    others = [column for column in range(width) if column not in (*texts, identifier, *attributes.values())]
    labels = [label] if label is not None else _label_candidates(values, others)
    header = top if has_header else None
    return Columns(start, header, named_at is not None, width, texts, labels, identifier, attributes)


def repeats(values: Sequence[str]) -> bool:
    return len({value.strip().casefold() for value in values}) <= max(2, len(values) // 2)


def _named_header(records: Sequence[Record], options: ReadOptions) -> int | None:
    given = [name for name in (*(options.text_columns or ()), options.label_column) if name]
    given += options.attributes.all
    # "spam" names a column in one file and is a label in the next, so it proves nothing.
    known = {*TEXT_NAMES, *LABEL_NAMES, *ID_NAMES} - {"spam"}
    known |= {fold_name(name) for name in given if not name.isdecimal()}
    widest_above = min(_usual_width(records), 2) - 1
    for index, (_, cells) in enumerate(records[:_MAX_TITLE_ROWS]):
        names = [fold_name(cell) for cell in cells]
        hits, filled = len(known.intersection(names)), sum(map(bool, names))
        below = [row for _, row in records[index + 1 :] if row != cells]
        # In the row `ham,message` the second cell is a known name, but the first comes again below.
        again = any(
            name == fold_name(cell) not in ("", "spam")
            for row in below
            for name, cell in zip(names, row, strict=False)
        )
        if hits > 1 or (hits and filled > widest_above and not again):
            return index
        widest_above = max(widest_above, filled)
    # One column of texts, whose commas make the rows look wider than their header.
    return 0 if [fold_name(cell) in TEXT_NAMES for cell in records[0][1]] == [True] else None


def _filled_width(cells: Sequence[str]) -> int:
    return max((column + 1 for column, cell in enumerate(cells) if cell.strip()), default=0)


def _usual_width(records: Sequence[Record]) -> int:
    """Titles make a few rows narrower, and separators in unquoted text can make most of them wider."""
    widths = sorted(_filled_width(cells) for _, cells in records)
    wide = [width for width in widths if width > 1]
    return wide[len(wide) // 10] if 2 * len(wide) > len(widths) else 1


def _first_row(records: Sequence[Record], width: int) -> int:
    filled = (sum(bool(cell.strip()) for cell in cells) for _, cells in records[:_MAX_TITLE_ROWS])
    return next((index for index, count in enumerate(filled) if count >= min(width, 2)), 0)


def _unlike_the_rest(top: list[str], rows: list[list[str]], width: int) -> bool:
    """Whether all cells read like names, and one of them is a stranger in a column of repeating values."""
    name = _FEW_WORDS if len(rows) >= _ENOUGH_ROWS else _WORD
    if width < 2 or len(rows) < 2 or not all(name.fullmatch(cell.strip()) for cell in top):
        return False
    columns = [[fold_name(row[c]) for row in rows if c < len(row)] for c in range(min(width, len(top)))]
    strangers = [fold_name(cell) not in column for cell, column in zip(top, columns, strict=False)]
    return all(strangers) and any(map(repeats, columns))


def _wordiness(values: Sequence[str]) -> int:
    return sum(sum(map(str.isalpha, value[:1000])) + value.count(" ") for value in set(values))


def _label_candidates(values: list[list[str]], columns: list[int]) -> list[int]:
    short = [c for c in columns if any(values[c]) and max(map(len, values[c])) <= _MAX_LABEL_LENGTH]
    repeating = [column for column in short if repeats(values[column])]
    return repeating or [column for column in short if len(values[column]) < _ENOUGH_ROWS]
