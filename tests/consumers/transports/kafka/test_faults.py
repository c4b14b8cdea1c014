"""Faults that include the loss of the broker."""

import threading
from contextlib import closing

import pytest

from devtools.broker import LATEST, SOUND, Broker
from devtools.broker_faults import KINDS, Drill
from devtools.broker_topics import wait_until

pytestmark = pytest.mark.faults


@pytest.fixture(params=[LATEST, SOUND])
def broker(broker_tools, request, tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("broker"), version=request.param) as running:
        yield running


def test_the_promise_holds_through_one_fault_of_each_kind(broker, client, tmp_path):
    with closing(Drill(broker, tmp_path, client, seed=1, patience=4)) as drill:
        report = drill.run(messages=20_000, faults=len(KINDS))
    assert report["predictions"] + report["dead_letters"] == 20_000
    assert report["models_compared"] >= 3


def test_a_commit_gives_up_when_the_broker_is_gone_and_work_resumes_when_it_is_back(scene, topics, broker):
    topics.create(scene.input)
    topics.create(scene.labels)
    topics.write(scene.input, scene.numbered(0, 20))
    worker = scene.scorer(labels=scene.labels, batch_size=5, commit_seconds=3, connect_seconds=3)
    worker.learn()
    records, writer = worker.batch(), worker.input._writer
    threads, commit = threading.active_count(), writer.commit
    writer.commit = lambda: broker.stop() or commit()
    try:
        assert not worker.answer(records)
        assert worker.input.poll(0) == worker.labels.poll(0) == []
        wait_until(lambda: threading.active_count() <= threads, "abandoned clients to end")
    finally:
        broker.restart()
    worker.catch_up()
    assert sorted(topics.awaited(scene.output, 20)) == scene.numbered(0, 20)
    topics.write(scene.labels, [b"label"])
    assert [record.value for record in worker.batch(worker.labels)] == [b"label"]
