"""Keep the calibration sample, say when to refit, and take one step of the fit."""

import numpy as np

from stream_nb.arrays import Floats, Integers
from stream_nb.kernels.cells import EXAMPLES, MASS, ONE, amount_of
from stream_nb.kernels.compiling import inlined, kernel
from stream_nb.kernels.intrinsics import mix, multiply_high

# The columns of `rows`: how many keys are kept, the class, how many keys there were, the weight, and the
# logarithm of the message's claim to stay.
SIZE, CLASS, FULL_SIZE, WEIGHT, MERIT = range(5)
# The items of `pace`: growth and changes since the last refit, and changes ever.
GROWTH, SINCE, CHANGES = range(3)
# Refit when the classes have grown by this much on average, or after this many changes at the latest.
_REFIT_GROWTH, _REFIT_CHANGES = 0.075, 10_000
# Past this many examples a class hardly moves the fit, so its growth counts for less, down to a quarter.
_SETTLED, _LEAST_PULL = 1000, 0.25
# However old the model, a class's sample turns over about once in this many of its messages.
HORIZON = 50_000


@kernel
def advance(
    pace: Floats, classes: Integers, numbers: Integers, weights: Floats, min_examples: int
) -> tuple[int, Floats, Integers, bool]:
    """Return after how many changes the last refit is due (0: none), each one's share of its class and serial
    number in it, and whether any class gains its first example or loses its last.

    Refits depend on the sequence alone, never on how it is cut into batches. Mutates `pace`.
    """
    counted, shares, serials = classes.copy(), np.zeros(len(numbers)), np.zeros_like(numbers)
    enough, due, turnover = 0, 0, False
    for number in range(len(classes)):
        enough += classes[number, EXAMPLES] >= min_examples
    for change, number in enumerate(numbers):
        before = counted[number, EXAMPLES] >= min_examples
        counted[number, EXAMPLES] += -1 if np.signbit(weights[change]) else 1
        counted[number, MASS] += round(weights[change] * ONE)
        after = counted[number, EXAMPLES] >= min_examples
        turnover |= counted[number, EXAMPLES] <= 1
        pace[CHANGES] += 1
        # A class that takes no part in scoring, a mistyped label say, must not disturb the others' fit.
        if before or after or enough < 2:
            shares[change] = min(abs(weights[change]) * ONE / max(counted[number, MASS], 1), 1)
            serials[change] = counted[number, EXAMPLES]
            pull = max(_SETTLED / max(counted[number, EXAMPLES], _SETTLED), _LEAST_PULL)
            pace[GROWTH] += pull * shares[change] / max(enough, 2)
            pace[SINCE] += 1
            if pace[GROWTH] >= _REFIT_GROWTH or pace[SINCE] >= _REFIT_CHANGES or before != after:
                pace[GROWTH], pace[SINCE], due = 0, 0, change + 1
        enough += int(after) - int(before)
    return due, shares, serials, turnover


