"""Messages with attributes: categories become tokens, and numbers travel beside the tokens."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Floats, Integers
from stream_nb.errors import InputError
from stream_nb.inputs.attribute_values import LARGEST_NUMBER, category_of, is_missing, number_of
from stream_nb.inputs.columns import as_list
from stream_nb.inputs.forms import hashes
from stream_nb.settings import TEXT, Settings
from stream_nb.tokenisers.kinds import TokenScheme
from stream_nb.tokenisers.text import TextTokeniser, as_bytes
from stream_nb.tokenisers.tokens import Speller, Tokens

# A key is never zero, and its lowest bit says that it is from a field.
_FIELD_BITS = 3


class _CategorySpeller(msgspec.Struct, gc=False):
    """Key `i` is the text's key number `origins[i]`, counting on past `text_keys` into `categories`."""

    text: Speller
    text_keys: int
    categories: list[bytes]
    origins: Integers

    def spell(self, chosen: Integers, keys: Integers) -> bytes:
        origins, size = self.origins[chosen], self.text_keys
        words = iter(self.text.spell(origins[origins < size], keys[origins < size]).split(b"\n"))
        lines = (next(words) if at < size else self.categories[at - size] for at in origins.tolist())
        return b"".join(line + b"\n" for line in lines)


class WithAttributes:
    """`CheckedMessages`. `categories` (bytes, empty if missing) and `numbers` have a row for each message."""

    def __init__(
        self, texts: list[bytes], categories: NDArray[np.object_], numbers: Floats, columns: int = 0
    ) -> None:
        self._texts, self._categories, self.columns = texts, categories, columns
        # Adding zero leaves one kind of zero, and so one hash.
        self._numbers = np.ascontiguousarray(
            np.where(np.abs(numbers) <= LARGEST_NUMBER, numbers + 0.0, np.nan)
        )

    def __len__(self) -> int:
        return len(self._texts)

    def content_hashes(self) -> Integers:
        rows = zip(self._numbers, self._categories.tolist(), strict=True)
        attributes = hashes([numbers.tobytes() + b"\n".join(categories) for numbers, categories in rows])
        return hashes(self._texts) ^ attributes

    def tokens(self, tokeniser: TextTokeniser, spellable: bool) -> Iterator[Tokens]:
        done = 0
        for words in tokeniser.tokenise(self._texts, spellable):
            span = slice(done, done := done + len(words))
            present = self._categories[span].astype(np.bool_)
            categories, added = self._categories[span][present].tolist(), present.sum(axis=1)
            size, ends = len(words.keys), np.repeat(words.bounds[1:], added)
            origins = np.insert(np.arange(size), ends, size + np.arange(len(categories)))
            yield (
                Tokens(
                    np.concatenate([words.keys, hashes(categories) | _FIELD_BITS])[origins],
                    words.bounds + np.concatenate([[0], np.cumsum(added)]),
                    np.insert(words.repeats, ends, 1) if len(words.repeats) else words.repeats,
                    words.speller and _CategorySpeller(words.speller, size, categories, origins),
                    self._numbers[span],
                )
            )


def from_numbers(numbers: Floats, columns: int = 0) -> WithAttributes:
    return WithAttributes([b""] * len(numbers), np.empty((len(numbers), 0), object), numbers, columns)


def from_frame(frame: Any, scheme: TokenScheme) -> WithAttributes:
    names = list(frame.columns)
    if absent := [name for name in scheme.attributes if name not in names]:
        raise InputError(f"the data frame has no column {absent[0]!r}: its columns are {names[:20]}")
    columns = {name: as_list(frame[name], name) for name in (TEXT, *scheme.attributes) if name in names}
    return _from_columns({TEXT: [None] * len(frame)} | columns, scheme)


def from_mappings(messages: list[Any], scheme: TokenScheme) -> WithAttributes:
    """A message that is only a text has every attribute missing."""
    names = (TEXT, *scheme.attributes)
    rows = [each if type(each) is dict or isinstance(each, Mapping) else {TEXT: each} for each in messages]
    for index, row in enumerate(rows):
        if row and row.keys().isdisjoint(names):
            raise InputError(f"message {index} has none of the fields {list(names)}, but {list(row)[:20]}")
    return _from_columns({name: [row.get(name) for row in rows] for name in names}, scheme)


def content_hashes(messages: list[Any], settings: Settings) -> list[int]:
    """What the ledger of a model with these settings knows each message by, unsigned."""
    scheme = TokenScheme(categorical=settings.categorical, numeric=settings.numeric)
    return list(from_mappings(messages, scheme).content_hashes().view(np.uint64).tolist())


def _from_columns(columns: dict[str, list[Any]], scheme: TokenScheme) -> WithAttributes:
    texts = as_bytes([text if type(text) is str or not is_missing(text) else "" for text in columns[TEXT]])
    categories = np.empty((len(texts), len(scheme.categorical)), object)
    numbers = np.empty((len(texts), len(scheme.numeric)))
    for at, name in enumerate(scheme.categorical):
        categories[:, at] = as_bytes(_read(columns[name], name, category_of))
    for at, name in enumerate(scheme.numeric):
        numbers[:, at] = _read(columns[name], name, number_of)
    return WithAttributes(texts, categories, numbers)


def _read(values: list[Any], name: str, read: Callable[[Any, str], object]) -> list[Any]:
    done: list[Any] = []
    try:
        for value in values:
            done.append(read(value, name))
    except InputError as error:
        raise InputError(f"message {len(done)}: {error}") from None
    return done
