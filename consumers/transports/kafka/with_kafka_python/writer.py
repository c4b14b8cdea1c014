"""`client.Writer` on kafka-python."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from kafka import KafkaProducer, errors
from kafka.structs import OffsetAndMetadata, TopicPartition

from consumers.transports.kafka.client import Assignment, ByTopic, Partition
from consumers.transports.kafka.options import REQUEST_BYTES, Options
from consumers.transports.kafka.with_kafka_python.library import build, translated
from stream_nb.state import Position


class Writer:
    def __init__(self, options: Options, batch_bytes: int, *, transactional: bool) -> None:
        self._options, self._wait_ms = options, int(options.commit_seconds * 1000)
        self._turn = hash(options.transactional_id)
        config = {
            **(options.transactions if transactional else {}),
            "enable_idempotence": True,
            "allow_auto_create_topics": False,
            "batch_size": batch_bytes,
            # The library leaves the names and numbers of a request's partitions out of its count.
            "max_request_size": min(REQUEST_BYTES, options.record_bytes) * 9 // 10,
            "linger_ms": 50,
            "max_block_ms": self._wait_ms,
            "metrics_enabled": False,
        }
        self._producer = build(KafkaProducer, options, config)
        # The sender keeps its own copy, and puts a larger record in a request by itself.
        self._producer.config["max_request_size"] = options.record_bytes
        self._transactions = self._producer._transaction_manager

    @contextmanager
    def _reporting_cause(self) -> Iterator[None]:
        with translated(self._options):
            try:
                yield
            except errors.KafkaError as error:
                raise (self._transactions.last_error or error) from None

    def write(self, outgoing: ByTopic) -> None:
        self._turn += 1
        send, receipts = self._producer.send, []
        with self._reporting_cause():
            for topic, batch in outgoing.items():
                # Records without a key share a partition: choosing one for each costs more than sending it.
                shared = self._turn % len(self._producer.partitions_for(topic))
                receipts += [
                    send(
                        topic,
                        each.value,
                        each.key,
                        each.headers or None,
                        shared if each.key is None else None,
                    )
                    for each in batch
                ]
            self._producer.flush(self._options.commit_seconds)
            # `flush` is silent about records that the broker refused.
            for receipt in receipts:
                if not receipt.is_done or receipt.exception:
                    receipt.get(self._options.commit_seconds)

    def fence_earlier(self) -> None:
        with self._reporting_cause():
            self._producer.init_transactions()

    def begin(self) -> None:
        with self._reporting_cause():
            self._producer.begin_transaction()

    def add_offsets(self, offsets: Mapping[Partition, Position], assignment: Assignment) -> None:
        # confluent-kafka, which may share the group, reads and writes metadata as a C string.
        wanted = {
            TopicPartition(*p): OffsetAndMetadata(at.offset, f"{at.identity}\0") for p, at in offsets.items()
        }
        with self._reporting_cause():
            self._await(self._transactions.send_offsets_to_transaction(wanted, assignment.membership))

    def commit(self) -> None:
        with self._reporting_cause():
            self._await(self._transactions.begin_commit())

    def _await(self, result: Any) -> None:
        """The producer's own methods for these two steps wait for ever when the broker is gone."""
        self._producer._sender.wakeup()
        if not result.wait(self._wait_ms):
            raise errors.KafkaTimeoutError("the broker did not answer")

    def close(self) -> None:
        # `close` raises, and leaves its thread running, while records are unsent.
        self._producer._sender.force_close()
        with suppress(errors.KafkaError):
            self._producer.close(timeout=0)
