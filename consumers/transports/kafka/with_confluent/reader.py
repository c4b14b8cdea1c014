"""`client.Reader` on confluent-kafka."""

from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from operator import methodcaller
from typing import Any

import confluent_kafka as kafka
from confluent_kafka import KafkaError, KafkaException, TopicPartition

from consumers.transports.interface import Record, TopicSource, size_of
from consumers.transports.kafka.client import Assignment, Partition
from consumers.transports.kafka.options import POLL_BYTES, Options, unreadable_batch
from consumers.transports.kafka.with_confluent.library import build, named, translated, with_offsets
from stream_nb.state import Position

# The library unpacks a whole fetch at once, and zstd can shrink a record 5,000-fold: 2,000 such records of
# 945 KB fit in one fetch of 400 KB. The broker sends a larger batch whole, and alone.
_FETCH_BYTES = 32 << 10
# If a name is not UTF-8, `headers` sets an error and still returns. Python stops checking for that in a plain
# call that has run often, and would raise the error at some later line.
_headers_of = methodcaller("headers")


class Reader:
    def __init__(self, options: Options, subscribe: Sequence[str] = ()) -> None:
        self.assignment: Assignment | None = None
        self._options, self._in_group = options, bool(subscribe)
        self._positions: dict[Partition, int] = {}
        # Messages that the library has handed over, and that did not fit in a poll.
        self._waiting: deque[Any] = deque()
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
            "fetch_max_bytes": _FETCH_BYTES,
            # It limits nothing that is read, but the library wants it no larger than a fetch.
            "max_request_size": _FETCH_BYTES,
            "fetch_queue_backoff_ms": 10,
            "fetch_error_backoff_ms": 100,
            "queued_max_messages_kbytes": POLL_BYTES // 1024,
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
        self._positions, self._waiting = dict(offsets), deque()

    def poll(self, limit: int, timeout: float) -> list[Record]:
        records, positions, waiting, room = [], self._positions, self._waiting, POLL_BYTES
        with translated(self._options):
            # Also while messages wait, to stay in the group. `consume` would wait for a full batch.
            if (first := self._consumer.poll(0 if waiting else timeout)) is not None:
                more = () if waiting else self._consumer.consume(min(limit - 1, 1_000_000), 0)
                waiting += (first, *more)
            for _ in range(min(limit, len(waiting))):
                message = waiting.popleft()
                topic, partition, offset = message.topic(), message.partition(), message.offset()
                if (error := message.error()) is None:
                    value, key, time = message.value(), message.key(), message.timestamp()[1]
                    try:
                        headers = _headers_of(message) or ()
                    except SystemError, UnicodeDecodeError:
                        # Never ask again: the library keeps the half-built list.
                        headers = None
                    source = TopicSource(topic, partition, offset)
                    records.append(Record(value, source, key, headers, time if time >= 0 else None))
                    positions[topic, partition] = offset + 1
                    room -= size_of(records[-1]) if headers else len(value or b"") + len(key or b"")
                    if room <= 0:
                        break
                elif error.code() == KafkaError._PARTITION_EOF:
                    positions[topic, partition] = max(offset, positions.get((topic, partition), 0))
                elif error.code() == KafkaError._BAD_COMPRESSION:
                    raise unreadable_batch(topic, partition, offset)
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
