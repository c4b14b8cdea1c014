"""The sparse (token, class) counts, kept within a budget of bytes."""

import secrets
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Bytes, Flags, Floats, Integers
from stream_nb.kernels import cells, copying, counting, sweeping
from stream_nb.kernels.cells import BUCKET, EVICTED, LARGEST, LIMIT, OCCUPIED, POOL_USED, SEED, TOKENS
from stream_nb.store.token_text import Names
from stream_nb.tokenisers.tokens import Tokens

# Shares of the slots in use. After growth a token costs 16 / 0.38 = 42 bytes. Past the fullest, probes get
# long. At the budget, tokens are evicted until the tight share is reached.
_ROOMY, _FULLEST, _TIGHT = 0.38, 0.72, 0.6
_SLOT_BYTES, _FEWEST_BUCKETS = 16, 64
# Pruning costs for each name what learning some dozens of tokens does, so this many are learned between two.
_PRUNING_COST = 50


class Cells(NamedTuple):
    """Counts as rows of a sparse matrix: token `i` has the next `widths[i]` of the cells."""

    seen: Bytes
    widths: NDArray[np.uint16]
    cells: Integers

    def matrix(self, class_count: int) -> Any:
        """Return the fixed-point counts as a scipy array of shape (tokens, classes)."""
        from scipy.sparse import csr_array

        bounds = np.concatenate([[0], np.cumsum(self.widths, dtype=np.int64)])
        parts = (self.cells >> cells.CLASS_BITS, self.cells & cells.CLASS_MASK, bounds)
        return csr_array(parts, shape=(len(self.widths), class_count))


