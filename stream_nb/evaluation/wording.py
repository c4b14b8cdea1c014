"""How figures are put into words, on the terminal and in the report alike."""

from collections.abc import Sequence

from stream_nb.evaluation.advice import Advice, ClassAdvice, as_toml
from stream_nb.evaluation.assessment import Assessment
from stream_nb.evaluation.intervals import Interval
from stream_nb.evaluation.thresholds import ThresholdRow
from stream_nb.evaluation.verdict import SKILLED
from stream_nb.settings import DEFAULT_THRESHOLD

# The first row holds the headings.
Rows = Sequence[Sequence[object]]

# Past this a confusion matrix fits neither a terminal nor a page, and its largest cells stand in for it.
MAX_MATRIX_CLASSES = 20
TOP_CONFUSIONS = 20
# Past this, false alarms have a table of their own, with a row for each of the worst classes.
_MAX_CLASS_COLUMNS = 2
_SHOWN_LABELS = 5

DEFINITIONS = (
    "Errors are messages that were sure and wrong.",
    "A false alarm for a class is a message of another class that was sure of it.",
    "Its rate is a share of all the messages of other classes.",
)
HOW_TO_SET = "To set them, put this line at the top of the file that you give to --config:"


def percent(share: float | None, digits: int = 2) -> str:
    return "-" if share is None else f"{share:.{digits}%}"


def small_percent(share: float | None) -> str:
    """Keeps two digits of a share that would round to nothing.

    >>> small_percent(0.25), small_percent(0.0000123), small_percent(0)
    ('25.00%', '0.0012%', '0%')
    """
    if share is None or share >= 0.001:
        return percent(share)
    return percent(share, -int(f"{share:.1e}".partition("e")[2]) - 1) if share else "0%"


def headlines(result: Assessment) -> list[tuple[str, str, str]]:
    """Each main figure's name, value and a remark."""
    return [
        ("accuracy", percent(result.accuracy), f"{result.errors:,} wrong of {result.messages:,}"),
        ("baseline", percent(result.baseline.accuracy), "always the commonest label"),
        ("1 - AUC", percent(result.one_minus_auc, 3), "0 is a perfect ranking"),
        ("log loss", f"{result.log_loss:.4f}", "lower is better"),
        ("calibration error", f"{result.calibration_error:.4f}", "probability against accuracy"),
        ("sure", percent(result.sure / result.messages), f"{result.sure_errors:,} of them wrong"),
        ("not ready", f"{result.not_ready:,}", "scored by the best guess"),
        ("wrong labels", percent(result.wrong_label_share, 1), _about_wrong_labels(result)),
    ]


def _about_wrong_labels(result: Assessment) -> str:
    if result.wrong_label_share is not None:
        return "estimated, and includes ambiguous messages"
    if result.rating not in SKILLED:
        return "unknown until the model beats the baseline"
    return "this model makes no estimate"


def about_model(result: Assessment) -> str:
    model, threshold = result.model, result.threshold
    name = f"{model.path}, version {model.version}" if model.path else "new"
    setting = as_toml(threshold)
    if isinstance(threshold, dict):
        if len(threshold) > _SHOWN_LABELS:
            setting = f"set for {len(threshold):,} labels"
        setting += f", and {DEFAULT_THRESHOLD} for any other label"
    return f"Model: {name} (kind {model.kind}, {model.scoring} scoring). Threshold: {setting}."


def threshold_table(result: Assessment) -> Rows:
    classes = result.thresholds[0].classes
    shown = len(classes) if len(classes) <= _MAX_CLASS_COLUMNS else 0
    return [
        ("threshold", "sure", "errors", *(f"false alarms: {each.label}" for each in classes[:shown])),
        *(
            (
                _threshold_name(row) + " (in use)" * row.in_use,
                percent(row.sure / result.messages),
                f"{row.sure_errors:,}",
                *(_counted(each.false_alarms, each.false_alarm_rate) for each in row.classes[:shown]),
            )
            for row in result.thresholds
        ),
    ]


def false_alarm_table(result: Assessment) -> Rows | None:
    """The classes with most false alarms, where `threshold_table` has no room for them."""
    by_class = list(zip(*(row.classes for row in result.thresholds), strict=True))
    if len(by_class) <= _MAX_CLASS_COLUMNS:
        return None
    worst = sorted(by_class, key=lambda cells: -sum(cell.false_alarms for cell in cells))[:MAX_MATRIX_CLASSES]
    title = "false alarms" if len(worst) == len(by_class) else f"false alarms, worst {len(worst)}"
    return [
        (title, *map(_threshold_name, result.thresholds)),
        *((cells[0].label, *(f"{cell.false_alarms:,}" for cell in cells)) for cells in worst),
    ]


def advice_title(advice: Advice) -> str:
    return f"Thresholds for at most {_asked(advice)} false alarms"


def advice_table(advice: Advice) -> Rows:
    return [
        ("class", "threshold", "recall", "95% interval", "false alarms", "95% interval"),
        *(
            (
                row.label,
                as_toml(row.threshold) + " (misses)" * (not row.reached),
                percent(row.recall),
                _range(row.recall_interval),
                _counted(row.false_alarms, row.false_alarm_rate),
                _range(row.false_alarm_interval),
            )
            for row in advice.classes
        ),
    ]


def advice_remarks(advice: Advice) -> list[str]:
    """What to know before setting the thresholds."""
    classes, needed, remarks = advice.classes, advice.messages_needed, []
    limit = advice.max_false_alarms
    if not classes:
        return ["No threshold can be given: that takes messages of two classes."]
    if missed := [row for row in classes if not row.reached]:
        remarks.append(
            f"No threshold reaches {_asked(advice)} for {_names(missed)}: there are too many false alarms "
            "even at 1. Check the labels of the worst mistakes, which --report shows."
        )
    if silent := [row for row in classes if row.reached and row.recall == 0]:
        remarks.append(f"At this rate the recall is 0 for {_names(silent)}.")
    if needed is None:
        remarks.append("No test can show a rate of 0: the intervals say how high it may be.")
    elif few := [row for row in classes if row.other_messages < needed]:
        remarks.append(
            f"The test is too small to show {_asked(advice)} for {_names(few)}: that takes {needed:,} "
            f"messages of other classes with no false alarm, and it has "
            f"{'at most ' * (len(few) > 1)}{max(row.other_messages for row in few):,}."
        )
    if any(row.reached and row.false_alarms and row.false_alarm_interval[1] > limit for row in classes):
        remarks.append(
            "On new messages the rate may be anywhere in its interval. For a margin, ask for less."
        )
    if advice.common_threshold is not None:
        remarks.append(f"One threshold for all classes would have to be {as_toml(advice.common_threshold)}.")
    return remarks


def _asked(advice: Advice) -> str:
    return f"{100 * advice.max_false_alarms:g}%"


def _threshold_name(row: ThresholdRow) -> str:
    return "by label" if isinstance(row.threshold, dict) else as_toml(row.threshold)


def _counted(count: int, rate: float | None) -> str:
    return "-" if rate is None else f"{count:,} ({small_percent(rate)})"


def _range(interval: Interval | None) -> str:
    return " to ".join(map(small_percent, interval)) if interval else "-"


def _names(rows: Sequence[ClassAdvice]) -> str:
    if len(rows) > _SHOWN_LABELS:
        return f"{len(rows):,} classes"
    *others, last = (repr(row.label) for row in rows)
    return f"{', '.join(others)} and {last}" if others else last
