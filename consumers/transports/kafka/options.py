"""The settings that both clients share, under the names of Java's client with `_` for `.`."""

import re
import uuid
from pathlib import Path

from consumers.kafka_names import spellings, standard_name
from consumers.settings import WorkerSettings
from consumers.transports.interface import TopicSource, TransportError
from stream_nb.errors import SettingsError

Value = str | bool | int | float

# A fetch is at most this large before it is unpacked.
FETCH_BYTES = 8 << 20
# A poll ends with the record that takes it past this size, unpacked.
POLL_BYTES = 16 << 20
# Azure Event Hubs closes the connection on a request of over 1,046,528 bytes. The rest is for ids and names.
REQUEST_BYTES = 1020 << 10
# Each topic's own limit is checked before sending, so the client's only has to be out of the way.
RECORD_BYTES = 100 << 20
_NAME = re.compile(r"[A-Za-z0-9._-]{1,200}")
_SECRET = re.compile(r"password|passphrase|secret|token|jaas|_pem|proxy|oauthbearer_config")
_FILES = ("ssl_cafile", "ssl_certfile", "ssl_keyfile")
_OTHER_MECHANISMS = ("sasl_oauth", "sasl_kerberos", "sasl_aws")
# Exactly-once depends on these, or stream-nb has a setting of its own for them.
_RESERVED = re.compile(
    r"bootstrap_servers|group_(id|instance_id|protocol)|transaction(al_id|_timeout_ms)|isolation_level"
    r"|enable_(auto_commit|idempotence|partition_eof)|auto_offset_reset|acks"
    r"|allow_auto_create_topics|partition_assignment_strategy|(key|value)_(de)?serializer|partitioner"
    r"|delivery_report_only_error|on_delivery|default_topic_config|\w+_cb"
)


class Options:
    """Raises `SettingsError`, which never shows a value from the `kafka` table."""

    def __init__(self, settings: WorkerSettings) -> None:
        self.bootstrap = settings.bootstrap or ""
        self.connect_seconds = settings.connect_seconds
        self.commit_seconds = settings.commit_seconds
        self.group = settings.group or ".".join(
            ["stream-nb", *sorted(settings.inputs), settings.output or ""]
        )
        if settings.worker and not _NAME.fullmatch(settings.worker):
            raise SettingsError(f"--worker {settings.worker!r}: use up to 200 letters, digits, '.', '_', '-'")
        self.worker = settings.worker
        self.transactional_id = f"{self.group}.{self.worker or uuid.uuid4().hex}"
        self.given = _read_table(settings.kafka)
        # Taken out, because the clients would fail on a larger record, which must become a dead letter.
        self.record_bytes = _size("max_request_size", self.given.pop("max_request_size", RECORD_BYTES))
        self.common: dict[str, Value] = {
            "bootstrap_servers": self.bootstrap,
            "client_id": f"stream-nb-{self.worker}" if self.worker else "stream-nb",
            "reconnect_backoff_max_ms": 1000,
            # Most transactions are told once to wait for the one before, so this adds to latency.
            "retry_backoff_ms": 10,
        }
        self.reading: dict[str, Value] = {
            "enable_auto_commit": False,
            "allow_auto_create_topics": False,
            "isolation_level": "read_committed",
            "fetch_max_bytes": FETCH_BYTES,
        }
        self.membership: dict[str, Value] = {
            "group_id": self.group,
            # A dead worker's partitions wait this long for another.
            "session_timeout_ms": 10_000,
            "heartbeat_interval_ms": 500,
            "max_poll_interval_ms": int(max(60, 6 * self.commit_seconds) * 1000),
        }
        if self.worker:
            self.membership["group_instance_id"] = self.worker
        self.transactions: dict[str, Value] = {
            "transactional_id": self.transactional_id,
            "transaction_timeout_ms": int(self.commit_seconds * 1000),
        }

    def redact(self, text: object) -> str:
        """A client's words about a failure, without any secret in them."""
        shown = str(text)
        for name, value in self.given.items():
            if _SECRET.search(name) and value != "":
                shown = shown.replace(str(value), "***")
        return shown


def unreadable_batch(topic: str, partition: int, offset: int) -> TransportError:
    return TransportError(
        f"cannot unpack the records at {TopicSource(topic, partition, offset)}: their producer's batch is "
        "damaged, or unpacks to more than the Kafka setting receive_message_max_bytes allows (100 MB by "
        "default). Raise that setting if there is the memory, and lower the producer's batch.size"
    )


def _read_table(table: dict[str, Value]) -> dict[str, Value]:
    given: dict[str, Value] = {}
    for name, spelling in spellings(table).items():
        value = table[spelling]
        if _RESERVED.fullmatch(name):
            raise SettingsError(f"the Kafka setting {name} cannot be changed: stream-nb sets it itself")
        if standard_name(spelling)[1]:
            value = _read_file(spelling, value).rstrip("\r\n")
        # librdkafka also takes a folder of authorities, or a word that makes it look for the system's.
        if name in _FILES and not (name == "ssl_cafile" and (value == "probe" or Path(str(value)).is_dir())):
            _read_file(spelling, value)
        given[name] = str(value).upper() if name in ("security_protocol", "sasl_mechanism") else value
    protocol = str(given.get("security_protocol", "PLAINTEXT"))
    # Both clients would ignore such settings and connect in the clear.
    for layer in ("ssl", "sasl"):
        if layer.upper() not in protocol and any(name.startswith(f"{layer}_") for name in given):
            raise SettingsError(
                f"the Kafka settings {layer}_* have no effect unless security_protocol is SASL_SSL or "
                + ("SSL" if layer == "ssl" else "SASL_PLAINTEXT")
            )
    if "SASL" in protocol and "sasl_mechanism" not in given:
        if others := [name for name in given if name.startswith(_OTHER_MECHANISMS)]:
            raise SettingsError(f"the Kafka setting {others[0]} has no effect with PLAIN: set sasl_mechanism")
        given["sasl_mechanism"] = "PLAIN"
    return given


def _size(name: str, value: Value) -> int:
    if not (str(value).isdecimal() and 1000 <= int(value) <= 10**9):
        raise SettingsError(f"the Kafka setting {name} takes a number of bytes from 1000 to 1000000000")
    return int(value)


def _read_file(name: str, path: Value) -> str:
    try:
        return Path(str(path)).read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise SettingsError(f"cannot read the file of the Kafka setting {name}: {error.strerror}") from None
