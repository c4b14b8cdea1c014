"""One connection's view of the cluster: its topics, and whether it answers."""

import logging
import re
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from importlib.util import find_spec
from typing import cast

from consumers.settings import WorkerSettings
from consumers.transports.interface import Record, TransportError, TransportUnavailableError, size_of
from consumers.transports.kafka.client import Client, Interrupted, Partition, Topic
from consumers.transports.kafka.options import POLL_BYTES, Options
from stream_nb.errors import SettingsError

log = logging.getLogger(__name__)

# How often a running worker looks for new partitions, recreated topics and its lag.
REFRESH_SECONDS = 1.0
_RETRY_SECONDS = 0.1
# A fresh cluster makes its internal topics on first use, and a new topic needs leaders.
_SETTLING_SECONDS = 30
_WARNING_SECONDS = 30
_TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")


class Cluster:
    """Connects at once, or raises `TransportError` after `connect_seconds`."""

    def __init__(self, settings: WorkerSettings) -> None:
        self.options = Options(settings)
        self.client = _load_client(settings)
        self._warned_at: float | None = None
        try:
            self.admin = self.client.Admin(self.options)
        except Interrupted as error:
            raise TransportUnavailableError(
                f"cannot connect to Kafka at {self.options.bootstrap} ({error}): check --bootstrap, that the "
                "broker runs, and the security settings"
            ) from None

    def close(self) -> None:
        self.admin.close()

    def retry[T](self, action: Callable[[], T], doing: str, seconds: float = _SETTLING_SECONDS) -> T:
        """Repeat `action` while it is interrupted, for up to `seconds`. Errors say "cannot `doing`"."""
        deadline = time.monotonic() + seconds
        while True:
            try:
                return action()
            except Interrupted as error:
                if time.monotonic() > deadline:
                    raise TransportUnavailableError(f"cannot {doing}: {error}") from None
            except TransportError as error:
                raise TransportError(f"cannot {doing}: {error}") from None
            time.sleep(_RETRY_SECONDS)

    def find(self, name: str) -> Topic | None:
        if not _TOPIC_NAME.fullmatch(name):
            raise TransportError(
                f"{name!r} cannot be a topic's name: with --bootstrap, every name is a topic"
            )
        return self.retry(lambda: self.admin.describe(name), f"look up the topic {name!r}")

    def require(self, name: str) -> Topic:
        """The topic `name`, which must exist and be readable."""
        if (topic := self.find(name)) is None:
            raise TransportError(
                f"there is no topic {name!r} at {self.options.bootstrap}: check the name, or create it"
            )
        check_allowed(name, topic, "READ")
        return topic

    def configuration(self, name: str) -> dict[str, str]:
        """The topic's settings. Empty if we may not see them."""
        return self.retry(lambda: self.admin.configuration(name), f"read the settings of {name!r}")

    def provide(self, name: str) -> None:
        """Make sure that the topic `name` exists and can be written."""

        def created() -> Topic:
            self.admin.create(name)
            topic = self.current(name)
            self.admin.offsets(partitions_of({name: topic}), end=True)
            return topic

        if (topic := self.find(name)) is None:
            topic = self.retry(created, f"create the missing topic {name!r}")
            log.info("Created the topic %s", name)
        check_allowed(name, topic, "WRITE")

    def current(self, name: str) -> Topic:
        """The topic as it is now. A broker that has just started may not know it yet."""
        if (topic := self.admin.describe(name)) is None:
            raise Interrupted(f"there is no topic {name!r}")
        return topic

    def spans(self, partitions: Sequence[Partition]) -> dict[Partition, range]:
        """The offsets that each partition holds now, up to its first open transaction."""
        starts, ends = self.admin.offsets(partitions, end=False), self.admin.offsets(partitions, end=True)
        return {partition: range(starts[partition], ends[partition]) for partition in partitions}

    def sample(self, partition: Partition, span: range) -> list[Record]:
        """At least the records in `span`, or the first `POLL_BYTES` of them."""
        records, size = [], 0
        with closing(self.read(partition, span)) as reading:
            for record in reading:
                records.append(record)
                if (size := size + size_of(record)) >= POLL_BYTES:
                    break
        return records

    def read(self, partition: Partition, span: range) -> Generator[Record]:
        """Yield at least the records in `span`, read outside any group."""
        deadline = time.monotonic() + _SETTLING_SECONDS
        with closing(self.client.Reader(self.options)) as reader:
            reader.place({partition: span.start})
            while reader.positions().get(partition, span.start) < span.stop:
                if time.monotonic() > deadline:
                    raise Interrupted(f"the broker sent no records of the topic {partition[0]!r}")
                yield from reader.poll(len(span), _RETRY_SECONDS)

    def back_off(self, error: Interrupted) -> None:
        """Pause before a retry, and log the cause at most every 30 seconds."""
        now = time.monotonic()
        if self._warned_at is None or now - self._warned_at > _WARNING_SECONDS:
            log.warning("Waiting for Kafka at %s: %s", self.options.bootstrap, error)
            self._warned_at = now
        time.sleep(_RETRY_SECONDS)


def _load_client(settings: WorkerSettings) -> Client:
    installed = find_spec("confluent_kafka") is not None
    if settings.client == "confluent-kafka" and not installed:
        raise SettingsError("the client confluent-kafka is not installed: pip install 'stream-nb[fast]'")
    if installed and settings.client != "kafka-python":
        from consumers.transports.kafka import with_confluent

        return cast(Client, with_confluent)
    from consumers.transports.kafka import with_kafka_python

    return cast(Client, with_kafka_python)


def check_allowed(name: str, topic: Topic, operation: str) -> None:
    if topic.allowed is not None and operation not in topic.allowed:
        raise TransportError(
            f"this Kafka user may not {operation.lower()} the topic {name!r}: grant it {operation}"
        )


def partitions_of(topics: Mapping[str, Topic]) -> list[Partition]:
    return [(name, number) for name, topic in topics.items() for number in range(topic.partitions)]


def is_compacted(configuration: Mapping[str, str]) -> bool:
    return "compact" in configuration.get("cleanup.policy", "")
