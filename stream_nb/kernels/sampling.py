"""Keep a sample of messages, and say when to refit."""

import numpy as np

from stream_nb.arrays import Flags, Floats, Integers
from stream_nb.kernels.cells import EXAMPLES, MASS, ONE, amount_of
from stream_nb.kernels.compiling import inlined, kernel
from stream_nb.kernels.intrinsics import mix, multiply_high

# The columns of `rows`: how many keys are kept, the class, how many keys there were, the weight, and the
# priority with which the message stays in the sample. Any numeric fields follow, from `NUMBERS` on.
SIZE, CLASS, FULL_SIZE, WEIGHT, PRIORITY, NUMBERS = range(6)
# The items of `schedule`: growth and changes since the last refit, and changes ever.
GROWTH, SINCE, CHANGES = range(3)
# Refit when the classes have grown by this much on average, or after this many changes at the latest.
_REFIT_GROWTH, _REFIT_CHANGES = 0.075, 10_000
# Past this many examples a class hardly moves the fit, so its growth counts for less, down to a quarter.
_SETTLED, _LEAST_PULL = 1000, 0.25
# However old the model, a class's sample turns over about once in this many of its messages.
HORIZON = 50_000


@kernel
def advance(
    schedule: Floats,
    class_totals: Integers,
    class_ids: Integers,
    weights: Floats,
    min_examples: int,
    serials: Integers,
) -> tuple[int, bool]:
    """Return after how many changes the last refit is due (0: none), and whether a class may gain its first
    example or lose its last.

    Refits depend on the sequence alone, never on how it is cut into batches. Mutates `schedule`, and sets in
    `serials` each message's serial number in its class, if the class takes part.
    """
    counted = class_totals.copy()
    enough, due, turnover = 0, 0, False
    for class_id in range(len(class_totals)):
        enough += class_totals[class_id, EXAMPLES] >= min_examples
    for change, class_id in enumerate(class_ids):
        before = counted[class_id, EXAMPLES] >= min_examples
        counted[class_id, EXAMPLES] += -1 if np.signbit(weights[change]) else 1
        counted[class_id, MASS] += round(weights[change] * ONE)
        after = counted[class_id, EXAMPLES] >= min_examples
        turnover |= counted[class_id, EXAMPLES] <= 1
        schedule[CHANGES] += 1
        # A class that takes no part in scoring, a mistyped label say, must not disturb the others' fit.
        if before or after or enough < 2:
            share = min(abs(weights[change]) * ONE / max(counted[class_id, MASS], 1), 1)
            serials[change] = counted[class_id, EXAMPLES]
            pull = max(_SETTLED / max(counted[class_id, EXAMPLES], _SETTLED), _LEAST_PULL)
            schedule[GROWTH] += pull * share / max(enough, 2)
            schedule[SINCE] += 1
            if schedule[GROWTH] >= _REFIT_GROWTH or schedule[SINCE] >= _REFIT_CHANGES or before != after:
                schedule[GROWTH], schedule[SINCE], due = 0, 0, change + 1
        enough += int(after) - int(before)
    return due, turnover


@inlined
def _forget(
    sample: Integers, rows: Floats, used: int, class_id: int, keys: Integers, numbers: Floats
) -> bool:
    """If the sample has this message in this class, move the last row over it."""
    size = min(len(keys), sample.shape[1])
    for row in range(used):
        same = rows[row, CLASS] == class_id and rows[row, FULL_SIZE] == len(keys)
        for at in range(size * same):
            same &= sample[row, at] == keys[at * len(keys) // size]
        for field in range(len(numbers) * same):
            held = rows[row, NUMBERS + field]
            same &= held == numbers[field] or (np.isnan(held) and np.isnan(numbers[field]))
        if same:
            for at in range(sample.shape[1]):
                sample[row, at] = sample[used - 1, at]
            for column in range(rows.shape[1]):
                rows[row, column] = rows[used - 1, column]
            return True
    return False


@inlined
def _weakest(rows: Floats, class_id: int) -> int:
    weakest, least = 0, np.inf
    for row in range(len(rows)):
        if (rows[row, CLASS] == class_id) & (rows[row, PRIORITY] < least):
            weakest, least = row, rows[row, PRIORITY]
    return weakest


@inlined
def _survey(held: Integers) -> tuple[int, int]:
    """Return how many rows are used, and which class holds most."""
    used = largest = 0
    for class_id in range(len(held)):
        used, largest = used + held[class_id], class_id if held[class_id] > held[largest] else largest
    return used, largest


@kernel
def offer(
    sample: Integers,
    rows: Floats,
    held: Integers,
    keys: Integers,
    bounds: Integers,
    numbers: Floats,
    their_rows: Floats,
    class_ids: Integers,
    weights: Floats,
    serials: Integers,
    wanted: Flags,
) -> None:
    """Keep each class's messages of highest priority, taking rows from the class that holds most.

    A priority is drawn at random from a message and its serial number in its class, so the sample is the same
    however the classes are interleaved. A long message keeps evenly spaced keys. One that has the serial 0
    or is not `wanted` is passed over, and one with a negative weight leaves the sample. `numbers` has a row
    for each message, with as many fields as `rows` has. `their_rows` is empty unless the messages come from
    another sample. Mutates the first three arrays.
    """
    # The row that each class would give up, plus one, or zero where that is yet to be found.
    weakest, (used, largest) = np.zeros_like(held), _survey(held)
    for message, class_id in enumerate(class_ids):
        start, size = bounds[message], bounds[message + 1] - bounds[message]
        if np.signbit(weights[message]):
            if not _forget(sample, rows, used, class_id, keys[start : start + size], numbers[message]):
                continue
            held[class_id] -= 1
        else:
            if size + numbers.shape[1] == 0 or serials[message] == 0 or not wanted[message]:
                continue
            luck = mix((keys[start + size // 2] if size else 0) ^ 0x2D358DCCAA6C78A5, serials[message])
            lot = (multiply_high(mix(luck, 0x4B33A62ED433D4A3), 1 << 40) + 1) * 2.0**-40
            row, full_size, priority = used, size, np.log(weights[message] / lot) + serials[message] / HORIZON
            if len(their_rows):
                full_size, priority = int(their_rows[message, FULL_SIZE]), their_rows[message, PRIORITY]
            if used == len(sample):
                victim = largest if held[class_id] < max(held[largest] - 1, 1) else class_id
                weakest[victim] = weakest[victim] or _weakest(rows, victim) + 1
                row = weakest[victim] - 1
                if victim == class_id and priority <= rows[row, PRIORITY]:
                    continue
                held[victim] -= 1
            held[class_id], kept = held[class_id] + 1, min(size, sample.shape[1])
            for at in range(kept):
                sample[row, at] = keys[start + (at if kept == size else at * size // kept)]
            rows[row, SIZE], rows[row, CLASS], rows[row, FULL_SIZE] = kept, class_id, full_size
            rows[row, WEIGHT], rows[row, PRIORITY] = weights[message], priority
            for field in range(numbers.shape[1]):
                rows[row, NUMBERS + field] = numbers[message, field]
        used, largest = _survey(held)
        for other in range(len(held)):
            weakest[other] = 0


@kernel
def own_counts(rows: Floats) -> Integers:
    """Return the `left_out` argument of `kernels.scoring.score` for these rows."""
    own = np.empty((len(rows), 3), np.int64)
    for row in range(len(rows)):
        own[row, 0], own[row, 1] = rows[row, SIZE], rows[row, CLASS]
        own[row, 2] = round(amount_of(rows[row, WEIGHT], int(rows[row, FULL_SIZE]), True))
    return own
