"""Fit the weights that turn readings into probabilities that mean what they say.

Each message of a sample is read with its own counts left out, and a logistic regression is run on those
readings. The order in which the classes were learned plays no part.
"""

from typing import NamedTuple

import numpy as np

from stream_nb.arrays import Floats, Integers, NamedArrays
from stream_nb.kernels.scoring import CONSTANT, FACTORS, LOG_LENGTH, PASSAGES, ROOT_LENGTH, UNKNOWN
from stream_nb.scoring import regression
from stream_nb.scoring.doubts import limits
from stream_nb.scoring.mistakes_only import RecentAnswers, margins_of, steepness
from stream_nb.scoring.readings import IS_SHARP, OF_VOCABULARY, SPREADS, TERMS, USUAL, Workings, bands
from stream_nb.settings import Kind

# The usual weights may also be scaled together, as wrong labels and a narrow vocabulary call for.
_SCALE_SPREAD = 0.5
# With more than two classes a weight's spread is this, divided by the typical size of its reading. Twice as
# much, or two thirds, was less accurate on both of two corpora.
_MANY_CLASSES_SPREAD = 0.55
# A small class has seen fewer of the tokens that it could have. One weight for its size makes up for that.
_SIZE_SPREAD = 1.0
# Each class has weights of its own for these factors, while there are few enough to share the sample.
_OWN_FACTORS, _OWN_SPREADS, _FEW_CLASSES = [CONSTANT, UNKNOWN, LOG_LENGTH], [3.0, 5.0, 1.3], 8
# Wrong labels cannot be told from messages that could truly be of either class. Past this share the second is
# likelier, so less and less is put down to error, and from twice this share on, nothing.
_PLAUSIBLY_WRONG = 0.1
# A class is recognised if this share of its rows get at least this probability.
_LEAST_RECOGNISED, _RECOGNISED = 0.03, 0.7
# From this share on, the sample is read and fitted again without what wrong labels added. With 5% wrong, that
# makes about four more messages in a hundred `sure`.
_NOTABLY_WRONG = 0.015
# A sample this small has all spreads but the scale's halved. From five examples a class, that makes a quarter
# fewer errors on mail.
_FEW_ROWS = 20
# Before the first fit, a handful of examples have to stand for their classes.
_UNFITTED_TRUST = 0.6
# In a young class, the vocabulary says little but how long its examples happened to be. So the readings of it
# count for nothing up to the first of these numbers of examples a class, and fully from the second.
_YOUNG, _GROWN = 5, 10


class Calibration(NamedTuple):
    """`weights` and `by_class` are as `kernels.scoring` describes them."""

    weights: Floats
    by_class: Floats
    # The mean of each factor in the sample.
    usual_factors: Floats
    # The share of the labels that are wrong, or NaN if that is not known.
    wrong_share: float

    def arrays(self) -> NamedArrays:
        return {f"fit.{name}": np.array(part, ndmin=1) for name, part in self._asdict().items()}

    @classmethod
    def of(cls, arrays: NamedArrays) -> Calibration:
        weights, by_class, usual_factors, wrong_share = (arrays[f"fit.{name}"].copy() for name in cls._fields)
        return cls(weights, by_class, usual_factors, wrong_share.item())


def uncalibrated(classes: int = 2, longest: float = 1000, leak: float = 0) -> Calibration:
    """The usual weights, under which a message counts as no longer than `longest` tokens."""
    # From a few examples of many classes, the other readings mostly favour the one with the longest.
    usual = USUAL * (IS_SHARP | (classes <= 2))
    weights, no_classes = (
        _by_factor(_UNFITTED_TRUST * usual, 0, longest, leak),
        np.empty((0, FACTORS + 1 + PASSAGES)),
    )
    return Calibration(weights, no_classes, np.zeros(FACTORS), np.nan)


def leak_of(calibration: Calibration, classes: int) -> float:
    """The share of each class's counts to take out of the others, as put there by wrong labels."""
    wrong = _plausible(calibration.wrong_share, classes)
    return wrong / (1 - wrong)


