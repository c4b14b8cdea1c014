"""Ranking and errors on eight streams, and accuracy with many classes, beside tuned peers."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import accuracy_score, roc_auc_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from benchmarks import ours, tuned_peers
from benchmarks.corpora import STREAMS, Corpus, is_positive, load
from benchmarks.tables import print_table, ratio_cells, share_target_cell
from benchmarks.tuned_peers import Trials
from stream_nb.evaluation import predict_then_learn
from stream_nb.model import StreamNB

type _Filter = Callable[[Corpus], Trials]

_PEERS: dict[str, _Filter] = {
    "VW": tuned_peers.vw,
    "4-grams": tuned_peers.four_grams,
    "bogofilter": tuned_peers.bogofilter,
}
# Our target, and how the peer cuts character n-grams. Across words gains a point on Banking77's short
# questions. Within words keeps the features of long posts fewer.
_MANY_CLASSES = {"20news": (0.87, "char_wb"), "banking77": (0.91, "char")}


class _Result(NamedTuple):
    # 1 - AUC, in percent.
    gap: float
    errors: int
    setting: str

    def __str__(self) -> str:
        return f"{self.gap:.3f} / {self.errors}" + (f" ({self.setting})" if self.setting else "")


def _ours(corpus: Corpus) -> Trials:
    outcomes = predict_then_learn(StreamNB(kind=corpus.kind), corpus.examples())
    yield "", np.array(ours.positive_probabilities(outcomes))


@cache
def _best(trials: _Filter, name: str, quick: bool) -> _Result:
    """Under the setting that ranks this stream best."""
    corpus = load(name).sized(200) if quick else load(name)
    truth = np.array([is_positive(label) for label in corpus.labels])
    return min(
        _Result(100 * (1 - roc_auc_score(truth, found)), int(((found > 0.5) != truth).sum()), setting)
        for setting, found in trials(corpus)
    )


def _stream_rows(
    peers: Mapping[str, _Filter], quick: bool, each_target: float | None, mean_target: float | None
) -> Iterator[list[object]]:
    leads = []
    for name in STREAMS:
        our_result, *theirs = (_best(trials, name, quick) for trials in (_ours, *peers.values()))
        # A quick run is short enough to be ranked without a fault.
        leads.append(max(min(theirs).gap, 1e-6) / max(our_result.gap, 1e-6))
        yield [name, our_result, *theirs, *ratio_cells(leads[-1], each_target)]
    yield ["geometric mean", "", *[""] * len(peers), *ratio_cells(geometric_mean(leads), mean_target)]


def _svm_accuracy(train: Corpus, test: Corpus, characters: str | None) -> float:
    features = [TfidfVectorizer(sublinear_tf=True)]
    if characters:
        features.append(TfidfVectorizer(sublinear_tf=True, analyzer=characters, ngram_range=(2, 5)))
    svm = make_pipeline(make_union(*features), LinearSVC(random_state=0))
    return float(svm.fit(train.texts, train.labels).score(test.texts, test.labels))


def _many_class_rows(quick: bool) -> Iterator[list[str]]:
    for name, (target, analyzer) in _MANY_CLASSES.items():
        train, test = load(f"{name}-train"), load(f"{name}-test")
        if quick:
            train, test = train.sized(500), test.sized(200)
        accuracy = accuracy_score(test.labels, ours.learn(train.batches()).predict(test.texts))
        theirs = (_svm_accuracy(train, test, characters) for characters in (None, analyzer))
        yield [name, *(f"{share:.2%}" for share in (accuracy, *theirs)), share_target_cell(accuracy, target)]


def run(quick: bool) -> None:
    print_table(
        "Accuracy on streams",
        "Starting from an empty model, each message is scored and then learned. Each cell is (1 - AUC) in "
        "percent / errors at probability 0.5; lower is better. A peer gets its best setting for each corpus, "
        "shown in brackets. VW reads a message's distinct lower-cased words and pairs. 4-grams reads the "
        "distinct byte 4-grams of its first 3,000 bytes. Each of n features is worth 1/√n. bogofilter "
        "normally uses another cut-off, so compare only its first figure. The lead is the best peer's "
        "1 - AUC divided by ours.",
        ["corpus", "stream-nb", *_PEERS, "lead", "target"],
        _stream_rows(_PEERS, quick, 1, 3),
    )
    searched: dict[str, _Filter] = {"VW": tuned_peers.vw_on_other_features}
    print_table(
        "Accuracy when VW's features are chosen for each corpus",
        "As above, but VW reads a message in whichever of four ways suits the corpus best: "
        "words, words and punctuation, or pieces split at spaces, each with their pairs; or lower-cased "
        "4-grams. Raw mail is cut at 3,000 bytes.",
        ["corpus", "stream-nb", *searched, "lead", "target"],
        _stream_rows(searched, quick, None, None),
    )
    print_table(
        "Many classes",
        "Accuracy on the standard test sets of 20 Newsgroups and Banking77. stream-nb learns in one pass. "
        "The peer is scikit-learn's `LinearSVC` on tf-idf. Its character n-grams stay within words on "
        "20 Newsgroups, and cross them on Banking77.",
        ["corpus", "stream-nb", "SVM, words", "SVM, words and character 2- to 5-grams", "target"],
        _many_class_rows(quick),
    )
