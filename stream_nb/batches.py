"""What a caller passes as messages, checked and made ready to tokenise."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from stream_nb.arrays import Integers
from stream_nb.errors import InputError
from stream_nb.tokenisers.text import TextTokeniser, as_bytes
from stream_nb.tokenisers.tokens import Tokens, column_keys

MAX_REPEATS = 1e9


def as_list(items: Any, name: str) -> list[Any]:
    """Take a list, an array, a column or any other iterable."""
    if type(items) is list:
        return items
    if isinstance(items, str | bytes | dict | set) or not isinstance(items, Iterable):
        raise InputError(f"{name} must be a list with an item for each message, not {type(items).__name__}")
    if len(getattr(items, "shape", ())) > 1:
        raise InputError(f"{name} must be a single column, not of shape {items.shape}")  # type: ignore[attr-defined]
    return list(items.tolist() if hasattr(items, "tolist") else items)


def hashes(items: list[bytes]) -> Integers:
    return np.fromiter(map(xxh3_64_intdigest, items), np.uint64, len(items)).view(np.int64)


class TextBatch:
    columns = 0

    def __init__(self, messages: list[bytes], tokeniser: TextTokeniser) -> None:
        self._messages, self._tokeniser = messages, tokeniser

    def __len__(self) -> int:
        return len(self._messages)

    def take(self, rows: Integers) -> "TextBatch":
        return TextBatch(list(map(self._messages.__getitem__, rows.tolist())), self._tokeniser)

    def contents(self) -> Integers:
        return hashes(self._messages)

    def tokens(self) -> Iterable[Tokens]:
        """The messages' tokens, in pieces of bounded size."""
        return self._tokeniser.tokenise(self._messages)


class MatrixBatch:
    """Rows of a scipy sparse matrix of counts, whose columns stand for tokens."""

    def __init__(self, matrix: Any, with_repeats: bool) -> None:
        self._matrix, self._with_repeats = matrix, with_repeats
        self.columns: int = matrix.shape[1]

    def __len__(self) -> int:
        return int(self._matrix.shape[0])

    def take(self, rows: Integers) -> "MatrixBatch":
        return MatrixBatch(self._matrix[rows], self._with_repeats)

    def contents(self) -> Integers:
        matrix = self._matrix
        cells = np.column_stack([matrix.indices, matrix.data])
        return hashes([row.tobytes() for row in np.split(cells, matrix.indptr[1:-1])][: len(self)])

    def tokens(self) -> Iterator[Tokens]:
        matrix = self._matrix
        repeats = matrix.data if self._with_repeats else np.empty(0)
        yield Tokens(column_keys(matrix.indices), matrix.indptr.astype(np.int64), repeats)


Batch = TextBatch | MatrixBatch


def as_batch(messages: Any, tokeniser: TextTokeniser) -> Batch:
    """Raise `InputError` for anything that could not be tokenised later."""
    # Only a caller that has imported scipy can have a matrix, and the others need not wait for the import.
    if (
        type(messages) is not list
        and (sparse := sys.modules.get("scipy.sparse"))
        and sparse.issparse(messages)
    ):
        return MatrixBatch(
            _checked_counts(sparse.csr_array(messages, dtype=np.float64, copy=True)), tokeniser.repeats
        )
    return TextBatch(as_bytes(as_list(messages, "messages")), tokeniser)


def _checked_counts(matrix: Any) -> Any:
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise InputError(f"a count matrix needs a row for each message and some columns, not {matrix.shape}")
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if len(bad := np.flatnonzero(~((matrix.data > 0) & (matrix.data <= MAX_REPEATS)))):
        row = np.searchsorted(matrix.indptr, bad[0], side="right") - 1
        raise InputError(
            f"row {row} has the count {matrix.data[bad[0]]}: counts run from 0 to {MAX_REPEATS:g}"
        )
    return matrix
