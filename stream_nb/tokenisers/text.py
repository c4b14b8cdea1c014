"""The tokeniser for plain text, which the other kinds build on."""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Bytes
from stream_nb.errors import InputError
from stream_nb.kernels.folding import fold
from stream_nb.kernels.words import END_MARK, FIELD_MARK, PADDING, tokenise
from stream_nb.tokenisers.tokens import FoldedText, Tokens

# Only this much of a message's text is read. It is also about the size of the pieces that a batch is cut
# into, which keeps the kernels' arrays in the processor's cache.
MAX_TEXT_BYTES = 256 * 1024

# `FIELD + b"subject "` starts the field `subject`, and `FIELD + b" "` the body again. Put a space before it.
FIELD = bytes([FIELD_MARK])
_END = bytearray([END_MARK])
_PADDING = b" " * PADDING
_SEED = secrets.randbits(63) | 1


@cache
def _fold_table() -> tuple[NDArray[np.uint16], Bytes]:
    with np.load(Path(__file__).with_name("fold_table.npz")) as table:
        return table["index"], table["entries"]


def as_bytes(messages: Sequence[Any]) -> list[bytes]:
    """Encode each `str` as UTF-8. Raise `InputError`, with its index, for what is neither that nor bytes."""
    try:
        return list(map(str.encode, messages))
    except TypeError, UnicodeEncodeError:
        return [
            message if type(message) is bytes else _one_as_bytes(message, index)
            for index, message in enumerate(messages)
        ]


def _one_as_bytes(message: object, index: int) -> bytes:
    if isinstance(message, str):
        return message.encode(errors="replace")
    if isinstance(message, bytes | bytearray | memoryview):
        return bytes(message)
    raise InputError(f"message {index} is {type(message).__name__}, not str or bytes")


class TextTokeniser:
    """Reads UTF-8. Subclasses change `rewrite`, which sees one message, or `mask`, which sees many."""

    # Whether `FIELD` marks are obeyed. If so, `rewrite` must let none through from the message itself.
    marks_fields = False
    # Whether it also reads the parts of a message that people are not shown. Such tokens are never scored.
    reads_unshown = False

    def __init__(self, mode: int) -> None:
        """`mode` says which tokens a message gives, as `kernels.words` lists them."""
        self._mode = mode
        self._latest: tuple[list[bytes], list[Tokens]] = ([], [])

    def rewrite(self, messages: list[bytes]) -> list[bytes]:
        """Return each message as UTF-8 with `FIELD` marks. It never fails, whatever the bytes."""
        return messages

    def mask(self, packed: bytearray) -> bytearray:
        """Change messages in bulk. Each ends with `END_MARK`, and spaces pad the whole: both must stay."""
        return packed

    def tokenise(self, messages: list[bytes], spellable: bool = True) -> Iterable[Tokens]:
        """Return the tokens in pieces of bounded size. Unless `spellable`, they may only be scored."""
        if len(messages) != 1:
            return self._pieces(messages, spellable)
        # The latest single message is remembered, because a stream scores each one and then learns it.
        latest = self._latest
        if latest[0] != messages:
            self._latest = latest = (messages, list(self._pieces(messages, True)))
        return latest[1]

    def _pieces(self, messages: list[bytes], spellable: bool) -> Iterator[Tokens]:
        messages = self.rewrite(messages)
        if sum(map(len, messages)) + len(messages) <= MAX_TEXT_BYTES:
            yield self._tokenise_piece(messages, spellable)
            return
        sizes = np.fromiter(map(len, messages), np.int64, len(messages))
        if sizes.max() > MAX_TEXT_BYTES:
            messages = [message[:MAX_TEXT_BYTES] for message in messages]
        pieces = np.cumsum(sizes + 1) // MAX_TEXT_BYTES
        for first, end in pairwise([0, *(np.flatnonzero(np.diff(pieces)) + 1).tolist(), len(messages)]):
            yield self._tokenise_piece(messages[first:end], spellable)

    def _tokenise_piece(self, messages: list[bytes], spellable: bool) -> Tokens:
        packed = self.mask(_END.join([*messages, _PADDING]))
        text = np.frombuffer(packed, np.uint8)
        if not packed.isascii():
            text = fold(text, PADDING, *_fold_table(), FIELD_MARK if self.marks_fields else -1)
        keys, bounds, repeats, trace = tokenise(text, self._mode, _SEED, spellable)
        if len(bounds) > len(messages) + 1:
            return self._tokenise_piece([message.replace(_END, b" ") for message in messages], spellable)
        return Tokens(keys, bounds, repeats, FoldedText(text, trace, len(keys)) if spellable else None)
