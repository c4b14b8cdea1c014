"""`client.Reader` on kafka-python."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from kafka import KafkaConsumer, errors
from kafka.consumer.subscription_state import ConsumerRebalanceListener
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.structs import TopicPartition

from consumers.transports.interface import Record, TopicSource
from consumers.transports.kafka.client import Assignment, Partition
from consumers.transports.kafka.options import Options
from consumers.transports.kafka.with_kafka_python.fetching import adapt
from consumers.transports.kafka.with_kafka_python.library import build, named, translated
from stream_nb.state import Position


class Reader(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, options: Options, subscribe: Sequence[str] = ()) -> None:
        self.assignment: Assignment | None = None
        self._options, self._in_group = options, bool(subscribe)
        self._joining: Any = None
        # A leader that returns under its old name is not told that it leads, so would never notice new
        # partitions. Joining a second time tells it, and costs the other members nothing.
        self._join_again = options.worker is not None
        config = options.reading | (options.membership if subscribe else {})
        tuning = {"fetch_max_wait_ms": 100, "metadata_max_age_ms": 5000, "metrics_enabled": False}
        fixed = {"auto_offset_reset": "none", "partition_assignment_strategy": [RoundRobinPartitionAssignor]}
        self._consumer = build(KafkaConsumer, options, {**config, **tuning, **fixed})
        adapt(self._consumer)
        if subscribe:
            self._consumer.subscribe(list(subscribe), listener=self)

    def on_partitions_assigned(self, assigned: set[Partition]) -> None:
        self.assignment = Assignment(sorted(assigned), self._consumer.group_metadata())

    def on_partitions_revoked(self, _: set[Partition]) -> None:
        self.assignment = None

    def place(self, offsets: Mapping[Partition, int]) -> None:
        if not self._in_group:
            self._consumer.assign(named(list(offsets)))
        for partition, offset in offsets.items():
            self._consumer.seek(TopicPartition(*partition), offset)

    def poll(self, limit: int, timeout: float) -> list[Record]:
        batches = {}
        # A partition that has just been assigned has no offset until it is placed.
        with translated(self._options), suppress(errors.NoOffsetForPartitionError):
            if self._in_group and self._is_joining(timeout):
                return []
            batches = self._consumer.poll(timeout * 1000, limit)
        return [
            Record(value, TopicSource(topic, partition, offset), key, headers, time if time >= 0 else None)
            for batch in batches.values()
            for topic, partition, _, offset, time, _, key, value, headers, _, _, _, _ in batch
        ]

    def _is_joining(self, timeout: float) -> bool:
        """Join on the library's own thread: `poll` throws away a join that ends between two calls."""
        group, network = self._consumer._coordinator, self._consumer._manager
        if self._joining is None:
            # A member whose name was taken only stops its heartbeat. Joining raises the error.
            if group.stable() and group._heartbeat_enabled and not group.need_rejoin():
                if not self._join_again:
                    return False
                self._join_again = False
            group.request_rejoin()
            self.assignment = None
            self._joining = network.call_soon(group.ensure_active_group_async)
        with suppress(errors.KafkaError):
            network.run(network.wait_for, self._joining, timeout * 1000)
        if self._joining.is_done:
            joined, self._joining = self._joining, None
            if joined.failed():
                raise joined.exception
        return True

    def positions(self) -> dict[Partition, int]:
        # `position` would look at every partition for each one.
        return {p: at.offset for p, at in self._consumer._subscription.all_consumed_offsets().items()}

    def committed(self, partitions: Sequence[Partition]) -> dict[Partition, Position]:
        group = self._consumer._coordinator
        # The answer to a request that timed out is kept for the next, however much later that comes.
        group._offset_fetch_futures.clear()
        with translated(self._options):
            found = group.fetch_committed_offsets(named(partitions), timeout_ms=1000)
        return {
            partition: Position(at.offset, (at.metadata or "").rstrip("\0"))
            for partition, at in found.items()
        }

    def close(self) -> None:
        with suppress(errors.KafkaError):
            self._consumer.close(autocommit=False, timeout_ms=1000)
