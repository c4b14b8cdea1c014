"""Messages with attributes: categories become tokens, and numbers travel beside the tokens."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Floats, Integers
from stream_nb.errors import InputError
from stream_nb.inputs.attribute_values import LARGEST_NUMBER, category_of, is_missing, number_of
from stream_nb.inputs.batches import TextBatch, as_list, hashes
from stream_nb.settings import TEXT, Settings
from stream_nb.tokenisers.kinds import tokeniser_for
from stream_nb.tokenisers.text import TextTokeniser, as_bytes
from stream_nb.tokenisers.tokens import Tokens

# A key is never zero, and its lowest bit says that it is from a field.
_FIELD_BITS = 3


class AttributeTokens(Tokens, kw_only=True, gc=False):
    """Key `i` is the key `origins[i]` of `words`, counting on into `categories`."""

    words: Tokens
    categories: list[bytes]
    origins: Integers
    # A row for each message, with NaN where a number is missing.
    numbers: Floats

    def spell(self, chosen: Integers) -> bytes:
        origins, size = self.origins[chosen], len(self.words.keys)
        words = iter(self.words.spell(origins[origins < size]).split(b"\n"))
        lines = (next(words) if at < size else self.categories[at - size] for at in origins.tolist())
        return b"".join(line + b"\n" for line in lines)


class AttributeBatch:
    """`categories` (bytes, empty if missing) and `numbers` have a row for each message."""

    def __init__(
        self, texts: TextBatch, categories: NDArray[np.object_], numbers: Floats, columns: int = 0
    ) -> None:
        self._texts, self._categories, self.columns = texts, categories, columns
        # Adding zero leaves one kind of zero, and so one hash.
        self._numbers = np.where(np.abs(numbers) <= LARGEST_NUMBER, numbers + 0.0, np.nan)

    def __len__(self) -> int:
        return len(self._texts)

    def take(self, rows: Integers) -> "AttributeBatch":
        return AttributeBatch(
            self._texts.take(rows), self._categories[rows], self._numbers[rows], self.columns
        )

    def contents(self) -> Integers:
        rows = zip(self._numbers, self._categories.tolist(), strict=True)
        attributes = hashes([numbers.tobytes() + b"\n".join(categories) for numbers, categories in rows])
        return self._texts.contents() ^ attributes

    def tokens(self) -> Iterator[Tokens]:
        done = 0
        for words in self._texts.tokens():
            span = slice(done, done := done + len(words))
            present = self._categories[span].astype(np.bool_)
            categories, added = self._categories[span][present].tolist(), present.sum(axis=1)
            size, ends = len(words.keys), np.repeat(words.bounds[1:], added)
            origins = np.insert(np.arange(size), ends, size + np.arange(len(categories)))
            yield AttributeTokens(
                np.concatenate([words.keys, hashes(categories) | _FIELD_BITS])[origins],
                words.bounds + np.concatenate([[0], np.cumsum(added)]),
                np.insert(words.repeats, ends, 1) if len(words.repeats) else words.repeats,
                words=words,
                categories=categories,
                origins=origins,
                numbers=self._numbers[span],
            )


def from_numbers(numbers: Floats, tokeniser: TextTokeniser, columns: int = 0) -> AttributeBatch:
    size = len(numbers)
    return AttributeBatch(TextBatch([b""] * size, tokeniser), np.empty((size, 0), object), numbers, columns)


def from_frame(frame: Any, settings: Settings, tokeniser: TextTokeniser) -> AttributeBatch:
    names = list(frame.columns)
    if absent := [name for name in settings.attributes if name not in names]:
        raise InputError(f"the data frame has no column {absent[0]!r}: its columns are {names[:20]}")
    columns = {name: as_list(frame[name], name) for name in (TEXT, *settings.attributes) if name in names}
    return _from_columns({TEXT: [None] * len(frame)} | columns, settings, tokeniser)


def from_mappings(messages: list[Any], settings: Settings, tokeniser: TextTokeniser) -> AttributeBatch:
    """A message that is only a text has every attribute missing."""
    names = (TEXT, *settings.attributes)
    rows = [each if type(each) is dict or isinstance(each, Mapping) else {TEXT: each} for each in messages]
    for index, row in enumerate(rows):
        if row and row.keys().isdisjoint(names):
            raise InputError(f"message {index} has none of the fields {list(names)}, but {list(row)[:20]}")
    return _from_columns({name: [row.get(name) for row in rows] for name in names}, settings, tokeniser)


def content_hashes(messages: list[Any], settings: Settings) -> list[int]:
    """What the ledger of a model with these settings knows each message by, unsigned."""
    contents = from_mappings(messages, settings, tokeniser_for(settings)).contents()
    return list(contents.view(np.uint64).tolist())


def _from_columns(
    columns: dict[str, list[Any]], settings: Settings, tokeniser: TextTokeniser
) -> AttributeBatch:
    texts = as_bytes([text if type(text) is str or not is_missing(text) else "" for text in columns[TEXT]])
    categories = np.empty((len(texts), len(settings.categorical)), object)
    numbers = np.empty((len(texts), len(settings.numeric)))
    for at, name in enumerate(settings.categorical):
        categories[:, at] = as_bytes(_read(columns[name], name, category_of))
    for at, name in enumerate(settings.numeric):
        numbers[:, at] = _read(columns[name], name, number_of)
    return AttributeBatch(TextBatch(texts, tokeniser), categories, numbers)


def _read(values: list[Any], name: str, read: Callable[[Any, str], object]) -> list[Any]:
    done: list[Any] = []
    try:
        for value in values:
            done.append(read(value, name))
    except InputError as error:
        raise InputError(f"message {len(done)}: {error}") from None
    return done
