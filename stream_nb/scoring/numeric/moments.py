"""Each class's running mean and variance of some numbers.

The sums are Python integers in fixed point, so that order plays no part and subtraction leaves no trace.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Bytes, Flags, Floats, Integers

_WEIGHT_BITS, _VALUE_BITS = 96, 128
# Room for the squares of 2**50 messages of the largest weight and value.
_SUM_BYTES = 72
# Less weight than this is what ageing or its rounding left over.
_LEAST_WEIGHT = 1 << _WEIGHT_BITS - 30
_exact: Any = np.frompyfunc(int, 1, 1)


class Spread(NamedTuple):
    """Arrays of one shape. Where `weight` is zero so are the others."""

    weight: Floats
    mean: Floats
    variance: Floats


class Moments:
    """`sums[p, c, f]` is the weighted sum of field `f` to the power `p`, over the class `c`."""

    def __init__(self, class_count: int, fields: int) -> None:
        self.sums: NDArray[Any] = np.zeros((3, class_count, fields), object)

    @property
    def nbytes(self) -> int:
        return self.sums.size * _SUM_BYTES

    def add_classes(self, count: int) -> None:
        self.sums = np.concatenate([self.sums, Moments(count, self.sums.shape[2]).sums], axis=1)

    def add(self, values: Floats, class_ids: Integers, weights: Floats) -> None:
        """Add row `i` to the class `class_ids[i]`. A negative weight takes it away. NaN is left out."""
        rows, fields = np.nonzero(~np.isnan(values))
        terms = _exact(np.ldexp(weights, _WEIGHT_BITS))[rows]
        exact = _exact(np.ldexp(values[rows, fields], _VALUE_BITS))
        for sums, term in zip(self.sums, (terms, terms := terms * exact, terms * exact), strict=True):
            np.add.at(sums, (class_ids[rows], fields), term)

    def lacks(self, values: Floats, class_ids: Integers, weights: Floats, exact: bool) -> Flags:
        """Mark the classes that taking these rows away would leave with sums that no numbers have."""
        left = Moments(0, 0)
        left.sums = self.sums.copy()
        left.add(values, class_ids, -weights)
        weight, total, squares = left.sums
        if not exact:
            weight, squares = weight + _LEAST_WEIGHT, squares + (np.abs(self.sums[2]) >> 30)
        impossible = (weight < 0) | (squares < 0) | (weight * squares < total * total)
        lacking: Flags = (impossible | (weight == 0) & (squares != 0)).any(axis=1)
        return lacking & np.isin(np.arange(len(lacking)), class_ids)

    def halve(self, times: int) -> None:
        self.sums >>= times

    def spreads(self) -> tuple[Spread, Spread]:
        """Return that of each class, of shape (classes, fields), and that of all together."""
        return _spread(self.sums), _spread(self.sums.sum(axis=1))

    def packed(self) -> Bytes:
        packed = b"".join(each.to_bytes(_SUM_BYTES, "little", signed=True) for each in self.sums.flat)
        return np.frombuffer(packed, np.uint8).reshape(*self.sums.shape, _SUM_BYTES).copy()

    def absorb(self, packed: Bytes, class_ids: Integers, halvings: int) -> None:
        """Add what `packed` gave in another model, whose class `i` is our `class_ids[i]`."""
        sums = [
            int.from_bytes(row.tobytes(), "little", signed=True) for row in packed.reshape(-1, _SUM_BYTES)
        ]
        self.sums[:, class_ids] += np.array(sums, object).reshape(packed.shape[:3]) >> halvings


def _spread(sums: NDArray[Any]) -> Spread:
    some = sums[0] >= _LEAST_WEIGHT
    weight, total, squares = np.where(some, sums, 0)
    divisor = np.where(some, weight, 1)
    variance = np.maximum(weight * squares - total * total, 0) / (divisor * divisor << 2 * _VALUE_BITS)
    parts = weight / (1 << _WEIGHT_BITS), total / (divisor << _VALUE_BITS), variance
    return Spread(*(part.astype(np.float64) for part in parts))
