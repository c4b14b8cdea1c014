"""What other thresholds would have made `sure`, counted exactly and in bounded memory."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from stream_nb.arrays import Integers
from stream_nb.evaluation.trials import Outcome
from stream_nb.settings import Label

# 0.5, 0.51 ... 0.9, 0.901 ... 0.99, 0.9901 ... 1. Each is a short decimal, so the threshold that is printed
# is the one that was counted. Below 0.5, a `sure` answer could be more likely wrong than right.
STEPS = sorted(
    {
        *(hundredths / 100 for hundredths in range(50, 101)),
        *((10**digits - gap) / 10**digits for digits in range(3, 17) for gap in range(10, 100)),
    }
)
_IN_TABLE = (0.5, 0.8, 0.9, 0.95, 0.99, 0.999, 0.9999, 0.99999, 0.999999)

# As the setting has it: one number, or one for each label.
Threshold = float | dict[str, float]


class ClassAtThreshold(msgspec.Struct, frozen=True):
    label: Label
    # The share of the class's messages that were `sure` of it.
    recall: float | None
    # Messages of other classes that were `sure` of this one, and their share of those messages.
    false_alarms: int
    false_alarm_rate: float | None


class ThresholdRow(msgspec.Struct, frozen=True):
    threshold: Threshold
    in_use: bool
    sure: int
    sure_errors: int
    classes: list[ClassAtThreshold]


class ThresholdCounts:
    """Every pair of counts here is of right guesses and wrong ones, in that order."""

    def __init__(self) -> None:
        # By true label.
        self.messages: Counter[Label] = Counter()
        # The classes that the model knew last.
        self.labels: Sequence[Label] = ()
        # By guess: the messages that reached each of the `STEPS`, but not the next.
        self._highest: defaultdict[Label | None, Integers] = defaultdict(
            lambda: np.zeros((len(STEPS), 2), np.int64)
        )
        self._sure: Counter[tuple[Label | None, bool]] = Counter()

    def add(self, outcome: Outcome, probability: float) -> None:
        """`probability` is that of the guess."""
        self.messages[outcome.example.label] += 1
        self.labels = outcome.labels
        if outcome.status == "sure":
            self._sure[outcome.guess, outcome.wrong] += 1
        if outcome.eligible and outcome.status != "not_ready" and probability >= STEPS[0]:
            self._highest[outcome.guess][bisect_right(STEPS, probability) - 1, int(outcome.wrong)] += 1

    def sure_of(self, label: Label) -> Integers:
        """For each of the `STEPS`, the pair of counts that it would have made `sure` of this class."""
        return self._highest[label][::-1].cumsum(axis=0)[::-1]

    def table(self, in_use: Threshold, also: float | None = None) -> list[ThresholdRow]:
        """Rows for the outcomes' own threshold, for round ones, and for `also`, one of the `STEPS`."""
        others = sorted(each for each in {*_IN_TABLE, also} if each is not None and each != in_use)
        steps = [STEPS.index(threshold) for threshold in others]
        by_label = {label: self.sure_of(label)[steps].tolist() for label in self.labels}
        actual = {label: (self._sure[label, False], self._sure[label, True]) for label in self.labels}
        rows = [
            self._row(threshold, False, {label: counts[number] for label, counts in by_label.items()})
            for number, threshold in enumerate(others)
        ]
        place = 0 if isinstance(in_use, dict) else bisect_right(others, in_use)
        rows.insert(place, self._row(in_use, True, actual))
        return rows

    def _row(self, threshold: Threshold, in_use: bool, sure: Mapping[Label, Sequence[int]]) -> ThresholdRow:
        total, own = self.messages.total(), self.messages
        classes = [
            ClassAtThreshold(label, share(right, own[label]), wrong, share(wrong, total - own[label]))
            for label, (right, wrong) in sure.items()
        ]
        errors = sum(row.false_alarms for row in classes)
        return ThresholdRow(threshold, in_use, sum(map(sum, sure.values())), errors, classes)


def share(count: int, total: int) -> float | None:
    return count / total if total else None
