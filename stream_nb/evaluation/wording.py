"""How figures are put into words, on the terminal and in the report alike."""

from stream_nb.evaluation.summary import Summary

# Past this a confusion matrix fits neither a terminal nor a page, and its largest cells stand in for it.
MAX_MATRIX_CLASSES = 20
TOP_CONFUSIONS = 20


def percent(share: float | None, digits: int = 2) -> str:
    return "-" if share is None else f"{share:.{digits}%}"


def headlines(summary: Summary) -> list[tuple[str, str, str]]:
    """Each main figure's name, value and a remark."""
    return [
        ("accuracy", percent(summary.accuracy), f"{summary.errors:,} wrong of {summary.messages:,}"),
        ("1 - AUC", percent(summary.one_minus_auc, 3), "0 is a perfect ranking"),
        ("log loss", f"{summary.log_loss:.4f}", "lower is better"),
        ("calibration error", f"{summary.calibration_error:.4f}", "probability against accuracy"),
        ("sure", percent(summary.sure / summary.messages), f"{summary.sure_errors:,} of them wrong"),
        ("not ready", f"{summary.not_ready:,}", "scored by the best guess"),
    ]
