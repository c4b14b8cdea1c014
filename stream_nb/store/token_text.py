"""The text of frequent tokens. A rare token, which might be somebody's secret, is only ever a hash."""

import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Flags, Integers


class TokenText:
    """Keys, and for each a line of text. Lines are only appended, so some may be stale or repeated."""

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self._keys, self._spelling = bytearray(), bytearray()

    @property
    def nbytes(self) -> int:
        return len(self._keys) + len(self._spelling)

    def add(self, keys: Integers, spelling: bytes) -> None:
        self._keys += keys.tobytes()
        self._spelling += spelling

    def replace(self, keys: Integers, spelling: bytes) -> None:
        self._keys, self._spelling = bytearray(keys.tobytes()), bytearray(spelling)

    def keys(self) -> Integers:
        return np.frombuffer(self._keys, np.int64).copy()

    def select(self, wanted: Flags) -> tuple[Integers, bytes]:
        """Return the wanted keys, each once, and their lines."""
        keys = self.keys()
        ranked = np.sort(keys)
        if (ranked[1:] == ranked[:-1]).any():
            first = np.zeros_like(wanted)
            first[np.unique(keys, return_index=True)[1]] = True
            wanted = wanted & first
        if wanted.all():
            return keys, bytes(self._spelling)
        spelling = np.frombuffer(self._spelling, np.uint8)
        return keys[wanted], spelling[np.repeat(wanted, self._line_sizes())].tobytes()

    def best(self, priorities: Integers, room: int) -> Flags:
        """Mark the texts of highest priority that fit in `room` bytes."""
        order = np.argsort(-priorities)
        kept = np.zeros(len(order), np.bool_)
        kept[order] = np.cumsum(self._line_sizes()[order] + 8) <= room
        return kept

    def _line_sizes(self) -> NDArray[np.intp]:
        return np.diff(np.flatnonzero(np.frombuffer(self._spelling, np.uint8) == ord("\n")), prepend=-1)
