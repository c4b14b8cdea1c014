import pytest

from consumers.transports.interface import Outgoing, TopicSource, TransportError
from devtools.broker_topics import wait_until
from stream_nb.state import Position


def values(records):
    return sorted(record.value for record in records)


def test_labels_resume_from_their_positions_with_either_client(scene, topics):
    topics.create(scene.labels, 3)
    topics.write(scene.labels, scene.numbered(0, 30), range(3))
    first = scene.learner(batch_size=7)
    assert values(first.learn()) == scene.numbered(0, 30)
    assert first.labels.lag() == 0
    saved = first.labels.positions() | {"labels.jsonl": Position(5, "a file")}
    topics.write(scene.labels, scene.numbered(30, 40), range(3))
    for client in ("kafka-python", "confluent-kafka"):
        second = scene.learner(client=client)
        assert values(second.learn(saved)) == scene.numbered(30, 40)
        assert second.labels.positions()["labels.jsonl"] == Position(5, "a file")


def test_seeking_back_forgets_what_was_already_fetched(scene, topics):
    topics.create(scene.labels)
    topics.write(scene.labels, scene.numbered(0, 100))
    worker = scene.learner(batch_size=10)
    worker.labels.seek({})
    read = len(worker.batch(worker.labels))
    saved = worker.labels.positions()
    assert saved[f"{scene.labels}/0"].offset == read
    worker.batch(worker.labels)
    assert values(worker.learn(saved)) == scene.numbered(read, 100)


def test_records_keep_key_headers_time_and_tombstones(scene, topics):
    topics.create(scene.labels)
    producer = topics.producer()
    producer.produce(
        scene.labels, None, b"k", headers=[("label", b"spam"), ("empty", None)], timestamp=2**41 - 10**12
    )
    producer.flush()
    [record] = scene.learner().learn()
    assert (record.value, record.key, record.timestamp) == (None, b"k", 2**41 - 10**12)
    assert list(record.headers) == [("label", b"spam"), ("empty", None)]
    assert record.source == TopicSource(scene.labels, 0, 0)


def test_every_codec_is_read(scene, topics):
    topics.create(scene.labels)
    sent = {codec: codec.encode() * 1000 for codec in ("gzip", "lz4", "snappy", "zstd")}
    for codec, value in sent.items():
        topics.write(scene.labels, [value], compression_type=codec)
    assert values(scene.learner().learn()) == list(sent.values())


def test_a_partition_added_later_is_read_from_its_start(scene, topics):
    topics.create(scene.labels)
    worker = scene.learner()
    assert worker.learn() == []
    topics.grow(scene.labels, 2)
    topics.write(scene.labels, [b"new"], range(1, 2))
    assert values(worker.batch(worker.labels)) == [b"new"]


def test_an_expired_start_is_refused_unless_accepted(scene, topics):
    topics.create(scene.labels)
    topics.write(scene.labels, scene.numbered(0, 10))
    topics.expire(scene.labels, 6)
    with pytest.raises(TransportError, match=r"offsets 0 to 5 expired.*--accept-label-loss"):
        scene.learner().learn()
    with pytest.raises(TransportError, match="offsets 4 to 5 expired"):
        scene.learner().learn({f"{scene.labels}/0": Position(4)})
    assert values(scene.learner(accept_label_loss=True).learn()) == scene.numbered(6, 10)


def test_retention_passing_a_running_reader_stops_it(scene, topics):
    topics.create(scene.labels)
    topics.write(scene.labels, [b"x" * 500_000] * 100)
    worker = scene.learner(batch_size=1)
    worker.labels.seek({})
    worker.batch(worker.labels)
    topics.expire(scene.labels, 99)
    with pytest.raises(TransportError, match=r"to 98 expired.*--accept-label-loss"):
        wait_until(lambda: worker.labels.poll(0.05) and False, "the refusal")


def test_a_recreated_topic_is_noticed_even_when_it_is_longer(scene, topics):
    topics.create(scene.labels)
    topics.write(scene.labels, scene.numbered(0, 3))
    running = scene.learner()
    running.learn()
    saved = running.labels.positions()
    topics.delete(scene.labels)
    topics.create(scene.labels)
    topics.write(scene.labels, scene.numbered(10, 20))
    with pytest.raises(TransportError, match=r"recreated.*--accept-label-loss"):
        running.batch(running.labels)
    assert running.labels.positions() == saved
    with pytest.raises(TransportError, match="recreated"):
        scene.learner().learn(saved)
    assert values(scene.learner(accept_label_loss=True).learn(saved)) == scene.numbered(10, 20)


def test_bad_labels_go_to_a_topic_beside_the_labels(scene, topics):
    topics.create(scene.labels)
    scene.learner().labels.reject([Outgoing(b"{}", b"where")])
    assert [(m.key(), m.value()) for m in topics.read(f"{scene.labels}.dead-letters")] == [(b"where", b"{}")]


@pytest.mark.parametrize(
    ("config", "warning"),
    [
        ({}, "labels expire (retention.ms=604800000)"),
        ({"retention.ms": "-1", "retention.bytes": "1000"}, "labels expire (retention.bytes=1000)"),
        ({"cleanup.policy": "compact"}, "it is compacted"),
        ({"retention.ms": "-1"}, None),
    ],
)
def test_a_worker_warns_of_a_topic_that_does_not_keep_every_label(scene, topics, caplog, config, warning):
    topics.create(scene.labels, config=config)
    scene.learner()
    said = [message for message in caplog.messages if message.startswith(f"{scene.labels}: ")]
    assert [warning in message for message in said] == ([True] if warning else [])
