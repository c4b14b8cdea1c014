"""Messages as token keys, and the way back from a key to its text."""

import unicodedata
from typing import Protocol

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Bytes, Flags, Floats, Integers
from stream_nb.kernels.words import LAST_PAIR, PAIR, SHAPE, WORD, spell


class Speller(Protocol):
    """Knows the text of a row of keys."""

    def spell(self, chosen: Integers, keys: Integers) -> bytes:
        """Return the text of the `keys` at the indices `chosen`, each ended by a newline."""


class Tokens(msgspec.Struct, gc=False):
    """Message `i` has the distinct keys `keys[bounds[i]:bounds[i + 1]]`. Nothing changes it once made."""

    keys: Integers
    bounds: Integers
    # How often each key occurs in its message. Empty where each counts once.
    repeats: Floats
    # None for tokens that are only to be scored.
    speller: Speller | None = None
    # With numeric attributes: a row for each message, with NaN where a number is missing.
    numbers: Floats | None = None

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def spell(self, chosen: Integers) -> bytes:
        """Return the text of the keys at those indices, each ended by a newline."""
        assert self.speller
        return self.speller.spell(chosen, self.keys[chosen])

    def part(self, first: int, end: int) -> Tokens:
        """Return the messages from `first` up to `end`, without copying them."""
        bounds = self.bounds[first : end + 1]
        span, speller = slice(bounds[0], bounds[-1]), self.speller and _Shifted(self.speller, int(bounds[0]))
        numbers = None if self.numbers is None else self.numbers[first:end]
        return Tokens(self.keys[span], bounds - bounds[0], self.repeats[span], speller, numbers)

    def take(self, rows: Integers) -> Tokens:
        """Return a copy of these messages. A row may be named more than once."""
        sizes = np.diff(self.bounds)[rows]
        bounds = np.concatenate([[0], np.cumsum(sizes)])
        indices = np.arange(bounds[-1]) + np.repeat(self.bounds[rows] - bounds[:-1], sizes)
        repeats = self.repeats[indices] if len(self.repeats) else self.repeats
        numbers = None if self.numbers is None else self.numbers[rows]
        return Tokens(
            self.keys[indices], bounds, repeats, self.speller and _Taken(self.speller, indices), numbers
        )


class _Shifted(msgspec.Struct, gc=False):
    whole: Speller
    start: int

    def spell(self, chosen: Integers, keys: Integers) -> bytes:
        return self.whole.spell(chosen + self.start, keys)


class _Taken(msgspec.Struct, gc=False):
    whole: Speller
    indices: Integers

    def spell(self, chosen: Integers, keys: Integers) -> bytes:
        return self.whole.spell(self.indices[chosen], keys)


class FoldedText(msgspec.Struct, gc=False):
    """The text that `kernels.words.tokenise` read, with its trace of where each word and key is."""

    text: Bytes
    trace: NDArray[np.int32]
    key_count: int

    def spell(self, chosen: Integers, keys: Integers) -> bytes:
        return spell(self.text, self.trace[self.key_count :], self.trace[chosen], keys).tobytes()

    def words(self) -> list[bytes]:
        """Every word in order, repeats included. The mark that ends a message is a word too."""
        text, (starts, ends) = self.text.tobytes(), self.trace[self.key_count :].reshape(2, -1).tolist()
        return [text[start:end] for start, end in zip(starts, ends, strict=True)]

    def tokens_by_word(self) -> tuple[list[str], list[str], list[str]]:
        """For one message with no fields: its words, their shapes, and the pairs, which are one more."""
        spans = self.trace[self.key_count :]
        words = 4 * np.arange(len(spans) // 2 - 1, dtype=np.int32)
        forms = words + WORD, words + SHAPE, np.append(words + PAIR, words[-1:] + LAST_PAIR)
        plain, shapes, pairs = (
            readable(spell(self.text, spans, origins, np.zeros(len(origins), np.int64)).tobytes())
            for origins in forms
        )
        return plain, shapes, pairs


def is_gram(keys: Integers) -> Flags:
    """Which keys are 4-grams. One has no text of its own: it is spelled as the word that it is from."""
    grams: Flags = keys & 2 == 0
    return grams


def readable(spelling: bytes) -> list[str]:
    """Split what `Tokens.spell` wrote. A long word is cut, maybe inside a character."""
    return unicodedata.normalize("NFC", spelling.decode(errors="ignore")).split("\n")[:-1]
