"""The faults of kafka-python that its adapter works around. A failure here means that one was mended."""

import time
import tomllib
from contextlib import closing
from importlib.metadata import version

import pytest
from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition

from consumers.transports.kafka.cluster import Cluster
from devtools.broker_topics import wait_until


@pytest.fixture
def client():
    return "kafka-python"


@pytest.fixture
def consumer(scene, topics):
    topics.create(scene.input, 2)
    topics.write(scene.input, scene.numbered(0, 4), range(2))
    config = {"group_id": scene.name, "auto_offset_reset": "earliest", "enable_auto_commit": False}
    with KafkaConsumer(scene.input, bootstrap_servers=topics.address, **config) as made:
        yield made


def test_only_the_release_that_is_tested_can_be_installed(pytestconfig):
    project = tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text())["project"]
    assert f"kafka-python=={version('kafka-python')}" in project["dependencies"]


def test_offsets_of_an_aborted_transaction_leak_into_the_next(scene, topics, consumer):
    first, second = (TopicPartition(scene.input, number) for number in range(2))
    wait_until(lambda: consumer.poll(5000), "the join")
    member = consumer.group_metadata()
    with KafkaProducer(bootstrap_servers=topics.address, transactional_id=scene.name) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        with pytest.raises(Exception, match=r"(?i)generation|commit"):
            producer.send_offsets_to_transaction(
                {first: OffsetAndMetadata(2)}, member._replace(generation_id=99)
            )
        producer.abort_transaction()
        producer.begin_transaction()
        producer.send_offsets_to_transaction({second: OffsetAndMetadata(1)}, member)
        producer.commit_transaction()
    wait_until(lambda: consumer.committed(second) == 1, "the commit")
    assert consumer.committed(first) == 2


def test_joins_that_end_between_polls_are_thrown_away(consumer):
    def poll_briefly():
        time.sleep(0.2)
        consumer.poll(0)
        return consumer.group_metadata().generation_id >= 3

    wait_until(poll_briefly, "one member to join its group three times")


def test_the_adapter_never_returns_offsets_from_an_earlier_request(scene, topics):
    topics.create(scene.input)
    partition = (scene.input, 0)
    with closing(Cluster(scene.settings(group=scene.name))) as cluster:
        cluster.retry(lambda: cluster.admin.start_group_at({partition: 1}), "commit")
        with closing(cluster.client.Reader(cluster.options, [scene.input])) as reader:
            group = reader._consumer._coordinator
            group.ensure_coordinator_ready()
            with pytest.raises(Exception, match="Timeout"):
                group.fetch_committed_offsets([TopicPartition(*partition)], timeout_ms=0)
            wait_until(
                lambda: all(f.is_done for f in group._offset_fetch_futures.values()), "the late answer"
            )
            cluster.admin.start_group_at({partition: 2})
            assert cluster.retry(lambda: reader.committed([partition]), "read")[partition].offset == 2
