"""Read counts as evidence under the default rule.

A message's tokens are read in several ways, each of which gives a sum for every class. A score weighs those
sums by factors that describe the message. `scoring.readings` says which products are used.
"""

import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Bytes, Flags, Floats, Integers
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
    find,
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
    trailing_zeros,
)

# The sums. The first four are averages over words, shapes and pairs, and the next four the same over 4-grams.
#   SHARP      log(1 + count), weighted by how one-sided the token is
#   SMOOTH     the same under heavier smoothing, so that rare tokens say little
#   PLAIN      log(1 + count)
#   SEEN       1 if the class has the token at all, but less for one that is in most messages
#   STRONGEST  the root of the smooth evidence of the one word, shape or pair that most favours the class
SHARP, SMOOTH, PLAIN, SEEN = range(4)
GRAMS, STRONGEST, SUMS = 4, 8, 9
# The factors: 1, whether there are no 4-grams, the root of the share of tokens never seen, and the root and
# the logarithm of the length in tokens. 4-grams count in neither share nor length.
CONSTANT, NO_GRAMS, UNKNOWN, ROOT_LENGTH, LOG_LENGTH, FACTORS = range(6)
# A row of `weights` is for one factor, and has a weight for each sum. Then come the shortest and longest
# length that the weights were fitted on, and the share of a class's counts that wrong labels put in others.
SHORTEST, LONGEST, LEAK = range(SUMS, SUMS + 3)
# A row of `by_class` has a weight for each factor, then the least familiarity, and the most opposition in
# each kind of passage: one that starts the message, one that ends it, and any.
PASSAGES = 3
LEAST_FAMILIAR, MOST_OPPOSED = FACTORS, FACTORS + 1
# A row of `details` has the factors, the most that SEEN could be, the two classes that lead by SHARP, and the
# opposition to each of those.
MOST_SEEN, LEADERS, OPPOSITION = FACTORS, FACTORS + 1, FACTORS + 3
DETAILS = OPPOSITION + 2 * PASSAGES
# Why a message cannot be `sure` of a class.
NO_DOUBT, UNFAMILIAR, OPPOSED = range(3)

_F = np.float32
_ROOT_HALF_BITS = 0x3F3504F3
# Tokens are scored this many at a time, side by side in vector registers.
_RUN = 64
# The rows that describe a run's tokens, and one for the sharp evidence of one class.
_SHARE, _TOTAL, _LARGEST, _SHARP, _SMOOTH, _RARITY, _STRENGTH, _EVIDENCE, _ROWS = range(0, 9 * _RUN, _RUN)
# Under the default `alpha`, this makes the heavier smoothing one message.
_SMOOTHER = 0.06
# Passages are made of steps. A step is a stretch of this many tokens, or several if there would be too many.
_STRETCH, _MOST_STEPS = 16, 64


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
def _larger(first: np.float32, second: np.float32) -> np.float32:
    """Of two that are not negative. They sort as integers do, whose maximum is far quicker."""
    return _F(bits_float(max(float_bits(first), float_bits(second))))


@inlined
def _fill_scales(
    class_totals: Integers, min_examples: int, smoothing: float, scales: Pointer
) -> tuple[int, float]:
    """Set what turns each class's counts into multiples of the smoothing.

    Each class is stretched to the same total, and one unit is what a message of average length adds. Return
    how many classes take part, and the scaled count of a token that is in every message.
    """
    least = least_examples(class_totals, min_examples)[0]
    taking, logs, total, mass = 0, 0.0, 0.0, 0.0
    for class_id in range(len(class_totals)):
        scales[class_id] = 0
        if class_totals[class_id, EXAMPLES] >= least and class_totals[class_id, TOTAL] > 0:
            scales[class_id] = 1 / class_totals[class_id, TOTAL]
            taking, logs = taking + 1, logs + np.log(class_totals[class_id, TOTAL])
            total, mass = total + class_totals[class_id, TOTAL], mass + class_totals[class_id, MASS]
    if not taking:
        return 0, 1.0
    unit = DAMPED_ONE**2 * max(mass, 1) / (ONE * total)
    stretch = min(np.exp(logs / taking) / (unit * smoothing), 1e20)
    for class_id in range(len(class_totals)):
        scales[class_id] *= stretch
    return taking, max(stretch * (unit / DAMPED_ONE) ** 2, 1e-20)


