"""The topics that a worker writes, and what each of them demands of a record."""

from collections.abc import Iterable, Sequence

import msgspec

from consumers.settings import WorkerSettings
from consumers.transports.interface import Destination, Outgoing, TransportError
from consumers.transports.kafka.client import ByTopic, Writer
from consumers.transports.kafka.cluster import Cluster, is_compacted
from consumers.transports.kafka.options import REQUEST_BYTES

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
        self.destinations = {name: self._provide(name) for name in names}

    def _provide(self, name: str) -> Destination:
        cluster = self._cluster
        cluster.provide(name)
        found = cluster.configuration(name)
        limit = int(found.get("max.message.bytes", _DEFAULT_LIMIT))
        if limit <= _DEFAULT_LIMIT:
            limit = min(limit, REQUEST_BYTES)
        return Destination(min(limit, cluster.options.record_bytes) - _FRAMING_BYTES, is_compacted(found))

    def new_writer(self, *, transactional: bool) -> Writer:
        batch_bytes = min(_BATCH_BYTES, *(each.size for each in self.destinations.values()))
        return self._cluster.client.Writer(self._cluster.options, batch_bytes, transactional=transactional)

    def by_topic(self, predictions: Sequence[Outgoing], dead_letters: Sequence[Outgoing]) -> ByTopic:
        """Sort answers by topic, and cut dead letters to size. The predictions already fit."""
        outgoing: dict[str, list[Outgoing]] = {name: [] for name in self.destinations}
        output, limit = self._output, self.destinations[self._dead_letters].size
        for prediction in predictions:
            outgoing[prediction.destination or output].append(prediction)
        outgoing[self._dead_letters] = [_cut(letter, limit) for letter in dead_letters]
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


def _cut(letter: Outgoing, limit: int) -> Outgoing:
    """Halve the letter's largest part until it fits. Its `source` still leads to the whole record."""
    if letter.size <= limit:
        return letter
    key = letter.key if len(letter.key or b"") < limit // 4 else None
    headers = letter.headers if Outgoing(b"", headers=letter.headers).size < limit // 4 else None
    parts = msgspec.json.decode(letter.value) | {"truncated": True}
    while (letter := Outgoing(msgspec.json.encode(parts), key, headers=headers)).size > limit:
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
