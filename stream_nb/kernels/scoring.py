"""Read counts as evidence under the default rule, and turn any rule's evidence into probabilities."""

import numpy as np

from stream_nb.arrays import Flags, Floats, Integers
from stream_nb.kernels.cells import (
    CLASS_BITS,
    CLASS_MASK,
    DAMPED_ONE,
    EXAMPLES,
    MASS,
    NOT_PAIR,
    ONE,
    PAIR_BITS,
    PAIR_MAX,
    PAIR_SHIFT,
    PREFETCH,
    SEED,
    TOTAL,
    VALUE,
    find,
    home,
    read_cells,
)
from stream_nb.kernels.compiling import kernel, step, summing
from stream_nb.kernels.intrinsics import (
    Pointer,
    bits_float,
    float_bits,
    keep_alive,
    pointer,
    prefetch,
    shift_right,
)

_F = np.float32
_ROOT_HALF_BITS = 0x3F3504F3


@step
def _log(value: np.float32) -> np.float32:
    """A natural logarithm good to 1e-6, which unlike the C library's is inlined and vectorised."""
    bits = np.int32(float_bits(value) - _ROOT_HALF_BITS)
    mantissa = bits_float(np.int32((bits & 0x7FFFFF) + _ROOT_HALF_BITS))
    ratio = (mantissa - _F(1)) / (mantissa + _F(1))
    square = ratio * ratio
    series = _F(2) + square * (_F(2 / 3) + square * (_F(2 / 5) + square * _F(2 / 7)))
    return _F(_F(np.int32(bits >> 23)) * _F(np.log(2)) + ratio * series)


@step
def _least_examples(classes: Integers, wanted: int) -> tuple[int, bool]:
    """Return how many examples a class needs to take part, and whether two have the `wanted` number."""
    enough = 0
    for number in range(len(classes)):
        enough += classes[number, EXAMPLES] >= wanted
    return (wanted if enough >= 2 else 1), enough >= 2


@step
def _fill_scales(classes: Integers, min_examples: int, smoothing: float, scales: Pointer) -> int:
    """Set what turns each class's counts into multiples of the smoothing. Return how many take part.

    Each class is stretched to the same total, and one unit is what a message of average length adds.
    """
    least = _least_examples(classes, min_examples)[0]
    taking, logs, total, mass = 0, 0.0, 0.0, 0.0
    for number in range(len(classes)):
        scales[number] = 0
        if classes[number, EXAMPLES] >= least and classes[number, TOTAL] > 0:
            scales[number] = 1 / classes[number, TOTAL]
            taking, logs = taking + 1, logs + np.log(classes[number, TOTAL])
            total, mass = total + classes[number, TOTAL], mass + classes[number, MASS]
    if taking:
        unit = DAMPED_ONE**2 * max(mass, 1) / (ONE * total)
        for number in range(len(classes)):
            scales[number] *= min(np.exp(logs / taking) / (unit * smoothing), 1e20)
    return taking


@step
def _channel_weights(keys: Pointer, start: int, end: int) -> tuple[float, float]:
    """Body and fields are each averaged on their own, so that neither drowns the other."""
    in_fields = 0
    for at in range(start, end):
        in_fields += keys[at] & 1
    return 1 / (end - start - in_fields + 1), 1 / (in_fields + 1)


@summing
def _add_up(evidence: Pointer, size: int) -> float:
    total = 0.0
    for at in range(size):
        total += evidence[at]
    return total


@step
def _two_classes(
    values: Pointer, keys: Pointer, start: int, size: int, scales: Pointer, own: tuple[int, int], out: Pointer
) -> tuple[float, bool]:
    """`_many_classes` for values that are all pairs, in vector registers. Return class 1's lead."""
    body, fields = _channel_weights(keys, start, start + size)
    own_first, own_second, known = own[1] * (own[0] == 0), own[1] * (own[0] == 1), 0
    for at in range(size):
        first = max((values[at] >> PAIR_SHIFT & PAIR_MAX) - own_first, 0)
        second = max(shift_right(values[at], PAIR_SHIFT + PAIR_BITS) - own_second, 0)
        known |= first | second
        lead = _log((_F(np.int32(second)) * scales[1] + _F(1)) / (_F(np.int32(first)) * scales[0] + _F(1)))
        out[at] = lead * abs(lead) * (_F(fields) if keys[start + at] & 1 else _F(body))
    return _add_up(out, size), known != 0


