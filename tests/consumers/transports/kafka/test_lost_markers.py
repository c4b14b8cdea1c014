"""Transactions that end while a partition has no leader. Kafka 4.3 and later never write their markers."""

import re
from contextlib import closing
from itertools import product
from unittest.mock import patch

import pytest
from confluent_kafka import admin
from kafka import KafkaAdminClient
from kafka.admin import AbortTransactionSpec
from kafka.structs import TopicPartition

from consumers.diagnosis import diagnose
from consumers.transports.interface import TransportError
from consumers.transports.kafka import markers
from consumers.transports.kafka.client import Interrupted
from consumers.transports.kafka.with_kafka_python.inspector import OFFSETS_TOPIC, Inspector
from devtools.broker import LATEST, SOUND
from devtools.broker_disks import TwoDiskBroker
from devtools.broker_topics import Topics, wait_until

pytestmark = pytest.mark.faults

CLIENTS = ("kafka-python", "confluent-kafka")
SECURED = """\
sasl.enabled.mechanisms=PLAIN
listener.name.sasl.plain.sasl.jaas.config=\
org.apache.kafka.common.security.plain.PlainLoginModule required user_alice="secret";
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
# Several, so that a worker must work out which one holds its group.
offsets.topic.num.partitions=5
"""
ALICE = {"security_protocol": "SASL_PLAINTEXT", "sasl_username": "alice", "sasl_password": "secret"}


@pytest.fixture
def version():
    return LATEST


@pytest.fixture
def broker(broker_tools, tmp_path, version):
    with TwoDiskBroker(tmp_path, {"SASL": "SASL_PLAINTEXT"}, SECURED, version) as running:
        yield running


class Case:
    """A worker that has committed one batch, and is about to commit or abort a second."""

    def __init__(self, scene, topics, outcome, then="goes on", **given):
        self.scene, self.topics, self.outcome, self.then = scene, topics, outcome, then
        self.given = {"group": scene.name, "worker": None if then == "never returns" else "w"} | given
        topics.create(scene.input)
        topics.write(scene.input, scene.numbered(0, 5))
        self.worker = self.start()
        self.worker.catch_up()
        topics.write(scene.input, scene.numbered(5, 10))
        self.writer, records = self.worker.input._writer, self.worker.batch()
        with patch.object(self.writer, "commit"):
            assert self.worker.answer(records)
        # The transaction needs its long time-out, but confluent-kafka can hang for all of it after a restart.
        self.writer._wait = 20

    def start(self, **given):
        return self.scene.scorer(**{"commit_seconds": 300, "connect_seconds": 10} | self.given | given)

    def end(self):
        if self.outcome == "commit":
            self.writer.commit()
        else:
            # What the broker does to a transaction that times out.
            with closing(Inspector(self.options)) as inspector:
                inspector.abort(self.options.transactional_id)
            self.worker.input._drop_writer()
        with closing(Inspector(self.options)) as inspector:
            name = self.options.transactional_id
            wait_until(lambda: inspector.transaction(name).state != "Ongoing", "the transaction to end")
        if self.then != "goes on":
            self.worker.close()

    @property
    def options(self):
        return self.worker.input._cluster.options

    def resume(self):
        """Give the third batch the other outcome, which a marker that is still missing would take too."""
        worker = self.worker if self.then == "goes on" else self.start()
        self.topics.write(self.scene.input, self.scene.numbered(10, 15))
        if self.outcome == "commit":
            writer = worker.input._cluster.client.Writer
            with patch.object(writer, "commit", side_effect=Interrupted("cut off")) as commit:
                worker.work_until(lambda: commit.called)
        worker.work_until(lambda: worker.answered and worker.answered[-1].value == b"000014")

    def assert_exact(self):
        answers = self.topics.awaited(self.scene.output, 15)
        assert answers == self.scene.numbered(0, 15), (self.scene.given["client"], self.outcome, self.then)


def lose_markers(broker, cases, names):
    broker.keep_on_second_disk(names)
    broker.fail_disk(names)
    for case in cases:
        case.end()
    broker.restart()


