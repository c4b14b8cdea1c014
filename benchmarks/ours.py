"""stream-nb as the benchmarks call it: through the public interface, with default settings."""

from collections.abc import Iterable, Sequence

from benchmarks.corpora import Corpus, is_positive
from stream_nb.evaluation import Outcome
from stream_nb.model import StreamNB


def learn(batches: Sequence[Corpus], model: StreamNB | None = None) -> StreamNB:
    model = StreamNB(kind=batches[0].kind) if model is None else model
    for batch in batches:
        model.partial_fit(batch.texts, batch.labels)
    # Work that the model puts off until it is next asked is part of learning.
    model.predict_proba(batches[0].texts[:1])
    return model


def score(batches: Sequence[Corpus], model: StreamNB) -> None:
    for batch in batches:
        model.predict_proba(batch.texts)


def positive_probabilities(outcomes: Iterable[Outcome]) -> list[float]:
    """On a stream of two classes. With no answer yet, probabilities are even."""
    return [
        0.5 if len(outcome.labels) < 2 else outcome.probability(next(filter(is_positive, outcome.labels)))
        for outcome in outcomes
    ]
