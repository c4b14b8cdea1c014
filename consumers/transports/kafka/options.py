"""The settings that both clients share, under the names of Java's client with `_` for `.`."""

import re
import uuid
from pathlib import Path

from consumers.settings import WorkerSettings
from stream_nb.errors import SettingsError

Value = str | bool | int | float

# A fetch is at most this large, which bounds memory on any backlog.
FETCH_BYTES = 8 << 20
# Each topic's own limit is checked before sending, so the client's only has to be out of the way.
REQUEST_BYTES = 100 << 20
_NAME = re.compile(r"[A-Za-z0-9._-]{1,200}")
_SECRET = re.compile(r"password|secret|token|jaas|_pem|proxy|oauthbearer_config")
_FILES = ("ssl_cafile", "ssl_certfile", "ssl_keyfile")
# Exactly-once depends on these, or stream-nb has a setting of its own for them.
_RESERVED = re.compile(
    r"bootstrap_servers|group_(id|instance_id|protocol)|transaction(al_id|_timeout_ms)|isolation_level"
    r"|enable_(auto_commit|idempotence|partition_eof)|auto_offset_reset|(request_required_)?acks"
    r"|allow_auto_create_topics|partition_assignment_strategy|(key|value)_(de)?serializer|partitioner"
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


def _read_table(table: dict[str, Value]) -> dict[str, Value]:
    given = {name.lower().replace(".", "_"): value for name, value in table.items()}
    for name, value in list(given.items()):
        if _RESERVED.fullmatch(name):
            raise SettingsError(f"the Kafka setting {name} cannot be changed: stream-nb sets it itself")
        if name in _FILES:
            _read_file(name, value)
        elif name.endswith("_file"):
            given[name.removesuffix("_file")] = _read_file(name, given.pop(name)).rstrip("\r\n")
        elif name in ("security_protocol", "sasl_mechanism"):
            given[name] = str(value).upper()
    protocol = str(given.get("security_protocol", "PLAINTEXT"))
    # Both clients would ignore such settings and connect in the clear.
    for layer in ("ssl", "sasl"):
        if layer.upper() not in protocol and any(name.startswith(f"{layer}_") for name in given):
            raise SettingsError(
                f"the Kafka settings {layer}_* have no effect unless security_protocol is SASL_SSL or "
                + ("SSL" if layer == "ssl" else "SASL_PLAINTEXT")
            )
    if "SASL" in protocol:
        given.setdefault("sasl_mechanism", "PLAIN")
    return given


def _read_file(name: str, path: Value) -> str:
    try:
        return Path(str(path)).read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise SettingsError(f"cannot read the file of the Kafka setting {name}: {error.strerror}") from None
