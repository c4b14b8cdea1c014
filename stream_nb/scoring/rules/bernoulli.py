"""Bernoulli's rule, to which each token that a message lacks is evidence too."""

import numpy as np

from stream_nb.arrays import Flags, Floats, Integers, NamedArrays
from stream_nb.kernels.cells import CLASS_BITS, CLASS_MASK, MASS, ONE
from stream_nb.scoring.rules.textbook import Lookup, Terms, TextbookRule
from stream_nb.store.counts import Counts
from stream_nb.tokenisers.tokens import Tokens

# A count is small up to the first share of the mass. The series holds to 1e-13 up to the second.
_SMALL, _STILL_SMALL = 1 / 16, 1 / 4
_POWERS = np.arange(1, 21)
_CHUNK = 1 << 14


class Bernoulli(TextbookRule):
    def __init__(self, counts: Counts, alpha: float, min_examples: int, budget: int) -> None:
        super().__init__(counts, alpha, min_examples, budget)
        # Made when a message is first scored, so that only learning does not pay for it. Several threads may
        # make it at once, all alike. A change that passes over the whole table anyway drops it.
        self._absent: _AbsentTokens | None = None
        # The latest result of `_absent.sums`, and the smoothing that it is for.
        self._sums: tuple[float, Floats] | None = None
        # Between `before_add` and `after_add`: the keys, their cells, and how many tokens had been evicted.
        self._before: tuple[Integers, Integers, int] | None = None

    def terms(self, found: Lookup) -> Terms:
        alpha, mass, own_mass = self._alpha, found.mass, found.mass[found.class_ids]
        absent = np.log((np.maximum(own_mass - found.counts, 0) + alpha) / (own_mass + alpha))
        return Terms(
            np.log(alpha / (mass + alpha)),
            np.log1p(found.counts / alpha) - absent,
            found.vocabulary * np.log((mass + alpha) / (mass + 2 * alpha)) + self._all_absent(),
        )

    def add_classes(self, count: int) -> None:
        self._sums = None

    def before_add(self, tokens: Tokens, class_ids: Integers, weights: Floats) -> None:
        if self._absent:
            table, keys = self._counts.table, np.unique(tokens.keys)
            self._before = keys, table.read(keys).cells, table.evicted

    def after_add(
        self, tokens: Tokens, class_ids: Integers, weights: Floats, serials: Integers, familiar: Flags
    ) -> None:
        before, self._before, self._sums = self._before, None, None
        if self._absent and before:
            table, (keys, cells, evicted) = self._counts.table, before
            mass = table.class_totals[:, MASS]
            if table.evicted != evicted or not self._absent.update(cells, table.read(keys).cells, mass):
                self._absent = None

    def halve(self, times: int) -> None:
        self._absent = self._sums = None

    def absorb(self, arrays: NamedArrays, class_ids: Integers, halvings: int) -> None:
        self._absent = self._sums = None

    def _all_absent(self) -> Floats:
        table, smoothing = self._counts.table, self._alpha * (ONE * self._counts.current_weight())
        if self._sums is None or self._sums[0] != smoothing:
            mass = table.class_totals[:, MASS]
            self._absent = self._absent or _AbsentTokens(table.read_all()[1].cells, mass)
            self._sums = smoothing, self._absent.sums(mass, smoothing)
        return self._sums[1]


class _AbsentTokens:
    """For each class, the sum over the vocabulary of log(1 - count / (mass + alpha)), cheap to keep current.

    The few counts that are large beside the mass are kept as a histogram. The rest enter a series that needs
    only their sums of powers, which stays small even where weights or ageing make every count different.
    Cells and masses are in the table's fixed point.
    """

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
        class_ids, counts = cells & CLASS_MASK, cells >> CLASS_BITS
        large = counts > self._limits[class_ids]
        self._large, self._times = cells[large], times[large]
        small = np.flatnonzero(~large)
        for start in range(0, len(small), _CHUNK):
            part = small[start : start + _CHUNK]
            np.add.at(
                self._powers, class_ids[part], times[part, None] * (counts[part, None] / ONE) ** _POWERS
            )
        return bool((self._limits <= mass * _STILL_SMALL).all())

    def sums(self, mass: Integers, smoothing: float) -> Floats:
        """`smoothing` is alpha in fixed point."""
        whole, known = mass + smoothing, len(self._limits)
        class_ids, counts = self._large & CLASS_MASK, self._large >> CLASS_BITS
        terms = np.log((np.maximum(mass[class_ids] - counts, 0) + smoothing) / whole[class_ids])
        sums = np.bincount(class_ids, terms * self._times, len(mass)).astype(np.float64)
        scales = (ONE / np.maximum(whole[:known, None], 1)) ** _POWERS
        sums[:known] -= (self._powers / _POWERS * scales).sum(axis=1)
        return sums
