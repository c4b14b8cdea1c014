"""Append submitted labels to the label topic."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing

from consumers.settings import WorkerSettings
from consumers.transports.interface import Outgoing, SizeLimit
from consumers.transports.kafka.cluster import Cluster
from consumers.transports.kafka.outbox import Outbox


class KafkaLabelWriter:
    """A `LabelWriter`. It has a connection of its own, because the loop's belongs to the loop's thread."""

    def __init__(self, settings: WorkerSettings, topic: str) -> None:
        self._settings, self._topic = settings, topic
        self._lock, self._connection = threading.Lock(), ExitStack()
        self._outbox: Outbox | None = None

    def size_limit(self) -> SizeLimit:
        with self._lock:
            return SizeLimit(
                self._connected().destinations[self._topic].size, "the label topic's max.message.bytes"
            )

    def write(self, events: Sequence[Outgoing]) -> None:
        with self._lock:
            self._connected().write({self._topic: events})

    def close(self) -> None:
        with self._lock:
            self._outbox = None
            self._connection.close()

    def _connected(self) -> Outbox:
        if self._outbox is None:
            with ExitStack() as stack:
                cluster = stack.enter_context(closing(Cluster(self._settings)))
                cluster.require(self._topic)
                self._outbox = stack.enter_context(closing(Outbox(cluster, self._settings, [self._topic])))
                self._connection = stack.pop_all()
        return self._outbox