@pytest.mark.parametrize(("version", "place"), [(LATEST, "output"), (LATEST, "offsets"), (SOUND, "output")])
def test_nothing_is_lost_or_repeated(broker, topics, new_scene, caplog, version, place):
    kinds = product(CLIENTS, ("commit", "abort"), ("goes on", "restarts", "never returns"))
    cases = [Case(new_scene(client), topics, outcome, then) for client, outcome, then in kinds]
    lose_markers(
        broker, cases, [case.scene.output for case in cases] if place == "output" else [OFFSETS_TOPIC]
    )
    for case in cases:
        case.resume()
        case.assert_exact()
        written = re.findall(rf"lost the (\w+) marker of the transaction of '{case.scene.name}", caplog.text)
        assert written == ([case.outcome] if version == LATEST else [])
        found = diagnose(case.scene.settings(input=case.scene.input, output=case.scene.output, **case.given))
        assert any("Kafka 4.3 or later" in text for _, text in list(found)) == (version == LATEST)


def allow(topics, kind, name, *operations):
    rule = (admin.ResourceType[kind], name, admin.ResourcePatternType.PREFIXED, "User:alice", "*")
    if kind == "BROKER":
        rule = (*rule[:2], admin.ResourcePatternType.LITERAL, *rule[3:])
    rules = [
        admin.AclBinding(*rule, admin.AclOperation[op], admin.AclPermissionType.ALLOW) for op in operations
    ]
    for answer in topics.admin.create_acls(rules).values():
        answer.result()
    for operation in operations:
        wanted = admin.AclBindingFilter(*rule, admin.AclOperation[operation], admin.AclPermissionType.ANY)
        wait_until(lambda wanted=wanted: topics.admin.describe_acls(wanted).result(), "the access rules")


@pytest.mark.parametrize("place", ["output", "offsets"])
def test_a_worker_that_may_not_write_the_marker_stops_until_it_may(
    broker, topics, new_scene, monkeypatch, place
):
    cases = []
    for client, outcome in zip(CLIENTS, ("abort", "commit"), strict=True):
        scene = new_scene(client)
        allow(topics, "TOPIC", scene.input, "READ")
        allow(topics, "TOPIC", scene.output, "WRITE", "CREATE")
        allow(topics, "GROUP", scene.name, "READ")
        allow(topics, "TRANSACTIONAL_ID", f"{scene.name}.", "WRITE")
        cases.append(
            Case(scene, topics, outcome, "restarts", bootstrap=broker.addresses["SASL"], kafka=ALICE)
        )
    lose_markers(
        broker, cases, [case.scene.output for case in cases] if place == "output" else [OFFSETS_TOPIC]
    )
    topics = Topics(broker.address)
    monkeypatch.setattr(markers, "_EXPIRY_SECONDS", 0)
    for case in cases:
        name = case.scene.output if place == "output" else case.scene.input
        with pytest.raises(TransportError, match=f"open for 3 seconds in .*'{name}' partition 0.*Grant"):
            case.start(commit_seconds=1).batch()
    for name in (OFFSETS_TOPIC, *(case.scene.output for case in cases)):
        allow(topics, "TOPIC", name, "READ")
    for case in cases:
        with pytest.raises(TransportError, match=f"lost the {case.outcome} marker.*ALTER on the cluster"):
            case.start()
    allow(topics, "BROKER", "kafka-cluster", "ALTER")
    for case in cases:
        case.resume()
        case.assert_exact()


def test_a_marker_of_unknown_outcome_stops_the_worker_until_it_is_aborted(broker, topics, new_scene):
    case = Case(new_scene("kafka-python"), topics, "abort", "restarts")
    lose_markers(broker, [case], [case.scene.output])
    # A new producer, such as an earlier release would start, makes the coordinator forget the outcome.
    topics.producer(transactional_id=case.options.transactional_id).init_transactions(60)
    command = f"abort --topic {case.scene.output} --partition 0 --start-offset 6`"
    with pytest.raises(TransportError, match=command):
        case.start()
    partition = TopicPartition(case.scene.output, 0)
    with closing(KafkaAdminClient(bootstrap_servers=broker.address)) as tool:
        [stuck] = tool.describe_producers([partition])[partition].active_producers
        tool.abort_transaction(
            AbortTransactionSpec(partition, stuck.producer_id, stuck.producer_epoch, stuck.coordinator_epoch)
        )
    case.resume()
    case.assert_exact()
