"""Explain one message to a person."""

from typing import Annotated

import msgspec

from consumers.worker.errors import ConflictError
from stream_nb import StreamNB
from stream_nb.display.highlights import Passage, passages
from stream_nb.errors import InputError
from stream_nb.results import Explanation, Status
from stream_nb.settings import Message

_PASSAGES = "The message in order, cut at the deciding words. A positive weight speaks for label."


class ExplainedPrediction(Explanation, frozen=True, kw_only=True):
    """Why `label` beat the runner-up, `against`.

    `score` is the log of their odds: `prior` + the weights of `tokens` + `rest`. `rest` is the sum of the
    other tokens and of the `traits`: the message's length, and how much of it is new. `doubt` says why the
    message is `unsure` whatever its probability, and is otherwise null.
    """

    status: Status
    model: str
    passages: Annotated[list[Passage], msgspec.Meta(description=_PASSAGES)]


def explain(model: StreamNB, message: Message, top: int) -> ExplainedPrediction:
    try:
        explanation = model.explain(message, top)
    except InputError as error:
        raise ConflictError(str(error)) from None
    return ExplainedPrediction(
        **msgspec.structs.asdict(explanation),
        status=model.classify([message])[0].status,
        model=model.version,
        passages=passages(message, model.settings, explanation.tokens),
    )
