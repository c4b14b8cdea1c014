"""Ridge logistic regression of the true class on a slope for the scores, and an offset for each class."""

import numpy as np

from stream_nb.arrays import Floats, Integers
from stream_nb.kernels.compiling import inlined, kernel


@inlined
def _log_loss(
    coefficients: Floats, scores: Floats, truth: Integers, weights: Floats, log_priors: Floats
) -> tuple[float, Floats, Floats]:
    """Return the weighted loss, its gradient and its Hessian, at a slope and then offsets or none."""
    size, count = len(coefficients), len(log_priors)
    loss, gradient, hessian, odds = 0.0, np.zeros(size), np.zeros((size, size)), np.empty(count)
    for row, weight in enumerate(weights):
        if weight == 0:
            continue
        top, total, mean = -np.inf, 0.0, 0.0
        for class_id in range(count):
            odds[class_id] = coefficients[0] * scores[row, class_id] + log_priors[class_id]
            odds[class_id] += coefficients[1 + class_id] if size > 1 else 0
            top = max(top, odds[class_id])
        loss += weight * (top - odds[truth[row]])
        for class_id in range(count):
            odds[class_id] = np.exp(odds[class_id] - top) if odds[class_id] < top else 1.0
            total, mean = total + odds[class_id], mean + odds[class_id] * scores[row, class_id]
        loss, mean = loss + weight * np.log(total), mean / total
        gradient[0] += weight * (mean - scores[row, truth[row]])
        for class_id in range(count):
            share, spread = weight * odds[class_id] / total, scores[row, class_id] - mean
            hessian[0, 0] += share * spread * spread
            if size > 1:
                gradient[1 + class_id] += share - weight * (class_id == truth[row])
                hessian[0, 1 + class_id] = hessian[1 + class_id, 0] = (
                    hessian[0, 1 + class_id] + share * spread
                )
                hessian[1 + class_id, 1 + class_id] += share
                share /= total
                for other in range(count):
                    hessian[1 + class_id, 1 + other] -= share * odds[other]
    return loss, gradient, hessian


@inlined
def _solve(matrix: Floats, vector: Floats, solution: Floats) -> None:
    """For a positive definite `matrix`, which is used up. numba's own solver would load scipy's LAPACK."""
    size = len(vector)
    for row in range(size):
        solution[row] = vector[row]
    for pivot in range(size):
        for row in range(size):
            factor = matrix[row, pivot] / matrix[pivot, pivot] * (row != pivot)
            solution[row] -= factor * solution[pivot]
            for column in range(pivot, size):
                matrix[row, column] -= factor * matrix[pivot, column]
    for row in range(size):
        solution[row] /= matrix[row, row]


@kernel
def fit(
    scores: Floats,
    truth: Integers,
    weights: Floats,
    log_priors: Floats,
    usual: Floats,
    ridge: Floats,
    least_slope: float,
) -> Floats:
    """Newton's method, from `usual` each time so that the result depends on the sample alone."""
    size = len(usual)
    best, trial, step, least_loss = usual.copy(), np.zeros(size), np.zeros(size), np.inf
    for _ in range(60):
        for at in range(size):
            trial[at] = best[at] - step[at]
        loss, gradient, hessian = _log_loss(trial, scores, truth, weights, log_priors)
        for at in range(size):
            pull = ridge[at] * (trial[at] - usual[at])
            loss += pull * (trial[at] - usual[at]) / 2
            gradient[at] += pull
            hessian[at, at] += ridge[at]
        if loss > least_loss or trial[0] < least_slope:
            for at in range(size):
                step[at] /= 2
            continue
        best, trial, least_loss, gain = trial, best, loss, 0.0
        _solve(hessian, gradient, step)
        for at in range(size):
            gain += step[at] * gradient[at]
        if gain < 1e-3:
            break
    return best
