"""TLS, mutual TLS, SASL and access rules, on a second broker whose certificates and users are made here."""

import logging
import re
import shutil
import subprocess
from itertools import chain, product, repeat
from unittest.mock import DEFAULT, patch

import pytest
from confluent_kafka import admin

from consumers.configuration import load_settings
from consumers.diagnosis import diagnose
from consumers.settings import WorkerSettings
from consumers.transports.interface import Outgoing, TransportError
from consumers.transports.kafka import markers, publish
from consumers.transports.kafka.client import Interrupted
from consumers.transports.kafka.options import Options
from consumers.transports.kafka.with_kafka_python import inspector
from consumers.transports.kafka.with_kafka_python.inspector import Inspector
from consumers.worker.worker import run_worker
from devtools.broker import Broker
from devtools.broker_topics import Topics, wait_until
from stream_nb.errors import StreamNBError

PASSWORD = "correct-horse"
LISTENERS = {"TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_SSL"}
PROPERTIES = """\
ssl.keystore.type=PEM
ssl.keystore.location={keys}/broker.pem
ssl.truststore.type=PEM
ssl.truststore.location={keys}/ca.crt
listener.name.mutual.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.sasl.plain.sasl.jaas.config={logins}.plain.PlainLoginModule required user_alice="{password}";
listener.name.sasl.scram-sha-256.sasl.jaas.config={logins}.scram.ScramLoginModule required;
listener.name.sasl.scram-sha-512.sasl.jaas.config={logins}.scram.ScramLoginModule required;
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
allow.everyone.if.no.acl.found=true
super.users=User:ANONYMOUS
# As on Azure Event Hubs, a larger request closes the connection.
socket.request.max.bytes=1046528
"""


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")

    def certify(name, *more):
        command = f"openssl req -x509 -newkey rsa:2048 -subj /CN={name} -keyout {name}.key -out {name}.crt"
        subprocess.run([*command.split(), *more], cwd=folder, check=True, capture_output=True)

    signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    certify("ca", "-nodes", "-addext", "keyUsage=keyCertSign")
    certify("stranger", "-nodes")
    certify("broker", "-nodes", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    certify("client", "-passout", f"pass:{PASSWORD}", *signed)
    (folder / "broker.pem").write_text(
        (folder / "broker.key").read_text() + (folder / "broker.crt").read_text()
    )
    (folder / "password").write_text(f"{PASSWORD}\n")
    return folder


@pytest.fixture(scope="module")
def broker(broker_tools, keys, tmp_path_factory):
    properties = PROPERTIES.format(keys=keys, password=PASSWORD, logins="org.apache.kafka.common.security")
    with Broker(tmp_path_factory.mktemp("secure"), listeners=LISTENERS, properties=properties) as running:
        yield running


@pytest.fixture(scope="module")
def topics(broker):
    made = Topics(broker.address)
    for name, mechanism in product(("alice", "scram-only"), ("SCRAM_SHA_256", "SCRAM_SHA_512")):
        user = admin.UserScramCredentialUpsertion(
            name, admin.ScramCredentialInfo(admin.ScramMechanism[mechanism], 4096), PASSWORD.encode()
        )
        made.admin.alter_user_scram_credentials([user])[name].result()
    return made


@pytest.fixture
def secured(broker, keys):
    """The settings that reach a listener, with `changes`."""

    def settings(listener, **changes):
        kafka = {"security_protocol": LISTENERS[listener], "ssl_cafile": str(keys / "ca.crt")}
        if listener == "MUTUAL":
            kafka |= {"ssl_certfile": str(keys / "client.crt"), "ssl_keyfile": str(keys / "client.key")}
            kafka |= {"ssl_password_file": str(keys / "password")}
        if listener == "SASL":
            kafka |= {"sasl.username": "alice", "sasl.password": PASSWORD}
        return {"bootstrap": broker.addresses[listener], "kafka": kafka | changes}

    return settings


@pytest.mark.parametrize("way", ["TLS", "MUTUAL", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_the_whole_job_runs_and_logs_no_secret(scene, topics, secured, way, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    for name in (scene.labels, scene.input):
        topics.create(name)
        topics.write(name, [b"private words"])
    given = secured(way) if way in LISTENERS else secured("SASL", sasl_mechanism=way)
    worker = scene.scorer(labels=scene.labels, **given)
    assert len(worker.learn()) == 1
    worker.catch_up()
    wait_until(lambda: topics.values(scene.output) == [b"private words"], "the prediction")
    logged = caplog.text + "".join(capfd.readouterr())
    assert "backlog" in logged
    assert PASSWORD not in logged
    assert "private words" not in logged


def test_the_names_of_librdkafka_choose_the_mechanism(scene, topics, broker, keys):
    kafka = {"security.protocol": "SASL_SSL", "ssl.ca.location": str(keys / "ca.crt")}
    kafka |= {"sasl.mechanisms": "SCRAM-SHA-512", "sasl.username": "scram-only", "sasl.password": PASSWORD}
    settings = scene.settings(bootstrap=broker.addresses["SASL"], kafka=kafka)
    assert publish(settings, scene.labels, [Outgoing(b"x")]) == 1


def test_no_request_is_too_large_for_event_hubs(scene, topics):
    topics.create(scene.labels, 40)
    events = [Outgoing(b"x" * 2000, key) for key in scene.numbered(0, 3000)]
    with pytest.raises(TransportError, match="stopped after 3001 events: the next has 1047000 bytes"):
        publish(
            scene.settings(), scene.labels, [*events, *(Outgoing(b"x" * n) for n in (1_044_000, 1_047_000))]
        )
    assert len(topics.values(scene.labels)) == 3001


def test_secrets_come_from_the_environment_and_reach_no_snapshot(
    scene, topics, broker, keys, monkeypatch, tmp_path
):
    table = {"SECURITY_PROTOCOL": "sasl_ssl", "SSL_CAFILE": keys / "ca.crt", "RECONNECT_BACKOFF_MS": 20}
    for name, value in (table | {"SASL_USERNAME": "alice", "SASL_PASSWORD": PASSWORD}).items():
        monkeypatch.setenv(f"STREAM_NB_KAFKA__{name}", str(value))
    settings = load_settings(**scene.given | {"bootstrap": broker.addresses["SASL"]})
    assert [level for level, _ in diagnose(settings)] == ["ok"]
    topics.create(scene.labels)
    topics.write(scene.labels, [b'{"text": "hello", "label": "ham"}'])
    run_worker(
        settings.model_copy(update={"labels": scene.labels, "model": str(tmp_path), "until_idle": True})
    )
    [snapshot] = tmp_path.glob("*.safetensors")
    assert scene.labels.encode() in snapshot.read_bytes()
    assert PASSWORD.encode() not in snapshot.read_bytes()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("password", "(?i)authentication"), ("authority", "certificate verify failed"), ("key", "(?i)key")],
)
def test_a_refused_connection_says_why_and_shows_no_secret(scene, topics, secured, keys, fault, cause):
    given = {
        "password": secured("SASL", **{"sasl.password": "wrong-horse"}),
        "authority": secured("TLS", ssl_cafile=str(keys / "stranger.crt")),
        "key": secured("MUTUAL", ssl_keyfile=str(keys / "stranger.key")),
    }[fault]

    def says_why():
        with pytest.raises(StreamNBError) as caught:
            scene.learner(connect_seconds=2, **given)
        assert "horse" not in str(caught.value)
        return re.search(cause, str(caught.value))

    # On a loaded machine the time may run out before the broker has refused.
    wait_until(says_why, "the cause to be named")


def allow_only(topics, kind, name, *operations):
    rule = (admin.ResourceType[kind], name, admin.ResourcePatternType.LITERAL, "User:alice", "*")
    rules = [
        admin.AclBinding(*rule, admin.AclOperation[op], admin.AclPermissionType.ALLOW) for op in operations
    ]
    for answer in topics.admin.create_acls(rules).values():
        answer.result()
    wanted = admin.AclBindingFilter(*rule, admin.AclOperation.ANY, admin.AclPermissionType.ANY)
    wait_until(lambda: len(topics.admin.describe_acls(wanted).result()) >= len(rules), "the access rules")


def test_missing_permissions_are_named_and_the_documented_ones_suffice(scene, topics, secured):
    topics.create(scene.input)
    topics.write(scene.input, [b"x"])
    topics.create(scene.output)
    topics.create(scene.dead_letters)
    given = secured("SASL") | {"group": scene.name, "worker": "w"}
    needs = [
        ("TOPIC", scene.input, "READ", "may not read"),
        ("TOPIC", scene.output, "WRITE", "may not write"),
        ("TRANSACTIONAL_ID", f"{scene.name}.w", "WRITE", "cannot start transactions"),
        ("GROUP", scene.name, "READ", "(?i)group ?authorization"),
    ]
    for kind, name, _, _ in needs:
        allow_only(topics, kind, name, "DESCRIBE")
    found = diagnose(scene.settings(input=scene.input, output=scene.output, **given))
    assert sum("may not" in text for level, text in found if level == "problem") == 2
    for kind, name, operation, refusal in needs:
        with pytest.raises(TransportError, match=refusal):
            scene.scorer(**given).catch_up()
        allow_only(topics, kind, name, "DESCRIBE", operation)
    scene.scorer(**given).catch_up()
    wait_until(lambda: topics.values(scene.output) == [b"x"], "the prediction")


@pytest.mark.parametrize("client", ["confluent-kafka"])
@pytest.mark.parametrize("way", ["text", "folder", "any name", "unverified"])
def test_the_guard_of_markers_takes_the_tls_settings_of_librdkafka(
    scene, topics, secured, keys, tmp_path, caplog, way
):
    topics.create(scene.input)
    topics.write(scene.input, [b"x"])
    given = secured("MUTUAL", ssl_endpoint_identification_algorithm="https", ssl_curves_list="X25519")
    kafka = given["kafka"]
    if way == "text":
        for name, file in {"ca": "ca.crt", "certificate": "client.crt", "key": "client.key"}.items():
            kafka[f"ssl.{name}.pem"] = (keys / file).read_text()
        del kafka["ssl_cafile"], kafka["ssl_certfile"], kafka["ssl_keyfile"]
    elif way == "folder":
        shutil.copy(keys / "ca.crt", tmp_path)
        subprocess.run(["openssl", "rehash", tmp_path], check=True)
        kafka["ssl_cafile"] = str(tmp_path)
    elif way == "any name":
        given["bootstrap"] = given["bootstrap"].replace("127.0.0.1", "localhost")
        kafka["ssl_endpoint_identification_algorithm"] = "none"
    else:
        kafka |= {"ssl_cafile": str(keys / "stranger.crt"), "enable.ssl.certificate.verification": "false"}
    worker = scene.scorer(**given)
    worker.catch_up()
    assert worker.input._guard._needed
    assert "KAFKA-20734" not in caplog.text


@pytest.mark.parametrize("fault", ["authority", "name"])
def test_the_guard_of_markers_checks_the_brokers_certificate(broker, keys, fault):
    authority = (keys / ("stranger.crt" if fault == "authority" else "ca.crt")).read_text()
    address = broker.addresses["TLS"].replace("127.0.0.1", "localhost" if fault == "name" else "127.0.0.1")
    kafka = {"security_protocol": "SSL", "ssl_ca_pem": authority}
    with pytest.raises(Interrupted):
        Inspector(Options(WorkerSettings(bootstrap=address, kafka=kafka, connect_seconds=1)))


@pytest.mark.parametrize("client", ["confluent-kafka"])
def test_a_key_store_turns_the_guard_of_markers_off_with_a_warning(
    scene, topics, secured, keys, tmp_path, caplog
):
    topics.create(scene.input)
    store, password = tmp_path / "client.p12", f"pass:{PASSWORD}"
    command = (
        f"openssl pkcs12 -export -in client.crt -inkey client.key -passin {password} -passout {password}"
    )
    subprocess.run([*command.split(), "-out", store], cwd=keys, check=True)
    scene.scorer(**secured("TLS", ssl_keystore_location=str(store), ssl_keystore_password=PASSWORD))
    assert re.search("KAFKA-20734.*kafka-python has no setting ssl_keystore_location", caplog.text)


@pytest.mark.parametrize("client", ["confluent-kafka"])
def test_a_failed_connection_does_not_turn_the_guard_of_markers_off(scene, topics, secured):
    topics.create(scene.input)
    with patch.object(inspector, "build", wraps=inspector.build) as build:
        build.side_effect = chain([Interrupted("the broker is restarting")], repeat(DEFAULT))
        assert scene.scorer(**secured("TLS")).input._guard._needed


def test_another_programs_long_transaction_does_not_hold_up_a_user_with_few_rights(
    scene, topics, secured, monkeypatch
):
    monkeypatch.setattr(markers, "_EXPIRY_SECONDS", 0)
    topics.create(scene.input)
    topics.create(scene.output)
    allow_only(topics, "TOPIC", scene.output, "WRITE")
    other = topics.producer(transactional_id=f"other-{scene.name}", transaction_timeout_ms=600_000)
    other.init_transactions(60)
    other.begin_transaction()
    other.produce(scene.output, b"theirs")
    other.flush()
    worker = scene.scorer(commit_seconds=5, **secured("SASL"))
    topics.write(scene.input, [b"ours"])
    worker.work_until(lambda: worker.answered)
    other.commit_transaction(60)
    assert topics.awaited(scene.output, 2) == [b"theirs", b"ours"]


def test_learning_needs_no_right_to_a_group(scene, topics, secured):
    topics.create(scene.labels)
    allow_only(topics, "GROUP", scene.name, "DESCRIBE_CONFIGS")
    worker = scene.learner(group=scene.name, **secured("SASL"))
    assert worker.learn() == []
    for value in scene.numbered(0, 3):
        topics.write(scene.labels, [value])
        assert [record.value for record in worker.batch(worker.labels)] == [value]


def test_an_output_that_may_not_be_created_is_named(scene, topics, secured):
    topics.create(scene.input)
    allow_only(topics, "TOPIC", scene.output, "WRITE")
    allow_only(topics, "BROKER", "kafka-cluster", "DESCRIBE")
    with pytest.raises(TransportError, match=f"cannot create the missing topic '{scene.output}'"):
        scene.scorer(**secured("SASL"))
