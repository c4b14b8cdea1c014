"""Turn evidence into probabilities that mean what they say.

A sample of each class's messages is kept, as keys. Each is scored with its own counts left out, and a
logistic regression on those scores gives a slope and class offsets. The order of the classes plays no part.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Flags, Floats, Integers
from stream_nb.kernels import sampling
from stream_nb.kernels.cells import EXAMPLES, MASS, ONE
from stream_nb.kernels.sampling import CLASS, MERIT, SIZE, WEIGHT
from stream_nb.tokenisers.tokens import Tokens

Weigh = Callable[[Integers, Integers, Integers, Floats], tuple[Floats, Flags]]

_ROWS, _KEYS = 1024, 512
_USUAL_SLOPE, _LEAST_SLOPE = 1.0, 0.02
# The offsets' ridge is multiplied by the square of the number of classes, which share a sample of fixed size.
_SLOPE_RIDGE, _OFFSET_RIDGE = 0.05, 0.01
# With more classes than this each has too few rows to fit an offset of its own.
_MOST_OFFSETS = 32
_NO_ROWS: Floats = np.empty((0, 5))


class Calibration:
    """`fitted` is the slope, then the offsets by class number."""

    def __init__(self, budget: int) -> None:
        keys = _KEYS if budget >= 8 * _ROWS * _KEYS else _KEYS // 4
        self._sample: Integers = np.empty((min(_ROWS, budget // (8 * keys + 40)), keys), np.int64)
        self._rows: Floats = np.zeros((len(self._sample), 5))
        self._held: Integers = np.empty(0, np.int64)
        self.pace: Floats = np.zeros(3)
        self.fitted: Floats = np.array([_USUAL_SLOPE])

    @property
    def nbytes(self) -> int:
        return int(self._held.sum() * (self._sample[0].nbytes + self._rows[0].nbytes))

    def add_classes(self, count: int) -> None:
        self._held = np.pad(self._held, (0, count))

    def offer(self, tokens: Tokens, numbers: Integers, weights: Floats, serials: Integers) -> None:
        kept = (self._sample, self._rows, self._held)
        sampling.offer(*kept, tokens.keys, tokens.bounds, _NO_ROWS, numbers, weights, serials)

    def halve(self, times: int) -> None:
        _halve(self._rows, times)

    def arrays(self) -> dict[str, NDArray[Any]]:
        rows = self._rows[: self._held.sum()].copy()
        keys = self._sample[: len(rows)][np.arange(self._sample.shape[1]) < rows[:, [SIZE]]]
        return {
            "sample.rows": rows,
            "sample.keys": keys,
            "pace": self.pace.copy(),
            "fitted": self.fitted.copy(),
        }

    def absorb(self, arrays: Mapping[str, NDArray[Any]], numbers: Integers, halvings: int) -> None:
        """Take in another model's sample. Its class `i` is our `numbers[i]`."""
        rows = arrays["sample.rows"].copy()
        _halve(rows, halvings)
        theirs, bounds = rows[:, CLASS].astype(np.int64), np.cumsum([0, *rows[:, SIZE].astype(np.int64)])
        sampling.offer(
            *(self._sample, self._rows, self._held, arrays["sample.keys"], bounds),
            *(rows, numbers[theirs], rows[:, WEIGHT].copy(), np.ones_like(theirs)),
        )

    def refit(self, weigh: Weigh, classes: Integers, min_examples: int) -> None:
        rows = self._rows[: self._held.sum()]
        taking = classes[:, EXAMPLES] >= min_examples
        if taking.sum() < 2:
            self.fitted = np.array([_USUAL_SLOPE])
            return
        own = sampling.own_counts(rows)
        bounds = np.arange(len(rows) + 1) * self._sample.shape[1]
        scores, known = weigh(self._sample.ravel(), bounds, own, np.ones(1))
        truth, mass = own[:, 1].copy(), np.maximum(classes[:, MASS], 0.5) / ONE * taking
        # Weighted back to the classes' sizes, to a total that says how much the sample knows.
        weights = np.maximum(rows[:, WEIGHT], 1e-30)
        weights *= mass[truth] / np.bincount(truth, weights)[truth]
        weights *= known * min(len(rows) / max(weights.sum(), 1e-30), 1e30)
        log_priors = np.log(mass, out=np.full(len(mass), -np.inf), where=taking)
        self.fitted = _fit(scores, truth, weights, log_priors)


def _halve(rows: Floats, times: int) -> None:
    rows[:, WEIGHT] *= 0.5**times
    rows[:, MERIT] -= times * np.log(2)


def _fit(scores: Floats, truth: Integers, weights: Floats, log_priors: Floats) -> Floats:
    """Newton's method, from the same start each time so that the result depends on the sample alone."""
    offsets = len(log_priors) if len(log_priors) <= _MOST_OFFSETS else 0
    usual = np.array([_USUAL_SLOPE] + [0.0] * offsets)
    ridge = np.array([_SLOPE_RIDGE] + [_OFFSET_RIDGE * np.isfinite(log_priors).sum() ** 2] * offsets)
    best, least_loss, step = usual, np.inf, np.zeros_like(usual)
    for _ in range(60):
        trial = best - step
        loss, gradient, hessian = sampling.log_loss(trial, scores, truth, weights, log_priors)
        pull = ridge * (trial - usual)
        loss += pull @ (trial - usual) / 2
        if loss > least_loss or trial[0] < _LEAST_SLOPE:
            step /= 2
            continue
        best, least_loss, gradient = trial, loss, gradient + pull
        step = np.linalg.solve(hessian + np.diag(ridge), gradient).astype(np.float64)
        if step @ gradient < 1e-3:
            break
    return best
