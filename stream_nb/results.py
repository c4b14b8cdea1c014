"""What a model answers with."""

from typing import Literal

import msgspec

from stream_nb.settings import Label

Status = Literal["sure", "unsure", "not_ready"]


class Prediction(msgspec.Struct, gc=False):
    """One verdict. While `not_ready`, `label` and `probability` are None and `probabilities` is empty."""

    label: Label | None
    status: Status
    probability: float | None
    probabilities: dict[Label, float]


class Evidence(msgspec.Struct, frozen=True):
    """One token's share of a score. A positive weight speaks for the predicted label."""

    token: str
    weight: float


class Explanation(msgspec.Struct, frozen=True):
    """Why `label` beat the runner-up, `against`.

    `score` is the natural log of their odds, and equals `prior` + the weights of `tokens` + `rest`.
    `tokens` holds the strongest, strongest first; `rest` is the sum of the others.
    """

    label: Label
    against: Label
    probability: float
    score: float
    prior: float
    tokens: list[Evidence]
    rest: float
