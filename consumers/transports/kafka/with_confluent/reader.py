"""`client.Reader` on confluent-kafka."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from operator import methodcaller
from typing import Any

import confluent_kafka as kafka
from confluent_kafka import KafkaError, KafkaException, TopicPartition

from consumers.transports.interface import Record, TopicSource
from consumers.transports.kafka.client import Assignment, Partition
from consumers.transports.kafka.options import FETCH_BYTES, Options
from consumers.transports.kafka.with_confluent.library import build, named, translated, with_offsets
from stream_nb.state import Position

# If a name is not UTF-8, `headers` sets an error and still returns. Python stops checking for that in a plain
# call that has run often, and would raise the error at some later line.
_headers_of = methodcaller("headers")


class Reader:
    def __init__(self, options: Options, subscribe: Sequence[str] = ()) -> None:
        self.assignment: Assignment | None = None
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
            "fetch_max_wait_ms": 100,
            "fetch_queue_backoff_ms": 10,
            "fetch_error_backoff_ms": 100,
            "queued_max_messages_kbytes": 2 * FETCH_BYTES // 1024,
            "topic_metadata_refresh_interval_ms": 5000,
            "metadata_max_age_ms": 900_000,
        }
        self._consumer = build(kafka.Consumer, options, config)
        if subscribe:
            self._consumer.subscribe(list(subscribe), on_assign=self._assigned, on_revoke=self._revoked)

    def _assigned(self, consumer: Any, assigned: list[TopicPartition]) -> None:
        self.place({})
        self.assignment = Assignment(
            sorted((p.topic, p.partition) for p in assigned), consumer.consumer_group_metadata()
        )

    def _revoked(self, *_: object) -> None:
        self.assignment = None

    def place(self, offsets: Mapping[Partition, int]) -> None:
        with translated(self._options):
            self._consumer.assign([TopicPartition(*partition, at) for partition, at in offsets.items()])
        self._positions = dict(offsets)

    def poll(self, limit: int, timeout: float) -> list[Record]:
        records, positions = [], self._positions
        with translated(self._options):
            # `consume` alone would wait out its time for a full batch.
            if (first := self._consumer.poll(timeout)) is None:
                return []
            for message in (first, *self._consumer.consume(min(limit - 1, 1_000_000), 0)):
                topic, partition, offset = message.topic(), message.partition(), message.offset()
                if (error := message.error()) is None:
                    time = message.timestamp()[1]
                    source = TopicSource(topic, partition, offset)
                    try:
                        headers = _headers_of(message) or ()
                    except SystemError, UnicodeDecodeError:
                        # Never ask again: the library keeps the half-built list.
                        headers = None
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
        with translated(self._options):
            found = with_offsets(self._consumer.committed(named(partitions), timeout=1))
        return {(p.topic, p.partition): Position(p.offset, p.metadata or "") for p in found}

    def close(self) -> None:
        with suppress(KafkaException):
            self._consumer.close()
