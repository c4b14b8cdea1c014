"""Read counts as evidence under the default rule."""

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
    SEED,
    TOTAL,
    VALUE,
    WINDOW,
    block_of,
    find_all,
    is_block,
    least_examples,
    single_of,
)
from stream_nb.kernels.compiling import inlined, inlined_sum, kernel
from stream_nb.kernels.intrinsics import (
    Pointer,
    bits_float,
    float_bits,
    keep_alive,
    pick,
    pointer,
    prefetch,
    shift_right,
)

_F = np.float32
_ROOT_HALF_BITS = 0x3F3504F3
# Tokens are scored this many at a time, side by side in vector registers.
_RUN = 64


@inlined
def _log(value: np.float32) -> np.float32:
    """A natural logarithm good to 1e-6, which unlike the C library's is inlined and vectorised."""
    bits = np.int32(float_bits(value) - _ROOT_HALF_BITS)
    mantissa = bits_float(np.int32((bits & 0x7FFFFF) + _ROOT_HALF_BITS))
    ratio = (mantissa - _F(1)) / (mantissa + _F(1))
    square = ratio * ratio
    series = _F(2) + square * (_F(2 / 3) + square * (_F(2 / 5) + square * _F(2 / 7)))
    return _F(_F(np.int32(bits >> 23)) * _F(np.log(2)) + ratio * series)


@inlined
def _fill_scales(class_totals: Integers, min_examples: int, smoothing: float, scales: Pointer) -> int:
    """Set what turns each class's counts into multiples of the smoothing. Return how many take part.

    Each class is stretched to the same total, and one unit is what a message of average length adds.
    """
    least = least_examples(class_totals, min_examples)[0]
    taking, logs, total, mass = 0, 0.0, 0.0, 0.0
    for class_id in range(len(class_totals)):
        scales[class_id] = 0
        if class_totals[class_id, EXAMPLES] >= least and class_totals[class_id, TOTAL] > 0:
            scales[class_id] = 1 / class_totals[class_id, TOTAL]
            taking, logs = taking + 1, logs + np.log(class_totals[class_id, TOTAL])
            total, mass = total + class_totals[class_id, TOTAL], mass + class_totals[class_id, MASS]
    if taking:
        unit = DAMPED_ONE**2 * max(mass, 1) / (ONE * total)
        for class_id in range(len(class_totals)):
            scales[class_id] *= min(np.exp(logs / taking) / (unit * smoothing), 1e20)
    return taking


@inlined
def _channel_weights(keys: Pointer, start: int, end: int) -> tuple[float, float]:
    """Body and fields are each averaged on their own, so that neither drowns the other."""
    in_fields = 0
    for at in range(start, end):
        in_fields += keys[at] & 1
    return 1 / (end - start - in_fields + 1), 1 / (in_fields + 1)


@inlined
def _spread(values: Pointer, size: int, pool: Pointer, sorting: Pointer, grid: Pointer) -> None:
    """Write the counts of `size` tokens into a grid of zeros that has a row for each class."""
    forms = 0
    for at in range(size):
        pair = 0 if values[at] & NOT_PAIR else values[at]
        grid[at], grid[_RUN + at] = (
            np.int32(pair >> PAIR_SHIFT & PAIR_MAX),
            np.int32(shift_right(pair, PAIR_SHIFT + PAIR_BITS)),
        )
        forms |= values[at]
    if not forms & NOT_PAIR:
        return
    # Sorting the tokens by form first saves a mispredicted branch for each.
    blocks = singles = 0
    for at in range(size):
        wide = is_block(values[at])
        prefetch(pool, pick(wide, block_of(values[at])[0], 0))
        sorting[blocks], sorting[_RUN + singles] = at, at
        blocks, singles = blocks + wide, singles + ((values[at] & NOT_PAIR != 0) != wide)
    for single in range(singles):
        at = sorting[_RUN + single]
        cell = single_of(values[at])
        grid[(cell & CLASS_MASK) * _RUN + at] = cell >> CLASS_BITS
    for block in range(blocks):
        at = sorting[block]
        place, width = block_of(values[at])
        for index in range(place, place + width):
            grid[(pool[index] & CLASS_MASK) * _RUN + at] = pool[index] >> CLASS_BITS


@inlined_sum
def _dot(grid: Pointer, start: int, sides: Pointer, size: int) -> np.float32:
    total = _F(0)
    for at in range(size):
        total += grid[start + at] * sides[at]
    return total


