"""Tell what form a caller's messages have: texts, a matrix of counts, mappings, a data frame or numbers."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from stream_nb.errors import InputError
from stream_nb.inputs.attribute_values import is_missing
from stream_nb.inputs.attributes import from_frame, from_mappings, from_numbers
from stream_nb.inputs.batches import Batch, MatrixBatch, TextBatch, as_list, checked_counts
from stream_nb.settings import MOST_NUMBERS
from stream_nb.store.counts import Counts
from stream_nb.tokenisers.kinds import tokeniser_for
from stream_nb.tokenisers.text import as_bytes

_NAME_THEM = "to use attributes, name them in the settings `categorical` and `numeric`"


class Intake:
    def __init__(self, counts: Counts) -> None:
        self._learned, settings = counts, counts.settings
        self._settings, self._tokeniser = settings, tokeniser_for(settings)
        self._plain = not settings.attributes

    def batch(self, messages: Any) -> Batch:
        """Raise `InputError` for anything that could not be tokenised later."""
        if type(messages) is list and self._plain:
            try:
                return TextBatch(as_bytes(messages), self._tokeniser)
            except InputError:
                pass
        # Only a caller that has imported scipy can have a matrix, and the others need not wait for it.
        if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(messages):
            return self._counts(messages)
        if hasattr(messages, "columns") and not self._plain:
            return from_frame(messages, self._settings, self._tokeniser)
        if hasattr(messages, "__array__") and not hasattr(messages, "shape"):
            messages = np.asarray(messages)
        if len(getattr(messages, "shape", ())) == 2:
            return self._table(messages)
        messages = as_list(messages, "messages")
        if messages and isinstance(messages[0], list | tuple | np.ndarray):
            return self._table(messages)
        return (
            self._texts(messages) if self._plain else from_mappings(messages, self._settings, self._tokeniser)
        )

    def _texts(self, messages: list[Any]) -> Batch:
        try:
            return TextBatch(as_bytes(messages), self._tokeniser)
        except InputError as error:
            bad = next(
                each for each in messages if not isinstance(each, str | bytes | bytearray | memoryview)
            )
            if is_missing(bad):
                raise InputError(f'{error}: its text is missing. Drop it, or fill it with ""') from None
            if isinstance(bad, Mapping):
                raise InputError(f"{error}: {_NAME_THEM}") from None
            raise InputError(f"{error}. Reshape your data to two dimensions if it is numbers") from None

    def _counts(self, matrix: Any) -> Batch:
        from scipy.sparse import csr_array

        if not self._plain:
            raise InputError("a model with attributes takes mappings or a data frame, not a sparse matrix")
        counts = checked_counts(csr_array(matrix, dtype=np.float64, copy=True))
        return MatrixBatch(counts, self._tokeniser.repeats)

    def _table(self, rows: Any) -> Batch:
        """Unnamed columns are counts to the textbook rules, as in scikit-learn, and otherwise numbers."""
        settings = self._settings
        try:
            table = np.asarray(rows)
            if table.dtype.kind == "c":
                raise ValueError("Complex data not supported")
            if table.dtype.kind in "US" or table.ndim != 2:
                raise ValueError(f"they are {table.dtype} of shape {table.shape}")
            table = table.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"messages in rows and columns must be real numbers ({error!s:.100}). Pass texts as a "
                f"single column, such as frame['text']; {_NAME_THEM}"
            ) from None
        if not (width := table.shape[1]):
            raise InputError(
                f"there are 0 feature(s) (shape={table.shape}) while a minimum of 1 is required."
            )
        if not self._plain:
            if settings.categorical or width != len(settings.numeric):
                raise InputError(
                    f"an array of {width} columns does not give the fields {list(settings.attributes)}: "
                    "pass mappings or a data frame"
                )
            return from_numbers(table, self._tokeniser)
        if settings.scoring != "calibrated" or self._learned.columns > 0:
            return self._counts(table)
        if width > MOST_NUMBERS:
            raise InputError(
                f"an array takes up to {MOST_NUMBERS} columns of numbers, not {width}: "
                "pass counts of tokens as a sparse matrix"
            )
        return from_numbers(table, self._tokeniser, -width)
