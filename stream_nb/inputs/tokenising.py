"""Tokenise a caller's messages, whatever their form: texts, counts, mappings, a data frame or numbers."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from stream_nb.errors import InputError
from stream_nb.inputs.attribute_values import is_missing
from stream_nb.inputs.attributes import from_frame, from_mappings, from_numbers
from stream_nb.inputs.batches import TokenisedBatch
from stream_nb.inputs.columns import as_list
from stream_nb.inputs.forms import CheckedMessages, CountMatrix, Texts
from stream_nb.settings import MOST_NUMBERS
from stream_nb.tokenisers.kinds import TokenScheme, tokeniser_for
from stream_nb.tokenisers.text import TextTokeniser, as_bytes
from stream_nb.tokenisers.tokens import Tokens

# Tokens take several times the memory of their text. So a call is done in portions of about this many, which
# is some megabytes of text, and other threads wait for one portion at most.
PORTION_KEYS = 1 << 20

_NAME_THEM = "to use attributes, name them in the settings `categorical` and `numeric`"


class BatchTokeniser:
    """Holds nothing that a model has learned. So it needs no lock, and can be sent to another process."""

    def __init__(self, scheme: TokenScheme) -> None:
        self._scheme, self._scoring = scheme, tokeniser_for(scheme)
        self._counting = tokeniser_for(scheme, reads_unshown=True) if scheme.counts_unshown else self._scoring
        self._plain = not scheme.attributes

    def __reduce__(self) -> tuple[Any, ...]:
        # The tokeniser remembers the latest message, which must not travel along.
        return BatchTokeniser, (self._scheme,)

    def tokenise(self, messages: Any, arrays_are_counts: bool) -> TokenisedBatch:
        """Return all the messages as one batch, which can stand for them in any call."""
        checked = self.check(messages, arrays_are_counts)
        pieces = list(checked.tokens(self._counting, spellable=True))
        shown = list(checked.tokens(self._scoring, spellable=True)) if self._scheme.counts_unshown else None
        hashes = checked.content_hashes()
        return TokenisedBatch(self._scheme, len(checked), checked.columns, pieces, hashes, shown)

    def to_learn(self, messages: CheckedMessages) -> Iterable[TokenisedBatch]:
        return self._portions(messages, self._counting, spellable=True)

    def to_score(self, messages: CheckedMessages, spellable: bool = False) -> Iterable[TokenisedBatch]:
        return self._portions(messages, self._scoring, spellable)

    def _portions(
        self, messages: CheckedMessages, tokeniser: TextTokeniser, spellable: bool
    ) -> Iterable[TokenisedBatch]:
        """Tokenise at least one portion, each when it is asked for."""
        pieces = messages.tokens(tokeniser, spellable)
        if type(pieces) is list and len(pieces) == 1:
            return (TokenisedBatch(self._scheme, len(pieces[0]), messages.columns, pieces),)
        return (
            TokenisedBatch(self._scheme, sum(map(len, group)), messages.columns, group)
            for group in _grouped(pieces)
        )

    def check(self, messages: Any, arrays_are_counts: bool) -> CheckedMessages:
        """Raise `InputError` for anything that cannot be tokenised.

        An array with unnamed columns holds counts of tokens if `arrays_are_counts`, and otherwise numbers.
        """
        if type(messages) is list and self._plain:
            try:
                return Texts(as_bytes(messages))
            except InputError:
                pass
        if type(messages) is TokenisedBatch:
            if messages.scheme != self._scheme:
                raise InputError(
                    f"the messages were tokenised as {messages.scheme}, and this model reads {self._scheme}"
                )
            return messages
        # Only a caller that has imported scipy can have a matrix, and the others need not wait for it.
        if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(messages):
            return self._counts(messages)
        if hasattr(messages, "columns") and not self._plain:
            return from_frame(messages, self._scheme)
        if hasattr(messages, "__array__") and not hasattr(messages, "shape"):
            messages = np.asarray(messages)
        if len(getattr(messages, "shape", ())) == 2:
            return self._array(messages, arrays_are_counts)
        messages = as_list(messages, "messages")
        if messages and isinstance(messages[0], list | tuple | np.ndarray):
            return self._array(messages, arrays_are_counts)
        return self._texts(messages) if self._plain else from_mappings(messages, self._scheme)

    def _texts(self, messages: list[Any]) -> CheckedMessages:
        try:
            return Texts(as_bytes(messages))
        except InputError as error:
            bad = next(
                each for each in messages if not isinstance(each, str | bytes | bytearray | memoryview)
            )
            if is_missing(bad):
                raise InputError(f'{error}: its text is missing. Drop it, or fill it with ""') from None
            if isinstance(bad, Mapping):
                raise InputError(f"{error}: {_NAME_THEM}") from None
            raise InputError(f"{error}. Reshape your data to two dimensions if it is numbers") from None

    def _counts(self, matrix: Any) -> CheckedMessages:
        if not self._plain:
            raise InputError("a model with attributes takes mappings or a data frame, not a sparse matrix")
        return CountMatrix(matrix, self._scheme.repeats)

    def _array(self, rows: Any, arrays_are_counts: bool) -> CheckedMessages:
        scheme = self._scheme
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
            if scheme.categorical or width != len(scheme.numeric):
                raise InputError(
                    f"an array of {width} columns does not give the fields {list(scheme.attributes)}: "
                    "pass mappings or a data frame"
                )
            return from_numbers(table)
        if arrays_are_counts:
            return self._counts(table)
        if width > MOST_NUMBERS:
            raise InputError(
                f"an array takes up to {MOST_NUMBERS} columns of numbers, not {width}: "
                "pass counts of tokens as a sparse matrix"
            )
        return from_numbers(table, -width)


def _grouped(pieces: Iterable[Tokens]) -> Iterator[list[Tokens]]:
    group, keys = [], 0
    for tokens in pieces:
        group.append(tokens)
        if (keys := keys + len(tokens.keys)) >= PORTION_KEYS:
            yield group
            group, keys = [], 0
    if group:
        yield group
