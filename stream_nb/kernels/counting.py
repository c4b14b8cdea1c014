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
    stats: Pointer,
    keys: Pointer,
    places: Pointer,
    start: int,
    stop: int,
    amount: int,
    class_id: int,
    frequent: Pointer,
    promoted: int,
) -> tuple[int, int, int]:
    """The usual case: add to class 0 or 1 until a token is not a pair, would overflow, or lost its place.

    Return where that is, the new size of `frequent`, and the old values but the 4-grams' ORed together.
    """
    shift, index, occupied, tokens, known = PAIR_SHIFT + PAIR_BITS * class_id, start, 0, 0, 0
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
        occupied, tokens, index = occupied + (there == 0), tokens + (old == 0), index + 1
        known |= pick(key & 2 != 0, old, 0)
    stats[OCCUPIED] += occupied
    stats[TOKENS] += tokens
    return index, promoted, known


@kernel
def count(
    slots: Integers,
    pool: Integers,
    stats: Integers,
    class_totals: Integers,
    tokenless: Integers,
    keys: Integers,
    bounds: Integers,
    repeats: Floats,
    class_ids: Integers,
    weights: Floats,
    damped: bool,
    index: int,
    frequent: Integers,
    familiar: Flags,
) -> tuple[int, int]:
    """Add each message to the class `class_ids[i]`, from `keys[index]` on. A negative weight takes it away.

    Return the index of the first key left undone, and how many indices of newly frequent keys were put in
    `frequent`. `familiar` notes each message that had a known token other than a 4-gram, which even random
    words share. Mutates those and the first five arrays.
    """
    scratch, window = np.empty(len(class_totals) + 2, np.int64), np.empty(WINDOW, np.int64)
    table, key_at, cells, spare = pointer(slots), pointer(keys), pointer(scratch), pointer(pool)
    size, seed, promoted, looked_from, looked_to = len(slots), stats[SEED], 0, index, index
    for message in range(len(class_ids)):
        class_id, end, added, known = class_ids[message], bounds[message + 1], 0, 0
        exact = amount_of(weights[message], end - bounds[message], damped)
        amount = round(exact)
        stats[LARGEST] = max(stats[LARGEST], amount)
        while index < end and stats[OCCUPIED] < stats[LIMIT]:
            if index == looked_to:
                looked_from, looked_to = index, index + min(WINDOW, len(keys) - index)
                find_all(table, size, seed, pointer(keys[index:]), looked_to - index, pointer(window))
                for ahead in range((looked_to - index) * (len(class_totals) > 2)):
                    value = table[pointer(window)[ahead] + VALUE]
                    prefetch(spare, pick(is_block(value), block_of(value)[0], 0))
            if (class_id < 2) & (0 < amount <= PAIR_MAX) & (len(repeats) == 0):
                stop = min(end, looked_to, index + stats[LIMIT] - stats[OCCUPIED])
                places, newly = pointer(window[index - looked_from :]), pointer(frequent)
                done, promoted, before = _add_to_pairs(
                    table, pointer(stats), key_at, places, index, stop, amount, class_id, newly, promoted
                )
                added, known, index = added + amount * (done - index), known | before, done
                if index == stop:
                    continue
            if stats[POOL_USED] + 2 * len(class_totals) > len(pool):
                break
            if len(repeats):
                amount = round(min(max(exact * repeats[index], -MAX_COUNT), MAX_COUNT))
                stats[LARGEST] = max(stats[LARGEST], amount)
            # An earlier key of this window may have taken a place that was free.
            at = probe(table, size, pointer(window)[index - looked_from] & -BUCKET, key_at[index])
            old = table[at + VALUE]
            seen = old & SEEN_MASK
            new_seen = min(max(seen + np.sign(amount), 1), SEEN_MASK)
            place, width = block_of(old)
            if is_block(old) & (width < room_for(width)) & (amount > 0):
                width, change = add_to_cells(spare, place, width, class_id, amount)
                new = block_value(place, width, new_seen)
            else:
                width, change = add_to_cells(cells, 0, read_cells(old, spare, cells, 0), class_id, amount)
                # `seen` stops at its top, so a common token can have more messages left than it says.
                if amount < 0:
                    new_seen = max(new_seen, _fewest_messages(cells, width, max(stats[LARGEST], -amount)))
                new = write_cells(cells, width, new_seen, old, spare, pointer(stats))
            if new | old:
                stats[OCCUPIED] += table[at] == 0
                stats[TOKENS] += (new != 0) - (old != 0)
                table[at], table[at + VALUE] = key_at[index], new
            pointer(frequent)[promoted] = index
            promoted += (seen < FREQUENT) & (new_seen >= FREQUENT)
            added, known = added + change, known | pick(key_at[index] & 2 != 0, old, 0)
            index += 1
        class_totals[class_id, TOTAL] += added
        familiar[message] |= known != 0
        if index < end:
            break
    if index == len(keys):
        for message in range(len(class_ids)):
            class_id, weight = class_ids[message], weights[message]
            step = -1 if np.signbit(weight) else 1
            class_totals[class_id, EXAMPLES] = max(class_totals[class_id, EXAMPLES] + step, 0)
            if bounds[message] == bounds[message + 1]:
                tokenless[class_id] = max(tokenless[class_id] + step, 0)
            class_totals[class_id, MASS] = max(class_totals[class_id, MASS] + round(weight * ONE), 0)
    keep_alive((scratch, window))
    return index, promoted
