"""A worker's memory over a long run on Kafka."""

import time
from collections.abc import Iterator
from contextlib import ExitStack

from benchmarks.kafka_rig import CLIENTS, Feed, Rig, running_rig
from benchmarks.tables import print_table
from devtools.broker_topics import wait_until

_RATE, _MESSAGES_PER_LABEL, _SAMPLES = 1000, 100, 15


def _rows(rig: Rig, interval: float) -> Iterator[list[str]]:
    labels, inputs = rig.label_topic(), rig.topic()
    with ExitStack() as stack:
        workers = [stack.enter_context(rig.worker(rig.job(labels, inputs), client)) for client in CLIENTS]
        rig.topics.write(inputs, [b'{"text": "Are you there?"}'])
        wait_until(lambda: all(worker.committed() for worker in workers), "the first predictions")
        feed, started = Feed(rig, labels, inputs, _RATE, _MESSAGES_PER_LABEL), time.monotonic()
        for sample in range(1, _SAMPLES + 1):
            while time.monotonic() < started + sample * interval:
                feed.send_due()
                time.sleep(0.1)
            figures = [figure for worker in workers for figure in (worker.committed(), worker.megabytes())]
            yield [f"{figure:,.0f}" for figure in (sample * interval, *figures)]


def run(quick: bool) -> None:
    with running_rig() as rig:
        print_table(
            "Memory on Kafka",
            f"Resident memory of one worker per client, at {_RATE:,} SMS and {_RATE // _MESSAGES_PER_LABEL} "
            "labels a second. The labels repeat, so the vocabulary is constant and any growth is a leak.",
            ["seconds", *(heading for client in CLIENTS for heading in (f"answered by {client}", "MB"))],
            _rows(rig, 1 if quick else 60),
        )
