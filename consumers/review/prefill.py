"""Fill the review queue from input that is waiting for a model, so that there is something to label."""

import logging
import threading
import time
from typing import TYPE_CHECKING

from consumers.events.decoding import InputDecoder
from consumers.review.queue import MAX_MESSAGES, ReviewQueue
from consumers.settings import WorkerSettings
from consumers.transports.interface import InputSampler, TransportError
from consumers.transports.selection import input_sampler

if TYPE_CHECKING:
    from stream_nb import StreamNB

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 2
_SAMPLE_RECORDS = 500


class Prefill:
    """Commits nothing: every message that it reads is still scored once the model is ready."""

    def __init__(self, settings: WorkerSettings, queue: ReviewQueue) -> None:
        self._settings, self._queue, self._sampler = settings, queue, input_sampler(settings)
        self._lock = threading.Lock()
        self._due = 0.0

    def top_up(self, model: StreamNB) -> None:
        """Sample the input if the model is not ready and the queue is nearly empty. Blocks."""
        if self._sampler is None or not model.missing():
            return
        with self._lock:
            if len(self._queue) < MAX_MESSAGES // 10 and time.monotonic() >= self._due:
                try:
                    self._sample(self._sampler, model)
                except TransportError as error:
                    log.warning("the review queue was not filled: %s", error)
                self._due = time.monotonic() + _PAUSE_SECONDS

    def _sample(self, sampler: InputSampler, model: StreamNB) -> None:
        decoder = InputDecoder(self._settings)
        for batch in sampler.sample(_SAMPLE_RECORDS):
            events, records, _ = decoder.decode(batch)
            if events:
                verdicts = model.verdicts([event.text for event in events], brief=True)
                self._queue.offer(events, records, verdicts)
