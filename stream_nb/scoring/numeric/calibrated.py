"""Numeric fields under the default scoring, each trusted as far as it has been right.

A field has two views, its value and its logarithm, since latencies and sizes are Gaussian only in the
second. At each refit the curves are read from the running sums, and a logistic regression on a sample, each
message left out of its own class, gives a slope to every view and to the tokens. So a useless field, or one
that repeats the text, adds little confidence, and an outlier moves no curve before the slopes have seen it.
"""

from typing import Protocol

import numpy as np

from stream_nb.arrays import Floats, Integers, NamedArrays
from stream_nb.kernels.cells import EXAMPLES
from stream_nb.kernels.sampling import CLASS, NUMBERS, WEIGHT
from stream_nb.scoring.numeric.gaussians import Gaussians, log_density, numbers_of
from stream_nb.scoring.sample import Sample, with_priorities
from stream_nb.tokenisers.tokens import Tokens

# Below a thousandth the logarithm gives way to a straight line through zero.
_LOG_SCALE = 1e3
# No real tail is Gaussian, so one view lowers a class's log odds by this much at most.
_MOST_EVIDENCE = 8.0
_RIDGE = 2.0
# Each sampled message also counts this much with no words. Otherwise words that have always sufficed would
# leave the numbers no slope, and a message of new words no evidence.
_WORDLESS = 0.03
# Rows times classes times views that one fit may take.
_MOST_TERMS = 1 << 21
_SAMPLED_KEYS = 128


class FittedRule(Protocol):
    """The rule for the tokens, beside which the numbers are weighed."""

    def class_mass(self) -> Floats:
        """Each class's messages by weight, in fixed point. Zero for a class that takes no part."""

    def score_left_out(self, sample: Sample) -> Floats:
        """Score each message of the sample as if it had not been learned."""


