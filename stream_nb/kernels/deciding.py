"""Turn any rule's evidence into probabilities."""

import numpy as np

from stream_nb.arrays import Bytes, Flags, Floats, Integers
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
    doubts: Bytes,
    class_totals: Integers,
    totals_as_read: Integers,
    order: Integers,
    priors_and_thresholds: Floats,
    min_examples: int,
    bar_small: bool,
    probabilities: Floats,
    best: Integers,
    sure: Flags,
) -> bool:
    """Return readiness. Fill in probabilities for the classes in `order`, the best, and whether it is sure.

    `priors_and_thresholds` has a row for each column, where a prior of 0 stands for the class's mass: as the
    rule read it, or in full for a message with no evidence. With `bar_small`, a class with too few examples
    gets no probability once two have enough. `doubts` may be empty. `scores` becomes log probabilities,
    unnormalised, and `known` whether a low enough threshold would make the message sure.
    """
    least, ready = least_examples(class_totals, min_examples)
    priors = np.empty((2, len(order)))
    for column, class_id in enumerate(order):
        barred = bar_small and class_totals[class_id, EXAMPLES] < least
        for row, mass in enumerate((class_totals[class_id, MASS], totals_as_read[class_id, MASS])):
            priors[row, column] = (
                -np.inf if barred else np.log(priors_and_thresholds[column, 0] or max(mass, 0.5))
            )
    for message in range(len(scores) if len(order) else 0):
        top, total = 0, 0.0
        for column, class_id in enumerate(order):
            scores[message, class_id] += priors[int(known[message]), column]
            top = column if scores[message, class_id] > scores[message, order[top]] else top
        for column, class_id in enumerate(order):
            lead = scores[message, class_id] - scores[message, order[top]]
            probabilities[message, column] = np.exp(lead) if lead else 1.0
            total += probabilities[message, column]
        for column in range(len(order)):
            probabilities[message, column] /= total
        best[message] = top
        known[message] &= ready and not (len(doubts) and doubts[message, order[top]])
        sure[message] = known[message] and probabilities[message, top] >= priors_and_thresholds[top, 1]
    return ready
