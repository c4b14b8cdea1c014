"""The review queue as the dashboard uses it: show, label, skip and undo."""

import msgspec
from starlette.exceptions import HTTPException

from consumers.adaptive_cache import AdaptiveCache
from consumers.events.decoding import LabelEvent
from consumers.review.queue import Candidate, ReviewQueue
from consumers.web.bodies import Body
from consumers.web.labelling import Labeller, LabelRequest, Written, label_event, read_request
from consumers.web.peeking import Peeker
from consumers.web.scoring import live_model
from consumers.worker.worker import Worker
from stream_nb.display.excerpts import excerpt

_RESCORE_SECONDS = 2


class Reviewer:
    """Its methods block, and raise `HTTPException`."""

    def __init__(self, worker: Worker, queue: ReviewQueue, labeller: Labeller) -> None:
        self._worker, self._queue, self._labeller = worker, queue, labeller
        self._peeker = Peeker(worker.settings, queue)
        self._rescore_rarely = AdaptiveCache(self._rescore, None, _RESCORE_SECONDS).get
        self._answered = False

    def _rescore(self) -> None:
        self._queue.rescore(live_model(self._worker))

    def first(self, count: int) -> dict[str, object]:
        model = live_model(self._worker)
        self._peeker.top_up(model)
        # Someone who is labelling gets a fresh order each time. A page left open does not.
        answered, self._answered = self._answered, False
        (self._rescore if answered else self._rescore_rarely)()
        chosen = self._queue.first(count)
        self._queue.pin([candidate for candidate, _ in chosen])
        predictions = model.classify([candidate.event.text for candidate, _ in chosen])
        messages = [
            {
                "key": candidate.key,
                "id": candidate.event.id,
                "source": candidate.source,
                "excerpt": excerpt(candidate.event.text, model.settings, characters=1500),
                "random": at_random,
                "label": prediction.label,
                "status": prediction.status,
                "probability": prediction.probability,
            }
            for (candidate, at_random), prediction in zip(chosen, predictions, strict=True)
        ]
        return {"waiting": len(self._queue), "messages": messages}

    def answer(self, key: str, body: Body) -> Written:
        """Write a label, or undo it, which puts the message back. With neither, skip the message."""
        request = read_request(body.data)
        if (candidate := self._queue.find(key)) is None:
            raise HTTPException(404, "that message has left the review queue")
        written = Written(candidate.event.id, None)
        if request.retract:
            written = self._undo(candidate)
            self._queue.put_back(candidate)
        else:
            if request.label is not None:
                written = self._label(candidate, request)
            self._queue.answer(candidate)
        self._answered = True
        return written

    def _label(self, candidate: Candidate, request: LabelRequest) -> Written:
        event = _event(candidate, request)
        # Looked up only once: after an undo, the model may hold the undone label for a moment longer.
        if candidate.undo is None:
            earlier = live_model(self._worker).label_of(event.text, str(event.id))
            candidate.undo = _event(candidate, LabelRequest(earlier, retract=earlier is None or None))
        return self._labeller.write([event], [""])[0]

    def _undo(self, candidate: Candidate) -> Written:
        if candidate.undo is None:
            raise HTTPException(409, "that message has had no label from the review queue to undo")
        return self._labeller.write([candidate.undo], [""])[0]


def _event(candidate: Candidate, request: LabelRequest) -> LabelEvent:
    """The same id each time, so that each event replaces the last."""
    request = msgspec.structs.replace(request, id=None)
    return label_event(request, candidate.event, candidate.source or candidate.key)