class CountTable:
    """Not safe for threads by itself. `classes` has a row for each class, as `kernels.cells` says."""

    def __init__(self, budget: int, names_budget: int) -> None:
        self.budget = budget
        self.slots = _new_slots(_FEWEST_BUCKETS)
        self.pool: Integers = np.empty(0, np.int64)
        self.tally: Integers = np.zeros(LARGEST + 1, np.int64)
        self.tally[SEED] = secrets.randbits(63)
        self.classes: Integers = np.zeros((0, 3), np.int64)
        self.names, self._until_pruning = Names(names_budget), 0
        self._set_limit()

    @property
    def tokens(self) -> int:
        return int(self.tally[TOKENS])

    @property
    def evicted(self) -> int:
        return int(self.tally[EVICTED])

    @property
    def nbytes(self) -> int:
        return self.slots.nbytes + self.pool.nbytes

    def pairs(self) -> int:
        """Count the non-zero (token, class) pairs, in one pass over the table."""
        return sweeping.survey(self.slots, self.pool, self.tally, len(self.classes))[1]

    def add_classes(self, count: int) -> None:
        self.classes = np.pad(self.classes, ((0, count), (0, 0)))

    def add(self, tokens: Tokens, numbers: Integers, weights: Floats, damped: bool) -> Flags:
        """Add message `i` to the class `numbers[i]`, or with a negative weight take it away.

        Return whether each had any token that was known before.
        """
        keys, done = tokens.keys, 0
        self._until_pruning -= len(keys)
        frequent, familiar = np.empty(len(keys) + 1, np.int64), np.zeros(len(numbers), np.bool_)
        while True:
            done, found = counting.count(
                *(self.slots, self.pool, self.tally, self.classes, keys, tokens.bounds, tokens.repeats),
                *(numbers, weights, damped, done, frequent, familiar),
            )
            if found:
                self.add_names(keys[frequent[:found]], tokens.spell(frequent[:found]))
            if done == len(keys):
                return familiar
            self._make_room()

    def absorb(self, keys: Integers, theirs: Cells, numbers: Integers, halvings: int) -> None:
        """Add another table's tokens, halved so many times. Its class `i` is our `numbers[i]`."""
        wide = theirs.widths[theirs.widths > 1] if len(self.classes) > 2 else theirs.widths[:0]
        self._make_room(len(keys), 2 * int(wide.sum()), evict=False)
        done = cell = 0
        while True:
            table = (self.slots, self.pool, self.tally, len(self.classes))
            done, cell = copying.absorb(*table, keys, *theirs, numbers, halvings, done, cell)
            if done == len(keys):
                return
            self._make_room()

    def read(self, keys: Integers) -> Cells:
        """Return the counts of these tokens. An unknown one has no cells."""
        return Cells(*copying.unpack(self.slots[self._locate(keys)], self.pool))

    def read_all(self) -> tuple[Integers, Cells]:
        """Return a copy of every token, in no particular order."""
        keys, values = sweeping.entries(self.slots, self.tokens)
        return keys, Cells(*copying.unpack(values, self.pool))

    def current_names(self) -> tuple[Integers, bytes]:
        """Return the keys and text of the frequent tokens. The text of one that has gone is left out."""
        return self.names.select(self._is_frequent(self.names.keys()))

    def add_names(self, keys: Integers, spelling: bytes) -> None:
        if self.names.nbytes + keys.nbytes + len(spelling) <= self.names.budget:
            self.names.add(keys, spelling)
        elif self._until_pruning > 0:
            self._leave_unnamed(keys[self._is_frequent(keys)])
        else:
            self.names.add(keys, spelling)
            self._prune_names()

    def halve(self, times: int) -> None:
        """Halve every count so many times. A token whose counts reach zero goes."""
        sweeping.thin(self.slots, self.pool, self.tally, len(self.classes), 0, times)
        self.classes[:, [cells.MASS, cells.TOTAL]] >>= times
        self.tally[LARGEST] = -(-self.tally[LARGEST] >> times)

    def _locate(self, keys: Integers) -> Integers:
        return copying.locate(self.slots, int(self.tally[SEED]), keys)

    def _is_frequent(self, keys: Integers) -> Flags:
        frequent: Flags = self.slots[self._locate(keys)] & cells.SEEN_MASK >= cells.FREQUENT
        return frequent

    def _prune_names(self) -> None:
        """Keep the text of the commonest tokens, in half of the budget."""
        self.names.replace(*self.current_names())
        keys = self.names.keys()
        kept = self.names.best(self.read(keys).matrix(len(self.classes)).sum(axis=1), self.names.budget // 2)
        self._leave_unnamed(keys[~kept])
        self.names.replace(*self.names.select(kept))
        self._until_pruning = _PRUNING_COST * len(keys)

    def _leave_unnamed(self, frequent: Integers) -> None:
        """Each of these tokens offers its text again when it is next learned."""
        places = self._locate(frequent)
        self.slots[places] = self.slots[places] & ~cells.SEEN_MASK | cells.FREQUENT - 1

    def _make_room(self, more_tokens: int = 0, more_cells: int = 0, evict: bool = True) -> None:
        """Resize slots and pool to suit what they hold, first evicting if that cannot fit the budget."""
        spare = 4 * len(self.classes) + 64
        while True:
            live = sweeping.repack(self.slots, self.pool, self.pool[:0], self.tally)
            # Some of the pool is always free, so that these passes stay rare however small it is.
            free = (self.tokens + live) // 16 if live else 0
            tight = (self.tokens + 1) * _SLOT_BYTES / _TIGHT, 8 * (1.1 * live + free + spare)
            if sum(tight) <= self.budget or not evict or not self.tokens:
                break
            self._evict()
        slot_bytes, pool_bytes = self.slots.nbytes, 8 * (1.4 * live + free + spare + more_cells)
        if self.tally[OCCUPIED] + more_tokens >= self.tally[LIMIT]:
            needed = self.tokens / _ROOMY if evict else (self.tokens + more_tokens) / _TIGHT
            slot_bytes = max(slot_bytes, int(needed * _SLOT_BYTES))
        if slot_bytes + pool_bytes > self.budget:
            slot_bytes = int(self.budget * tight[0] / sum(tight))
            if (
                tight[0] <= self.slots.nbytes <= self.budget - tight[1]
                and self.slots.nbytes > 0.9 * slot_bytes
            ):
                slot_bytes = self.slots.nbytes
            pool_bytes = self.budget - slot_bytes
        self._resize(max(slot_bytes, int(tight[0])) // 64, int(max(pool_bytes, tight[1])) // 8)

    def _resize(self, buckets: int, pool_cells: int) -> None:
        if max(buckets, _FEWEST_BUCKETS) * BUCKET != len(self.slots):
            slots = _new_slots(max(buckets, _FEWEST_BUCKETS))
            sweeping.rehash(self.slots, slots, self.tally)
            self.slots = slots
            self._set_limit()
        elif self.tally[OCCUPIED] > self.tally[TOKENS]:
            self.halve(0)
        pool = np.empty(pool_cells, np.int64)
        if self.tally[POOL_USED]:
            sweeping.repack(self.slots, self.pool, pool, self.tally)
        self.pool = pool

    def _evict(self) -> None:
        """Drop the least useful quarter of the tokens."""
        table = (self.slots, self.pool, self.tally, len(self.classes))
        ranks = sweeping.survey(*table)[0]
        sweeping.thin(*table, int(np.searchsorted(np.cumsum(ranks), max(self.tokens / 4, 1))) + 1, 0)

    def _set_limit(self) -> None:
        self.tally[LIMIT] = int(self.slots.nbytes // _SLOT_BYTES * _FULLEST)


def _new_slots(buckets: int) -> Integers:
    """Zeros that start on a cache line, so that no bucket straddles two."""
    room = np.zeros((buckets + 1) * BUCKET, np.int64)
    start = -room.ctypes.data % 64 // 8
    return room[start : start + buckets * BUCKET]
