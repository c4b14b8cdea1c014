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
    classes: Integers,
    order: Integers,
    rules: Floats,
    min_examples: int,
    exclusive: bool,
) -> tuple[bool, Floats, Integers, Flags]:
    """Return readiness, probabilities for the classes in `order`, the best of those, and whether it is sure.

    `rules` has each column's fixed prior (0 to use its mass) and threshold. If `exclusive`, a class with too
    few examples gets no probability once two have enough. `scores` becomes log probabilities, unnormalised.
    """
    least, ready = least_examples(classes, min_examples)
    probabilities = np.empty((len(scores), len(order)))
    best, sure, priors = np.zeros(len(scores), np.int64), np.zeros_like(known), np.empty(len(order))
    for column, number in enumerate(order):
        barred = exclusive and classes[number, EXAMPLES] < least
        priors[column] = -np.inf if barred else np.log(rules[column, 0] or max(classes[number, MASS], 0.5))
    for message in range(len(scores) if len(order) else 0):
        top, total = 0, 0.0
        for column, number in enumerate(order):
            scores[message, number] += priors[column]
            top = column if scores[message, number] > scores[message, order[top]] else top
        for column, number in enumerate(order):
            lead = scores[message, number] - scores[message, order[top]]
            probabilities[message, column] = np.exp(lead) if lead else 1.0
            total += probabilities[message, column]
        for column in range(len(order)):
            probabilities[message, column] /= total
        best[message] = top
        sure[message] = ready and known[message] and probabilities[message, top] >= rules[top, 1]
    return ready, probabilities, best, sure
