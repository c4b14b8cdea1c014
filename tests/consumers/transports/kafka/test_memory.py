"""Backlogs that are far larger unpacked than on the broker."""

import json
import subprocess
import sys

import pytest

from consumers.transports.interface import TransportError
from consumers.transports.kafka import input_sampler
from consumers.transports.kafka.options import POLL_BYTES
from stream_nb import StreamNB

LARGE = b"win cash now " * 72_700
CAPPED_WORKER = """
import re, resource, sys
from pathlib import Path
from consumers.settings import WorkerSettings
from consumers.worker.worker import run_worker
from stream_nb import StreamNB

settings = WorkerSettings.model_validate_json(sys.argv[1])
StreamNB.load(settings.model).verdicts(["Compiling the kernels does not count."])
used = int(re.search(r"VmData:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) << 10
resource.setrlimit(resource.RLIMIT_DATA, (used + (800 << 20),) * 2)
run_worker(settings)
"""


@pytest.mark.faults
@pytest.mark.skipif(sys.platform != "linux", reason="the cap is set from /proc")
def test_a_gigabyte_of_zstd_records_is_scored_under_a_cap(scene, topics, tmp_path):
    StreamNB().partial_fit(["win cash", "see you"] * 5, ["spam", "ham"] * 5).save(f"{tmp_path}/")
    topics.create(scene.input)
    value = b'{"text": "%b"}' % LARGE
    for _ in range(11):
        topics.write(scene.input, [value] * 100, compression_type="zstd")
    given = {"input": scene.input, "output": scene.output, "model": str(tmp_path), "until_idle": True}
    command = [sys.executable, "-c", CAPPED_WORKER, json.dumps(scene.given | given)]
    subprocess.run(command, check=True, timeout=300)
    offsets = [json.loads(answer)["source"]["offset"] for answer in topics.awaited(scene.output, 1100)]
    assert offsets == list(range(1100))


@pytest.mark.parametrize(("part", "codec"), [("value", "gzip"), ("key", "lz4"), ("headers", "zstd")])
def test_a_batch_is_bounded_wherever_the_bytes_are(scene, topics, part, codec):
    topics.create(scene.labels, 2)
    producer = topics.producer(compression_type=codec)
    for number in range(40):
        large = {part: [("note", LARGE)] if part == "headers" else LARGE}
        producer.produce(scene.labels, partition=number % 2, **{"value": b"x"} | large)
    producer.flush()
    worker, sources = scene.learner(), []
    worker.labels.seek({})
    while len(sources) < 40:
        batch = worker.batch(worker.labels)
        assert len(batch) <= POLL_BYTES // len(LARGE) + 1
        sources += [(record.source.partition, record.source.offset) for record in batch]
        assert sum(at.offset for at in worker.labels.positions().values()) == len(sources)
    assert sorted(sources) == [(partition, offset) for partition in range(2) for offset in range(20)]


def test_records_that_did_not_fit_are_forgotten_at_a_seek(scene, topics):
    topics.create(scene.labels)
    topics.write(scene.labels, [LARGE] * 40, compression_type="zstd")
    worker = scene.learner()
    worker.labels.seek({})
    worker.batch(worker.labels)
    assert [record.source.offset for record in worker.learn()] == list(range(40))


def test_a_sample_for_review_is_bounded(scene, topics):
    topics.create(scene.input)
    topics.write(scene.input, [LARGE] * 60, compression_type="zstd")
    [records] = input_sampler(scene.settings(input=scene.input, output=scene.output)).sample(500)
    assert 0 < len(records) * len(LARGE) < 3 * POLL_BYTES


def test_a_producer_batch_past_the_limit_is_named_and_the_remedy_works(scene, topics):
    topics.create(scene.labels)
    topics.write(scene.labels, [b"x"])
    one_batch = {"message_max_bytes": 10**9, "batch_size": 10**9, "linger_ms": 5000}
    producer = topics.producer(compression_type="zstd", **one_batch)
    producer.list_topics(scene.labels)
    for _ in range(20):
        producer.produce(scene.labels, LARGE)
    producer.flush()
    with pytest.raises(TransportError, match=f"at {scene.labels}/0@1: .* receive_message_max_bytes"):
        scene.learner(kafka={"receive_message_max_bytes": 10_000_000}).learn()
    assert len(scene.learner(kafka={"receive_message_max_bytes": 40_000_000}).learn()) == 21
