"""Find a table's separator and quoting, and parse its lines into rows of cells."""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from stream_nb.readers.open_file import MAX_MESSAGE_BYTES

# The number of a row's first line, and its cells.
NumberedRow = tuple[int, list[str]]

_SAMPLE_ROWS = 500
_CUT_SHORT = "unexpected end of data"
# Excel's first line `sep=;`.
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*$', re.IGNORECASE)


class Dialect(NamedTuple):
    separator: str
    quoted: bool
    # Whether a space follows each separator, as in `spam, "Win"`.
    spaced: bool


def parse_rows(
    lines: Iterable[tuple[int, str]], dialect: Dialect, reject: Callable[[int, str], None] | None
) -> Iterator[NumberedRow]:
    """Yield all rows that are not blank. After broken quotes it goes on at the row's second line.

    With no `reject` the lines are a sample, which may end inside a quoted cell.
    """
    if csv.field_size_limit() < MAX_MESSAGE_BYTES:
        csv.field_size_limit(MAX_MESSAGE_BYTES)
    ahead: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []
    remaining = iter(lines)

    def feed() -> Iterator[str]:
        while line := (ahead.popleft() if ahead else next(remaining, None)):
            taken.append(line)
            yield line[1]

    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE
    while True:
        try:
            for cells in csv.reader(
                feed(),
                delimiter=dialect.separator,
                quoting=quoting,
                strict=True,
                skipinitialspace=dialect.spaced,
            ):
                number, first = taken[0]
                taken.clear()
                if "".join(cells).strip() and not (number == 1 and _SEPARATOR_LINE.match(first)):
                    yield number, cells
            return
        except csv.Error as error:
            if reject is None and _CUT_SHORT in str(error):
                return
            number, first = taken[0]
            ahead.extendleft(reversed(taken[1:]))
            taken.clear()
            if dialect.separator == "\t":
                yield number, first.removesuffix("\n").split("\t")
            elif reject:
                reject(number, f"the quotes do not pair up ({error})")


def sample_rows(lines: Sequence[str], dialect: Dialect) -> list[NumberedRow]:
    return list(islice(parse_rows(enumerate(lines, 1), dialect, None), _SAMPLE_ROWS))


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
