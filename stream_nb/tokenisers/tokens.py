"""A batch of messages as token keys."""

import unicodedata

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Bytes, Floats, Integers
from stream_nb.kernels.words import spell


class Tokens(msgspec.Struct, gc=False):
    """Message `i` has the distinct keys `keys[bounds[i]:bounds[i + 1]]`."""

    keys: Integers
    bounds: Integers
    # How often each key occurs in its message. Empty where each counts once.
    repeats: Floats
    # The folded text and where in it each key is written. None for a matrix.
    source: tuple[Bytes, NDArray[np.int32]] | None = None

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def spell(self, chosen: Integers) -> bytes:
        """The text of the keys at those indices, each ended by a newline."""
        if self.source is None:
            return "".join(f"column {column}\n" for column in key_columns(self.keys[chosen])).encode()
        return spell(*self.source, self.keys, chosen).tobytes()


def readable(spelling: bytes) -> list[str]:
    """Split what `Tokens.spell` wrote. A long word is cut, maybe inside a character."""
    return unicodedata.normalize("NFC", spelling.decode(errors="ignore")).split("\n")[:-1]


def column_keys(columns: NDArray[np.integer]) -> Integers:
    return columns.astype(np.int64) << 2 | 2


def key_columns(keys: Integers) -> Integers:
    return keys >> 2
