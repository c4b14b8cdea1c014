"""Where a table starts, how wide it is, and whether its first row holds names."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from stream_nb.readers.field_names import AMBIGUOUS_NAMES, ID_NAMES, LABEL_NAMES, TEXT_NAMES, fold_name
from stream_nb.readers.options import ReadOptions
from stream_nb.readers.tables.parsing import NumberedRow

# Fewer rows say nothing about whether a column's values repeat.
ENOUGH_ROWS = 20
_MAX_TITLE_ROWS = 10
_ROWS_TO_SHOW_LABELS = 6
_WORD = re.compile(r"[^\W\d][\w.-]{0,30}|")
_FEW_WORDS = re.compile(r"[^\W\d][\w.:-]{0,30}(?: [\w.-]{1,20}){0,2}|")
_LABEL = re.compile(rf"-?\d{{1,3}}|{_FEW_WORDS.pattern}")


class Layout(NamedTuple):
    # The line of the header, or else of the first row. What stands above it is a title.
    start: int
    header: list[str] | None
    # Whether the header has names that are known or that the user gave.
    named: bool
    width: int
    # The sampled rows below the header.
    rows: list[list[str]]

    def values(self, column: int) -> list[str]:
        """A column's cells in the sampled rows, without the spaces around them."""
        return [row[column].strip() for row in self.rows if column < len(row)]


def find_layout(sample: Sequence[NumberedRow], options: ReadOptions, *, needs_labels: bool) -> Layout:
    """`sample` is the table's first rows."""
    named_at = None if options.header is False else _named_header(sample, options)
    may_be_prose = named_at is None and not (needs_labels or options.text_columns or options.label_column)
    width = 1 if may_be_prose and _is_prose(sample) else _usual_width(sample)
    first = _first_row(sample, width) if named_at is None else named_at
    start, top = sample[first]
    rows = [cells for _, cells in sample[first + 1 :]]
    has_header = named_at is not None or options.header
    if has_header is None:
        has_header = _numbers_the_columns(top) or _looks_like_header(top, rows, width)
    if not has_header:
        return Layout(start, None, False, width, [top, *rows])
    width = max(_filled_width(top), 1 if named_at is not None else width)
    return Layout(start, top, named_at is not None, width, rows)


def repeats(values: Sequence[str]) -> bool:
    """Whether a column has few distinct values, as labels do."""
    return len({value.strip().casefold() for value in values}) <= max(2, len(values) // 2)


def are_plainly_labels(values: Sequence[str]) -> bool:
    """Whether at least two names or small numbers each come again and again, and little else does."""
    counts = Counter(value.casefold() for value in values if value and _LABEL.fullmatch(value))
    common = [count for count in counts.values() if count > 1]
    return len(values) >= _ROWS_TO_SHOW_LABELS and len(common) > 1 and sum(common) >= 0.8 * len(values)


def _named_header(sample: Sequence[NumberedRow], options: ReadOptions) -> int | None:
    """The index of the first row that reads as a header because it holds known column names."""
    given = [name for name in (*(options.text_columns or ()), options.label_column) if name]
    given += [*options.attributes.all, *options.fields.text, options.fields.label]
    # "spam" names a column in one file and is a label in the next, so it proves nothing.
    known = {*TEXT_NAMES, *LABEL_NAMES, *ID_NAMES} - {"spam"}
    known |= {fold_name(name) for name in given if not name.isdecimal()}
    folded = [[fold_name(cell) for cell in cells] for _, cells in sample[:_MAX_TITLE_ROWS]]
    # If some row says `text,label`, an ambiguous name above it is a title: `Description,My export`.
    if any({"text", "label"} <= {*names} for names in folded):
        known -= {*AMBIGUOUS_NAMES}
    widest_above = min(_usual_width(sample), 2) - 1
    for index, names in enumerate(folded):
        hits, filled = len(known.intersection(names)), sum(map(bool, names))
        below = [row for _, row in sample[index + 1 :] if row != sample[index][1]]
        # In the row `ham,message` the second cell is a known name, but the first comes again below.
        again = (
            name == fold_name(cell) not in ("", "spam")
            for row in below
            for name, cell in zip(names, row, strict=False)
        )
        if hits > 1 or (hits and filled > widest_above and not any(again)):
            return index
        widest_above = max(widest_above, filled)
    # One column of texts, whose commas make the rows look wider than their header.
    return 0 if [name in TEXT_NAMES for name in folded[0]] == [True] else None


def _is_prose(sample: Sequence[NumberedRow]) -> bool:
    """Whether the separators are only punctuation: a space follows each, and no column repeats."""
    cut = [cells for _, cells in sample if len(cells) > 1]
    spaced = sum(cells[1].startswith(" ") for cells in cut) >= 0.8 * len(cut)
    return spaced and not any(len(cut) > 2 and repeats([cells[end] for cells in cut]) for end in (0, -1))


def _filled_width(cells: Sequence[str]) -> int:
    return max((column + 1 for column, cell in enumerate(cells) if cell.strip()), default=0)


def _usual_width(sample: Sequence[NumberedRow]) -> int:
    """Titles make a few rows narrower, and separators in unquoted text can make most of them wider."""
    widths = sorted(_filled_width(cells) for _, cells in sample)
    wide = [width for width in widths if width > 1]
    return wide[len(wide) // 10] if 2 * len(wide) > len(widths) else 1


def _first_row(sample: Sequence[NumberedRow], width: int) -> int:
    filled = (sum(bool(cell.strip()) for cell in cells) for _, cells in sample[:_MAX_TITLE_ROWS])
    return next((index for index, count in enumerate(filled) if count >= min(width, 2)), 0)


def _numbers_the_columns(top: list[str]) -> bool:
    """pandas names columns `0,1`, after an empty name for its row numbers."""
    names = top if top[0] else top[1:]
    return len(names) > 1 and names == [str(number) for number in range(len(names))]


def _looks_like_header(top: list[str], rows: list[list[str]], width: int) -> bool:
    """Whether the top cells look like names, none comes again below, and some column repeats."""
    name = _FEW_WORDS if len(rows) >= ENOUGH_ROWS else _WORD
    if width < 2 or len(rows) < 2 or not all(name.fullmatch(cell.strip()) for cell in top):
        return False
    columns = [[fold_name(row[c]) for row in rows if c < len(row)] for c in range(min(width, len(top)))]
    unique = [fold_name(cell) not in column for cell, column in zip(top, columns, strict=False)]
    return all(unique) and any(map(repeats, columns))
