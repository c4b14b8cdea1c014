"""Show a message as the model reads it, cut into passages that carry the weights of their words.

Passages, unlike offsets, mean the same in Python and in JavaScript.
"""

from collections.abc import Iterator, Mapping, Sequence

import msgspec

from stream_nb.display.excerpts import TELLING_FIELDS, fields_of
from stream_nb.kernels.words import END_MARK
from stream_nb.results import Evidence
from stream_nb.settings import Message, Settings
from stream_nb.tokenisers.kinds import TokenScheme, tokeniser_for
from stream_nb.tokenisers.tokens import FoldedText

_END = bytes([END_MARK])
_SHOWN_CHARACTERS = 20_000


class Passage(msgspec.Struct, omit_defaults=True):
    """A positive weight speaks for the predicted label."""

    text: str
    weight: float = 0


def passages(message: Message, settings: Settings, evidence: Sequence[Evidence]) -> list[Passage]:
    """Joined, they are the start of the message. Of a mail: its decoded text, and the headers that count."""
    shown: list[Passage] = []
    for name, text in fields_of(message, settings, _SHOWN_CHARACTERS):
        prefix = name and f"{name}:"
        weights = {
            each.token[len(prefix) :]: each.weight for each in evidence if each.token.startswith(prefix)
        }
        marked = list(_marked(text[:_SHOWN_CHARACTERS], weights))
        if len(text) > _SHOWN_CHARACTERS:
            marked.append(Passage("…"))
        if not name:
            shown += marked
        elif name in TELLING_FIELDS or any(passage.weight for passage in marked):
            shown += [Passage(f"{name}: "), *marked, Passage("\n")]
    return shown


def _marked(text: str, weights: Mapping[str, float]) -> Iterator[Passage]:
    done = 0
    if weights:
        (folded,) = _folded([text])
        for (start, end), weight in zip(_spans(text, folded), _shares(folded, weights), strict=True):
            # One character can fold into several words, as ½ does.
            if weight and start >= done:
                if start > done:
                    yield Passage(text[done:start])
                yield Passage(text[start:end], weight)
                done = end
    if done < len(text):
        yield Passage(text[done:])


def _shares(folded: FoldedText, weights: Mapping[str, float]) -> list[float]:
    """Give each word its own weight, its shape's, and half of each pair's that it is in."""
    words, shapes, pairs = folded.tokens_by_word()
    return [
        sum(weights.get(token, 0) for token in {word, shape})
        + (weights.get(before, 0) + weights.get(after, 0)) / 2
        for word, shape, before, after in zip(words, shapes, pairs, pairs[1:], strict=False)
    ]


def _spans(text: str, folded: FoldedText) -> Iterator[tuple[int, int]]:
    """Yield where each folded word starts and ends in `text`.

    Spaces apart, a character folds to as many characters alone as in its word, which lines them up.
    """
    characters = list(set(text))
    alone = b"".join(word for piece in _folded(characters) for word in piece.words()).split(_END)[:-1]
    sizes = {character: len(part.decode()) for character, part in zip(characters, alone, strict=True)}
    origins, at = [index for index, character in enumerate(text) for _ in range(sizes[character])], 0
    for word in folded.words()[:-1]:
        start, at = origins[at], at + len(word.decode())
        end = origins[at - 1] + 1
        # An invisible character that follows, such as an emoji's skin tone, stays with its word.
        while end < len(text) and not sizes[text[end]] and not text[end].isspace():
            end += 1
        yield start, end


def _folded(texts: list[str]) -> list[FoldedText]:
    pieces = tokeniser_for(TokenScheme()).tokenise([text.encode() for text in texts])
    return [tokens.speller for tokens in pieces if isinstance(tokens.speller, FoldedText)]