@inlined
def _channels(keys: Pointer, start: int, end: int) -> tuple[int, int, tuple[float, float, float]]:
    """Return where the 4-grams start and end, and the share of a token in the body, a field or the 4-grams.

    The three are each averaged on their own, so that none drowns another.
    """
    in_fields, words, after = 0, 0, end
    for at in range(start, end):
        in_fields, words = in_fields + (keys[at] & 1), words + (keys[at] >> 1 & 1)
    grams = end - start - words
    while grams and keys[after - 1] & 2:
        after -= 1
    return after - grams, after, (1 / (words - in_fields + 1), 1 / (in_fields + 1), 1 / (grams + 1))


@inlined
def _fill_shares(
    keys: Pointer, first: int, count: int, body: np.float32, field: np.float32, rows: Pointer
) -> int:
    """Fill the row `_SHARE`, and return `count` rounded up to whole stretches.

    Whole vectors are quicker than a ragged end, and the zeros that fill them add nothing.
    """
    size = (count + _STRETCH - 1) & -_STRETCH
    for at in range(_STRETCH):
        rows[_SHARE + size - _STRETCH + at] = 0
    for at in range(count):
        rows[_SHARE + at] = body + (field - body) * _F(np.int32(keys[first + at] & 1))
    return size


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


@inlined
def _leave_out(grid: Pointer, size: int, class_id: int, amount: np.float32) -> None:
    """Take from one class's counts what the message itself added."""
    for at in range(size):
        grid[class_id * _RUN + at] = max(grid[class_id * _RUN + at] - amount, _F(0))


@inlined
def _discount(keys: Pointer, size: int, campaigns: Integers, excess: Floats, grid: Pointer) -> None:
    """Take from the counts what campaigns added, as `kernels.campaigns` describes it."""
    table = pointer(campaigns)
    for at in range(size):
        members = table[find(table, len(campaigns), 0, keys[at]) + VALUE]
        while members:
            campaign, members = trailing_zeros(members), members & members - 1
            for class_id in range(excess.shape[1]):
                place = class_id * _RUN + at
                grid[place] = max(grid[place] - _F(excess[campaign, class_id]), _F(0))


@inlined
def _remove_leak(grid: Pointer, size: int, class_count: int, leak: np.float32, totals: Pointer) -> None:
    """Take from each count this share of the token's counts in the other classes."""
    for at in range(size):
        totals[at] = 0
    for class_id in range(class_count):
        for at in range(size):
            totals[at] += grid[class_id * _RUN + at]
    for class_id in range(class_count):
        for at in range(size):
            count = grid[class_id * _RUN + at]
            grid[class_id * _RUN + at] = max(count - leak * (totals[at] - count), _F(0))


