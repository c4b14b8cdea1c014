"""Leave out the rows that sum up a table, such as `Total,10`. Each would make a class or a message."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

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
    column = columns.label_candidates[0] if len(columns.label_candidates) == 1 else None
    odd = _OddRows(layout, columns.texts, column)
    labels = odd.usual_labels
    # In any language, these are totals if no ordinary row follows.
    held: list[NumberedRow] = []
    for index, row in enumerate(rows):
        line, cells = row
        label = cells[column] if column is not None and column < len(cells) else None
        if label not in labels and line > layout.start and cells != layout.header:
            if odd.is_total(cells):
                _report(name, line)
                continue
            if odd.is_figures(cells, index - len(held)) and len(held) < _MOST_FOOTERS:
                held.append(row)
                continue
            if label and len(labels) < _MOST_LABELS and len(label) <= _LONGEST_CELL:
                labels.add(label)
        if held:
            yield from held
            held.clear()
        yield row
    for line, _ in held:
        _report(name, line)


def _report(name: str, line: int) -> None:
    log.warning("%s, line %d: skipped as a total under the table", name, line)


class _OddRows:
    """Compares a row with the table's first ones."""

    def __init__(self, layout: Layout, texts: Sequence[int], label: int | None) -> None:
        self._label, self._texts, self._start = label, texts, layout.start
        labels = [] if label is None else [row[label] for row in layout.rows if label < len(row)]
        self.usual_labels = {value for value, count in Counter(labels).items() if count > 1 and value.strip()}
        self._labels_are_words = bool(self.usual_labels) and not any(map(_is_figure, self.usual_labels))
        values = [value for column in texts for value in layout.values(column)]
        self._texts_are_words = 2 * sum(map(_is_figure, values)) < len(values)

    def is_total(self, cells: list[str]) -> bool:
        """Whether it has a word for a total, and beside that only figures."""
        if max(map(len, cells)) > _LONGEST_CELL:
            return False
        words = [cell.strip() for cell in cells if not _is_figure(cell) or _TOTAL.fullmatch(cell.strip())]
        if self._label is None and any(
            cells[column].strip() in words for column in self._texts if column < len(cells)
        ):
            # With no label to go by, "Sum 41" beside an id is a message.
            return len(words) == 1 and words[0].casefold().rstrip(":") in ("total", "totals", "grand total")
        return len(words) == 1 and bool(_TOTAL.fullmatch(words[0]))

    def is_figures(self, cells: list[str], rows_above: int) -> bool:
        """Whether its label is a figure among words, or its text is nothing or the number of rows."""
        if not self.usual_labels or self._label is None or max([self._label, *self._texts]) >= len(cells):
            return False
        if not (label := cells[self._label].strip()) or max(map(len, cells)) > _LONGEST_CELL:
            return False
        texts = [cells[column] for column in self._texts]
        # The rows above may include a header and titles.
        counts = {"", *map(str, range(rows_above - self._start, rows_above + 1))}
        no_words = self._texts_are_words and all(_SEPARATORS.sub("", text) in counts for text in texts)
        return no_words or (self._labels_are_words and _is_figure(label))


def _is_figure(cell: str) -> bool:
    return len(cell) <= _LONGEST_CELL and bool(_FIGURE.fullmatch(cell.strip()))
