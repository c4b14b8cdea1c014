"""Leave out the rows that sum up a table, such as `Total,10`. Each would make a class or a message."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from stream_nb.readers.tables.columns import ColumnRoles
from stream_nb.readers.tables.layout import Layout
from stream_nb.readers.tables.parsing import NumberedRow

log = logging.getLogger(__name__)

_TOTAL = re.compile(
    r"(?:(?:\w+ )?(?:sub-?)?(?:totals?|totale|totaal|totalt|sum|summe|suma|gesamt\w*|итого|всего)"
    r"(?: (?:rows|records|messages|count|g[eé]n[eé]ral))?|[合总][計计]|합계|count|average|rows|records)"
    r"[ :]*[\d.,]*|\(?\d[\d.,]* (?:rows?|records?)(?: selected| affected)?\)?\.?",
    re.IGNORECASE,
)
# Nothing, an amount with at most its unit, or a formula.
_FIGURE = re.compile(r"[\W\d]*+|\W*+\d[\W\d]*+\w*+|=[A-Z]+\(.*\)")
_SEPARATORS = re.compile(r"[\s.,]")
_NUMBER = re.compile(r"\d[\d.,]*")
_LONGEST_CELL = 40
_MOST_FOOTERS = 10
_MOST_LABELS = 20_000


def without_totals(
    rows: Iterable[NumberedRow], name: str, layout: Layout, columns: ColumnRoles
) -> Iterator[NumberedRow]:
    """A row whose label is one of the table's own is always kept, also where labels are not read."""
    if layout.width < 2:
        yield from rows
        return
    table = _Table(layout, columns)
    column, labels = table.label_column, table.labels
    # These look like totals, and so does the class "Total" on receipts. They are totals if the table ends.
    held: list[NumberedRow] = []
    for index, row in enumerate(rows):
        line, cells = row
        label = cells[column] if column is not None and column < len(cells) else None
        if label not in labels:
            if cells == layout.header:
                _report(name, held)
                held.clear()
            elif line > layout.start:
                above = index - len(held)
                named = table.names_a_total(cells)
                if named and table.sums_up(cells, above):
                    _report(name, [row])
                    table.last_total = index
                    continue
                suspect = named or table.is_total_in_any_language(cells, above)
                repeated = label and any(table.label_of(other) == label for _, other in held)
                if suspect and not repeated and len(held) < _MOST_FOOTERS:
                    held.append(row)
                    continue
                table.add_label(cells)
        if held:
            for _, other in held:
                table.add_label(other)
            yield from held
            held.clear()
        yield row
    _report(name, held)


def _report(name: str, totals: list[NumberedRow]) -> None:
    for line, _ in totals:
        log.warning("%s, line %d: skipped as a total under the table", name, line)


class _Table:
    """What the sample and the rows so far show about a table, to compare a row with."""

    def __init__(self, layout: Layout, columns: ColumnRoles) -> None:
        self._texts, self._id, self._start = columns.texts, columns.id, layout.start
        self.label_column = columns.label_candidates[0] if len(columns.label_candidates) == 1 else None
        sampled = Counter(map(self.label_of, layout.rows))
        self.labels = {label for label, count in sampled.items() if count > 1 and label.strip()}
        self.last_total = -1
        self._labels_are_words = bool(self.labels) and not any(map(_is_figure, self.labels))
        values = [value for column in self._texts for value in layout.values(column)]
        self._texts_are_words = 2 * sum(map(_is_figure, values)) < len(values)

    def label_of(self, cells: list[str]) -> str:
        column = self.label_column
        return cells[column] if column is not None and column < len(cells) else ""

    def add_label(self, cells: list[str]) -> None:
        if 0 < len(label := self.label_of(cells)) <= _LONGEST_CELL and len(self.labels) < _MOST_LABELS:
            self.labels.add(label)

    def names_a_total(self, cells: list[str]) -> bool:
        """Whether the row has a word for a total, and beside that only figures."""
        if max(map(len, cells)) > _LONGEST_CELL:
            return False
        words = [cell.strip() for cell in cells if not _is_figure(cell) or _TOTAL.fullmatch(cell.strip())]
        if self.label_column is None and any(text in words for text in self._texts_of(cells)):
            # With no label to go by, "Sum 41" beside an id is a message.
            return len(words) == 1 and words[0].casefold().rstrip(":") in ("total", "totals", "grand total")
        return len(words) == 1 and bool(_TOTAL.fullmatch(words[0]))

    def sums_up(self, cells: list[str], rows_above: int) -> bool:
        """Whether the row has no text, counts the rows above, or is a class's subtotal like `ham Total`."""
        numbers = _NUMBER.findall(";".join(cell for column, cell in enumerate(cells) if column != self._id))
        return (
            (self._texts_are_words and not any(self._texts_of(cells)))
            or any(self._counts_rows(number, rows_above) for number in numbers)
            or self.label_of(cells).rpartition(" ")[0] in self.labels
        )

    def is_total_in_any_language(self, cells: list[str], rows_above: int) -> bool:
        """Whether the number of rows stands where a word belongs, or a new label has no text."""
        label = self.label_of(cells).strip()
        if not (self.labels and label) or max(map(len, cells)) > _LONGEST_CELL:
            return False
        texts = self._texts_of(cells)
        no_words = len(texts) == len(self._texts) and all(
            not text or self._counts_rows(text, rows_above) for text in texts
        )
        return (self._texts_are_words and no_words) or (
            self._labels_are_words and self._counts_rows(label, rows_above)
        )

    def _texts_of(self, cells: list[str]) -> list[str]:
        return [cells[column].strip() for column in self._texts if column < len(cells)]

    def _counts_rows(self, cell: str, rows_above: int) -> bool:
        # The rows above may include a header and titles.
        counts = (*range(rows_above - self._start, rows_above + 1), rows_above - self.last_total - 1)
        return _SEPARATORS.sub("", cell) in map(str, counts)


def _is_figure(cell: str) -> bool:
    return len(cell) <= _LONGEST_CELL and bool(_FIGURE.fullmatch(cell.strip()))
