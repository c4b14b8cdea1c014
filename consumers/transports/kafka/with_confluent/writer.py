"""`client.Writer` on confluent-kafka."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from threading import Thread

import confluent_kafka as kafka
from confluent_kafka import KafkaError, KafkaException, TopicPartition

from consumers.transports.kafka.client import Assignment, ByTopic, Interrupted, Partition
from consumers.transports.kafka.options import Options
from consumers.transports.kafka.with_confluent.library import answer, build, translated
from stream_nb.state import Position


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
            "max_request_size": options.record_bytes,
            "linger_ms": 50,
            # Callers bound what they write at once.
            "queue_buffering_max_messages": 0,
            "delivery_report_only_error": True,
            "on_delivery": lambda error, _: refusals.append(error),
        }
        self._producer = build(kafka.Producer, options, config)

    def write(self, outgoing: ByTopic) -> None:
        produce = self._producer.produce
        with translated(self._options):
            for topic, batch in outgoing.items():
                for record in batch:
                    if record.headers:
                        produce(topic, record.value, record.key, headers=record.headers)
                    else:
                        produce(topic, record.value, record.key)
            try:
                unsent = self._flush()
            except SystemError as error:
                # The library calls `on_delivery` although it has already raised a fatal error.
                raise error.__cause__ or error from None
            if self._refusals:
                raise KafkaException(self._refusals[0])
        if unsent:
            raise Interrupted("the broker did not answer")

    def _flush(self) -> int:
        """In short waits: with no reports of success to wake it, a long one looks up only every 10 ms."""
        deadline = time.monotonic() + self._wait
        while (unsent := self._producer.flush(0.001)) and time.monotonic() < deadline:
            pass
        return int(unsent)

    def fence_earlier(self) -> None:
        self._watched(self._producer.init_transactions)

    def begin(self) -> None:
        with translated(self._options):
            self._producer.begin_transaction()

    def add_offsets(self, offsets: Mapping[Partition, Position], assignment: Assignment) -> None:
        wanted = [TopicPartition(*partition, at.offset, at.identity) for partition, at in offsets.items()]
        self._watched(self._producer.send_offsets_to_transaction, wanted, assignment.membership)

    def commit(self) -> None:
        self._watched(self._producer.commit_transaction)

    def _watched(self, step: Callable[..., object], *arguments: object) -> None:
        """A step that never returns is left behind in its thread. The next writer fences it."""
        outcome: Future[object] = Future()

        def run() -> None:
            try:
                outcome.set_result(step(*arguments, self._wait))
            except Exception as error:
                outcome.set_exception(error)

        Thread(target=run, name="transaction", daemon=True).start()
        with translated(self._options):
            answer(outcome, self._wait)

    def close(self) -> None:
        with suppress(KafkaException):
            self._producer.purge(blocking=False)
        self._producer = None
