"""Settle label events against the ledger, and keep the clock that ages counts."""

import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Flags, Floats, Integers
from stream_nb.kernels.compiling import inlined, kernel
from stream_nb.kernels.intrinsics import mix, multiply_high

# The columns of an event or a ledger row. `marks`: the hashes of id (0: none) and content, and the partition
# and offset as one number. `facts`: class (`RETRACTED`: none), 1 for a person's label, event time, the time
# that the message ages from, and its weight.
ID, CONTENT, PLACE = range(3)
CLASS, PERSON, TIME, BORN, WEIGHT = range(5)
RETRACTED = -1
# The place of an event that came from no stream. An unknown time is NaN.
NOWHERE = -1
# The items of `clock`: the time now, then the latest event times.
NOW, WINDOW = 0, 5


@inlined
def _slot_of(index: NDArray[np.int32], marks: Integers, identity: int, content: int) -> int:
    """`index` hashes row numbers + 1. Return the slot that has this message, or a free one."""
    slot = multiply_high(mix(identity ^ 0x2D358DCCAA6C78A5, content ^ 0x4B33A62ED433D4A3), len(index))
    while index[slot] and (marks[index[slot] - 1, ID], marks[index[slot] - 1, CONTENT]) != (
        identity,
        content,
    ):
        slot = slot + 1 if slot + 1 < len(index) else 0
    return int(slot)


@inlined
def _outranks(mark: Integers, fact: Floats, old_mark: Integers, old_fact: Floats) -> bool:
    """A time or a place counts only if both events have one. With nothing to choose, the new one wins."""
    if fact[PERSON] != old_fact[PERSON]:
        return bool(fact[PERSON] > old_fact[PERSON])
    if abs(fact[TIME] - old_fact[TIME]) > 0:
        return bool(fact[TIME] > old_fact[TIME])
    return bool(mark[PLACE] == NOWHERE or mark[PLACE] >= old_mark[PLACE])


@kernel
def settle(
    index: NDArray[np.int32],
    marks: Integers,
    facts: Floats,
    used: int,
    new_marks: Integers,
    new_facts: Floats,
) -> tuple[int, Floats]:
    """Record events, for which there is room. Return the rows now used, and the changes to the counts.

    A change is an event's number, a class, a signed weight and a time. The outcome does not depend on the
    events' order: the highest rank gives the label, and the earliest time the age. Mutates the first three.
    """
    changes, size = np.empty((2 * len(new_marks), 4)), 0
    for event in range(len(new_marks)):
        mark, fact = new_marks[event], new_facts[event]
        old, new = (float(RETRACTED), 0.0, 0.0), (fact[CLASS], fact[WEIGHT], fact[BORN])
        if mark[ID]:
            slot = _slot_of(index, marks, mark[ID], mark[CONTENT])
            row, born, wins = index[slot] - 1, fact[BORN], True
            if row < 0:
                row, used, index[slot] = used, used + 1, used + 1
            else:
                old, born = (
                    (facts[row, CLASS], facts[row, WEIGHT], facts[row, BORN]),
                    min(born, facts[row, BORN]),
                )
                wins = _outranks(mark, fact, marks[row], facts[row])
            for column in range(len(mark) * wins):
                marks[row, column] = mark[column]
            for column in range(len(fact) * wins):
                facts[row, column] = fact[column]
            facts[row, BORN] = born
            new = (facts[row, CLASS], facts[row, WEIGHT], born)
        for sign, (number, weight, time) in ((-1.0, old), (1.0, new)):
            if old != new and number != RETRACTED:
                change = changes[size]
                change[0], change[1], change[2], change[3] = event, number, sign * weight, time
                size += 1
    return used, changes[:size]


@kernel
def reindex(index: NDArray[np.int32], marks: Integers) -> Flags:
    """Fill the empty `index`. Return for each row whether it is the first of its message."""
    first = np.zeros(len(marks), np.bool_)
    for row in range(len(marks)):
        slot = _slot_of(index, marks, marks[row, ID], marks[row, CONTENT])
        if not index[slot]:
            index[slot], first[row] = row + 1, True
    return first


@kernel
def tick(clock: Floats, times: Floats, latest: float, lead: float) -> tuple[Floats, Floats]:
    """Return the time that each event counts from, and the clock after it. Mutates `clock`.

    The clock follows the median of the last few times and never runs back. No event counts from more than
    `lead` ahead of it, and one later than `latest` is not believed at all. Until one is, the clock is NaN.
    """
    born, nows = np.empty_like(times), np.empty_like(times)
    for event, time in enumerate(times):
        if time <= latest:
            for at in range(WINDOW, 1, -1):
                clock[at] = time if np.isnan(clock[NOW]) else clock[at - 1]
            clock[1] = time
            for at in range(1, WINDOW + 1):
                later = 0
                for other in range(1, WINDOW + 1):
                    later += clock[other] >= clock[at]
                if 2 * later > WINDOW and not clock[at] <= clock[NOW]:
                    clock[NOW] = clock[at]
        else:
            time = clock[NOW]
        born[event], nows[event] = min(time, clock[NOW] + lead), clock[NOW]
    return born, nows
