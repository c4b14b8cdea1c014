"""What each client is told, whichever way a setting was spelled."""

import re
import subprocess
import sys

import pytest

from consumers.configuration import load_settings
from consumers.kafka_names import standard_name
from consumers.settings import WorkerSettings
from consumers.transports.kafka.options import Options
from consumers.transports.kafka.with_confluent import library
from stream_nb.errors import SettingsError

SASL = {"security.protocol": "sasl_ssl"}
PRINT_SETTINGS = """
import ctypes, confluent_kafka.cimpl
library = ctypes.CDLL(confluent_kafka.cimpl.__file__)
library.rd_kafka_conf_properties_show(ctypes.c_void_p.in_dll(ctypes.CDLL(None), "stdout"))
"""


def options(table):
    return Options(WorkerSettings(bootstrap="127.0.0.1:1", kafka=table))


def told(table, **ours):
    """The settings that confluent-kafka gets."""
    return library.build(lambda config, logger: config, options(table), ours)


@pytest.fixture(scope="module")
def manual():
    """librdkafka's own list of its settings."""
    return subprocess.run([sys.executable, "-c", PRINT_SETTINGS], capture_output=True, text=True).stdout


def test_every_alias_in_librdkafka_is_known(manual):
    pairs = re.findall(r"(?m)^(\S+) .*Alias for `(.+?)`", manual)
    assert ("sasl.mechanism", "sasl.mechanisms") in pairs
    assert [pair for pair in pairs if standard_name(pair[0]) != standard_name(pair[1])] == []


def test_no_setting_of_librdkafka_is_taken_for_a_file_to_read(manual):
    names = re.findall(r"(?m)^(\S+file) +\|", manual)
    assert "sasl.oauthbearer.assertion.file" in names
    table = dict.fromkeys(names, "/rotated/by/another/program")
    assert told(SASL | {"sasl.mechanism": "oauthbearer"} | table).items() >= table.items()


@pytest.mark.parametrize(
    ("spelling", "ours", "name"),
    [
        ("queue.buffering.max.ms", "linger_ms", "linger.ms"),
        ("fetch.wait.max.ms", "fetch_max_wait_ms", "fetch.wait.max.ms"),
        ("Fetch_Max_Wait_Ms", "fetch_max_wait_ms", "fetch.wait.max.ms"),
    ],
)
def test_any_spelling_replaces_our_default(spelling, ours, name):
    assert {key: value for key, value in told({spelling: 7}, **{ours: 99}).items() if value in (7, 99)} == {
        name: 7
    }


@pytest.mark.parametrize(
    "spelling",
    ["metadata.broker.list", "auto.commit.enable", "topic.auto.offset.reset", "topic.request.required.acks",
     "topic.partitioner", "isolation_level_file", "delivery.report.only.error"],
)  # fmt: skip
def test_no_spelling_changes_what_exactly_once_depends_on(spelling):
    with pytest.raises(SettingsError, match="cannot be changed"):
        options({spelling: __file__})


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (
            {"sasl_mechanism": "PLAIN", "sasl.mechanisms": "SCRAM-SHA-512"},
            "sasl_mechanism and sasl.mechanisms",
        ),
        ({"sasl_password": "a", "sasl.plain.password.file": "b"}, "are the same setting"),
        ({"sasl.kerberos.service.name": "kafka", "sasl.password": "a"}, "set sasl_mechanism"),
        ({"message.max.bytes": "large"}, "takes a number of bytes"),
    ],
)
def test_an_unclear_table_is_refused(table, message):
    with pytest.raises(SettingsError, match=message):
        options(SASL | table)


def test_a_variable_outranks_every_spelling_in_the_file(tmp_path, monkeypatch):
    (tmp_path / "mechanism").write_text("scram-sha-512\n")
    (tmp_path / "settings.toml").write_text(
        '[kafka]\nsecurity_protocol = "SASL_SSL"\nsasl_mechanism = "PLAIN"\nsasl_password_file = "/gone"'
    )
    monkeypatch.setenv("STREAM_NB_KAFKA__SASL_MECHANISMS_FILE", str(tmp_path / "mechanism"))
    monkeypatch.setenv("STREAM_NB_KAFKA__SASL_PLAIN_PASSWORD", "new")
    given = Options(load_settings(tmp_path / "settings.toml")).given
    assert given == {
        "security_protocol": "SASL_SSL",
        "sasl_mechanism": "SCRAM-SHA-512",
        "sasl_password": "new",
    }


def test_a_passphrase_is_a_secret():
    table = {"sasl.mechanism": "OAUTHBEARER", "sasl.oauthbearer.assertion.private.key.passphrase": "hunter2"}
    assert options(SASL | table).redact("bad hunter2") == "bad ***"
