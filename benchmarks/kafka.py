"""Kafka to Kafka, exactly once: the rate on a backlog, and the delay on a steady stream."""

import time
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import msgspec
import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from benchmarks.corpora import load
from benchmarks.kafka_rig import CLIENTS, PARTITIONS, Feed, Process, Rig, running_rig
from benchmarks.tables import print_table, rate_cells, seconds_cells
from consumers.events.decoding import encode_event
from devtools.broker_topics import wait_until

_COPY_TARGETS = {"kafka-python": 0.8, "confluent-kafka": 0.5}
_RATE, _MESSAGES_PER_LABEL, _WARM_UP_SECONDS = 5000, 500, 2


class _Rate(NamedTuple):
    per_second: float
    per_cpu_second: float


class _Answer(msgspec.Struct, gc=False):
    id: float
    model: str


def _rate(rig: Rig, started: closing[Process], backlog: int, limit: float) -> _Rate:
    """From the first commit that is seen to the last, so that start-up is left out."""
    with started as process:
        wait_until(process.committed, "the first commit")
        first = last = (process.committed(), time.monotonic(), process.cpu_seconds())
        while last[0] < backlog and last[1] - first[1] < limit:
            time.sleep(0.03)
            if (done := process.committed()) > last[0]:
                last = (done, time.monotonic(), process.cpu_seconds())
    if (answers := sum(1 for _ in rig.topics.read(process.job.output, "read_uncommitted"))) < last[0]:
        raise RuntimeError(f"{answers:,} answers for {last[0]:,} messages")
    rig.topics.delete(process.job.output)
    messages, took, cpu = (end - start for start, end in zip(first, last, strict=True))
    return _Rate(messages / took, messages / cpu)


def _rate_rows(rig: Rig, backlog: int, limit: float, rounds: int) -> Iterator[list[str]]:
    labels, inputs, texts = rig.label_topic(), rig.topic(), load("sms").texts
    events = (encode_event(texts[number % len(texts)], number) for number in range(backlog))
    rig.topics.write(inputs, events, range(PARTITIONS))

    def row(client: str, beside: str, ours: _Rate, theirs: _Rate, target: float) -> list[str]:
        cells = rate_cells(ours.per_second, theirs.per_second, target)
        return [client, beside, *cells, *(f"{rate.per_cpu_second:,.0f}" for rate in (ours, theirs))]

    for client in CLIENTS:
        trials = [
            [
                _rate(rig, run(rig.job(labels, inputs), client), backlog, limit)
                for run in (rig.worker, rig.peer)
            ]
            for _ in range(rounds)
        ]
        ours, copying = map(max, zip(*trials, strict=True))
        yield row(client, "a loop that only copies", ours, copying, _COPY_TARGETS[client])
    quix = _rate(rig, rig.peer(rig.job(labels, inputs), "quix"), backlog, limit)
    yield row(client, "Quix Streams + River", ours, quix, 10)


def _watch(rig: Rig, process: Process, duration: float) -> tuple[list[float], list[tuple[float, _Answer]]]:
    """Return when each label was sent, and each prediction with the time at which it could be read."""
    job, decode = process.job, msgspec.json.Decoder(_Answer).decode
    config = {"group.id": "watching", "enable.auto.commit": False, "isolation.level": "read_committed"}
    with closing(Consumer(rig.topics.config | config)) as reader:
        reader.assign([TopicPartition(job.output, number, OFFSET_BEGINNING) for number in range(PARTITIONS)])
        rig.topics.write(job.input, [encode_event("Are you there?", time.monotonic())])
        wait_until(lambda: process.committed() and reader.poll(0), "the first prediction")
        feed = Feed(rig, job.labels, job.input, _RATE, _MESSAGES_PER_LABEL)
        seen: list[tuple[float, _Answer]] = []
        end = time.monotonic() + _WARM_UP_SECONDS + duration
        while (now := time.monotonic()) < end or len(seen) < feed.sent:
            process.check()
            if now < end:
                feed.send_due()
            time.sleep(0.002)
            messages, now = reader.consume(10_000, 0), time.monotonic()
            seen += [(now, decode(message.value() or b"")) for message in messages]
    return feed.labelled_at, seen


def _delay_rows(rig: Rig, duration: float) -> Iterator[list[str]]:
    for client in CLIENTS:
        with rig.worker(rig.job(rig.label_topic(), rig.topic()), client) as process:
            labelled_at, seen = _watch(rig, process, duration)
        start = min(answer.id for _, answer in seen) + _WARM_UP_SECONDS
        delays = [read - answer.id for read, answer in seen if answer.id >= start]
        # A model's version counts the labels that it has learned.
        learned = np.maximum.accumulate([int(a.model.partition(".")[2]) for _, a in seen]) - len(load("sms"))
        firsts = np.searchsorted(learned, np.arange(len(labelled_at)) + 1)
        effects = [
            seen[first][0] - sent
            for first, sent in zip(firsts, labelled_at, strict=True)
            if sent >= start and first < len(seen)
        ]
        for name, times, limit in ("input to prediction", delays, 0.15), ("label to effect", effects, 0.2):
            median, p99, worst = np.percentile(times, [50, 99, 100])
            yield [client, name, f"{median:.3f} s", *seconds_cells(p99, limit), f"{worst:.3f} s"]


def run(quick: bool) -> None:
    backlog, limit, rounds, duration = (300_000, 0.5, 1, 2) if quick else (1_000_000, 4, 2, 15)
    with running_rig() as rig:
        print_table(
            "Kafka to Kafka, exactly once",
            f"Messages a second through one process, best of {rounds}. The backlog is {backlog:,} SMS in "
            f"{PARTITIONS} partitions, timed for up to {limit} s from the first commit. The broker shares "
            "the machine. Each transaction holds up to 5,000 records. The last two columns are messages "
            "per CPU second.",
            ["client", "beside", "ours", "theirs", "ratio", "target", "ours by CPU", "theirs by CPU"],
            _rate_rows(rig, backlog, limit, rounds),
        )
        print_table(
            "Delay on Kafka",
            f"The load is {_RATE:,} SMS and {_RATE // _MESSAGES_PER_LABEL} labels a second for {duration} "
            "s. Delay runs from sending until a `read_committed` consumer receives the prediction or, for "
            "a label, a prediction from a model that has learned it.",
            ["client", "delay", "median", "p99", "target", "worst"],
            _delay_rows(rig, duration),
        )
