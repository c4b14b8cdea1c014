"""Find a table's separator and quoting, and parse its lines into rows of cells."""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Literal, NamedTuple

from stream_nb.errors import InputError

# The number of a row's first line, and its cells.
NumberedRow = tuple[int, list[str]]

# The parser takes four bytes for a character, and about 60 for each cell or line. Excel's cells hold 32,767.
MAX_ROW_CHARACTERS = 32_000_000
MAX_ROW_PARTS = 1_000_000
_TOO_LARGE = (
    f"the row has over {MAX_ROW_CHARACTERS:,} characters or {MAX_ROW_PARTS:,} separators and line ends"
)
_SAMPLE_ROWS = 500
_CUT_SHORT = "unexpected end of data"
# Excel's first line `sep=;`.
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*$', re.IGNORECASE)


class Dialect(NamedTuple):
    separator: str
    quoted: bool
    # Whether a space follows each separator, as in `spam, "Win"`.
    spaced: bool


class EndlessRowsError(InputError):
    """So many rows run on that skipping each in turn would take for ever."""


class _RowLines:
    """Feeds lines to the CSV parser, and keeps those of the row that it is reading."""

    def __init__(self, lines: Iterable[tuple[int, str]], separator: str) -> None:
        self.taken: list[str] = []
        # The number of the last line taken.
        self.number = 0
        self._remaining, self._separator = iter(lines), separator
        self._ahead: deque[str] = deque()
        self._given_back = 0

    def __iter__(self) -> Iterator[str]:
        taken, ahead, size, parts = self.taken, self._ahead, 0, 0
        again = ((self.number + 1, ahead.popleft()) for _ in range(len(ahead)))
        for number, line in chain(again, self._remaining):
            self.number = number
            size = size + len(line) if taken else len(line)
            taken.append(line)
            # A shorter row can pass neither limit.
            if size > MAX_ROW_PARTS:
                first_check = size - len(line) <= MAX_ROW_PARTS
                counted = taken if first_check else [line]
                parts = (0 if first_check else parts) + sum(
                    1 + each.count(self._separator) for each in counted
                )
                if size > MAX_ROW_CHARACTERS or parts > MAX_ROW_PARTS:
                    raise _RowTooLargeError(_TOO_LARGE)
            yield line

    def give_back(self) -> tuple[int, str]:
        """Return the row's first line with its number. Its other lines are read again."""
        first, *rest = self.taken
        self.taken.clear()
        self._ahead.extendleft(reversed(rest))
        self.number -= len(rest)
        self._given_back += len(rest)
        if self._given_back > 3 * MAX_ROW_PARTS + 10 * self.number:
            raise EndlessRowsError(
                f"line {self.number}: row after row has a quote that is never closed. Mend the quotes"
            )
        return self.number, first


class _RowTooLargeError(csv.Error):
    pass


def parse_rows(
    lines: Iterable[tuple[int, str]], dialect: Dialect, reject: Callable[[int, str], None] | None
) -> Iterator[NumberedRow]:
    """Yield all rows that are not blank. After broken quotes it goes on at the row's second line.

    With no `reject` the lines are a sample, which may end inside a quoted cell.
    """
    if csv.field_size_limit() < MAX_ROW_CHARACTERS:
        csv.field_size_limit(MAX_ROW_CHARACTERS)
    feed = _RowLines(lines, dialect.separator)
    taken = feed.taken
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE
    while True:
        try:
            for cells in csv.reader(
                feed,
                delimiter=dialect.separator,
                quoting=quoting,
                strict=True,
                skipinitialspace=dialect.spaced,
            ):
                number, first = feed.number + 1 - len(taken), taken[0]
                taken.clear()
                if "".join(cells).strip() and not (number == 1 and _SEPARATOR_LINE.match(first)):
                    yield number, cells
            return
        except csv.Error as error:
            if reject is None and _CUT_SHORT in str(error):
                return
            too_large, several_lines = isinstance(error, _RowTooLargeError), len(taken) > 1
            number, first = feed.give_back()
            if dialect.separator == "\t" and (several_lines or not too_large):
                yield number, first.removesuffix("\n").split("\t")
            elif reject and too_large:
                reject(number, f"a quote is never closed, or {error}" if several_lines else str(error))
            elif reject:
                reject(number, f"the quotes do not pair up ({error})")


def sample_rows(lines: Sequence[str], dialect: Dialect) -> list[NumberedRow]:
    rows: list[NumberedRow] = []
    with suppress(EndlessRowsError):
        rows.extend(islice(parse_rows(enumerate(lines, 1), dialect, None), _SAMPLE_ROWS))
    return rows


def find_dialect(lines: Sequence[str], separators: str) -> Dialect:
    """Choose the separator that splits the lines most evenly. The earlier in `separators` wins a tie."""
    if lines and (declared := _SEPARATOR_LINE.match(lines[0])):
        separators = declared[1]
    dialects = [_dialect(lines, separator) for separator in separators]
    return max(dialects, key=lambda dialect: _evenness(sample_rows(lines, dialect)))


def _dialect(lines: Sequence[str], separator: str) -> Dialect:
    spaced = sum(line.partition(separator)[2].startswith(" ") for line in lines) > len(lines) / 2
    spaced = spaced and any(f'{separator} "' in line for line in lines)
    return Dialect(separator, separator != "\t" or _quotes_pair_up(lines), spaced)


def _evenness(rows: list[NumberedRow]) -> tuple[float, int]:
    """The share of rows that have the commonest width, then a tie-break."""
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
    # A wrong separator also misses the quotes, and so makes a row of each line of a long text.
    return (max(widths.values()) / len(rows), -len(rows)) if widths else (0, 0)


def _quotes_pair_up(lines: Sequence[str]) -> bool:
    """Spreadsheets quote the cells of a TSV file. Most programs do not, and then a quote is just text."""
    reader = csv.reader(lines, delimiter="\t", strict=True)
    whole = 0
    try:
        for _ in reader:
            whole = reader.line_num
    except csv.Error as error:
        # The sample may end inside a quoted cell.
        return whole > 0 and _CUT_SHORT in str(error)
    return True
