"""Set the limits past which a message is too unlike the sample for its probability to be trusted.

A fit only holds for messages like those that it was made on. Two kinds are not: one that is mostly new to its
class, and one that joins passages of two classes, as spam does that is padded with good text.
"""

from typing import Any

import numpy as np

from stream_nb.arrays import Flags, Floats
from stream_nb.kernels.scoring import LEADERS, OPPOSITION, PASSAGES
from stream_nb.scoring.readings import Workings
from stream_nb.settings import Kind

# Limits come from the rows whose label has at least this probability, so wrong labels do not widen them.
_CONFIDENT = 0.9
# A class with so many of those gets limits of its own.
_OWN_ROWS = 50
# The familiarity that is always enough. Lines of another system's log are 0.05 to 0.25 familiar, and a known
# line with one new word about 0.6. People do not repeat themselves as programs do, so their text needs less,
# and less still while the sample is too small to show how they write.
_FAMILIAR_LOG, _FAMILIAR_TEXT, _ENOUGH_ROWS = 1 / 3, 0.2, 400
# At most about this share of real messages is past the limit for each kind of passage.
_OPPOSED_SHARE = 0.012
# A passage does not count until it says this part of what a weak message of another class says in all.
_WEAK_SHARE, _PART = 0.03, 0.3
# A few words out of place give this much at either end of a message, and a quoted sentence anywhere.
_LEAST_OPPOSITION = (28.0, 28.0, 100.0)


def limits(workings: Workings, belief: Floats, classes: int, kind: Kind) -> Floats:
    """Return the last columns of the kernel's `by_class`. `belief` is the probability of each row's label."""
    truth, details = workings.class_ids[:, 0], workings.details
    rows, place = np.arange(len(truth)), (details[:, LEADERS + 1] == truth).astype(np.int64)
    by_leader = details[:, OPPOSITION:].reshape(len(truth), 2, PASSAGES)
    opposition, support = by_leader[rows, place], by_leader[rows, 1 - place, -1]
    familiarity, confident = workings.familiarity()[:, 0], belief >= _CONFIDENT
    familiar = _FAMILIAR_LOG if kind == "log" else _FAMILIAR_TEXT * min(len(truth) / _ENOUGH_ROWS, 1)

    def of(own: Flags, others: Flags) -> list[float]:
        # Where new words are the rule, as in a young model, they are no cause for doubt.
        usual = max(0.7 * _quantile(familiarity[own], 0.01), 0.6 * _quantile(familiarity[own], 0.1))
        weak = _PART * _quantile(support[others], _WEAK_SHARE) if others.any() else 0
        most = np.maximum(_quantile(opposition[own], 1 - _OPPOSED_SHARE), _LEAST_OPPOSITION)
        return [min(usual, familiar), *np.maximum(most, weak)]

    table = np.tile(of(confident if confident.any() else ~confident, confident), (classes, 1))
    for class_id in np.flatnonzero(np.bincount(truth, confident) >= _OWN_ROWS):
        table[class_id] = of(confident & (truth == class_id), confident & (truth != class_id))
    return table


def _quantile(values: Floats, share: float) -> Any:
    """numpy's own takes far longer on so few."""
    return np.sort(values, axis=0)[round(share * (len(values) - 1))]
