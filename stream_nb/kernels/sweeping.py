"""Passes over the whole count table: to measure it, move it, and thin it out."""

import numpy as np

from stream_nb.arrays import Integers
from stream_nb.kernels.cells import (
    BUCKET,
    CLASS_BITS,
    CLASS_MASK,
    EVICTED,
    FREQUENT,
    OCCUPIED,
    POOL_USED,
    SEED,
    SEEN_MASK,
    TOKENS,
    VALUE,
    block_of,
    block_value,
    find,
    is_block,
    read_cells,
    room_for,
    write_cells,
)
from stream_nb.kernels.compiling import inlined, kernel
from stream_nb.kernels.intrinsics import Pointer, bit_length, keep_alive, mix, pointer, shift_right

_TIE_BITS = 8
RANKS = FREQUENT + 64 << _TIE_BITS


@inlined
def _rank(key: int, value: int, cells: Pointer, width: int, lottery: int) -> int:
    """How useful a token is: by messages while it is rare, by its largest count after that, then by lot."""
    level = min(value & SEEN_MASK, FREQUENT)
    if level == FREQUENT:
        largest = 0
        for at in range(width):
            largest = max(largest, cells[at] >> CLASS_BITS)
        level += bit_length(largest)
    return int(level << _TIE_BITS | shift_right(mix(key ^ lottery, 0x4B33A62ED433D4A3), 64 - _TIE_BITS))


@kernel
def count_ranks(slots: Integers, pool: Integers, stats: Integers, class_count: int) -> Integers:
    """Return how many tokens have each rank."""
    ranks, scratch = np.zeros(RANKS, np.int64), np.empty(class_count + 2, np.int64)
    for bucket in range(0, len(slots), BUCKET):
        for at in range(bucket, bucket + VALUE):
            value = slots[at + VALUE]
            if value:
                width = read_cells(value, pointer(pool), pointer(scratch), 0)
                ranks[_rank(slots[at], value, pointer(scratch), width, stats[EVICTED])] += 1
    keep_alive(scratch)
    return ranks


@kernel
def thin(
    slots: Integers, pool: Integers, stats: Integers, class_count: int, least_rank: int, halvings: int
) -> None:
    """Evict the tokens below a rank and halve the other counts, in place. Mutates every array."""
    scratch = np.empty(class_count + 2, np.int64)
    table, cells, spare, size = pointer(slots), pointer(scratch), pointer(pool), len(slots)
    lottery, kept, bucket = stats[EVICTED], 0, 0
    # No probe runs past a bucket with room, so from there each key can only move back into tidied buckets.
    while table[bucket + VALUE - 1]:
        bucket += BUCKET
    for _ in range(size // BUCKET):
        bucket = bucket + BUCKET if bucket + BUCKET < size else 0
        for at in range(bucket, bucket + VALUE):
            key, old = table[at], table[at + VALUE]
            table[at] = table[at + VALUE] = 0
            width = read_cells(old, spare, cells, 0)
            if width and _rank(key, old, cells, width, lottery) < least_rank:
                stats[EVICTED] += 1
                continue
            left = 0
            for cell in range(width):
                count, class_id = cells[cell] >> CLASS_BITS >> halvings, cells[cell] & CLASS_MASK
                cells[left] = count << CLASS_BITS | class_id
                left += count != 0
            if left:
                place = find(table, size, stats[SEED], key)
                table[place] = key
                table[place + VALUE] = write_cells(cells, left, old & SEEN_MASK, old, spare, pointer(stats))
                kept += 1
    stats[OCCUPIED] = stats[TOKENS] = kept
    keep_alive(scratch)


@kernel
def rehash(slots: Integers, new_slots: Integers, stats: Integers) -> None:
    """Fill `new_slots`. Homes keep their order, so both tables are walked from front to back."""
    table, size, seed = pointer(new_slots), len(new_slots), stats[SEED]
    for bucket in range(0, len(slots), BUCKET):
        for at in range(bucket, bucket + VALUE):
            if slots[at + VALUE]:
                place = find(table, size, seed, slots[at])
                table[place], table[place + VALUE] = slots[at], slots[at + VALUE]
    stats[OCCUPIED] = stats[TOKENS]


@kernel
def repack(slots: Integers, pool: Integers, new_pool: Integers, stats: Integers) -> int:
    """Return the room that live blocks need. If `new_pool` is not empty, move them there as well."""
    used = 0
    for bucket in range(0, len(slots), BUCKET):
        for at in range(bucket + VALUE, bucket + BUCKET):
            if is_block(slots[at]):
                place, width = block_of(slots[at])
                if len(new_pool):
                    for cell in range(width):
                        new_pool[used + cell] = pool[place + cell]
                    slots[at] = block_value(used, width, slots[at] & SEEN_MASK)
                used += room_for(width)
    if len(new_pool):
        stats[POOL_USED] = used
    return used


@kernel
def entries(slots: Integers, tokens: int) -> tuple[Integers, Integers]:
    """Return the key and the value of every token."""
    keys, values, size = np.empty(tokens + 1, np.int64), np.empty(tokens + 1, np.int64), 0
    for bucket in range(0, len(slots), BUCKET):
        for at in range(bucket, bucket + VALUE):
            keys[size], values[size] = slots[at], slots[at + VALUE]
            size += slots[at + VALUE] != 0
    return keys[:size], values[:size]
