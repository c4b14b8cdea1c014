"""The other filters, each under several settings, scoring a stream's messages before they learn them."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.special import expit

from benchmarks.corpora import Corpus, is_positive
from benchmarks.peers import run_bogofilter, run_vw
from stream_nb.arrays import Floats

# For each setting, its name and the probabilities of the positive class.
type Trials = Iterator[tuple[str, Floats]]
type Features = Callable[[str | bytes], Collection[str]]

_HEAD = 3000
# These two characters are syntax in Vowpal Wabbit's input. Lower-cased text has no capitals to clash with.
_ESCAPES = str.maketrans(":|", "CB")
_ADAPTIVE = {f"`-l {rate}`": f"--loss_function logistic -l {rate}" for rate in (2, 5)}
# The textbook learners, with a fixed rate. An intercept makes them worse on most streams.
_FIXED_RATE = "--sgd --power_t 0 --noconstant"
_TEXTBOOK = {
    **{f"logistic, rate {rate}": f"{_FIXED_RATE} --loss_function logistic -l {rate}" for rate in (2, 8)},
    # An invariant step stops where the hinge loss is zero, which is the passive-aggressive update.
    "passive-aggressive": f"{_FIXED_RATE} --loss_function hinge --invariant -l 100",
}


def _words_and_pairs(
    text: str | bytes, pattern: str = r"\w+", mail_bytes: int | None = None
) -> Collection[str]:
    text = text[:mail_bytes].decode("latin-1") if isinstance(text, bytes) else text
    words = " ".join(re.findall(pattern, text.lower())).translate(_ESCAPES).split()
    return dict.fromkeys([*words, *map("P".join, pairwise(words))])


def _four_grams(text: str | bytes) -> Collection[str]:
    digits = (text if isinstance(text, bytes) else text.encode())[:_HEAD].hex()
    return dict.fromkeys(digits[at : at + 8] for at in range(0, len(digits) - 7, 2))


def _linear(corpus: Corpus, features: Features, settings: Mapping[str, str]) -> Trials:
    """Vowpal Wabbit on a message's n distinct features, each worth 1/√n."""
    with TemporaryDirectory() as folder:
        data, scores = Path(folder, "data"), Path(folder, "scores")
        with data.open("w", encoding="utf-8") as file:
            for names, label in zip(map(features, corpus.texts), corpus.labels, strict=True):
                value = max(len(names), 1) ** -0.5
                file.write(f"{1 if is_positive(label) else -1} |f:{value:.6f} {' '.join(names)}\n")
        for name, options in settings.items():
            # Without `--hash all`, a feature made of digits is taken for an index.
            run_vw(*options.split(), "-b", 22, "--hash", "all", "-d", data, "-r", scores)
            yield name, expit(np.loadtxt(scores))


def vw(corpus: Corpus) -> Trials:
    return _linear(corpus, _words_and_pairs, _ADAPTIVE)


def four_grams(corpus: Corpus) -> Trials:
    return _linear(corpus, _four_grams, _TEXTBOOK)


def vw_on_other_features(corpus: Corpus) -> Trials:
    """Raw mail is cut short, which leaves out most attachments."""
    choices: dict[str, Features] = {
        "words": partial(_words_and_pairs, mail_bytes=_HEAD),
        "words and punctuation": partial(_words_and_pairs, pattern=r"\w+|[^\w\s]", mail_bytes=_HEAD),
        "split at spaces": partial(_words_and_pairs, pattern=r"\S+", mail_bytes=_HEAD),
        "lower-cased 4-grams": lambda text: _four_grams(text.lower()),
    }
    for choice, features in choices.items():
        for setting, probabilities in _linear(corpus, features, _ADAPTIVE):
            yield f"{choice}, {setting}", probabilities


def bogofilter(corpus: Corpus) -> Trials:
    """It has one setting, which needs no name."""
    probabilities: list[float] = []
    with TemporaryDirectory() as folder:
        run = partial(run_bogofilter, Path(folder))
        for text, label in zip(corpus.texts, corpus.labels, strict=True):
            # After an empty line, a text is a mail's body and not its header.
            mail = text if isinstance(text, bytes) else f"\n{text}\n".encode()
            probabilities.append(float(run("-TT", mail=mail)) if probabilities else 0.5)
            run("-s" if is_positive(label) else "-n", mail=mail)
    yield "", np.array(probabilities)
