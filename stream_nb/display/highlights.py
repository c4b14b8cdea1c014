"""Show a message as the model reads it, cut into passages that carry the weights of their words.

Passages, unlike offsets, mean the same in Python and in JavaScript.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from stream_nb.display.excerpts import TELLING_FIELDS, fields_of
from stream_nb.kernels.words import END_MARK, RICH
from stream_nb.results import Evidence
from stream_nb.settings import Message, Settings
from stream_nb.tokenisers.text import TextTokeniser

# The tokeniser's words, in folded text: a run of letters, or a run of punctuation.
_WORD = re.compile(r"[\w\x80-\U0010ffff]+|[!-/:-@\[-^`{-~]+")
_FIELD_TOKEN = re.compile(r"(?:(\w+):)?(.+)")
_SHAPES = str.maketrans("123456789", "0" * 9)
_SHOWN_CHARACTERS = 20_000


class Passage(msgspec.Struct, omit_defaults=True):
    """A positive weight speaks for the predicted label."""

    text: str
    weight: float = 0


def passages(message: Message, settings: Settings, evidence: Sequence[Evidence]) -> list[Passage]:
    """Joined, they are the start of the message. Of a mail: its decoded text, and the headers that count."""
    weights: dict[str, dict[str, float]] = defaultdict(dict)
    for each in evidence:
        if token := _FIELD_TOKEN.fullmatch(each.token):
            weights[token[1] or ""][token[2]] = each.weight
    shown: list[Passage] = []
    for name, text in fields_of(message, settings, _SHOWN_CHARACTERS):
        marked = list(_marked(text[:_SHOWN_CHARACTERS], weights[name]))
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
        found = _words(text)
        for (_, start, end), weight in zip(
            found, _shares([word for word, *_ in found], weights), strict=True
        ):
            # One character can fold into several words, as ½ does.
            if weight and start >= done:
                if start > done:
                    yield Passage(text[done:start])
                yield Passage(text[start:end], weight)
                done = end
    if done < len(text):
        yield Passage(text[done:])


def _shares(words: list[str], weights: Mapping[str, float]) -> list[float]:
    """Give each word its own weight, its shape's, and half of each pair's that it is in."""
    shapes = ["<start>", *(word.translate(_SHAPES) for word in words), "<end>"]
    return [
        sum(weights.get(token, 0) for token in {word, shape})
        + (weights.get(f"{before} {shape}", 0) + weights.get(f"{shape} {after}", 0)) / 2
        for word, before, shape, after in zip(words, shapes, shapes[1:], shapes[2:], strict=False)
    ]


def _words(text: str) -> list[tuple[str, int, int]]:
    """Return each folded word, with where it starts and ends in `text`.

    Spaces apart, a character folds to as many characters alone as in its word, which lines them up.
    """
    text = text.replace(chr(END_MARK), " ")
    characters = list(set(text))
    folded, *alone = _folded([text, *characters])
    sizes = {each: sum(map(len, _WORD.findall(part))) for each, part in zip(characters, alone, strict=True)}
    origins = [at for at, character in enumerate(text) for _ in range(sizes[character])]
    found, at = [], 0
    for word in _WORD.findall(folded):
        start, end = origins[at], origins[at + len(word) - 1] + 1
        # An invisible character that follows, such as an emoji's skin tone, stays with its word.
        while end < len(text) and not sizes[text[end]] and not text[end].isspace():
            end += 1
        found.append((unicodedata.normalize("NFC", word), start, end))
        at += len(word)
    return found


def _folded(texts: list[str]) -> list[str]:
    pieces = TextTokeniser(RICH).tokenise([text.encode() for text in texts])
    return [
        text
        for tokens in pieces
        if tokens.source
        for text in tokens.source[0].tobytes().lower().decode().split(chr(END_MARK))[:-1]
    ]
