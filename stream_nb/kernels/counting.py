"""Add messages to the count table. If it runs out of room, the kernel says where to resume."""

import numpy as np

from stream_nb.arrays import Flags, Floats, Integers
from stream_nb.kernels.cells import (
    BUCKET,
    CLASS_BITS,
    EXAMPLES,
    FREQUENT,
    LARGEST,
    LIMIT,
    MASS,
    MAX_COUNT,
    NOT_PAIR,
    OCCUPIED,
    ONE,
    PAIR_BITS,
    PAIR_MAX,
    PAIR_SHIFT,
    POOL_USED,
    SEED,
    SEEN_MASK,
    TOKENS,
    TOTAL,
    VALUE,
    WINDOW,
    add_to_cells,
    amount_of,
    block_of,
    block_value,
    find_all,
    is_block,
    probe,
    read_cells,
    room_for,
    write_cells,
)
from stream_nb.kernels.compiling import inlined, kernel
from stream_nb.kernels.intrinsics import Pointer, keep_alive, pick, pointer, prefetch, shift_right


@inlined
def _fewest_messages(cells: Pointer, width: int, largest: int) -> int:
    """How many messages it takes at least to make these counts, up to `SEEN_MASK`."""
    messages = 0.0
    for at in range(width):
        messages += (cells[at] >> CLASS_BITS) / largest
    return int(min(messages, SEEN_MASK))


@inlined
def _add_to_pairs(
    table: Pointer,
    tally: Pointer,
    keys: Pointer,
    places: Pointer,
    start: int,
    stop: int,
    amount: int,
    number: int,
    frequent: Pointer,
    promoted: int,
) -> tuple[int, int, int]:
    """The usual case: add to class 0 or 1 until a token is not a pair, would overflow, or lost its place.

    Return where that is, the new size of `frequent`, and the old values ORed together.
    """
    shift, index, occupied, tokens, known = PAIR_SHIFT + PAIR_BITS * number, start, 0, 0, 0
    while index < stop:
        at, key = places[index - start], keys[index]
        there, old = table[at], table[at + VALUE]
        if (old & NOT_PAIR) | ((shift_right(old, shift) & PAIR_MAX) + amount >> PAIR_BITS):
            break
        if pick(there == 0, key, there) != key:
            break
        table[at], table[at + VALUE] = key, old + (amount << shift) + (old & SEEN_MASK != SEEN_MASK)
        frequent[promoted] = index
        promoted += old & SEEN_MASK == FREQUENT - 1
        occupied, tokens, known, index = occupied + (there == 0), tokens + (old == 0), known | old, index + 1
    tally[OCCUPIED] += occupied
    tally[TOKENS] += tokens
    return index, promoted, known


@kernel
def count(
    slots: Integers,
    pool: Integers,
    tally: Integers,
    classes: Integers,
    keys: Integers,
    bounds: Integers,
    repeats: Floats,
    numbers: Integers,
    weights: Floats,
    damped: bool,
    index: int,
    frequent: Integers,
    familiar: Flags,
) -> tuple[int, int]:
    """Add each message to the class `numbers[i]`, from `keys[index]` on. A negative weight takes it away.

    Return the index of the first key left undone, and how many indices of newly frequent keys were put in
    `frequent`. `familiar` notes each message that had a known token. Mutates those and the first four arrays.
    """
    scratch, window = np.empty(len(classes) + 2, np.int64), np.empty(WINDOW, np.int64)
    table, key_at, cells, spare = pointer(slots), pointer(keys), pointer(scratch), pointer(pool)
    size, seed, promoted, looked_from, looked_to = len(slots), tally[SEED], 0, index, index
    for message in range(len(numbers)):
        number, end, added, known = numbers[message], bounds[message + 1], 0, 0
        exact = amount_of(weights[message], end - bounds[message], damped)
        amount = round(exact)
        tally[LARGEST] = max(tally[LARGEST], amount)
        while index < end and tally[OCCUPIED] < tally[LIMIT]:
            if index == looked_to:
                looked_from, looked_to = index, index + min(WINDOW, len(keys) - index)
                find_all(table, size, seed, pointer(keys[index:]), looked_to - index, pointer(window))
                for ahead in range((looked_to - index) * (len(classes) > 2)):
                    value = table[pointer(window)[ahead] + VALUE]
                    prefetch(spare, pick(is_block(value), block_of(value)[0], 0))
            if (number < 2) & (0 < amount <= PAIR_MAX) & (len(repeats) == 0):
                stop = min(end, looked_to, index + tally[LIMIT] - tally[OCCUPIED])
                places, newly = pointer(window[index - looked_from :]), pointer(frequent)
                done, promoted, before = _add_to_pairs(
                    table, pointer(tally), key_at, places, index, stop, amount, number, newly, promoted
                )
                added, known, index = added + amount * (done - index), known | before, done
                if index == stop:
                    continue
            if tally[POOL_USED] + 2 * len(classes) > len(pool):
                break
            if len(repeats):
                amount = round(min(max(exact * repeats[index], -MAX_COUNT), MAX_COUNT))
                tally[LARGEST] = max(tally[LARGEST], amount)
            # An earlier key of this window may have taken a place that was free.
            at = probe(table, size, pointer(window)[index - looked_from] & -BUCKET, key_at[index])
            old = table[at + VALUE]
            seen = old & SEEN_MASK
            new_seen = min(max(seen + np.sign(amount), 1), SEEN_MASK)
            place, width = block_of(old)
            if is_block(old) & (width < room_for(width)) & (amount > 0):
                width, change = add_to_cells(spare, place, width, number, amount)
                new = block_value(place, width, new_seen)
            else:
                width, change = add_to_cells(cells, 0, read_cells(old, spare, cells, 0), number, amount)
                # `seen` stops at its top, so a common token can have more messages left than it says.
                if amount < 0:
                    new_seen = max(new_seen, _fewest_messages(cells, width, max(tally[LARGEST], -amount)))
                new = write_cells(cells, width, new_seen, old, spare, pointer(tally))
            if new | old:
                tally[OCCUPIED] += table[at] == 0
                tally[TOKENS] += (new != 0) - (old != 0)
                table[at], table[at + VALUE] = key_at[index], new
            pointer(frequent)[promoted] = index
            promoted += (seen < FREQUENT) & (new_seen >= FREQUENT)
            added, known = added + change, known | old
            index += 1
        classes[number, TOTAL] += added
        familiar[message] |= known != 0
        if index < end:
            break
    if index == len(keys):
        for message in range(len(numbers)):
            number, weight = numbers[message], weights[message]
            classes[number, EXAMPLES] = max(classes[number, EXAMPLES] + (-1 if np.signbit(weight) else 1), 0)
            classes[number, MASS] = max(classes[number, MASS] + round(weight * ONE), 0)
    keep_alive((scratch, window))
    return index, promoted
