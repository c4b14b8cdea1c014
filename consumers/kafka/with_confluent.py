"""The adapter for confluent-kafka, the `fast` extra."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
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

from consumers.kafka.client import Interrupted, Letters, NameTaken, Partition, Share, Topic
from consumers.kafka.options import FETCH_BYTES, REQUEST_BYTES, Options
from consumers.transport import Record, TopicSource, TransportError
from stream_nb.errors import SettingsError
from stream_nb.state import Position

_RENAMED = {
    "ssl_cafile": "ssl_ca_location",
    "ssl_certfile": "ssl_certificate_location",
    "ssl_keyfile": "ssl_key_location",
    "ssl_password": "ssl_key_password",
}
_LASTING = {
    KafkaError._AUTHENTICATION,
    KafkaError._BAD_COMPRESSION,
    KafkaError._BAD_MSG,
    KafkaError._NOT_IMPLEMENTED,
    KafkaError._UNSUPPORTED_FEATURE,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError.INVALID_RECORD,
    KafkaError.INVALID_REPLICATION_FACTOR,
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.POLICY_VIOLATION,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_EXCEPTION,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
}
# Without a logger the library writes to standard error. The transport reports failures in its own words.
_silence = logging.Logger("librdkafka", logging.CRITICAL + 1)


@contextmanager
def _translated(options: Options, harmless: int | None = None) -> Iterator[None]:
    try:
        yield
    except KafkaException as failure:
        error = failure.args[0]
        # A consumer's fatal errors all share one code.
        if error.code() == KafkaError.FENCED_INSTANCE_ID or "same group.instance.id" in error.str():
            raise NameTaken(options) from None
        if error.code() != harmless:
            kind = TransportError if error.code() in _LASTING else Interrupted
            raise kind(options.redact(error.str())) from None


def _build(kind: Any, options: Options, ours: Mapping[str, Any]) -> Any:
    config = {**options.common, "log_level": 0, **ours, **options.given}
    dotted = {_RENAMED.get(name, name).replace("_", "."): value for name, value in config.items()}
    for name in ("log_level", "error_cb", "on_delivery"):
        if name in config:
            dotted[name] = dotted.pop(name.replace("_", "."))
    try:
        return kind(dotted, logger=_silence)
    except KafkaException as error:
        reason = options.redact(error.args[0].str())
        raise SettingsError(f"confluent-kafka refuses its settings: {reason}") from None


def _named(partitions: Sequence[Partition]) -> list[TopicPartition]:
    return [TopicPartition(*partition) for partition in partitions]


def _with_offsets(answers: list[TopicPartition]) -> list[TopicPartition]:
    for answer in answers:
        if answer.error:
            raise KafkaException(answer.error)
    return [answer for answer in answers if answer.offset >= 0]


class Admin:
    def __init__(self, options: Options) -> None:
        self._options, self._complaint = options, ""
        self._consumer: Any = None
        self._limit = {"request_timeout": options.connect_seconds}
        self._admin = _build(AdminClient, options, {"error_cb": self._note})
        try:
            self._cluster = self._admin.describe_cluster(**self._limit).result().cluster_id
        except KafkaException as error:
            self._admin.poll(0)
            raise Interrupted(options.redact(self._complaint or error.args[0].str())) from None

    def _note(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._complaint = error.str()

    def describe(self, topic: str) -> Topic | None:
        # Errors queue up until they are polled.
        self._admin.poll(0)
        with _translated(self._options, harmless=KafkaError.UNKNOWN_TOPIC_OR_PART):
            names = kafka.TopicCollection([topic])
            asked = self._admin.describe_topics(names, include_authorized_operations=True, **self._limit)
            found = asked[topic].result()
            halves = found.topic_id.get_most_significant_bits(), found.topic_id.get_least_significant_bits()
            topic_id = "".join(f"{half % 2**64:016x}" for half in halves) if any(halves) else ""
            allowed = frozenset(operation.name for operation in found.authorized_operations or ())
            return Topic(len(found.partitions), f"{self._cluster}/{topic_id}", allowed or None)
        return None

    def configuration(self, topic: str) -> dict[str, str]:
        with _translated(self._options, harmless=KafkaError.TOPIC_AUTHORIZATION_FAILED):
            [asked] = self._admin.describe_configs(
                [ConfigResource(ResourceType.TOPIC, topic)], **self._limit
            ).values()
            return {name: entry.value for name, entry in asked.result().items()}
        return {}

    def create(self, topic: str, *, rehearse: bool = False) -> None:
        with _translated(self._options, harmless=KafkaError.TOPIC_ALREADY_EXISTS):
            self._admin.create_topics([NewTopic(topic)], validate_only=rehearse, **self._limit)[
                topic
            ].result()

    def offsets(self, partitions: Sequence[Partition], *, end: bool) -> dict[Partition, int]:
        spec = OffsetSpec.latest() if end else OffsetSpec.earliest()  # type: ignore[no-untyped-call]
        level = kafka.IsolationLevel.READ_COMMITTED
        with _translated(self._options):
            asked = self._admin.list_offsets(
                dict.fromkeys(_named(partitions), spec), isolation_level=level, **self._limit
            )
            return {(p.topic, p.partition): answer.result().offset for p, answer in asked.items()}

    def committed(self, partitions: Sequence[Partition]) -> dict[Partition, int]:
        # The admin client's own call never returns on a cluster that has yet to see its first group.
        if self._consumer is None:
            config = {"group_id": self._options.group, "isolation_level": "read_uncommitted"}
            self._consumer = _build(kafka.Consumer, self._options, self._options.reading | config)
        with _translated(self._options):
            self._consumer.poll(0)
            found = self._consumer.committed(_named(partitions), timeout=self._options.connect_seconds)
            return {(p.topic, p.partition): p.offset for p in _with_offsets(found)}

    def start_group_at(self, offsets: Mapping[Partition, int]) -> None:
        placed = [TopicPartition(*partition, offset) for partition, offset in offsets.items()]
        wanted = ConsumerGroupTopicPartitions(self._options.group, placed)
        with _translated(self._options, harmless=KafkaError.UNKNOWN_MEMBER_ID):
            [asked] = self._admin.alter_consumer_group_offsets([wanted], **self._limit).values()
            _with_offsets(asked.result().topic_partitions)

    def close(self) -> None:
        if self._consumer is not None:
            self._consumer.close()
        self._admin = None


class Reader:
    def __init__(self, options: Options, subscribe: Sequence[str] = ()) -> None:
        self.share: Share | None = None
        self._options, self._in_group = options, bool(subscribe)
        self._positions: dict[Partition, int] = {}
        config = {
            **options.reading,
            # The library wants a group's name even from a reader that joins none.
            **(options.membership if subscribe else {"group_id": options.group}),
            "auto_offset_reset": "error",
            "partition_assignment_strategy": "roundrobin",
            # The only sign that markers or aborted records at a partition's end have been passed.
            "enable_partition_eof": True,
            "check_crcs": True,
            "fetch_wait_max_ms": 100,
            "fetch_queue_backoff_ms": 10,
            "fetch_error_backoff_ms": 100,
            "queued_max_messages_kbytes": 2 * FETCH_BYTES // 1024,
            "topic_metadata_refresh_interval_ms": 5000,
            "metadata_max_age_ms": 900_000,
        }
        self._consumer = _build(kafka.Consumer, options, config)
        if subscribe:
            self._consumer.subscribe(list(subscribe), on_assign=self._assigned, on_revoke=self._revoked)

    def _assigned(self, consumer: Any, assigned: list[TopicPartition]) -> None:
        self.place({})
        self.share = Share(
            sorted((p.topic, p.partition) for p in assigned), consumer.consumer_group_metadata()
        )

    def _revoked(self, *_: object) -> None:
        self.share = None

    def place(self, offsets: Mapping[Partition, int]) -> None:
        with _translated(self._options):
            self._consumer.assign([TopicPartition(*partition, at) for partition, at in offsets.items()])
        self._positions = dict(offsets)

    def poll(self, limit: int, timeout: float) -> list[Record]:
        records, positions = [], self._positions
        with _translated(self._options):
            # `consume` alone would wait out its time for a full batch.
            if (first := self._consumer.poll(timeout)) is None:
                return []
            for message in (first, *self._consumer.consume(min(limit - 1, 1_000_000), 0)):
                topic, partition, offset = message.topic(), message.partition(), message.offset()
                if (error := message.error()) is None:
                    time = message.timestamp()[1]
                    source, headers = TopicSource(topic, partition, offset), message.headers() or ()
                    records.append(
                        Record(message.value(), source, message.key(), headers, time if time >= 0 else None)
                    )
                    positions[topic, partition] = offset + 1
                elif error.code() == KafkaError._PARTITION_EOF:
                    positions[topic, partition] = max(offset, positions.get((topic, partition), 0))
                elif self._in_group or error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:
                    raise KafkaException(error)
        return records

    def positions(self) -> dict[Partition, int]:
        return dict(self._positions)

    def committed(self, partitions: Sequence[Partition]) -> dict[Partition, Position]:
        with _translated(self._options):
            found = _with_offsets(self._consumer.committed(_named(partitions), timeout=1))
        return {(p.topic, p.partition): Position(p.offset, p.metadata or "") for p in found}

    def close(self) -> None:
        with suppress(KafkaException):
            self._consumer.close()


class Writer:
    def __init__(self, options: Options, batch_bytes: int, *, transactional: bool) -> None:
        self._options, self._wait = options, options.commit_seconds
        refusals: list[KafkaError] = []
        self._refusals = refusals
        config = {
            **(options.transactions if transactional else {}),
            "enable_idempotence": True,
            "allow_auto_create_topics": False,
            # The same partition for a key as Java's client and kafka-python choose.
            "partitioner": "murmur2_random",
            "batch_size": batch_bytes,
            "message_max_bytes": REQUEST_BYTES,
            "linger_ms": 50,
            # Callers bound what they write at once.
            "queue_buffering_max_messages": 0,
            "delivery_report_only_error": True,
            "on_delivery": lambda error, _: refusals.append(error),
        }
        self._producer = _build(kafka.Producer, options, config)

    def write(self, letters: Letters) -> None:
        produce = self._producer.produce
        with _translated(self._options):
            for topic, batch in letters.items():
                for letter in batch:
                    produce(topic, letter.value, letter.key)
            unsent = self._producer.flush(self._wait)
            if self._refusals:
                raise KafkaException(self._refusals[0])
        if unsent:
            raise Interrupted("the broker did not answer")

    def settle(self) -> None:
        with _translated(self._options):
            self._producer.init_transactions(self._wait)

    def begin(self) -> None:
        with _translated(self._options):
            self._producer.begin_transaction()

    def add_offsets(self, offsets: Mapping[Partition, Position], share: Share) -> None:
        wanted = [TopicPartition(*partition, at.offset, at.identity) for partition, at in offsets.items()]
        with _translated(self._options):
            self._producer.send_offsets_to_transaction(wanted, share.membership, self._wait)

    def commit(self) -> None:
        with _translated(self._options):
            self._producer.commit_transaction(self._wait)

    def close(self) -> None:
        with suppress(KafkaException):
            self._producer.purge(blocking=False)
        self._producer = None
