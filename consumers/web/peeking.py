"""Read Kafka input that is waiting for a model, outside the group, so that there is something to label."""

import logging
import threading
import time
from contextlib import closing
from typing import TYPE_CHECKING

from consumers.events.decoding import InputDecoder
from consumers.review.queue import MAX_MESSAGES, ReviewQueue
from consumers.settings import WorkerSettings
from consumers.transports.interface import TransportError
from consumers.transports.kafka.cluster import Cluster, partitions_of

if TYPE_CHECKING:
    from stream_nb import StreamNB

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 2
_AT_ONCE = 500


class Peeker:
    """Commits nothing: every message that it reads is still scored once the model is ready."""

    def __init__(self, settings: WorkerSettings, review: ReviewQueue) -> None:
        self._settings, self._review = settings, review
        self._lock = threading.Lock()
        self._read_to: dict[tuple[str, int], int] = {}
        self._due = 0.0

    def top_up(self, model: "StreamNB") -> None:
        settings = self._settings
        if not (settings.bootstrap and settings.inputs and model.missing()):
            return
        with self._lock:
            if len(self._review) < MAX_MESSAGES // 10 and time.monotonic() >= self._due:
                try:
                    self._read(model)
                except TransportError as error:
                    log.warning("the review queue was not filled: %s", error)
                self._due = time.monotonic() + _PAUSE_SECONDS

    def _read(self, model: "StreamNB") -> None:
        decoder = InputDecoder(self._settings)
        with closing(Cluster(self._settings)) as cluster:
            spans = cluster.spans(
                partitions_of({name: cluster.require(name) for name in self._settings.inputs})
            )
            unread = {
                partition: range(max(span.start, self._read_to.get(partition, 0)), span.stop)
                for partition, span in spans.items()
            }
            # Each partition costs a connection, so the fullest few stand for all.
            fullest = sorted(filter(unread.get, unread), key=lambda each: -len(unread[each]))[:4]
            for partition in fullest:
                span = unread[partition][-(_AT_ONCE // len(fullest)) :]
                events, records, _ = decoder.decode(cluster.sample(partition, span))
                if events:
                    self._review.offer(events, records, model.verdicts([event.text for event in events]))
                self._read_to[partition] = span.stop
