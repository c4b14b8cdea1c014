"""The mistakes that gave the true class least probability, each explained by the model that made it."""

from bisect import insort
from typing import TYPE_CHECKING, NamedTuple

from stream_nb.display.excerpts import excerpt
from stream_nb.evaluation.trials import Outcome
from stream_nb.results import Explanation
from stream_nb.settings import Label

if TYPE_CHECKING:
    from stream_nb.model import StreamNB

_EXCERPT_CHARACTERS = 700


class Mistake(NamedTuple):
    place: str
    label: Label
    label_probability: float
    excerpt: str
    explanation: Explanation


def keep_if_worst(worst: list[Mistake], outcome: Outcome, model: StreamNB, top: int = 20) -> None:
    """Update `worst`. Call before the model learns any more, so that it explains the mistake it made."""
    if not outcome.wrong or outcome.status == "not_ready":
        return
    text, label, place, _ = outcome.example
    probability = outcome.probability(label)
    if len(worst) < top or probability < worst[-1].label_probability:
        shown = excerpt(text, model.settings, _EXCERPT_CHARACTERS)
        mistake = Mistake(place, label, probability, shown, model.explain(text))
        insort(worst, mistake, key=lambda kept: kept.label_probability)
        del worst[top:]
