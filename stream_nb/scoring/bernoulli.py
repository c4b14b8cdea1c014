"""Bernoulli's term for all the tokens that a message lacks, kept up to date at the cost of its tokens.

For each class it is the sum over the vocabulary of log(1 - count / (mass + alpha)). The few counts that are
large beside the mass are kept as a histogram. The rest enter a series that needs only their sums of powers,
which stays small even where weights or ageing make every count different.
"""

import numpy as np

from stream_nb.arrays import Floats, Integers
from stream_nb.kernels.cells import CLASS_BITS, CLASS_MASK, ONE

# A count is small up to the first share of the mass. The series holds to 1e-13 up to the second.
_SMALL, _STILL_SMALL = 1 / 16, 1 / 4
_POWERS = np.arange(1, 21)
_CHUNK = 1 << 14


class Absences:
    """Cells and masses are in the table's fixed point."""

    def __init__(self, cells: Integers, mass: Integers) -> None:
        self._limits: Floats = np.zeros(len(mass))
        self._powers: Floats = np.zeros((len(mass), len(_POWERS)))
        self._large: Integers = cells[:0]
        self._times: Floats = np.empty(0)
        self.update(cells[:0], cells, mass)

    def update(self, before: Integers, after: Integers, mass: Integers) -> bool:
        """Replace some cells. Return False if a class has shrunk so far that this must be made anew."""
        if new := len(mass) - len(self._limits):
            self._limits, self._powers = (
                np.pad(self._limits, (0, new)),
                np.pad(self._powers, ((0, new), (0, 0))),
            )
        self._limits = np.maximum(self._limits, mass * _SMALL)
        cells, which = np.unique(np.concatenate([self._large, before, after]), return_inverse=True)
        changes = np.concatenate([self._times, np.full(len(before), -1), np.ones(len(after))])
        times = np.bincount(which, changes, len(cells))
        cells, times = cells[times != 0], times[times != 0]
        numbers, counts = cells & CLASS_MASK, cells >> CLASS_BITS
        large = counts > self._limits[numbers]
        self._large, self._times = cells[large], times[large]
        small = np.flatnonzero(~large)
        for start in range(0, len(small), _CHUNK):
            part = small[start : start + _CHUNK]
            np.add.at(self._powers, numbers[part], times[part, None] * (counts[part, None] / ONE) ** _POWERS)
        return bool((self._limits <= mass * _STILL_SMALL).all())

    def sums(self, mass: Integers, smoothing: float) -> Floats:
        """`smoothing` is alpha in fixed point."""
        whole, known = mass + smoothing, len(self._limits)
        numbers, counts = self._large & CLASS_MASK, self._large >> CLASS_BITS
        terms = np.log((np.maximum(mass[numbers] - counts, 0) + smoothing) / whole[numbers])
        sums = np.bincount(numbers, terms * self._times, len(mass)).astype(np.float64)
        sums[:known] -= (self._powers / _POWERS * (ONE / np.maximum(whole[:known, None], 1)) ** _POWERS).sum(
            1
        )
        return sums