@inlined
def _add_evidence(
    grid: Pointer, size: int, scales: Pointer, class_count: int, taking: int, sides: Pointer, scores: Pointer
) -> bool:
    """Add each token's log counts, weighted by how one-sided they are. Return whether any token is known.

    `sides` comes with each token's share of the message, and has room for two more rows. Clears the grid.
    """
    each, others, known = _F(1 / max(taking, 1)), _F(1 / max(taking - 1, 1)), False
    for at in range(2 * _RUN):
        sides[_RUN + at] = 0
    for class_id in range(class_count):
        scale = scales[class_id]
        for at in range(size):
            count = grid[class_id * _RUN + at] * scale
            grid[class_id * _RUN + at] = _log(count + _F(1))
            sides[_RUN + at] += count
            # As integers, which sort the same: a maximum of floats compiles to a slow masked store.
            sides[2 * _RUN + at] = bits_float(max(float_bits(sides[2 * _RUN + at]), float_bits(count)))
    for at in range(size):
        total, largest = sides[_RUN + at], sides[2 * _RUN + at]
        known |= total > 0
        # How much less room the top class leaves to the others than an even token would, as a logarithm.
        sides[at] *= _log((total * each + _F(1)) / ((total - largest) * others + _F(1)))
    for class_id in range(class_count):
        scores[class_id] += _dot(grid, class_id * _RUN, sides, size)
        for at in range(_RUN):
            grid[class_id * _RUN + at] = 0
    return known


@kernel
def score(
    slots: Integers,
    pool: Integers,
    stats: Integers,
    class_totals: Integers,
    keys: Integers,
    bounds: Integers,
    left_out: Integers,
    min_examples: int,
    smoothing: float,
    coefficients: Floats,
    scores: Floats,
    known: Flags,
) -> None:
    """Fill in each message's evidence for each class, and whether it has a known token. Both start as zeros.

    `coefficients` is a slope, then an offset for each of the first classes. `left_out` is empty, or has a row
    for each message: its number of keys, and the class and amount of its own counts, which are then not read.
    """
    messages, class_count = len(bounds) - 1, len(class_totals)
    integers = np.empty(3 * _RUN + WINDOW, np.int64)
    floats = np.zeros((class_count + 5) * _RUN + class_count, np.float32)
    values, sorting = pointer(integers), pointer(integers[_RUN:])
    sides, grid = pointer(floats), pointer(floats[3 * _RUN :])
    scales = pointer(floats[(class_count + 5) * _RUN :])
    table, key_at, places = pointer(slots), pointer(keys), pointer(integers[3 * _RUN :])
    taking, looked_from, looked_to = _fill_scales(class_totals, min_examples, smoothing, scales), 0, 0
    for message in range(messages):
        start, end, own = bounds[message], bounds[message + 1], (0, 0)
        if len(left_out):
            end, own = start + left_out[message, 0], (left_out[message, 1], left_out[message, 2])
        shares, row = _channel_weights(key_at, start, end), pointer(scores[message])
        body, fields = _F(shares[0]), _F(shares[1])
        for first in range(start, end, _RUN):
            run = min(_RUN, end - first)
            if first + run > looked_to:
                looked_from, looked_to = first, min(first + WINDOW, end if len(left_out) else len(keys))
                find_all(table, len(slots), stats[SEED], pointer(keys[first:]), looked_to - first, places)
            for at in range(run):
                values[at] = table[places[first - looked_from + at] + VALUE]
            for at in range(run):
                sides[at] = body + (fields - body) * _F(np.int32(key_at[first + at] & 1))
            _spread(values, run, pointer(pool), sorting, grid)
            for at in range(own[0] * _RUN, own[0] * _RUN + run * (own[1] > 0)):
                grid[at] = max(grid[at] - _F(own[1]), _F(0))
            # Whole vectors are quicker than a ragged end, and the zeros that fill them add nothing.
            known[message] |= _add_evidence(grid, run + 15 & -16, scales, class_count, taking, sides, row)
        for class_id in range(class_count * known[message]):
            row[class_id] = coefficients[0] * row[class_id] + (
                coefficients[1 + class_id] if 1 + class_id < len(coefficients) else 0
            )
    keep_alive((integers, floats))


@kernel
def token_shares(keys: Integers) -> Floats:
    """Return what each token weighs in this message, against what it weighs as a message of its own."""
    body, fields = _channel_weights(pointer(keys), 0, len(keys))
    shares = np.empty(len(keys))
    for at in range(len(keys)):
        shares[at] = 2 * (fields if keys[at] & 1 else body)
    return shares
