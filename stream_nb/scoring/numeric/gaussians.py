"""What numeric fields say about the class: a Gaussian likelihood from each class's mean and variance."""

import numpy as np

from stream_nb.arrays import Flags, Floats, Integers, NamedArrays
from stream_nb.scoring.numeric.moments import Moments
from stream_nb.tokenisers.tokens import Tokens

# GaussianNB's `var_smoothing`: this share of the largest variance is added to all.
_SMOOTHING = 1e-9


def numbers_of(tokens: Tokens) -> Floats:
    assert tokens.numbers is not None
    return tokens.numbers


def log_density(values: Floats, mean: Floats, variance: Floats) -> Floats:
    """Short of a constant. It is zero for a missing value, and where the variance is zero."""
    safe = np.where(variance > 0, variance, np.nan)
    return np.nan_to_num(-0.5 * (np.log(safe) + (values - mean) ** 2 / safe))


class Gaussians:
    """As in scikit-learn's GaussianNB. It is told of each change to the counts, as a `Rule` is."""

    def __init__(self, fields: int) -> None:
        self.fields = fields
        self._moments = Moments(0, self._views(np.zeros((0, fields))).shape[1])
        # Means and variances, stacked. None when they are to be worked out again.
        self._curves: Floats | None = None

    @property
    def nbytes(self) -> int:
        return self._moments.nbytes

    @property
    def token_slope(self) -> float:
        """What the tokens' evidence is multiplied by in a message that has a number."""
        return 1.0

    def add_classes(self, count: int) -> None:
        self._moments.add_classes(count)
        self._curves = None

    def add(self, tokens: Tokens, class_ids: Integers, weights: Floats, serials: Integers) -> None:
        self._moments.add(self._views(numbers_of(tokens)), class_ids, weights)
        self._curves = None

    def lacks(self, numbers: Floats, class_ids: Integers, weights: Floats, exact: bool) -> Flags:
        """Mark the classes that cannot have learned these numbers."""
        return self._moments.lacks(self._views(numbers), class_ids, weights, exact)

    def halve(self, times: int) -> None:
        self._moments.halve(times)
        self._curves = None

    def refit(self, unit: float) -> None:
        """A message from this moment weighs `unit`."""

    def arrays(self) -> NamedArrays:
        return {"numbers.moments": self._moments.packed()}

    def absorb(self, arrays: NamedArrays, class_ids: Integers, halvings: int) -> None:
        self._moments.absorb(arrays["numbers.moments"], class_ids, halvings)
        self._curves = None

    def join(self, numbers: Floats, scores: Floats, known: Flags) -> None:
        """Add the numbers' evidence to that of the tokens. Mutates `scores` and `known`."""
        present = ~np.isnan(numbers).all(axis=1)
        known |= present
        scores[present] = scores[present] * self.token_slope + self._offsets()
        for field in range(self.fields):
            scores += self.evidence(numbers, field)

    def evidence(self, numbers: Floats, field: int) -> Floats:
        """Return what one field says, of shape (messages, classes)."""
        if (curves := self._curves) is None:
            each, overall = self._moments.spreads()
            # A class that never had the field is like all the others together.
            mean = np.where(each.weight > 0, each.mean, overall.mean)
            variance = np.where(each.weight > 0, each.variance, overall.variance)
            variance = (variance + _SMOOTHING * overall.variance.max()) * (overall.variance > 0)
            curves = self._curves = np.stack([mean, variance])
        logs = log_density(numbers[:, [field]], *curves[:, :, field])
        # A value far from every class must not round away what the other fields say.
        relative: Floats = logs - logs.max(axis=1, keepdims=True)
        return relative

    def _offsets(self) -> Floats | float:
        return 0.0

    def _views(self, numbers: Floats) -> Floats:
        return numbers
