"""The library's speed beside Vowpal Wabbit, scikit-learn, fastText and River."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import fasttext
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.naive_bayes import MultinomialNB

from benchmarks import ours, peers
from benchmarks.corpora import Corpus
from benchmarks.tables import print_table
from benchmarks.timing import Trial, best_of, one_core, seconds
from benchmarks.workloads import Workload, workloads
from stream_nb.model import StreamNB

# The slow contenders get a first part of each workload, and are compared by rate.
_SCIKIT_LEARN_MESSAGES = 5000
_ONE_BY_ONE_MESSAGES = 2000

# For each contender and path: how many messages a trial handles, and the trial.
Trials = dict[tuple[str, str], tuple[int, Trial]]

_LEARN, _SCORE, _ONE = "`partial_fit`", "`predict_proba`", "`predict_proba_one`, `learn_one`"
_THREADS = "`predict_proba`, two threads"
_OURS, _VW, _VW_FREE = "stream-nb", "VW", "VW on two cores"
_ONE_THREAD = "one thread"
_TARGETS = {_VW: 2, _VW_FREE: None, "scikit-learn": 25, "fastText": 5, "River": 10, _ONE_THREAD: 1.7}


def _our_trials(corpus: Corpus) -> Trials:
    batches = corpus.batches(min(1000, len(corpus) // 2))
    model = ours.learn(batches)
    few = corpus.sized(min(len(corpus), _ONE_BY_ONE_MESSAGES))
    _one_by_one(StreamNB(kind=corpus.kind), few)

    def on_two_threads() -> None:
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(lambda half: ours.score(batches[half::2], model), (0, 1)))

    return {
        (_OURS, _LEARN): (len(corpus), _pinned(lambda: seconds(ours.learn, batches))),
        (_OURS, _SCORE): (len(corpus), _pinned(lambda: seconds(ours.score, batches, model))),
        (_OURS, _THREADS): (len(corpus), lambda: seconds(on_two_threads)),
        (_OURS, _ONE): (len(few), _pinned(lambda: seconds(_one_by_one, StreamNB(kind=corpus.kind), few))),
    }


def _vw_trials(corpus: Corpus, folder: Path) -> Trials:
    data, model = folder / "vw.txt", folder / "vw.model"
    learning = [*peers.write_vw_file(corpus, data), "--ngram", "2"]
    peers.run_vw(*learning, "-d", data, "-f", model)
    trials: Trials = {}
    for path, options in (_LEARN, learning), (_SCORE, ["-t", "-i", str(model)]):
        trial = partial(peers.run_vw, *options, "-d", data)
        trials |= {(_VW, path): (len(corpus), _pinned(trial)), (_VW_FREE, path): (len(corpus), trial)}
    return trials


def _scikit_learn_trials(corpus: Corpus) -> Trials:
    corpus = corpus.sized(min(len(corpus), _SCIKIT_LEARN_MESSAGES))
    batches, classes = corpus.batches(), sorted(set(corpus.labels))
    hashing = HashingVectorizer(ngram_range=(1, 2), alternate_sign=False, norm=None)

    def learn() -> Any:
        model = MultinomialNB()
        for batch in batches:
            model.partial_fit(hashing.transform(batch.texts), batch.labels, classes)
        return model

    def score(model: Any) -> None:
        for batch in batches:
            model.predict_proba(hashing.transform(batch.texts))

    model = learn()
    return {
        ("scikit-learn", _LEARN): (len(corpus), _pinned(lambda: seconds(learn))),
        ("scikit-learn", _SCORE): (len(corpus), _pinned(lambda: seconds(score, model))),
    }


def _fasttext_trials(corpus: Corpus, folder: Path) -> Trials:
    lines = peers.tokenised(corpus)
    rows = zip(corpus.labels, lines, strict=True)
    data = folder / "fasttext.txt"
    data.write_text("".join(f"__label__{label} {words}\n" for label, words in rows), "utf-8")
    model = fasttext.train_supervised(str(data), wordNgrams=2, epoch=1, thread=1, verbose=0)

    def score() -> None:
        for at in range(0, len(lines), 1000):
            model.predict(lines[at : at + 1000])

    return {("fastText", _SCORE): (len(lines), _pinned(lambda: seconds(score)))}


def _river_trials(corpus: Corpus) -> Trials:
    few = corpus.sized(min(len(corpus), _ONE_BY_ONE_MESSAGES))
    return {("River", _ONE): (len(few), _pinned(lambda: seconds(_one_by_one, peers.river_model(), few)))}


def _one_by_one(model: Any, corpus: Corpus) -> None:
    for text, label in zip(corpus.texts, corpus.labels, strict=True):
        model.predict_proba_one(text)
        model.learn_one(text, label)


def _pinned(trial: Trial) -> Trial:
    return one_core()(trial)


def _rows(workload: Workload, rounds: int) -> Iterator[list[str]]:
    name, corpus, spaced = workload
    with TemporaryDirectory() as folder:
        trials = _our_trials(corpus) | _vw_trials(spaced, Path(folder)) | _scikit_learn_trials(spaced)
        trials |= _fasttext_trials(spaced, Path(folder)) | _river_trials(spaced)
        best = best_of(rounds, {key: trial for key, (_, trial) in trials.items()})
    rates = {key: messages / best[key] for key, (messages, _) in trials.items()}
    rates[_ONE_THREAD, _THREADS] = rates[_OURS, _SCORE]
    for path in _LEARN, _SCORE, _THREADS, _ONE:
        rate = rates[_OURS, path]
        ratios = [
            _ratio(rate / rates[peer, path], target) if (peer, path) in rates else ""
            for peer, target in _TARGETS.items()
        ]
        yield [name, path, f"{rate:,.0f}", *ratios]


def _ratio(ratio: float, target: float | None) -> str:
    return f"**{ratio:.2f}x**" if target and ratio < target else f"{ratio:.2f}x"


def run(quick: bool) -> None:
    rounds = 1 if quick else 5
    print_table(
        "Speed of the library",
        f"Messages a second on one core unless stated, best of {rounds} interleaved rounds. Corpora are "
        "repeated until long enough to time, and learning starts from an empty model. The columns after "
        '"ours" divide our rate by theirs. Their headings give the target, and bold marks a miss.\n\n'
        "stream-nb and scikit-learn take `list[str]` in batches of 1,000. VW and fastText get words that "
        "are already lower-cased and split. VW reads a file natively and writes no predictions, and its "
        "start-up is not timed. Its parser has its own thread, so it is also shown on two cores. All peers "
        "but River use word pairs (`--ngram 2` for VW). Single-message calls cover the first "
        f"{_ONE_BY_ONE_MESSAGES:,} messages.",
        [
            "messages",
            "path",
            "ours",
            *(f"{peer} ({goal}x)" if goal else peer for peer, goal in _TARGETS.items()),
        ],
        (row for workload in workloads(quick) for row in _rows(workload, rounds)),
    )
