"""An evaluation's figures as plain text, the same on a terminal and in a pipe."""

from collections.abc import Sequence

from rich.cells import cell_len

from consumers.cli.terminal import harmless
from stream_nb.evaluation import Summary
from stream_nb.evaluation.wording import MAX_MATRIX_CLASSES, TOP_CONFUSIONS, headlines, percent

Rows = Sequence[Sequence[object]]

_MAX_HEADING_CHARACTERS = 70


def as_text(summary: Summary, method: str) -> str:
    figures = "\n".join(f"{name:<17} {value:>8}  {remark}" for name, value, remark in headlines(summary))
    classes: Rows = [
        ("class", "messages", "precision", "recall", "1 - AUC"),
        *(
            (
                row.label,
                f"{row.messages:,}",
                percent(row.precision),
                percent(row.recall),
                percent(row.one_minus_auc, 3),
            )
            for row in summary.classes
        ),
    ]
    reliability: Rows = [
        ("probability given", "right", "messages"),
        *(
            (percent(row.probability), percent(row.accuracy), f"{row.messages:,}")
            for row in summary.reliability
        ),
    ]
    return "\n\n".join([method, figures, *map(_aligned, (classes, _confusion(summary), reliability))])


def _confusion(summary: Summary) -> Rows:
    if len(summary.classes) > MAX_MATRIX_CLASSES:
        cells = summary.commonest_confusions(TOP_CONFUSIONS)
        return [
            ("commonest confusions", "predicted", "messages"),
            *((cell.label, cell.predicted, f"{cell.messages:,}") for cell in cells),
        ]
    names = headings = [str(row.label) for row in summary.classes]
    if len("  ".join(names)) > _MAX_HEADING_CHARACTERS:
        headings = [str(number) for number in range(1, len(names) + 1)]
        names = [f"{number:>2} {name}" for number, name in zip(headings, names, strict=True)]
    rows = zip(names, summary.matrix(), strict=True)
    return [("true \\ predicted", *headings), *((name, *map("{:,}".format, counts)) for name, counts in rows)]


def _aligned(rows: Rows) -> str:
    cells = [[harmless(str(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        numbers = (gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True))
        lines.append("  ".join([row[0] + gaps[0], *numbers]))
    return "\n".join(lines)
