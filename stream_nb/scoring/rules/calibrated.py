"""The default rule: one-sided tokens count most, and a fit to a sample makes the result a probability."""

import numpy as np

from stream_nb.arrays import Flags, Floats, Integers, NamedArrays
from stream_nb.kernels import scoring
from stream_nb.kernels.cells import EXAMPLES, MASS
from stream_nb.scoring.calibration import calibrate, uncalibrated
from stream_nb.scoring.numeric.calibrated import CalibratedGaussians
from stream_nb.scoring.rules.interface import Rule
from stream_nb.scoring.sample import MOST_ROWS, Sample
from stream_nb.store.counts import Counts
from stream_nb.tokenisers.tokens import Tokens

# Keys kept of each sampled message. A quarter as many are kept where memory is short.
_SAMPLED_KEYS = 512
_NOTHING_LEFT_OUT: Integers = np.empty((0, 3), np.int64)


class Calibrated(Rule):
    channels = ("words", "shapes", "pairs")
    damped = True
    arrays_are_counts = False
    needs_calibration = True

    def __init__(self, counts: Counts, alpha: float, min_examples: int, budget: int) -> None:
        super().__init__(counts, alpha, min_examples, budget)
        roomy = budget >= 8 * MOST_ROWS * _SAMPLED_KEYS
        self._sample = Sample(budget, _SAMPLED_KEYS if roomy else _SAMPLED_KEYS // 4)
        self._coefficients = uncalibrated()

    def score(self, tokens: Tokens) -> tuple[Floats, Flags]:
        return self._score(tokens.keys, tokens.bounds, _NOTHING_LEFT_OUT, self._coefficients)

    def token_shares(self, keys: Integers) -> Floats:
        return scoring.token_shares(keys)

    def score_without_offsets(self, tokens: Tokens) -> Floats:
        return self._score(tokens.keys, tokens.bounds, _NOTHING_LEFT_OUT, self._coefficients[:1])[0]

    def new_gaussians(self, fields: int) -> CalibratedGaussians:
        return CalibratedGaussians(fields, self._budget, self)

    def add_classes(self, count: int) -> None:
        self._sample.add_classes(count)

    def after_add(
        self, tokens: Tokens, class_ids: Integers, weights: Floats, serials: Integers, familiar: Flags
    ) -> None:
        # A message of all new tokens has no score, and a flood of them would fill the sample.
        self._sample.offer(tokens, class_ids, weights, serials, familiar)

    def halve(self, times: int) -> None:
        self._sample.halve(times)

    def refit(self, min_examples: int) -> None:
        super().refit(min_examples)
        mass, coefficients = self.class_mass(), uncalibrated()
        if np.count_nonzero(mass) >= 2:
            scores, known = self._score(*self._sample.left_out(), coefficients)
            coefficients = calibrate(scores, known, self._sample.rows, mass)
        self._coefficients = coefficients

    def class_mass(self) -> Floats:
        totals = self._counts.table.class_totals
        mass: Floats = np.maximum(totals[:, MASS], 0.5) * (totals[:, EXAMPLES] >= self._min_examples)
        return mass

    def score_left_out(self, sample: Sample) -> Floats:
        return self._score(*sample.left_out(), self._coefficients)[0]

    @property
    def nbytes(self) -> int:
        return self._sample.nbytes

    def arrays(self) -> NamedArrays:
        rows, keys = self._sample.packed()
        return {"sample.rows": rows, "sample.keys": keys, "fitted": self._coefficients.copy()}

    def absorb(self, arrays: NamedArrays, class_ids: Integers, halvings: int) -> None:
        self._sample.absorb(arrays["sample.rows"], arrays["sample.keys"], class_ids, halvings)
        self._coefficients = arrays["fitted"].copy()

    def _score(
        self, keys: Integers, bounds: Integers, left_out: Integers, coefficients: Floats
    ) -> tuple[Floats, Flags]:
        table, smoothing = self._counts.table, self._alpha * self._counts.current_weight()
        scores, known = (
            np.zeros((len(bounds) - 1, len(table.class_totals))),
            np.zeros(len(bounds) - 1, np.bool_),
        )
        scoring.score(
            table.slots,
            table.pool,
            table.stats,
            table.class_totals,
            keys,
            bounds,
            left_out,
            self._min_examples,
            smoothing,
            coefficients,
            scores,
            known,
        )
        return scores, known
