"""Score requests off the event loop. Those that arrive together share one call to the model."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from consumers.events.decoding import InputEvent
from consumers.events.predictions import PredictionEvent, prediction_events
from consumers.review.queue import ReviewQueue
from consumers.web.metrics import Metrics
from consumers.web.replies import unavailable
from consumers.worker.worker import Worker

if TYPE_CHECKING:
    from stream_nb import StreamNB


def live_model(worker: Worker) -> "StreamNB":
    if (model := worker.model) is None:
        raise unavailable(waiting_for_model(worker))
    return model


def waiting_for_model(worker: Worker) -> str:
    return "catching up with the labels" if worker.settings.labels else "waiting for a snapshot"


class RequestScorer:
    def __init__(self, worker: Worker, review: ReviewQueue, metrics: Metrics) -> None:
        self._worker, self._review, self._metrics = worker, review, metrics
        self._waiting: list[tuple[InputEvent, asyncio.Future[PredictionEvent]]] = []
        self._draining: asyncio.Task[None] | None = None

    def score(self, events: Sequence[InputEvent]) -> list[PredictionEvent]:
        """Blocks while the model learns a batch, or compiles."""
        model = live_model(self._worker)
        if not events:
            return []
        verdicts = model.verdicts([event.text for event in events])
        fields = [event.fields for event in events] if self._worker.settings.carry else None
        predictions = prediction_events(verdicts, model.version, [event.id for event in events], None, fields)
        self._metrics.answered(Counter([(each.label, each.status) for each in predictions]))
        self._review.offer(events, None, verdicts)
        return predictions

    async def score_one(self, event: InputEvent) -> PredictionEvent:
        """Waits for no other request: a batch is whatever arrived while the last one was being scored."""
        answer: asyncio.Future[PredictionEvent] = asyncio.get_running_loop().create_future()
        self._waiting.append((event, answer))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return await answer

    async def _drain(self) -> None:
        while self._waiting:
            waiting, self._waiting = self._waiting, []
            try:
                predictions = await asyncio.to_thread(self.score, [event for event, _ in waiting])
            except Exception as error:
                for _, answer in waiting:
                    if not answer.done():
                        answer.set_exception(error)
            else:
                for (_, answer), prediction in zip(waiting, predictions, strict=True):
                    if not answer.done():
                        answer.set_result(prediction)
