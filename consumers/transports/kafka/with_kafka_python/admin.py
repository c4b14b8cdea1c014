"""`client.Admin` on kafka-python."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource, OffsetSpec
from kafka.structs import OffsetAndMetadata, TopicPartition

from consumers.transports.kafka.client import Interrupted, Member, Partition, Topic
from consumers.transports.kafka.options import Options
from consumers.transports.kafka.with_kafka_python.library import build, named, translated


class Admin:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._admin = build(
            KafkaAdminClient, options, {"request_timeout_ms": int(options.connect_seconds * 1000)}
        )

    def describe(self, topic: str) -> Topic | None:
        with translated(self._options):
            # `describe_topics` drops the cluster's id from this answer.
            cluster = self._admin._manager.run(self._admin._get_cluster_metadata, [topic])
            [found] = cluster["topics"]
            if found["error_code"] == errors.UnknownTopicOrPartitionError.errno:
                return None
            if found["error_code"]:
                raise errors.for_code(found["error_code"])(topic)
        identity = f"{cluster['cluster_id']}/{str(found.get('topic_id') or '').replace('-', '')}"
        allowed = found.get("authorized_operations")
        return Topic(len(found["partitions"]), identity, frozenset(allowed) if allowed else None)

    def configuration(self, topic: str) -> dict[str, str]:
        with translated(self._options):
            found = self._admin.describe_configs([ConfigResource("topic", topic)], config_filter="all")
        return {name: entry["value"] for name, entry in found["topic"][topic].items()}

    def create(self, topic: str, *, rehearse: bool = False) -> None:
        with translated(self._options), suppress(errors.TopicAlreadyExistsError):
            self._admin.create_topics([topic], validate_only=rehearse)

    def offsets(self, partitions: Sequence[Partition], *, end: bool) -> dict[Partition, int]:
        wanted = dict.fromkeys(named(partitions), OffsetSpec.LATEST if end else OffsetSpec.EARLIEST)
        with translated(self._options):
            found = self._admin.list_partition_offsets(wanted, "read_committed")
        return {partition: answer.offset for partition, answer in found.items()}

    def committed(self, partitions: Sequence[Partition]) -> dict[Partition, int]:
        group = self._options.group
        with translated(self._options):
            try:
                found = self._admin.list_group_offsets({group: named(partitions)})[group]
            except errors.RetriableError:
                # The library would go on asking a coordinator that has moved.
                self._admin._manager.cluster._coordinators.clear()
                raise
        return {partition: answer.offset for partition, answer in found.items() if answer.offset >= 0}

    def members(self) -> list[Member]:
        group = self._options.group
        # A cached coordinator may have moved.
        self._admin._manager.cluster._coordinators.clear()
        with translated(self._options):
            found = self._admin.describe_groups([group])[group]
        if found["error"] and errors.GroupIdNotFoundError.__name__ not in found["error"]:
            raise Interrupted(found["error"])
        return [
            Member(m["client_id"], m["client_host"], m.get("group_instance_id")) for m in found["members"]
        ]

    def start_group_at(self, offsets: Mapping[Partition, int]) -> None:
        wanted = {TopicPartition(*partition): OffsetAndMetadata(at) for partition, at in offsets.items()}
        with translated(self._options):
            for failure in self._admin.alter_group_offsets(self._options.group, wanted).values():
                if failure not in (errors.NoError, errors.UnknownMemberIdError):
                    raise failure()

    def close(self) -> None:
        self._admin.close()
