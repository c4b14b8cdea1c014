"""ROC curves in bounded memory: for each class, how many messages in and outside it got each score."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.evaluation.trials import Outcome
from stream_nb.settings import Label

Floats = NDArray[np.float64]

# Distinct scores held, over all classes. Past it, scores are rounded until they fit.
MAX_SCORES = 400_000
_MIN_SCORES_PER_CLASS = 1000
_PENDING_PROBABILITIES = 50_000
_FINEST_STEP = 2.0**-20
_TINY = np.finfo(np.float64).tiny


class Roc(NamedTuple):
    false_positive_rates: Floats
    true_positive_rates: Floats

    @property
    def one_minus_auc(self) -> float:
        return float(np.trapezoid(1 - self.true_positive_rates, self.false_positive_rates))


class _Histogram(NamedTuple):
    scores: Floats = np.zeros(0)
    inside: Floats = np.zeros(0)
    outside: Floats = np.zeros(0)
    # A power of two, so that rounding twice is the same as rounding once. Zero while scores are exact.
    step: float = 0.0

    def plus(self, scores: Floats, inside: Floats, outside: Floats, limit: int = MAX_SCORES) -> _Histogram:
        scores, step = np.append(self.scores, scores), self.step
        while True:
            distinct, bins = np.unique(
                np.floor(scores / step) * step if step else scores, return_inverse=True
            )
            if len(distinct) <= limit:
                break
            step = max(2 * step, _FINEST_STEP)
        inside, outside = np.append(self.inside, inside), np.append(self.outside, outside)
        sums = [np.bincount(bins, weights).astype(np.float64) for weights in (inside, outside)]
        return _Histogram(distinct, sums[0], sums[1], step)


class Ranking:
    """Takes outcomes that have two or more classes."""

    def __init__(self) -> None:
        self._histograms: defaultdict[Label, _Histogram] = defaultdict(_Histogram)
        self._messages: Counter[Label] = Counter()
        self._columns: Sequence[Label] = ()
        self._pending: list[tuple[Label, Floats]] = []

    def add(self, outcome: Outcome) -> None:
        full = len(self._pending) * len(self._columns) >= _PENDING_PROBABILITIES
        if full or outcome.labels != self._columns:
            self._flush()
            self._columns = outcome.labels
        self._pending.append((outcome.example.label, outcome.probabilities))
        self._messages[outcome.example.label] += 1

    def roc(self, label: Label, even: Counter[Label], classes: int) -> Roc | None:
        """None unless there are messages in and outside the class.

        `even` counts further messages, which gave the same probability to each of the `classes`.
        """
        self._flush()
        inside, outside = self._messages[label], self._messages.total() - self._messages[label]
        if not inside + even[label] or not outside + even.total() - even[label]:
            return None
        known = self._histograms[label]
        # Until the model learned of the class, it gave it no probability at all.
        whole = known.plus(
            np.array([np.log(_TINY), _log_odds(np.full((1, classes), 1 / classes))[0, 0]]),
            np.array([inside - known.inside.sum(), even[label]]),
            np.array([outside - known.outside.sum(), even.total() - even[label]]),
        )
        false, true = (np.append(0, counts[::-1]).cumsum() for counts in (whole.outside, whole.inside))
        return Roc(false / false[-1], true / true[-1])

    def _flush(self) -> None:
        if not self._pending:
            return
        numbers = {label: number for number, label in enumerate(self._columns)}
        truth = np.array([numbers.get(label, -1) for label, _ in self._pending])
        scores = _log_odds(np.array([row for _, row in self._pending]))
        limit = max(MAX_SCORES // len(numbers), _MIN_SCORES_PER_CLASS)
        for label, number in numbers.items():
            inside = (truth == number).astype(np.float64)
            self._histograms[label] = self._histograms[label].plus(
                scores[:, number], inside, 1 - inside, limit
            )
        self._pending.clear()


def _log_odds(probabilities: Floats) -> Floats:
    """Unlike probabilities, which round to 1, these still tell two very sure messages apart."""
    leading = probabilities > 0.5
    rest = np.where(leading, 0, probabilities).sum(axis=1, keepdims=True)
    against = np.where(leading, rest, 1 - probabilities)
    return np.log(np.maximum(probabilities, _TINY)) - np.log(np.maximum(against, _TINY))
