import json
import random
import uuid

import pytest

from devtools.broker_topics import Topics
from stream_nb import StreamNB
from stream_nb.snapshots import SnapshotFolder


@pytest.fixture
def topic(broker, desk):
    class Topic:
        name, topics = uuid.uuid4().hex, Topics(broker.address)

        def write(self, partition, events):
            self.topics.write(
                self.name, [json.dumps(e).encode() for e in events], range(partition, partition + 1)
            )

        def given(self, **more):
            streams = {"labels": self.name, "input": (), "output": None}
            return streams | {"bootstrap": broker.address, "connect_seconds": 60} | more

    Topic.topics.create(Topic.name, 3)
    return Topic()


@pytest.mark.parametrize("classifier", [{}, {"half_life": "30d"}])
def test_workers_that_read_the_partitions_in_different_orders_agree(desk, topic, classifier):
    chance = random.Random(0)

    def event():
        number = chance.randrange(40)
        return {
            "id": number,
            "text": f"message {'abcdefg'[number % 7]}",
            "label": chance.choice(["ham", "spam"]),
            "timestamp": 1.6e9 + 86_400 * chance.randrange(3),
            "automatic": chance.random() < 0.3,
            "retract": chance.random() < 0.1,
        }

    for partition in 2, 1, 0:
        topic.write(partition, [event() for _ in range(100)])
        desk.run(**topic.given(classifier=classifier, client="kafka-python"))
    late = desk.run(**topic.given(classifier=classifier, model="late", batch_size=11)).model
    assert 20 < late.class_count_.sum() <= 40
    assert desk.table() == desk.table(late)


def test_every_worker_and_restart_skips_the_bad_offsets(desk, topic):
    def teach(partition, label, count):
        topic.write(partition, [{"text": desk.spam, "label": label}] * count)

    teach(0, "spam", 5)
    desk.run(**topic.given())
    good = SnapshotFolder("model").entries()[0].name
    for partition, label, count in (0, "spam", 2), (0, "bad", 20), (0, "spam", 3), (1, "ham", 30):
        teach(partition, label, count)
    with desk.running(**topic.given(batch_size=4)) as one, desk.running(**topic.given()) as other:
        assert desk.counts(one.model)["bad"] == 20
        skips = f"--skip {topic.name}/0:7-26 --skip {topic.name}/2:0-9"
        desk.command(f"snapshot restore {good} --model model {skips}")
        for worker in one, other:
            desk.wait(lambda worker=worker: worker.model.progress.generation == 1)
            assert desk.counts(worker.model) == {"ham": 30, "spam": 10}
    # Restarts in the middle of a range, and past it.
    for label, count in ("bad", 4), ("bad", 6), ("ham", 1):
        teach(2, label, count)
        desk.run(**topic.given())
    assert desk.counts(StreamNB.load("model")) == {"ham": 31, "spam": 10}
