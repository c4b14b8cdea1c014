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
# The rows that describe a run's tokens, and two for the logarithms of one class.
_SHARE, _TOTAL, _LARGEST, _SHARP, _SMOOTH, _RARITY, _STRENGTH, _LOG, _SMOOTH_LOG, _ROWS = range(
    0, 10 * _RUN, _RUN
)
# Under the default `alpha`, this makes the heavier smoothing one message.
_SMOOTHER = 0.06
# Passages are made of steps of this many tokens, or of a multiple where that would be too many steps.
_STEP, _MOST_STEPS = 16, 64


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
def _discount(
    keys: Pointer, size: int, campaigns: Integers, seed: int, excess: Floats, grid: Pointer
) -> None:
    """Take from the counts what campaigns added, as `kernels.campaigns` describes it."""
    table = pointer(campaigns)
    for at in range(size):
        members = table[find(table, len(campaigns), seed, keys[at]) + VALUE]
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

    Leaves each token's sharp evidence in the row `_LOG`.
    """
    sharp = smooth = plain = seen = _F(0)
    strongest = np.int32(0)
    for at in range(size):
        count, counts[at] = counts[at], 0
        logarithm = _log(count + _F(1))
        rows[_LOG + at] = evidence = logarithm * rows[_SHARP + at]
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
def _leaders(sums: Pointer, class_count: int) -> tuple[int, int]:
    first = second = 0
    for class_id in range(1, class_count):
        if sums[class_id * SUMS] > sums[first * SUMS]:
            first, second = class_id, first
        elif second == first or sums[class_id * SUMS] > sums[second * SUMS]:
            second = class_id
    return first, second


@inlined
def _opposition(steps: Pointer, count: int, class_id: int, rival: int, out: Pointer) -> None:
    """Set the most evidence for the rival in a passage that starts the message, that ends it, and in any."""
    lead = highest = lowest = most = _F(0)
    for step in range(count):
        lead += steps[rival * _MOST_STEPS + step] - steps[class_id * _MOST_STEPS + step]
        highest, lowest = max(highest, lead), min(lowest, lead)
        most = max(most, lead - lowest)
    out[0], out[1], out[2] = highest, lead - lowest, most


@inlined
def _weigh(
    sums: Pointer, details: Pointer, weights: Floats, by_class: Floats, scores: Floats, room: Pointer
) -> None:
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
    messages, class_count = len(bounds) - 1, len(class_totals)
    integers = np.empty(3 * _RUN + WINDOW, np.int64)
    # The grid has two rows at least, as `_spread` needs.
    grid_size, results = max(class_count, 2) * _RUN, DETAILS + max(class_count, 1) * SUMS
    floats = np.zeros(_ROWS + grid_size + results + (class_count + 1) * (_MOST_STEPS + 1), np.float32)
    values, sorting, places = pointer(integers), pointer(integers[_RUN:]), pointer(integers[3 * _RUN :])
    rows, grid, rest = pointer(floats), floats[_ROWS:], floats[_ROWS + grid_size :]
    details, sums, scales = pointer(rest), rest[DETAILS:], pointer(rest[results:])
    steps, table, key_at = pointer(rest[results + class_count :]), pointer(slots), pointer(keys)
    taking, everywhere = _fill_scales(class_totals, min_examples, smoothing, scales)
    looked_from, looked_to, leak = 0, 0, _F(weights[0, LEAK] / max(taking - 1, 1))
    for message in range(messages if taking else 0):
        start, end = bounds[message], bounds[message + 1]
        grams_from, grams_to, shares = _channels(key_at, start, end)
        words = end - start - (grams_to - grams_from)
        length, own, own_scale = float(words), (0, 0), scales[0]
        if len(left_out):
            length *= left_out[message, 0] / max(end - start, 1)
            own = (left_out[message, 1], left_out[message, 2])
            # Without the message its class is smaller, and so would be stretched further.
            own_scale, own_total = scales[own[0]], max(class_totals[own[0], TOTAL], 1)
            scales[own[0]] /= max(1 - own[1] * left_out[message, 0] / own_total, 0.25)
        # A run that the 4-grams cut short is padded to whole steps.
        step_size = 1 + (words // _STEP + 1) // _MOST_STEPS
        first, step, known_words, known_grams = start, 0, 0, 0
        for at in range(results):
            details[at] = 0
        while first < end:
            in_grams = grams_from <= first < grams_to
            run = min(_RUN, (grams_from if first < grams_from else grams_to if in_grams else end) - first)
            if first + run > looked_to:
                looked_from, looked_to = first, min(first + WINDOW, len(keys))
                find_all(table, len(slots), stats[SEED], pointer(keys[first:]), looked_to - first, places)
            for at in range(run):
                values[at] = table[places[first - looked_from + at] + VALUE]
            # Whole vectors are quicker than a ragged end, and the zeros that fill them add nothing.
            size, body, fields = run + _STEP - 1 & -_STEP, _F(shares[2 * in_grams]), _F(shares[1])
            for at in range(_STEP):
                rows[_SHARE + size - _STEP + at] = 0
            for at in range(run):
                rows[_SHARE + at] = body + (fields - body) * _F(np.int32(key_at[first + at] & 1))
            _spread(values, run, pointer(pool), sorting, pointer(grid))
            for at in range(own[0] * _RUN, own[0] * _RUN + run * (own[1] > 0)):
                grid[at] = max(grid[at] - _F(own[1]), _F(0))
            if len(excess):
                _discount(pointer(keys[first:]), run, campaigns, 0, excess, pointer(grid))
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
                for part in range(size // _STEP):
                    whole, within = divmod(step + part, step_size)
                    place = class_id * _MOST_STEPS + whole
                    steps[place] = (steps[place] if within else _F(0)) + _sum(
                        rows, _LOG + part * _STEP, _STEP
                    )
            first += run
            if in_grams:
                known_grams += found
            else:
                step, known_words = step + size // _STEP, known_words + found
                details[MOST_SEEN] += rarity
        known[message], scales[own[0]] = known_words + known_grams > 0, own_scale
        length = min(max(length, weights[0, SHORTEST]), weights[0, LONGEST]) + 1
        details[CONSTANT], details[NO_GRAMS] = 1, grams_from == grams_to
        details[UNKNOWN] = np.sqrt((words - known_words) / (words + 1))
        details[ROOT_LENGTH], details[LOG_LENGTH] = np.sqrt(length), _log(_F(length))
        for class_id in range(class_count):
            sums[class_id * SUMS + STRONGEST] = np.sqrt(sums[class_id * SUMS + STRONGEST])
        leaders, count = _leaders(pointer(sums), class_count), (step + step_size - 1) // step_size
        for leader in range(2):
            details[LEADERS + leader] = leaders[leader]
            out = pointer(rest[OPPOSITION + leader * PASSAGES :])
            _opposition(steps, count, leaders[leader], leaders[1 - leader], out)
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
