"""Workers that join and leave a group."""

import threading
import time
from unittest.mock import Mock

import pytest
from confluent_kafka import KafkaException

from consumers.transports.interface import TransportError
from devtools.broker_topics import wait_until


def answered_once(scene, topics, count):
    assert sorted(topics.awaited(scene.output, count)) == scene.numbered(0, count)


def test_workers_of_both_clients_share_the_input_and_take_over_from_one_that_leaves(scene, topics):
    topics.create(scene.input, 4)
    first, second = scene.scorer(), scene.scorer(client="kafka-python")
    sent = 0

    def both_answered():
        nonlocal sent
        topics.write(scene.input, scene.numbered(sent, sent + 4), range(4))
        sent += 4
        return first.answered and second.answered

    first.work_until(both_answered, second)
    first.close()
    both_answered()
    second.work_until(lambda: len(first.answered) + len(second.answered) >= sent)
    answered_once(scene, topics, sent)


def test_a_join_that_ends_between_two_polls_is_kept(scene, topics):
    topics.create(scene.input)
    topics.write(scene.input, [b"x"])
    worker = scene.scorer()
    wait_until(lambda: time.sleep(0.2) or worker.input.poll(0), "a batch")
    assert worker.input.commit([], [])


def test_a_worker_thrown_out_of_its_group_cannot_commit_and_then_skips_nothing(scene, topics):
    topics.create(scene.input, 2)
    topics.write(scene.input, scene.numbered(0, 20), range(2))
    slow = scene.scorer(kafka={"session_timeout_ms": 2000, "max_poll_interval_ms": 2000})
    stale = slow.batch()
    other = scene.scorer()
    other.catch_up()
    other.close()
    assert not slow.answer(stale)
    # Only one partition moves on: a stale offset for the other, leaked from the abort, would show.
    topics.write(scene.input, scene.numbered(20, 25))
    slow.work_until(lambda: len(slow.answered) >= 5)
    slow.close()
    # The group's offsets move a moment after a commit returns.
    wait_until(lambda: scene.scorer().input.lag() == 0, "the group's offsets")
    answered_once(scene, topics, 25)


def test_a_second_worker_of_the_same_name_replaces_the_first_with_a_clear_message(scene, topics):
    topics.create(scene.input)
    topics.write(scene.input, scene.numbered(0, 5))
    first = scene.scorer(worker="twin")
    first.catch_up()
    second = scene.scorer(worker="twin")
    with pytest.raises(TransportError, match=r"another worker named 'twin'.*--worker"):
        first.work_until(lambda: False, second)
    topics.write(scene.input, scene.numbered(5, 10))
    second.work_until(lambda: len(second.answered) >= 5)
    answered_once(scene, topics, 10)


def test_a_worker_that_loses_its_name_once_takes_it_back(scene, topics, caplog):
    topics.create(scene.input)
    topics.write(scene.input, scene.numbered(0, 5))
    worker = scene.scorer(worker="w")
    worker.catch_up()
    # Leaves the name with a member that is gone, as a broker's restart can.
    visitor = scene.scorer(worker="w")
    topics.write(scene.input, scene.numbered(5, 10))
    visitor.batch()
    visitor.close()
    worker.work_until(lambda: len(worker.answered) >= 10)
    assert "joining again" in caplog.text
    answered_once(scene, topics, 10)


def test_a_worker_back_under_its_name_notices_new_partitions(scene, topics):
    topics.create(scene.input)
    for number in range(2):
        topics.write(scene.input, scene.numbered(number, number + 1))
        worker = scene.scorer(worker="w")
        worker.catch_up()
        if number == 0:
            worker.close()
    topics.grow(scene.input, 2)
    topics.write(scene.input, scene.numbered(2, 6), range(2))
    worker.work_until(lambda: len(worker.answered) >= 5)
    answered_once(scene, topics, 6)


@pytest.mark.parametrize("client", ["confluent-kafka"])
def test_a_step_that_never_returns_is_given_up_and_cannot_commit_later(scene, topics):
    topics.create(scene.input)
    topics.write(scene.input, scene.numbered(0, 5))
    worker = scene.scorer(commit_seconds=3)
    records, writer, released = worker.batch(), worker.input._writer, threading.Event()
    producer = writer._producer
    writer._producer = Mock(wraps=producer, send_offsets_to_transaction=lambda *_: released.wait())
    assert not worker.answer(records)
    worker.catch_up()
    released.set()
    with pytest.raises(KafkaException):
        producer.commit_transaction(30)
    answered_once(scene, topics, 5)
