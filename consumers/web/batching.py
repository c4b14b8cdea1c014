"""Score requests off the event loop. Those that arrive together share one call to the model."""

import asyncio
from collections.abc import Callable, Sequence

from consumers.events.decoding import InputEvent
from consumers.events.predictions import PredictionEvent


class RequestBatcher:
    def __init__(self, classify: Callable[[Sequence[InputEvent]], list[PredictionEvent]]) -> None:
        self._classify = classify
        self._waiting: list[tuple[InputEvent, asyncio.Future[PredictionEvent]]] = []
        self._draining: asyncio.Task[None] | None = None

    async def classify(self, event: InputEvent) -> PredictionEvent:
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
                predictions = await asyncio.to_thread(self._classify, [event for event, _ in waiting])
            except Exception as error:
                for _, answer in waiting:
                    if not answer.done():
                        answer.set_exception(error)
            else:
                for (_, answer), prediction in zip(waiting, predictions, strict=True):
                    if not answer.done():
                        answer.set_result(prediction)
