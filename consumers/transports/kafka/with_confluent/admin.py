"""`client.Admin` on confluent-kafka."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from typing import Any

import confluent_kafka as kafka
from confluent_kafka import ConsumerGroupTopicPartitions, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    ConfigResource,
    OffsetSpec,
    ResourceType,
)
from confluent_kafka.cimpl import NewTopic

from consumers.transports.kafka.client import Interrupted, Member, Partition, Topic
from consumers.transports.kafka.options import Options
from consumers.transports.kafka.with_confluent.library import answer, build, named, translated, with_offsets


class Admin:
    def __init__(self, options: Options) -> None:
        self._options, self._last_error = options, ""
        self._consumer: Any = None
        self._limit = {"request_timeout": options.connect_seconds}
        self._admin = build(AdminClient, options, {"error_cb": self._note})
        try:
            self._cluster = self._answer(self._admin.describe_cluster(**self._limit)).cluster_id
        except KafkaException as error:
            self._admin.poll(0)
            raise Interrupted(options.redact(self._last_error or error.args[0].str())) from None

    def _note(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = error.str()

    def _answer(self, asked: Future[Any]) -> Any:
        return answer(asked, self._options.connect_seconds)

    def describe(self, topic: str) -> Topic | None:
        # Errors queue up until they are polled.
        self._admin.poll(0)
        with translated(self._options, harmless=KafkaError.UNKNOWN_TOPIC_OR_PART):
            names = kafka.TopicCollection([topic])
            asked = self._admin.describe_topics(names, include_authorized_operations=True, **self._limit)
            found = self._answer(asked[topic])
            halves = found.topic_id.get_most_significant_bits(), found.topic_id.get_least_significant_bits()
            topic_id = "".join(f"{half % 2**64:016x}" for half in halves) if any(halves) else ""
            allowed = frozenset(operation.name for operation in found.authorized_operations or ())
            return Topic(len(found.partitions), f"{self._cluster}/{topic_id}", allowed or None)
        return None

    def configuration(self, topic: str) -> dict[str, str]:
        with translated(self._options, harmless=KafkaError.TOPIC_AUTHORIZATION_FAILED):
            [asked] = self._admin.describe_configs(
                [ConfigResource(ResourceType.TOPIC, topic)], **self._limit
            ).values()
            return {name: entry.value for name, entry in self._answer(asked).items()}
        return {}

    def create(self, topic: str, *, rehearse: bool = False) -> None:
        with translated(self._options, harmless=KafkaError.TOPIC_ALREADY_EXISTS):
            asked = self._admin.create_topics([NewTopic(topic)], validate_only=rehearse, **self._limit)
            self._answer(asked[topic])

    def offsets(self, partitions: Sequence[Partition], *, end: bool) -> dict[Partition, int]:
        spec = OffsetSpec.latest() if end else OffsetSpec.earliest()  # type: ignore[no-untyped-call]
        level = kafka.IsolationLevel.READ_COMMITTED
        with translated(self._options):
            asked = self._admin.list_offsets(
                dict.fromkeys(named(partitions), spec), isolation_level=level, **self._limit
            )
            return {(p.topic, p.partition): self._answer(each).offset for p, each in asked.items()}

    def committed(self, partitions: Sequence[Partition]) -> dict[Partition, int]:
        # The admin client's own call never returns on a cluster that has yet to see its first group.
        if self._consumer is None:
            config = {"group_id": self._options.group, "isolation_level": "read_uncommitted"}
            self._consumer = build(kafka.Consumer, self._options, self._options.reading | config)
        with translated(self._options):
            self._consumer.poll(0)
            found = self._consumer.committed(named(partitions), timeout=self._options.connect_seconds)
            return {(p.topic, p.partition): p.offset for p in with_offsets(found)}

    def members(self) -> list[Member]:
        with translated(self._options, harmless=KafkaError.GROUP_ID_NOT_FOUND):
            [asked] = self._admin.describe_consumer_groups([self._options.group], **self._limit).values()
            return [Member(m.client_id, m.host, m.group_instance_id) for m in self._answer(asked).members]
        return []

    def start_group_at(self, offsets: Mapping[Partition, int]) -> None:
        placed = [TopicPartition(*partition, offset) for partition, offset in offsets.items()]
        wanted = ConsumerGroupTopicPartitions(self._options.group, placed)
        with translated(self._options, harmless=KafkaError.UNKNOWN_MEMBER_ID):
            [asked] = self._admin.alter_consumer_group_offsets([wanted], **self._limit).values()
            with_offsets(self._answer(asked).topic_partitions)

    def close(self) -> None:
        if self._consumer is not None:
            self._consumer.close()
        self._admin = None
