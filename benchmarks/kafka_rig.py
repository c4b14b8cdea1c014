"""What the Kafka benchmarks share: a real broker, SMS as events, and processes to watch."""

import os
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from confluent_kafka import Consumer, TopicPartition

from benchmarks.corpora import load
from consumers.events.decoding import encode_event
from devtools.broker import Broker
from devtools.broker_topics import PATIENCE, Topics

CLIENTS = ("kafka-python", "confluent-kafka")
PARTITIONS = 4


def _sms() -> list[tuple[str, str]]:
    return list(zip(load("sms").strings(), load("sms").labels, strict=True))


class Job(NamedTuple):
    """The topics of one process. Its group has its output's name."""

    address: str
    labels: str
    input: str
    output: str


class Process:
    """A running job. Needs Linux."""

    def __init__(self, job: Job, command: list[str], log: Path, environment: dict[str, str]) -> None:
        self.job, self._log = job, log
        # Otherwise each look at the offsets would wait for a moment with no open transaction.
        looking = {"group.id": job.output, "isolation.level": "read_uncommitted"}
        self._offsets = Consumer({"bootstrap.servers": job.address, "log_level": 0, **looking})
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                [sys.executable, "-m", *command], stdout=output, stderr=output, env=os.environ | environment
            )

    def check(self) -> None:
        if self._process.poll() is not None:
            raise RuntimeError(f"a benchmark's process ended early:\n{self._log.read_text()[-3000:]}")

    def committed(self) -> int:
        """How many inputs it has answered."""
        self.check()
        partitions = [TopicPartition(self.job.input, number) for number in range(PARTITIONS)]
        return sum(max(0, found.offset) for found in self._offsets.committed(partitions, PATIENCE))

    def cpu_seconds(self) -> float:
        return sum(map(int, self._status()[11:13])) / os.sysconf("SC_CLK_TCK")

    def megabytes(self) -> float:
        return int(self._status()[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6

    def close(self) -> None:
        self._process.terminate()
        self._process.wait()
        self._offsets.close()

    def _status(self) -> list[str]:
        return Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()


class Rig:
    def __init__(self, address: str, folder: Path) -> None:
        self.topics, self._folder = Topics(address), folder

    def topic(self, partitions: int = PARTITIONS) -> str:
        self.topics.create(name := uuid.uuid4().hex, partitions)
        return name

    def label_topic(self) -> str:
        """A new topic that holds all of SMS."""
        self.topics.write(name := self.topic(1), [encode_event(text, label=label) for text, label in _sms()])
        return name

    def job(self, labels: str, inputs: str) -> Job:
        return Job(self.topics.address, labels, inputs, self.topic())

    def worker(self, job: Job, client: str) -> closing[Process]:
        """`stream-nb run` with default settings."""
        options = {"bootstrap": job.address, "labels": job.labels, "input": job.input, "output": job.output}
        options |= {"group": job.output, "model": str(self._folder / job.output)}
        command = ["consumers.cli", "run", *(f"--{name}={value}" for name, value in options.items())]
        return self._start(job, command, {"STREAM_NB_CLIENT": client})

    def peer(self, job: Job, name: str) -> closing[Process]:
        return self._start(job, ["benchmarks.kafka_peers", name, *job], {})

    def _start(self, job: Job, command: list[str], environment: dict[str, str]) -> closing[Process]:
        return closing(Process(job, command, self._folder / f"{job.output}.log", environment))


@contextmanager
def running_rig() -> Iterator[Rig]:
    with TemporaryDirectory() as folder, Broker(Path(folder)) as broker:
        yield Rig(broker.address, Path(folder))


class Feed:
    """Sends SMS at a steady `rate`, and a label among every so many. An id is the time of sending."""

    def __init__(self, rig: Rig, labels: str, inputs: str, rate: int, messages_per_label: int) -> None:
        self._labels, self._input, self._rate, self._spacing = labels, inputs, rate, messages_per_label
        self._producer, self._examples = rig.topics.producer(), cycle(_sms())
        self._started = time.monotonic()
        self.sent = 0
        self.labelled_at: list[float] = []

    def send_due(self) -> None:
        now = time.monotonic()
        while self.sent < (now - self._started) * self._rate:
            text, label = next(self._examples)
            self._producer.produce(self._input, encode_event(text, now))
            self.sent += 1
            if self.sent % self._spacing == 0:
                self._producer.produce(self._labels, encode_event(text, label=label))
                self.labelled_at.append(now)
        self._producer.poll(0)
