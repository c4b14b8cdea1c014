"""Apply label events to the ledger, which says how each changes the counts."""

import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Flags, Floats, Integers
from stream_nb.kernels.compiling import inlined, kernel
from stream_nb.kernels.intrinsics import mix, multiply_high

# A label event and a ledger row have the same columns, in two arrays.
# `event_keys`: the hash of the id (odd; 0 if there is none; even if it is anonymous), the hash of the
# content, and the partition and offset as one number.
ID, CONTENT, PLACE = range(3)
# `event_fields`: the class (or `RETRACTED`), 1 for a person's label, the event time, the time that the
# message ages from, and its weight.
CLASS, PERSON, TIME, AGES_FROM, WEIGHT = range(5)
RETRACTED = -1
# The place of an event that came from no stream. An unknown time is NaN.
NOWHERE = -1
# The most by which a wrong time zone moves a time.
_ZONE_SECONDS = 86_400


@inlined
def _slot_of(index: NDArray[np.int32], event_keys: Integers, identity: int, content: int) -> int:
    """`index` hashes row numbers + 1. Return the slot that has this message, or a free one."""
    slot = multiply_high(mix(identity ^ 0x2D358DCCAA6C78A5, content ^ 0x4B33A62ED433D4A3), len(index))
    while index[slot]:
        row = index[slot] - 1
        if event_keys[row, ID] == identity and event_keys[row, CONTENT] == content:
            break
        slot = slot + 1 if slot + 1 < len(index) else 0
    return int(slot)


@inlined
def _outranks(keys: Integers, fields: Floats, old_keys: Integers, old_fields: Floats, now: float) -> bool:
    """A time or a place counts only if both events have one. With nothing to choose, the new one wins.

    A time after `now` is wrong, and must not outrank every correction. Far ahead it loses. Otherwise it
    counts only against another from the same wrong clock.
    """
    if fields[PERSON] != old_fields[PERSON]:
        return bool(fields[PERSON] > old_fields[PERSON])
    apart, ahead = abs(fields[TIME] - old_fields[TIME]), int(fields[TIME] > now) + int(old_fields[TIME] > now)
    if apart > 0 and (ahead == 0 or (ahead == 2 and apart < _ZONE_SECONDS)):
        return bool(fields[TIME] > old_fields[TIME])
    far, old_far = fields[TIME] > now + _ZONE_SECONDS, old_fields[TIME] > now + _ZONE_SECONDS
    if apart > 0 and far != old_far:
        return bool(old_far)
    return bool(keys[PLACE] == NOWHERE or keys[PLACE] >= old_keys[PLACE])


@kernel
def apply_events(
    index: NDArray[np.int32],
    event_keys: Integers,
    event_fields: Floats,
    used: int,
    new_keys: Integers,
    new_fields: Floats,
    now: float,
) -> tuple[int, Floats]:
    """Record events, for which there is room. Return the rows now used, and the changes to the counts.

    A change is an event's number, a class, a signed weight and a time. The outcome does not depend on the
    events' order: the highest rank gives the label, and the earliest time the age. Mutates the first three.
    """
    changes, size = np.empty((2 * len(new_keys), 4)), 0
    for event in range(len(new_keys)):
        keys, fields = new_keys[event], new_fields[event]
        old, new = (float(RETRACTED), 0.0, 0.0), (fields[CLASS], fields[WEIGHT], fields[AGES_FROM])
        if keys[ID]:
            slot = _slot_of(index, event_keys, keys[ID], keys[CONTENT])
            row, ages_from, wins = index[slot] - 1, fields[AGES_FROM], True
            if row < 0:
                row, used, index[slot] = used, used + 1, used + 1
            else:
                old, ages_from = (
                    (event_fields[row, CLASS], event_fields[row, WEIGHT], event_fields[row, AGES_FROM]),
                    min(ages_from, event_fields[row, AGES_FROM]),
                )
                wins = _outranks(keys, fields, event_keys[row], event_fields[row], now)
            for column in range(len(keys) * wins):
                event_keys[row, column] = keys[column]
            for column in range(len(fields) * wins):
                event_fields[row, column] = fields[column]
            event_fields[row, AGES_FROM] = ages_from
            new = (event_fields[row, CLASS], event_fields[row, WEIGHT], ages_from)
        for sign, (class_id, weight, time) in ((-1.0, old), (1.0, new)):
            if old != new and class_id != RETRACTED:
                change = changes[size]
                change[0], change[1], change[2], change[3] = event, class_id, sign * weight, time
                size += 1
    return used, changes[:size]


@kernel
def reindex(index: NDArray[np.int32], event_keys: Integers) -> Flags:
    """Fill the empty `index`. Return for each row whether it is the first of its message."""
    first = np.zeros(len(event_keys), np.bool_)
    for row in range(len(event_keys)):
        slot = _slot_of(index, event_keys, event_keys[row, ID], event_keys[row, CONTENT])
        if not index[slot]:
            index[slot], first[row] = row + 1, True
    return first