@inlined_sum
def _describe_tokens(
    grid: Pointer, size: int, scales: Pointer, class_count: int, taking: int, everywhere: float, rows: Pointer
) -> tuple[int, np.float32]:
    """Scale the counts, and fill the rows that hold for all classes. Return the known tokens and rarity."""
    each, others, common = _F(1 / max(taking, 1)), _F(1 / max(taking - 1, 1)), _F(1 / everywhere)
    for at in range(2 * _RUN):
        rows[_TOTAL + at] = 0
    for class_id in range(class_count):
        scale = scales[class_id]
        for at in range(size):
            grid[class_id * _RUN + at] = count = grid[class_id * _RUN + at] * scale
            rows[_TOTAL + at] += count
            rows[_LARGEST + at] = _larger(rows[_LARGEST + at], count)
    known, rarity, smoother = np.int32(0), _F(0), _F(_SMOOTHER)
    for at in range(size):
        total, largest = rows[_TOTAL + at], rows[_LARGEST + at]
        mean, rest = total * each, (total - largest) * others
        known = np.int32(known + (total > 0))
        # How much less room the top class leaves to the others than an even token would, as a logarithm.
        rows[_SHARP + at] = _log((mean + _F(1)) / (rest + _F(1)))
        room = _F(1) / (rest * smoother + _F(1))
        side = _log((mean * smoother + _F(1)) * room)
        rows[_SMOOTH + at] = side * rows[_SHARE + at]
        rows[_STRENGTH + at] = abs(side * _log((largest * smoother + _F(1)) * room))
        rows[_RARITY + at] = rows[_SHARE + at] * max(_F(1) - mean * common, _F(0)) ** 2
        rarity += rows[_RARITY + at]
    return int(known), rarity


@inlined_sum
def _add_sums(counts: Pointer, size: int, rows: Pointer, sums: Pointer) -> np.float32:
    """Add one class's four sums, and clear its counts. Return its strongest token's evidence.

    Leaves each token's sharp evidence in the row `_EVIDENCE`.
    """
    sharp = smooth = plain = seen = _F(0)
    strongest = np.int32(0)
    for at in range(size):
        count, counts[at] = counts[at], 0
        logarithm = _log(count + _F(1))
        rows[_EVIDENCE + at] = evidence = logarithm * rows[_SHARP + at]
        sharp += evidence * rows[_SHARE + at]
        smooth += _log(count * _F(_SMOOTHER) + _F(1)) * rows[_SMOOTH + at]
        plain += logarithm * rows[_SHARE + at]
        seen += rows[_RARITY + at] * _F(count > 0)
        strongest = max(strongest, float_bits(rows[_STRENGTH + at] * _F(count == rows[_LARGEST + at])))
    sums[SHARP] += sharp
    sums[SMOOTH] += smooth
    sums[PLAIN] += plain
    sums[SEEN] += seen
    return _F(bits_float(strongest))


@inlined_sum
def _sum(values: Pointer, start: int, size: int) -> np.float32:
    total = _F(0)
    for at in range(size):
        total += values[start + at]
    return total


