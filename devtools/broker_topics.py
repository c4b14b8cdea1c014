"""Set up and read back a test broker's topics through confluent-kafka, without any of the product's code."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from confluent_kafka import Consumer, IsolationLevel, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, OffsetSpec

PATIENCE = 120
# A commit returns a moment before readers can see it. A transaction that is open for longer was left open.
_COMMIT_SECONDS = 2


def wait_until(condition: Callable[[], Any], what: str, seconds: float = PATIENCE) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.02)


class Topics:
    def __init__(self, address: str) -> None:
        self.address = address
        self.config = {"bootstrap.servers": address, "log_level": 0, "reconnect.backoff.max.ms": 200}
        self.admin = AdminClient(self.config)

    def partitions(self) -> dict[str, int]:
        found = self.admin.list_topics(timeout=PATIENCE).topics
        return {name: len(topic.partitions) for name, topic in found.items()}

    def create(self, name: str, partitions: int = 1, config: dict[str, str] | None = None) -> None:
        self.admin.create_topics([NewTopic(name, partitions, config=config or {})])[name].result()
        wait_until(lambda: self.partitions().get(name) == partitions, f"the topic {name}")

    def grow(self, name: str, partitions: int) -> None:
        self.admin.create_partitions([NewPartitions(name, partitions)])[name].result()
        wait_until(lambda: self.partitions()[name] == partitions, f"the new partitions of {name}")

    def delete(self, name: str) -> None:
        self.admin.delete_topics([name])[name].result()
        wait_until(lambda: name not in self.partitions(), f"the deletion of {name}")

    def expire(self, name: str, before: int) -> None:
        """Drop the first partition's oldest records, as retention does."""
        [answer] = self.admin.delete_records([TopicPartition(name, 0, before)]).values()
        answer.result()

    def producer(self, **config: Any) -> Producer:
        dotted = {name.replace("_", "."): value for name, value in config.items()}
        return Producer(self.config | {"enable.idempotence": True, "retry.backoff.ms": 10} | dotted)

    def write(
        self, name: str, values: Iterable[bytes | None], spread: range = range(1), **config: Any
    ) -> None:
        """Deal `values` out to the partitions in `spread`."""
        producer = self.producer(**config)
        for number, value in enumerate(values):
            producer.produce(name, value, partition=spread[number % len(spread)])
            if number % 50_000 == 49_999:
                producer.flush(PATIENCE)
        if producer.flush(PATIENCE):
            raise TimeoutError(f"could not write to {name}")

    def read(self, name: str, isolation: str = "read_committed") -> Iterator[Any]:
        """Every message up to the topic's end, or to its first open transaction."""
        unread = set(range(self.partitions()[name]))
        visible_by = time.monotonic() + _COMMIT_SECONDS
        wait_until(lambda: not self._in_transaction(name, unread) or time.monotonic() > visible_by, name)
        config = {"group.id": "reading-back", "enable.partition.eof": True, "enable.auto.commit": False}
        waits = {"fetch.wait.max.ms": 10, "fetch.queue.backoff.ms": 10}
        consumer = Consumer(self.config | config | waits | {"isolation.level": isolation})
        # A consumer that is given partitions before it knows their leader rests for half a second.
        consumer.list_topics(name, PATIENCE)
        consumer.assign([TopicPartition(name, partition, -2) for partition in unread])
        deadline = time.monotonic() + 5 * PATIENCE
        try:
            while unread:
                if time.monotonic() > deadline:
                    raise TimeoutError(f"could not read {name} to its end")
                for message in consumer.consume(10_000, 0.02):
                    if message.error() is None:
                        yield message
                    elif message.error().code() == KafkaError._PARTITION_EOF:
                        unread.discard(message.partition())
                    else:
                        raise KafkaException(message.error())
        finally:
            consumer.close()

    def _in_transaction(self, name: str, partitions: set[int]) -> bool:
        def ends(level: IsolationLevel) -> list[int]:
            wanted = {TopicPartition(name, partition): OffsetSpec.latest() for partition in partitions}
            asked = self.admin.list_offsets(wanted, isolation_level=level, request_timeout=PATIENCE)
            return [answer.result().offset for answer in asked.values()]

        return ends(IsolationLevel.READ_UNCOMMITTED) != ends(IsolationLevel.READ_COMMITTED)

    def values(self, name: str) -> list[bytes]:
        return [message.value() for message in self.read(name)]

    def awaited(self, name: str, count: int) -> list[bytes]:
        """The values, once there are `count` or more: a commit returns before readers can see it."""
        wait_until(lambda: len(self.values(name)) >= count, f"{count} records in {name}")
        return self.values(name)
