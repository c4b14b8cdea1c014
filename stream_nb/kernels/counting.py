"""Add to the count table and read from it. A kernel that runs out of room says where to resume."""

import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Bytes, Flags, Floats, Integers
from stream_nb.kernels.cells import (
    CLASS_BITS,
    CLASS_MASK,
    EXAMPLES,
    FREQUENT,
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
    PREFETCH,
    SEED,
    SEEN_MASK,
    TOKENS,
    TOTAL,
    VALUE,
    amount_of,
    block_of,
    find,
    home,
    is_block,
    read_cells,
    write_cells,
)
from stream_nb.kernels.compiling import kernel, step
from stream_nb.kernels.intrinsics import Pointer, keep_alive, pointer, prefetch, shift_right


@step
def _add_to_cells(cells: Pointer, width: int, number: int, amount: int) -> tuple[int, int]:
    """Return the new width and the change that was made: a count stops at zero and at `MAX_COUNT`."""
    at = 0
    while at < width and cells[at] & CLASS_MASK != number:
        at += 1
    old = cells[at] >> CLASS_BITS if at < width else 0
    new = min(max(old + amount, 0), MAX_COUNT)
    if new:
        cells[at] = new << CLASS_BITS | number
    elif at < width:
        cells[at] = cells[width - 1]
    return width + (new != 0) - (old != 0), new - old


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
    scratch = np.empty(len(classes) + 2, np.int64)
    table, key_at, cells, spare = pointer(slots), pointer(keys), pointer(scratch), pointer(pool)
    size, seed, last, promoted = len(slots), tally[SEED], len(keys) - 1, 0
    occupied, tokens, limit = tally[OCCUPIED], tally[TOKENS], tally[LIMIT]
    for ahead in range(index, min(index + PREFETCH, last + 1)):
        prefetch(table, home(key_at[ahead], seed, size))
    for message in range(len(numbers)):
        number, end, added, known = numbers[message], bounds[message + 1], 0, 0
        exact = amount_of(weights[message], end - bounds[message], damped)
        amount, shift = round(exact), PAIR_SHIFT + PAIR_BITS * (number & 1)
        while index < end and occupied < limit:
            prefetch(table, home(key_at[min(index + PREFETCH, last)], seed, size))
            if len(repeats):
                amount = round(min(max(exact * repeats[index], -MAX_COUNT), MAX_COUNT))
            at = find(table, size, seed, key_at[index])
            old = table[at + VALUE]
            seen = old & SEEN_MASK
            # Once frequent, always frequent: the number of messages is no longer known.
            new_seen = seen if seen == FREQUENT else max(seen + np.sign(amount), 1)
            fits = (shift_right(old, shift) & PAIR_MAX) + amount <= PAIR_MAX
            if fits & (old & NOT_PAIR == 0) & (number < 2) & (amount > 0):
                new, change = old + (amount << shift) + new_seen - seen, amount
            elif tally[POOL_USED] + 2 * len(classes) > len(pool):
                break
            else:
                width, change = _add_to_cells(cells, read_cells(old, spare, cells, 0), number, amount)
                new = write_cells(cells, width, new_seen, old, spare, pointer(tally))
            if new | old:
                occupied += table[at] == 0
                tokens += (new != 0) - (old != 0)
                table[at], table[at + VALUE] = key_at[index], new
            pointer(frequent)[promoted] = index
            promoted += new_seen - seen + (seen == FREQUENT - 1) == 2
            added, known = added + change, known | old
            index += 1
        classes[number, TOTAL] += added
        familiar[message] |= known != 0
        if index < end:
            break
    tally[OCCUPIED], tally[TOKENS] = occupied, tokens
    if index > last:
        for message in range(len(numbers)):
            number, weight = numbers[message], weights[message]
            classes[number, EXAMPLES] = max(classes[number, EXAMPLES] + (-1 if np.signbit(weight) else 1), 0)
            classes[number, MASS] = max(classes[number, MASS] + round(weight * ONE), 0)
    keep_alive(scratch)
    return index, promoted


@kernel
def absorb(
    slots: Integers,
    pool: Integers,
    tally: Integers,
    class_count: int,
    keys: Integers,
    seen: Bytes,
    widths: NDArray[np.uint16],
    their_cells: Integers,
    numbers: Integers,
    halvings: int,
    index: int,
    cell: int,
) -> tuple[int, int]:
    """Add what `unpack` gave, from `keys[index]` and `their_cells[cell]` on. Return where to resume.

    Their class `i` is our `numbers[i]`. Mutates the first three arrays.
    """
    scratch = np.empty(class_count + 2, np.int64)
    table, cells, spare, size, seed = pointer(slots), pointer(scratch), pointer(pool), len(slots), tally[SEED]
    while index < len(keys) and tally[OCCUPIED] < tally[LIMIT]:
        if tally[POOL_USED] + 2 * class_count > len(pool):
            break
        prefetch(table, home(keys[min(index + PREFETCH, len(keys) - 1)], seed, size))
        at = find(table, size, seed, keys[index])
        old = table[at + VALUE]
        width = read_cells(old, spare, cells, 0)
        for theirs in range(cell, cell + widths[index]):
            number = numbers[their_cells[theirs] & CLASS_MASK]
            amount = their_cells[theirs] >> CLASS_BITS >> halvings
            if old:
                width = _add_to_cells(cells, width, number, amount)[0]
            else:
                cells[width] = amount << CLASS_BITS | number
                width += amount != 0
        if width:
            # A token that is frequent only in sum has no text yet, and gets it when it is next learned.
            ours = old & SEEN_MASK
            both = FREQUENT if max(ours, seen[index]) == FREQUENT else min(ours + seen[index], FREQUENT - 1)
            tally[OCCUPIED] += table[at] == 0
            tally[TOKENS] += old == 0
            table[at], table[at + VALUE] = (
                keys[index],
                write_cells(cells, width, both, old, spare, pointer(tally)),
            )
        cell += widths[index]
        index += 1
    keep_alive(scratch)
    return index, cell


@kernel
def locate(slots: Integers, seed: int, keys: Integers) -> Integers:
    """Return where in `slots` each key's value is. For a key that is missing, that value is zero."""
    places, table = np.empty_like(keys), pointer(slots)
    for index in range(len(keys)):
        prefetch(table, home(keys[min(index + PREFETCH, len(keys) - 1)], seed, len(slots)))
        places[index] = find(table, len(slots), seed, keys[index]) + VALUE
    return places


@kernel
def unpack(values: Integers, pool: Integers) -> tuple[Bytes, NDArray[np.uint16], Integers]:
    """Return in how many messages each token was seen, how many cells it has, and all those cells."""
    room = 2
    for value in values:
        room += block_of(value)[1] if is_block(value) else 2
    seen, widths = np.empty(len(values), np.uint8), np.empty(len(values), np.uint16)
    cells, size = np.empty(room, np.int64), 0
    for index in range(len(values)):
        end = read_cells(values[index], pointer(pool), pointer(cells), size)
        seen[index], widths[index], size = values[index] & SEEN_MASK, end - size, end
    return seen, widths, cells[:size]
