"""Fit the slope and class offsets that turn evidence into probabilities that mean what they say.

Each message of a sample is scored with its own counts left out, and a logistic regression is run on those
scores. The order in which the classes were learned plays no part.
"""

import numpy as np

from stream_nb.arrays import Flags, Floats
from stream_nb.kernels import regression, sampling
from stream_nb.kernels.cells import ONE

_USUAL_SLOPE, _LEAST_SLOPE = 1.0, 0.02
# The offsets' ridge is multiplied by the square of the number of classes, which share a sample of fixed size.
_SLOPE_RIDGE, _OFFSET_RIDGE = 0.05, 0.01
# With more classes than this each has too few rows to fit an offset of its own.
_MOST_OFFSETS = 32


def uncalibrated() -> Floats:
    """The coefficients that leave evidence as it is."""
    return np.array([_USUAL_SLOPE])


def calibrate(scores: Floats, known: Flags, rows: Floats, mass: Floats) -> Floats:
    """Return the slope, then an offset for each class id unless there are too many classes.

    `scores` and `known` are for the sample's `rows`. `mass` is zero for a class that takes no part.
    """
    truth, mass = rows[:, sampling.CLASS].astype(np.int64), mass / ONE
    # Weighted back to the classes' sizes, to a total that says how much the sample knows.
    weights = np.maximum(rows[:, sampling.WEIGHT], 1e-30)
    weights *= mass[truth] / np.bincount(truth, weights)[truth]
    weights *= known * min(len(rows) / max(weights.sum(), 1e-30), 1e30)
    log_priors = np.log(mass, out=np.full(len(mass), -np.inf), where=mass > 0)
    offsets = len(mass) if len(mass) <= _MOST_OFFSETS else 0
    usual = np.array([_USUAL_SLOPE] + [0.0] * offsets)
    ridge = np.array([_SLOPE_RIDGE] + [_OFFSET_RIDGE * np.count_nonzero(mass) ** 2] * offsets)
    return regression.fit(scores, truth, weights, log_priors, usual, ridge, _LEAST_SLOPE)