@step
def _many_classes(
    cells: Pointer, width: int, scales: Pointer, own: tuple[int, int], taking: int, sizes: Pointer
) -> np.float32:
    """Put a token's log count for each cell in `sizes`. Return how one-sided it is, or -1 if unknown."""
    total = largest = _F(0)
    for at in range(width):
        number = cells[at] & CLASS_MASK
        size = _F(max((cells[at] >> CLASS_BITS) - own[1] * (number == own[0]), 0)) * scales[number]
        sizes[at] = _log(size + _F(1))
        total, largest = total + size, max(largest, size)
    if total == 0:
        return _F(-1)
    return max(_log((largest + _F(1)) / ((total - largest) / _F(max(taking - 1, 1)) + _F(1))), _F(0))


@kernel
def weigh(
    slots: Integers,
    pool: Integers,
    tally: Integers,
    classes: Integers,
    keys: Integers,
    bounds: Integers,
    left_out: Integers,
    min_examples: int,
    smoothing: float,
    fitted: Floats,
) -> tuple[Floats, Flags]:
    """Return each message's evidence for each class, and whether it has a known token.

    `fitted` is a slope, then an offset for each of the first classes. `left_out` is empty, or has a row for
    each message: its number of keys, and the class and amount of its own counts, which are then not read.
    """
    messages, class_count, longest = len(bounds) - 1, len(classes), 0
    scores, known = np.zeros((messages, class_count)), np.zeros(messages, np.bool_)
    for message in range(messages):
        longest = max(longest, bounds[message + 1] - bounds[message])
    integers = np.empty(longest + class_count + 2, np.int64)
    floats = np.empty(longest + 2 * class_count + 4, np.float32)
    values, cells = pointer(integers), pointer(integers[longest:])
    scales, sizes = pointer(floats), pointer(floats[class_count + 2 :])
    table, key_at, size, seed = pointer(slots), pointer(keys), len(slots), tally[SEED]
    taking, last = _fill_scales(classes, min_examples, smoothing, scales), len(keys) - 1
    for ahead in range(min(PREFETCH, last + 1)):
        prefetch(table, home(key_at[ahead], seed, size))
    for message in range(messages):
        start, length, own = bounds[message], bounds[message + 1] - bounds[message], (0, 0)
        if len(left_out):
            length, own = left_out[message, 0], (left_out[message, 1], left_out[message, 2])
        forms, row = 0, pointer(scores[message])
        for at in range(length):
            prefetch(table, home(key_at[min(start + at + PREFETCH, last)], seed, size))
            values[at] = table[find(table, size, seed, key_at[start + at]) + VALUE]
            forms |= values[at]
        if taking == 2 and not forms & NOT_PAIR and scales[0] > 0 and scales[1] > 0:
            row[1], known[message] = _two_classes(values, key_at, start, length, scales, own, sizes)
        else:
            body, fields = _channel_weights(key_at, start, start + length)
            for at in range(length):
                width = read_cells(values[at], pointer(pool), cells, 0)
                side = _many_classes(cells, width, scales, own, taking, sizes)
                if side >= 0:
                    known[message], weight = True, side * (fields if key_at[start + at] & 1 else body)
                    for cell in range(width):
                        row[cells[cell] & CLASS_MASK] += weight * sizes[cell]
        for number in range(class_count * known[message]):
            row[number] = fitted[0] * row[number] + (fitted[1 + number] if 1 + number < len(fitted) else 0)
    keep_alive((integers, floats))
    return scores, known


@kernel
def token_shares(keys: Integers) -> Floats:
    """Return what each token weighs in this message, against what it weighs as a message of its own."""
    body, fields = _channel_weights(pointer(keys), 0, len(keys))
    shares = np.empty(len(keys))
    for at in range(len(keys)):
        shares[at] = 2 * (fields if keys[at] & 1 else body)
    return shares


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
    least, ready = _least_examples(classes, min_examples)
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
