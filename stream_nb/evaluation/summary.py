"""An evaluation's figures as plain data. A figure that is undefined is None."""

import msgspec

from stream_nb.settings import Label


class ClassSummary(msgspec.Struct, frozen=True):
    label: Label
    messages: int
    precision: float | None
    recall: float | None
    # This class against all the others.
    one_minus_auc: float | None


class Cell(msgspec.Struct, frozen=True):
    """A non-zero cell of the confusion matrix. `predicted` is None where nothing had been learned."""

    label: Label
    predicted: Label | None
    messages: int


class ReliabilityBin(msgspec.Struct, frozen=True):
    """Messages whose most probable class had about this `probability`, and how often it was right."""

    messages: int
    probability: float
    accuracy: float


class CurvePoint(msgspec.Struct, frozen=True):
    """The errors among the first `messages`."""

    messages: int
    errors: int


class Summary(msgspec.Struct, frozen=True):
    messages: int
    errors: int
    accuracy: float
    # The plain mean over the classes.
    one_minus_auc: float | None
    log_loss: float
    calibration_error: float
    sure: int
    sure_errors: int
    not_ready: int
    classes: list[ClassSummary]
    confusion: list[Cell]
    # In ten bins of equal width, and in bins that narrow towards 1, where thresholds lie.
    reliability: list[ReliabilityBin]
    fine_reliability: list[ReliabilityBin]
    learning_curve: list[CurvePoint]

    def matrix(self) -> list[list[int]]:
        """A row for each true class and a column for each predicted one, in the order of `classes`."""
        counts = {(cell.label, cell.predicted): cell.messages for cell in self.confusion}
        return [[counts.get((row.label, column.label), 0) for column in self.classes] for row in self.classes]

    def commonest_confusions(self, top: int) -> list[Cell]:
        wrong = [cell for cell in self.confusion if cell.predicted not in (None, cell.label)]
        return sorted(wrong, key=lambda cell: -cell.messages)[:top]
