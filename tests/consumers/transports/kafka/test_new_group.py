"""A group without offsets, which may be new or may have lost them."""

import json
from contextlib import suppress

import pytest
from confluent_kafka import KafkaException

from consumers.diagnosis import diagnose
from consumers.transports.interface import Outgoing, TransportError
from devtools.broker_topics import wait_until


def answer_all(worker):
    """Like `catch_up`, but each prediction has a `source`."""
    while not worker.input.caught_up():
        records = worker.batch()
        sources = [{"topic": r.source.topic, "partition": 0, "offset": r.source.offset} for r in records]
        worker.input.commit([Outgoing(json.dumps({"source": source}).encode()) for source in sources], [])


def expire(topics, group):
    """Delete the group, which is what the broker does when its offsets expire."""

    def deleted():
        with suppress(KafkaException):
            return topics.admin.delete_consumer_groups([group])[group].result() is None

    wait_until(deleted, "the group to be empty")


def offsets_answered(topics, scene, count):
    return [json.loads(value)["source"]["offset"] for value in topics.awaited(scene.output, count)]


@pytest.fixture
def given(scene, topics):
    """The settings of a group that has answered three records."""
    topics.create(scene.input)
    topics.write(scene.input, scene.numbered(0, 3))
    worker = scene.scorer(group=scene.name)
    answer_all(worker)
    worker.close()
    topics.awaited(scene.output, 3)
    return {"group": scene.name, "input": scene.input, "output": scene.output}


def test_a_group_whose_offsets_expired_stops_unless_that_is_accepted(scene, topics, given):
    expire(topics, scene.name)
    with pytest.raises(TransportError, match=f"'{scene.name}' has no offsets.*--accept-new-group.*again"):
        scene.scorer(**given)
    with pytest.raises(TransportError, match="skip all the input"):
        scene.scorer(**given, start="latest")
    problems = [text for level, text in diagnose(scene.settings(**given)) if level == "problem"]
    assert any("--accept-new-group" in text for text in problems)
    answer_all(scene.scorer(**given, accept_new_group=True))
    assert offsets_answered(topics, scene, 6) == [0, 1, 2] * 2
    assert scene.scorer(**given).input.lag() == 0


def test_it_stops_although_the_predictions_have_expired_too(scene, topics, given):
    expire(topics, scene.name)
    topics.expire(scene.output, 4)
    with pytest.raises(TransportError, match="has no offsets"):
        scene.scorer(**given)


def test_it_stops_if_they_expire_while_it_waits_for_a_model(scene, topics, given):
    worker = scene.scorer(**given)
    expire(topics, scene.name)
    with pytest.raises(TransportError, match="has no offsets"):
        worker.batch()


def test_a_worker_that_has_answered_nothing_keeps_the_start_that_it_chose(scene, topics):
    topics.create(scene.input)
    topics.write(scene.input, [b"old"])
    worker = scene.scorer(group=scene.name, start="latest")
    expire(topics, scene.name)
    topics.write(scene.input, [b"new"])
    assert [record.value for record in worker.batch()] == [b"new"]


def test_another_input_may_start_on_the_same_output_but_not_under_a_new_default_name(scene, topics, given):
    other = f"{scene.input}2"
    topics.create(other)
    topics.write(other, [b"x"])
    with pytest.raises(TransportError, match="give that as --group"):
        scene.scorer(input=[scene.input, other])
    assert scene.scorer(input=other).input.lag() == 1
    assert scene.scorer(input=[scene.input, other], group=scene.name).input.lag() == 1
