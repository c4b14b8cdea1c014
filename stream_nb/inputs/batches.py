"""What a caller passes as messages, checked and made ready to tokenise."""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import numpy as np
from xxhash import xxh3_64_intdigest

from stream_nb.arrays import Integers
from stream_nb.errors import InputError
from stream_nb.tokenisers.text import TextTokeniser
from stream_nb.tokenisers.tokens import Tokens, column_keys

MAX_REPEATS = 1e9


class Batch(Protocol):
    # The width of a count matrix, minus the width of an array of unnamed numbers, and otherwise 0.
    columns: int

    def __len__(self) -> int: ...

    def take(self, rows: Integers) -> "Batch": ...

    def contents(self) -> Integers:
        """A hash of each message."""

    def tokens(self) -> Iterable[Tokens]:
        """The messages' tokens, in pieces of bounded size."""


def as_list(items: Any, name: str) -> list[Any]:
    """Take a list, an array, a column or any other iterable."""
    if type(items) is list:
        return items
    if hasattr(items, "__array__") and not isinstance(items, Iterable):
        items = np.asarray(items)
    if isinstance(items, str | bytes | dict | set) or not isinstance(items, Iterable):
        raise InputError(f"{name} must be a list with an item for each message, not {type(items).__name__}")
    if len(getattr(items, "shape", ())) > 1:
        raise InputError(f"{name} must be a single column, not of shape {items.shape}")  # type: ignore[attr-defined]
    # Arrays and pandas have the first, polars the second.
    convert = getattr(items, "tolist", None) or getattr(items, "to_list", None)
    return list(convert() if convert else items)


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
        if len(self._messages) == 1:
            return self._tokeniser.tokenise_one(self._messages)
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


def checked_counts(matrix: Any) -> Any:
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
