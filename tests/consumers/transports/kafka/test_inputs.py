import base64
import json
import logging

import pytest

from consumers.transports.interface import Outgoing, TransportError
from consumers.transports.kafka.options import FETCH_BYTES
from devtools.broker_topics import wait_until


def test_each_input_of_several_topics_is_answered_once_across_a_restart(scene, topics, caplog):
    names = [scene.input, f"{scene.input}2"]
    for number, name in enumerate(names):
        topics.create(name, 2)
        topics.write(name, scene.numbered(50 * number, 50 * number + 50), range(2))
    caplog.set_level(logging.INFO)
    first = scene.scorer(input=names, batch_size=10)
    assert "backlog of 100 records" in caplog.text
    assert first.input.lag() == 100
    first.work_until(lambda: first.answered)
    assert len(first.batch()) <= 10
    first.close()
    second = scene.scorer(input=names[::-1])
    second.catch_up()
    assert second.input.lag() == 0
    assert sorted(topics.awaited(scene.output, 100)) == scene.numbered(0, 100)


def test_starting_at_the_latest_skips_only_what_was_there_at_first(scene, topics):
    topics.create(scene.input)
    topics.write(scene.input, [b"old"])
    scene.scorer(start="latest").close()
    topics.grow(scene.input, 2)
    topics.write(scene.input, [b"a", b"b"], range(2))
    scene.scorer(start="latest").catch_up()
    assert sorted(topics.awaited(scene.output, 2)) == [b"a", b"b"]


def test_aborted_upstream_transactions_are_passed_over(scene, topics):
    producer = topics.producer(transactional_id=scene.name)
    producer.init_transactions()
    topics.create(scene.input)
    for value in (b"aborted", b"kept", b"aborted"):
        producer.begin_transaction()
        producer.produce(scene.input, value)
        producer.flush()
        producer.commit_transaction() if value == b"kept" else producer.abort_transaction()
    scene.scorer().catch_up()
    assert topics.awaited(scene.output, 1) == [b"kept"]
    assert [record.value for record in scene.open(labels=scene.input).learn()] == [b"kept"]


def test_routes_keys_and_dead_letters_share_the_transaction(scene, topics):
    topics.create(scene.input)
    topics.create(scene.output, 5)
    topics.write(scene.input, [b"x"])
    spam = f"{scene.name}-spam"
    worker = scene.scorer(routes={"spam": spam})
    worker.batch()
    keyed = [Outgoing(b"ham", key) for key in scene.numbered(0, 20)]
    assert worker.input.commit([*keyed, Outgoing(b"spam", None, spam)], [Outgoing(b"bad")])
    wait_until(
        lambda: topics.values(spam) == [b"spam"] and topics.values(scene.dead_letters) == [b"bad"], "both"
    )
    # As Java's client would place them, so that a key's predictions stay beside its other records.
    producer = topics.producer(partitioner="murmur2")
    for letter in keyed:
        producer.produce(scene.output, b"java", letter.key)
    producer.flush()
    wait_until(lambda: len(topics.values(scene.output)) == 40, "the predictions")
    assert len({(message.key(), message.partition()) for message in topics.read(scene.output)}) == 20


def test_a_dead_letter_too_large_for_its_topic_is_cut(scene, topics):
    topics.create(scene.input)
    for name in (scene.output, scene.dead_letters):
        topics.create(name, config={"max.message.bytes": "10000"})
    topics.write(scene.input, [b"x"])
    worker = scene.scorer()
    worker.batch()
    original = bytes(range(256)) * 1000
    bad = {"source": {"offset": 1}, "reason": "not JSON", "value": base64.b64encode(original).decode()}
    largest = b"x" * (10_000 - 128)
    predictions = [Outgoing(largest)] * 3
    assert worker.input.commit(
        predictions + [Outgoing(b"y" * 100)] * 500, [Outgoing(json.dumps(bad).encode())]
    )
    wait_until(lambda: len(topics.values(scene.output)) == 503 and topics.values(scene.dead_letters), "both")
    [cut] = map(json.loads, topics.values(scene.dead_letters))
    assert (cut["source"], cut["reason"], cut["truncated"]) == ({"offset": 1}, "not JSON", True)
    assert original.startswith(base64.b64decode(cut["value"]))
    assert len(cut["value"]) > 4000