@inlined
def _forget(sample: Integers, rows: Floats, used: int, number: int, keys: Integers) -> bool:
    """If the sample has this message in this class, move the last row over it."""
    size = min(len(keys), sample.shape[1])
    for row in range(used):
        same = rows[row, CLASS] == number and rows[row, FULL_SIZE] == len(keys)
        for at in range(size * same):
            same &= sample[row, at] == keys[at * len(keys) // size]
        if same:
            for at in range(sample.shape[1]):
                sample[row, at] = sample[used - 1, at]
            for column in range(rows.shape[1]):
                rows[row, column] = rows[used - 1, column]
            return True
    return False


@inlined
def _weakest(rows: Floats, number: int) -> int:
    weakest, least = 0, np.inf
    for row in range(len(rows)):
        if (rows[row, CLASS] == number) & (rows[row, MERIT] < least):
            weakest, least = row, rows[row, MERIT]
    return weakest


@inlined
def _survey(held: Integers) -> tuple[int, int]:
    """Return how many rows are used, and which class holds most."""
    used = largest = 0
    for number in range(len(held)):
        used, largest = used + held[number], number if held[number] > held[largest] else largest
    return used, largest


@kernel
def offer(
    sample: Integers,
    rows: Floats,
    held: Integers,
    keys: Integers,
    bounds: Integers,
    their_rows: Floats,
    numbers: Integers,
    weights: Floats,
    serials: Integers,
) -> None:
    """Keep each class's messages of highest merit, taking rows from the class that holds most.

    Merit is drawn by lot from a message and its serial number in its class, so the sample is the same however
    the classes are interleaved. A long message keeps evenly spaced keys. One with the serial 0 is passed
    over, and one with a negative weight leaves the sample. `their_rows` is empty unless the messages come
    from another sample. Mutates the first three arrays.
    """
    # The row that each class would give up, plus one, or zero where that is yet to be found.
    weakest, (used, largest) = np.zeros_like(held), _survey(held)
    for message, number in enumerate(numbers):
        start, size = bounds[message], bounds[message + 1] - bounds[message]
        if np.signbit(weights[message]):
            if not _forget(sample, rows, used, number, keys[start : start + size]):
                continue
            held[number] -= 1
        else:
            if size == 0 or serials[message] == 0:
                continue
            luck = mix(keys[start + size // 2] ^ 0x2D358DCCAA6C78A5, serials[message])
            lot = (multiply_high(mix(luck, 0x4B33A62ED433D4A3), 1 << 40) + 1) * 2.0**-40
            row, full_size, merit = used, size, np.log(weights[message] / lot) + serials[message] / HORIZON
            if len(their_rows):
                full_size, merit = int(their_rows[message, FULL_SIZE]), their_rows[message, MERIT]
            if used == len(sample):
                victim = largest if held[number] < max(held[largest] - 1, 1) else number
                weakest[victim] = weakest[victim] or _weakest(rows, victim) + 1
                row = weakest[victim] - 1
                if victim == number and merit <= rows[row, MERIT]:
                    continue
                held[victim] -= 1
            held[number], kept = held[number] + 1, min(size, sample.shape[1])
            for at in range(kept):
                sample[row, at] = keys[start + (at if kept == size else at * size // kept)]
            rows[row, SIZE], rows[row, CLASS], rows[row, FULL_SIZE] = kept, number, full_size
            rows[row, WEIGHT], rows[row, MERIT] = weights[message], merit
        used, largest = _survey(held)
        for other in range(len(held)):
            weakest[other] = 0


@kernel
def own_counts(rows: Floats) -> Integers:
    """Return the `left_out` argument of `weigh` for these rows."""
    own = np.empty((len(rows), 3), np.int64)
    for row in range(len(rows)):
        own[row, 0], own[row, 1] = rows[row, SIZE], rows[row, CLASS]
        own[row, 2] = round(amount_of(rows[row, WEIGHT], int(rows[row, FULL_SIZE]), True))
    return own


@kernel
def log_loss(
    fitted: Floats, scores: Floats, truth: Integers, weights: Floats, log_priors: Floats
) -> tuple[float, Floats, Floats]:
    """Return the weighted loss at `fitted` (a slope, then offsets or none), its gradient and its Hessian."""
    size, count = len(fitted), len(log_priors)
    loss, gradient, hessian, odds = 0.0, np.zeros(size), np.zeros((size, size)), np.empty(count)
    for row, weight in enumerate(weights):
        if weight == 0:
            continue
        top, total, mean = -np.inf, 0.0, 0.0
        for number in range(count):
            odds[number] = fitted[0] * scores[row, number] + log_priors[number]
            odds[number] += fitted[1 + number] if size > 1 else 0
            top = max(top, odds[number])
        loss += weight * (top - odds[truth[row]])
        for number in range(count):
            odds[number] = np.exp(odds[number] - top) if odds[number] < top else 1.0
            total, mean = total + odds[number], mean + odds[number] * scores[row, number]
        loss, mean = loss + weight * np.log(total), mean / total
        gradient[0] += weight * (mean - scores[row, truth[row]])
        for number in range(count):
            share, spread = weight * odds[number] / total, scores[row, number] - mean
            hessian[0, 0] += share * spread * spread
            if size > 1:
                gradient[1 + number] += share - weight * (number == truth[row])
                hessian[0, 1 + number] = hessian[1 + number, 0] = hessian[0, 1 + number] + share * spread
                hessian[1 + number, 1 + number] += share
                share /= total
                for other in range(count):
                    hessian[1 + number, 1 + other] -= share * odds[other]
    return loss, gradient, hessian
