"""Copy tokens' counts out of the table, and into it."""

import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Bytes, Integers
from stream_nb.kernels.cells import (
    CLASS_BITS,
    CLASS_MASK,
    FREQUENT,
    LIMIT,
    OCCUPIED,
    POOL_USED,
    PREFETCH,
    SEED,
    SEEN_MASK,
    TOKENS,
    VALUE,
    add_to_cells,
    block_of,
    find,
    find_all,
    home,
    is_block,
    read_cells,
    write_cells,
)
from stream_nb.kernels.compiling import kernel
from stream_nb.kernels.intrinsics import keep_alive, pointer, prefetch


@kernel
def absorb(
    slots: Integers,
    pool: Integers,
    stats: Integers,
    class_count: int,
    keys: Integers,
    seen: Bytes,
    widths: NDArray[np.uint16],
    their_cells: Integers,
    class_ids: Integers,
    halvings: int,
    index: int,
    cell: int,
) -> tuple[int, int]:
    """Add what `unpack` gave, from `keys[index]` and `their_cells[cell]` on. Return where to resume.

    Their class `i` is our `class_ids[i]`. Mutates the first three arrays.
    """
    scratch = np.empty(class_count + 2, np.int64)
    table, cells, spare, size, seed = pointer(slots), pointer(scratch), pointer(pool), len(slots), stats[SEED]
    while index < len(keys) and stats[OCCUPIED] < stats[LIMIT]:
        if stats[POOL_USED] + 2 * class_count > len(pool):
            break
        prefetch(table, home(keys[min(index + PREFETCH, len(keys) - 1)], seed, size))
        at = find(table, size, seed, keys[index])
        old = table[at + VALUE]
        width = read_cells(old, spare, cells, 0)
        for theirs in range(cell, cell + widths[index]):
            class_id = class_ids[their_cells[theirs] & CLASS_MASK]
            amount = their_cells[theirs] >> CLASS_BITS >> halvings
            if old:
                width = add_to_cells(cells, 0, width, class_id, amount)[0]
            else:
                cells[width] = amount << CLASS_BITS | class_id
                width += amount != 0
        if width:
            # A token that is frequent only in sum has no text yet, and gets it when it is next learned.
            ours = old & SEEN_MASK
            both = min(ours + seen[index], SEEN_MASK if max(ours, seen[index]) >= FREQUENT else FREQUENT - 1)
            stats[OCCUPIED] += table[at] == 0
            stats[TOKENS] += old == 0
            table[at], table[at + VALUE] = (
                keys[index],
                write_cells(cells, width, both, old, spare, pointer(stats)),
            )
        cell += widths[index]
        index += 1
    keep_alive(scratch)
    return index, cell


@kernel
def locate(slots: Integers, seed: int, keys: Integers) -> Integers:
    """Return where in `slots` each key's value is. For a key that is missing, that value is zero."""
    places = np.empty_like(keys)
    find_all(pointer(slots), len(slots), seed, pointer(keys), len(keys), pointer(places))
    for index in range(len(keys)):
        places[index] += VALUE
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
