"""How the count table lies in memory.

`slots` is a row of buckets, each one cache line: four keys, then their four values. A key goes in the first
free place from its home bucket on. A cell is a count above the number of its class. A value's lowest five
bits say in how many messages the token was seen, as far as they go; the rest takes one of three forms:

    pair     the counts of classes 0 and 1, 29 bits each
    single   one cell
    block    how many cells there are, and where in `pool`, which gives them a power of two of room

A value of zero means no counts at all.
"""

from stream_nb.arrays import Integers
from stream_nb.kernels.compiling import inlined
from stream_nb.kernels.intrinsics import (
    Pointer,
    bit_length,
    four_equal,
    mix,
    multiply_high,
    pick,
    prefetch,
    shift_right,
    trailing_zeros,
)

BUCKET, VALUE = 8, 4
CLASS_BITS = 14
CLASS_MASK = (1 << CLASS_BITS) - 1
MAX_COUNT = (1 << 63 - CLASS_BITS) - 1
FREQUENT, SEEN_MASK = 5, 31
NOT_PAIR, BLOCK = 32, 64
PAIR_SHIFT, PAIR_BITS = 6, 29
PAIR_MAX = (1 << PAIR_BITS) - 1
_FORM_BITS, _WIDTH_BITS = 7, CLASS_BITS + 1

# The items of `stats`: keys in slots, those of them with counts, how many keys fit, cells taken in the pool,
# the seed of the home buckets, tokens evicted, and the most that one message has added to one count.
OCCUPIED, TOKENS, LIMIT, POOL_USED, SEED, EVICTED, LARGEST = range(7)
# `class_totals` has a row for each class: its messages, their summed weight, and the sum of all its counts.
# Evicting a token leaves its counts in that sum, so that it changes the evidence of no other token.
EXAMPLES, MASS, TOTAL = range(3)
# The fixed-point count of one message's weight, and of one occurrence under the textbook rules.
ONE = 1 << 16
# Under the default rule a message of n tokens gives each of them this much divided by the root of n.
DAMPED_ONE = 1 << 12
# How far ahead of a look-up its bucket is asked for.
PREFETCH = 24
# So many keys are looked up before any is used: their buckets then still fit the first-level cache.
WINDOW = 256


@inlined
def home(key: int, seed: int, size: int) -> int:
    """The seed is random, so nobody can write words that crowd one stretch of the table."""
    return int(multiply_high(mix(key ^ seed, 0x2D358DCCAA6C78A5), size >> 3) << 3)


@inlined
def probe(slots: Pointer, size: int, at: int, key: int) -> int:
    """From its home on, find `key` or else the free place for it. Its value is `VALUE` further on."""
    while True:
        found = four_equal(slots, at, key) | four_equal(slots, at, 0)
        if found:
            return int(at + trailing_zeros(found))
        at = pick(at + BUCKET == size, 0, at + BUCKET)


@inlined
def find(slots: Pointer, size: int, seed: int, key: int) -> int:
    return probe(slots, size, home(key, seed, size), key)


@inlined
def find_all(slots: Pointer, size: int, seed: int, keys: Pointer, count: int, places: Pointer) -> None:
    """Set `places` to what `find` gives for each key, asking for buckets well before they are read."""
    for index in range(min(PREFETCH, count)):
        places[index] = home(keys[index], seed, size)
        prefetch(slots, places[index])
    for index in range(count - PREFETCH):
        places[index + PREFETCH] = home(keys[index + PREFETCH], seed, size)
        prefetch(slots, places[index + PREFETCH])
        places[index] = probe(slots, size, places[index], keys[index])
    for index in range(max(count - PREFETCH, 0), count):
        places[index] = probe(slots, size, places[index], keys[index])


@inlined
def is_block(value: int) -> bool:
    return value & (NOT_PAIR | BLOCK) == NOT_PAIR | BLOCK


@inlined
def single_of(value: int) -> int:
    return int(shift_right(value, _FORM_BITS))


@inlined
def block_of(value: int) -> tuple[int, int]:
    """Return a block's place in the pool and its width."""
    return value >> _FORM_BITS + _WIDTH_BITS, value >> _FORM_BITS & (1 << _WIDTH_BITS) - 1


@inlined
def block_value(place: int, width: int, seen: int) -> int:
    return ((place << _WIDTH_BITS | width) << _FORM_BITS | NOT_PAIR | BLOCK | seen) if width else 0


@inlined
def room_for(width: int) -> int:
    return int(1 << bit_length(width - 1))


@inlined
def read_cells(value: int, pool: Pointer, cells: Pointer, size: int) -> int:
    """Append a value's cells, none of them zero, to the first `size`. Return the new size; needs 1 spare."""
    if not value & NOT_PAIR:
        for class_id in range(2):
            count = shift_right(value, PAIR_SHIFT + PAIR_BITS * class_id) & PAIR_MAX
            cells[size] = count << CLASS_BITS | class_id
            size += count != 0
        return size
    if not value & BLOCK:
        cells[size] = single_of(value)
        return size + 1
    place, width = block_of(value)
    for at in range(width):
        cells[size + at] = pool[place + at]
    return size + width


@inlined
def write_cells(cells: Pointer, width: int, seen: int, old: int, pool: Pointer, stats: Pointer) -> int:
    """Return the value for these cells in place of `old`. The pool must have `room_for(width)` free."""
    if width == 0:
        return 0
    if width <= 2:
        value, fits = seen, True
        for at in range(width):
            count, class_id = cells[at] >> CLASS_BITS, cells[at] & CLASS_MASK
            fits &= (class_id < 2) & (count <= PAIR_MAX)
            value |= count << PAIR_SHIFT + PAIR_BITS * (class_id & 1)
        if fits:
            return value
    if width == 1 and cells[0] >> 64 - _FORM_BITS == 0:
        return int(cells[0] << _FORM_BITS | NOT_PAIR | seen)
    place, old_width = block_of(old)
    if not is_block(old) or width > room_for(old_width):
        place = stats[POOL_USED]
        stats[POOL_USED] += room_for(width)
    for at in range(width):
        pool[place + at] = cells[at]
    return block_value(place, width, seen)


@inlined
def add_to_cells(cells: Pointer, start: int, width: int, class_id: int, amount: int) -> tuple[int, int]:
    """Return the new width and the change that was made: a count stops at zero and at `MAX_COUNT`."""
    at, end = start, start + width
    while at < end and cells[at] & CLASS_MASK != class_id:
        at += 1
    old = cells[at] >> CLASS_BITS if at < end else 0
    new = min(max(old + amount, 0), MAX_COUNT)
    if new:
        cells[at] = new << CLASS_BITS | class_id
    elif at < end:
        cells[at] = cells[end - 1]
    return width + (new != 0) - (old != 0), new - old


@inlined
def least_examples(class_totals: Integers, wanted: int) -> tuple[int, bool]:
    """Return how many examples a class needs to take part, and whether two have the `wanted` number."""
    enough = 0
    for class_id in range(len(class_totals)):
        enough += class_totals[class_id, EXAMPLES] >= wanted
    return (wanted if enough >= 2 else 1), enough >= 2


@inlined
def amount_of(weight: float, size: int, damped: bool) -> float:
    """What a message of `size` tokens adds to the count of each, before rounding."""
    return float(weight * (DAMPED_ONE / max(size, 1) ** 0.5 if damped else ONE))
