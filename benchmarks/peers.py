"""How to drive the other classifiers, each in the quickest way that it offers."""

import re
import subprocess
from pathlib import Path
from typing import Any

import pylibvw
from river import compose, feature_extraction, naive_bayes

from benchmarks.corpora import Corpus, is_positive
from benchmarks.timing import seconds

_WORD = re.compile(r"\w+")


def tokenised(corpus: Corpus) -> list[str]:
    return [" ".join(_WORD.findall(text.lower())) for text in corpus.strings()]


def river_model() -> Any:
    return compose.Pipeline(feature_extraction.BagOfWords(), naive_bayes.MultinomialNB())


def write_vw_file(corpus: Corpus, path: Path) -> list[str]:
    """Return the options under which Vowpal Wabbit learns that file."""
    classes = sorted(set(corpus.labels), key=lambda label: (is_positive(label), label))
    many = len(classes) > 2
    numbers = dict(zip(classes, range(1, len(classes) + 1) if many else (-1, 1), strict=True))
    rows = zip(corpus.labels, tokenised(corpus), strict=True)
    path.write_text("".join(f"{numbers[label]} | {words}\n" for label, words in rows), "utf-8")
    return ["--loss_function", "logistic", "-b", "22", *(["--oaa", str(len(classes))] if many else [])]


def run_vw(*arguments: object) -> float:
    """Return the seconds that VW's own parser and learner take over the file, with no Python in the loop."""
    # The wrapper in the `vowpalwabbit` package would start up and parse in one call.
    workspace = pylibvw.vw(["--quiet", *map(str, arguments)])
    took = seconds(workspace.run_parser)
    workspace.finish()
    return took


def run_bogofilter(folder: Path, *arguments: object, mail: bytes = b"") -> bytes:
    """With no configuration file, and without transactions, which would only slow it."""
    command = ["bogofilter", "-C", "--db-transaction=no", "-d", str(folder), *map(str, arguments)]
    result = subprocess.run(command, input=mail, capture_output=True, check=False)
    # 0, 1 and 2 are spam, ham and unsure.
    if result.returncode not in (0, 1, 2):
        raise RuntimeError(f"bogofilter failed: {result.stderr.decode(errors='replace')}")
    return result.stdout
