"""A sample of each class's messages, as token keys, for a calibration to be fitted on."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from stream_nb.arrays import Bytes, Flags, Floats, Integers
from stream_nb.kernels import sampling
from stream_nb.kernels.sampling import (
    CLASS,
    FULL_SIZE,
    NUMBERS,
    PRIORITY,
    SIZE,
    SKETCH_BYTES,
    WEIGHT,
)
from stream_nb.tokenisers.tokens import Tokens

MOST_ROWS = 1024
# Beside its keys and its columns: an array's header, a sketch, a checksum and two indices.
_ROW_BYTES = 160
# At most so many rows are shown to a watcher.
_SURVEYED = 128
_PIECE_KEYS = 1 << 16
_NO_ROWS: Floats = np.empty((0, NUMBERS))
_NO_SKETCHES: Bytes = np.empty((0, SKETCH_BYTES), np.uint8)
_NO_KEYS: Integers = np.empty(0, np.int64)


class LeftOut(NamedTuple):
    """What scores each message without its own counts, as `kernels.scoring.score` takes it."""

    keys: Integers
    bounds: Integers
    own_counts: Integers


class CopyWatcher(Protocol):
    # Whether copies are to be held to a few rows, so that they cannot crowd out the other messages.
    discounting: bool

    def note(self, copies: list[Integers], full_sizes: Floats, sample: LeftOut) -> None:
        """The sample has these keys of messages that are nearly the same. `sample` is a part of it."""


class Sample:
    """Keeps at most `most_keys` evenly spaced keys of a message, and its numeric `fields`.

    The classes share the rows. A `watcher` is told of near copies of one message.
    """

    def __init__(
        self, budget: int, most_keys: int, fields: int = 0, watcher: CopyWatcher | None = None
    ) -> None:
        self._row_bytes, self._most_keys, self._watcher = (
            _ROW_BYTES + 8 * (NUMBERS + fields),
            most_keys,
            watcher,
        )
        size = min(MOST_ROWS, budget // (self._row_bytes + 8 * most_keys))
        self._keys: list[Integers] = [_NO_KEYS] * size
        self._rows: Floats = np.zeros((size, NUMBERS + fields))
        # How many rows each class has.
        self._held: Integers = np.empty(0, np.int64)
        # The last is for the message in hand.
        self._sketches = np.zeros((size + 1, SKETCH_BYTES), np.uint8)
        self._checksums, self._copies = np.zeros(size, np.int64), np.zeros(size + SKETCH_BYTES, np.int64)
        # A row that keeps its keys has its own number inverted as its source.
        self._unmoved = ~np.arange(size)
        self._sources = self._unmoved.copy()

    @property
    def rows(self) -> Floats:
        """A view of those in use, with the columns that `kernels.sampling` names."""
        return self._rows[: self._held.sum()]

    @property
    def sketches(self) -> Bytes:
        """A copy. Each is of a whole message, so the keys that are kept cannot give it again."""
        return self._sketches[: len(self.rows)].copy()

    @property
    def nbytes(self) -> int:
        return len(self.rows) * self._row_bytes + 8 * int(self.rows[:, SIZE].sum())

    def add_classes(self, count: int) -> None:
        self._held = np.pad(self._held, (0, count))

    def offer(
        self,
        tokens: Tokens,
        class_ids: Integers,
        weights: Floats,
        serials: Integers,
        wanted: Flags,
        numbers: Floats | None = None,
        theirs: tuple[Floats, Bytes] = (_NO_ROWS, _NO_SKETCHES),
    ) -> None:
        """Only a `wanted` message with a serial number is considered. One with a negative weight leaves."""
        numbers = np.empty((len(class_ids), 0)) if numbers is None else numbers
        own = (self._rows, self._held, self._sketches, self._checksums, self._sources, self._copies)
        messages = (tokens.keys, tokens.bounds, numbers, *theirs, class_ids, weights, serials, wanted)
        watcher, done = self._watcher, 0
        while done < len(class_ids):
            on_copies = (
                (sampling.HOLD if watcher.discounting else sampling.REPORT) if watcher else sampling.IGNORE
            )
            arguments = (*own, self._most_keys, on_copies, *messages, done)
            done, changed, found = sampling.offer(*arguments)
            if changed:
                self._copy_keys(tokens)
            if found and watcher:
                # The rest of the batch must be counted, and further copies are reported again.
                with suppress(MemoryError):
                    self._report(self._copies[:found], watcher)

    def left_out(self) -> Iterator[LeftOut]:
        """Yield all the rows in order, in pieces, so that their keys are never all copied at once."""
        ends = np.cumsum(self.rows[:, SIZE]) // _PIECE_KEYS
        for first, end in pairwise([0, *(np.flatnonzero(np.diff(ends)) + 1).tolist(), len(ends)]):
            yield self._left_out(slice(first, end))

    def halve(self, times: int) -> None:
        _halve(self._rows, times)

    def packed(self, chosen: slice = slice(None)) -> tuple[Floats, Integers]:
        """Return a copy of the rows, and all their keys end to end."""
        rows = self.rows
        return rows[chosen].copy(), np.concatenate([_NO_KEYS, *self._keys[: len(rows)][chosen]])

    def absorb(
        self, rows: Floats, keys: Integers, class_ids: Integers, halvings: int, sketches: Bytes | None = None
    ) -> None:
        """Take in what `packed` gave in another model, whose class `i` is our `class_ids[i]`."""
        rows = rows.copy()
        _halve(rows, halvings)
        ours, tokens = class_ids[rows[:, CLASS].astype(np.int64)], Tokens(keys, _bounds(rows), np.empty(0))
        everyone = np.ones_like(ours), np.ones_like(ours, bool)
        theirs = rows, _NO_SKETCHES if sketches is None else sketches.reshape(len(rows), SKETCH_BYTES).copy()
        self.offer(tokens, ours, rows[:, WEIGHT].copy(), *everyone, rows[:, NUMBERS:].copy(), theirs)

    def _report(self, copies: Integers, watcher: CopyWatcher) -> None:
        survey = self._left_out(slice(None, None, 1 + len(self.rows) // _SURVEYED))
        watcher.note([self._keys[row] for row in copies], self._rows[copies, FULL_SIZE], survey)

    def _left_out(self, chosen: slice) -> LeftOut:
        rows, keys = self.packed(chosen)
        return LeftOut(keys, _bounds(rows), sampling.own_counts(rows))

    def _copy_keys(self, tokens: Tokens) -> None:
        changed = np.flatnonzero(self._sources != self._unmoved)
        sources, most = self._sources[changed].tolist(), self._most_keys
        keys = [self._keys[~source] if source < 0 else _spaced(tokens, source, most) for source in sources]
        for row, own in zip(changed.tolist(), keys, strict=True):
            self._keys[row] = own
        self._sources[changed] = ~changed


def _spaced(tokens: Tokens, message: int, most: int) -> Integers:
    keys = tokens.keys[tokens.bounds[message] : tokens.bounds[message + 1]]
    return keys.copy() if len(keys) <= most else keys[np.arange(most) * len(keys) // most]


def _bounds(rows: Floats) -> Integers:
    return np.concatenate([[0], np.cumsum(rows[:, SIZE], dtype=np.int64)])


def with_priorities(rows: Floats, examples: Integers) -> Floats:
    """Complete stored rows that end before `PRIORITY`, as the numeric sample's may in format 1.

    Those were drawn evenly. Each gets the priority to be expected of its rank among its class's `examples`.
    """
    if rows.shape[1] > PRIORITY:
        return rows
    class_ids = rows[:, CLASS].astype(np.int64)
    ranks = np.tril(class_ids[:, None] == class_ids).sum(axis=1)
    turnovers = np.maximum(examples[class_ids], 1) / sampling.HORIZON
    rivals = -sampling.HORIZON * np.expm1(-turnovers)
    return np.column_stack([rows, np.log(np.maximum(rows[:, WEIGHT], 1e-300) * rivals / ranks) + turnovers])


def _halve(rows: Floats, times: int) -> None:
    rows[:, WEIGHT] *= 0.5**times
    rows[:, PRIORITY] -= times * np.log(2)
