"""A sample of each class's messages that have numbers, from which to tell what numbers add to tokens."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Floats, Integers
from stream_nb.inputs.attributes import AttributeTokens
from stream_nb.inputs.batches import hashes
from stream_nb.kernels import sampling

_ROWS, _KEYS = 1024, 128
_ROW_OVERHEAD_BYTES = 200


class _Row(NamedTuple):
    keys: bytes
    numbers: bytes
    full_size: int
    weight: float


class NumberSample:
    def __init__(self, fields: int, budget: int) -> None:
        self._fields, self._row_bytes = fields, 8 * (_KEYS + fields) + _ROW_OVERHEAD_BYTES
        self._most = min(_ROWS, budget // self._row_bytes)
        self._rows: dict[int, list[_Row]] = {}

    @property
    def nbytes(self) -> int:
        return self._row_bytes * sum(map(len, self._rows.values()))

    def offer(
        self, tokens: AttributeTokens, classes: Integers, weights: Floats, shares: Floats, serial: int
    ) -> None:
        """`serial` numbers the first message in the model's life, so that batching does not change luck."""
        luck = hashes([b"%d" % number for number in range(serial, serial + len(classes))])
        # A message is taken if its draw is below its class's room, which gives a reservoir sample.
        draws = (luck.view(np.uint64) / 2.0**64) / np.maximum(shares, 1 / sampling.HORIZON)
        leaving = np.signbit(weights)
        wanted = (leaving | (draws < self._most) & (shares > 0)) & ~np.isnan(tokens.numbers).all(axis=1)
        for at in np.flatnonzero(wanted).tolist():
            keys = tokens.keys[tokens.bounds[at] : tokens.bounds[at + 1]]
            kept = keys[:: len(keys) // (_KEYS + 1) + 1][:_KEYS]
            row = _Row(kept.tobytes(), tokens.numbers[at].tobytes(), len(keys), float(weights[at]))
            if leaving[at]:
                rows = self._rows.get(int(classes[at]), [])
                if same := [held for held in rows if held.numbers == row.numbers and held.keys == row.keys]:
                    rows.remove(same[0])
            else:
                self._keep(int(classes[at]), row, int(draws[at]), int(luck[at]))

    def halve(self, times: int) -> None:
        for rows in self._rows.values():
            rows[:] = [row._replace(weight=row.weight * 0.5**times) for row in rows]

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The rows are laid out as `kernels.sampling` has them."""
        held = [(number, row) for number, rows in sorted(self._rows.items()) for row in rows]
        facts = np.zeros((len(held), 4))
        for fact, (number, row) in zip(facts, held, strict=True):
            fact[sampling.SIZE], fact[sampling.CLASS] = len(row.keys) // 8, number
            fact[sampling.FULL_SIZE], fact[sampling.WEIGHT] = row.full_size, row.weight
        numbers = np.frombuffer(b"".join(row.numbers for _, row in held)).reshape(-1, self._fields)
        keys = np.frombuffer(b"".join(row.keys for _, row in held), np.int64)
        return {"numbers.rows": facts, "numbers.keys": keys.copy(), "numbers.values": numbers.copy()}

    def absorb(self, arrays: Mapping[str, NDArray[Any]], classes: Integers, halvings: int) -> None:
        """Take in another model's sample, whose class `i` is our `classes[i]`."""
        facts = arrays["numbers.rows"]
        keys = np.split(arrays["numbers.keys"], np.cumsum(facts[:, sampling.SIZE].astype(np.int64)))
        for fact, kept, numbers in zip(facts, keys, arrays["numbers.values"], strict=False):
            size, weight = int(fact[sampling.FULL_SIZE]), float(fact[sampling.WEIGHT]) * 0.5**halvings
            rows = self._rows.setdefault(int(classes[int(fact[sampling.CLASS])]), [])
            rows.append(_Row(kept.tobytes(), numbers.tobytes(), size, weight))
        self._share_out()

    def _room(self) -> int:
        return max(self._most // max(len(self._rows), 1), 1)

    def _keep(self, number: int, row: _Row, draw: int, luck: int) -> None:
        if number not in self._rows:
            self._rows[number] = []
            self._share_out()
        rows, room = self._rows[number], self._room()
        if len(rows) < room:
            rows.append(row)
        elif draw < room:
            rows[luck % room] = row

    def _share_out(self) -> None:
        room = self._room()
        for rows in self._rows.values():
            if len(rows) > room:
                rows[:] = [rows[at * len(rows) // room] for at in range(room)]
