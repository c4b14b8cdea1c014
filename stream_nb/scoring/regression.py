"""Ridge logistic regression on labels of which an unknown share is wrong."""

from typing import NamedTuple

import numpy as np

from stream_nb.arrays import Floats

_MOST_STEPS, _LEAST_GAIN = 40, 2e-3
_FIRST_GUESS, _LEAST_WRONG = 0.02, 1e-4
# The share is fitted as if so many more labels were known to be right, which steadies a small sample.
_RIGHT_LABELS = 10
# Where a class is rare, wrong labels and timid weights explain the sample about equally well, and the ridge
# favours the second. Leaning this much the other way brought estimates of a true 5% from 2.4% up to 3.9%.
_LEAN = 1.06


class Regression(NamedTuple):
    coefficients: Floats
    wrong_share: float
    # For each row: the probability, from its features alone, that its label is the true class.
    belief: Floats


def fit(
    features: Floats, base: Floats, weights: Floats, spreads: Floats, classes: int, most_wrong: float
) -> Regression:
    """`features` has the shape (rows, some of the classes, coefficients), with each row's label first.

    They add to the log odds in `base`. A coefficient is expected within its spread of zero. A label is taken
    to be the true class or else, for the wrong share, any other. Newton's method starts afresh each time, so
    that the result depends on the sample alone.
    """
    rows, _, size = features.shape
    # Only differences between classes matter. Coefficients are found in units of their spreads.
    rivals = np.ascontiguousarray(((features[:, 1:] - features[:, :1]) * spreads).transpose(1, 0, 2))
    flat, start, others = rivals.reshape(-1, size), (base[:, 1:] - base[:, :1]).T, classes - 1

    def probabilities(coefficients: Floats) -> tuple[Floats, Floats]:
        """Of each row's label, and of its rivals."""
        logs = start + (flat @ coefficients).reshape(-1, rows)
        top = np.maximum(logs.max(axis=0), 0)
        own, odds = np.exp(-top), np.exp(logs - top)
        total = own + odds.sum(axis=0)
        return own / total, odds / total

    def loss(coefficients: Floats, belief: Floats, wrong: float) -> float:
        likelihood = (1 - wrong) * belief + wrong * (1 - belief) / others
        return float(coefficients @ coefficients / 2 - weights @ np.log(likelihood))

    def blame(belief: Floats, wrong: float) -> Floats:
        """Times 1 - belief, this is the probability that a label is wrong."""
        return wrong / (wrong * (1 - belief) + (1 - wrong) * others * belief)

    found, wrong = np.zeros(size), _FIRST_GUESS
    belief, rival = probabilities(found)
    for _ in range(_MOST_STEPS):
        for _ in range(3):
            blamed = weights @ (blame(belief, wrong) * (1 - belief)) / (weights.sum() + _RIGHT_LABELS)
            wrong = max(min(_LEAN * float(blamed), most_wrong), _LEAST_WRONG)
        blames, mean = blame(belief, wrong), np.einsum("cr,crs->rs", rival, rivals)
        gradient = (weights * (1 - blames)) @ mean + found
        # A label that is put down to error tells nothing about the coefficients.
        telling = weights * (1 - blames * (1 - belief))
        hessian = (flat.T * (rival * telling).ravel()) @ flat - (mean.T * telling) @ mean + np.eye(size)
        step, before = np.linalg.solve(hessian, gradient), loss(found, belief, wrong)
        if not step @ gradient >= _LEAST_GAIN:
            break
        while True:
            belief, rival = probabilities(found - step)
            if loss(found - step, belief, wrong) <= before or step @ step < 1e-12:
                break
            step /= 2
        found = found - step
    return Regression(found * spreads, wrong, belief)
