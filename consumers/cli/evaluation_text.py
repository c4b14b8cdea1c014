"""An evaluation's figures as plain text, the same on a terminal and in a pipe."""

from rich.cells import cell_len

from consumers.cli.terminal import harmless
from stream_nb.evaluation import Assessment, Summary, wording
from stream_nb.evaluation.advice import Advice
from stream_nb.evaluation.wording import MAX_MATRIX_CLASSES, TOP_CONFUSIONS, Rows, percent

_MAX_HEADING_CHARACTERS = 70


def as_text(result: Assessment) -> str:
    """Sentences are not wrapped, so that each can be searched for."""
    figures = (f"{name:<17} {value:>8}  {remark}" for name, value, remark in wording.headlines(result))
    false_alarms = wording.false_alarm_table(result)
    parts = [
        _lines(result.verdict, *(f"Warning: {warning.message}" for warning in result.warnings)),
        _lines(result.method, wording.about_model(result)),
        _lines(*figures),
        _aligned(wording.threshold_table(result)),
        _lines(*wording.DEFINITIONS),
        *([_aligned(false_alarms)] if false_alarms else []),
        *map(_aligned, (_classes(result), _confusion(result), _reliability(result))),
        # Last, where it is still on the screen.
        *(_advice(result.advice) if result.advice else []),
    ]
    return "\n\n".join(parts)


def _lines(*lines: str) -> str:
    return "\n".join(map(harmless, lines))


def _advice(advice: Advice) -> list[str]:
    title, remarks = f"{wording.advice_title(advice)}:", _lines(*wording.advice_remarks(advice))
    if not advice.setting:
        return [title, remarks]
    return [
        title,
        _aligned(wording.advice_table(advice)),
        remarks,
        _lines(wording.HOW_TO_SET, advice.setting),
    ]


def _classes(summary: Summary) -> Rows:
    return [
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


def _reliability(summary: Summary) -> Rows:
    return [
        ("probability given", "right", "messages"),
        *(
            (percent(row.probability, 3), percent(row.accuracy, 3), f"{row.messages:,}")
            for row in summary.fine_reliability
        ),
    ]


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
