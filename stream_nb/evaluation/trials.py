"""Ways to try a model on labelled messages. Each yields an outcome before the model can learn from it."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.results import Status
from stream_nb.settings import Label, Message

if TYPE_CHECKING:
    from stream_nb.model import StreamNB


class Example(NamedTuple):
    text: Message
    label: Label
    place: str = ""
    # For a model that ages. None is the time at which it is learned.
    timestamp: float | None = None


class Outcome(NamedTuple):
    """`guess` is the most probable class, whatever the status, and None before anything is learned."""

    example: Example
    guess: Label | None
    status: Status
    # The classes known so far. While there are fewer than two, their probabilities say nothing.
    labels: Sequence[Label]
    probabilities: NDArray[np.float64]
    # Whether a low enough threshold would have made it `sure`.
    eligible: bool = True

    @property
    def wrong(self) -> bool:
        return self.guess != self.example.label

    def probability(self, label: Label | None) -> float:
        return float(self.probabilities[self.labels.index(label)]) if label in self.labels else 0.0


def predict_only(model: StreamNB, examples: Sequence[Example]) -> Iterator[Outcome]:
    """Score one batch, leaving the model as it is."""
    verdicts = model.verdicts([example.text for example in examples])
    labels = verdicts.labels
    assert verdicts.eligible is not None
    columns = verdicts.best.tolist(), verdicts.sure.tolist(), verdicts.eligible.tolist()
    for example, best, sure, eligible, row in zip(examples, *columns, verdicts.probabilities, strict=True):
        status: Status = "not_ready" if not verdicts.ready else "sure" if sure else "unsure"
        yield Outcome(example, labels[best] if labels else None, status, labels, row, eligible)


def predict_then_learn(
    model: StreamNB, examples: Iterable[Example], *, delay: int = 0, mistakes_only_after: int | None = None
) -> Iterator[Outcome]:
    """Score each message, and learn its label once `delay` more messages have been scored.

    After the first `mistakes_only_after` messages, only those that the model got wrong are labelled.
    """
    waiting: deque[tuple[int, Example]] = deque()
    for number, example in enumerate(examples):
        (outcome,) = predict_only(model, [example])
        yield outcome
        if mistakes_only_after is None or number < mistakes_only_after or outcome.wrong:
            waiting.append((number + delay, example))
        if waiting and waiting[0][0] == number:
            _, due = waiting.popleft()
            model.partial_fit([due.text], [due.label], timestamps=[due.timestamp])
