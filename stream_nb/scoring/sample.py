"""A sample of each class's messages, as token keys, for a calibration to be fitted on."""

import numpy as np

from stream_nb.arrays import Flags, Floats, Integers
from stream_nb.kernels import sampling
from stream_nb.kernels.sampling import CLASS, NUMBERS, PRIORITY, SIZE, WEIGHT
from stream_nb.tokenisers.tokens import Tokens

MOST_ROWS = 1024
_NO_ROWS: Floats = np.empty((0, NUMBERS))


class Sample:
    """Keeps at most `most_keys` keys of a message, and its numeric `fields`. The classes share the rows."""

    def __init__(self, budget: int, most_keys: int, fields: int = 0) -> None:
        self._row_bytes = 8 * (most_keys + NUMBERS + fields)
        size = min(MOST_ROWS, budget // self._row_bytes)
        self._keys: Integers = np.empty((size, most_keys), np.int64)
        self._rows: Floats = np.zeros((size, NUMBERS + fields))
        # How many rows each class has.
        self._held: Integers = np.empty(0, np.int64)

    @property
    def rows(self) -> Floats:
        """A view of those in use, with the columns that `kernels.sampling` names."""
        return self._rows[: self._held.sum()]

    @property
    def nbytes(self) -> int:
        return len(self.rows) * self._row_bytes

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
    ) -> None:
        """Only a `wanted` message with a serial number is considered. One with a negative weight leaves."""
        numbers = np.empty((len(class_ids), 0)) if numbers is None else numbers
        arrays = (self._keys, self._rows, self._held, tokens.keys, tokens.bounds, numbers, _NO_ROWS)
        sampling.offer(*arrays, class_ids, weights, serials, wanted)

    def left_out(self) -> tuple[Integers, Integers, Integers]:
        """Return the keys, bounds and `left_out` that score each message without its own counts."""
        rows = self.rows
        return self._keys.ravel(), np.arange(len(rows) + 1) * self._keys.shape[1], sampling.own_counts(rows)

    def halve(self, times: int) -> None:
        _halve(self._rows, times)

    def packed(self) -> tuple[Floats, Integers]:
        """Return a copy of the rows, and all their keys end to end."""
        rows = self.rows.copy()
        return rows, self._keys[: len(rows)][np.arange(self._keys.shape[1]) < rows[:, [SIZE]]]

    def absorb(self, rows: Floats, keys: Integers, class_ids: Integers, halvings: int) -> None:
        """Take in what `packed` gave in another model, whose class `i` is our `class_ids[i]`."""
        rows = rows.copy()
        _halve(rows, halvings)
        theirs, bounds = rows[:, CLASS].astype(np.int64), np.cumsum([0, *rows[:, SIZE].astype(np.int64)])
        sampling.offer(
            *(self._keys, self._rows, self._held, keys, bounds, rows[:, NUMBERS:].copy()),
            *(
                rows,
                class_ids[theirs],
                rows[:, WEIGHT].copy(),
                np.ones_like(theirs),
                np.ones_like(theirs, bool),
            ),
        )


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
