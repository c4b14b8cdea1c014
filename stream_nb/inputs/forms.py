"""The forms that a caller's messages can have, once checked: texts or a matrix of counts.

`attributes` has a third form, and `batches` has messages that are tokenised already.
"""

from collections.abc import Iterable
from typing import Any, Protocol

import numpy as np
from xxhash import xxh3_64_intdigest

from stream_nb.arrays import Integers
from stream_nb.errors import InputError
from stream_nb.tokenisers.text import TextTokeniser
from stream_nb.tokenisers.tokens import Tokens

MAX_REPEATS = 1e9


class CheckedMessages(Protocol):
    """Messages that can be hashed and tokenised without fail."""

    # The width of a count matrix, minus the width of an array of unnamed numbers, and otherwise 0.
    columns: int

    def __len__(self) -> int: ...

    def content_hashes(self) -> Integers:
        """What the ledger knows each message by."""

    def tokens(self, tokeniser: TextTokeniser, spellable: bool) -> Iterable[Tokens]:
        """The messages' tokens in at least one piece, which may be made only as they are asked for."""


def hashes(items: list[bytes]) -> Integers:
    return np.fromiter(map(xxh3_64_intdigest, items), np.uint64, len(items)).view(np.int64)


class Texts:
    columns = 0

    def __init__(self, texts: list[bytes]) -> None:
        self._texts = texts

    def __len__(self) -> int:
        return len(self._texts)

    def content_hashes(self) -> Integers:
        return hashes(self._texts)

    def tokens(self, tokeniser: TextTokeniser, spellable: bool) -> Iterable[Tokens]:
        return tokeniser.tokenise(self._texts, spellable)


class CountMatrix:
    """Rows of counts, whose columns stand for tokens."""

    def __init__(self, rows: Any, with_repeats: bool) -> None:
        from scipy.sparse import csr_array

        self._matrix, self._with_repeats = (
            _checked(csr_array(rows, dtype=np.float64, copy=True)),
            with_repeats,
        )
        self.columns: int = self._matrix.shape[1]

    def __len__(self) -> int:
        return int(self._matrix.shape[0])

    def content_hashes(self) -> Integers:
        matrix = self._matrix
        cells = np.column_stack([matrix.indices, matrix.data])
        return hashes([row.tobytes() for row in np.split(cells, matrix.indptr[1:-1])][: len(self)])

    def tokens(self, tokeniser: TextTokeniser, spellable: bool) -> Iterable[Tokens]:
        matrix = self._matrix
        repeats = matrix.data if self._with_repeats else np.empty(0)
        # A key is never zero, and its lowest bit would say that it is from a field.
        keys = matrix.indices.astype(np.int64) << 2 | 2
        return [Tokens(keys, matrix.indptr.astype(np.int64), repeats, _ColumnSpeller())]


class _ColumnSpeller:
    def spell(self, chosen: Integers, keys: Integers) -> bytes:
        return "".join(f"column {column}\n" for column in keys >> 2).encode()


def _checked(matrix: Any) -> Any:
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise InputError(f"a count matrix needs a row for each message and some columns, not {matrix.shape}")
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if len(bad := np.flatnonzero(~((matrix.data > 0) & (matrix.data <= MAX_REPEATS)))):
        row = np.searchsorted(matrix.indptr, bad[0], side="right") - 1
        count = matrix.data[bad[0]]
        # In scikit-learn's words, which its users will search for.
        cause = "Negative values in data" if count < 0 else "NaN, inf or too large a value"
        raise InputError(
            f"{cause}: row {row} has the count {count}, and counts run from 0 to {MAX_REPEATS:g}. "
            "For measurements, name the columns in the setting `numeric`"
        )
    return matrix