def test_an_output_that_refuses_a_prediction_stops_the_worker_with_the_input_unread(scene, topics):
    topics.create(scene.input)
    topics.create(scene.output, config={"cleanup.policy": "compact"})
    topics.write(scene.input, [b"no key"])
    with pytest.raises(TransportError, match=f"cannot commit answers to {scene.output}"):
        scene.scorer().catch_up()
    assert scene.scorer().input.lag() == 1


def test_a_backlog_of_large_records_comes_in_bounded_batches(scene, topics):
    topics.create(scene.input, 4)
    topics.write(scene.input, [b"x" * 100_000] * 1500, range(4))
    worker, sizes = scene.scorer(), []
    while sum(sizes) < 150_000_000:
        sizes.append(sum(len(record.value) for record in worker.batch()))
        assert worker.input.commit([], [])
    assert max(sizes) <= 5 * FETCH_BYTES


def test_input_that_expired_unread_is_refused_unless_accepted(scene, topics):
    topics.create(scene.input)
    topics.write(scene.input, scene.numbered(0, 3))
    worker = scene.scorer()
    worker.catch_up()
    worker.close()
    topics.write(scene.input, scene.numbered(3, 10))
    topics.expire(scene.input, 8)
    worker = scene.scorer()
    with pytest.raises(TransportError, match=r"offsets 3 to 7 expired.*--accept-input-loss"):
        worker.catch_up()
    worker.close()
    scene.scorer(accept_input_loss=True).catch_up()
    assert topics.awaited(scene.output, 5) == scene.numbered(0, 3) + scene.numbered(8, 10)


@pytest.mark.parametrize("accepted", [False, True])
def test_an_input_recreated_under_a_running_worker(scene, topics, accepted):
    topics.create(scene.input)
    topics.write(scene.input, scene.numbered(0, 3))
    worker = scene.scorer(accept_input_loss=accepted)
    worker.catch_up()
    topics.delete(scene.input)
    topics.create(scene.input)
    topics.write(scene.input, scene.numbered(3, 10))
    if accepted:
        worker.work_until(lambda: len(worker.answered) >= 10)
        assert [record.value for record in worker.answered] == scene.numbered(0, 10)
    else:
        with pytest.raises(TransportError, match=r"recreated.*--accept-input-loss"):
            worker.batch()


def test_topics_deleted_under_a_running_worker_are_waited_for_and_not_created(scene, topics, caplog):
    names = scene.input, scene.labels, scene.output
    for name in names:
        topics.create(name, 3)
    topics.write(scene.input, [b"x"])
    worker = scene.scorer(labels=scene.labels, kafka={"metadata_max_age_ms": 100})
    worker.learn()
    worker.catch_up()
    for name in names:
        topics.delete(name)
    # Each turn pauses, so both clients have time to ask for the topics many times.
    for _ in range(10):
        assert worker.input.poll(0.05) == worker.labels.poll(0.05) == []
    wait_until(lambda: worker.input.poll(0.05) or f"no topic '{scene.name}" in caplog.text, "a warning")
    assert not set(names) & set(topics.partitions())


def test_a_compacted_topic_is_read_across_its_holes(scene, topics):
    eager = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    topics.create(scene.input, config=eager)
    producer = topics.producer()

    def compacted():
        producer.produce(scene.input, b"last", b"rolls the segment")
        producer.flush()
        return b"superseded" not in topics.values(scene.input)

    for key, value in [(b"a", b"superseded"), (b"b", b"superseded"), (b"a", b"kept"), (b"b", None)]:
        producer.produce(scene.input, value, key)
    wait_until(compacted, "compaction")
    worker = scene.scorer()
    worker.catch_up()
    for records in (worker.answered, scene.open(labels=scene.input).learn()):
        assert [(r.source.offset, r.value) for r in records[:2]] == [(2, b"kept"), (3, None)]
