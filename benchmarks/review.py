"""How many labels the review queue needs to match a model that was given every label."""

from collections.abc import Iterator
from statistics import mean, median

import numpy as np

from benchmarks import ours
from benchmarks.corpora import Corpus, load
from benchmarks.tables import print_table
from consumers.events.decoding import InputEvent
from consumers.review.queue import ReviewQueue
from stream_nb.model import StreamNB

_HELD_OUT = 0.3
# A person labels one message for every so many that arrive, until the stream ends.
_ARRIVALS = 10
_CHECK_EVERY = 10
_TARGET = 0.1


def _errors(model: StreamNB, test: Corpus) -> int:
    return int((model.predict(test.texts) != np.array(test.labels)).sum())


def _reviewed(stream: Corpus, seed: int) -> Iterator[StreamNB]:
    """Yield the model after each label. It starts empty, and is taught only through the queue."""
    model, queue = StreamNB(kind=stream.kind), ReviewQueue(seed)
    events = [InputEvent(text, number) for number, text in enumerate(stream.strings())]
    for start in range(0, _ARRIVALS * len(events), _ARRIVALS):
        if arrived := events[start : start + _ARRIVALS]:
            queue.offer(arrived, None, model.verdicts([event.text for event in arrived]))
        queue.rescore(model)
        if not (chosen := queue.first(1)):
            return
        candidate = chosen[0][0]
        queue.answer(candidate)
        model.learn_one(candidate.event.text, stream.labels[int(str(candidate.event.id))])
        yield model


def _trial(corpus: Corpus, seed: int) -> tuple[float, float, float, float]:
    """Return the share of labels needed, and the error rates: with all, a reviewed tenth, a random tenth."""
    # A copy of a message in the stream would flatter whoever labels everything.
    distinct = list({text: number for number, text in enumerate(corpus.texts)}.values())
    order, cut = np.random.default_rng(seed).permutation(distinct).tolist(), int(_HELD_OUT * len(distinct))
    test, stream = corpus.pick(order[:cut]), corpus.pick(order[cut:])
    tenth = int(_TARGET * len(stream))
    with_all = _errors(ours.learn([stream]), test)
    at_random = _errors(ours.learn([stream.sized(tenth)]), test)
    needed, reviewed = None, len(test)
    for count, model in enumerate(_reviewed(stream, seed), 1):
        if count == tenth:
            reviewed = _errors(model, test)
        if needed is None and count % _CHECK_EVERY == 0 and _errors(model, test) <= with_all:
            needed = count
        if needed and count >= tenth:
            break
    # If the queue runs dry first, it has saved nothing.
    share = (needed or len(stream)) / len(stream)
    return share, with_all / len(test), reviewed / len(test), at_random / len(test)


def _rows(seeds: int, messages: int | None) -> Iterator[list[str]]:
    for name in "sms", "enron1", "enron2", "enron3":
        corpus = load(name).sized(messages or len(load(name)))
        shares, *errors = zip(*(_trial(corpus, seed) for seed in range(seeds)), strict=True)
        yield [
            name,
            f"{median(shares):.1%} ({min(shares):.1%} to {max(shares):.1%})",
            "met" if median(shares) <= _TARGET else "**missed**",
            *(f"{mean(rates):.2%}" for rates in errors),
        ]


def run(quick: bool) -> None:
    seeds, messages = (1, 500) if quick else (5, None)
    print_table(
        "Labelling through the review queue",
        f"Messages are deduplicated and shuffled, and {_HELD_OUT:.0%} are held out for testing. After every "
        f'{_ARRIVALS} arrivals, the first message in the queue is labelled. "Labels needed" is the share '
        "that must be labelled to match the test errors of a fully labelled model: the median and range of "
        f"{seeds} shuffles. Error rates are means.",
        ["corpus", "labels needed", "a tenth", "errors: every label", "a tenth, reviewed", "a random tenth"],
        _rows(seeds, messages),
    )
