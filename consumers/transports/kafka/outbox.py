"""The topics that a worker writes, and how large a record each of them takes."""

import logging
from collections.abc import Iterable, Sequence

import msgspec

from consumers.settings import WorkerSettings
from consumers.transports.interface import Outgoing, TransportError
from consumers.transports.kafka.client import ByTopic, Writer
from consumers.transports.kafka.cluster import Cluster
from consumers.transports.kafka.options import REQUEST_BYTES

log = logging.getLogger(__name__)

# Kafka's default, assumed where we may not read a topic's settings.
_DEFAULT_LIMIT = 1_048_588
# A topic's limit also covers the headers of the record and of its batch.
_FRAMING_BYTES = 128
_BATCH_BYTES = 512 << 10


class Outbox:
    """Creates those of the topics `names` that are missing."""

    def __init__(self, cluster: Cluster, settings: WorkerSettings, names: Iterable[str]) -> None:
        self._cluster = cluster
        self._output, self._dead_letters = settings.output or "", settings.dead_letter_name
        self._plain: Writer | None = None
        self.limits = {name: self._provide(name) for name in names}

    def _provide(self, name: str) -> int:
        cluster = self._cluster
        cluster.provide(name)
        found = cluster.retry(lambda: cluster.admin.configuration(name), f"read the settings of {name!r}")
        limit = int(found.get("max.message.bytes", _DEFAULT_LIMIT))
        if limit <= _DEFAULT_LIMIT:
            limit = min(limit, REQUEST_BYTES)
        return min(limit, cluster.options.record_bytes) - _FRAMING_BYTES

    def new_writer(self, *, transactional: bool) -> Writer:
        batch_bytes = min(_BATCH_BYTES, *self.limits.values())
        return self._cluster.client.Writer(self._cluster.options, batch_bytes, transactional=transactional)

    def by_topic(self, predictions: Sequence[Outgoing], dead_letters: Sequence[Outgoing]) -> ByTopic:
        """Sort answers by topic. A prediction too large for its topic becomes a dead letter."""
        outgoing: dict[str, list[Outgoing]] = {name: [] for name in self.limits}
        dead, limits, output = list(dead_letters), self.limits, self._output
        for prediction in predictions:
            name = prediction.destination or output
            # `prediction.size`, without the cost of a call for every prediction.
            size = (
                prediction.size if prediction.headers else len(prediction.value) + len(prediction.key or b"")
            )
            if size <= limits[name]:
                outgoing[name].append(prediction)
            else:
                dead.append(_dead_letter_for(prediction, name))
        outgoing[self._dead_letters] = [_cut(letter, limits[self._dead_letters]) for letter in dead]
        return {name: batch for name, batch in outgoing.items() if batch}

    def write(self, outgoing: ByTopic) -> None:
        """Write outside any transaction, and block until it is durable."""
        self._plain = self._plain or self.new_writer(transactional=False)
        try:
            self._plain.write(outgoing)
        except TransportError:
            self.close()
            raise

    def close(self) -> None:
        if self._plain:
            self._plain.close()
        self._plain = None


def _dead_letter_for(prediction: Outgoing, name: str) -> Outgoing:
    source = msgspec.json.decode(prediction.value).get("source")
    reason = f"its prediction of {prediction.size} bytes is too large for the topic {name!r}"
    log.warning("The record at %s goes to dead letters: %s", source, reason)
    letter = {"stream": "input", "source": source, "cause": "too_large", "reason": reason}
    return Outgoing(msgspec.json.encode(letter), prediction.key, headers=prediction.headers)


def _cut(letter: Outgoing, limit: int) -> Outgoing:
    """Halve the letter's largest part until it fits. Its `source` still leads to the whole record."""
    if letter.size <= limit:
        return letter
    key = letter.key if len(letter.key or b"") < limit // 4 else None
    parts = msgspec.json.decode(letter.value) | {"truncated": True}
    while (letter := Outgoing(msgspec.json.encode(parts), key)).size > limit:
        sizes = {
            name: len(msgspec.json.encode(part))
            for name, part in parts.items()
            if name not in ("source", "truncated")
        }
        if not sizes:
            raise TransportError("the dead-letter topic takes no record at all: raise its max.message.bytes")
        largest = max(sizes, key=sizes.__getitem__)
        if isinstance(part := parts.pop(largest), str) and len(part) > 8:
            # A multiple of four, so that base64 still decodes.
            parts[largest] = part[: len(part) // 8 * 4]
    return letter
