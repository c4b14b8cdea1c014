"""The sparse (token, class) counts, kept within a budget of bytes."""

import math
import secrets
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Bytes, Flags, Floats, Integers, NamedArrays
from stream_nb.kernels import cells, copying, counting, sweeping
from stream_nb.kernels.cells import BUCKET, EVICTED, LARGEST, LIMIT, OCCUPIED, POOL_USED, SEED, TOKENS
from stream_nb.store.token_text import TokenText
from stream_nb.tokenisers.tokens import Tokens, is_gram

# Shares of the slots in use. After growth a token costs 16 / 0.38 = 42 bytes. Past the fullest, probes get
# long. At the budget, tokens are evicted until the tight share is reached.
_ROOMY, _FULLEST, _TIGHT = 0.38, 0.72, 0.6
_SLOT_BYTES, _FEWEST_BUCKETS = 16, 64
# Pruning costs for each text what learning some dozens of tokens does, so this many are learned between two.
_PRUNING_COST = 50
UNLIMITED = 2**60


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


class Tallies(NamedTuple):
    """What a table knows that its counts do not show."""

    evicted: int
    # The most that one message has added to one count.
    largest: int


class CountTable:
    """`kernels.cells` describes `slots`, `pool`, `stats` and `class_totals`. Others may only read them."""

    def __init__(self, budget: int, text_budget: int) -> None:
        self.budget = budget
        self.slots = _new_slots(_FEWEST_BUCKETS)
        self.pool: Integers = np.empty(0, np.int64)
        self.stats: Integers = np.zeros(LARGEST + 1, np.int64)
        self.stats[SEED] = secrets.randbits(63)
        self.class_totals: Integers = np.zeros((0, 3), np.int64)
        # For each class, the most messages without any token that it may have learned. No count shows them.
        self.tokenless: Integers = np.zeros(0, np.int64)
        self._text, self._until_pruning = TokenText(text_budget), 0
        self._set_limit()

    @property
    def tokens(self) -> int:
        return int(self.stats[TOKENS])

    @property
    def evicted(self) -> int:
        return int(self.stats[EVICTED])

    @property
    def nbytes(self) -> int:
        """Of the counts alone."""
        return self.slots.nbytes + self.pool.nbytes

    @property
    def text_nbytes(self) -> int:
        return self._text.nbytes

    def add_classes(self, count: int) -> None:
        self.class_totals = np.pad(self.class_totals, ((0, count), (0, 0)))
        self.tokenless = np.pad(self.tokenless, (0, count))

    def growth(self, keys: int) -> int:
        """The most bytes that the table may allocate while so many keys are added."""
        stats = self.stats.tolist()
        size = 32 * (stats[POOL_USED] + keys)
        if stats[OCCUPIED] + keys >= stats[LIMIT]:
            size += int((stats[TOKENS] + keys) * _SLOT_BYTES / _ROOMY)
        elif not stats[POOL_USED] or stats[POOL_USED] + 2 * len(self.class_totals) * keys < len(self.pool):
            return 0
        elif self.nbytes + size > self.budget:
            size = self.budget
        # It may grow twice, and the old copy lives until the new one is filled.
        return 2 * min(size, self.budget)

    def add(self, tokens: Tokens, class_ids: Integers, weights: Floats, damped: bool) -> Flags:
        """Add message `i` to the class `class_ids[i]`, or with a negative weight take it away.

        Return whether each had any token that was known before.
        """
        keys, done = tokens.keys, 0
        self._until_pruning -= len(keys)
        frequent, familiar = np.empty(len(keys) + 1, np.int64), np.zeros(len(class_ids), np.bool_)
        messages = (keys, tokens.bounds, tokens.repeats, class_ids, weights, damped)
        while True:
            done, found = counting.count(
                self.slots,
                self.pool,
                self.stats,
                self.class_totals,
                self.tokenless,
                *messages,
                done,
                frequent,
                familiar,
            )
            if found and len(named := frequent[:found][~is_gram(keys[frequent[:found]])]):
                self._add_text(keys[named], tokens.spell(named))
            if done == len(keys):
                return familiar
            self._make_room()

    def arrays(self) -> NamedArrays:
        """Return a copy that does not depend on how the table lies in memory."""
        (keys, counts), (text_keys, text) = self.read_all(), self.frequent_text()
        return {
            "keys": keys,
            **counts._asdict(),
            "classes": self.class_totals.copy(),
            "tokenless": self.tokenless.copy(),
            "names.keys": text_keys,
            "names.text": np.frombuffer(text, np.uint8),
        }

    def absorb(self, arrays: NamedArrays, tallies: Tallies, class_ids: Integers, halvings: int) -> None:
        """Add another table's `arrays`, halved so many times. Its class `i` is our `class_ids[i]`."""
        self.class_totals[class_ids] += arrays["classes"] >> np.array([0, halvings, halvings])
        # A snapshot without them does not say which of its messages had no token.
        self.tokenless[class_ids] += arrays.get("tokenless", arrays["classes"][:, cells.EXAMPLES])
        self._absorb_cells(
            arrays["keys"], Cells(*(arrays[name] for name in Cells._fields)), class_ids, halvings
        )
        self._add_text(arrays["names.keys"], arrays["names.text"].tobytes())
        self.stats[EVICTED] += tallies.evicted
        self.stats[LARGEST] = max(self.stats[LARGEST], -(-tallies.largest >> halvings))

    def tallies(self) -> Tallies:
        return Tallies(self.evicted, int(self.stats[LARGEST]))

    def read(self, keys: Integers) -> Cells:
        """Return the counts of these tokens. An unknown one has no cells."""
        return Cells(*copying.unpack(self.slots[self._locate(keys)], self.pool))

    def read_all(self) -> tuple[Integers, Cells]:
        """Return a copy of every token, in no particular order."""
        keys, values = sweeping.entries(self.slots, self.tokens)
        return keys, Cells(*copying.unpack(values, self.pool))

    def frequent_text(self) -> tuple[Integers, bytes]:
        """Return the keys and text of the frequent tokens. The text of one that has gone is left out."""
        return self._text.select(self._is_frequent(self._text.keys()))

    def halve(self, times: int) -> None:
        """Halve every count so many times. A token whose counts reach zero goes."""
        sweeping.thin(self.slots, self.pool, self.stats, len(self.class_totals), 0, times)
        self.class_totals[:, [cells.MASS, cells.TOTAL]] >>= times
        self.stats[LARGEST] = -(-self.stats[LARGEST] >> times)

    def _absorb_cells(self, keys: Integers, theirs: Cells, class_ids: Integers, halvings: int) -> None:
        wide = theirs.widths[theirs.widths > 1] if len(self.class_totals) > 2 else theirs.widths[:0]
        # A table may be fuller than `_make_room` leaves it, so only the finished one shows whether all fits.
        budget, self.budget, done, cell = self.budget, UNLIMITED, 0, 0
        try:
            self._make_room(len(keys), 2 * int(wide.sum()))
            while True:
                table = (self.slots, self.pool, self.stats, len(self.class_totals))
                done, cell = copying.absorb(*table, keys, *theirs, class_ids, halvings, done, cell)
                if done == len(keys):
                    break
                self._make_room()
        finally:
            self.budget = budget
        if self.nbytes > budget:
            self._shrink()

    def _shrink(self) -> None:
        """Get within the budget, and evict only if the tokens cannot fit it even at the fullest."""
        buckets = math.ceil(self.tokens * _SLOT_BYTES / _FULLEST / 64)
        pool_cells = sweeping.repack(self.slots, self.pool, self.pool[:0], self.stats) + 1
        if (scale := self.budget / (64 * buckets + 8 * pool_cells)) < 1 or not self.tokens:
            self._make_room()
        else:
            self._resize(int(buckets * scale), int(pool_cells * scale))

    def _add_text(self, keys: Integers, spelling: bytes) -> None:
        if self._text.nbytes + keys.nbytes + len(spelling) <= self._text.budget:
            self._text.add(keys, spelling)
        elif self._until_pruning > 0:
            self._leave_without_text(keys[self._is_frequent(keys)])
        else:
            self._text.add(keys, spelling)
            self._prune_text()

    def _locate(self, keys: Integers) -> Integers:
        return copying.locate(self.slots, int(self.stats[SEED]), keys)

    def _is_frequent(self, keys: Integers) -> Flags:
        frequent: Flags = self.slots[self._locate(keys)] & cells.SEEN_MASK >= cells.FREQUENT
        return frequent

    def _prune_text(self) -> None:
        """Keep the text of the commonest tokens, in half of the budget."""
        self._text.replace(*self.frequent_text())
        keys = self._text.keys()
        kept = self._text.best(
            self.read(keys).matrix(len(self.class_totals)).sum(axis=1), self._text.budget // 2
        )
        self._leave_without_text(keys[~kept])
        self._text.replace(*self._text.select(kept))
        self._until_pruning = _PRUNING_COST * len(keys)

    def _leave_without_text(self, frequent: Integers) -> None:
        """Each of these tokens offers its text again when it is next learned."""
        places = self._locate(frequent)
        self.slots[places] = self.slots[places] & ~cells.SEEN_MASK | cells.FREQUENT - 1

    def _make_room(self, more_tokens: int = 0, more_cells: int = 0) -> None:
        """Resize slots and pool to suit what they hold, first evicting if that cannot fit the budget."""
        spare = 4 * len(self.class_totals) + 64
        while True:
            live = sweeping.repack(self.slots, self.pool, self.pool[:0], self.stats)
            # Some of the pool is always free, so that these passes stay rare however small it is.
            free = (self.tokens + live) // 16 if live else 0
            tight = (self.tokens + 1) * _SLOT_BYTES / _TIGHT, 8 * (1.1 * live + free + spare)
            if sum(tight) <= self.budget or not self.tokens:
                break
            self._evict()
        slot_bytes, pool_bytes = self.slots.nbytes, 8 * (1.4 * live + free + spare + more_cells)
        if self.stats[OCCUPIED] + more_tokens >= self.stats[LIMIT]:
            needed = (self.tokens + more_tokens) / _TIGHT if more_tokens else self.tokens / _ROOMY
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
            sweeping.rehash(self.slots, slots, self.stats)
            self.slots = slots
            self._set_limit()
        elif self.stats[OCCUPIED] > self.stats[TOKENS]:
            self.halve(0)
        pool = np.empty(pool_cells, np.int64)
        if self.stats[POOL_USED]:
            sweeping.repack(self.slots, self.pool, pool, self.stats)
        self.pool = pool

    def _evict(self) -> None:
        """Drop the least useful quarter of the tokens."""
        table = (self.slots, self.pool, self.stats, len(self.class_totals))
        ranks = sweeping.count_ranks(*table)
        sweeping.thin(*table, int(np.searchsorted(np.cumsum(ranks), max(self.tokens / 4, 1))) + 1, 0)

    def _set_limit(self) -> None:
        self.stats[LIMIT] = int(self.slots.nbytes // _SLOT_BYTES * _FULLEST)


def _new_slots(buckets: int) -> Integers:
    """Zeros that start on a cache line, so that no bucket straddles two."""
    room = np.zeros((buckets + 1) * BUCKET, np.int64)
    start = -room.ctypes.data % 64 // 8
    return room[start : start + buckets * BUCKET]
