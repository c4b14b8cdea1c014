"""Measure what campaigns have added to the counts.

A campaign is the keys that many copies of a message share. An index has the layout of `cells`, with the seed
0, and a key's value has a bit set for each campaign that it is in.
"""

import numpy as np

from stream_nb.arrays import Floats, Integers
from stream_nb.kernels.cells import CLASS_BITS, CLASS_MASK, SEED, VALUE, find, read_cells
from stream_nb.kernels.compiling import kernel
from stream_nb.kernels.intrinsics import keep_alive, pointer, trailing_zeros


@kernel
def add_to_index(index: Integers, keys: Integers, campaign: int) -> None:
    """There must be room."""
    for key in keys:
        at = find(pointer(index), len(index), 0, key)
        index[at] = key
        index[at + VALUE] |= 1 << campaign


@kernel
def measure(
    slots: Integers, pool: Integers, stats: Integers, index: Integers, witnesses: Integers, amounts: Floats
) -> None:
    """Set what each campaign has added to each of its keys, by class: the least that any witness holds.

    `witnesses` has a row of keys for each campaign. What earlier campaigns explain is not counted again.
    """
    class_count = amounts.shape[1]
    cells, counts = np.empty(class_count + 2, np.int64), np.empty(class_count)
    for campaign in range(len(amounts)):
        amounts[campaign] = np.inf
        for key in witnesses[campaign]:
            value, counts[:] = slots[find(pointer(slots), len(slots), stats[SEED], key) + VALUE], 0
            for at in range(read_cells(value, pointer(pool), pointer(cells), 0)):
                counts[cells[at] & CLASS_MASK] = cells[at] >> CLASS_BITS
            earlier = index[find(pointer(index), len(index), 0, key) + VALUE] & (1 << campaign) - 1
            while earlier:
                for class_id in range(class_count):
                    counts[class_id] -= amounts[trailing_zeros(earlier), class_id]
                earlier &= earlier - 1
            for class_id in range(class_count):
                amounts[campaign, class_id] = min(amounts[campaign, class_id], max(counts[class_id], 0))
    keep_alive((cells,))


@kernel
def count_shared(index: Integers, keys: Integers, bounds: Integers, shared: Integers) -> None:
    """Add up in `shared` how many keys each message has of each campaign."""
    for message in range(len(shared)):
        for key in keys[bounds[message] : bounds[message + 1]]:
            members = index[find(pointer(index), len(index), 0, key) + VALUE]
            while members:
                shared[message, trailing_zeros(members)] += 1
                members &= members - 1