def calibrate(
    workings: Workings,
    leak: float,
    weights: Floats,
    mass: Floats,
    examples: int,
    answers: RecentAnswers,
    kind: Kind,
) -> Calibration:
    """`workings` are the contenders for the sample's messages, read less `leak`, which have these `weights`.

    `mass` is zero for a class that takes no part. The others have so many `examples` together.
    """
    taking, truth = np.flatnonzero(mass), workings.class_ids[:, 0]
    # Weighted back to the classes' sizes, to a total that says how much the sample knows.
    weights = np.maximum(weights, 1e-30)
    weights *= mass[truth] / np.bincount(truth, weights)[truth]
    weights *= len(weights) / weights.sum()
    log_priors = np.zeros(len(mass))
    log_priors[taking] = np.log(mass[taking]) - np.log(mass[taking]).mean()
    usual_factors = weights @ workings.details[:, :FACTORS] / len(weights)
    trust = np.where(OF_VOCABULARY, np.interp(examples / len(taking), (_YOUNG, _GROWN), (0, 1)), 1)
    readings, priors = workings.readings(), log_priors[workings.class_ids]

    # Centred, so that a class's offset is the one at a usual message.
    centres = usual_factors[_OWN_FACTORS] * np.not_equal(_OWN_FACTORS, CONSTANT)
    owners = taking if len(taking) <= _FEW_CLASSES else taking[:0]
    usual_scores, own = readings @ (trust * USUAL), _own_features(workings, owners, centres)
    shared = np.concatenate([readings, usual_scores[:, :, None]], axis=2)
    spreads = np.concatenate([_spreads(shared, len(taking)), [_SIZE_SPREAD], _OWN_SPREADS * len(owners)])
    spreads[np.arange(len(spreads)) != len(USUAL)] *= len(weights) / (len(weights) + _FEW_ROWS)
    spreads[: len(trust)] *= trust
    features = np.concatenate([shared, priors[:, :, None], own], axis=2)
    base = priors + usual_scores + np.log(np.diff(bands(len(taking))))
    fit = _fit(features, base, weights, spreads, truth, len(taking))
    shifts, wrong_share, margins = fit.coefficients, fit.wrong_share, margins_of(priors + usual_scores)
    if answers.are_mistakes(float(np.average(fit.belief, weights=weights)), margins, examples):
        # The regression has fitted little but noise. The usual weights do better, with a steeper slope.
        shifts, wrong_share = np.zeros_like(shifts), np.nan
        shifts[len(USUAL) : len(USUAL) + 2] = steepness(margins) - 1

    by_reading, (scale, size_weight), by_owner = np.split(shifts, [len(USUAL), len(USUAL) + 2])
    offsets = np.zeros((len(mass), FACTORS))
    offsets[np.ix_(owners, _OWN_FACTORS)] = by_owner.reshape(-1, len(_OWN_FACTORS))
    offsets[:, CONSTANT] += size_weight * log_priors - offsets[:, _OWN_FACTORS] @ centres
    lengths = workings.details[:, ROOT_LENGTH] ** 2 - 1
    return Calibration(
        _by_factor(
            (1 + scale) * trust * USUAL + by_reading, float(lengths.min()), float(lengths.max()), leak
        ),
        np.hstack([offsets, limits(workings, fit.belief, len(mass), kind)]),
        usual_factors,
        wrong_share,
    )


def _fit(
    features: Floats, base: Floats, weights: Floats, spreads: Floats, truth: Integers, classes: int
) -> regression.Regression:
    """Allow for as many wrong labels as is plausible. `wrong_share` is the free estimate, or NaN."""
    problem = (features, base, weights, spreads, classes)
    free = regression.fit(*problem, most_wrong=1 - 1 / classes)
    if free.wrong_share <= _NOTABLY_WRONG:
        return free
    # A model that only ever answers the commonest label would put all the others down to error.
    recognised = np.bincount(truth, free.belief > _RECOGNISED) > _LEAST_RECOGNISED * np.bincount(truth)
    share = free.wrong_share if np.count_nonzero(recognised) >= 2 else np.nan
    if (plausible := _plausible(share, classes)) == share:
        return free
    return regression.fit(*problem, most_wrong=plausible)._replace(wrong_share=share)


def _plausible(wrong_share: float, classes: int) -> float:
    """Real doubt is among a few classes, so with many it is not mistaken for labels that fall anywhere."""
    most = _PLAUSIBLY_WRONG * min(classes / 2, 4)
    return max(min(wrong_share, 2 * most - wrong_share), 0) if wrong_share > _NOTABLY_WRONG else 0


def _spreads(shared: Floats, classes: int) -> Floats:
    """The usual weights are for two classes. With more, the readings shrink, each at its own rate."""
    usual = np.append(SPREADS, _SCALE_SPREAD)
    if classes == 2:
        return usual
    sizes = np.sqrt(np.mean((shared[:, 1:] - shared[:, :1]) ** 2, axis=(0, 1)))
    spreads: Floats = np.minimum(_MANY_CLASSES_SPREAD / np.maximum(sizes, 1e-9), usual * classes)
    return spreads


def _own_features(workings: Workings, owners: Integers, centres: Floats) -> Floats:
    """A column for each of these classes and each factor, which is zero for every other class."""
    is_owner = workings.class_ids[:, :, None, None] == owners[:, None]
    features: Floats = is_owner * (workings.details[:, _OWN_FACTORS] - centres)[:, None, None]
    return features.reshape(*workings.class_ids.shape, len(owners) * len(_OWN_FACTORS))


def _by_factor(weights: Floats, shortest: float, longest: float, leak: float) -> Floats:
    """A length outside the sample's is not extrapolated to."""
    return np.hstack([np.tensordot(weights, TERMS, 1), np.tile([shortest, longest, leak], (FACTORS, 1))])
