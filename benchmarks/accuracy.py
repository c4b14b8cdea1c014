"""Ranking and errors on six streams, and accuracy on 20 Newsgroups."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import numpy as np
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import accuracy_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks import ours, peers
from benchmarks.corpora import STREAMS, Corpus, is_positive, load
from benchmarks.tables import print_table, ratio_cells
from stream_nb.evaluation import predict_then_learn
from stream_nb.model import StreamNB


def _ours(corpus: Corpus, _: Path) -> list[float]:
    return ours.positive_probabilities(predict_then_learn(StreamNB(kind=corpus.kind), corpus.examples()))


def _bogofilter(corpus: Corpus, folder: Path) -> list[float]:
    probabilities: list[float] = []
    for text, label in zip(corpus.texts, corpus.labels, strict=True):
        # After an empty line, a text is a mail's body and not its header.
        mail = text if isinstance(text, bytes) else f"\n{text}\n".encode()
        probabilities.append(float(peers.run_bogofilter(folder, "-TT", mail=mail)) if probabilities else 0.5)
        peers.run_bogofilter(folder, "-s" if is_positive(label) else "-n", mail=mail)
    return probabilities


def _river(corpus: Corpus, _: Path) -> list[float]:
    model, probabilities = peers.river_model(), []
    for text, label in zip(corpus.strings(), corpus.labels, strict=True):
        answer = model.predict_proba_one(text)
        probabilities.append(answer[True] if len(answer) == 2 else 0.5)
        model.learn_one(text, is_positive(label))
    return probabilities


def _vw(corpus: Corpus, folder: Path, options: Sequence[str] = ()) -> list[float]:
    learning = peers.write_vw_file(corpus, folder / "data")
    peers.run_vw(*learning, *options, "-d", folder / "data", "-p", folder / "scores")
    return list(expit(np.loadtxt(folder / "scores")))


_FILTERS: dict[str, Callable[[Corpus, Path], list[float]]] = {
    "stream-nb": _ours,
    "bogofilter": _bogofilter,
    "River": _river,
    "VW": _vw,
    "VW `--ngram 2`": partial(_vw, options=["--ngram", "2"]),
}


def _stream_rows(quick: bool) -> Iterator[list[str]]:
    leads = []
    for name in STREAMS:
        corpus = load(name).sized(200) if quick else load(name)
        truth = np.array([is_positive(label) for label in corpus.labels])
        gaps, cells = [], []
        for trial in _FILTERS.values():
            with TemporaryDirectory() as folder:
                probabilities = np.array(trial(corpus, Path(folder)))
            gaps.append(100 * (1 - roc_auc_score(truth, probabilities)))
            cells.append(f"{gaps[-1]:.3f} / {((probabilities > 0.5) != truth).sum()}")
        leads.append(min(gaps[1:]) / gaps[0])
        yield [name, *cells, *ratio_cells(leads[-1], None)]
    yield ["geometric mean", *[""] * len(_FILTERS), *ratio_cells(geometric_mean(leads), 4)]


def _newsgroup_rows(quick: bool) -> Iterator[list[str]]:
    train, test = load("20news-train"), load("20news-test")
    if quick:
        train, test = train.sized(500), test.sized(200)
    accuracy = accuracy_score(test.labels, ours.learn(train.batches()).predict(test.texts))
    yield ["stream-nb, one pass", f"{accuracy:.2%}", f"86%, {'met' if accuracy >= 0.86 else '**missed**'}"]
    svm = make_pipeline(TfidfVectorizer(sublinear_tf=True), LinearSVC(random_state=0))
    yield [
        "tf-idf + `LinearSVC`",
        f"{svm.fit(train.texts, train.labels).score(test.texts, test.labels):.2%}",
        "",
    ]


def run(quick: bool) -> None:
    print_table(
        "Accuracy on streams",
        "Starting from an empty model, each message is scored and then learned. Each cell is (1 - AUC) in "
        "percent / errors at probability 0.5; lower is better. bogofilter normally uses another cut-off, "
        "so compare only its first figure. The lead is the best peer's 1 - AUC divided by ours.",
        ["corpus", *_FILTERS, "lead", "target"],
        _stream_rows(quick),
    )
    print_table(
        "20 Newsgroups",
        "Trained and tested on the standard split by date.",
        ["classifier", "accuracy", "target"],
        _newsgroup_rows(quick),
    )
