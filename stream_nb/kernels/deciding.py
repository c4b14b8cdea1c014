"""Turn any rule's evidence into probabilities."""

import numpy as np

from stream_nb.arrays import Flags, Floats, Integers
from stream_nb.kernels.cells import (
    EXAMPLES,
    MASS,
    least_examples,
)
from stream_nb.kernels.compiling import kernel


@kernel
def decide(
    scores: Floats,
    known: Flags,
    class_totals: Integers,
    order: Integers,
    priors_and_thresholds: Floats,
    min_examples: int,
    bar_small: bool,
    probabilities: Floats,
    best: Integers,
    sure: Flags,
) -> bool:
    """Return readiness. Fill in probabilities for the classes in `order`, the best, and whether it is sure.

    `priors_and_thresholds` has a row for each column, where a prior of 0 stands for the class's mass. With
    `bar_small`, a class with too few examples gets no probability once two have enough. `scores` becomes log
    probabilities, unnormalised.
    """
    least, ready = least_examples(class_totals, min_examples)
    priors = np.empty(len(order))
    for column, class_id in enumerate(order):
        barred = bar_small and class_totals[class_id, EXAMPLES] < least
        prior = priors_and_thresholds[column, 0] or max(class_totals[class_id, MASS], 0.5)
        priors[column] = -np.inf if barred else np.log(prior)
    for message in range(len(scores) if len(order) else 0):
        top, total = 0, 0.0
        for column, class_id in enumerate(order):
            scores[message, class_id] += priors[column]
            top = column if scores[message, class_id] > scores[message, order[top]] else top
        for column, class_id in enumerate(order):
            lead = scores[message, class_id] - scores[message, order[top]]
            probabilities[message, column] = np.exp(lead) if lead else 1.0
            total += probabilities[message, column]
        for column in range(len(order)):
            probabilities[message, column] /= total
        best[message] = top
        sure[message] = (
            ready and known[message] and probabilities[message, top] >= priors_and_thresholds[top, 1]
        )
    return ready
