"""What a model answers with."""

from itertools import repeat
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_nb.settings import Label

Status = Literal["sure", "unsure", "not_ready"]

# With more than `MANY_CLASSES`, brief verdicts keep only this many probabilities for each message.
LIKELIEST = 10
MANY_CLASSES = 200


class Prediction(msgspec.Struct, gc=False):
    """One verdict. While `not_ready`, `label` and `probability` are None and `probabilities` is empty."""

    label: Label | None
    status: Status
    probability: float | None
    probabilities: dict[Label, float]


class Verdicts(msgspec.Struct, frozen=True):
    """A batch's predictions as arrays. While not `ready`, every message is `not_ready`."""

    ready: bool
    # Sorted. `best` indexes them, and without `likeliest` they name the columns of `probabilities`.
    labels: list[Label]
    probabilities: NDArray[np.float64]
    best: NDArray[np.intp]
    sure: NDArray[np.bool_]
    # Only if some classes are left out: for each of the `probabilities`, the index of its label, best first.
    likeliest: NDArray[np.intp] | None = None
    # Whether a low enough threshold would make the message `sure`. A model always fills this in.
    eligible: NDArray[np.bool_] | None = None

    def best_probabilities(self) -> NDArray[np.float64]:
        if self.likeliest is not None:
            return self.probabilities[:, 0]
        return self.probabilities[np.arange(len(self.best)), self.best]

    def predictions(self) -> list[Prediction]:
        if not self.ready:
            return [Prediction(None, "not_ready", None, {}) for _ in self.best]
        labels = self.labels
        names = (
            repeat(labels) if self.likeliest is None else np.array(labels, object)[self.likeliest].tolist()
        )
        by_label = map(dict, map(zip, names, self.probabilities.tolist(), strict=False))
        rows = zip(
            self.best.tolist(), self.sure.tolist(), self.best_probabilities().tolist(), by_label, strict=True
        )
        return [
            Prediction(labels[best], "sure" if sure else "unsure", probability, probabilities)
            for best, sure, probability, probabilities in rows
        ]


class Usage(msgspec.Struct, frozen=True):
    """How much a model holds. `memory` is in bytes, and is what `max_memory` limits."""

    tokens: int
    evicted_tokens: int
    ledger_messages: int
    memory: int
    table_memory: int


class Evidence(msgspec.Struct, frozen=True):
    """One token's share of a score. A positive weight speaks for the predicted label."""

    token: str
    weight: float


class Explanation(msgspec.Struct, frozen=True):
    """Why `label` beat the runner-up, `against`.

    `score` is the natural log of their odds, and equals `prior` + the weights of `tokens` + `rest`.
    `tokens` holds the strongest, strongest first; `rest` is the sum of the others and of the `traits`, which
    are what the message as a whole says: its length, and how much of it is new. `doubt` says why the message
    is `unsure` at any threshold, if it is.
    """

    label: Label
    against: Label
    probability: float
    score: float
    prior: float
    tokens: list[Evidence]
    rest: float
    traits: list[Evidence] = []
    doubt: str | None = None


class TokenCounts(NamedTuple):
    """Row `i` of `counts`, a scipy sparse array, is the token with the hash `keys[i]`. Keys are sorted.

    `names[i]` is its text, or None if it is rare. Columns follow `labels`, which are the model's `classes_`.
    Under the default scoring a message of n tokens adds 1 / sqrt(n) to each; otherwise 1 an occurrence.
    """

    keys: NDArray[np.int64]
    names: list[str | None]
    labels: list[Label]
    counts: Any
