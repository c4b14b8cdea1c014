"""What stream-nb is timed beside on Kafka. Each runs as a process of its own, until it is ended."""

import json
import sys
from itertools import cycle
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.kafka_rig import PARTITIONS, Job
from devtools.broker_topics import Topics

# The quickest settings that were found for copying.
_BATCH, _BATCH_BYTES, _LINGER_MS = 5000, 512 << 10, 50


def copy_with_kafka_python(job: Job) -> None:
    from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata

    common = {"bootstrap_servers": job.address, "metrics_enabled": False}
    reading = {"auto_offset_reset": "earliest", "isolation_level": "read_committed"}
    consumer = KafkaConsumer(job.input, group_id=job.output, enable_auto_commit=False, **reading, **common)
    producer = KafkaProducer(
        transactional_id=job.output, batch_size=_BATCH_BYTES, linger_ms=_LINGER_MS, **common
    )
    producer.init_transactions()
    for partition in cycle(range(PARTITIONS)):
        if batches := consumer.poll(5000, _BATCH):
            producer.begin_transaction()
            for batch in batches.values():
                for record in batch:
                    producer.send(job.output, record.value, record.key, partition=partition)
            offsets = {source: OffsetAndMetadata(batch[-1].offset + 1) for source, batch in batches.items()}
            producer.send_offsets_to_transaction(offsets, consumer.group_metadata())
            producer.commit_transaction()


def copy_with_confluent_kafka(job: Job) -> None:
    from confluent_kafka import Consumer, Producer

    common: dict[str, Any] = {"bootstrap.servers": job.address, "retry.backoff.ms": 1}
    reading = {"auto.offset.reset": "earliest", "enable.auto.commit": False, "fetch.queue.backoff.ms": 10}
    consumer = Consumer(common | reading | {"group.id": job.output})
    consumer.subscribe([job.input])
    writing = {"batch.size": _BATCH_BYTES, "linger.ms": _LINGER_MS, "delivery.report.only.error": True}
    producer = Producer(common | writing | {"transactional.id": job.output})
    producer.init_transactions()
    while True:
        if messages := consumer.consume(_BATCH, 0.1):
            producer.begin_transaction()
            for message in messages:
                producer.produce(job.output, message.value(), message.key())
            offsets = consumer.position(consumer.assignment())
            producer.send_offsets_to_transaction(offsets, consumer.consumer_group_metadata())
            producer.commit_transaction()


def score_with_quix_and_river(job: Job) -> None:
    """The model learns the labels first, and is then only read: less work than stream-nb does."""
    from quixstreams import Application

    from benchmarks.peers import river_model

    model = river_model()
    for label in map(json.loads, Topics(job.address).values(job.labels)):
        model.learn_one(label["text"], label["label"])

    def predict(event: dict[str, Any]) -> dict[str, Any]:
        probabilities = model.predict_proba_one(event["text"])
        label = max(probabilities, key=probabilities.get)
        return {"id": event["id"], "label": label, "probabilities": probabilities}

    with TemporaryDirectory() as state:
        app = Application(
            job.address,
            consumer_group=job.output,
            auto_offset_reset="earliest",
            processing_guarantee="exactly-once",
            commit_every=_BATCH,
            state_dir=state,
        )
        app.dataframe(app.topic(job.input)).apply(predict).to_topic(app.topic(job.output))
        app.run()


if __name__ == "__main__":
    peers = {
        "kafka-python": copy_with_kafka_python,
        "confluent-kafka": copy_with_confluent_kafka,
        "quix": score_with_quix_and_river,
    }
    peers[sys.argv[1]](Job(*sys.argv[2:]))