class CalibratedGaussians(Gaussians):
    def __init__(self, fields: int, budget: int, rule: FittedRule) -> None:
        super().__init__(fields)
        self._sample, self._rule = Sample(budget, _SAMPLED_KEYS, fields), rule
        # As of the last refit, with a last class that stands for any since: curves, then the fit.
        self._fitted_curves: Floats = np.zeros((2, 1, 2 * fields))
        self._slopes: Floats = np.eye(1 + 2 * fields)[0]
        self._shifts: Floats = np.zeros(1)

    @property
    def nbytes(self) -> int:
        return super().nbytes + self._sample.nbytes

    @property
    def token_slope(self) -> float:
        return float(self._slopes[0])

    def add_classes(self, count: int) -> None:
        super().add_classes(count)
        self._sample.add_classes(count)

    def add(self, tokens: Tokens, class_ids: Integers, weights: Floats, serials: Integers) -> None:
        super().add(tokens, class_ids, weights, serials)
        numbers = numbers_of(tokens)
        self._sample.offer(tokens, class_ids, weights, serials, ~np.isnan(numbers).all(axis=1), numbers)

    def halve(self, times: int) -> None:
        super().halve(times)
        self._sample.halve(times)

    def arrays(self) -> NamedArrays:
        rows, keys = self._sample.packed()
        own: dict[str, Floats | Integers] = {
            "rows": rows[:, :NUMBERS],
            "values": rows[:, NUMBERS:],
            "keys": keys,
        }
        own |= {"curves": self._fitted_curves, "slopes": self._slopes, "shifts": self._shifts}
        return {**super().arrays(), **{f"numbers.{name}": array.copy() for name, array in own.items()}}

    def absorb(self, arrays: NamedArrays, class_ids: Integers, halvings: int) -> None:
        """Their fit replaces ours: refit unless this model was empty."""
        super().absorb(arrays, class_ids, halvings)
        rows = with_priorities(arrays["numbers.rows"], arrays["classes"][:, EXAMPLES])
        self._sample.absorb(
            np.hstack([rows, arrays["numbers.values"]]), arrays["numbers.keys"], class_ids, halvings
        )
        self._fitted_curves, self._slopes, self._shifts = (
            arrays[f"numbers.{name}"].copy() for name in ("curves", "slopes", "shifts")
        )

    def evidence(self, numbers: Floats, field: int) -> Floats:
        views = [field, self.fields + field]
        logs = log_density(self._views(numbers[:, [field]])[:, None], *self._fitted_curves[:, :, views])
        weighed: Floats = (_bounded(logs) * self._slopes[1:][views]).sum(axis=2)
        return weighed[:, self._as_fitted()]

    def refit(self, unit: float) -> None:
        mass = self._rule.class_mass()
        (weight, mean, variance), overall = self._moments.spreads()
        weight, taking = weight * (mass > 0)[:, None] / unit, np.flatnonzero(mass)

        def curves(weight: Floats, mean: Floats, squares: Floats) -> Floats:
            # One imagined message with everybody's spread keeps a small class from being too narrow.
            spread = (np.maximum(squares, 0) + overall.variance) / (weight + 1)
            return np.stack([np.where(weight > 1e-9, mean, overall.mean), spread])

        self._fitted_curves = curves(
            *(np.pad(part, ((0, 1), (0, 0))) for part in (weight, mean, weight * variance))
        )
        self._slopes, self._shifts = np.eye(1, len(self._slopes))[0], np.zeros(len(mass) + 1)
        rows = self._sample.rows
        class_ids = rows[:, CLASS].astype(np.int64)
        chosen = np.flatnonzero(mass[class_ids])
        if len(taking) < 2 or not len(chosen):
            return
        chosen = chosen[:: 2 * len(chosen) * self._fitted_curves[0].size // _MOST_TERMS + 1]
        scores = self._rule.score_left_out(self._sample)[chosen]

        truth, values = class_ids[chosen], self._views(rows[chosen, NUMBERS:])
        weights = np.maximum(rows[chosen, WEIGHT] / unit, 1e-30)
        rest, gap = np.maximum(weight[truth] - weights[:, None], 0), np.nan_to_num(values - mean[truth])
        shift = weights[:, None] * gap / np.maximum(rest, 1e-9)
        squares = (weight * variance)[truth] - weights[:, None] * gap * (gap + shift)
        logs = log_density(values[:, None], *self._fitted_curves)
        logs[np.arange(len(truth)), truth] = log_density(values, *curves(rest, mean[truth] - shift, squares))

        # Weighted back to the classes' sizes, counting the messages that have a number.
        weights *= weight.max(axis=1)[truth] / np.bincount(truth, weights)[truth]
        weights *= len(truth) / max(weights.sum(), 1e-30)
        evidence = np.concatenate([scores[:, taking, None], _bounded(logs)[:, taking]], axis=2)
        evidence = np.concatenate([evidence, evidence * (np.arange(evidence.shape[2]) > 0)])
        truth, weights = np.tile(truth, 2), np.concatenate([weights, weights * _WORDLESS])
        fitted = _fit(evidence, np.searchsorted(taking, truth), weights, np.log(mass[taking]))
        self._slopes, self._shifts[taking] = np.split(fitted, [len(self._slopes)])

    def _as_fitted(self) -> Integers:
        return np.minimum(np.arange(self._moments.sums.shape[1]), len(self._shifts) - 1)

    def _offsets(self) -> Floats:
        return self._shifts[self._as_fitted()]

    def _views(self, numbers: Floats) -> Floats:
        return np.concatenate([numbers, np.arcsinh(numbers * _LOG_SCALE)], axis=1)


def _bounded(logs: Floats) -> Floats:
    """Take (messages, classes, views), and set each class against the best of the real ones."""
    best = logs[:, :-1].max(axis=1, keepdims=True) if logs.shape[1] > 1 else logs
    bounded: Floats = np.clip(logs - best, -_MOST_EVIDENCE, 0)
    return bounded


def _fit(evidence: Floats, truth: Integers, weights: Floats, log_priors: Floats) -> Floats:
    """Return slopes, none negative, then class offsets. With little data, the tokens alone decide."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    size, classes, slopes = evidence.shape
    usual, rows, flat = np.eye(1, slopes + classes)[0], np.arange(size), evidence.reshape(-1, slopes)

    def loss(trial: Floats) -> tuple[float, Floats]:
        logs = log_softmax(
            (flat @ trial[:slopes]).reshape(size, classes) + trial[slopes:] + log_priors, axis=1
        )
        errors, pull = np.exp(logs) * weights[:, None], _RIDGE * (trial - usual)
        errors[rows, truth] -= weights
        gradient = np.concatenate([errors.ravel() @ flat, errors.sum(axis=0)]) + pull
        return pull @ (trial - usual) / 2 - weights @ logs[rows, truth], gradient

    bounds = [(0, None)] * slopes + [(None, None)] * classes
    fitted: Floats = minimize(loss, usual, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6).x
    return fitted
