"""Keep a sample of messages, and say when to refit."""

import numpy as np

from stream_nb.arrays import Bytes, Flags, Floats, Integers
from stream_nb.kernels.cells import EXAMPLES, MASS, ONE, amount_of
from stream_nb.kernels.compiling import inlined, kernel
from stream_nb.kernels.intrinsics import count_bits, load_eight, mix, multiply_high, pointer, wrapping_add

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
# A sketch has a byte of the least hash in each of so many bins. Two messages differ in about the same
# share of their sketches as of their keys, and are copies up to `_MOST_DIFFERENT`.
SKETCH_BYTES, _MOST_DIFFERENT = 16, 0.32
_LOW_BITS = 0x7F7F7F7F7F7F7F7F
# What to do about copies: nothing, report them, or also give them no more rows.
IGNORE, REPORT, HOLD = range(3)
# Copies are reported when they have so many rows. At the last figure they may be held.
_REPORTED_AT = (16, 32, 64)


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
def _checksum(keys: Integers, kept: int) -> int:
    """Of so many evenly spaced keys."""
    total = 0
    for at in range(kept):
        total = wrapping_add(total, keys[at if kept == len(keys) else at * len(keys) // kept])
    return int(total)


@inlined
def _row_of(checksums: Integers, rows: Floats, class_id: int, keys: Integers, numbers: Floats) -> int:
    """Return the row that has this message in this class, or -1."""
    kept, checksum = 0, 0
    for row in range(len(rows)):
        if rows[row, CLASS] != class_id or rows[row, FULL_SIZE] != len(keys):
            continue
        if rows[row, SIZE] != kept:
            kept, checksum = int(rows[row, SIZE]), _checksum(keys, int(rows[row, SIZE]))
        same = checksums[row] == checksum
        for field in range(len(numbers) * same):
            held = rows[row, NUMBERS + field]
            same &= held == numbers[field] or (np.isnan(held) and np.isnan(numbers[field]))
        if same:
            return row
    return -1


@inlined
def _sketch(keys: Integers, least: Integers, sketch: Bytes) -> None:
    """An empty bin gets zero."""
    least[:SKETCH_BYTES] = 1 << 62
    for key in keys:
        hashed = mix(key, 0x4D5A2DA51DE1AA47) & (1 << 62) - 1
        least[hashed % SKETCH_BYTES] = min(least[hashed % SKETCH_BYTES], hashed)
    for at in range(SKETCH_BYTES):
        sketch[at] = 0 if least[at] == 1 << 62 else 1 + least[at] // SKETCH_BYTES % 255


@inlined
def _nonzero_bytes(eight: int) -> int:
    return int(count_bits((wrapping_add(eight & _LOW_BITS, _LOW_BITS) | eight) & ~_LOW_BITS))


@inlined
def _find_copies(
    sketches: Bytes, rows: Floats, class_id: int, sketch: Bytes, copies: Integers
) -> tuple[int, int]:
    """Fill `copies` with the class's rows that are nearly this message. Return how many, and the weakest."""
    found, weakest, theirs = 0, 0, pointer(sketches)
    low, high = load_eight(pointer(sketch), 0), load_eight(pointer(sketch), 8)
    for row in range(len(rows)):
        their_low, their_high = (
            load_eight(theirs, row * SKETCH_BYTES),
            load_eight(theirs, row * SKETCH_BYTES + 8),
        )
        differ = _nonzero_bytes(low ^ their_low) + _nonzero_bytes(high ^ their_high)
        if differ > _MOST_DIFFERENT * SKETCH_BYTES or rows[row, CLASS] != class_id:
            continue
        if differ <= _MOST_DIFFERENT * (_nonzero_bytes(low | their_low) + _nonzero_bytes(high | their_high)):
            weakest = row if not found or rows[row, PRIORITY] < rows[weakest, PRIORITY] else weakest
            copies[found], found = row, found + 1
    return found, weakest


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
    rows: Floats,
    held: Integers,
    sketches: Bytes,
    checksums: Integers,
    sources: Integers,
    copies: Integers,
    most_keys: int,
    on_copies: int,
    keys: Integers,
    bounds: Integers,
    numbers: Floats,
    their_rows: Floats,
    their_sketches: Bytes,
    class_ids: Integers,
    weights: Floats,
    serials: Integers,
    wanted: Flags,
    first: int,
) -> tuple[int, bool, int]:
    """Keep each class's messages of highest priority, taking rows from the class that holds most.

    A priority is drawn at random from a message and its serial number in its class, so the sample is the same
    however the classes are interleaved. One that has the serial 0 or is not `wanted` is passed over, and one
    with a negative weight leaves the sample. `numbers` has a row for each message, with as many fields as
    `rows` has. `their_rows` and `their_sketches` are empty unless the messages come from another sample.

    The caller holds the keys, up to `most_keys` for a row. One that changes gets its message's number in
    `sources`, or the source of the row that moved there. The work starts at message `first`, and stops early
    to report copies. Return the next message, whether any row changed, and how many rows were then put in
    `copies`. Mutates the first six arrays.
    """
    # The row that each class would give up, plus one, or zero where that is yet to be found.
    weakest, (used, largest), changed = np.zeros_like(held), _survey(held), False
    spare = len(rows)
    for message in range(first, len(class_ids)):
        class_id, own, found = class_ids[message], keys[bounds[message] : bounds[message + 1]], 0
        if np.signbit(weights[message]):
            row = _row_of(checksums, rows[:used], class_id, own, numbers[message])
            if row < 0:
                continue
            held[class_id] -= 1
            checksums[row], sources[row] = checksums[used - 1], sources[used - 1]
            for column in range(rows.shape[1]):
                rows[row, column] = rows[used - 1, column]
            for at in range(SKETCH_BYTES):
                sketches[row, at] = sketches[used - 1, at]
        else:
            if len(own) + numbers.shape[1] == 0 or serials[message] == 0 or not wanted[message]:
                continue
            luck = mix((own[len(own) // 2] if len(own) else 0) ^ 0x2D358DCCAA6C78A5, serials[message])
            lot = (multiply_high(mix(luck, 0x4B33A62ED433D4A3), 1 << 40) + 1) * 2.0**-40
            row, full_size = used, len(own)
            priority = np.log(weights[message] / lot) + serials[message] / HORIZON
            if len(their_rows):
                full_size, priority = int(their_rows[message, FULL_SIZE]), their_rows[message, PRIORITY]
            if used == len(rows):
                victim = largest if held[class_id] < max(held[largest] - 1, 1) else class_id
                weakest[victim] = weakest[victim] or _weakest(rows, victim) + 1
                row = weakest[victim] - 1
                if victim == class_id and priority <= rows[row, PRIORITY]:
                    continue
            if on_copies != IGNORE:
                if len(their_sketches):
                    for at in range(SKETCH_BYTES):
                        sketches[spare, at] = their_sketches[message, at]
                else:
                    _sketch(own, copies, sketches[spare])
                found, copy = _find_copies(sketches, rows[:used], class_id, sketches[spare], copies)
                if on_copies == HOLD and found > _REPORTED_AT[-1] and not len(their_rows):
                    if priority <= rows[copy, PRIORITY]:
                        continue
                    row = copy
            if row < used:
                held[int(rows[row, CLASS])] -= 1
            held[class_id], kept = held[class_id] + 1, min(len(own), most_keys)
            rows[row, SIZE], rows[row, CLASS], rows[row, FULL_SIZE] = kept, class_id, full_size
            rows[row, WEIGHT], rows[row, PRIORITY] = weights[message], priority
            checksums[row], sources[row] = _checksum(own, kept), message
            for field in range(numbers.shape[1]):
                rows[row, NUMBERS + field] = numbers[message, field]
            for at in range(SKETCH_BYTES):
                sketches[row, at] = sketches[spare, at]
        (used, largest), changed = _survey(held), True
        for other in range(len(held)):
            weakest[other] = 0
        if found in _REPORTED_AT:
            return message + 1, True, found
    return len(class_ids), changed, 0


@kernel
def own_counts(rows: Floats) -> Integers:
    """Return the `left_out` argument of `kernels.scoring.score` for these rows."""
    own = np.empty((len(rows), 3), np.int64)
    for row in range(len(rows)):
        own[row, 0], own[row, 1] = rows[row, FULL_SIZE], rows[row, CLASS]
        own[row, 2] = round(amount_of(rows[row, WEIGHT], int(rows[row, FULL_SIZE]), True))
    return own
