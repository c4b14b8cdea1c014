"""Append labels to the label topic or file, durably."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing

from starlette.exceptions import HTTPException

from consumers.settings import WorkerSettings
from consumers.transports.files.appending import is_pipe_or_device
from consumers.transports.interface import Outgoing, TransportError
from consumers.transports.kafka.cluster import Cluster
from consumers.transports.kafka.outbox import Outbox, size_of
from consumers.transports.selection import publish
from consumers.web.replies import unavailable


class LabelWriter:
    """Safe from any thread. On Kafka, one producer is opened for the first label and kept."""

    def __init__(self, settings: WorkerSettings) -> None:
        self._settings, name = settings, settings.labels
        # None where there is nothing durable to write to.
        self.name = name if name and (settings.bootstrap or not is_pipe_or_device(name)) else None
        self._lock, self._open = threading.Lock(), ExitStack()
        self._outbox: Outbox | None = None

    def require_name(self) -> str:
        if self.name is None:
            raise HTTPException(409, "this worker has no label topic or file to write to: give it --labels")
        return self.name

    def write(self, events: Sequence[Outgoing]) -> None:
        name = self.require_name()
        try:
            if not self._settings.bootstrap:
                _check_sizes(events, self._settings.max_line_bytes, "max_line_bytes")
                publish(self._settings, name, events)
                return
            with self._lock:
                outbox = self._outbox = self._outbox or self._connect(name)
                _check_sizes(events, outbox.limits[name], "the label topic's max.message.bytes")
                outbox.write({name: events})
        except TransportError as error:
            raise unavailable(f"the write was not confirmed: {error}") from None

    def _connect(self, name: str) -> Outbox:
        self._open.close()
        cluster = self._open.enter_context(closing(Cluster(self._settings)))
        cluster.require(name)
        return self._open.enter_context(closing(Outbox(cluster, self._settings, [name])))

    def close(self) -> None:
        with self._lock:
            self._open.close()


def _check_sizes(events: Sequence[Outgoing], limit: int, setting: str) -> None:
    for event in events:
        if (size := size_of(event)) > limit:
            raise HTTPException(
                413, f"a label and its message have {size} bytes, and {setting} allows {limit}"
            )
