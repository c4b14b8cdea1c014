"""What `half_life` gains when a stream changes, and when the accuracy alarm notices."""

import logging
from collections.abc import Iterator
from dataclasses import replace

from benchmarks.corpora import Corpus, joined, load
from benchmarks.tables import print_table
from consumers.monitoring.counters import Counters
from consumers.monitoring.drift import AccuracyAlarm
from stream_nb import StreamNB

# In messages, which arrive a second apart.
_HALF_LIVES = (None, 5000, 2000, 500)
_START = 1.6e9


def _streams(quick: bool) -> Iterator[tuple[str, Corpus]]:
    def corpus(name: str) -> Corpus:
        return load(name).sized(600) if quick else load(name)

    yield "enron1, 2 and 3 in a row", joined([corpus(f"enron{number}") for number in (1, 2, 3)])
    for name in "enron1", "sms":
        steady, opposite = corpus(name), {"ham": "spam", "spam": "ham"}
        half = len(steady) // 2
        yield f"{name}, unchanged", steady
        flipped = steady.labels[:half] + [opposite[label] for label in steady.labels[half:]]
        yield f"{name}, labels flipped at {half:,}", replace(steady, labels=flipped)


def _follow(corpus: Corpus, half_life: int | None) -> tuple[int, list[int]]:
    """Predict each message and then learn it. Return the errors, and the messages that raised the alarm."""
    model, counters = StreamNB(half_life=half_life), Counters()
    alarm, errors, alarms = AccuracyAlarm(counters), 0, []
    for number, (text, label) in enumerate(zip(corpus.texts, corpus.labels, strict=True)):
        predicted, was_dropped = model.predict_one(text), counters.drift.dropped
        model.partial_fit([text], [label], timestamps=[_START + number])
        errors += predicted != label
        if half_life is None and predicted is not None:
            alarm.add(text, label, predicted)
            alarm.publish()
            if counters.drift.dropped and not was_dropped:
                alarms.append(number)
    return errors, alarms


def _rows(quick: bool) -> Iterator[list[str]]:
    for name, corpus in _streams(quick):
        errors, alarms = zip(*(_follow(corpus, half_life) for half_life in _HALF_LIVES), strict=True)
        yield [name, *(f"{n:,}" for n in (len(corpus), *errors)), "; ".join(map(str, alarms[0])) or "never"]


def run(quick: bool) -> None:
    logging.getLogger("consumers.monitoring.drift").setLevel(logging.ERROR)
    print_table(
        "Errors on streams that change",
        "Starting from an empty model, each message is predicted and then learned. No answer counts as an "
        "error. Half-lives are in messages. The last column is the message at which the accuracy alarm is "
        "raised, with no half-life.",
        ["stream", "messages", *(f"half-life {n:,}" if n else "none" for n in _HALF_LIVES), "alarm at"],
        _rows(quick),
    )
