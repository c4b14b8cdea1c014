"""Opening the transport, publishing, and reading one record back."""

import socket
import threading

import pytest

from consumers.settings import WorkerSettings
from consumers.transports.interface import Outgoing, TopicSource, TransportError
from consumers.transports.kafka import fetch, open_transport, publish
from stream_nb.errors import SettingsError


@pytest.fixture
def deaf_address():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unheard.getsockname()[1]}"


def refusal(kind, **given):
    with pytest.raises(kind) as caught, open_transport(WorkerSettings(labels="labels", **given)):
        pass
    return str(caught.value)


def test_an_unreachable_broker_is_named(client, deaf_address, capfd):
    threads = set(threading.enumerate())
    message = refusal(TransportError, bootstrap=deaf_address, client=client, connect_seconds=1)
    assert message.startswith(f"cannot connect to Kafka at {deaf_address}")
    assert capfd.readouterr() == ("", "")
    assert set(threading.enumerate()) <= threads


@pytest.mark.parametrize(
    ("table", "named"),
    [
        ({"no.such.thing": "hunter2"}, "such"),
        ({"isolation.level": "read_uncommitted"}, "isolation_level cannot be changed"),
        ({"sasl_password": "hunter2"}, "unless security_protocol"),
        ({"ssl_cafile": "/no/such/file"}, "ssl_cafile: No such file"),
        ({"reconnect_backoff_ms": "soon"}, "backoff"),
    ],
)
def test_a_bad_client_setting_is_named(client, deaf_address, table, named):
    message = refusal(SettingsError, bootstrap=deaf_address, client=client, kafka=table)
    assert named in message
    assert "hunter2" not in message


def test_a_missing_input_is_named_and_nothing_is_created(scene, topics):
    topics.create(scene.labels)
    with pytest.raises(TransportError, match=f"no topic '{scene.input}'"):
        scene.scorer(labels=scene.labels)
    with pytest.raises(TransportError, match="every name is a topic"):
        scene.scorer(input="mail/inbox.jsonl")
    assert [name for name in topics.partitions() if scene.name in name] == [scene.labels]


def test_publish_creates_the_topic_and_keeps_order_and_keys(scene, topics):
    sent = scene.numbered(0, 25_000)
    assert publish(scene.settings(), scene.labels, (Outgoing(value, value) for value in sent)) == len(sent)
    assert [(m.key(), m.value()) for m in topics.read(scene.labels)] == [(value, value) for value in sent]


def test_publish_says_how_far_it_came_before_an_event_that_is_too_large(scene, topics):
    with pytest.raises(TransportError, match=r"stopped after 2 events.*max\.message\.bytes"):
        publish(scene.settings(), scene.labels, map(Outgoing, [b"a", b"b", b"x" * 2_000_000, b"c"]))
    assert topics.values(scene.labels) == [b"a", b"b"]


def test_records_beyond_the_default_size_pass_where_the_topic_allows(scene, topics):
    topics.create(scene.labels, config={"max.message.bytes": "20000000"})
    publish(scene.settings(), scene.labels, [Outgoing(b"x" * 12_000_000)])
    assert [len(record.value) for record in scene.learner().learn()] == [12_000_000]


def test_a_given_request_size_limits_records_too(scene, topics):
    settings = scene.settings(kafka={"message.max.bytes": "20000"})
    with pytest.raises(TransportError, match="stopped after 1 events: the next has 20000 bytes"):
        publish(settings, scene.labels, [Outgoing(b"x" * 19_872), Outgoing(b"x" * 20_000)])


def test_fetch_reads_one_record_back(scene, topics):
    topics.create(scene.input, 2)
    topics.write(scene.input, scene.numbered(0, 10), range(2))
    topics.expire(scene.input, 1)
    assert fetch(scene.settings(), TopicSource(scene.input, 1, 2)).value == b"000005"
    for partition, offset in [(0, 0), (0, 5), (2, 0), (-1, 0)]:
        with pytest.raises(TransportError, match="no record at"):
            fetch(scene.settings(), TopicSource(scene.input, partition, offset))
