"""The ways in which the default rule reads the same counts, and what each usually weighs.

A reading is one of the kernel's sums for a class, times a factor that describes the message.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Flags, Floats, Integers
from stream_nb.kernels import scoring
from stream_nb.kernels.scoring import (
    CONSTANT,
    DETAILS,
    FACTORS,
    GRAMS,
    NO_GRAMS,
    PLAIN,
    ROOT_LENGTH,
    SEEN,
    SHARP,
    SMOOTH,
    STRONGEST,
    SUMS,
    UNKNOWN,
)


class _Reading(NamedTuple):
    factor: int
    sum: int
    usual: float
    # How far a model's own weight is likely to be from the usual one.
    spread: float


# These figures gave the best ranking and log loss over eight public streams together, each scored
# and then learned from an empty start.
_READINGS = [
    _Reading(CONSTANT, SHARP, 0.71, 0.14),
    _Reading(CONSTANT, SMOOTH, -0.4, 0.42),
    _Reading(CONSTANT, PLAIN, 0.97, 1.0),
    _Reading(CONSTANT, SEEN, -1.0, 17.0),
    _Reading(CONSTANT, GRAMS + SHARP, 0.22, 0.16),
    _Reading(CONSTANT, GRAMS + SMOOTH, 0.27, 0.66),
    _Reading(CONSTANT, GRAMS + PLAIN, 0.93, 2.2),
    _Reading(CONSTANT, GRAMS + SEEN, -4.1, 5.7),
    _Reading(UNKNOWN, SHARP, -0.75, 1.1),
    _Reading(ROOT_LENGTH, SHARP, 0.013, 0.012),
    _Reading(CONSTANT, STRONGEST, 0.65, 0.28),
]
USUAL: Floats = np.array([each.usual for each in _READINGS])
SPREADS: Floats = np.array([each.spread for each in _READINGS])
# Which readings are sharp, and which grow with the number of different tokens that a class has seen.
IS_SHARP: Flags = np.array(
    [each.factor == CONSTANT and each.sum in (SHARP, GRAMS + SHARP) for each in _READINGS]
)
OF_VOCABULARY: Flags = np.array(
    [each.sum in (PLAIN, SEEN, GRAMS + PLAIN, GRAMS + SEEN) for each in _READINGS]
)


def _terms() -> Floats:
    """For each reading, which factors times which sums it adds up."""
    terms = np.zeros((len(_READINGS), FACTORS, SUMS))
    for own, reading in zip(terms, _READINGS, strict=True):
        own[reading.factor, reading.sum] = 1
        # Where a message has no 4-grams its words stand in, so that one set of weights serves all models.
        if GRAMS <= reading.sum < 2 * GRAMS:
            own[NO_GRAMS, reading.sum - GRAMS] = 1
    return terms


TERMS = _terms()
# Each sampled message is fitted on so many leading classes, and on so many that stand for all the others.
_LEADING, _BANDS = 10, 6


def bands(classes: int) -> Integers:
    """Where each band of ranks starts, and the last ends. One class stands for each band in a fit.

    Without the low ranks, a label that is among them would always be the weakest there, and teach the fit
    that the weakest wins.
    """
    if classes <= _LEADING + _BANDS:
        return np.arange(classes + 1)
    edges = np.geomspace(_LEADING, classes - _BANDS, _BANDS + 1).round().astype(np.int64) + np.arange(
        _BANDS + 1
    )
    return np.concatenate([np.arange(_LEADING), edges])


class Workings(NamedTuple):
    """What `kernels.scoring.score` found in some messages, before any weight was applied."""

    details: NDArray[np.float32]
    # Of shape (messages, classes, sums), and the id of each of those classes.
    sums: NDArray[np.float32]
    class_ids: Integers

    @classmethod
    def of(cls, rows: NDArray[np.float32]) -> Workings:
        sums = rows[:, DETAILS:].reshape(len(rows), (rows.shape[1] - DETAILS) // SUMS, SUMS)
        return cls(rows[:, :DETAILS], sums, np.broadcast_to(np.arange(sums.shape[1]), sums.shape[:2]))

    def contenders(self, truth: Integers, taking: Integers) -> Workings:
        """Keep each message's true class, first, and a rival for each of the other `bands`."""
        strength = self.sums[:, taking, SHARP]
        strength[taking == truth[:, None]] = np.inf
        edges = bands(len(taking))
        ranks = (edges[:-1] + edges[1:] - 1) // 2
        class_ids = taking[np.argsort(-strength, axis=1, kind="stable")[:, ranks]]
        sums = np.take_along_axis(self.sums, class_ids[:, :, None], axis=1)
        return Workings(self.details.copy(), sums, class_ids)

    def readings(self) -> Floats:
        """Of shape (messages, classes, readings)."""
        by_sum = self.details[:, :FACTORS] @ TERMS.transpose(1, 2, 0).reshape(FACTORS, -1)
        readings: Floats = self.sums @ by_sum.reshape(len(by_sum), SUMS, -1)
        return readings

    def familiarity(self) -> Floats:
        """By class: the share of the message's tokens that it has seen, leaving out the commonest."""
        share: Floats = self.sums[:, :, SEEN] / np.maximum(self.details[:, [scoring.MOST_SEEN]], 1e-9)
        return share