@inlined
def _add_steps(rows: Pointer, size: int, done: int, per_step: int, class_id: int, steps: Pointer) -> None:
    """Add the row `_EVIDENCE` to a class's steps, after the stretches that are `done`."""
    for stretch in range(size // _STRETCH):
        step, within = divmod(done + stretch, per_step)
        place = class_id * _MOST_STEPS + step
        steps[place] = (steps[place] if within else _F(0)) + _sum(
            rows, _EVIDENCE + stretch * _STRETCH, _STRETCH
        )


@inlined
def _leaders(sums: Pointer, class_count: int) -> tuple[int, int]:
    """The two classes with the highest SHARP."""
    first = second = 0
    for class_id in range(1, class_count):
        if sums[class_id * SUMS] > sums[first * SUMS]:
            first, second = class_id, first
        elif second == first or sums[class_id * SUMS] > sums[second * SUMS]:
            second = class_id
    return first, second


@inlined
def _set_opposition(sums: Pointer, class_count: int, steps: Pointer, count: int, details: Pointer) -> None:
    """Set the two leaders, and for each the most evidence for the other in each kind of passage."""
    leaders = _leaders(sums, class_count)
    for leader in range(2):
        own, rival = leaders[leader] * _MOST_STEPS, leaders[1 - leader] * _MOST_STEPS
        lead = highest = lowest = most = _F(0)
        for step in range(count):
            lead += steps[rival + step] - steps[own + step]
            highest, lowest = max(highest, lead), min(lowest, lead)
            most = max(most, lead - lowest)
        details[LEADERS + leader], at = leaders[leader], OPPOSITION + leader * PASSAGES
        details[at], details[at + 1], details[at + 2] = highest, lead - lowest, most


@inlined
def _set_factors(length: float, words: int, known_words: int, grams: int, details: Pointer) -> None:
    details[CONSTANT], details[NO_GRAMS] = 1, grams == 0
    details[UNKNOWN] = np.sqrt((words - known_words) / (words + 1))
    details[ROOT_LENGTH], details[LOG_LENGTH] = np.sqrt(length + 1), _log(_F(length + 1))


@inlined
def _weigh(
    sums: Pointer, details: Pointer, weights: Floats, by_class: Floats, scores: Floats, room: Pointer
) -> None:
    """Set each class's score. `room` is scratch for the weight that each sum has in this message."""
    for each in range(SUMS):
        room[each] = 0
        for factor in range(FACTORS):
            room[each] += details[factor] * weights[factor, each]
    for class_id in range(len(scores)):
        total = 0.0
        for each in range(SUMS):
            total += room[each] * sums[class_id * SUMS + each]
        for factor in range(FACTORS * (class_id < len(by_class))):
            total += details[factor] * by_class[class_id, factor]
        scores[class_id] = total


@inlined
def _doubt(sums: Pointer, details: Pointer, by_class: Floats, doubts: Bytes) -> None:
    """Set the doubt of each class whose limits the message is past. Only the leaders can be opposed."""
    for class_id in range(len(by_class)):
        if sums[class_id * SUMS + SEEN] < details[MOST_SEEN] * by_class[class_id, LEAST_FAMILIAR]:
            doubts[class_id] = UNFAMILIAR
    for leader in range(2):
        class_id = int(details[LEADERS + leader])
        for passage in range(PASSAGES * (class_id < len(by_class))):
            if details[OPPOSITION + leader * PASSAGES + passage] > by_class[class_id, MOST_OPPOSED + passage]:
                doubts[class_id] = doubts[class_id] or OPPOSED


@kernel
def score(
    slots: Integers,
    pool: Integers,
    stats: Integers,
    class_totals: Integers,
    campaigns: Integers,
    excess: Floats,
    keys: Integers,
    bounds: Integers,
    left_out: Integers,
    min_examples: int,
    smoothing: float,
    weights: Floats,
    by_class: Floats,
    scores: Floats,
    known: Flags,
    doubts: Bytes,
    workings: NDArray[np.float32],
) -> None:
    """Fill in each message's score and doubt for each class, and whether it has a known token.

    Those start as zeros. `by_class` may lack the last classes. `left_out` is empty, or has a row for each
    message: how many keys it had before any were dropped, and the class and amount of its own counts, which
    are then not read. `workings` is empty, or gets a row for each message: its details, then sums by class.
    """
    class_count = len(class_totals)
    # For a run: its values in the table, and two rows to sort them in. Then the places of a window of keys.
    integers = np.empty(3 * _RUN + WINDOW, np.int64)
    values, sorting, places = pointer(integers), pointer(integers[_RUN:]), pointer(integers[3 * _RUN :])
    # For a run: its rows, and a grid of counts with two rows at least, as `_spread` needs. For a message: its
    # details, each class's sums, and each class's sharp evidence in each step. Last, each class's scale.
    details_at, results = _ROWS + max(class_count, 2) * _RUN, DETAILS + max(class_count, 1) * SUMS
    steps_at = details_at + results
    scales_at = steps_at + class_count * _MOST_STEPS
    floats = np.zeros(scales_at + class_count + 1, np.float32)
    rows, grid, details = pointer(floats), floats[_ROWS:], pointer(floats[details_at:])
    sums, steps, scales = (
        floats[details_at + DETAILS :],
        pointer(floats[steps_at:]),
        pointer(floats[scales_at:]),
    )

    taking, everywhere = _fill_scales(class_totals, min_examples, smoothing, scales)
    table, key_at, leak = pointer(slots), pointer(keys), _F(weights[0, LEAK] / max(taking - 1, 1))
    # The keys whose places are known. A window may span several messages.
    window_from = window_to = 0
    for message in range(len(bounds) - 1 if taking else 0):
        start, end = bounds[message], bounds[message + 1]
        grams_from, grams_to, shares = _channels(key_at, start, end)
        words = end - start - (grams_to - grams_from)
        length, own_class, own_amount, own_scale = float(words), 0, 0, scales[0]
        if len(left_out):
            length *= left_out[message, 0] / max(end - start, 1)
            own_class, own_amount = left_out[message, 1], left_out[message, 2]
            # Without the message its class is smaller, and so would be stretched further.
            own_scale, own_total = scales[own_class], max(class_totals[own_class, TOTAL], 1)
            scales[own_class] /= max(1 - own_amount * left_out[message, 0] / own_total, 0.25)
        # The words before the 4-grams and the attributes after them may each end in a padded stretch.
        per_step = 1 + (words // _STRETCH + 1) // _MOST_STEPS
        first, stretches, known_words, known_grams = start, 0, 0, 0
        for at in range(results):
            details[at] = 0

        # A run holds only 4-grams, or none.
        while first < end:
            in_grams = grams_from <= first < grams_to
            run = min(_RUN, (grams_from if first < grams_from else grams_to if in_grams else end) - first)
            if first + run > window_to:
                window_from, window_to = first, min(first + WINDOW, len(keys))
                find_all(table, len(slots), stats[SEED], pointer(keys[first:]), window_to - first, places)
            for at in range(run):
                values[at] = table[places[first - window_from + at] + VALUE]
            size = _fill_shares(key_at, first, run, _F(shares[2 * in_grams]), _F(shares[1]), rows)

            _spread(values, run, pointer(pool), sorting, pointer(grid))
            if own_amount > 0:
                _leave_out(pointer(grid), run, own_class, _F(own_amount))
            if len(excess):
                _discount(pointer(keys[first:]), run, campaigns, excess, pointer(grid))
            if leak:
                _remove_leak(pointer(grid), size, class_count, leak, pointer(floats[_TOTAL:]))
            found, rarity = _describe_tokens(
                pointer(grid), size, scales, class_count, taking, everywhere, rows
            )

            for class_id in range(class_count):
                counts, own_sums = pointer(grid[class_id * _RUN :]), pointer(sums[class_id * SUMS :])
                if in_grams:
                    _add_sums(counts, size, rows, pointer(sums[class_id * SUMS + GRAMS :]))
                    continue
                own_sums[STRONGEST] = _larger(own_sums[STRONGEST], _add_sums(counts, size, rows, own_sums))
                _add_steps(rows, size, stretches, per_step, class_id, steps)
            first += run
            if in_grams:
                known_grams += found
            else:
                stretches, known_words = stretches + size // _STRETCH, known_words + found
                details[MOST_SEEN] += rarity

        scales[own_class] = own_scale
        for class_id in range(class_count):
            sums[class_id * SUMS + STRONGEST] = np.sqrt(sums[class_id * SUMS + STRONGEST])
        length = min(max(length, weights[0, SHORTEST]), weights[0, LONGEST])
        _set_factors(length, words, known_words, grams_to - grams_from, details)
        _set_opposition(pointer(sums), class_count, steps, (stretches + per_step - 1) // per_step, details)
        known[message] = known_words + known_grams > 0
        if known[message]:
            _weigh(pointer(sums), details, weights, by_class, scores[message], rows)
            _doubt(pointer(sums), details, by_class, doubts[message])
        for at in range(results if len(workings) else 0):
            workings[message, at] = details[at]
    keep_alive((integers, floats))


@kernel
def token_shares(keys: Integers) -> Floats:
    """Return what each token weighs in this message, against what it weighs as a message of its own."""
    by_channel, shares = _channels(pointer(keys), 0, len(keys))[2], np.empty(len(keys))
    for at in range(len(keys)):
        shares[at] = 2 * by_channel[keys[at] & 1 if keys[at] & 2 else 2]
    return shares
