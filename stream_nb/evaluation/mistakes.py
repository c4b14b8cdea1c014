"""The mistakes that gave the true class least probability, each explained by the model that made it."""

import re
from bisect import insort
from typing import TYPE_CHECKING, NamedTuple

from stream_nb.evaluation.trials import Outcome
from stream_nb.messages import written_out
from stream_nb.results import Explanation
from stream_nb.settings import Label

if TYPE_CHECKING:
    from stream_nb.model import StreamNB

_EXCERPT_CHARACTERS = 700
_MAIL_BYTES = 1 << 16
_TELLING_HEADERS = re.compile(r"^(?:from|subject):.*\n(?:[ \t].*\n)*", re.IGNORECASE | re.MULTILINE)


class Mistake(NamedTuple):
    place: str
    label: Label
    label_probability: float
    excerpt: str
    explanation: Explanation


def keep_if_worst(worst: list[Mistake], outcome: Outcome, model: "StreamNB", top: int = 20) -> None:
    """Update `worst`. Call before the model learns any more, so that it explains the mistake it made."""
    if not outcome.wrong or outcome.status == "not_ready":
        return
    text, label, place = outcome.example
    probability = outcome.probability(label)
    if len(worst) < top or probability < worst[-1].label_probability:
        mistake = Mistake(place, label, probability, _excerpt(written_out(text)), model.explain(text))
        insort(worst, mistake, key=lambda kept: kept.label_probability)
        del worst[top:]


def _excerpt(text: str | bytes) -> str:
    if isinstance(text, bytes):
        # A mail's routing headers alone would fill the excerpt.
        text = text[:_MAIL_BYTES].decode(errors="replace").replace("\r\n", "\n")
        head, _, body = text.partition("\n\n")
        if headers := _TELLING_HEADERS.findall(head + "\n"):
            text = "".join([*headers, "\n", body])
    return text if len(text) <= _EXCERPT_CHARACTERS else f"{text[:_EXCERPT_CHARACTERS]}…"
