"""Exact (Clopper-Pearson) 95% intervals for a share."""

import math

from scipy.special import betaincinv

Interval = tuple[float, float]

_TAIL = 0.025


def interval(count: int, total: int) -> Interval:
    """Where the true share lies, if `count` of `total` were seen.

    >>> [round(end, 3) for end in interval(0, 100)]
    [0.0, 0.036]
    """
    low = betaincinv(count, total - count + 1, _TAIL) if count else 0
    high = betaincinv(count + 1, total - count, 1 - _TAIL) if count < total else 1
    return float(low), float(high)


def messages_to_show(rate: float) -> int:
    """The fewest messages whose interval ends at or below `rate`, if none of them goes wrong.

    >>> messages_to_show(0.001)
    3688
    """
    return math.ceil(math.log(_TAIL) / math.log1p(-rate))
