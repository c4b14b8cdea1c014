"""Sums outcomes up, in memory that does not grow with the stream."""

import math
import sys
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from statistics import fmean

import numpy as np

from stream_nb.arrays import Floats
from stream_nb.errors import InputError
from stream_nb.evaluation.ranking import Ranking, Roc
from stream_nb.evaluation.summary import Cell, ClassSummary, CurvePoint, ReliabilityBin, Summary
from stream_nb.evaluation.thresholds import ThresholdCounts
from stream_nb.evaluation.trials import Outcome
from stream_nb.settings import Label

_BINS = 10
_FINE_EDGES = (0.5, 0.7, 0.9, 0.97, 0.99, 0.997, 0.999, 0.9999)
_CURVE_POINTS = 200
# As in scikit-learn: a true class that was given no probability costs 36, not infinity.
_LEAST_PROBABILITY = sys.float_info.epsilon


class Scorecard:
    """Every message counts. One scored before the model knew two classes has even probabilities."""

    def __init__(self, outcomes: Iterable[Outcome] = ()) -> None:
        self.thresholds = ThresholdCounts()
        self._confusion: Counter[tuple[Label, Label | None]] = Counter()
        self._statuses: Counter[tuple[str, bool]] = Counter()
        # Kept apart until the end, when the number of classes says what "even" is.
        self._even: Counter[Label] = Counter()
        self._even_right = 0
        self._ranking = Ranking()
        self._loss = 0.0
        # For each bin: messages, the sum of their probabilities, and right guesses.
        self._bins = np.zeros((_BINS, 3))
        self._fine_bins = np.zeros((len(_FINE_EDGES) + 1, 3))
        self._curve: list[CurvePoint] = []
        self._curve_step = 1
        self._messages = self._errors = 0
        for outcome in outcomes:
            self.add(outcome)

    def add(self, outcome: Outcome) -> None:
        label, wrong = outcome.example.label, outcome.wrong
        self._confusion[label, outcome.guess] += 1
        self._statuses[outcome.status, wrong] += 1
        self._extend_curve(wrong)
        claimed = outcome.probability(outcome.guess)
        self.thresholds.add(outcome, claimed)
        if len(outcome.labels) < 2:
            self._even[label] += 1
            self._even_right += not wrong
            return
        self._ranking.add(outcome)
        self._loss -= math.log(max(outcome.probability(label), _LEAST_PROBABILITY))
        self._bins[_bin(claimed)] += 1, claimed, not wrong
        self._fine_bins[_fine_bin(claimed)] += 1, claimed, not wrong

    def rocs(self) -> dict[Label, Roc | None]:
        """Each class against all the others, sorted by label."""
        labels = {label for pair in self._confusion for label in pair if label is not None}
        ordered = sorted(labels, key=lambda label: (isinstance(label, str), label))
        return {label: self._ranking.roc(label, self._even, len(labels)) for label in ordered}

    def summary(self) -> Summary:
        """Raise `InputError` if there was no outcome."""
        if not self._messages:
            raise InputError("there is no labelled message to evaluate")
        classes = self._classes()
        gaps = [row.one_minus_auc for row in classes if row.one_minus_auc is not None]
        even, messages = self._even.total(), self._messages
        bins, fine_bins = self._bins.copy(), self._fine_bins.copy()
        for row in bins[_bin(1 / len(classes))], fine_bins[_fine_bin(1 / len(classes))]:
            row += even, even / len(classes), self._even_right
        return Summary(
            messages=messages,
            errors=self._errors,
            accuracy=1 - self._errors / messages,
            one_minus_auc=fmean(gaps) if gaps else None,
            log_loss=(self._loss + even * math.log(len(classes))) / messages,
            calibration_error=float(np.abs(bins[:, 1] - bins[:, 2]).sum() / messages),
            sure=self._statuses["sure", False] + self._statuses["sure", True],
            sure_errors=self._statuses["sure", True],
            not_ready=self._statuses["not_ready", False] + self._statuses["not_ready", True],
            classes=classes,
            confusion=[Cell(label, guess, count) for (label, guess), count in self._confusion.most_common()],
            reliability=_reliability(bins),
            fine_reliability=_reliability(fine_bins),
            learning_curve=[
                *(point for point in self._curve if point.messages < messages),
                CurvePoint(messages, self._errors),
            ],
        )

    def _classes(self) -> list[ClassSummary]:
        actual: Counter[Label] = Counter()
        guessed: Counter[Label | None] = Counter()
        for (label, guess), count in self._confusion.items():
            actual[label] += count
            guessed[guess] += count
        return [
            ClassSummary(
                label,
                actual[label],
                precision=self._confusion[label, label] / guessed[label] if guessed[label] else None,
                recall=self._confusion[label, label] / actual[label] if actual[label] else None,
                one_minus_auc=roc.one_minus_auc if roc else None,
            )
            for label, roc in self.rocs().items()
        ]

    def _extend_curve(self, wrong: bool) -> None:
        self._messages += 1
        self._errors += wrong
        if self._messages % self._curve_step == 0:
            self._curve.append(CurvePoint(self._messages, self._errors))
            if len(self._curve) == _CURVE_POINTS:
                self._curve = self._curve[1::2]
                self._curve_step *= 2


def _bin(probability: float) -> int:
    return min(int(probability * _BINS), _BINS - 1)


def _fine_bin(probability: float) -> int:
    return bisect_right(_FINE_EDGES, probability)


def _reliability(bins: Floats) -> list[ReliabilityBin]:
    return [
        ReliabilityBin(int(count), claimed / count, right / count)
        for count, claimed, right in bins.tolist()
        if count
    ]
