"""The kinds of text on which speed is measured."""

import re
import string
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchmarks.corpora import Corpus, load

_CYRILLIC = "".join(map(chr, range(0x430, 0x430 + 26)))
_TO_CYRILLIC = str.maketrans(string.ascii_letters, _CYRILLIC + _CYRILLIC.upper())
_FIRST_HAN, _COMMON_HAN = 0x4E00, 3000


class Workload(NamedTuple):
    name: str
    corpus: Corpus
    # The same messages for the peers, which cannot find words in text that has no spaces.
    spaced: Corpus


def workloads(quick: bool) -> Iterator[Workload]:
    """A corpus is repeated until it is long enough to time."""
    short, long, large = (2000, 300, 2000) if quick else (100_000, 20_000, 250_000)
    sms = load("sms")
    cyrillic = replace(sms, texts=[text.translate(_TO_CYRILLIC) for text in sms.strings()])
    han = replace(sms, texts=[re.sub("[A-Za-z]+", _as_han, text) for text in sms.strings()])
    for name, corpus in {
        "short texts (SMS)": sms.sized(short),
        "long texts (Enron)": load("enron1").sized(long),
        "logs (BGL)": load("bgl").sized(short),
        "20 classes (Newsgroups)": load("20news-train").sized(long),
        "large table (random words)": random_words(large, vocabulary=8 * large),
        "SMS in Cyrillic letters": cyrillic.sized(short),
    }.items():
        yield Workload(name, corpus, corpus)
    unspaced = replace(han, texts=[text.replace(" ", "") for text in han.strings()])
    yield Workload("SMS in Han characters", unspaced.sized(short), han.sized(short))


def random_words(messages: int, vocabulary: int, words: int = 20, seed: int = 0) -> Corpus:
    """Every word is equally likely, which leaves the CPU's cache nothing to hold on to."""
    letters = np.random.default_rng(0).integers(ord("a"), ord("z") + 1, (vocabulary, 8), np.uint8)
    letters[:, -1] = ord(" ")
    chosen = np.random.default_rng([1, seed]).integers(vocabulary, size=(messages, words))
    texts = [row.tobytes().decode() for row in letters[chosen]]
    return Corpus("text", texts, [("ham", "spam")[number % 2] for number in range(messages)])


def _as_han(word: re.Match[str]) -> str:
    first, second = divmod(zlib.crc32(word[0].lower().encode()), _COMMON_HAN)
    return chr(_FIRST_HAN + first % _COMMON_HAN) + chr(_FIRST_HAN + second)
